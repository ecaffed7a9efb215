//! A strided tensor.

use crate::compute::Strided;
use crate::prelude::*;
use crate::status::refuse_value;

pub const MOST_AXES: usize = CUDNN_DIM_MAX as usize;
/// Leaves room for the sums and multiples of sizes that operations take.
const MOST_ELEMENTS: i64 = 1 << 48;

/// The type of a tensor that operations can work on.
pub fn element(data_type: cudnnDataType_t) -> Result<Element> {
    Ok(match data_type {
        CUDNN_DATA_FLOAT => Element::F32,
        CUDNN_DATA_DOUBLE => Element::F64,
        CUDNN_DATA_HALF => Element::F16,
        CUDNN_DATA_BFLOAT16 => Element::Bf16,
        CUDNN_DATA_INT8 => Element::I8,
        CUDNN_DATA_INT32 => Element::I32,
        CUDNN_DATA_INT64 => Element::I64,
        _ => return refuse_value(cudnnDataType_t::VALUES, data_type),
    })
}

/// The strides without gaps for these lengths, where `order` lists the axes from the innermost.
pub fn packed_strides(lengths: &[i64], order: impl IntoIterator<Item = usize>) -> Vec<i64> {
    let (mut strides, mut stride) = (vec![0; lengths.len()], 1_i64);
    for axis in order {
        strides[axis] = stride;
        stride = stride.saturating_mul(lengths[axis]);
    }
    strides
}

/// The axes of a format from the innermost.
pub fn axis_order(rank: usize, channels_last: bool) -> Vec<usize> {
    let mut order = Vec::from_iter((0..rank).rev());
    if channels_last && rank > 2 {
        order[..rank - 1].rotate_right(1);
    }
    order
}

/// Its axes are in cuDNN's order, whatever their strides: the batch, the channels, and then space.
/// One that comes from a descriptor has no address until it is [located](Handle::locate).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tensor {
    pub element: Element,
    pub address: Address,
    rank: usize,
    lengths: [i64; MOST_AXES],
    /// In elements.
    strides: [i64; MOST_AXES],
}

impl Tensor {
    /// No length may be below 1, and no stride below 0.
    pub fn new(element: Element, lengths: &[i64], strides: &[i64]) -> Result<Self> {
        let rank = lengths.len();
        valid(rank == strides.len() && lengths.iter().all(|length| *length > 0))?;
        valid(strides.iter().all(|stride| *stride >= 0))?;
        let count = lengths.iter().copied().fold(1, i64::saturating_mul);
        let reaches = lengths.iter().zip(strides).map(|(n, stride)| stride.saturating_mul(n - 1));
        let size = reaches.fold(0, i64::saturating_add).max(count);
        ensure(rank <= MOST_AXES && size <= MOST_ELEMENTS, Error::NotSupported)?;
        let [lengths, strides] = [lengths, strides]
            .map(|values| std::array::from_fn(|axis| values.get(axis).copied().unwrap_or(1)));
        Ok(Self { element, address: Address::default(), rank, lengths, strides })
    }

    /// With no gaps, and the last axis innermost.
    pub fn packed(element: Element, lengths: &[i64]) -> Result<Self> {
        Self::new(element, lengths, &packed_strides(lengths, (0..lengths.len()).rev()))
    }

    /// One of the same lengths with no gaps, whose axes are nested as this one's are.
    pub fn packed_like(&self, element: Element) -> Result<Self> {
        let mut order = Vec::from_iter((0..self.rank).rev());
        order.sort_by_key(|axis| self.strides[*axis]);
        Self::new(element, self.lengths(), &packed_strides(self.lengths(), order))
    }

    pub fn at(self, address: Address) -> Self {
        Self { address, ..self }
    }

    /// With memory that lasts until the queue's piece of work is done.
    pub fn temporary(self, queue: &Queue) -> Result<Self> {
        Ok(self.at(queue.temporary(self.span())?))
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    pub fn lengths(&self) -> &[i64] {
        &self.lengths[..self.rank]
    }

    pub fn strides(&self) -> &[i64] {
        &self.strides[..self.rank]
    }

    pub fn count(&self) -> i64 {
        self.lengths().iter().product()
    }

    /// The bytes from the start of its first element to the end of its last.
    pub fn span(&self) -> usize {
        let reaches = self.lengths().iter().zip(self.strides()).map(|(n, stride)| (n - 1) * stride);
        (reaches.sum::<i64>() + 1) as usize * self.element.bytes()
    }

    pub fn array(&self) -> Array {
        Array { element: self.element, address: self.address }
    }

    /// # Safety
    /// It must be on the GPU, for as long as work uses the result.
    pub unsafe fn strided(&self) -> Strided {
        // SAFETY: the caller's promise.
        unsafe { Strided::at(self.array(), self.lengths(), self.strides()) }
    }

    /// Whether it has the other's lengths, or can be repeated to.
    pub fn fits(&self, other: &Self) -> bool {
        self.lengths.iter().zip(other.lengths).all(|(&own, length)| own == 1 || own == length)
    }

    /// Whether the same indices lead to the same places in both.
    pub fn is_laid_out_like(&self, other: &Self) -> bool {
        let agrees = |axis| self.lengths[axis] == 1 || self.strides[axis] == other.strides[axis];
        self.lengths() == other.lengths() && (0..self.rank).all(agrees)
    }

    /// Likewise, and of the same type.
    pub fn is_stored_like(&self, other: &Self) -> bool {
        self.element == other.element && self.is_laid_out_like(other)
    }

    /// Repeats it along its axes of length 1. The others must have these lengths already.
    pub fn broadcast_to(mut self, lengths: &[i64]) -> Result<Self> {
        valid(lengths.len() == self.rank)?;
        for (axis, &length) in lengths.iter().enumerate() {
            if self.lengths[axis] != length {
                valid(self.lengths[axis] == 1)?;
                (self.lengths[axis], self.strides[axis]) = (length, 0);
            }
        }
        Ok(self)
    }

    /// The part that has `length` places along an axis, from `start` on.
    pub fn narrowed(mut self, axis: usize, start: i64, length: i64) -> Self {
        self.lengths[axis] = length;
        self.at(self.array().skip(start * self.strides[axis]).address)
    }
}
