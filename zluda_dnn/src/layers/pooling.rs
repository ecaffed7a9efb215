//! Pooling by the maximum or the average.

use std::array::from_fn;

use super::prelude::*;
use super::window::{Slide, Windows};
use crate::tensor::MOST_AXES;

/// The batch and the channels come before the pooled axes.
const FIRST_AXIS: usize = 2;

#[derive(Clone)]
struct Pooling {
    mode: cudnnPoolingMode_t,
    nan: cudnnNanPropagation_t,
    slides: Vec<Slide>,
}
object!(Pooling, DnnPooling);

impl Pooling {
    fn new(
        mode: cudnnPoolingMode_t,
        nan: cudnnNanPropagation_t,
        [sizes, paddings, steps]: [&[i64]; 3],
    ) -> Result<Self> {
        valid(mode.is_declared() && nan.is_declared())?;
        let slide = |at: usize| Slide { size: sizes[at], padding: paddings[at], step: steps[at] };
        let slides = Vec::from_iter((0..sizes.len()).map(slide));
        valid(slides.iter().all(|it| it.size > 0 && it.padding >= 0 && it.step > 0))?;
        Ok(Self { mode, nan, slides })
    }

    /// The sizes, the paddings and the steps.
    fn lists(&self) -> [Vec<i64>; 3] {
        from_fn(|list| self.slides.iter().map(|it| [it.size, it.padding, it.step][list]).collect())
    }

    fn result_lengths(&self, x: Tensor) -> Result<Vec<i64>> {
        valid(x.rank() == FIRST_AXIS + self.slides.len())?;
        let (kept, pooled) = x.lengths().split_at(FIRST_AXIS);
        let pooled = pooled
            .iter()
            .zip(&self.slides)
            .map(|(length, it)| (length + 2 * it.padding - it.size) / it.step + 1);
        Ok(kept.iter().copied().chain(pooled).collect())
    }

    /// A result may be longer or shorter than its usual length: programs get rounding up that way.
    fn windows(&self, rank: usize, [x, y]: [Strided; 2]) -> Result<Windows> {
        let is_pooled = |axis| (FIRST_AXIS..FIRST_AXIS + self.slides.len()).contains(&axis);
        valid(x.element() == y.element() && rank == FIRST_AXIS + self.slides.len())?;
        valid(
            (0..MOST_AXES).all(|axis| is_pooled(axis) || x.lengths()[axis] == y.lengths()[axis]),
        )?;
        Windows::new(FIRST_AXIS, self.slides.clone(), [x, y])
    }

    fn takes_maximum(&self) -> bool {
        [CUDNN_POOLING_MAX, CUDNN_POOLING_MAX_DETERMINISTIC].contains(&self.mode)
    }

    /// Nothing where the padding does not count.
    fn divisor(&self, blend: Blend) -> Option<Scalar> {
        let size = self.slides.iter().map(|it| it.size as f64).product();
        (self.mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING).then(|| blend.scalar(size))
    }
}

/// Stores each window's maximum, or else the offset in `x` of the first element that has it.
fn maxima(
    queue: &Queue,
    windows: &Windows,
    [x, y]: [Strided; 2],
    stores_offset: bool,
    propagates_nan: bool,
    blend: Blend,
) -> Result {
    let parameters = (windows.inputs([x]), Fixed((stores_offset, propagates_nan)), blend);
    map(
        queue,
        "pool_maximum",
        ([y, windows.origin(x)], windows.coordinates(y)),
        parameters,
        |([y, x], at), parameters| {
            let (inputs, (stores_offset, propagates_nan), blend) = parameters;
            let (most, offset) = (Value::new(f64::NEG_INFINITY, blend.ty), Value::index(-1));
            inputs.each(at, [x], |[x]| {
                let value = x.read(blend.ty);
                let mut wins = value.is_above(most) | value.equals(most) & offset.is_below(0);
                if propagates_nan {
                    wins = wins | is_nan(value) & !is_nan(most);
                }
                most.set(wins.select(value, most));
                offset.set(wins.select(x.offset, offset));
            });
            if stores_offset { y.write(offset) } else { blend.store(y, most) }
        },
    )
}

/// Stores each window's average of `x`. Given `dy`, it is that which is divided instead.
fn averages(
    queue: &Queue,
    windows: &Windows,
    [x, y]: [Strided; 2],
    dy: Option<Strided>,
    divisor: Option<Scalar>,
    blend: Blend,
) -> Result {
    let [first, second, third] = windows.coordinates(y);
    let tensors = ([y, windows.origin(x)], [dy, first, second, third]);
    map(
        queue,
        "pool_average",
        tensors,
        (windows.inputs([x]), divisor, blend),
        |([y, x], [dy, at @ ..]), (inputs, divisor, blend)| {
            let [sum, count] = [(); 2].map(|()| Value::new(0, blend.ty));
            inputs.each(at, [x], |[x]| {
                count.set(count + 1);
                if dy.is_none() {
                    sum.set(sum + x.read(blend.ty));
                }
            });
            let sum = dy.map_or(sum, |dy| dy.read(blend.ty));
            blend.store(y, sum / divisor.map_or_else(|| count.max(1), |it| it.real));
        },
    )
}

#[entry(cudnnCreatePoolingDescriptor)]
fn create(out: OutPointer) -> Result {
    Pooling { mode: CUDNN_POOLING_MAX, nan: CUDNN_NOT_PROPAGATE_NAN, slides: Vec::new() }
        .register(out)
}

#[entry(cudnnDestroyPoolingDescriptor)]
fn destroy(descriptor: Address) -> Result {
    Pooling::destroy(descriptor)
}

#[entry(cudnnSetPooling2dDescriptor)]
fn set_2d(
    Live(it): Live<Pooling>,
    mode: cudnnPoolingMode_t,
    nan: cudnnNanPropagation_t,
    height: i32,
    width: i32,
    above: i32,
    beside: i32,
    down: i32,
    across: i32,
) -> Result {
    let [sizes, paddings, steps] =
        [[height, width], [above, beside], [down, across]].map(|it| it.map(i64::from));
    *it.lock() = Pooling::new(mode, nan, [&sizes, &paddings, &steps])?;
    Ok(())
}

#[entry(cudnnSetPoolingNdDescriptor)]
unsafe fn set(
    Live(it): Live<Pooling>,
    mode: cudnnPoolingMode_t,
    nan: cudnnNanPropagation_t,
    count: i32,
    sizes: *const i32,
    paddings: *const i32,
    steps: *const i32,
) -> Result {
    valid(count > 0)?;
    supported(count as usize <= MOST_AXES - FIRST_AXIS, "pooling along so many axes")?;
    // SAFETY: the caller gives the arrays with their length.
    let [sizes, paddings, steps] =
        [sizes, paddings, steps].map(|it| unsafe { integers(it, count as usize) });
    *it.lock() = Pooling::new(mode, nan, [&sizes?, &paddings?, &steps?])?;
    Ok(())
}

#[entry(cudnnGetPooling2dDescriptor)]
fn get_2d(
    it: Pooling,
    mode: Out<cudnnPoolingMode_t>,
    nan: Out<cudnnNanPropagation_t>,
    height: Out<i32>,
    width: Out<i32>,
    above: Out<i32>,
    beside: Out<i32>,
    down: Out<i32>,
    across: Out<i32>,
) -> Result {
    valid(it.slides.len() == 2)?;
    let outs = [height, width, above, beside, down, across];
    outs.iter().zip(it.lists().concat()).for_each(|(out, value)| out.set(value as i32));
    mode.set(it.mode);
    nan.write(it.nan)
}

#[entry(cudnnGetPoolingNdDescriptor)]
unsafe fn get(
    it: Pooling,
    room: i32,
    mode: Option<Out<cudnnPoolingMode_t>>,
    nan: Option<Out<cudnnNanPropagation_t>>,
    count: Option<Out<i32>>,
    sizes: *mut i32,
    paddings: *mut i32,
    steps: *mut i32,
) -> Result {
    valid(room >= 0)?;
    for (array, values) in [sizes, paddings, steps].into_iter().zip(it.lists()) {
        // SAFETY: the caller gives the arrays with their room.
        unsafe { write_integers(array, room, &values) };
    }
    give(mode, it.mode);
    give(nan, it.nan);
    give(count, it.slides.len() as i32);
    Ok(())
}

#[entry(cudnnGetPooling2dForwardOutputDim)]
fn result_2d(it: Pooling, x: Tensor, n: Out<i32>, c: Out<i32>, h: Out<i32>, w: Out<i32>) -> Result {
    valid(x.rank() == 4)?;
    [n, c, h, w].iter().zip(it.result_lengths(x)?).for_each(|(out, length)| out.set(length as i32));
    Ok(())
}

#[entry(cudnnGetPoolingNdForwardOutputDim)]
unsafe fn result(it: Pooling, x: Tensor, rank: i32, lengths: *mut i32) -> Result {
    valid(rank as usize == x.rank() && !lengths.is_null())?;
    // SAFETY: the caller gives the array with its length.
    it.result_lengths(x).map(|values| unsafe { write_integers(lengths, rank, &values) })
}

#[entry(cudnnPoolingForward)]
fn forward(
    handle: Handle,
    pooling: Pooling,
    alpha: HostValue,
    x: Tensor,
    x_data: Address,
    beta: HostValue,
    y: Tensor,
    y_data: Address,
) -> Result {
    let tensors = [handle.strided(x, x_data)?, handle.strided(y, y_data)?];
    let (windows, blend) = (pooling.windows(x.rank(), tensors)?, blend([alpha, beta], tensors[1])?);
    handle.submit(move |queue| match pooling.takes_maximum() {
        true => maxima(queue, &windows, tensors, false, propagates(pooling.nan), blend),
        false => averages(queue, &windows, tensors, None, pooling.divisor(blend), blend),
    })
}

/// Each element of dx gathers from the windows that it is in, so nothing is added atomically.
#[entry(cudnnPoolingBackward)]
fn backward(
    handle: Handle,
    pooling: Pooling,
    alpha: HostValue,
    _y: Address,
    _y_data: Address,
    dy: Tensor,
    dy_data: Address,
    x: Option<Tensor>,
    x_data: Address,
    beta: HostValue,
    dx: Tensor,
    dx_data: Address,
) -> Result {
    let with_dx = |x: Option<Tensor>| -> Result<Strided> {
        Ok(handle.alike([(dx, dx_data), (x.ok_or(Error::InvalidValue)?, x_data)])?[1])
    };
    let x = pooling.takes_maximum().then(|| with_dx(x)).transpose()?;
    let (rank, dx, dy) = (dx.rank(), handle.strided(dx, dx_data)?, handle.strided(dy, dy_data)?);
    let (windows, blend) = (pooling.windows(rank, [dx, dy])?, blend([alpha, beta], dx)?);
    handle.submit(move |queue| {
        // For each window, the winner's offset or each member's share of dy.
        let notes =
            dy.temporary_like(queue, x.map_or(blend.compute, |_| Element::I64), dy.lengths())?;
        let plain = Blend::replacing(blend.compute);
        match x {
            Some(x) => maxima(queue, &windows, [x, notes], true, propagates(pooling.nan), plain)?,
            None => {
                averages(queue, &windows, [dx, notes], Some(dy), pooling.divisor(blend), plain)?
            }
        }
        let [first, second, third] = windows.coordinates(dx);
        let tensors = ([dx, windows.origin(notes), windows.origin(dy)], [x, first, second, third]);
        let parameters = (windows.results([notes, dy]), blend);
        map(
            queue,
            "pool_backward",
            tensors,
            parameters,
            |([dx, origins @ ..], [x, at @ ..]), (results, blend)| {
                let sum = Value::new(0, blend.ty);
                results.each(at, origins, |[note, dy]| match x {
                    Some(x) => when(note.read(Type::I64).equals(x.offset), || {
                        sum.set(sum + dy.read(blend.ty))
                    }),
                    None => sum.set(sum + note.read(blend.ty)),
                });
                blend.store(dx, sum);
            },
        )
    })
}
