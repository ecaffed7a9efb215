//! LAPACK's auxiliary routines.

use std::convert::identity as same;

use zluda_gemm::structured::{Form, Structured};
use zluda_math::Operation;

use crate::prelude::*;

/// rocSOLVER's does its work when it is only asked about its workspace, so ours is a product.
#[rustfmt::skip]
#[entry(cusolverDnSlauum, cusolverDnDlauum, cusolverDnClauum, cusolverDnZlauum)]
fn lauum(
    handle: Handle, uplo: cublasFillMode_t, n: i32, a: Array, lda: i32, _work: Address, _: i32,
    info: Array,
) -> Result {
    let call = handle.call("uplo n A lda", info)?;
    let (fill, a) = (call.fill(uplo)?, call.square(n, a, lda)?);
    // `U Uᴴ` is `Lᴴ L`, where L is the adjoint of U.
    let is_lower = fill == rocblas_fill_lower;
    let view = if is_lower { Operation::None } else { Operation::ConjugateTranspose };
    let half = Structured::triangle(a.matrix().after(view), true, Form::Plain);
    call.submit(move |session, _| {
        let l = Dense::identity(session, a.element(), n)?;
        // SAFETY: the matrix has been located, and the temporaries have its shape.
        unsafe {
            a.copy_part(session, half, Structured::triangle(l.matrix(), true, Form::Plain))?;
            let product = l.times(session, Operation::ConjugateTranspose, l)?;
            a.copy_part(session, product.matrix().into(), half)
        }
    })
}

#[rustfmt::skip]
#[entry(cusolverDnSlaswp, cusolverDnDlaswp, cusolverDnClaswp, cusolverDnZlaswp)]
fn laswp(
    handle: Handle, n: i32, a: Array, lda: i32, first: i32, last: i32, pivots: Array, step: i32,
) -> Result {
    let call = handle.call_without_info()?;
    let a = call.general([last, n], a, lda)?;
    valid(first >= 1)?;
    if last < first || step == 0 {
        return Ok(());
    }
    let length = i64::from(first) + i64::from(last - first) * i64::from(step).abs();
    let pivots = call.vector(pivots, call.size("incx", length)?)?;
    // SAFETY: the arrays have been located, and the program vouches for the rows that it names.
    call.submit(move |session, _| unsafe {
        rocsolver!(session[a.element()].rocsolver_zlaswp(
            n, a.pointer(), lda, first, last, pivots.pointer(), step
        ))
    })
}

#[rustfmt::skip]
#[entry(cusolverDnXlarft)]
fn larft(
    handle: Handle, _: Address, direct: cusolverDirectMode_t, storev: cusolverStorevMode_t, n: i64,
    k: i64, of_v: Element, v: Address, ldv: i64, of_tau: Element, tau: Address, of_t: Element,
    t: Address, ldt: i64, compute: Element, _work: Address, _: usize, _host_work: Address, _: usize,
) -> Result {
    const DIRECTIONS: [(cusolverDirectMode_t, rocblas_direct); 2] = [
        (CUBLAS_DIRECT_FORWARD, rocblas_forward_direction),
        (CUBLAS_DIRECT_BACKWARD, rocblas_backward_direction),
    ];
    let call = handle.call_without_info()?;
    let direction = call.choice("direct", direct, &DIRECTIONS)?;
    valid(storev == CUBLAS_STOREV_COLUMNWISE && (1..=n).contains(&k) && compute == of_v)?;
    let [v, tau, t] = typed([(of_v, v), (of_tau, tau), (of_t, t)], [same; 3])?;
    let (v, t) = (call.general([n, k], v, ldv)?, call.square(k, t, ldt)?);
    let tau = call.vector(tau, t.rows)?;
    call.submit(move |session, _| {
        // rocSOLVER changes these while it works, and other streams may be reading them.
        let (v, tau) = (v.copied(session, of_v)?, tau.copied(session, of_v)?);
        // SAFETY: the arrays have been located.
        unsafe {
            rocsolver!(session[of_v].rocsolver_zlarft(
                direction, rocblas_column_wise, v.rows, v.columns, v.pointer(), v.leading,
                tau.pointer(), t.pointer(), t.leading
            ))
        }
    })
}
