//! The sparse API's solvers. The CPU runs them, also for a matrix that is on the GPU.

use cuda_math_sys::cusparse::*;
use libloading::os::unix::{Library, RTLD_NOW};
use zluda_common::Argument;
use zluda_math::{Context, Count, Live, Object, OutPointer, Queue, Stream, object};

use crate::call::{Number, status};
use crate::host::sparse::Sparse;
use crate::host::{Complex64, Field};
use crate::prelude::*;

#[derive(Clone)]
struct SparseHandle {
    context: Context,
    stream: Stream,
}
object!(SparseHandle, CusolverSparse);

#[entry(cusolverSpCreate)]
fn create(out: OutPointer) -> Result {
    SparseHandle { context: Context::current()?, stream: Stream::default() }.register(out)
}

#[entry(cusolverSpDestroy)]
fn destroy(handle: Address) -> Result {
    SparseHandle::destroy(handle)
}

#[entry(cusolverSpSetStream)]
fn set_stream(Live(handle): Live<SparseHandle>, stream: cudaStream_t) -> Result {
    handle.lock().stream = stream.into();
    Ok(())
}

#[entry(cusolverSpGetStream)]
fn stream(handle: SparseHandle, out: Out<cudaStream_t>) -> Result {
    out.write(handle.stream.pointer())
}

/// The first index, from the descriptor of a general matrix.
struct Base(i64);

impl Argument<cusparseMatDescr_t, Error> for Base {
    unsafe fn from_c(descriptor: cusparseMatDescr_t) -> Result<Self> {
        type Getter = unsafe extern "C" fn(cusparseMatDescr_t) -> u32;
        // SAFETY: the program has loaded cuSPARSE if it has a descriptor, and these are its getters.
        let [kind, base] = ["cusparseGetMatType", "cusparseGetMatIndexBase"].map(|name| unsafe {
            let library = Library::open(Some("libcusparse.so.12"), RTLD_NOW | libc::RTLD_NOLOAD);
            Some(library.ok()?.get::<Getter>(name).ok()?(descriptor))
        });
        let base = base.filter(|it| cusparseIndexBase_t(*it).is_declared());
        let base = base.ok_or(Error::InvalidValue)?;
        match kind == Some(CUSPARSE_MATRIX_TYPE_GENERAL.0) {
            true => Ok(Self(base.into())),
            false => Err(status(CUSOLVER_STATUS_MATRIX_TYPE_NOT_SUPPORTED)),
        }
    }
}

/// Where a call's arrays are. Those on the GPU are copied in the order of the stream.
///
/// # Safety
/// An array on the host must have the length that a method is given.
#[derive(Clone, Copy)]
enum Memory<'a> {
    Host,
    Device(&'a Queue),
}

impl Memory<'_> {
    unsafe fn read<T: Field>(self, array: Array, count: usize) -> Result<Vec<T>> {
        let (size, from) = (array.element.bytes(), array.pointer::<u8>());
        valid(!from.is_null())?;
        let mut copy;
        // SAFETY: see the type's rule. The copy has room for what has been located.
        unsafe {
            let start = match self {
                Self::Device(queue) if count > 0 => {
                    let from = queue.context.locate(from, count * size)?;
                    copy = vec![0_u8; count * size];
                    queue.transfer(copy.as_mut_ptr(), from as _, copy.len())?;
                    copy.as_ptr()
                }
                _ => from,
            };
            let value = |at: usize| T::from_parts(array.element.read(start.add(at * size).cast()));
            Ok((0..count).map(value).collect())
        }
    }

    unsafe fn write<T: Field>(self, array: Array, values: &[T]) -> Result {
        let encode = |value: &T| {
            let words = array.element.encode(value.parts());
            words.into_iter().flat_map(u64::to_le_bytes).take(array.element.bytes())
        };
        let (bytes, to) = (Vec::from_iter(values.iter().flat_map(encode)), array.pointer::<u8>());
        valid(!to.is_null())?;
        // SAFETY: see the type's rule.
        unsafe {
            let Self::Device(queue) = self else {
                to.copy_from(bytes.as_ptr(), bytes.len());
                return Ok(());
            };
            queue.transfer(queue.context.locate(to, bytes.len())? as _, bytes.as_ptr(), bytes.len())
        }
    }
}

/// A square matrix in compressed rows, as the program gave it.
struct Csr {
    order: usize,
    entries: usize,
    base: Base,
    /// The values, the offsets of the rows, and the columns.
    arrays: [Array; 3],
}

enum Task {
    Solve { by_qr: bool, reorder: bool, tolerance: f64, singularity: Out<i32> },
    Iterate { shift: Number, most_steps: usize, tolerance: f64, eigenvalue: Array },
}

impl Csr {
    fn new(sizes: [i32; 2], base: Base, arrays: [Array; 3]) -> Result<Self> {
        valid(sizes.iter().all(|size| *size > 0))?;
        Ok(Self { order: sizes[0] as usize, entries: sizes[1] as usize, base, arrays })
    }

    /// # Safety
    /// As for [`Memory`].
    unsafe fn read<T: Field>(&self, memory: Memory) -> Result<Sparse<T>> {
        let [values, offsets, columns] = self.arrays;
        let indices = |array, count, end: usize| -> Result<Vec<usize>> {
            // SAFETY: the caller's promise.
            let given = unsafe { memory.read::<f64>(array, count) }?.into_iter();
            let index = |it| usize::try_from(it as i64 - self.base.0).ok().filter(|it| *it < end);
            given.map(|it| index(it).ok_or(Error::InvalidValue)).collect()
        };
        let offsets = indices(offsets, self.order + 1, self.entries + 1)?;
        valid(offsets.is_sorted())?;
        let columns = indices(columns, offsets[self.order], self.order)?;
        // SAFETY: the caller's promise.
        let values = unsafe { memory.read::<T>(values, columns.len()) }?;
        let places =
            (0..self.order).flat_map(|i| (offsets[i]..offsets[i + 1]).map(move |at| (i, at)));
        Ok(Sparse::new(self.order, places.map(|(i, at)| ([i, columns[at]], values[at]))))
    }

    /// # Safety
    /// As for [`Memory`].
    unsafe fn run<T: Field>(&self, memory: Memory, task: Task, [given, x]: [Array; 2]) -> Result {
        // SAFETY: the caller's promise.
        unsafe {
            let (matrix, given) = (self.read::<T>(memory)?, memory.read(given, self.order)?);
            match task {
                Task::Solve { by_qr, reorder, tolerance, singularity } => {
                    let factors = if by_qr { matrix.qr(reorder) } else { matrix.cholesky(reorder) };
                    memory.write(x, &factors.solve(&given))?;
                    singularity.write(factors.singularity(tolerance).map_or(-1, |at| at as i32))
                }
                Task::Iterate { shift, most_steps, tolerance, eigenvalue } => {
                    let (value, vector) = matrix.nearest_eigenpair(
                        T::from_parts(shift.0),
                        given,
                        most_steps,
                        tolerance,
                    );
                    memory.write(eigenvalue, &[value]).and_then(|()| memory.write(x, &vector))
                }
            }
        }
    }

    /// # Safety
    /// As for [`Memory`].
    unsafe fn work(
        &self,
        handle: SparseHandle,
        is_on_host: bool,
        task: Task,
        vectors: [Array; 2],
    ) -> Result {
        // SAFETY: the caller's promise.
        let run = |memory: Memory| unsafe {
            match self.arrays[0].element.is_complex() {
                true => self.run::<Complex64>(memory, task, vectors),
                false => self.run::<f64>(memory, task, vectors),
            }
        };
        match is_on_host {
            true => run(Memory::Host),
            false => handle.context.run_now(handle.stream, |queue| run(Memory::Device(queue))),
        }
    }
}

/// Any `reorder` but 0 names a method that reduces fill, and gets our one.
macro_rules! solvers {
    ($($name:ident, by_qr: $by_qr:literal, on_host: $on_host:literal { $($export:ident)* })*) => {$(
        #[entry($($export),*)]
        unsafe fn $name(
            handle: SparseHandle, m: i32, nnz: i32, base: Base, values: Array, offsets: Array,
            columns: Array, b: Array, Number([tolerance, _]): Number, reorder: i32, x: Array,
            singularity: Out<i32>,
        ) -> Result {
            valid((0..=3).contains(&reorder))?;
            let task = Task::Solve { by_qr: $by_qr, reorder: reorder != 0, tolerance, singularity };
            let matrix = Csr::new([m, nnz], base, [values, offsets, columns])?;
            // SAFETY: the program vouches for its arrays.
            unsafe { matrix.work(handle, $on_host, task, [b, x]) }
        }
    )*};
}

solvers! {
    qr, by_qr: true, on_host: false {
        cusolverSpScsrlsvqr cusolverSpDcsrlsvqr cusolverSpCcsrlsvqr cusolverSpZcsrlsvqr
    }
    qr_on_host, by_qr: true, on_host: true {
        cusolverSpScsrlsvqrHost cusolverSpDcsrlsvqrHost cusolverSpCcsrlsvqrHost
        cusolverSpZcsrlsvqrHost
    }
    cholesky, by_qr: false, on_host: false {
        cusolverSpScsrlsvchol cusolverSpDcsrlsvchol cusolverSpCcsrlsvchol cusolverSpZcsrlsvchol
    }
    cholesky_on_host, by_qr: false, on_host: true {
        cusolverSpScsrlsvcholHost cusolverSpDcsrlsvcholHost cusolverSpCcsrlsvcholHost
        cusolverSpZcsrlsvcholHost
    }
}

macro_rules! inverse_iterations {
    ($($name:ident, on_host: $on_host:literal { $($export:ident)* })*) => {$(
        #[entry($($export),*)]
        unsafe fn $name(
            handle: SparseHandle, m: i32, nnz: i32, base: Base, values: Array, offsets: Array,
            columns: Array, shift: Number, start: Array, Count(steps): Count<i32>,
            Number([tolerance, _]): Number, eigenvalue: Array, x: Array,
        ) -> Result {
            let task = Task::Iterate { shift, most_steps: steps as usize, tolerance, eigenvalue };
            let matrix = Csr::new([m, nnz], base, [values, offsets, columns])?;
            // SAFETY: the program vouches for its arrays.
            unsafe { matrix.work(handle, $on_host, task, [start, x]) }
        }
    )*};
}

inverse_iterations! {
    eigenpair, on_host: false {
        cusolverSpScsreigvsi cusolverSpDcsreigvsi cusolverSpCcsreigvsi cusolverSpZcsreigvsi
    }
    eigenpair_on_host, on_host: true {
        cusolverSpScsreigvsiHost cusolverSpDcsreigvsiHost cusolverSpCcsreigvsiHost
        cusolverSpZcsreigvsiHost
    }
}
