//! The sparse API's solvers, with their arrays on the GPU and on the host.

use cuda_math_sys::cusparse::{CUSPARSE_MATRIX_TYPE_SYMMETRIC, cusparseIndexBase_t};

use super::prelude::*;
use crate::sparse::prelude::{cusparseCreateMatDescr, cusparseSetMatIndexBase, cusparseSetMatType};

/// Bytes on the GPU or on the host.
struct Memory {
    address: u64,
    host: Option<Vec<u8>>,
    length: usize,
}

struct Problem {
    handle: cusolverSpHandle_t,
    kind: cudaDataType,
    is_on_host: bool,
    descriptor: cusparseMatDescr_t,
    sizes: [i32; 2],
    /// The values, offsets and columns.
    arrays: [Memory; 3],
}

impl Memory {
    fn new(mut bytes: Vec<u8>, is_on_host: bool) -> Self {
        let address = if is_on_host { bytes.as_mut_ptr() as u64 } else { upload(&bytes) };
        Self { address, length: bytes.len(), host: is_on_host.then_some(bytes) }
    }

    fn p<T>(&self) -> *mut T {
        self.address as _
    }

    fn read(self, kind: cudaDataType) -> Vec<Number> {
        decode(kind, &self.host.unwrap_or_else(|| read(self.address, self.length)))
    }
}

/// Calls the function for the problem's type and place, with the matrix and then the arguments.
macro_rules! on_matrix {
    ($it:ident, $($kind:ident $device:ident $host:ident)* => $rest:tt) => {
        match $it.kind {
            $($kind => on_matrix!(@call $it, if $it.is_on_host { $host } else { $device }, $rest),)*
            _ => unreachable!(),
        }
    };
    (@call $it:ident, $function:expr, ($($argument:expr),*)) => {{
        let ([m, nnz], [values, offsets, columns]) = ($it.sizes, &$it.arrays);
        unsafe {
            ($function)($it.handle, m, nnz, $it.descriptor, values.p(), offsets.p(), columns.p(), $($argument),*)
        }
    }};
}

/// A value of whichever type the parameter has.
fn by_value<T>(kind: cudaDataType, value: Number) -> T {
    let bytes = encode(kind, &[value]);
    unsafe { bytes.as_ptr().cast::<T>().read_unaligned() }
}

impl Problem {
    fn new(handle: cusolverSpHandle_t, case: Case, matrix: &Matrix, is_on_host: bool) -> Self {
        let (n, base, mut descriptor) = (matrix.rows, fastrand::u32(0..2), null_mut());
        unsafe {
            assert_eq!(cusparseCreateMatDescr(&mut descriptor).0, 0);
            assert_eq!(cusparseSetMatIndexBase(descriptor, cusparseIndexBase_t(base)).0, 0);
        }
        let places =
            Vec::from_iter((0..n * n).map(|at| [at / n, at % n]).filter(|at| matrix[*at] != ZERO));
        let index = |index: usize| (index as u32 + base).to_le_bytes();
        let arrays = [
            encode(case.kind, &Vec::from_iter(places.iter().map(|at| matrix[*at]))),
            (0..=n).flat_map(|row| index(places.partition_point(|at| at[0] < row))).collect(),
            places.iter().flat_map(|at| index(at[1])).collect(),
        ];
        let (sizes, arrays) =
            ([n as i32, places.len() as i32], arrays.map(|it| Memory::new(it, is_on_host)));
        Self { handle, kind: case.kind, is_on_host, descriptor, sizes, arrays }
    }

    fn vector(&self, values: &[Number]) -> Memory {
        Memory::new(encode(self.kind, values), self.is_on_host)
    }

    /// The solution and the singularity.
    fn solve(
        &self,
        by_qr: bool,
        b: &[Number],
        reorder: i32,
    ) -> Result<(Matrix, i32), cusolverStatus_t> {
        let (x, b, mut singularity) = (self.vector(&vec![NAN; b.len()]), self.vector(b), 77);
        let status = match by_qr {
            true => on_matrix!(self,
                CUDA_R_32F cusolverSpScsrlsvqr cusolverSpScsrlsvqrHost
                CUDA_R_64F cusolverSpDcsrlsvqr cusolverSpDcsrlsvqrHost
                CUDA_C_32F cusolverSpCcsrlsvqr cusolverSpCcsrlsvqrHost
                CUDA_C_64F cusolverSpZcsrlsvqr cusolverSpZcsrlsvqrHost
                => (b.p(), 1e-4, reorder, x.p(), &mut singularity)),
            false => on_matrix!(self,
                CUDA_R_32F cusolverSpScsrlsvchol cusolverSpScsrlsvcholHost
                CUDA_R_64F cusolverSpDcsrlsvchol cusolverSpDcsrlsvcholHost
                CUDA_C_32F cusolverSpCcsrlsvchol cusolverSpCcsrlsvcholHost
                CUDA_C_64F cusolverSpZcsrlsvchol cusolverSpZcsrlsvcholHost
                => (b.p(), 1e-4, reorder, x.p(), &mut singularity)),
        };
        let is_done = status == CUSOLVER_STATUS_SUCCESS;
        is_done.then(|| (column(&x.read(self.kind)), singularity)).ok_or(status)
    }

    fn eigenpair(&self, shift: Number, start: &[Number]) -> (Number, Matrix) {
        let [x, start, value] = [start, start, &[NAN]].map(|it| self.vector(it));
        done(on_matrix!(self,
            CUDA_R_32F cusolverSpScsreigvsi cusolverSpScsreigvsiHost
            CUDA_R_64F cusolverSpDcsreigvsi cusolverSpDcsreigvsiHost
            CUDA_C_32F cusolverSpCcsreigvsi cusolverSpCcsreigvsiHost
            CUDA_C_64F cusolverSpZcsreigvsi cusolverSpZcsreigvsiHost
            => (by_value(self.kind, shift), start.p(), 60, 1e-13, value.p(), x.p())));
        (value.read(self.kind)[0], column(&x.read(self.kind)))
    }
}

fn thin(case: Case) -> Matrix {
    case.random([case.n; 2]).map(|_, it| if fastrand::usize(..case.n) < 3 { it } else { ZERO })
}

fn systems(handle: cusolverSpHandle_t, case: Case, is_on_host: bool) {
    let (n, half, b) = (case.n, thin(case), case.random([case.n, 1]));
    let heavy = |matrix: Matrix| matrix.combined([ONE, ONE * 64.0], &identity(n));
    let (definite, general) = (heavy(half.combined([ONE; 2], &half.operated(2))), heavy(half));
    // Its rows are shifted, so elimination without pivots would fail.
    let general = general.map(|[i, j], _| general[[(i + 1) % n, j]]);
    for (by_qr, matrix) in [(true, &general), (false, &definite)] {
        for reorder in 0..4 {
            let problem = Problem::new(handle, case, matrix, is_on_host);
            let (x, singularity) = problem.solve(by_qr, &b.values, reorder).unwrap();
            assert_eq!(singularity, -1);
            case.same(&matrix.times(&x), &b);
        }
        let singular = matrix.map(|[i, j], it| match j == 5 || !by_qr && i == 5 {
            true => ONE * 1e-12 * f64::from(i == j),
            false => it,
        });
        let problem = Problem::new(handle, case, &singular, is_on_host);
        assert_eq!(problem.solve(by_qr, &b.values, 0).unwrap().1, 5);
    }

    let problem = Problem::new(handle, case, &triangle(&definite, LOWER, ZERO), is_on_host);
    case.same(&definite.times(&problem.solve(false, &b.values, 0).unwrap().0), &b);
    assert_eq!(problem.solve(true, &b.values, 4).err(), Some(CUSOLVER_STATUS_INVALID_VALUE));
    assert_eq!(
        unsafe { cusparseSetMatType(problem.descriptor, CUSPARSE_MATRIX_TYPE_SYMMETRIC) }.0,
        0
    );
    let refusal = Some(CUSOLVER_STATUS_MATRIX_TYPE_NOT_SUPPORTED);
    assert_eq!(problem.solve(false, &b.values, 0).err(), refusal);
}

fn inverse_iteration(handle: cusolverSpHandle_t, case: Case, is_on_host: bool) {
    // Each eigenvalue is near a whole number.
    let matrix =
        thin(case).map(|[i, j], it| if i == j { ONE * (i + 1) as f64 } else { it / 256.0 });
    let problem = Problem::new(handle, case, &matrix, is_on_host);
    let (value, x) = problem.eigenpair(ONE * 4.1, &vec![ONE; case.n]);
    assert!((value - 4.0).norm() < 0.1, "{value}");
    case.orthonormal(&x);
    case.same(&matrix.times(&x), &x.map(|_, it| it * value));
}

pub fn all(case: Case) {
    let (handle, own) = (made(|out| unsafe { cusolverSpCreate(out) }), stream());
    done(unsafe { cusolverSpSetStream(handle, own) });
    assert_eq!(made(|out| unsafe { cusolverSpGetStream(handle, out) }), own);
    for is_on_host in [false, true] {
        systems(handle, case, is_on_host);
        inverse_iteration(handle, case, is_on_host);
    }
    done(unsafe { cusolverSpDestroy(handle) });
}
