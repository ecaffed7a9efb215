//! LU factorisation, and general linear systems.

use std::convert::identity as same;

use zluda_math::Operation;

use crate::prelude::*;

/// Without pivots, no rows are exchanged.
fn factor(call: Call, a: Dense, pivots: Array) -> Result {
    let pivots = call.optional_vector(pivots, a.order())?;
    // SAFETY: the arrays have been located.
    call.submit(move |session, info| unsafe {
        let Dense { rows, columns, leading, .. } = a;
        let Some(pivots) = pivots else {
            return rocsolver!(session[a.element()].rocsolver_zgetrf_npvt(
                rows,
                columns,
                a.pointer(),
                leading,
                info.pointer()
            ));
        };
        let narrow = Dense::temporary(session, Element::I32, [a.order(), 1], 1)?;
        rocsolver!(session[a.element()].rocsolver_zgetrf(
            rows,
            columns,
            a.pointer(),
            leading,
            narrow.pointer(),
            info.pointer()
        ))?;
        pivots.fill_from(session, narrow)
    })
}

#[rustfmt::skip]
#[entry(cusolverDnSgetrf, cusolverDnDgetrf, cusolverDnCgetrf, cusolverDnZgetrf)]
fn getrf(
    handle: Handle, m: i32, n: i32, a: Array, lda: i32, _work: Address, pivots: Array, info: Array,
) -> Result {
    let call = handle.call("m n A lda", info)?;
    let a = call.general([m, n], a, lda)?;
    factor(call, a, pivots)
}

#[rustfmt::skip]
#[entry(cusolverDnXgetrf)]
fn getrf_64(
    handle: Handle, _: Address, m: i64, n: i64, of_a: Element, a: Address, lda: i64, pivots: Array,
    compute: Element, _work: Address, _: usize, _host_work: Address, _: usize, info: Array,
) -> Result {
    let call = handle.call("params m n dataTypeA A lda ipiv computeType", info)?;
    call.require("computeType", compute == of_a)?;
    let a = call.general([m, n], typed([(of_a, a)], [same])?[0], lda)?;
    factor(call, a, pivots)
}

fn solve(
    call: Call,
    trans: cublasOperation_t,
    [n, nrhs, lda, ldb]: [i64; 4],
    [a, b]: [Array; 2],
    pivots: Array,
) -> Result {
    call.require("trans", Operation::new(trans).is_ok())?;
    let (operation, a) = (Operation::new(trans)?.rocblas(), call.square(n, a, lda)?);
    let (b, pivots) = (call.right_sides(&a, nrhs, b, ldb)?, call.optional_vector(pivots, a.rows)?);
    call.submit(move |session, _| {
        let narrow = Dense::temporary(session, Element::I32, [a.rows, 1], 1)?;
        match pivots {
            Some(pivots) => narrow.fill_from(session, pivots),
            None => narrow.count_from(session, 1, 1),
        }?;
        // SAFETY: the arrays have been located.
        unsafe {
            rocsolver!(session[a.element()].rocsolver_zgetrs(
                operation,
                a.rows,
                b.columns,
                a.pointer(),
                a.leading,
                narrow.pointer(),
                b.pointer(),
                b.leading
            ))
        }
    })
}

#[rustfmt::skip]
#[entry(cusolverDnSgetrs, cusolverDnDgetrs, cusolverDnCgetrs, cusolverDnZgetrs)]
fn getrs(
    handle: Handle, trans: cublasOperation_t, n: i32, nrhs: i32, a: Array, lda: i32, pivots: Array,
    b: Array, ldb: i32, info: Array,
) -> Result {
    let call = handle.call("trans n nrhs A lda ipiv B ldb", info)?;
    solve(call, trans, [n, nrhs, lda, ldb].map(i64::from), [a, b], pivots)
}

#[rustfmt::skip]
#[entry(cusolverDnXgetrs)]
fn getrs_64(
    handle: Handle, _: Address, trans: cublasOperation_t, n: i64, nrhs: i64, of_a: Element,
    a: Address, lda: i64, pivots: Array, of_b: Element, b: Address, ldb: i64, info: Array,
) -> Result {
    let call = handle.call("params trans n nrhs dataTypeA A lda ipiv dataTypeB B ldb", info)?;
    solve(call, trans, [n, nrhs, lda, ldb], typed([(of_a, a), (of_b, b)], [same; 2])?, pivots)
}
