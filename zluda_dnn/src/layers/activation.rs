//! Activation descriptors, and the layer that only applies one.

use zluda_common::Argument;

use super::prelude::*;
use crate::compute::{Activation, Curve};

#[derive(Clone, Copy)]
pub struct ActivationDescriptor {
    pub mode: cudnnActivationMode_t,
    nan: cudnnNanPropagation_t,
    /// The ceiling of a clipped ReLU, or ELU's alpha.
    coefficient: f64,
    swish_beta: f64,
}
object!(ActivationDescriptor, DnnActivation);

impl Argument<cudnnActivationDescriptor_t, Error, ActivationDescriptor>
    for Option<ActivationDescriptor>
{
    unsafe fn from_c(raw: cudnnActivationDescriptor_t) -> Result<Self> {
        (!raw.is_null()).then(|| Ok(*Live::<ActivationDescriptor>::find(raw)?.0.lock())).transpose()
    }
}

impl ActivationDescriptor {
    pub fn activation(&self, compute: Element) -> Activation {
        let (curve, coefficient, ceiling) = match self.mode {
            CUDNN_ACTIVATION_SIGMOID => (Curve::Sigmoid, 0.0, f64::INFINITY),
            CUDNN_ACTIVATION_RELU => (Curve::Relu, 0.0, f64::INFINITY),
            CUDNN_ACTIVATION_TANH => (Curve::Tanh, 0.0, f64::INFINITY),
            CUDNN_ACTIVATION_CLIPPED_RELU => (Curve::Relu, 0.0, self.coefficient),
            CUDNN_ACTIVATION_ELU => (Curve::Elu, self.coefficient, f64::INFINITY),
            CUDNN_ACTIVATION_SWISH => (Curve::Swish, self.swish_beta, f64::INFINITY),
            _ => (Curve::Identity, 0.0, f64::INFINITY),
        };
        Activation {
            curve,
            coefficient,
            clips: [0.0, ceiling],
            propagates_nan: propagates(self.nan),
            compute,
        }
    }
}

#[entry(cudnnCreateActivationDescriptor)]
fn create(out: OutPointer) -> Result {
    let (mode, nan) = (CUDNN_ACTIVATION_SIGMOID, CUDNN_NOT_PROPAGATE_NAN);
    ActivationDescriptor { mode, nan, coefficient: 0.0, swish_beta: 1.0 }.register(out)
}

#[entry(cudnnDestroyActivationDescriptor)]
fn destroy(descriptor: Address) -> Result {
    ActivationDescriptor::destroy(descriptor)
}

#[entry(cudnnSetActivationDescriptor)]
fn set(
    Live(it): Live<ActivationDescriptor>,
    mode: cudnnActivationMode_t,
    nan: cudnnNanPropagation_t,
    coefficient: f64,
) -> Result {
    valid(mode.is_declared() && nan.is_declared())?;
    let mut it = it.lock();
    *it = ActivationDescriptor { mode, nan, coefficient, ..*it };
    Ok(())
}

#[entry(cudnnGetActivationDescriptor)]
fn get(
    it: ActivationDescriptor,
    mode: Option<Out<cudnnActivationMode_t>>,
    nan: Option<Out<cudnnNanPropagation_t>>,
    coefficient: Option<Out<f64>>,
) -> Result {
    give(mode, it.mode);
    give(nan, it.nan);
    give(coefficient, it.coefficient);
    Ok(())
}

#[entry(cudnnSetActivationDescriptorSwishBeta)]
fn set_swish_beta(Live(it): Live<ActivationDescriptor>, beta: f64) -> Result {
    it.lock().swish_beta = beta;
    Ok(())
}

#[entry(cudnnGetActivationDescriptorSwishBeta)]
fn swish_beta(it: ActivationDescriptor, out: Out<f64>) -> Result {
    out.write(it.swish_beta)
}

#[entry(cudnnActivationForward)]
fn forward(
    handle: Handle,
    descriptor: ActivationDescriptor,
    alpha: HostValue,
    x: Tensor,
    x_data: Address,
    beta: HostValue,
    y: Tensor,
    y_data: Address,
) -> Result {
    valid(descriptor.mode != CUDNN_ACTIVATION_IDENTITY)?;
    let tensors = handle.alike([(y, y_data), (x, x_data)])?;
    let parameters =
        (descriptor.activation(tensors[0].compute()), blend([alpha, beta], tensors[0])?);
    handle.submit(move |queue| {
        map(queue, "activate", (tensors, []), parameters, |([y, x], []), (activator, blend)| {
            blend.store(y, activator.value(x.read(blend.ty)))
        })
    })
}

#[entry(cudnnActivationBackward)]
fn backward(
    handle: Handle,
    descriptor: ActivationDescriptor,
    alpha: HostValue,
    y: Tensor,
    y_data: Address,
    dy: Tensor,
    dy_data: Address,
    x: Tensor,
    x_data: Address,
    beta: HostValue,
    dx: Tensor,
    dx_data: Address,
) -> Result {
    valid(descriptor.mode != CUDNN_ACTIVATION_IDENTITY)?;
    let tensors = handle.alike([(dx, dx_data), (dy, dy_data), (x, x_data), (y, y_data)])?;
    let parameters =
        (descriptor.activation(tensors[0].compute()), blend([alpha, beta], tensors[0])?);
    handle.submit(move |queue| {
        map(
            queue,
            "activate_backward",
            (tensors, []),
            parameters,
            |([dx, inputs @ ..], []), (activator, blend)| {
                let [dy, x, y] = inputs.map(|it| it.read(blend.ty));
                blend.store(dx, activator.backward(dy, x, y))
            },
        )
    })
}
