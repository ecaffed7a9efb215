//! The older interface's calls that convolve.

use super::algorithms::Algorithm;
use super::descriptor::Convolution;
use super::{Direction, Problem};
use crate::compute::{Blend, Reduction, map};
use crate::layers::activation::ActivationDescriptor;
use crate::layers::arguments::{HostValue, blend};
use crate::prelude::*;

impl Problem {
    /// With the program's x, w and y.
    pub(super) fn located(mut self, handle: &Handle, data: [Address; 3]) -> Result<Self> {
        for (tensor, data) in self.tensors.iter_mut().zip(data) {
            *tensor = handle.locate(*tensor, data)?;
        }
        Ok(self)
    }

    fn blend(&self, factors: [HostValue; 2]) -> Result<Blend> {
        let [alpha, beta] = factors.map(|it| it.read(self.compute()).ok_or(Error::InvalidValue));
        Ok(Blend { alpha: alpha?, beta: beta?, compute: self.compute() })
    }
}

/// The tensors are x, w and y.
fn convolve<A: Algorithm>(
    handle: &Handle,
    convolution: &Convolution,
    algorithm: A,
    tensors: [(Tensor, Address); 3],
    factors: [HostValue; 2],
) -> Result {
    let problem = convolution.problem(A::DIRECTION, tensors.map(|it| it.0))?;
    let (engine, blend) = (algorithm.engine()?, problem.blend(factors)?);
    let problem = problem.located(handle, tensors.map(|it| it.1))?;
    // SAFETY: the tensors have been located.
    handle.submit(move |session| unsafe { problem.run(session, engine, blend) })
}

#[entry(cudnnConvolutionForward)]
fn forward(
    handle: Handle,
    alpha: HostValue,
    x: Tensor,
    x_data: Address,
    w: Tensor,
    w_data: Address,
    convolution: Convolution,
    algorithm: cudnnConvolutionFwdAlgo_t,
    _workspace: Address,
    _bytes: usize,
    beta: HostValue,
    y: Tensor,
    y_data: Address,
) -> Result {
    let tensors = [(x, x_data), (w, w_data), (y, y_data)];
    convolve(&handle, &convolution, algorithm, tensors, [alpha, beta])
}

#[entry(cudnnConvolutionBackwardData)]
fn backward_data(
    handle: Handle,
    alpha: HostValue,
    w: Tensor,
    w_data: Address,
    dy: Tensor,
    dy_data: Address,
    convolution: Convolution,
    algorithm: cudnnConvolutionBwdDataAlgo_t,
    _workspace: Address,
    _bytes: usize,
    beta: HostValue,
    dx: Tensor,
    dx_data: Address,
) -> Result {
    let tensors = [(dx, dx_data), (w, w_data), (dy, dy_data)];
    convolve(&handle, &convolution, algorithm, tensors, [alpha, beta])
}

#[entry(cudnnConvolutionBackwardFilter)]
fn backward_filter(
    handle: Handle,
    alpha: HostValue,
    x: Tensor,
    x_data: Address,
    dy: Tensor,
    dy_data: Address,
    convolution: Convolution,
    algorithm: cudnnConvolutionBwdFilterAlgo_t,
    _workspace: Address,
    _bytes: usize,
    beta: HostValue,
    dw: Tensor,
    dw_data: Address,
) -> Result {
    let tensors = [(x, x_data), (dw, dw_data), (dy, dy_data)];
    convolve(&handle, &convolution, algorithm, tensors, [alpha, beta])
}

/// `y = activation(alpha convolution + beta z + bias)`.
#[entry(cudnnConvolutionBiasActivationForward)]
fn forward_with_bias(
    handle: Handle,
    alpha: HostValue,
    x: Tensor,
    x_data: Address,
    w: Tensor,
    w_data: Address,
    convolution: Convolution,
    algorithm: cudnnConvolutionFwdAlgo_t,
    _workspace: Address,
    _bytes: usize,
    beta: HostValue,
    z: Tensor,
    z_data: Address,
    bias: Tensor,
    bias_data: Address,
    activation: ActivationDescriptor,
    y: Tensor,
    y_data: Address,
) -> Result {
    let problem = convolution.problem(Direction::Forward, [x, w, y])?;
    let (engine, Blend { alpha, beta, compute }) =
        (algorithm.engine()?, problem.blend([alpha, beta])?);
    valid(z.lengths() == y.lengths() && is_per_channel(&bias, &y))?;
    let problem = problem.located(&handle, [x_data, w_data, y_data])?;
    let z = (beta != 0.0).then(|| handle.strided(z, z_data)).transpose()?;
    let (bias, result) = (handle.strided(bias, bias_data)?, handle.strided(y, y_data)?);
    let parameters =
        ([alpha, beta].map(|it| Scalar::new(it, compute)), activation.activation(compute));
    handle.submit(move |session| {
        let mut problem = problem.clone();
        problem.tensors[2] = y.packed_like(compute)?.temporary(session)?;
        // SAFETY: the inputs have been located, and the sums are a temporary.
        let sums = unsafe {
            problem.run(session, engine, Blend::replacing(compute))?;
            problem.result().strided()
        };
        map(session, "add_bias", ([result, sums, bias], [z]), parameters, |cells, parameters| {
            let (([y, sum, bias], [z]), (factors, activator)) = (cells, parameters);
            let [alpha, beta] = factors.map(|it| it.real);
            let biased = sum.read(alpha.ty).mul_add(alpha, bias.read(alpha.ty));
            y.write(activator.value(z.map_or(biased, |z| z.read(alpha.ty).mul_add(beta, biased))));
        })
    })
}

fn is_per_channel(bias: &Tensor, y: &Tensor) -> bool {
    let channels = y.lengths().get(1);
    bias.lengths().get(1) == channels && Some(&bias.count()) == channels
}

#[entry(cudnnConvolutionBackwardBias)]
fn backward_bias(
    handle: Handle,
    alpha: HostValue,
    dy: Tensor,
    dy_data: Address,
    beta: HostValue,
    bias: Tensor,
    bias_data: Address,
) -> Result {
    valid(is_per_channel(&bias, &dy) && bias.element == dy.element)?;
    let (dy, bias) = (handle.strided(dy, dy_data)?, handle.strided(bias, bias_data)?);
    let sum = Reduction::sum(blend([alpha, beta], bias)?);
    handle.submit(move |queue| sum.run(queue, dy, bias, None))
}
