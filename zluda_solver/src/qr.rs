//! QR factorisation, and its Q.

use std::convert::identity as same;

use crate::prelude::*;

fn factor(call: Call, a: Dense, tau: Array) -> Result {
    let tau = call.vector(tau, a.order())?;
    // SAFETY: the arrays have been located.
    call.submit(move |session, _| unsafe {
        rocsolver!(session[a.element()].rocsolver_zgeqrf(
            a.rows,
            a.columns,
            a.pointer(),
            a.leading,
            tau.pointer()
        ))
    })
}

#[rustfmt::skip]
#[entry(cusolverDnSgeqrf, cusolverDnDgeqrf, cusolverDnCgeqrf, cusolverDnZgeqrf)]
fn geqrf(
    handle: Handle, m: i32, n: i32, a: Array, lda: i32, tau: Array, _work: Address, _: i32,
    info: Array,
) -> Result {
    let call = handle.call("m n A lda", info)?;
    let a = call.general([m, n], a, lda)?;
    factor(call, a, tau)
}

#[rustfmt::skip]
#[entry(cusolverDnXgeqrf)]
fn geqrf_64(
    handle: Handle, _: Address, m: i64, n: i64, of_a: Element, a: Address, lda: i64,
    of_tau: Element, tau: Address, compute: Element, _work: Address, _: usize, _host_work: Address,
    _: usize, info: Array,
) -> Result {
    let call = handle.call("params m n dataTypeA A lda dataTypeTau tau computeType", info)?;
    call.require("computeType", compute == of_a)?;
    let [a, tau] = typed([(of_a, a), (of_tau, tau)], [same; 2])?;
    let a = call.general([m, n], a, lda)?;
    factor(call, a, tau)
}

#[rustfmt::skip]
#[entry(cusolverDnSorgqr, cusolverDnDorgqr, cusolverDnCungqr, cusolverDnZungqr)]
fn orgqr(
    handle: Handle, m: i32, n: i32, k: i32, a: Array, lda: i32, tau: Array, _work: Address, _: i32,
    info: Array,
) -> Result {
    let call = handle.call("m n k A lda", info)?;
    call.require("n", (0..=call.size("m", m)?).contains(&n))?;
    call.require("k", (0..=n).contains(&k))?;
    let (a, tau) = (call.general([m, n], a, lda)?, call.vector(tau, k)?);
    // SAFETY: the arrays have been located.
    call.submit(move |session, _| unsafe {
        rocsolver!(session[a.element()].rocsolver_zungqr(m, n, k, a.pointer(), lda, tau.pointer()))
    })
}

#[rustfmt::skip]
#[entry(cusolverDnSormqr, cusolverDnDormqr, cusolverDnCunmqr, cusolverDnZunmqr)]
fn ormqr(
    handle: Handle, side: cublasSideMode_t, trans: cublasOperation_t, m: i32, n: i32, k: i32,
    a: Array, lda: i32, tau: Array, c: Array, ldc: i32, _work: Address, _: i32, info: Array,
) -> Result {
    let call = handle.call("side trans m n k A lda tau C ldc", info)?;
    let (side, operation) = (call.side(side)?, call.adjoint(trans, a.element)?);
    let (m, n) = (call.size("m", m)?, call.size("n", n)?);
    let order = if side == rocblas_side_left { m } else { n };
    call.require("k", (0..=order).contains(&k))?;
    let (a, tau) = (call.matrix("lda", a, [order, k], lda)?, call.vector(tau, k)?);
    let c = call.matrix("ldc", c, [m, n], ldc)?;
    call.submit(move |session, _| {
        // rocSOLVER changes these while it works, and other streams may be reading them.
        let (a, tau) = (a.copied(session, a.element())?, tau.copied(session, a.element())?);
        // SAFETY: the arrays have been located.
        unsafe {
            rocsolver!(session[a.element()].rocsolver_zunmqr(
                side, operation, m, n, k, a.pointer(), a.leading, tau.pointer(), c.pointer(), ldc
            ))
        }
    })
}
