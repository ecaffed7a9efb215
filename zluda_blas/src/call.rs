//! Checks a call against its row of the table, and passes it on to rocBLAS or to our kernels.

use cuda_math_sys::cublas::*;
use rocm_math_sys::rocblas::*;
use zluda_gemm::Session;
use zluda_gemm::rocblas::{Function, Modes, ROCBLAS};
use zluda_gemm::structured::Form;
use zluda_math::{Context, Element, Error, Matrix, Operation, Result, ensure, valid};

use crate::handle::Blas;
use crate::operands::Operands;
use crate::own::{self, Work};
use crate::word::Word;

/// What a parameter means.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Any integer.
    Free,
    /// Not negative.
    Size,
    /// Not zero.
    Step,
    /// A value that the other arguments rule out.
    Forbidden,
    /// The members of a batch.
    Count,
    /// From one member to the next, of the last array before it.
    Stride,
    Op,
    /// An operation, which for complex numbers must not be this one.
    OpExcept(cublasOperation_t),
    Fill,
    Diagonal,
    Side,
    /// That of the pointers to `void` since the last one.
    Type,
    /// The last type. With those before it, it must make one of these lists.
    LastType(&'static [&'static [Element]]),
    /// A value wherever the pointer mode says. If it is zero, the inputs up to the next are not read.
    Scalar,
    /// A scalar that the program has left out, with the inputs that it would multiply.
    Zero,
    /// This many values, wherever the pointer mode says.
    Values(usize),
    /// The length and the increment.
    Vector(i64, i64),
    /// The rows and columns, and the leading dimension.
    General([i64; 2], i64),
    /// The order and the leading dimension of a square matrix, of which one triangle counts.
    Half(i64, i64),
    /// The order of such a triangle, with no gaps.
    Packed(i64),
    /// The diagonals below and above the main one, the columns and the leading dimension. Where
    /// there is a fill mode, the first number is for that side.
    Band([i64; 2], i64, i64),
}

impl Role {
    pub fn is_array(self) -> bool {
        shape(self).is_some()
    }

    /// Whether it is an array with no elements.
    pub fn is_empty(self) -> bool {
        shape(self).is_some_and(|(shape, _)| shape.iter().any(|&n| n <= 0))
    }
}

pub struct Routine {
    /// rocBLAS's.
    pub name: &'static str,
    /// Takes the arguments' values.
    pub roles: fn(&[i64]) -> Vec<Role>,
}

/// When an export runs on our own code instead of rocBLAS's routine, which code, and the form of
/// its matrix.
#[derive(Clone, Copy)]
pub enum Own {
    /// Where rocBLAS cannot run.
    Fallback(Work, Form),
    /// Also for scalars on the device, for which rocBLAS would wait.
    ForDeviceScalars(Work, Form),
    Always(Work, Form),
}

/// Checks the arguments' values. Gives their roles and rocBLAS's values for them, unless the call
/// would change nothing.
pub fn check(routine: &Routine, words: &mut [Word]) -> Result<Option<(Vec<Role>, Vec<i64>)>> {
    let roles = (routine.roles)(&words.iter().map(|word| word.value).collect::<Vec<_>>());
    assign_types(&roles, words)?;
    let is_complex = words.iter().any(|word| word.element.is_some_and(Element::is_complex));
    let translate = |(&role, word): (&Role, &Word)| translate(role, word.value, is_complex);
    let arguments = roles.iter().zip(&*words).map(translate).collect::<Result<_>>()?;
    let count = count_of(&roles, words);
    let has_effect = |(role, word): (&Role, &Word)| word.is_written && !role.is_empty();
    if count == 0 || !roles.iter().zip(&*words).any(has_effect) {
        return Ok(None);
    }
    let mut shapes = roles.iter().copied().filter_map(shape);
    shapes.try_for_each(|(shape, step)| Matrix::check_size(shape, step, count))?;
    Ok(Some((roles, arguments)))
}

fn count_of(roles: &[Role], words: &[Word]) -> i64 {
    roles.iter().position(|&role| role == Role::Count).map_or(1, |at| words[at].value)
}

/// That of the array at this position.
pub fn stride_of(roles: &[Role], words: &[Word], index: usize) -> i64 {
    let mut later = roles[index..].iter().zip(&words[index..]);
    later.find(|(role, _)| **role == Role::Stride).map_or(0, |(_, word)| word.value)
}

/// A rocBLAS that is not installed is an error, as installing it is the remedy.
fn lacks_rocblas(context: &Context) -> Result<bool> {
    let obstacle = ROCBLAS.verdict(context)?.err();
    if let Some(obstacle) = &obstacle {
        log::warn!("BLAS routines run on zluda's slower kernels, because this rocBLAS {obstacle}");
    }
    Ok(obstacle.is_some())
}

impl Own {
    /// # Safety
    /// `words` must be the routine's arguments after the handle, and as cuBLAS's manual demands.
    pub unsafe fn call(
        self,
        handle: cublasHandle_t,
        routine: &Routine,
        words: &mut [Word],
    ) -> Result {
        let blas = Blas::new(handle)?;
        let Some((roles, arguments)) = check(routine, words)? else { return Ok(()) };
        let (context, modes) = (&blas.sessions.context, blas.modes());
        let mut call = Call { arguments, modes, ..Call::default() };
        // SAFETY: the caller vouches for the pointers.
        unsafe { call.take_pointers(&blas, &roles, words) }?;

        let (work, form, is_preferred) = match self {
            // rocBLAS takes all of its scalars from one side.
            Self::Fallback(work, form) => {
                (work, form, modes.scalars_on_device && roles.contains(&Role::Zero))
            }
            Self::ForDeviceScalars(work, form) => (work, form, modes.scalars_on_device),
            Self::Always(work, form) => (work, form, true),
        };
        if matches!(self, Self::Always(..)) || lacks_rocblas(context)? || is_preferred {
            // SAFETY: the caller vouches for the scalars, and the arrays have been found on the GPU.
            return unsafe {
                own::submit(&blas, work, Operands::new(&roles, words, form, |it| blas.scalar(it))?)
            };
        }
        let (function, writes_to_host) = (Function::find(routine.name)?, call.writes_to_host);
        // SAFETY: the arguments have been checked, and those on the host copied or waited for.
        let work = move |session: &Session| unsafe { call.run(session, function) };
        if writes_to_host { blas.sessions.run_now(blas.stream(), work) } else { blas.submit(work) }
    }
}

fn assign_types(roles: &[Role], words: &mut [Word]) -> Result {
    let (mut types, mut first) = (Vec::new(), 0);
    for (index, role) in roles.iter().enumerate() {
        let (Role::Type | Role::LastType(_)) = role else { continue };
        let element = Element::new(cudaDataType_t(words[index].value as u32))?;
        words[first..index].iter_mut().for_each(|word| *word = word.of(element));
        first = index;
        types.push(element);
        if let Role::LastType(lists) = role {
            ensure(lists.contains(&types.as_slice()), Error::NotSupported)?;
        }
    }
    Ok(())
}

/// Checks what can be told from an argument's value, and gives rocBLAS's value for it.
fn translate(role: Role, value: i64, is_complex: bool) -> Result<i64> {
    let raw = value as u32;
    let translated = match role {
        Role::Size | Role::Count => return valid(value >= 0).map(|()| value),
        Role::Forbidden => None,
        Role::Step => return valid(value != 0).map(|()| value),
        Role::General([rows, _], leading) | Role::Half(rows, leading) => {
            return valid(leading >= rows.max(1)).map(|()| value);
        }
        Role::Band([below, above], _, leading) => {
            return valid(leading > below.saturating_add(above)).map(|()| value);
        }
        Role::OpExcept(excepted) if is_complex && raw == excepted.0 => None,
        Role::Op | Role::OpExcept(_) => Some(Operation::new(cublasOperation_t(raw))?.rocblas().0),
        Role::Fill => match cublasFillMode_t(raw) {
            CUBLAS_FILL_MODE_LOWER => Some(rocblas_fill_lower.0),
            CUBLAS_FILL_MODE_UPPER => Some(rocblas_fill_upper.0),
            _ => None,
        },
        Role::Diagonal => match cublasDiagType_t(raw) {
            CUBLAS_DIAG_NON_UNIT => Some(rocblas_diagonal_non_unit.0),
            CUBLAS_DIAG_UNIT => Some(rocblas_diagonal_unit.0),
            _ => None,
        },
        Role::Side => match cublasSideMode_t(raw) {
            CUBLAS_SIDE_LEFT => Some(rocblas_side_left.0),
            CUBLAS_SIDE_RIGHT => Some(rocblas_side_right.0),
            _ => None,
        },
        Role::Type | Role::LastType(_) => Some(Element::new(cudaDataType_t(raw))?.rocblas().0),
        _ => return Ok(value),
    };
    translated.map(i64::from).ok_or(Error::InvalidValue)
}

/// The rows and columns that an array must have at least, and the step between its columns.
fn shape(role: Role) -> Option<([i64; 2], i64)> {
    match role {
        Role::Vector(length, increment) => Some(([1, length], increment.saturating_abs())),
        Role::General(shape, leading) => Some((shape, leading)),
        Role::Half(order, leading) => Some(([order; 2], leading)),
        Role::Packed(order) => Some(([1, crate::packing::packed_length(order)], 1)),
        Role::Band(_, columns, leading) => Some(([1, columns], leading)),
        _ => None,
    }
}

/// Room for the five doubles of a modified rotation.
type HostValues = [u128; 3];

/// All that a graph needs to repeat a call.
#[derive(Default)]
struct Call {
    arguments: Vec<i64>,
    modes: Modes,
    /// Copies of the arguments at these positions.
    host_values: Vec<(usize, HostValues)>,
    writes_to_host: bool,
    /// An input of 8-bit complex numbers, which rocBLAS does not take: its position and shape.
    narrow: Option<(usize, Matrix, [i64; 2])>,
}

impl Call {
    /// Copies the host's values, and checks and finds the GPU's. `words` gets the addresses there
    /// of all but the scalars that are only read.
    unsafe fn take_pointers(&mut self, blas: &Blas, roles: &[Role], words: &mut [Word]) -> Result {
        let (context, count, mut is_ignored) =
            (&blas.sessions.context, count_of(roles, words), false);
        for (index, &role) in roles.iter().enumerate() {
            let word = words[index];
            let address = match (role, shape(role)) {
                (_, Some(_)) if is_ignored && !word.is_written => {
                    // A kernel of ours would read the list.
                    words[index].is_list = false;
                    continue;
                }
                (Role::Zero, _) => {
                    self.host_values.push((index, HostValues::default()));
                    is_ignored = true;
                    continue;
                }
                (_, Some((shape, step))) => {
                    let matrix = word.matrix(step, stride_of(roles, words, index))?;
                    let matrix = matrix.located(context, shape, count)?;
                    if matrix.element == Element::ComplexI8 && shape.iter().all(|&n| n > 0) {
                        self.narrow = Some((index, matrix, shape));
                    }
                    matrix.address
                }
                (Role::Scalar | Role::Values(_), _) => {
                    let length = if let Role::Values(length) = role { length } else { 1 };
                    let bytes = length * word.element_bytes;
                    if !self.modes.scalars_on_device {
                        // SAFETY: the caller vouches for the pointer.
                        is_ignored = unsafe { self.take_from_host(index, role, word, bytes) }?;
                        continue;
                    }
                    context.locate(word.pointer::<u8>(), bytes)?
                }
                _ => continue,
            };
            self.arguments[index] = address as i64;
            if role.is_array() || word.is_written {
                words[index].value = address as i64;
            }
        }
        Ok(())
    }

    /// Returns whether this is a scalar of zero.
    unsafe fn take_from_host(
        &mut self,
        index: usize,
        role: Role,
        word: Word,
        bytes: usize,
    ) -> Result<bool> {
        valid(word.value != 0)?;
        if word.is_written {
            self.writes_to_host = true;
            return Ok(false);
        }
        let mut copy = HostValues::default();
        assert!(bytes <= size_of_val(&copy));
        // SAFETY: the caller vouches for the pointer, and the copy has room.
        unsafe {
            let is_zero = role == Role::Scalar && word.element()?.read(word.pointer()) == [0.0; 2];
            // Some of rocBLAS's kernels would take -0 for a reason to read their output.
            if !is_zero {
                copy.as_mut_ptr().cast::<u8>().copy_from(word.pointer(), bytes);
            }
            self.host_values.push((index, copy));
            Ok(is_zero)
        }
    }

    unsafe fn run(&self, session: &Session, function: Function) -> Result {
        let mut arguments = self.arguments.clone();
        for (index, values) in &self.host_values {
            arguments[*index] = values.as_ptr() as i64;
        }
        if let Some((index, narrow, shape @ [rows, _])) = self.narrow {
            let wide = session.temporary_matrix(Element::ComplexF32, shape, 1)?;
            // SAFETY: the input was found on the GPU, and the copy has room.
            unsafe { session.copy(narrow, wide, shape, 1) }?;
            (arguments[index], arguments[index + 1]) = (wide.address as i64, rows);
        }
        // SAFETY: the caller vouches for the arguments.
        unsafe { session.call(function, self.modes, &arguments) }
    }
}
