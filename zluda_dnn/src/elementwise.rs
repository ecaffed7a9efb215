//! Kernels that treat each element of some tensors by itself.

use zluda_math::kernel::{
    Fixed, Grid, Number, Packed, Parameter, Type, Value, View, each_row, when,
};

use crate::prelude::*;

/// Leaves room for the step of a loop.
const MOST_NARROW: usize = 1 << 30;

/// A kernel's parameter: tensors of the same lengths, to be walked together.
pub struct Together {
    arrays: Vec<Array>,
    /// From the innermost: a length, and each tensor's stride. Neighbours that can be are merged.
    axes: Vec<(i64, Vec<i64>)>,
    count: i64,
    /// Whether indices of 32 bits will do.
    is_narrow: bool,
}

impl Together {
    /// Neighbouring threads get neighbouring elements of the first.
    pub fn new(tensors: &[Tensor]) -> Self {
        let first = &tensors[0];
        assert!(tensors.iter().all(|tensor| tensor.lengths() == first.lengths()));
        let mut order = Vec::from_iter((0..first.rank()).filter(|axis| first.lengths()[*axis] > 1));
        order.sort_by_key(|axis| first.strides()[*axis]);
        let mut axes: Vec<(i64, Vec<i64>)> = Vec::new();
        for axis in order {
            let strides = Vec::from_iter(tensors.iter().map(|tensor| tensor.strides()[axis]));
            match axes.last_mut() {
                Some((length, inner))
                    if inner.iter().zip(&strides).all(|(a, b)| a * *length == *b) =>
                {
                    *length *= first.lengths()[axis];
                }
                _ => axes.push((first.lengths()[axis], strides)),
            }
        }
        let count = first.count();
        let is_narrow = tensors.iter().all(|it| it.span().max(count as usize) < MOST_NARROW);
        Self { arrays: tensors.iter().map(Tensor::array).collect(), axes, count, is_narrow }
    }

    pub fn grid(&self) -> Grid {
        Grid::covering([self.count, 1], 1)
    }
}

pub struct TogetherView {
    views: Vec<View>,
    axes: Vec<(Value, Vec<Value>)>,
    count: Value,
    index: Type,
}

impl Parameter for Together {
    type InKernel = TogetherView;

    fn pack(&self, packed: &mut Packed) {
        self.arrays.pack(packed);
        self.axes.pack(packed);
        (self.count, Fixed(self.is_narrow)).pack(packed);
    }

    fn declare(&self) -> TogetherView {
        let (views, axes, count) =
            (self.arrays.declare(), self.axes.declare(), self.count.declare());
        TogetherView {
            views,
            axes,
            count,
            index: if self.is_narrow { Type::U32 } else { Type::I64 },
        }
    }
}

/// One element of one tensor.
#[derive(Clone, Copy)]
pub struct Place {
    pub view: View,
    pub offset: Value,
}

impl Place {
    pub fn get(&self) -> Value {
        self.view.get(self.offset, 0).real
    }

    pub fn set(&self, value: Value) {
        self.view.set(self.offset, 0, value);
    }

    /// Stores `alpha value + beta old`. A beta of zero keeps the old value from being read.
    pub fn blend(&self, value: Value, [alpha, beta]: [Number; 2]) {
        let result = value.to(alpha.real.ty) * alpha.real;
        when(!beta.is_zero(), || result.set(self.get().to(result.ty).mul_add(beta.real, result)));
        self.set(result);
    }
}

impl TogetherView {
    /// Shares the elements among the threads. `body` gets a place in each tensor.
    pub fn each(&self, body: impl FnOnce(&[Place])) {
        each_row((0, self.count.to(self.index)), |mut rest| {
            let mut offsets = vec![Value::new(0, self.index); self.views.len()];
            for (axis, (length, strides)) in self.axes.iter().enumerate() {
                let mut at = rest;
                if axis + 1 < self.axes.len() {
                    rest = rest / length.to(self.index);
                    at = at - rest * length.to(self.index);
                }
                for (offset, stride) in offsets.iter_mut().zip(strides) {
                    *offset = *offset + at * stride.to(self.index);
                }
            }
            let place = |(view, offset): (&View, Value)| Place {
                view: *view,
                offset: offset.to(Type::I64),
            };
            body(&Vec::from_iter(self.views.iter().zip(offsets).map(place)));
        });
    }
}

/// Copies between tensors of the same lengths, converting the elements.
///
/// # Safety
/// Both must be on the GPU.
pub unsafe fn copy(queue: &Queue, from: Tensor, to: Tensor) -> Result {
    let tensors = Together::new(&[to, from]);
    // SAFETY: the kernel stays within the tensors.
    unsafe {
        queue.launch("copy_tensor", tensors.grid(), tensors, |tensors| {
            tensors.each(|places| places[0].set(places[1].get()));
        })
    }
}

/// `to = alpha from + beta to`.
///
/// # Safety
/// Both must be on the GPU.
pub unsafe fn blend(queue: &Queue, from: Tensor, to: Tensor, scalars: [Scalar; 2]) -> Result {
    let tensors = Together::new(&[to, from]);
    // SAFETY: the kernel stays within the tensors.
    unsafe {
        queue.launch("blend_tensor", tensors.grid(), (tensors, scalars), |(tensors, scalars)| {
            tensors.each(|places| places[0].blend(places[1].get(), scalars));
        })
    }
}
