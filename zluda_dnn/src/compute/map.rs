//! Kernels with a thread for each element.

use zluda_math::kernel::{Fixed, Grid, Parameter, each_row};
use zluda_math::{Element, Queue, Result, Scalar, valid};

use super::cell::{Cells, Tensors, cells, listed, starts};
use super::walk::Walk;
use super::{Blend, Strided};

/// Runs `body` for each element of the first tensor, in the order of its memory. The others must
/// [fit](Strided::fits) it.
pub fn map<const N: usize, const M: usize, P: Parameter>(
    queue: &Queue,
    name: &str,
    tensors: Tensors<N, M>,
    parameters: P,
    body: fn(Cells<N, M>, P::InKernel),
) -> Result {
    let (list, lengths) = (listed(&tensors), tensors.0[0].lengths());
    valid(list.iter().all(|it| it.fits(lengths)))?;
    let walk = Walk::new(lengths, &list);
    let grid = Grid::covering([walk.count(), 1], 1);
    let all = (Fixed(body), walk, starts(&tensors), parameters);
    // SAFETY: the walk stays within each tensor, and a `Strided` is on the GPU.
    unsafe {
        queue.launch(name, grid, all, |(body, walker, views, parameters)| {
            each_row((0, walker.count), |number| {
                body(cells(views, walker.offsets(number)), parameters)
            });
        })
    }
}

pub fn fill(queue: &Queue, tensor: Strided, value: f64) -> Result {
    // A scalar's zero has no sign.
    let compute = if tensor.element() == Element::I32 { Element::F64 } else { tensor.compute() };
    let sign = Scalar::new(1_f64.copysign(value), compute);
    map(
        queue,
        "fill",
        ([tensor], []),
        [Scalar::new(value.abs(), compute), sign],
        |([to], []), [size, sign]| to.write((size * sign).real),
    )
}

/// Converts, and repeats `from` if need be.
pub fn copy(queue: &Queue, from: Strided, to: Strided, blend: Blend) -> Result {
    map(queue, "copy_tensor", ([to, from], []), blend, |([to, from], []), blend| {
        blend.store(to, from.read(blend.ty))
    })
}
