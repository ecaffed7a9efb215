//! Matrix products of tensors.

use zluda_gemm::Gemm;
use zluda_math::{Matrix, Operation};

use crate::compute::{Blend, copy};
use crate::prelude::*;

/// The type in which to multiply the first two of these, for a result of the third.
pub fn input_element(elements: [Element; 3]) -> Element {
    let is_wide = |it: &Element| matches!(it, Element::F64 | Element::I32 | Element::I64);
    match elements {
        _ if elements.iter().any(is_wide) => Element::F64,
        [a, b, _] if a == b && a.is_half() => a,
        _ => Element::F32,
    }
}

/// The type of arithmetic that loses nothing of an element.
pub fn compute(element: Element) -> Element {
    input_element([element; 3]).accumulator()
}

/// Blends one tensor into another of the same lengths.
///
/// # Safety
/// Both must be on the GPU.
pub unsafe fn transfer(queue: &Queue, from: Tensor, to: Tensor, blend: Blend) -> Result {
    // SAFETY: the caller's promise.
    unsafe { copy(queue, from.strided(), to.strided(), blend) }
}

/// A tensor in the type and the layout of `shape`: itself, or else a temporary copy.
///
/// # Safety
/// It must be on the GPU.
pub unsafe fn staged(queue: &Queue, tensor: Tensor, shape: Tensor) -> Result<Tensor> {
    if tensor.is_stored_like(&shape) {
        return Ok(shape.at(tensor.address));
    }
    let staged = shape.temporary(queue)?;
    // SAFETY: the caller's promise.
    unsafe { transfer(queue, tensor, staged, Blend::replacing(compute(tensor.element))) }
        .map(|()| staged)
}

/// Has `make` write a tensor in the type and the layout of `shape`, and blends that into `result`.
/// Where nothing would change on the way, it writes the result itself.
///
/// # Safety
/// The result must be on the GPU.
pub unsafe fn produce(
    queue: &Queue,
    result: Tensor,
    shape: Tensor,
    blend: Blend,
    make: impl FnOnce(Tensor) -> Result,
) -> Result {
    if (blend.alpha, blend.beta) == (1.0, 0.0) && result.is_stored_like(&shape) {
        return make(shape.at(result.address));
    }
    let made = shape.temporary(queue)?;
    make(made)?;
    // SAFETY: the caller's promise.
    unsafe { transfer(queue, made, result, blend) }
}

/// The matrix as BLAS takes it, if it is stored by columns or by rows.
pub fn for_blas(matrix: Matrix, shape: [i64; 2]) -> Option<(Operation, Matrix)> {
    [Operation::None, Operation::Transpose].into_iter().find_map(|operation| {
        let ([rows, columns], [down, across]) =
            (operation.stored(shape), operation.stored(matrix.steps));
        let fits = (rows == 1 || down == 1) && (columns == 1 || across >= rows);
        fits.then_some((operation, Matrix { steps: [1, across.max(rows)], ..matrix }))
    })
}

/// `C = A B`, for `count` members. Each is stored by columns or by rows.
///
/// # Safety
/// They must be on the GPU, with the shapes that `[m, n, k]` gives them.
pub unsafe fn multiply(
    session: &Session,
    [a, b, c]: [Matrix; 3],
    [m, n, k]: [i64; 3],
    count: i64,
) -> Result {
    let stored = |matrix, shape| for_blas(matrix, shape).ok_or(Error::Internal);
    let (operation, stored_c) = stored(c, [m, n])?;
    let ([a, b], [m, n]) = match operation {
        Operation::None => ([a, b], [m, n]),
        _ => ([b.transposed(), a.transposed()], [n, m]),
    };
    let ((left, a), (right, b)) = (stored(a, [m, k])?, stored(b, [k, n])?);
    let [alpha, beta] = [1.0, 0.0].map(|it| Scalar::new(it, c.element));
    let gemm = Gemm { operations: [left, right], m, n, k, alpha, beta, a, b, c: stored_c, count };
    zluda_gemm::require_products(&session.context)?;
    // SAFETY: the caller's promise.
    unsafe { session.products.multiply(&gemm) }
}
