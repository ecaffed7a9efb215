//! `cudnnReduceTensor` and its descriptor.

use super::prelude::*;
use crate::compute::Reduction;

#[derive(Clone, Copy)]
struct ReductionDescriptor {
    operation: cudnnReduceTensorOp_t,
    compute: cudnnDataType_t,
    nan: cudnnNanPropagation_t,
    indices: cudnnReduceTensorIndices_t,
    index_type: cudnnIndicesType_t,
}
object!(ReductionDescriptor, DnnReduction);

impl ReductionDescriptor {
    /// The bytes of the indices.
    fn indices_size(&self, x: Tensor, y: Tensor) -> Result<usize> {
        valid(y.broadcast_to(x.lengths()).is_ok())?;
        let has_indices = self.indices == CUDNN_REDUCE_TENSOR_FLATTENED_INDICES
            && Reduction::finds_extreme(self.operation);
        supported(
            !has_indices || self.index_type == CUDNN_32BIT_INDICES,
            "an index of other than 32 bits",
        )?;
        Ok(if has_indices { y.count() as usize * size_of::<u32>() } else { 0 })
    }
}

#[entry(cudnnCreateReduceTensorDescriptor)]
fn create(out: OutPointer) -> Result {
    let (operation, compute, nan) =
        (CUDNN_REDUCE_TENSOR_ADD, CUDNN_DATA_FLOAT, CUDNN_NOT_PROPAGATE_NAN);
    let (indices, index_type) = (CUDNN_REDUCE_TENSOR_NO_INDICES, CUDNN_32BIT_INDICES);
    ReductionDescriptor { operation, compute, nan, indices, index_type }.register(out)
}

#[entry(cudnnDestroyReduceTensorDescriptor)]
fn destroy(descriptor: Address) -> Result {
    ReductionDescriptor::destroy(descriptor)
}

#[entry(cudnnSetReduceTensorDescriptor)]
fn set(
    Live(it): Live<ReductionDescriptor>,
    operation: cudnnReduceTensorOp_t,
    compute: cudnnDataType_t,
    nan: cudnnNanPropagation_t,
    indices: cudnnReduceTensorIndices_t,
    index_type: cudnnIndicesType_t,
) -> Result {
    valid(operation.is_declared() && compute.is_declared() && nan.is_declared())?;
    valid(indices.is_declared() && index_type.is_declared())?;
    *it.lock() = ReductionDescriptor { operation, compute, nan, indices, index_type };
    Ok(())
}

#[entry(cudnnGetReduceTensorDescriptor)]
fn get(
    it: ReductionDescriptor,
    operation: Option<Out<cudnnReduceTensorOp_t>>,
    compute: Option<Out<cudnnDataType_t>>,
    nan: Option<Out<cudnnNanPropagation_t>>,
    indices: Option<Out<cudnnReduceTensorIndices_t>>,
    index_type: Option<Out<cudnnIndicesType_t>>,
) -> Result {
    give(operation, it.operation);
    give(compute, it.compute);
    give(nan, it.nan);
    give(indices, it.indices);
    give(index_type, it.index_type);
    Ok(())
}

#[entry(cudnnGetReductionIndicesSize)]
fn indices_size(
    _: Handle,
    it: ReductionDescriptor,
    x: Tensor,
    y: Tensor,
    out: Out<usize>,
) -> Result {
    out.write(it.indices_size(x, y)?)
}

#[entry(cudnnGetReductionWorkspaceSize)]
fn workspace_size(
    _: Handle,
    it: ReductionDescriptor,
    x: Tensor,
    y: Tensor,
    out: Out<usize>,
) -> Result {
    it.indices_size(x, y).and_then(|_| out.write(0))
}

#[entry(cudnnReduceTensor)]
fn reduce(
    handle: Handle,
    it: ReductionDescriptor,
    indices: Address,
    room: usize,
    _workspace: Address,
    _workspace_size: usize,
    alpha: HostValue,
    x: Tensor,
    x_data: Address,
    beta: HostValue,
    y: Tensor,
    y_data: Address,
) -> Result {
    let size = it.indices_size(x, y)?;
    valid(room >= size && (x.element == Element::F64) == (y.element == Element::F64))?;
    let indices =
        (size > 0).then(|| handle.packed(Element::I32, indices, y.lengths())).transpose()?;
    let (x, y) = (handle.strided(x, x_data)?, handle.strided(y, y_data)?);
    let reduction = Reduction {
        operation: it.operation,
        propagates_nan: propagates(it.nan),
        blend: blend([alpha, beta], y)?,
    };
    handle.submit(move |queue| reduction.run(queue, x, y, indices))
}
