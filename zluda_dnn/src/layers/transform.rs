//! Copying a tensor to another layout or type, perhaps with padding.

use super::prelude::*;
use crate::descriptors::{Description, TensorDescriptor};
use crate::tensor::MOST_AXES;

#[derive(Clone)]
struct Transform {
    format: cudnnTensorFormat_t,
    /// Before each axis, and after it.
    padding: [Vec<i64>; 2],
    /// For each axis of space.
    folds: Vec<i64>,
    direction: cudnnFoldingDirection_t,
}
object!(Transform, DnnTransform);

impl Transform {
    fn result_lengths(&self, lengths: &[i64]) -> Result<Vec<i64>> {
        let [before, after] = &self.padding;
        valid(lengths.len() == before.len())?;
        supported(self.folds.iter().all(|fold| *fold == 1), "folding a tensor")?;
        let pads = before.iter().chain(after).any(|it| *it != 0);
        supported(!pads || self.direction == CUDNN_TRANSFORM_FOLD, "unfolding a padded tensor")?;
        supported(before.iter().chain(after).all(|it| *it >= 0), "negative padding")?;
        Ok((0..lengths.len()).map(|axis| before[axis] + lengths[axis] + after[axis]).collect())
    }
}

/// A float would not hold an integer of 32 bits.
fn converting(factors: [HostValue; 2], x: Strided, y: Strided) -> Result<Blend> {
    let elements = [x.element(), y.element()];
    supported(!elements.contains(&Element::I64), "transforming integers of 64 bits")?;
    supported(x.compute() == y.compute(), "transforming between doubles and another type")?;
    let [alpha, beta] = factors.map(|it| it.read(y.compute()).ok_or(Error::InvalidValue));
    let compute = if elements.contains(&Element::I32) { Element::F64 } else { y.compute() };
    Ok(Blend { alpha: alpha?, beta: beta?, compute })
}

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
    let blend = converting([alpha, beta], x, y)?;
    handle.submit(move |queue| copy(queue, x, y, blend))
}

#[entry(cudnnTransformTensorEx, cudnnTransformFilter)]
fn pad(
    handle: Handle,
    it: Transform,
    alpha: HostValue,
    x: Tensor,
    x_data: Address,
    beta: HostValue,
    y: Tensor,
    y_data: Address,
) -> Result {
    valid(y.lengths() == it.result_lengths(x.lengths())?)?;
    let (x, y) = (handle.strided(x, x_data)?, handle.strided(y, y_data)?);
    let blend = converting([alpha, beta], x, y)?;
    let inside = it.padding[0]
        .iter()
        .enumerate()
        .fold(y, |part, (axis, &before)| part.slice(axis, before, x.lengths()[axis]));
    handle.submit(move |queue| {
        if inside == y {
            return copy(queue, x, y, blend);
        }
        match blend.beta {
            0.0 => fill(queue, y, 0.0)?,
            alpha => copy(queue, y, y, Blend { alpha, beta: 0.0, ..blend })?,
        }
        copy(queue, x, inside, Blend { beta: 1.0, ..blend })
    })
}

#[entry(cudnnCreateTensorTransformDescriptor)]
fn create(out: OutPointer) -> Result {
    let (format, direction) = (CUDNN_TENSOR_NCHW, CUDNN_TRANSFORM_FOLD);
    Transform { format, padding: Default::default(), folds: Vec::new(), direction }.register(out)
}

#[entry(cudnnDestroyTensorTransformDescriptor)]
fn destroy(descriptor: Address) -> Result {
    Transform::destroy(descriptor)
}

/// An array that is null asks for no change.
#[entry(cudnnSetTensorTransformDescriptor)]
unsafe fn set(
    Live(it): Live<Transform>,
    rank: u32,
    format: cudnnTensorFormat_t,
    before: *const i32,
    after: *const i32,
    folds: *const u32,
    direction: cudnnFoldingDirection_t,
) -> Result {
    let rank = rank as usize;
    valid(rank > 2 && format.is_declared() && direction.is_declared())?;
    supported(rank <= MOST_AXES, "a transform of so many axes")?;
    let read = |array: *const i32, count, neutral| match array.is_null() {
        true => Ok(vec![neutral; count]),
        // SAFETY: the caller gives the arrays with their length.
        false => unsafe { integers(array, count) },
    };
    let (padding, folds) =
        ([read(before, rank, 0)?, read(after, rank, 0)?], read(folds.cast(), rank - 2, 1)?);
    *it.lock() = Transform { format, padding, folds, direction };
    Ok(())
}

#[entry(cudnnGetTensorTransformDescriptor)]
unsafe fn get(
    it: Transform,
    room: u32,
    format: Option<Out<cudnnTensorFormat_t>>,
    before: *mut i32,
    after: *mut i32,
    folds: *mut u32,
    direction: Option<Out<cudnnFoldingDirection_t>>,
) -> Result {
    let room = room.min(MOST_AXES as u32) as i32;
    // SAFETY: the caller gives the arrays with their room.
    unsafe {
        write_integers(before, room, &it.padding[0]);
        write_integers(after, room, &it.padding[1]);
        write_integers(folds.cast(), room - 2, &it.folds);
    }
    give(format, it.format);
    give(direction, it.direction);
    Ok(())
}

#[entry(cudnnInitTransformDest)]
fn describe_result(
    it: Transform,
    TensorDescriptor(x): TensorDescriptor,
    Live(y): Live<TensorDescriptor>,
    size: Out<usize>,
) -> Result {
    let result = Description::formatted(x.data_type, it.format, &it.result_lengths(&x.lengths)?)?;
    size.set(result.bytes()?);
    y.lock().0 = result;
    Ok(())
}
