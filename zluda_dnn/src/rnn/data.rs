//! The descriptor of a batch of sequences.

use std::sync::Arc;

use crate::layers::prelude::*;

#[derive(Clone)]
pub struct Sequences {
    pub data_type: cudnnDataType_t,
    pub layout: cudnnRNNDataLayout_t,
    /// The length to which they are padded.
    pub steps: i64,
    pub width: i64,
    /// Empty until it is set.
    pub lengths: Arc<[i64]>,
    /// What the padding of a result gets.
    pub padding: Option<f64>,
}
object!(Sequences, DnnRnnData);

impl Sequences {
    pub fn batch(&self) -> i64 {
        self.lengths.len() as i64
    }

    pub fn is_packed(&self) -> bool {
        self.layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED
    }

    /// The vectors in memory, with any padding.
    pub fn rows(&self) -> i64 {
        if self.is_packed() { self.lengths.iter().sum() } else { self.steps * self.batch() }
    }

    pub fn checked(self) -> Result<Self> {
        valid(
            self.layout.is_declared()
                && is_float(element(self.data_type)?)
                && self.steps > 0
                && self.width > 0,
        )?;
        valid(
            self.batch() > 0 && self.lengths.iter().all(|length| (0..=self.steps).contains(length)),
        )?;
        valid(!self.is_packed() || self.lengths.is_sorted_by(|a, b| a >= b))?;
        supported(self.steps * self.batch() <= i32::MAX.into(), "so many steps of sequences")
            .map(|()| self)
    }
}

#[entry(cudnnCreateRNNDataDescriptor)]
fn create(out: OutPointer) -> Result {
    let (data_type, layout) = (CUDNN_DATA_FLOAT, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED);
    Sequences { data_type, layout, steps: 0, width: 0, lengths: Arc::new([]), padding: None }
        .register(out)
}

#[entry(cudnnDestroyRNNDataDescriptor)]
fn destroy(descriptor: Address) -> Result {
    Sequences::destroy(descriptor)
}

#[entry(cudnnSetRNNDataDescriptor)]
unsafe fn set(
    Live(it): Live<Sequences>,
    data_type: cudnnDataType_t,
    layout: cudnnRNNDataLayout_t,
    steps: i32,
    batch: i32,
    width: i32,
    lengths: *const i32,
    padding: HostValue,
) -> Result {
    valid(batch > 0)?;
    // SAFETY: the caller gives a length for each sequence.
    let lengths = unsafe { integers(lengths, batch as usize) }?.into();
    let sequences = Sequences {
        data_type,
        layout,
        steps: steps.into(),
        width: width.into(),
        lengths,
        padding: None,
    };
    let sequences = sequences.checked()?;
    *it.lock() = Sequences { padding: padding.read(element(data_type)?), ..sequences };
    Ok(())
}

#[entry(cudnnGetRNNDataDescriptor)]
unsafe fn get(
    it: Sequences,
    data_type: Option<Out<cudnnDataType_t>>,
    layout: Option<Out<cudnnRNNDataLayout_t>>,
    steps: Option<Out<i32>>,
    batch: Option<Out<i32>>,
    width: Option<Out<i32>>,
    room: i32,
    lengths: *mut i32,
    padding: Address,
) -> Result {
    valid(room >= 0 && (lengths.is_null() || i64::from(room) >= it.batch()))?;
    give(data_type, it.data_type);
    give(layout, it.layout);
    for (out, size) in [(steps, it.steps), (batch, it.batch()), (width, it.width)] {
        give(out, size as i32);
    }
    let value = it.padding.unwrap_or(0.0);
    // SAFETY: the caller gives the array with its room, and the padding has room for an element.
    unsafe {
        write_integers(lengths, room, &it.lengths);
        match it.data_type {
            CUDNN_DATA_HALF => give(Out::new(padding.pointer()), half::f16::from_f64(value)),
            CUDNN_DATA_BFLOAT16 => give(Out::new(padding.pointer()), half::bf16::from_f64(value)),
            CUDNN_DATA_DOUBLE => give(Out::new(padding.pointer()), value),
            _ => give(Out::new(padding.pointer()), value as f32),
        }
    }
    Ok(())
}
