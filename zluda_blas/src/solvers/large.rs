//! Lists of matrices that are too large for one block each, on rocSOLVER.
//!
//! # Safety
//! Every matrix must be on the GPU, and each [`Batch`] must be a list that rocSOLVER [`suits`].

use zluda_common::rocm::Major;
use zluda_gemm::rocblas::ROCBLAS;
use zluda_gemm::rocsolver::ROCSOLVER;
use zluda_gemm::{Session, rocsolver};
use zluda_math::{Element, Matrix, Operation, Result, rocm};

use super::kernels::Batch;

/// With fewer, our kernels take too little time to repay the seconds that opening rocSOLVER can.
const FEWEST_ELEMENTS: i64 = 128 * 128;

/// That of ROCm 6 gives wrong batched LU factors on the software GPU.
pub fn suits(session: &Session, a: Batch) -> bool {
    a.shape[0] * a.shape[1] >= FEWEST_ELEMENTS
        && a.count > 0
        && rocm::release().is_ok_and(|release| release != Major::Six)
        && ROCBLAS.can_run(&session.context)
        && ROCSOLVER.is_installed()
        && ROCSOLVER.can_run(&session.context)
}

impl Batch {
    /// The rows, the columns, the leading dimension and the members. cuBLAS got each in 32 bits.
    fn sizes(&self) -> [i32; 4] {
        [self.shape[0], self.shape[1], self.matrix.leading(), self.count].map(|size| size as i32)
    }

    fn list<T>(&self) -> *const *mut T {
        self.matrix.address as _
    }
}

/// rocSOLVER needs a place for `info`, even if the program gives none.
fn place_of(session: &Session, info: Matrix, count: i32) -> Result<*mut i32> {
    match info.given() {
        Some(info) => Ok(info.address as _),
        None => Ok(session.temporary_array(Element::I32, count.into())?.pointer()),
    }
}

#[rustfmt::skip]
pub unsafe fn factor(session: &Session, a: Batch, pivots: Matrix, info: Matrix) -> Result {
    let ([n, _, lda, count], element) = (a.sizes(), a.matrix.element);
    let info = place_of(session, info, count)?;
    // SAFETY: see the module's rule.
    unsafe {
        match pivots.given() {
            Some(pivots) => rocsolver!(session[element].rocsolver_zgetrf_batched(
                n, n, a.list(), lda, pivots.address as _, n.into(), info, count
            )),
            None => rocsolver!(session[element].rocsolver_zgetrf_npvt_batched(
                n, n, a.list(), lda, info, count
            )),
        }
    }
}

/// There must be pivots.
#[rustfmt::skip]
pub unsafe fn substitute(
    session: &Session, op: Operation, lu: Batch, pivots: Matrix, b: Batch,
) -> Result {
    let ([n, _, lda, count], [_, columns, ldb, _]) = (lu.sizes(), b.sizes());
    // SAFETY: see the module's rule.
    unsafe {
        rocsolver!(session[b.matrix.element].rocsolver_zgetrs_batched(
            op.rocblas(), n, columns, lu.list(), lda, pivots.address as _, n.into(), b.list(), ldb,
            count
        ))
    }
}

/// Gives the factors of the reflections, in a temporary.
#[rustfmt::skip]
pub unsafe fn reflect(session: &Session, a: Batch) -> Result<Matrix> {
    let ([m, n, lda, count], element) = (a.sizes(), a.matrix.element);
    let order = m.min(n).into();
    let taus = session.temporary_matrix(element, [order, 1], a.count)?;
    // SAFETY: see the module's rule.
    unsafe {
        rocsolver!(session[element].rocsolver_zgeqrf_batched(
            m, n, a.list(), lda, taus.address as _, order, count
        ))
    }
    .map(|()| taus)
}
