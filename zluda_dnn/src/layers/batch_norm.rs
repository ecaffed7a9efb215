//! Batch normalisation: its plain calls, those with `Ex`, and those named `Normalization`.

use super::activation::ActivationDescriptor;
use super::prelude::*;
use crate::compute::Activation;
use crate::compute::normalization::{Backward, Forward, Running, Statistics};
use crate::descriptors::{Description, TensorDescriptor};

/// What the two families of enumerations say.
#[derive(Clone, Copy)]
struct Form {
    per_activation: bool,
    adds: bool,
    activation: Option<ActivationDescriptor>,
}

impl Form {
    fn plain(mode: cudnnBatchNormMode_t) -> Result<Self> {
        Self::fused(mode, CUDNN_BATCHNORM_OPS_BN, None)
    }

    fn fused(
        mode: cudnnBatchNormMode_t,
        steps: cudnnBatchNormOps_t,
        activation: Option<ActivationDescriptor>,
    ) -> Result<Self> {
        let activates = steps != CUDNN_BATCHNORM_OPS_BN;
        valid(mode.is_declared() && steps.is_declared() && (activation.is_some() || !activates))?;
        Ok(Self {
            per_activation: mode == CUDNN_BATCHNORM_PER_ACTIVATION,
            adds: steps == CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION,
            activation: activation.filter(|_| activates),
        })
    }

    /// The newer enumerations have the older ones' values.
    fn newer(
        mode: cudnnNormMode_t,
        steps: cudnnNormOps_t,
        algorithm: cudnnNormAlgo_t,
        activation: Option<ActivationDescriptor>,
        groups: i32,
    ) -> Result<Self> {
        valid(mode.is_declared() && algorithm.is_declared())?;
        supported(groups == 1, "normalisation in groups")?;
        Self::fused(cudnnBatchNormMode_t(mode.0), cudnnBatchNormOps_t(steps.0), activation)
    }

    /// Those of the statistics, the scale and the bias.
    fn lengths(&self, x: &[i64]) -> Vec<i64> {
        let is_kept = |axis| axis == 1 || axis > 1 && self.per_activation;
        x.iter().enumerate().map(|(axis, &length)| if is_kept(axis) { length } else { 1 }).collect()
    }

    fn describe(&self, x: &Description) -> Result<Description> {
        valid(x.lengths.len() > 1)?;
        let data_type =
            if x.data_type == CUDNN_DATA_DOUBLE { x.data_type } else { CUDNN_DATA_FLOAT };
        Description::formatted(data_type, CUDNN_TENSOR_NCHW, &self.lengths(&x.lengths))
    }

    /// Arrays that share a descriptor with a value for each statistic.
    fn parameters<const N: usize>(
        &self,
        handle: &Handle,
        x: Strided,
        tensor: Tensor,
        data: [Address; N],
    ) -> Result<[Strided; N]> {
        let all = handle.alike(data.map(|data| (tensor, data)))?;
        valid(all[0].lengths()[..] == self.lengths(&x.lengths()) && is_float(tensor.element))?;
        valid(tensor.element == x.compute()).map(|()| all)
    }

    /// Two such arrays, which the program may leave out together.
    fn pair(
        &self,
        handle: &Handle,
        x: Strided,
        tensor: Tensor,
        data: [Address; 2],
    ) -> Result<Option<[Strided; 2]>> {
        (data != [Address(0); 2]).then(|| self.parameters(handle, x, tensor, data)).transpose()
    }

    fn activation(&self, x: Strided) -> Option<Activation> {
        self.activation.map(|it| it.activation(x.compute()))
    }

    /// The reserve space holds the activation's slopes, in this type.
    fn slope_element(&self, x: Element) -> Option<Element> {
        self.activation
            .map(|it| if it.activation(x).is_gate() { Element::I8 } else { x.accumulator() })
    }

    fn reserve_size(&self, x: Tensor) -> usize {
        self.slope_element(x.element).map_or(0, |element| element.bytes() * x.count() as usize)
    }

    fn slopes(
        &self,
        handle: &Handle,
        x: Strided,
        (address, size): Space,
    ) -> Result<Option<Strided>> {
        let Some(element) = self.slope_element(x.element()) else { return Ok(None) };
        valid(size / element.bytes() >= x.count() as usize)?;
        x.locate_like(handle.context(), Array { element, address }).map(Some)
    }

    /// The addend or its gradient, if there is one.
    fn addend(
        &self,
        handle: &Handle,
        x: Given,
        (z, data): (Option<Tensor>, Address),
    ) -> Result<Option<Strided>> {
        self.adds
            .then(|| Ok(handle.alike([x, (z.ok_or(Error::InvalidValue)?, data)])?[1]))
            .transpose()
    }
}

type Given = (Tensor, Address);
type Space = (Address, usize);
const NO_ADDEND: (Option<Tensor>, Address) = (None, Address(0));
const NO_RESERVE: Space = (Address(0), 0);

fn statistics([mean, inverse_deviation]: [Strided; 2]) -> Statistics {
    Statistics { mean: Some(mean), inverse_deviation }
}

fn checked_epsilon(epsilon: f64, x: Strided) -> Result<Scalar> {
    valid(epsilon >= CUDNN_BN_MIN_EPSILON).map(|()| Scalar::new(epsilon, x.compute()))
}

/// The arguments that training and inference share.
struct Layer {
    form: Form,
    factors: [HostValue; 2],
    x: Given,
    z: (Option<Tensor>, Address),
    y: Given,
    /// The scale and the bias.
    weights: (Tensor, [Address; 2]),
    epsilon: f64,
}

impl Layer {
    /// With the scale and the bias in place of the statistics.
    fn checked(&self, handle: &Handle) -> Result<Forward> {
        let [x, y] = handle.alike([self.x, self.y])?;
        let [scale, bias] = self.form.parameters(handle, x, self.weights.0, self.weights.1)?;
        Ok(Forward {
            scale: Some(scale),
            bias: Some(bias),
            addend: self.form.addend(handle, self.x, self.z)?,
            activation: self.form.activation(x),
            blend: blend(self.factors, y)?,
            ..Forward::new(x, statistics([scale, bias]), y)
        })
    }

    fn infer(&self, handle: &Handle, tensor: Tensor, estimates: [Address; 2]) -> Result {
        let mut forward = self.checked(handle)?;
        forward.statistics =
            statistics(self.form.parameters(handle, forward.x, tensor, estimates)?);
        forward.epsilon = Some(checked_epsilon(self.epsilon, forward.x)?);
        handle.submit(move |queue| forward.run(queue))
    }

    fn train(
        &self,
        handle: &Handle,
        tensor: Tensor,
        factor: f64,
        [running, saved]: [[Address; 2]; 2],
        reserve: Space,
    ) -> Result {
        let (forward, form) = (self.checked(handle)?, self.form);
        let (x, groups) = (forward.x, forward.statistics.inverse_deviation.lengths());
        let (factor, epsilon) =
            (Scalar::new(factor, x.compute()), checked_epsilon(self.epsilon, x)?);
        let running = form.pair(handle, x, tensor, running)?.map(|it| Running {
            factor,
            previous: it,
            next: it,
        });
        let (saved, slopes) = (
            form.pair(handle, x, tensor, saved)?.map(statistics),
            form.slopes(handle, x, reserve)?,
        );
        handle.submit(move |queue| {
            let statistics = saved.map_or_else(|| Statistics::temporary(queue, x, groups), Ok)?;
            statistics.measure(queue, x, epsilon, running)?;
            Forward { statistics, slopes, ..forward }.run(queue)
        })
    }
}

struct Gradients {
    form: Form,
    /// For the data, and for the parameters.
    factors: [[HostValue; 2]; 2],
    /// x, dy and dx.
    data: [Given; 3],
    dz: (Option<Tensor>, Address),
    /// The scale, its gradient, and that of the bias.
    weights: (Tensor, [Address; 3]),
    epsilon: f64,
    saved: (Tensor, [Address; 2]),
    reserve: Space,
}

impl Gradients {
    fn compute(&self, handle: &Handle) -> Result {
        let ([x, dy, dx], form) = (handle.alike(self.data)?, self.form);
        let [scale, dscale, dbias] = form.parameters(handle, x, self.weights.0, self.weights.1)?;
        let (saved, epsilon) =
            (form.pair(handle, x, self.saved.0, self.saved.1)?, checked_epsilon(self.epsilon, x)?);
        let backward = Backward {
            scale: Some(scale),
            slopes: form.slopes(handle, x, self.reserve)?,
            daddend: form.addend(handle, self.data[0], self.dz)?,
            data_blend: blend(self.factors[0], x)?,
            dscale: Some(dscale),
            dbias: Some(dbias),
            parameter_blend: blend(self.factors[1], x)?,
            ..Backward::new(x, dy, statistics(saved.unwrap_or([scale; 2])), dx)
        };
        handle.submit(move |queue| {
            if saved.is_some() {
                return backward.run(queue);
            }
            let statistics = Statistics::temporary(queue, x, scale.lengths())?;
            statistics.measure(queue, x, epsilon, None)?;
            Backward { statistics, ..backward }.run(queue)
        })
    }
}

#[entry(cudnnDeriveBNTensorDescriptor)]
fn derive(
    Live(derived): Live<TensorDescriptor>,
    TensorDescriptor(x): TensorDescriptor,
    mode: cudnnBatchNormMode_t,
) -> Result {
    derived.lock().0 = Form::plain(mode)?.describe(&x)?;
    Ok(())
}

#[entry(cudnnDeriveNormTensorDescriptor)]
fn derive_newer(
    Live(weights): Live<TensorDescriptor>,
    Live(statistics): Live<TensorDescriptor>,
    TensorDescriptor(x): TensorDescriptor,
    mode: cudnnNormMode_t,
    groups: i32,
) -> Result {
    let derived = Form::newer(mode, CUDNN_NORM_OPS_NORM, CUDNN_NORM_ALGO_STANDARD, None, groups)?
        .describe(&x)?;
    weights.lock().0 = derived.clone();
    statistics.lock().0 = derived;
    Ok(())
}

#[entry(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize)]
fn forward_workspace(
    _: Handle,
    mode: cudnnBatchNormMode_t,
    steps: cudnnBatchNormOps_t,
    _x: Tensor,
    _z: Address,
    _y: Address,
    _weights: Address,
    activation: Option<ActivationDescriptor>,
    out: Out<usize>,
) -> Result {
    Form::fused(mode, steps, activation).and_then(|_| out.write(0))
}

#[entry(cudnnGetBatchNormalizationBackwardExWorkspaceSize)]
fn backward_workspace(
    _: Handle,
    mode: cudnnBatchNormMode_t,
    steps: cudnnBatchNormOps_t,
    _x: Tensor,
    _y: Address,
    _dy: Address,
    _dz: Address,
    _dx: Address,
    _weights: Address,
    activation: Option<ActivationDescriptor>,
    out: Out<usize>,
) -> Result {
    Form::fused(mode, steps, activation).and_then(|_| out.write(0))
}

#[entry(cudnnGetBatchNormalizationTrainingExReserveSpaceSize)]
fn reserve_size(
    _: Handle,
    mode: cudnnBatchNormMode_t,
    steps: cudnnBatchNormOps_t,
    activation: Option<ActivationDescriptor>,
    x: Tensor,
    out: Out<usize>,
) -> Result {
    out.write(Form::fused(mode, steps, activation)?.reserve_size(x))
}

#[entry(cudnnGetNormalizationForwardTrainingWorkspaceSize)]
fn forward_workspace_newer(
    _: Handle,
    mode: cudnnNormMode_t,
    steps: cudnnNormOps_t,
    algorithm: cudnnNormAlgo_t,
    _x: Tensor,
    _z: Address,
    _y: Address,
    _weights: Address,
    activation: Option<ActivationDescriptor>,
    _statistics: Address,
    out: Out<usize>,
    groups: i32,
) -> Result {
    Form::newer(mode, steps, algorithm, activation, groups).and_then(|_| out.write(0))
}

#[entry(cudnnGetNormalizationBackwardWorkspaceSize)]
fn backward_workspace_newer(
    _: Handle,
    mode: cudnnNormMode_t,
    steps: cudnnNormOps_t,
    algorithm: cudnnNormAlgo_t,
    _x: Tensor,
    _y: Address,
    _dy: Address,
    _dz: Address,
    _dx: Address,
    _weights: Address,
    activation: Option<ActivationDescriptor>,
    _statistics: Address,
    out: Out<usize>,
    groups: i32,
) -> Result {
    Form::newer(mode, steps, algorithm, activation, groups).and_then(|_| out.write(0))
}

#[entry(cudnnGetNormalizationTrainingReserveSpaceSize)]
fn reserve_size_newer(
    _: Handle,
    mode: cudnnNormMode_t,
    steps: cudnnNormOps_t,
    algorithm: cudnnNormAlgo_t,
    activation: Option<ActivationDescriptor>,
    x: Tensor,
    out: Out<usize>,
    groups: i32,
) -> Result {
    out.write(Form::newer(mode, steps, algorithm, activation, groups)?.reserve_size(x))
}

#[entry(cudnnBatchNormalizationForwardInference)]
fn infer(
    handle: Handle,
    mode: cudnnBatchNormMode_t,
    alpha: HostValue,
    beta: HostValue,
    x: Tensor,
    x_data: Address,
    y: Tensor,
    y_data: Address,
    weights: Tensor,
    scale: Address,
    bias: Address,
    mean: Address,
    variance: Address,
    epsilon: f64,
) -> Result {
    let (form, x, y) = (Form::plain(mode)?, (x, x_data), (y, y_data));
    Layer {
        form,
        factors: [alpha, beta],
        x,
        z: NO_ADDEND,
        y,
        weights: (weights, [scale, bias]),
        epsilon,
    }
    .infer(&handle, weights, [mean, variance])
}

#[entry(cudnnNormalizationForwardInference)]
fn infer_newer(
    handle: Handle,
    mode: cudnnNormMode_t,
    steps: cudnnNormOps_t,
    algorithm: cudnnNormAlgo_t,
    alpha: HostValue,
    beta: HostValue,
    x: Tensor,
    x_data: Address,
    weights: Tensor,
    scale: Address,
    bias: Address,
    estimates: Tensor,
    mean: Address,
    variance: Address,
    z: Option<Tensor>,
    z_data: Address,
    activation: Option<ActivationDescriptor>,
    y: Tensor,
    y_data: Address,
    epsilon: f64,
    groups: i32,
) -> Result {
    let form = Form::newer(mode, steps, algorithm, activation, groups)?;
    let (x, z, y) = ((x, x_data), (z, z_data), (y, y_data));
    Layer { form, factors: [alpha, beta], x, z, y, weights: (weights, [scale, bias]), epsilon }
        .infer(&handle, estimates, [mean, variance])
}

#[entry(cudnnBatchNormalizationForwardTraining)]
fn train(
    handle: Handle,
    mode: cudnnBatchNormMode_t,
    alpha: HostValue,
    beta: HostValue,
    x: Tensor,
    x_data: Address,
    y: Tensor,
    y_data: Address,
    weights: Tensor,
    scale: Address,
    bias: Address,
    factor: f64,
    running_mean: Address,
    running_variance: Address,
    epsilon: f64,
    mean: Address,
    inverse_deviation: Address,
) -> Result {
    let (form, x, y) = (Form::plain(mode)?, (x, x_data), (y, y_data));
    let results = [[running_mean, running_variance], [mean, inverse_deviation]];
    Layer {
        form,
        factors: [alpha, beta],
        x,
        z: NO_ADDEND,
        y,
        weights: (weights, [scale, bias]),
        epsilon,
    }
    .train(&handle, weights, factor, results, NO_RESERVE)
}

#[entry(cudnnBatchNormalizationForwardTrainingEx)]
fn train_fused(
    handle: Handle,
    mode: cudnnBatchNormMode_t,
    steps: cudnnBatchNormOps_t,
    alpha: HostValue,
    beta: HostValue,
    x: Tensor,
    x_data: Address,
    z: Option<Tensor>,
    z_data: Address,
    y: Tensor,
    y_data: Address,
    weights: Tensor,
    scale: Address,
    bias: Address,
    factor: f64,
    running_mean: Address,
    running_variance: Address,
    epsilon: f64,
    mean: Address,
    inverse_deviation: Address,
    activation: Option<ActivationDescriptor>,
    _workspace: Address,
    _workspace_size: usize,
    reserve: Address,
    reserve_size: usize,
) -> Result {
    let (form, x, z, y) =
        (Form::fused(mode, steps, activation)?, (x, x_data), (z, z_data), (y, y_data));
    let results = [[running_mean, running_variance], [mean, inverse_deviation]];
    Layer { form, factors: [alpha, beta], x, z, y, weights: (weights, [scale, bias]), epsilon }
        .train(&handle, weights, factor, results, (reserve, reserve_size))
}

#[entry(cudnnNormalizationForwardTraining)]
fn train_newer(
    handle: Handle,
    mode: cudnnNormMode_t,
    steps: cudnnNormOps_t,
    algorithm: cudnnNormAlgo_t,
    alpha: HostValue,
    beta: HostValue,
    x: Tensor,
    x_data: Address,
    weights: Tensor,
    scale: Address,
    bias: Address,
    factor: f64,
    statistics: Option<Tensor>,
    running_mean: Address,
    running_variance: Address,
    epsilon: f64,
    mean: Address,
    inverse_deviation: Address,
    activation: Option<ActivationDescriptor>,
    z: Option<Tensor>,
    z_data: Address,
    y: Tensor,
    y_data: Address,
    _workspace: Address,
    _workspace_size: usize,
    reserve: Address,
    reserve_size: usize,
    groups: i32,
) -> Result {
    let form = Form::newer(mode, steps, algorithm, activation, groups)?;
    let (x, z, y) = ((x, x_data), (z, z_data), (y, y_data));
    let results = [[running_mean, running_variance], [mean, inverse_deviation]];
    Layer { form, factors: [alpha, beta], x, z, y, weights: (weights, [scale, bias]), epsilon }
        .train(&handle, statistics.unwrap_or(weights), factor, results, (reserve, reserve_size))
}

#[entry(cudnnBatchNormalizationBackward)]
fn backward(
    handle: Handle,
    mode: cudnnBatchNormMode_t,
    alpha: HostValue,
    beta: HostValue,
    weights_alpha: HostValue,
    weights_beta: HostValue,
    x: Tensor,
    x_data: Address,
    dy: Tensor,
    dy_data: Address,
    dx: Tensor,
    dx_data: Address,
    weights: Tensor,
    scale: Address,
    dscale: Address,
    dbias: Address,
    epsilon: f64,
    mean: Address,
    inverse_deviation: Address,
) -> Result {
    let gradients = Gradients {
        form: Form::plain(mode)?,
        factors: [[alpha, beta], [weights_alpha, weights_beta]],
        data: [(x, x_data), (dy, dy_data), (dx, dx_data)],
        dz: NO_ADDEND,
        weights: (weights, [scale, dscale, dbias]),
        epsilon,
        saved: (weights, [mean, inverse_deviation]),
        reserve: NO_RESERVE,
    };
    gradients.compute(&handle)
}

#[entry(cudnnBatchNormalizationBackwardEx)]
fn backward_fused(
    handle: Handle,
    mode: cudnnBatchNormMode_t,
    steps: cudnnBatchNormOps_t,
    alpha: HostValue,
    beta: HostValue,
    weights_alpha: HostValue,
    weights_beta: HostValue,
    x: Tensor,
    x_data: Address,
    _y: Address,
    _y_data: Address,
    dy: Tensor,
    dy_data: Address,
    dz: Option<Tensor>,
    dz_data: Address,
    dx: Tensor,
    dx_data: Address,
    weights: Tensor,
    scale: Address,
    _bias: Address,
    dscale: Address,
    dbias: Address,
    epsilon: f64,
    mean: Address,
    inverse_deviation: Address,
    activation: Option<ActivationDescriptor>,
    _workspace: Address,
    _workspace_size: usize,
    reserve: Address,
    reserve_size: usize,
) -> Result {
    let gradients = Gradients {
        form: Form::fused(mode, steps, activation)?,
        factors: [[alpha, beta], [weights_alpha, weights_beta]],
        data: [(x, x_data), (dy, dy_data), (dx, dx_data)],
        dz: (dz, dz_data),
        weights: (weights, [scale, dscale, dbias]),
        epsilon,
        saved: (weights, [mean, inverse_deviation]),
        reserve: (reserve, reserve_size),
    };
    gradients.compute(&handle)
}

#[entry(cudnnNormalizationBackward)]
fn backward_newer(
    handle: Handle,
    mode: cudnnNormMode_t,
    steps: cudnnNormOps_t,
    algorithm: cudnnNormAlgo_t,
    alpha: HostValue,
    beta: HostValue,
    weights_alpha: HostValue,
    weights_beta: HostValue,
    x: Tensor,
    x_data: Address,
    _y: Address,
    _y_data: Address,
    dy: Tensor,
    dy_data: Address,
    dz: Option<Tensor>,
    dz_data: Address,
    dx: Tensor,
    dx_data: Address,
    weights: Tensor,
    scale: Address,
    _bias: Address,
    dscale: Address,
    dbias: Address,
    epsilon: f64,
    statistics: Option<Tensor>,
    mean: Address,
    inverse_deviation: Address,
    activation: Option<ActivationDescriptor>,
    _workspace: Address,
    _workspace_size: usize,
    reserve: Address,
    reserve_size: usize,
    groups: i32,
) -> Result {
    let gradients = Gradients {
        form: Form::newer(mode, steps, algorithm, activation, groups)?,
        factors: [[alpha, beta], [weights_alpha, weights_beta]],
        data: [(x, x_data), (dy, dy_data), (dx, dx_data)],
        dz: (dz, dz_data),
        weights: (weights, [scale, dscale, dbias]),
        epsilon,
        saved: (statistics.unwrap_or(weights), [mean, inverse_deviation]),
        reserve: (reserve, reserve_size),
    };
    gradients.compute(&handle)
}
