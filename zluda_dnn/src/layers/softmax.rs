//! Softmax, and its logarithm.

use std::array::from_fn;

use super::prelude::*;
use crate::compute::Shape;

/// Over the axes on which `groups` is 1.
#[derive(Clone, Copy)]
pub struct Softmax {
    pub groups: Shape,
    pub is_logarithmic: bool,
    pub blend: Blend,
}

impl Softmax {
    /// The fast algorithm gets the accurate one's results.
    fn new(
        algorithm: cudnnSoftmaxAlgorithm_t,
        mode: cudnnSoftmaxMode_t,
        factors: [HostValue; 2],
        result: Strided,
    ) -> Result<Self> {
        valid(algorithm.is_declared() && mode.is_declared())?;
        let is_kept = |axis| axis == 0 || axis > 1 && mode == CUDNN_SOFTMAX_MODE_CHANNEL;
        let groups = from_fn(|axis| if is_kept(axis) { result.lengths()[axis] } else { 1 });
        Ok(Self {
            groups,
            is_logarithmic: algorithm == CUDNN_SOFTMAX_LOG,
            blend: blend(factors, result)?,
        })
    }

    pub fn forward(&self, queue: &Queue, x: Strided, y: Strided) -> Result {
        let room = || x.temporary_like(queue, self.blend.compute, self.groups);
        let (largest, total, parameters) =
            (room()?, room()?, (Fixed(self.is_logarithmic), self.blend));
        // The state is the largest element, and the sum of the exponentials relative to its.
        let fold = Fold::<3, 0, 2, Blender> {
            empty: |blend| [f64::NEG_INFINITY, 0.0].map(|it| Value::new(it, blend.ty)),
            term: |([x, ..], []), blend| [x.read(blend.ty), Value::new(1, blend.ty)],
            combine: |[a, sum_a], [b, sum_b], _| {
                let (ratio, rises) =
                    ((!a.equals(b)).select(-(a - b).abs(), 0).exp(), b.is_above(a));
                [a.max(b), rises.select(sum_a, sum_b).mul_add(ratio, rises.select(sum_b, sum_a))]
            },
            finish: |[most, sum], ([_, largest, total], []), _| {
                largest.write(most);
                total.write(sum);
            },
        };
        fold.run(queue, "softmax_sums", self.groups, ([x, largest, total], []), self.blend)?;
        map(
            queue,
            "softmax",
            ([y, x, largest, total], []),
            parameters,
            |([y, inputs @ ..], []), (is_logarithmic, blend)| {
                let [x, largest, total] = inputs.map(|it| it.read(blend.ty));
                blend.store(
                    y,
                    if is_logarithmic {
                        x - largest - ln(total)
                    } else {
                        (x - largest).exp() / total
                    },
                );
            },
        )
    }

    fn backward(&self, queue: &Queue, [dx, dy, y]: [Strided; 3]) -> Result {
        let total = dy.temporary_like(queue, self.blend.compute, self.groups)?;
        let weights = (!self.is_logarithmic).then_some(y);
        let fold = Fold::<2, 1, 1, Blender> {
            empty: |blend| [Value::new(0, blend.ty)],
            term: |([dy, _], [y]), blend| {
                let dy = dy.read(blend.ty);
                [y.map_or(dy, |y| dy * y.read(blend.ty))]
            },
            combine: sums,
            finish: |[sum], ([_, total], _), _| total.write(sum),
        };
        fold.run(
            queue,
            "softmax_backward_sums",
            self.groups,
            ([dy, total], [weights]),
            self.blend,
        )?;
        let parameters = (Fixed(self.is_logarithmic), self.blend);
        map(
            queue,
            "softmax_backward",
            ([dx, dy, y, total], []),
            parameters,
            |([dx, inputs @ ..], []), (is_logarithmic, blend)| {
                let [dy, y, total] = inputs.map(|it| it.read(blend.ty));
                blend.store(
                    dx,
                    if is_logarithmic { dy - y.exp() * total } else { y * (dy - total) },
                );
            },
        )
    }
}

#[entry(cudnnSoftmaxForward)]
fn forward(
    handle: Handle,
    algorithm: cudnnSoftmaxAlgorithm_t,
    mode: cudnnSoftmaxMode_t,
    alpha: HostValue,
    x: Tensor,
    x_data: Address,
    beta: HostValue,
    y: Tensor,
    y_data: Address,
) -> Result {
    let [x, y] = handle.alike([(x, x_data), (y, y_data)])?;
    let softmax = Softmax::new(algorithm, mode, [alpha, beta], y)?;
    handle.submit(move |queue| softmax.forward(queue, x, y))
}

#[entry(cudnnSoftmaxBackward)]
fn backward(
    handle: Handle,
    algorithm: cudnnSoftmaxAlgorithm_t,
    mode: cudnnSoftmaxMode_t,
    alpha: HostValue,
    y: Tensor,
    y_data: Address,
    dy: Tensor,
    dy_data: Address,
    beta: HostValue,
    dx: Tensor,
    dx_data: Address,
) -> Result {
    let tensors = handle.alike([(dx, dx_data), (dy, dy_data), (y, y_data)])?;
    let softmax = Softmax::new(algorithm, mode, [alpha, beta], tensors[0])?;
    handle.submit(move |queue| softmax.backward(queue, tensors))
}
