//! The older interface's algorithms, and the calls that rank them.
//!
//! Every algorithm works on every problem, with no workspace from the program. One in each direction
//! leads to [`Engine::Own`], so that a search can prefer that.

use std::time::Instant;

use super::descriptor::Convolution;
use super::{Direction, Engine, Problem};
use crate::compute::{Blend, fill};
use crate::prelude::*;

/// The time of an algorithm that has not been measured.
const UNMEASURED: f32 = -1.0;

pub trait Algorithm: Copy {
    const DIRECTION: Direction;
    const COUNT: u32;
    const OWN: u32;
    type Performance;

    fn number(self) -> u32;
    fn performance(number: u32, time: f32, math: cudnnMathType_t) -> Self::Performance;

    fn engine(self) -> Result<Engine> {
        ensure(self.number() < Self::COUNT, Error::NotSupported)?;
        Ok(if self.number() == Self::OWN { Engine::Own } else { Engine::Best })
    }
}

macro_rules! algorithms {
    ($($type:ident, $performance:ident, $direction:ident: $count:ident, $own:ident;)*) => {$(
        impl Algorithm for $type {
            const DIRECTION: Direction = Direction::$direction;
            const COUNT: u32 = $count.0;
            const OWN: u32 = $own.0;
            type Performance = $performance;

            fn number(self) -> u32 {
                self.0
            }

            fn performance(number: u32, time: f32, math: cudnnMathType_t) -> $performance {
                $performance {
                    algo: Self(number),
                    status: CUDNN_STATUS_SUCCESS,
                    time,
                    memory: 0,
                    determinism: CUDNN_DETERMINISTIC,
                    mathType: math,
                    reserved: [0; 3],
                }
            }
        }
    )*};
}

algorithms! {
    cudnnConvolutionFwdAlgo_t, cudnnConvolutionFwdAlgoPerf_t, Forward:
        CUDNN_CONVOLUTION_FWD_ALGO_COUNT, CUDNN_CONVOLUTION_FWD_ALGO_GEMM;
    cudnnConvolutionBwdDataAlgo_t, cudnnConvolutionBwdDataAlgoPerf_t, BackwardData:
        CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT, CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT;
    cudnnConvolutionBwdFilterAlgo_t, cudnnConvolutionBwdFilterAlgoPerf_t, BackwardFilter:
        CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT;
}

/// Where the times of the engines come from.
enum Trial {
    None,
    OnZeros,
    /// On the program's x, w and y.
    On([Address; 3]),
}

/// The milliseconds that [`Engine::Best`] and [`Engine::Own`] take, once their kernels are loaded.
fn measure(handle: &Handle, problem: Problem, trial: Trial) -> Result<[f32; 2]> {
    let mut problem = match trial {
        Trial::None => return Ok([UNMEASURED; 2]),
        Trial::OnZeros => problem,
        Trial::On(data) => problem.located(handle, data)?,
    };
    let blend = Blend::replacing(problem.compute());
    // SAFETY: each tensor has been located, or is a temporary.
    handle.sessions.run_now(handle.stream, |session| unsafe {
        for tensor in problem.tensors.iter_mut().filter(|it| it.address.is_null()) {
            *tensor = tensor.temporary(session)?;
            fill(session, tensor.strided(), 0.0)?;
        }
        let time = |engine| -> Result<f32> {
            session.wait()?;
            let start = Instant::now();
            problem.run(session, engine, blend).and_then(|()| session.wait())?;
            Ok(start.elapsed().as_secs_f32() * 1e3)
        };
        let [best, own] = [Engine::Best, Engine::Own].map(|it| time(it).and_then(|_| time(it)));
        Ok([best?, own?])
    })
}

/// The tensors are x, w and y.
///
/// # Safety
/// `results` must be null, or have this much room.
unsafe fn rank<A: Algorithm>(
    handle: &Handle,
    convolution: &Convolution,
    (tensors, trial): ([Tensor; 3], Trial),
    (room, count, results): (i32, Out<i32>, *mut A::Performance),
) -> Result {
    valid(room > 0 && !results.is_null())?;
    let times = measure(handle, convolution.problem(A::DIRECTION, tensors)?, trial)?;
    // Algorithm 1 is the one that the manual calls deterministic and general in every direction.
    let numbers = [1, 0].into_iter().chain(2..A::COUNT);
    let mut all =
        Vec::from_iter(numbers.map(|number| (number, times[usize::from(number == A::OWN)])));
    all.sort_by(|a, b| a.1.total_cmp(&b.1));
    all.truncate(room as usize);
    for (index, &(number, time)) in all.iter().enumerate() {
        // SAFETY: the caller's promise.
        unsafe {
            results.add(index).write_unaligned(A::performance(number, time, convolution.math))
        };
    }
    count.write(all.len() as i32)
}

fn workspace<A: Algorithm>(
    convolution: &Convolution,
    tensors: [Tensor; 3],
    algorithm: A,
    out: Out<usize>,
) -> Result {
    convolution.problem(A::DIRECTION, tensors)?;
    algorithm.engine().and_then(|_| out.write(0))
}

#[entry(cudnnGetConvolutionForwardAlgorithmMaxCount)]
fn count_forward(_: Handle, out: Out<i32>) -> Result {
    out.write(cudnnConvolutionFwdAlgo_t::COUNT as i32)
}

#[entry(cudnnGetConvolutionForwardWorkspaceSize)]
fn workspace_forward(
    _: Handle,
    x: Tensor,
    w: Tensor,
    convolution: Convolution,
    y: Tensor,
    algorithm: cudnnConvolutionFwdAlgo_t,
    out: Out<usize>,
) -> Result {
    workspace(&convolution, [x, w, y], algorithm, out)
}

#[entry(cudnnGetConvolutionForwardAlgorithm_v7)]
unsafe fn guess_forward(
    handle: Handle,
    x: Tensor,
    w: Tensor,
    convolution: Convolution,
    y: Tensor,
    room: i32,
    count: Out<i32>,
    results: *mut cudnnConvolutionFwdAlgoPerf_t,
) -> Result {
    let (question, answer) = (([x, w, y], Trial::None), (room, count, results));
    // SAFETY: the caller gives the results with their room.
    unsafe { rank::<cudnnConvolutionFwdAlgo_t>(&handle, &convolution, question, answer) }
}

#[entry(cudnnFindConvolutionForwardAlgorithm)]
unsafe fn find_forward(
    handle: Handle,
    x: Tensor,
    w: Tensor,
    convolution: Convolution,
    y: Tensor,
    room: i32,
    count: Out<i32>,
    results: *mut cudnnConvolutionFwdAlgoPerf_t,
) -> Result {
    let (question, answer) = (([x, w, y], Trial::OnZeros), (room, count, results));
    // SAFETY: the caller gives the results with their room.
    unsafe { rank::<cudnnConvolutionFwdAlgo_t>(&handle, &convolution, question, answer) }
}

#[entry(cudnnFindConvolutionForwardAlgorithmEx)]
unsafe fn try_forward(
    handle: Handle,
    x: Tensor,
    x_data: Address,
    w: Tensor,
    w_data: Address,
    convolution: Convolution,
    y: Tensor,
    y_data: Address,
    room: i32,
    count: Out<i32>,
    results: *mut cudnnConvolutionFwdAlgoPerf_t,
    _workspace: Address,
    _bytes: usize,
) -> Result {
    let (question, answer) =
        (([x, w, y], Trial::On([x_data, w_data, y_data])), (room, count, results));
    // SAFETY: the caller gives the results with their room.
    unsafe { rank::<cudnnConvolutionFwdAlgo_t>(&handle, &convolution, question, answer) }
}

#[entry(cudnnGetConvolutionBackwardDataAlgorithmMaxCount)]
fn count_data(_: Handle, out: Out<i32>) -> Result {
    out.write(cudnnConvolutionBwdDataAlgo_t::COUNT as i32)
}

#[entry(cudnnGetConvolutionBackwardDataWorkspaceSize)]
fn workspace_data(
    _: Handle,
    w: Tensor,
    y: Tensor,
    convolution: Convolution,
    x: Tensor,
    algorithm: cudnnConvolutionBwdDataAlgo_t,
    out: Out<usize>,
) -> Result {
    workspace(&convolution, [x, w, y], algorithm, out)
}

#[entry(cudnnGetConvolutionBackwardDataAlgorithm_v7)]
unsafe fn guess_data(
    handle: Handle,
    w: Tensor,
    y: Tensor,
    convolution: Convolution,
    x: Tensor,
    room: i32,
    count: Out<i32>,
    results: *mut cudnnConvolutionBwdDataAlgoPerf_t,
) -> Result {
    let (question, answer) = (([x, w, y], Trial::None), (room, count, results));
    // SAFETY: the caller gives the results with their room.
    unsafe { rank::<cudnnConvolutionBwdDataAlgo_t>(&handle, &convolution, question, answer) }
}

#[entry(cudnnFindConvolutionBackwardDataAlgorithm)]
unsafe fn find_data(
    handle: Handle,
    w: Tensor,
    y: Tensor,
    convolution: Convolution,
    x: Tensor,
    room: i32,
    count: Out<i32>,
    results: *mut cudnnConvolutionBwdDataAlgoPerf_t,
) -> Result {
    let (question, answer) = (([x, w, y], Trial::OnZeros), (room, count, results));
    // SAFETY: the caller gives the results with their room.
    unsafe { rank::<cudnnConvolutionBwdDataAlgo_t>(&handle, &convolution, question, answer) }
}

#[entry(cudnnFindConvolutionBackwardDataAlgorithmEx)]
unsafe fn try_data(
    handle: Handle,
    w: Tensor,
    w_data: Address,
    y: Tensor,
    y_data: Address,
    convolution: Convolution,
    x: Tensor,
    x_data: Address,
    room: i32,
    count: Out<i32>,
    results: *mut cudnnConvolutionBwdDataAlgoPerf_t,
    _workspace: Address,
    _bytes: usize,
) -> Result {
    let (question, answer) =
        (([x, w, y], Trial::On([x_data, w_data, y_data])), (room, count, results));
    // SAFETY: the caller gives the results with their room.
    unsafe { rank::<cudnnConvolutionBwdDataAlgo_t>(&handle, &convolution, question, answer) }
}

#[entry(cudnnGetConvolutionBackwardFilterAlgorithmMaxCount)]
fn count_filter(_: Handle, out: Out<i32>) -> Result {
    out.write(cudnnConvolutionBwdFilterAlgo_t::COUNT as i32)
}

#[entry(cudnnGetConvolutionBackwardFilterWorkspaceSize)]
fn workspace_filter(
    _: Handle,
    x: Tensor,
    y: Tensor,
    convolution: Convolution,
    w: Tensor,
    algorithm: cudnnConvolutionBwdFilterAlgo_t,
    out: Out<usize>,
) -> Result {
    workspace(&convolution, [x, w, y], algorithm, out)
}

#[entry(cudnnGetConvolutionBackwardFilterAlgorithm_v7)]
unsafe fn guess_filter(
    handle: Handle,
    x: Tensor,
    y: Tensor,
    convolution: Convolution,
    w: Tensor,
    room: i32,
    count: Out<i32>,
    results: *mut cudnnConvolutionBwdFilterAlgoPerf_t,
) -> Result {
    let (question, answer) = (([x, w, y], Trial::None), (room, count, results));
    // SAFETY: the caller gives the results with their room.
    unsafe { rank::<cudnnConvolutionBwdFilterAlgo_t>(&handle, &convolution, question, answer) }
}

#[entry(cudnnFindConvolutionBackwardFilterAlgorithm)]
unsafe fn find_filter(
    handle: Handle,
    x: Tensor,
    y: Tensor,
    convolution: Convolution,
    w: Tensor,
    room: i32,
    count: Out<i32>,
    results: *mut cudnnConvolutionBwdFilterAlgoPerf_t,
) -> Result {
    let (question, answer) = (([x, w, y], Trial::OnZeros), (room, count, results));
    // SAFETY: the caller gives the results with their room.
    unsafe { rank::<cudnnConvolutionBwdFilterAlgo_t>(&handle, &convolution, question, answer) }
}

#[entry(cudnnFindConvolutionBackwardFilterAlgorithmEx)]
unsafe fn try_filter(
    handle: Handle,
    x: Tensor,
    x_data: Address,
    y: Tensor,
    y_data: Address,
    convolution: Convolution,
    w: Tensor,
    w_data: Address,
    room: i32,
    count: Out<i32>,
    results: *mut cudnnConvolutionBwdFilterAlgoPerf_t,
    _workspace: Address,
    _bytes: usize,
) -> Result {
    let (question, answer) =
        (([x, w, y], Trial::On([x_data, w_data, y_data])), (room, count, results));
    // SAFETY: the caller gives the results with their room.
    unsafe { rank::<cudnnConvolutionBwdFilterAlgo_t>(&handle, &convolution, question, answer) }
}
