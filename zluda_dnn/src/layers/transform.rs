//! Copying a tensor to another layout or type.

use super::prelude::*;

#[entry(cudnnTransformTensor)]
fn transform(
    handle: Handle,
    alpha: HostValue,
    x: Tensor,
    x_data: Address,
    beta: HostValue,
    y: Tensor,
    y_data: Address,
) -> Result {
    let (x, y) = (handle.strided(x, x_data)?, handle.strided(y, y_data)?);
    valid(x.lengths() == y.lengths())?;
    let blend = blend([alpha, beta], y)?;
    handle.submit(move |queue| copy(queue, x, y, blend))
}
