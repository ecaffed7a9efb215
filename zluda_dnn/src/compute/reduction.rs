//! Sums, products, norms and extremes along some axes.

use std::array::from_fn;

use cuda_math_sys::cudnn::*;
use zluda_math::kernel::{Fixed, Number, Value};
use zluda_math::{Queue, Result, valid};

use super::functions::{constant, is_nan};
use super::{Blend, Blender, Fold, Strided};

#[derive(Clone, Copy)]
pub struct Reduction {
    pub operation: cudnnReduceTensorOp_t,
    /// For the extremes, which otherwise pass over NaNs.
    pub propagates_nan: bool,
    pub blend: Blend,
}

impl Reduction {
    pub fn sum(blend: Blend) -> Self {
        Self { operation: CUDNN_REDUCE_TENSOR_ADD, propagates_nan: true, blend }
    }

    pub fn finds_extreme(operation: cudnnReduceTensorOp_t) -> bool {
        [CUDNN_REDUCE_TENSOR_MIN, CUDNN_REDUCE_TENSOR_MAX, CUDNN_REDUCE_TENSOR_AMAX]
            .contains(&operation)
    }

    /// Along the axes on which `y` has a length of 1. For an extreme, `indices` gets the number of
    /// the first such element within its group.
    pub fn run(&self, queue: &Queue, x: Strided, y: Strided, indices: Option<Strided>) -> Result {
        valid(self.operation.is_declared() && y.fits(x.lengths()))?;
        match Self::finds_extreme(self.operation) {
            true => self.find_extreme(queue, x, y, indices),
            false => self.accumulate(queue, x, y),
        }
    }

    fn accumulate(&self, queue: &Queue, x: Strided, y: Strided) -> Result {
        fn multiplies(operation: u32) -> bool {
            [CUDNN_REDUCE_TENSOR_MUL.0, CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS.0].contains(&operation)
        }
        let length = self.blend.scalar((x.count() / y.count()) as f64);
        let parameters = (Fixed(self.operation.0), length, self.blend);
        let fold = Fold::<2, 0, 1, (u32, Number, Blender)> {
            empty: |(operation, _, blend)| [Value::new(i64::from(multiplies(operation)), blend.ty)],
            term: |([x, _], []), (operation, _, blend)| {
                let x = x.read(blend.ty);
                [match cudnnReduceTensorOp_t(operation) {
                    CUDNN_REDUCE_TENSOR_NORM1 => x.abs(),
                    CUDNN_REDUCE_TENSOR_NORM2 => x * x,
                    CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS => x.equals(0).select(constant(1.0, x), x),
                    _ => x,
                }]
            },
            combine: |[a], [b], (operation, ..)| {
                [if multiplies(operation) { a * b } else { a + b }]
            },
            finish: |[total], ([_, y], []), (operation, length, blend)| {
                let result = match cudnnReduceTensorOp_t(operation) {
                    CUDNN_REDUCE_TENSOR_AVG => total / length.real,
                    CUDNN_REDUCE_TENSOR_NORM2 => total.sqrt(),
                    _ => total,
                };
                blend.store(y, result);
            },
        };
        fold.run(queue, "reduce", y.lengths(), ([x, y], []), parameters)
    }

    /// The state is the largest value and its number. A minimum is the largest of the negations.
    fn find_extreme(
        &self,
        queue: &Queue,
        x: Strided,
        y: Strided,
        indices: Option<Strided>,
    ) -> Result {
        const NOWHERE: i64 = i64::MAX;
        let group = from_fn(|axis| x.lengths()[axis] / y.lengths()[axis]);
        let numbers = indices.map(|_| Strided::numbering(group));
        let parameters = (Fixed((self.operation.0, self.propagates_nan)), self.blend);
        let fold = Fold::<2, 2, 2, ((u32, bool), Blender)> {
            empty: |(_, blend)| [Value::new(f64::NEG_INFINITY, blend.ty), Value::index(NOWHERE)],
            term: |([x, _], [number, _]), ((operation, _), blend)| {
                let x = x.read(blend.ty);
                let key = match cudnnReduceTensorOp_t(operation) {
                    CUDNN_REDUCE_TENSOR_MIN => -x,
                    CUDNN_REDUCE_TENSOR_AMAX => x.abs(),
                    _ => x,
                };
                [key, number.map_or_else(|| Value::index(0), |it| it.offset)]
            },
            combine: |[a, at_a], [b, at_b], ((_, propagates_nan), _)| {
                let is_earlier = at_b.is_below(at_a);
                let mut wins = b.is_above(a) | b.equals(a) & is_earlier;
                if propagates_nan {
                    wins = wins | is_nan(b) & (!is_nan(a) | is_earlier);
                }
                [wins.select(b, a), wins.select(at_b, at_a)]
            },
            finish: |[key, at], ([_, y], [_, index]), ((operation, _), blend)| {
                blend.store(y, if operation == CUDNN_REDUCE_TENSOR_MIN.0 { -key } else { key });
                index.inspect(|index| index.write((!at.equals(NOWHERE)).select(at, 0)));
            },
        };
        fold.run(queue, "extreme", y.lengths(), ([x, y], [numbers, indices]), parameters)
    }
}
