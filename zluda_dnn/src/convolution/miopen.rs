//! Convolution by MIOpen's immediate mode, which picks a kernel without a search.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::sync::OnceLock;

use parking_lot::Mutex;
use rocm_math_sys::miopen::*;
use zluda_common::rocm;
use zluda_math::rocm::{Library, Owned};
use zluda_math::{Context, owned};

use super::{Direction, Problem, Slide, has_channels_last};
use crate::compute::Blend;
use crate::prelude::*;
use crate::product::{produce, staged};
use crate::tensor::{axis_order, packed_strides};

// SAFETY: these are its functions.
static MIOPEN: Library<Miopen> = unsafe { Library::new(&rocm::MIOPEN, Miopen::new) };

/// Its reference kernels for the three directions, which have a thread for each result. The numbers
/// are those of its databases, and so are the same in every release.
const NAIVE_SOLVERS: [u64; 3] = [85, 86, 87];
const MOST_SOLUTIONS: usize = 16;
/// Bounds the memory of a program whose shapes keep changing.
const MOST_REMEMBERED: usize = 4096;

/// Those that have failed to compile. Each failure takes time, and makes MIOpen print a line.
static BROKEN_SOLVERS: Mutex<Vec<u64>> = Mutex::new(Vec::new());

type Outcome<T> = std::result::Result<T, rocm_math_sys::Error<miopenStatus_t>>;

/// A problem as MIOpen is asked it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Question {
    direction: Direction,
    /// x, w and y, with no gaps and no addresses.
    tensors: [Tensor; 3],
    slides: Vec<Slide>,
}

/// The kernel that MIOpen has chosen and compiled.
struct Answer {
    tensors: [Owned<miopenTensorDescriptor>; 3],
    convolution: Owned<miopenConvolutionDescriptor>,
    solution: miopenConvSolution_t,
}

/// What a session keeps of MIOpen.
#[derive(Default)]
pub struct State {
    /// Nothing within if MIOpen is missing or does not start.
    handle: OnceCell<Option<Owned<miopenHandle>>>,
    /// The address of the stream that the handle was last told.
    stream: Cell<usize>,
    answers: RefCell<HashMap<Question, Option<Answer>>>,
}

fn is_installed() -> bool {
    static IS_INSTALLED: OnceLock<bool> = OnceLock::new();
    *IS_INSTALLED.get_or_init(|| match zluda_math::rocm::find(&rocm::MIOPEN) {
        Ok(Err(missing)) => {
            log::info!("convolutions run as matrix products: {missing}");
            false
        }
        // Closing it would run its destructors.
        found => found.map(std::mem::forget).is_ok(),
    })
}

/// MIOpen reads its level once. By default it warns of each database that a GPU lacks, and prints
/// the whole log of a compile that we recover from.
fn quietly<T>(context: &Context, work: impl FnOnce() -> Result<T>) -> Result<T> {
    match std::env::var_os("MIOPEN_LOG_LEVEL") {
        Some(_) => work(),
        None => context.with_variable([c"MIOPEN_LOG_LEVEL", c"1"], work),
    }
}

impl State {
    fn handle(&self, queue: &Queue) -> Result<Option<miopenHandle_t>> {
        let (context, stream) = (&queue.context, queue.stream());
        let create = || {
            // SAFETY: the stream is alive.
            let handle = unsafe { owned!(MIOPEN.miopenCreateWithStream(stream), miopenDestroy) };
            self.stream.set(stream.addr());
            Ok(handle.reaped(context))
        };
        let handle =
            self.handle.get_or_init(|| is_installed().then(|| quietly(context, create).ok())?);
        let Some(handle) = handle else { return Ok(None) };
        if self.stream.get() != stream.addr() {
            // SAFETY: the handle and the stream are alive.
            unsafe { MIOPEN.get()?.miopenSetStream(handle.raw, stream) }?;
            self.stream.set(stream.addr());
        }
        Ok(Some(handle.raw))
    }
}

/// Whether MIOpen has taken the problem.
///
/// # Safety
/// The tensors must be on the GPU.
pub unsafe fn try_run(session: &Session, problem: &Problem, blend: Blend) -> Result<bool> {
    let element = problem.element();
    let loses = problem.raw_element(blend) != element;
    let is_small =
        problem.tensors.iter().all(|it| it.count() * element.bytes() as i64 <= i32::MAX.into());
    if loses || element == Element::F64 || problem.is_mirrored || !is_small {
        return Ok(false);
    }
    let Some(handle) = session.miopen.handle(session)? else { return Ok(false) };
    let mut answers = session.miopen.answers.borrow_mut();
    if answers.len() > MOST_REMEMBERED {
        answers.clear();
    }
    // Most of its kernels are for channels first, and are worth the copies.
    let orders: &[bool] =
        if has_channels_last(&problem.tensors[0]) { &[true, false] } else { &[false] };
    for &channels_last in orders {
        let Some(question) = Question::new(problem, channels_last)? else { break };
        if !answers.contains_key(&question) {
            // SAFETY: the handle is alive.
            answers.insert(question.clone(), unsafe { question.ask(handle) }?);
        }
        if let Some(answer) = &answers[&question] {
            // SAFETY: the caller's promise.
            return unsafe { answer.run(session, handle, problem, question.tensors, blend) }
                .map(|()| true);
        }
    }
    Ok(false)
}

/// MIOpen wants two axes of space at least, so this puts `value` before a lone one.
fn with_two_axes(values: impl IntoIterator<Item = i64>, first_axis: usize, value: i64) -> Vec<i32> {
    let mut values = Vec::from_iter(values.into_iter().map(|it| it as i32));
    if values.len() == first_axis + 1 {
        values.insert(first_axis, value as i32);
    }
    values
}

/// Those that rank above MIOpen's matrix products. Ours never wait for the device, take the whole
/// batch at once, and do not end the process where rocBLAS lacks code. A naive kernel counts only
/// if it has beaten the products, which takes a measurement.
fn worthwhile(mut ranked: Vec<miopenConvSolution_t>) -> Vec<miopenConvSolution_t> {
    match ranked.iter().position(|it| it.algorithm == miopenConvolutionAlgoGEMM) {
        Some(products) => ranked.truncate(products),
        None => ranked.retain(|it| !NAIVE_SOLVERS.contains(&it.solution_id)),
    }
    ranked
}

impl Question {
    /// Nothing if the padding is not the same at both ends.
    fn new(problem: &Problem, channels_last: bool) -> Result<Option<Self>> {
        let [x, w, y] = problem.tensors.map(|tensor| {
            let strides =
                packed_strides(tensor.lengths(), axis_order(tensor.rank(), channels_last));
            Tensor::new(problem.element(), tensor.lengths(), &strides)
        });
        let is_even = problem.slides.iter().all(|slide| slide.padding[0] == slide.padding[1]);
        let (direction, slides) = (problem.direction, problem.slides.clone());
        Ok(Some(Self { direction, tensors: [x?, w?, y?], slides }).filter(|_| is_even))
    }

    unsafe fn describe(&self) -> Result<Answer> {
        let miopen = MIOPEN.get()?;
        let tensor = |tensor: &Tensor| -> Result<_> {
            let data_type = match tensor.element {
                Element::F16 => miopenHalf,
                Element::Bf16 => miopenBFloat16,
                _ => miopenFloat,
            };
            let lengths = with_two_axes(tensor.lengths().iter().copied(), 2, 1);
            let strides = with_two_axes(
                tensor.strides().iter().copied(),
                2,
                tensor.lengths()[2] * tensor.strides()[2],
            );
            // SAFETY: the arrays have this length.
            unsafe {
                let made =
                    owned!(MIOPEN.miopenCreateTensorDescriptor(), miopenDestroyTensorDescriptor);
                miopen.miopenSetTensorDescriptor(
                    made.raw,
                    data_type,
                    lengths.len() as i32,
                    lengths.as_ptr(),
                    strides.as_ptr(),
                )?;
                Ok(made)
            }
        };
        let [x, w, y] = &self.tensors;
        let list = |get: fn(&Slide) -> i64, neutral| {
            with_two_axes(self.slides.iter().map(get), 0, neutral)
        };
        let lists =
            [list(|it| it.padding[0], 0), list(|it| it.stride, 1), list(|it| it.dilation, 1)];
        let ([padding, strides, dilations], axes) =
            (lists.each_ref().map(|it| it.as_ptr()), lists[0].len() as i32);
        // SAFETY: the arrays have this length.
        unsafe {
            let convolution = owned!(
                MIOPEN.miopenCreateConvolutionDescriptor(),
                miopenDestroyConvolutionDescriptor
            );
            let raw = convolution.raw;
            miopen.miopenInitConvolutionNdDescriptor(
                raw,
                axes,
                padding,
                strides,
                dilations,
                miopenConvolution,
            )?;
            miopen.miopenSetConvolutionGroupCount(raw, (x.lengths()[1] / w.lengths()[1]) as i32)?;
            miopen.miopenSetConvolutionAttribute(
                raw,
                MIOPEN_CONVOLUTION_ATTRIB_DETERMINISTIC,
                1,
            )?;
            Ok(Answer {
                tensors: [tensor(x)?, tensor(w)?, tensor(y)?],
                convolution,
                solution: Default::default(),
            })
        }
    }

    /// Nothing unless MIOpen has a [`worthwhile`] solution that it can build.
    unsafe fn ask(&self, handle: miopenHandle_t) -> Result<Option<Answer>> {
        // SAFETY: the caller vouches for the handle.
        let (miopen, mut answer) = (MIOPEN.get()?, unsafe { self.describe() }?);
        // SAFETY: likewise.
        let solutions = unsafe { answer.solutions(miopen, handle, self.direction) };
        for solution in worthwhile(solutions.unwrap_or_default()) {
            if BROKEN_SOLVERS.lock().contains(&solution.solution_id) {
                continue;
            }
            answer.solution = solution;
            // SAFETY: likewise.
            if unsafe { answer.compile(miopen, handle, self.direction) }.is_ok() {
                log::debug!("MIOpen's solver {} takes {:?}", solution.solution_id, self.tensors);
                return Ok(Some(answer));
            }
            BROKEN_SOLVERS.lock().push(solution.solution_id);
            log::warn!(
                "MIOpen cannot build one of its kernels, so some convolutions run as matrix \
                 products. Debian's MIOpen lacks the Winograd kernels, which AMD's has"
            );
        }
        Ok(None)
    }
}

impl Answer {
    /// The two inputs in MIOpen's order, and the result.
    fn ordered<T>(direction: Direction, [x, w, y]: [T; 3]) -> [T; 3] {
        match direction {
            Direction::Forward => [w, x, y],
            Direction::BackwardData => [y, w, x],
            Direction::BackwardFilter => [y, x, w],
        }
    }

    fn descriptors(&self, direction: Direction) -> [miopenTensorDescriptor_t; 3] {
        Self::ordered(direction, self.tensors.each_ref().map(|it| it.raw))
    }

    /// From the one that it expects to be fastest.
    unsafe fn solutions(
        &self,
        miopen: &Miopen,
        handle: miopenHandle_t,
        direction: Direction,
    ) -> Outcome<Vec<miopenConvSolution_t>> {
        let list = match direction {
            Direction::Forward => Miopen::miopenConvolutionForwardGetSolution,
            Direction::BackwardData => Miopen::miopenConvolutionBackwardDataGetSolution,
            Direction::BackwardFilter => Miopen::miopenConvolutionBackwardWeightsGetSolution,
        };
        let ([a, b, result], mut count) = (self.descriptors(direction), 0);
        let mut all = vec![miopenConvSolution_t::default(); MOST_SOLUTIONS];
        // SAFETY: the objects are alive, and the array has this room.
        unsafe {
            list(
                miopen,
                handle,
                a,
                b,
                self.convolution.raw,
                result,
                all.len(),
                &mut count,
                all.as_mut_ptr(),
            )
        }?;
        all.truncate(count);
        Ok(all)
    }

    unsafe fn compile(
        &self,
        miopen: &Miopen,
        handle: miopenHandle_t,
        direction: Direction,
    ) -> Outcome<()> {
        let compile = match direction {
            Direction::Forward => Miopen::miopenConvolutionForwardCompileSolution,
            Direction::BackwardData => Miopen::miopenConvolutionBackwardDataCompileSolution,
            Direction::BackwardFilter => Miopen::miopenConvolutionBackwardWeightsCompileSolution,
        };
        let [a, b, result] = self.descriptors(direction);
        // SAFETY: the objects are alive.
        unsafe {
            compile(miopen, handle, a, b, self.convolution.raw, result, self.solution.solution_id)
        }
    }

    /// Goes through copies of the tensors that are not in these `shapes`.
    unsafe fn run(
        &self,
        queue: &Queue,
        handle: miopenHandle_t,
        problem: &Problem,
        shapes: [Tensor; 3],
        blend: Blend,
    ) -> Result {
        let direction = problem.direction;
        let run = match direction {
            Direction::Forward => Miopen::miopenConvolutionForwardImmediate,
            Direction::BackwardData => Miopen::miopenConvolutionBackwardDataImmediate,
            Direction::BackwardFilter => Miopen::miopenConvolutionBackwardWeightsImmediate,
        };
        let ([a, b, result], shapes) =
            (Self::ordered(direction, problem.tensors), Self::ordered(direction, shapes));
        let miopenConvSolution_t { workspace_size, solution_id, .. } = self.solution;
        let workspace =
            if workspace_size == 0 { Address(0) } else { queue.temporary(workspace_size)? };
        let [of_a, of_b, of_sums] = self.descriptors(direction);
        // SAFETY: the caller vouches for the tensors, and each is now as its descriptor says.
        unsafe {
            let [a, b] = [staged(queue, a, shapes[0])?, staged(queue, b, shapes[1])?]
                .map(|it| it.address.pointer());
            produce(queue, result, shapes[2], blend, |sums| {
                #[rustfmt::skip]
                run(
                    MIOPEN.get()?, handle, of_a, a, of_b, b, self.convolution.raw, of_sums,
                    sums.address.pointer(), workspace.pointer(), workspace_size, solution_id,
                )?;
                Ok(())
            })
        }
    }
}
