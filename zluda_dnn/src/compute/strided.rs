//! Tensors in the GPU's memory.

use std::array::from_fn;

use zluda_math::{Address, Array, Context, Element, Error, Queue, Result, valid};

pub use crate::tensor::MOST_AXES;
use crate::tensor::Tensor;

/// Lengths or strides. Axes beyond a tensor's own have a length of 1.
pub type Shape = [i64; MOST_AXES];

pub fn shape(lengths: &[i64]) -> Shape {
    from_fn(|axis| lengths.get(axis).copied().unwrap_or(1))
}

/// Each way to make one ensures that the GPU can reach all its elements, so kernels over it are safe.
/// Where it meets a longer tensor, it repeats along each axis whose length is 1.
#[derive(Clone, Copy, PartialEq)]
pub struct Strided {
    start: Array,
    lengths: Shape,
    /// In elements, and 0 where the length is 1.
    strides: Shape,
}

/// Strides without gaps, for axes in the order of `ranks`, the lowest innermost.
fn packed_strides(lengths: Shape, ranks: Shape) -> Shape {
    let is_inside = |axis: usize, of: usize| (ranks[axis], of) < (ranks[of], axis);
    from_fn(|of| {
        let inner = (0..MOST_AXES).filter(|&axis| is_inside(axis, of));
        inner.fold(1_i64, |stride, axis| stride.saturating_mul(lengths[axis]))
    })
}

fn count(lengths: Shape) -> i64 {
    lengths.into_iter().fold(1, i64::saturating_mul)
}

impl Strided {
    fn new(start: Array, lengths: Shape, strides: Shape) -> Self {
        let strides = from_fn(|axis| if lengths[axis] == 1 { 0 } else { strides[axis] });
        Self { start, lengths, strides }
    }

    /// # Safety
    /// All its elements must be on the GPU, for as long as work uses them.
    pub unsafe fn at(start: Array, lengths: &[i64], strides: &[i64]) -> Self {
        Self::new(start, shape(lengths), shape(strides))
    }

    /// # Safety
    /// The tensor must have been located, or be a temporary.
    pub unsafe fn of(tensor: Tensor) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::at(tensor.array(), tensor.lengths(), tensor.strides()) }
    }

    /// One of the program's.
    pub fn locate(
        context: &Context,
        start: Array,
        lengths: &[i64],
        strides: &[i64],
    ) -> Result<Self> {
        valid(lengths.len() <= MOST_AXES && !start.address.is_null())?;
        let it =
            Self::new(Array::new(start.element, start.address)?, shape(lengths), shape(strides));
        valid(it.lengths.iter().all(|it| *it > 0) && it.strides.iter().all(|it| *it >= 0))?;
        valid(it.count() < i64::MAX)?;
        let bytes =
            it.span().checked_mul(start.element.bytes() as i64).ok_or(Error::InvalidValue)?;
        let address = Address(context.locate(start.pointer::<u8>(), bytes as usize)?);
        Ok(Self { start: Array { address, ..start }, ..it })
    }

    /// Likewise, without gaps and with its last axis innermost.
    pub fn locate_packed(context: &Context, start: Array, lengths: &[i64]) -> Result<Self> {
        Self::locate(context, start, lengths, &packed_strides(shape(lengths), [0; _]))
    }

    /// With its last axis innermost.
    pub fn temporary(queue: &Queue, element: Element, lengths: &[i64]) -> Result<Self> {
        Self::allocate(queue, element, shape(lengths), [0; _])
    }

    /// With its axes in the order of this one's, so that the two are walked well together.
    pub fn temporary_like(&self, queue: &Queue, element: Element, lengths: Shape) -> Result<Self> {
        Self::allocate(queue, element, lengths, self.strides)
    }

    fn allocate(queue: &Queue, element: Element, lengths: Shape, ranks: Shape) -> Result<Self> {
        let start = queue.temporary_array(element, count(lengths))?;
        Ok(Self::new(start, lengths, packed_strides(lengths, ranks)))
    }

    /// One of the program's with these lengths and this order of axes, but without gaps.
    pub fn locate_like(&self, context: &Context, start: Array) -> Result<Self> {
        Self::locate(context, start, &self.lengths, &packed_strides(self.lengths, self.strides))
    }

    /// Has no memory. The [offsets](super::Cell::offset) of its cells count its elements in order.
    pub fn numbering(lengths: Shape) -> Self {
        let nowhere = Array { element: Element::I64, address: Address::UNUSED };
        Self::new(nowhere, lengths, packed_strides(lengths, [0; _]))
    }

    /// The [numbering](Self::numbering) of one of its axes.
    pub fn coordinate(&self, axis: usize) -> Self {
        Self::numbering(from_fn(|at| if at == axis { self.lengths[at] } else { 1 }))
    }

    pub fn start(&self) -> Array {
        self.start
    }

    pub fn element(&self) -> Element {
        self.start.element
    }

    /// The type of arithmetic on its elements.
    pub fn compute(&self) -> Element {
        if self.element() == Element::F64 { Element::F64 } else { Element::F32 }
    }

    pub fn lengths(&self) -> Shape {
        self.lengths
    }

    pub fn strides(&self) -> Shape {
        self.strides
    }

    pub fn count(&self) -> i64 {
        count(self.lengths)
    }

    /// The elements from its first to its last.
    pub fn span(&self) -> i64 {
        let reach = |axis: usize| (self.lengths[axis] - 1).saturating_mul(self.strides[axis]);
        (0..MOST_AXES).map(reach).fold(1, i64::saturating_add)
    }

    /// Whether it has these lengths, or can be repeated to.
    pub fn fits(&self, lengths: Shape) -> bool {
        self.lengths.iter().zip(lengths).all(|(&own, length)| own == 1 || own == length)
    }

    pub fn slice(self, axis: usize, first: i64, length: i64) -> Self {
        assert!(first >= 0 && length > 0 && first + length <= self.lengths[axis]);
        let mut lengths = self.lengths;
        lengths[axis] = length;
        Self::new(self.start.skip(first * self.strides[axis]), lengths, self.strides)
    }

    /// Only the first elements along these axes.
    pub fn first_along(self, axes: impl IntoIterator<Item = usize>) -> Self {
        axes.into_iter().fold(self, |it, axis| it.slice(axis, 0, 1))
    }

    /// The same memory, from the same start, with other axes.
    pub fn restrided(self, lengths: &[i64], strides: &[i64]) -> Self {
        let other = Self::new(self.start, shape(lengths), shape(strides));
        assert!(other.span() <= self.span());
        other
    }

    /// Likewise, without gaps and with its last axis innermost.
    pub fn reshaped(self, lengths: &[i64]) -> Self {
        self.restrided(lengths, &packed_strides(shape(lengths), [0; _]))
    }
}
