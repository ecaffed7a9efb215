//! Products of batches of matrices. The last two axes are a matrix's, and the others repeat.

use zluda_math::{Matrix, Members};

use super::descriptor::Descriptor;
use super::operation::Operation;
use crate::compute::Blend;
use crate::prelude::*;
use crate::product::{for_blas, input_element, multiply, staged, transfer};

pub fn operation(descriptor: &Descriptor) -> Result<Operation> {
    descriptor.part(CUDNN_ATTR_OPERATION_MATMUL_DESC)?.check_is(CUDNN_BACKEND_MATMUL_DESCRIPTOR)?;
    let a = descriptor.operand(CUDNN_ATTR_OPERATION_MATMUL_ADESC)?;
    let b = descriptor.operand(CUDNN_ATTR_OPERATION_MATMUL_BDESC)?;
    let c = descriptor.operand(CUDNN_ATTR_OPERATION_MATMUL_CDESC)?;
    let (batch, [m, n]) = split(c.tensor.lengths())?;
    let k = split(a.tensor.lengths())?.1[1];
    let repeated = |tensor: Tensor, shape: [i64; 2]| {
        valid(split(tensor.lengths())?.1 == shape)?;
        tensor.broadcast_to(&[batch, &shape].concat())
    };
    let (left, right) = (repeated(a.tensor, [m, k])?, repeated(b.tensor, [k, n])?);
    Ok(Operation::with([a, b], [c], move |session, bindings, _| {
        let [a, b, c] = [a, b, c].map(|operand| bindings.tensor(operand));
        // SAFETY: what is bound is on the GPU.
        unsafe { run(session, [left.at(a.address), right.at(b.address), c], [m, n, k]) }
    }))
}

/// Into the values for the batch and those for a matrix.
fn split(values: &[i64]) -> Result<(&[i64], [i64; 2])> {
    values.split_last_chunk().map(|(batch, matrix)| (batch, *matrix)).ok_or(Error::InvalidValue)
}

/// Nothing unless the members are evenly spaced, and each is stored by rows or by columns.
fn as_matrices(tensor: &Tensor) -> Option<Matrix> {
    let ((batch, shape), (strides, steps)) =
        (split(tensor.lengths()).ok()?, split(tensor.strides()).ok()?);
    let axes = Vec::from_iter(batch.iter().zip(strides).filter(|(length, _)| **length > 1));
    let is_even = axes.windows(2).all(|pair| *pair[0].1 == pair[1].0 * pair[1].1);
    let members = Members::Strided(axes.last().map_or(0, |axis| *axis.1));
    let matrix = Matrix { steps, ..Matrix::new(tensor.element, tensor.address.0, 0, members) };
    (is_even && for_blas(matrix, shape).is_some()).then_some(matrix)
}

/// # Safety
/// The tensors must be on the GPU.
unsafe fn run(session: &Session, [a, b, c]: [Tensor; 3], sizes @ [m, n, _]: [i64; 3]) -> Result {
    let element = input_element([a, b, c].map(|tensor| tensor.element));
    let input = |tensor: Tensor| match as_matrices(&tensor) {
        Some(matrices) if tensor.element == element => Ok(matrices),
        _ => {
            // SAFETY: the caller's promise.
            let packed =
                unsafe { staged(session, tensor, Tensor::packed(element, tensor.lengths())?) };
            as_matrices(&packed?).ok_or(Error::Internal)
        }
    };
    let is_in_place =
        [element, element.accumulator()].contains(&c.element) && as_matrices(&c).is_some();
    let sums = if is_in_place {
        c
    } else {
        Tensor::packed(element.accumulator(), c.lengths())?.temporary(session)?
    };
    let matrices = [input(a)?, input(b)?, as_matrices(&sums).ok_or(Error::Internal)?];
    // SAFETY: the caller's promise, and the matrices have these shapes.
    unsafe {
        multiply(session, matrices, sizes, c.count() / (m * n))?;
        if is_in_place {
            Ok(())
        } else {
            transfer(session, sums, c, Blend::replacing(sums.element))
        }
    }
}
