//! Setting, scaling, adding and combining tensors.

use super::prelude::*;
use crate::compute::Pointwise;

#[derive(Clone, Copy)]
struct Operation {
    kind: cudnnOpTensorOp_t,
    compute: cudnnDataType_t,
    nan: cudnnNanPropagation_t,
}
object!(Operation, DnnOpTensor);

#[entry(cudnnSetTensor)]
fn set_all(handle: Handle, y: Tensor, data: Address, value: HostValue) -> Result {
    supported(y.element != Element::I64, "setting integers of 64 bits")?;
    let (y, value) = (handle.strided(y, data)?, value.read(y.element).ok_or(Error::InvalidValue)?);
    handle.submit(move |queue| fill(queue, y, value))
}

#[entry(cudnnScaleTensor)]
fn scale(handle: Handle, y: Tensor, data: Address, alpha: HostValue) -> Result {
    let y = handle.strided(y, data)?;
    let blend = Blend { alpha: alpha.factor(y)?, ..Blend::replacing(y.compute()) };
    handle.submit(move |queue| copy(queue, y, y, blend))
}

#[entry(cudnnAddTensor)]
fn add(
    handle: Handle,
    alpha: HostValue,
    a: Tensor,
    a_data: Address,
    beta: HostValue,
    c: Tensor,
    c_data: Address,
) -> Result {
    let (a, c) = (handle.strided(a, a_data)?, handle.strided(c, c_data)?);
    valid(a.fits(c.lengths()) && a.element() == c.element())?;
    let blend = blend([alpha, beta], c)?;
    handle.submit(move |queue| copy(queue, a, c, blend))
}

#[entry(cudnnCreateOpTensorDescriptor)]
fn create(out: OutPointer) -> Result {
    Operation { kind: CUDNN_OP_TENSOR_ADD, compute: CUDNN_DATA_FLOAT, nan: CUDNN_NOT_PROPAGATE_NAN }
        .register(out)
}

#[entry(cudnnDestroyOpTensorDescriptor)]
fn destroy(descriptor: Address) -> Result {
    Operation::destroy(descriptor)
}

#[entry(cudnnSetOpTensorDescriptor)]
fn set(
    Live(it): Live<Operation>,
    kind: cudnnOpTensorOp_t,
    compute: cudnnDataType_t,
    nan: cudnnNanPropagation_t,
) -> Result {
    valid(kind.is_declared() && compute.is_declared() && nan.is_declared())?;
    *it.lock() = Operation { kind, compute, nan };
    Ok(())
}

#[entry(cudnnGetOpTensorDescriptor)]
fn get(
    it: Operation,
    kind: Option<Out<cudnnOpTensorOp_t>>,
    compute: Option<Out<cudnnDataType_t>>,
    nan: Option<Out<cudnnNanPropagation_t>>,
) -> Result {
    give(kind, it.kind);
    give(compute, it.compute);
    give(nan, it.nan);
    Ok(())
}

#[entry(cudnnOpTensor)]
fn operate(
    handle: Handle,
    it: Operation,
    a_factor: HostValue,
    a: Tensor,
    a_data: Address,
    b_factor: HostValue,
    b: Option<Tensor>,
    b_data: Address,
    beta: HostValue,
    c: Tensor,
    c_data: Address,
) -> Result {
    let (a, c) = (handle.strided(a, a_data)?, handle.strided(c, c_data)?);
    let (blend, mut inputs) = (blend([a_factor, beta], c)?, vec![a]);
    valid(a.fits(c.lengths()) && a.compute() == c.compute())?;
    let mode = match it.kind {
        CUDNN_OP_TENSOR_ADD => CUDNN_POINTWISE_ADD,
        CUDNN_OP_TENSOR_MUL => CUDNN_POINTWISE_MUL,
        CUDNN_OP_TENSOR_MIN => CUDNN_POINTWISE_MIN,
        CUDNN_OP_TENSOR_MAX => CUDNN_POINTWISE_MAX,
        CUDNN_OP_TENSOR_SQRT => CUDNN_POINTWISE_SQRT,
        _ => return handle.submit(move |queue| complement(queue, a, c, blend)),
    };
    let mut pointwise = Pointwise::new(mode, blend.compute);
    (pointwise.scales[0], pointwise.beta, pointwise.propagates_nan) =
        (blend.alpha, blend.beta, propagates(it.nan));
    if pointwise.arity() == 2 {
        inputs.push(handle.strided(b.ok_or(Error::InvalidValue)?, b_data)?);
        valid(inputs[1].fits(c.lengths()) && inputs[1].compute() == c.compute())?;
        pointwise.scales[1] = b_factor.factor(c)?;
    }
    handle.submit(move |queue| pointwise.run(queue, &inputs, c))
}

/// `NOT` is `1 - alpha a`.
fn complement(queue: &Queue, a: Strided, c: Strided, blend: Blend) -> Result {
    let parameters = (blend.scalar(-blend.alpha), Blend { alpha: 1.0, ..blend });
    map(queue, "complement", ([c, a], []), parameters, |([c, a], []), (factor, blend)| {
        blend.store(c, a.read(blend.ty).mul_add(factor.real, 1))
    })
}
