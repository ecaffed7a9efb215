//! The descriptors of tensors and filters. An operation takes either as a [`Tensor`].

use zluda_common::Argument;

use crate::prelude::*;
use crate::tensor::{MOST_AXES, axis_order, packed_strides};

/// One of the program's arrays of lengths, strides or the like.
///
/// # Safety
/// `array` must be null, or have `count` values.
pub unsafe fn integers(array: *const i32, count: usize) -> Result<Vec<i64>> {
    valid(!array.is_null())?;
    // SAFETY: the caller's promise.
    Ok((0..count).map(|index| unsafe { array.add(index).read_unaligned() }.into()).collect())
}

/// Fills such an array as far as `room` allows, unless it is null.
///
/// # Safety
/// `array` must be null, or have that room.
pub unsafe fn write_integers(array: *mut i32, room: i32, values: &[i64]) {
    for (index, value) in (0..room as isize).zip(values).filter(|_| !array.is_null()) {
        // SAFETY: the caller's promise.
        unsafe { array.offset(index).write_unaligned(*value as i32) };
    }
}

/// What the program has said. It may be of a type that no operation takes.
#[derive(Clone)]
pub struct Description {
    pub data_type: cudnnDataType_t,
    pub format: cudnnTensorFormat_t,
    /// Empty until it is set.
    pub lengths: Vec<i64>,
    pub strides: Vec<i64>,
}

impl Description {
    const UNSET: Self = Self {
        data_type: CUDNN_DATA_FLOAT,
        format: CUDNN_TENSOR_NCHW,
        lengths: Vec::new(),
        strides: Vec::new(),
    };

    pub fn strided(data_type: cudnnDataType_t, lengths: &[i64], strides: &[i64]) -> Result<Self> {
        valid(data_type.is_declared() && lengths.iter().chain(strides).all(|value| *value > 0))?;
        Tensor::new(Element::I8, lengths, strides)?;
        Ok(Self { data_type, lengths: lengths.into(), strides: strides.into(), ..Self::UNSET })
    }

    pub fn formatted(
        data_type: cudnnDataType_t,
        format: cudnnTensorFormat_t,
        lengths: &[i64],
    ) -> Result<Self> {
        let lanes = sizes(data_type).1;
        valid(format.is_declared() && (format == CUDNN_TENSOR_NCHW_VECT_C) == (lanes > 1))?;
        let mut vectors = lengths.to_vec();
        if let Some(channels) = vectors.get_mut(1) {
            valid(*channels % lanes == 0)?;
            *channels /= lanes;
        }
        let strides =
            packed_strides(&vectors, axis_order(lengths.len(), format == CUDNN_TENSOR_NHWC));
        let description = Self { format, ..Self::strided(data_type, lengths, &strides)? };
        // The getters give strides as `int`s.
        ensure(strides.iter().all(|stride| *stride <= i32::MAX.into()), Error::NotSupported)?;
        Ok(description)
    }

    pub fn tensor(&self) -> Result<Tensor> {
        valid(!self.lengths.is_empty())?;
        Tensor::new(element(self.data_type)?, &self.lengths, &self.strides)
    }

    pub fn bytes(&self) -> Result<usize> {
        let (bytes, lanes) = sizes(self.data_type);
        let mut vectors = self.lengths.clone();
        vectors
            .iter_mut()
            .skip(1)
            .take(1)
            .for_each(|channels| *channels = (*channels / lanes).max(1));
        Ok(Tensor::new(Element::I8, &vectors, &self.strides)?.span() * bytes * lanes as usize)
    }

    /// Its lengths and strides, as the calls for four axes give them.
    fn four_axes(&self) -> Result<[[i32; 4]; 2]> {
        valid(self.lengths.len() <= 4)?;
        let get = |values: &[i64], axis| values.get(axis).map_or(0, |value: &i64| *value as i32);
        Ok([&self.lengths, &self.strides].map(|it| std::array::from_fn(|axis| get(it, axis))))
    }
}

/// The bytes of one value of a type, and how many channels make one of its vectors.
#[allow(non_upper_case_globals)]
fn sizes(data_type: cudnnDataType_t) -> (usize, i64) {
    match data_type {
        CUDNN_DATA_INT8x4 | CUDNN_DATA_UINT8x4 => (1, 4),
        CUDNN_DATA_INT8x32 => (1, 32),
        CUDNN_DATA_HALF | CUDNN_DATA_BFLOAT16 => (2, 1),
        CUDNN_DATA_FLOAT | CUDNN_DATA_INT32 | CUDNN_DATA_UINT32 => (4, 1),
        CUDNN_DATA_DOUBLE | CUDNN_DATA_INT64 | CUDNN_DATA_COMPLEX_FP32 => (8, 1),
        CUDNN_DATA_COMPLEX_FP64 => (16, 1),
        _ => (1, 1),
    }
}

fn rank(count: i32) -> Result<usize> {
    valid(count > 0)?;
    ensure(count as usize <= MOST_AXES, Error::NotSupported).map(|()| count as usize)
}

#[derive(Clone)]
pub struct TensorDescriptor(pub Description);
object!(TensorDescriptor, DnnTensor);

#[derive(Clone)]
pub struct FilterDescriptor(pub Description);
object!(FilterDescriptor, DnnFilter);

macro_rules! tensor_arguments {
    ($($raw:ty => $descriptor:ty),*) => {$(
        impl Argument<$raw, Error> for Tensor {
            unsafe fn from_c(raw: $raw) -> Result<Self> {
                Live::<$descriptor>::find(raw)?.0.lock().0.tensor()
            }
        }

        impl Argument<$raw, Error, Tensor> for Option<Tensor> {
            unsafe fn from_c(raw: $raw) -> Result<Self> {
                (!raw.is_null()).then(|| Live::<$descriptor>::find(raw)?.0.lock().0.tensor()).transpose()
            }
        }
    )*};
}
tensor_arguments!(cudnnTensorDescriptor_t => TensorDescriptor, cudnnFilterDescriptor_t => FilterDescriptor);

#[entry(cudnnCreateTensorDescriptor)]
fn create_tensor(out: OutPointer) -> Result {
    TensorDescriptor(Description::UNSET).register(out)
}

#[entry(cudnnDestroyTensorDescriptor)]
fn destroy_tensor(descriptor: Address) -> Result {
    TensorDescriptor::destroy(descriptor)
}

#[entry(cudnnSetTensor4dDescriptor)]
fn set_tensor_4d(
    Live(tensor): Live<TensorDescriptor>,
    format: cudnnTensorFormat_t,
    data_type: cudnnDataType_t,
    n: i32,
    c: i32,
    h: i32,
    w: i32,
) -> Result {
    tensor.lock().0 = Description::formatted(data_type, format, &[n, c, h, w].map(i64::from))?;
    Ok(())
}

#[entry(cudnnSetTensor4dDescriptorEx)]
fn set_tensor_4d_strided(
    Live(tensor): Live<TensorDescriptor>,
    data_type: cudnnDataType_t,
    n: i32,
    c: i32,
    h: i32,
    w: i32,
    n_stride: i32,
    c_stride: i32,
    h_stride: i32,
    w_stride: i32,
) -> Result {
    let strides = [n_stride, c_stride, h_stride, w_stride].map(i64::from);
    tensor.lock().0 = Description::strided(data_type, &[n, c, h, w].map(i64::from), &strides)?;
    Ok(())
}

#[entry(cudnnSetTensorNdDescriptor)]
unsafe fn set_tensor_strided(
    Live(tensor): Live<TensorDescriptor>,
    data_type: cudnnDataType_t,
    count: i32,
    lengths: *const i32,
    strides: *const i32,
) -> Result {
    let rank = rank(count)?;
    // SAFETY: the caller gives the arrays with their length.
    let (lengths, strides) = unsafe { (integers(lengths, rank)?, integers(strides, rank)?) };
    tensor.lock().0 = Description::strided(data_type, &lengths, &strides)?;
    Ok(())
}

#[entry(cudnnSetTensorNdDescriptorEx)]
unsafe fn set_tensor_formatted(
    Live(tensor): Live<TensorDescriptor>,
    format: cudnnTensorFormat_t,
    data_type: cudnnDataType_t,
    count: i32,
    lengths: *const i32,
) -> Result {
    // SAFETY: the caller gives the array with its length.
    let lengths = unsafe { integers(lengths, rank(count)?) }?;
    tensor.lock().0 = Description::formatted(data_type, format, &lengths)?;
    Ok(())
}

#[entry(cudnnGetTensor4dDescriptor)]
fn tensor_4d(
    TensorDescriptor(tensor): TensorDescriptor,
    data_type: Out<cudnnDataType_t>,
    n: Out<i32>,
    c: Out<i32>,
    h: Out<i32>,
    w: Out<i32>,
    n_stride: Out<i32>,
    c_stride: Out<i32>,
    h_stride: Out<i32>,
    w_stride: Out<i32>,
) -> Result {
    let outs = [n, c, h, w, n_stride, c_stride, h_stride, w_stride];
    outs.iter().zip(tensor.four_axes()?.concat()).for_each(|(out, value)| out.set(value));
    data_type.write(tensor.data_type)
}

#[entry(cudnnGetTensorNdDescriptor)]
unsafe fn tensor(
    TensorDescriptor(tensor): TensorDescriptor,
    room: i32,
    data_type: Option<Out<cudnnDataType_t>>,
    rank: Option<Out<i32>>,
    lengths: *mut i32,
    strides: *mut i32,
) -> Result {
    valid(room >= 0)?;
    // SAFETY: the caller gives the arrays with their room.
    unsafe {
        write_integers(lengths, room, &tensor.lengths);
        write_integers(strides, room, &tensor.strides);
    }
    rank.inspect(|out| out.set(tensor.lengths.len() as i32));
    data_type.inspect(|out| out.set(tensor.data_type));
    Ok(())
}

#[entry(cudnnGetTensorSizeInBytes)]
fn tensor_bytes(TensorDescriptor(tensor): TensorDescriptor, out: Out<usize>) -> Result {
    out.write(tensor.bytes()?)
}

#[entry(cudnnCreateFilterDescriptor)]
fn create_filter(out: OutPointer) -> Result {
    FilterDescriptor(Description::UNSET).register(out)
}

#[entry(cudnnDestroyFilterDescriptor)]
fn destroy_filter(descriptor: Address) -> Result {
    FilterDescriptor::destroy(descriptor)
}

#[entry(cudnnSetFilter4dDescriptor)]
fn set_filter_4d(
    Live(filter): Live<FilterDescriptor>,
    data_type: cudnnDataType_t,
    format: cudnnTensorFormat_t,
    k: i32,
    c: i32,
    h: i32,
    w: i32,
) -> Result {
    filter.lock().0 = Description::formatted(data_type, format, &[k, c, h, w].map(i64::from))?;
    Ok(())
}

#[entry(cudnnSetFilterNdDescriptor)]
unsafe fn set_filter(
    Live(filter): Live<FilterDescriptor>,
    data_type: cudnnDataType_t,
    format: cudnnTensorFormat_t,
    count: i32,
    lengths: *const i32,
) -> Result {
    // SAFETY: the caller gives the array with its length.
    let lengths = unsafe { integers(lengths, rank(count)?) }?;
    filter.lock().0 = Description::formatted(data_type, format, &lengths)?;
    Ok(())
}

#[entry(cudnnGetFilter4dDescriptor)]
fn filter_4d(
    FilterDescriptor(filter): FilterDescriptor,
    data_type: Out<cudnnDataType_t>,
    format: Out<cudnnTensorFormat_t>,
    k: Out<i32>,
    c: Out<i32>,
    h: Out<i32>,
    w: Out<i32>,
) -> Result {
    [k, c, h, w].iter().zip(filter.four_axes()?[0]).for_each(|(out, value)| out.set(value));
    format.set(filter.format);
    data_type.write(filter.data_type)
}

#[entry(cudnnGetFilterNdDescriptor)]
unsafe fn filter(
    FilterDescriptor(filter): FilterDescriptor,
    room: i32,
    data_type: Out<cudnnDataType_t>,
    format: Out<cudnnTensorFormat_t>,
    rank: Out<i32>,
    lengths: *mut i32,
) -> Result {
    valid(room >= 0)?;
    // SAFETY: the caller gives the array with its room.
    unsafe { write_integers(lengths, room, &filter.lengths) };
    rank.set(filter.lengths.len() as i32);
    format.set(filter.format);
    data_type.write(filter.data_type)
}

#[entry(cudnnGetFilterSizeInBytes)]
fn filter_bytes(FilterDescriptor(filter): FilterDescriptor, out: Out<usize>) -> Result {
    out.write(filter.bytes()?)
}
