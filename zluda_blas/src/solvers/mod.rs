//! Factorisations and solutions of batches of small matrices.
//!
//! cuBLAS means these for matrices whose launches would cost more than their arithmetic. Kernels of
//! our own spare users rocSOLVER's 2 GB, and run on every GPU. [`large`] ones use it if it is there.

mod kernels;
mod large;

use cuda_math_sys::cublas::*;
use zluda_common::{Out, entry};
use zluda_gemm::Session;
use zluda_gemm::structured::{Form, Structured};
use zluda_math::{Element, Error, Matrix, Members, Operation, Result, ensure, valid};

use crate::handle::Blas;
use crate::own::triangular;
use crate::word::{Int, Word};
use kernels::Batch;

/// The largest matrix that `matinv` takes.
const MOST_TO_INVERT: i64 = 32;

impl Blas {
    fn batch(&self, word: Word, Int(leading): Int, shape: [i64; 2], count: i64) -> Result<Batch> {
        Ok(Batch { matrix: self.locate(word.matrix(leading, 0)?, shape, count)?, shape, count })
    }

    /// This many integers for each member, or a null pointer.
    fn integers(&self, word: Word, length: i64, count: i64) -> Result<Matrix> {
        let matrix = Matrix::dense(Element::I32, word.address(), [length, 1]);
        if word.value == 0 {
            Ok(matrix)
        } else {
            matrix.located(&self.sessions.context, [length, 1], count)
        }
    }
}

/// As LAPACK does, reports the first condition that fails by the position of its parameter.
fn check(info: Option<Out<i32>>, conditions: &[(i32, bool)]) -> Result {
    let failed = conditions.iter().find(|(_, holds)| !holds);
    info.ok_or(Error::InvalidValue)?.set(failed.map_or(0, |(position, _)| -position));
    valid(failed.is_none())
}

#[entry(cublasSgetrfBatched, cublasDgetrfBatched, cublasCgetrfBatched, cublasZgetrfBatched)]
fn factor(
    blas: Blas,
    Int(n): Int,
    a: Word,
    lda: Int,
    pivots: Word,
    info: Word,
    Int(count): Int,
) -> Result {
    valid(n >= 0 && count >= 0 && (info.value != 0 || pivots.value == 0 || n == 0 || count == 0))?;
    let a = blas.batch(a, lda, [n, n], count)?;
    let (pivots, info) = (blas.integers(pivots, n, count)?, blas.integers(info, 1, count)?);
    if n == 0 {
        return Ok(());
    }
    // SAFETY: all have been found on the GPU.
    blas.submit(move |session| unsafe {
        let factor = if large::suits(session, a) { large::factor } else { kernels::factor };
        factor(session, a, pivots, info)
    })
}

#[entry(cublasSgetrsBatched, cublasDgetrsBatched, cublasCgetrsBatched, cublasZgetrsBatched)]
fn solve(
    blas: Blas,
    op: cublasOperation_t,
    Int(n): Int,
    Int(columns): Int,
    a: Word,
    lda: Int,
    pivots: Word,
    b: Word,
    ldb: Int,
    info: Option<Out<i32>>,
    Int(count): Int,
) -> Result {
    let (op, least) = (Operation::new(op), n.max(1));
    check(
        info,
        &[
            (1, op.is_ok()),
            (2, n >= 0),
            (3, columns >= 0),
            (5, lda.0 >= least),
            (8, ldb.0 >= least),
            (10, count >= 0),
        ],
    )?;
    if n == 0 || columns == 0 {
        return Ok(());
    }
    let (a, b) = (blas.batch(a, lda, [n, n], count)?, blas.batch(b, ldb, [n, columns], count)?);
    let (op, pivots) = (op?, blas.integers(pivots, n, count)?);
    // SAFETY: all have been found on the GPU.
    blas.submit(move |session| unsafe { substitute(session, op, a, pivots, b) })
}

/// Solves `op(A) X = B`, where `P A = L U`.
unsafe fn substitute(
    session: &Session,
    op: Operation,
    lu: Batch,
    pivots: Matrix,
    b: Batch,
) -> Result {
    let (matrix, is_plain) = (lu.matrix.after(op), op == Operation::None);
    // SAFETY: the caller vouches for the matrices.
    unsafe {
        if pivots.address != 0 && large::suits(session, lu) {
            return large::substitute(session, op, lu, pivots, b);
        }
        if is_plain {
            kernels::permute(session, pivots, true, b)?;
        }
        for is_lower in [true, false] {
            let form = if is_lower == is_plain { Form::Unit } else { Form::Plain };
            let a = Structured::triangle(matrix, is_lower, form);
            triangular::substitute(session, a, b.matrix.into(), b.shape, b.count)?;
        }
        if is_plain { Ok(()) } else { kernels::permute(session, pivots, false, b) }
    }
}

#[entry(cublasSgetriBatched, cublasDgetriBatched, cublasCgetriBatched, cublasZgetriBatched)]
fn invert_factored(
    blas: Blas,
    Int(n): Int,
    a: Word,
    lda: Int,
    pivots: Word,
    c: Word,
    ldc: Int,
    info: Word,
    Int(count): Int,
) -> Result {
    valid(n >= 0 && count >= 0 && (info.value != 0 || n == 0 || count == 0))?;
    let (a, c) = (blas.batch(a, lda, [n, n], count)?, blas.batch(c, ldc, [n, n], count)?);
    let (pivots, info) = (blas.integers(pivots, n, count)?, blas.integers(info, 1, count)?);
    if n == 0 {
        return Ok(());
    }
    // SAFETY: all have been found on the GPU.
    blas.submit(move |session| unsafe {
        kernels::find_zero(session, a, info)?;
        kernels::identity(session, c)?;
        substitute(session, Operation::None, a, pivots, c)
    })
}

#[entry(cublasSmatinvBatched, cublasDmatinvBatched, cublasCmatinvBatched, cublasZmatinvBatched)]
fn invert(
    blas: Blas,
    Int(n): Int,
    a: Word,
    lda: Int,
    c: Word,
    ldc: Int,
    info: Word,
    Int(count): Int,
) -> Result {
    valid((0..=MOST_TO_INVERT).contains(&n) && count >= 0)?;
    valid(info.value != 0 || n == 0 || count == 0)?;
    let (a, c) = (blas.batch(a, lda, [n, n], count)?, blas.batch(c, ldc, [n, n], count)?);
    let info = blas.integers(info, 1, count)?;
    if n == 0 {
        return Ok(());
    }
    blas.submit(move |session| {
        let lu = Batch { matrix: session.temporary_matrix(a.matrix.element, a.shape, count)?, ..a };
        let pivots = session.temporary_matrix(Element::I32, [n, 1], count)?;
        // SAFETY: the program's have been found on the GPU, and ours have room.
        unsafe {
            session.copy(a.matrix, lu.matrix, a.shape, count)?;
            kernels::factor(session, lu, pivots, info)?;
            kernels::identity(session, c)?;
            substitute(session, Operation::None, lu, pivots, c)
        }
    })
}

#[entry(cublasSgeqrfBatched, cublasDgeqrfBatched, cublasCgeqrfBatched, cublasZgeqrfBatched)]
fn factor_qr(
    blas: Blas,
    Int(m): Int,
    Int(n): Int,
    a: Word,
    lda: Int,
    taus: Word,
    info: Option<Out<i32>>,
    Int(count): Int,
) -> Result {
    check(info, &[(1, m >= 0), (2, n >= 0), (4, lda.0 >= m.max(1)), (7, count >= 0)])?;
    if m == 0 || n == 0 {
        return Ok(());
    }
    let (a, taus) =
        (blas.batch(a, lda, [m, n], count)?, blas.batch(taus, Int(m), [m.min(n), 1], count)?);
    let nothing = Batch { shape: [m, 0], ..a };
    // SAFETY: all have been found on the GPU.
    blas.submit(move |session| unsafe {
        if large::suits(session, a) {
            return session.copy(large::reflect(session, a)?, taus.matrix, taus.shape, count);
        }
        kernels::reflect(session, a, taus.matrix, nothing)
    })
}

#[entry(cublasSgelsBatched, cublasDgelsBatched, cublasCgelsBatched, cublasZgelsBatched)]
fn least_squares(
    blas: Blas,
    op: cublasOperation_t,
    Int(m): Int,
    Int(n): Int,
    Int(columns): Int,
    a: Word,
    lda: Int,
    c: Word,
    ldc: Int,
    info: Option<Out<i32>>,
    ranks: Word,
    Int(count): Int,
) -> Result {
    let (op, least) = (Operation::new(op), m.max(1));
    check(
        info,
        &[
            (1, op.is_ok()),
            (2, m >= 0),
            (3, n >= 0),
            (4, columns >= 0),
            (6, lda.0 >= least),
            (8, ldc.0 >= least),
            (11, count >= 0),
        ],
    )?;
    ensure(m >= n && op == Ok(Operation::None), Error::NotSupported)?;
    if n == 0 || columns == 0 {
        return Ok(());
    }
    let (a, c) = (blas.batch(a, lda, [m, n], count)?, blas.batch(c, ldc, [m, columns], count)?);
    let ranks = blas.integers(ranks, 1, count)?;
    let no_taus = Matrix::new(a.matrix.element, 0, 0, Members::Strided(0));
    let r = Structured::triangle(a.matrix, false, Form::Plain);
    // SAFETY: all have been found on the GPU.
    blas.submit(move |session| unsafe {
        match large::suits(session, a) {
            true => kernels::apply_reflections(session, a, large::reflect(session, a)?, c),
            false => kernels::reflect(session, a, no_taus, c),
        }?;
        kernels::find_zero(session, a, ranks)?;
        triangular::substitute(session, r, c.matrix.into(), [n, columns], count)
    })
}
