//! The older interface's descriptor of a convolution.

use super::{Direction, Problem, Slide, output_lengths};
use crate::prelude::*;
use crate::tensor::MOST_AXES;

#[derive(Clone)]
pub struct Convolution {
    /// Empty until it is set.
    slides: Vec<Slide>,
    mode: cudnnConvolutionMode_t,
    compute_type: cudnnDataType_t,
    groups: i32,
    pub math: cudnnMathType_t,
    reorder: cudnnReorderType_t,
}
object!(Convolution, DnnConvolution);

impl Convolution {
    pub fn problem(&self, direction: Direction, tensors: [Tensor; 3]) -> Result<Problem> {
        let [x, w, y] = tensors.map(|tensor| tensor.element);
        self.output_lengths(&tensors[0], &tensors[1])?;
        valid(x == w)?;
        // Sums of halves are always made in single precision.
        let is_known = match (x, y, self.compute_type) {
            (Element::I8, Element::I8 | Element::F32, CUDNN_DATA_INT32) => {
                direction == Direction::Forward
            }
            (Element::F16, _, CUDNN_DATA_HALF)
            | (Element::F16 | Element::Bf16 | Element::F32, _, CUDNN_DATA_FLOAT)
            | (Element::F64, _, CUDNN_DATA_DOUBLE) => valid(x == y).map(|()| true)?,
            _ => false,
        };
        let problem = Problem::new(direction, tensors, &self.slides, self.mode)?;
        ensure(is_known, Error::NotSupported).map(|()| problem)
    }

    fn output_lengths(&self, x: &Tensor, w: &Tensor) -> Result<Vec<i64>> {
        let lengths = output_lengths(x, w, &self.slides)?;
        valid(x.lengths()[1] == w.lengths()[1] * i64::from(self.groups)).map(|()| lengths)
    }

    fn set(
        &mut self,
        [padding, strides, dilations]: [&[i64]; 3],
        mode: cudnnConvolutionMode_t,
        compute_type: cudnnDataType_t,
    ) -> Result {
        valid(mode.is_declared() && compute_type.is_declared())?;
        let slides =
            (0..padding.len()).map(|it| Slide::new([padding[it]; 2], strides[it], dilations[it]));
        (self.slides, self.mode, self.compute_type) =
            (slides.collect::<Result<_>>()?, mode, compute_type);
        Ok(())
    }

    /// The padding, the strides and the dilations.
    fn lists(&self) -> [Vec<i64>; 3] {
        let rows = self.slides.iter().map(|it| [it.padding[0], it.stride, it.dilation]);
        [0, 1, 2].map(|column| rows.clone().map(|row| row[column]).collect())
    }
}

#[entry(cudnnCreateConvolutionDescriptor)]
fn create(out: OutPointer) -> Result {
    let (mode, compute_type) = (CUDNN_CONVOLUTION, CUDNN_DATA_FLOAT);
    let (math, reorder) = (CUDNN_DEFAULT_MATH, CUDNN_DEFAULT_REORDER);
    Convolution { slides: Vec::new(), mode, compute_type, groups: 1, math, reorder }.register(out)
}

#[entry(cudnnDestroyConvolutionDescriptor)]
fn destroy(descriptor: Address) -> Result {
    Convolution::destroy(descriptor)
}

#[entry(cudnnSetConvolution2dDescriptor)]
fn set_2d(
    Live(convolution): Live<Convolution>,
    pad_h: i32,
    pad_w: i32,
    stride_h: i32,
    stride_w: i32,
    dilation_h: i32,
    dilation_w: i32,
    mode: cudnnConvolutionMode_t,
    compute_type: cudnnDataType_t,
) -> Result {
    let lists = [[pad_h, pad_w], [stride_h, stride_w], [dilation_h, dilation_w]];
    let lists = lists.map(|list| list.map(i64::from));
    convolution.lock().set(lists.each_ref().map(|list| &list[..]), mode, compute_type)
}

#[entry(cudnnSetConvolutionNdDescriptor)]
unsafe fn set(
    Live(convolution): Live<Convolution>,
    count: i32,
    padding: *const i32,
    strides: *const i32,
    dilations: *const i32,
    mode: cudnnConvolutionMode_t,
    compute_type: cudnnDataType_t,
) -> Result {
    valid(count >= 0)?;
    ensure(count as usize <= MOST_AXES - 2, Error::NotSupported)?;
    // SAFETY: the caller gives the arrays with their length.
    let [a, b, c] = [padding, strides, dilations].map(|it| unsafe { integers(it, count as usize) });
    convolution.lock().set([&a?, &b?, &c?], mode, compute_type)
}

#[entry(cudnnGetConvolution2dDescriptor)]
fn get_2d(
    convolution: Convolution,
    pad_h: Out<i32>,
    pad_w: Out<i32>,
    stride_h: Out<i32>,
    stride_w: Out<i32>,
    dilation_h: Out<i32>,
    dilation_w: Out<i32>,
    mode: Out<cudnnConvolutionMode_t>,
    compute_type: Out<cudnnDataType_t>,
) -> Result {
    ensure(convolution.slides.len() == 2, Error::NotSupported)?;
    let outs = [pad_h, pad_w, stride_h, stride_w, dilation_h, dilation_w];
    outs.iter().zip(convolution.lists().concat()).for_each(|(out, value)| out.set(value as i32));
    mode.set(convolution.mode);
    compute_type.write(convolution.compute_type)
}

#[entry(cudnnGetConvolutionNdDescriptor)]
unsafe fn get(
    convolution: Convolution,
    room: i32,
    count: Option<Out<i32>>,
    padding: *mut i32,
    strides: *mut i32,
    dilations: *mut i32,
    mode: Option<Out<cudnnConvolutionMode_t>>,
    compute_type: Option<Out<cudnnDataType_t>>,
) -> Result {
    valid(room >= 0)?;
    ensure(room as usize <= MOST_AXES - 2, Error::NotSupported)?;
    for (array, values) in [padding, strides, dilations].into_iter().zip(convolution.lists()) {
        // SAFETY: the caller gives the arrays with their room.
        unsafe { write_integers(array, room, &values) };
    }
    count.inspect(|out| out.set(convolution.slides.len() as i32));
    mode.inspect(|out| out.set(convolution.mode));
    compute_type.inspect(|out| out.set(convolution.compute_type));
    Ok(())
}

#[entry(cudnnSetConvolutionGroupCount)]
fn set_groups(Live(convolution): Live<Convolution>, groups: i32) -> Result {
    valid(groups > 0).map(|()| convolution.lock().groups = groups)
}

#[entry(cudnnGetConvolutionGroupCount)]
fn groups(convolution: Convolution, out: Out<i32>) -> Result {
    out.write(convolution.groups)
}

/// It allows less precision, and does not demand it.
#[entry(hint, cudnnSetConvolutionMathType)]
fn set_math(Live(convolution): Live<Convolution>, math: cudnnMathType_t) -> Result {
    valid(math.is_declared()).map(|()| convolution.lock().math = math)
}

#[entry(cudnnGetConvolutionMathType)]
fn math(convolution: Convolution, out: Out<cudnnMathType_t>) -> Result {
    out.write(convolution.math)
}

/// It concerns only filters of `CUDNN_DATA_INT8x32`, which no operation takes.
#[entry(hint, cudnnSetConvolutionReorderType)]
fn set_reorder(Live(convolution): Live<Convolution>, reorder: cudnnReorderType_t) -> Result {
    valid(reorder.is_declared()).map(|()| convolution.lock().reorder = reorder)
}

#[entry(cudnnGetConvolutionReorderType)]
fn reorder(convolution: Convolution, out: Out<cudnnReorderType_t>) -> Result {
    out.write(convolution.reorder)
}

#[entry(cudnnGetConvolution2dForwardOutputDim)]
fn output_2d(
    convolution: Convolution,
    x: Tensor,
    filter: Tensor,
    n: Out<i32>,
    c: Out<i32>,
    h: Out<i32>,
    w: Out<i32>,
) -> Result {
    valid(x.rank() == 4)?;
    let lengths = convolution.output_lengths(&x, &filter)?;
    [n, c, h, w].iter().zip(lengths).for_each(|(out, length)| out.set(length as i32));
    Ok(())
}

#[entry(cudnnGetConvolutionNdForwardOutputDim)]
unsafe fn output(
    convolution: Convolution,
    x: Tensor,
    w: Tensor,
    rank: i32,
    out: *mut i32,
) -> Result {
    valid(!out.is_null() && rank as usize == x.rank())?;
    // SAFETY: the caller gives the array with its room.
    unsafe { write_integers(out, rank, &convolution.output_lengths(&x, &w)?) };
    Ok(())
}
