//! LU, Cholesky and symmetric indefinite factorisations, and their systems.

use super::prelude::*;

/// `L U`, with the exchanges undone.
pub fn product_of_lu(lu: &Matrix, pivots: &[usize]) -> Matrix {
    let order = lu.rows.min(lu.columns);
    let l = triangle(&corner(lu, [lu.rows, order]), LOWER, ZERO)
        .map(|[i, j], it| if i == j { ONE } else { it });
    let product = l.times(&triangle(&corner(lu, [order, lu.columns]), UPPER, ZERO));
    let mut rows = Vec::from_iter(0..lu.rows);
    pivots.iter().enumerate().rev().for_each(|(row, pivot)| rows.swap(row, pivot - 1));
    product.map(|[i, j], _| product[[rows[i], j]])
}

pub unsafe fn lu(case: Case) {
    let (Case { kind, n, .. }, info) = (case, Info::new(1));
    let (order, long) = (n as i32, n as i64);
    let (narrow, wide) = (allocate(4 * n), allocate(8 * n));
    unsafe {
        let tall = case.random([n + 3, n]);
        let a = case.store(&tall);
        typed!(case, cusolverDnSgetrf cusolverDnDgetrf cusolverDnCgetrf cusolverDnZgetrf (
            order + 3, order, a.p(), a.ld, work(), narrow as _, info.0
        ));
        info.expect(&[0]);
        let pivots = Vec::from_iter(read::<i32>(narrow, n).into_iter().map(|it| it as usize));
        case.same(&product_of_lu(&a.read(), &pivots), &tall);

        // The second has no pivots.
        for (matrix, has_pivots) in [(case.random([n, n]), true), (case.definite(), false)] {
            let (a, x) = (case.store(&matrix), case.random([n, 2]));
            let wide = if has_pivots { wide as _ } else { null_mut() };
            wide!(case, cusolverDnXgetrf with (
                null_mut(), long, long, kind, a.p(), a.wide_ld(), wide, kind, work(), BYTES,
                host_work(), BYTES, info.0
            ));
            info.expect(&[0]);
            let b = case.store(&matrix.operated(2).times(&x));
            wide!(case, cusolverDnXgetrs with (
                null_mut(), CUBLAS_OP_C, long, 2, kind, a.p(), a.wide_ld(), wide, kind, b.p(),
                b.wide_ld(), info.0
            ));
            info.expect(&[0]);
            case.same(&matrix.operated(2).times(&b.read()), &matrix.operated(2).times(&x));
        }

        let (matrix, sides) = (case.random([n, n]), case.random([n, 3]));
        let (a, b) = (case.store(&matrix), case.store(&sides));
        typed!(case, cusolverDnSgetrf cusolverDnDgetrf cusolverDnCgetrf cusolverDnZgetrf (
            order, order, a.p(), a.ld, work(), narrow as _, info.0
        ));
        typed!(case, cusolverDnSgetrs cusolverDnDgetrs cusolverDnCgetrs cusolverDnZgetrs (
            CUBLAS_OP_N, order, 3, a.p(), a.ld, narrow as _, b.p(), b.ld, info.0
        ));
        case.same(&matrix.times(&b.read()), &sides);

        let a = case.store(&matrix.map(|[_, j], it| if j == n / 2 { ZERO } else { it }));
        typed!(case, cusolverDnSgetrf cusolverDnDgetrf cusolverDnCgetrf cusolverDnZgetrf (
            order, order, a.p(), a.ld, work(), narrow as _, info.0
        ));
        info.expect(&[order / 2 + 1]);
    }
}

fn product_of_cholesky(factor: &Matrix, uplo: cublasFillMode_t) -> Matrix {
    let l = triangle(factor, uplo, ZERO).operated(if uplo == LOWER { 0 } else { 2 });
    l.times(&l.operated(2))
}

pub unsafe fn cholesky(case: Case) {
    let (Case { kind, n, .. }, info) = (case, Info::new(1));
    let (order, long) = (n as i32, n as i64);
    for uplo in [LOWER, UPPER] {
        let (matrix, sides) = (case.definite(), case.random([n, 2]));
        let [a, other] = [(); 2].map(|()| case.store(&triangle(&matrix, uplo, NAN)));
        let [b, c] = [(); 2].map(|()| case.store(&sides));
        unsafe {
            typed!(case, cusolverDnSpotrf cusolverDnDpotrf cusolverDnCpotrf cusolverDnZpotrf (
                uplo, order, a.p(), a.ld, work(), ROOM, info.0
            ));
            info.expect(&[0]);
            case.same(&product_of_cholesky(&a.read(), uplo), &matrix);
            typed!(case, cusolverDnSpotrs cusolverDnDpotrs cusolverDnCpotrs cusolverDnZpotrs (
                uplo, order, 2, a.p(), a.ld, b.p(), b.ld, info.0
            ));
            case.same(&matrix.times(&b.read()), &sides);
            typed!(case, cusolverDnSpotri cusolverDnDpotri cusolverDnCpotri cusolverDnZpotri (
                uplo, order, a.p(), a.ld, work(), ROOM, info.0
            ));
            let half = triangle(&a.read(), uplo, ZERO);
            let inverse = half.map(|[i, j], it| if i == j { it } else { it + half[[j, i]].conj() });
            case.same(&matrix.times(&inverse), &identity(n));

            let (p, ld) = (other.p(), other.wide_ld());
            wide!(case, cusolverDnXpotrf with (
                null_mut(), uplo, long, kind, p, ld, kind, work(), BYTES, host_work(), BYTES, info.0
            ));
            wide!(case, cusolverDnXpotrs with (
                null_mut(), uplo, long, 2, kind, p, ld, kind, c.p(), c.wide_ld(), info.0
            ));
            case.same(&matrix.times(&c.read()), &sides);
            let factor = triangle(&other.read(), uplo, ZERO);
            wide!(case, cusolverDnXtrtri with (
                uplo, CUBLAS_DIAG_NON_UNIT, long, kind, p, ld, work(), BYTES, host_work(), BYTES,
                info.0
            ));
            info.expect(&[0]);
            case.same(&triangle(&other.read(), uplo, ZERO).times(&factor), &identity(n));
        }
    }
}

pub unsafe fn cholesky_batched(case: Case) {
    let (n, order, info) = (case.n, case.n as i32, Info::new(3));
    let mut matrices = [(); 3].map(|()| case.definite());
    matrices[2][[n - 1, n - 1]] = -ONE;
    let sides = [(); 2].map(|()| case.random([n, 1]));
    let (a, b) =
        (matrices.each_ref().map(|it| case.store(it)), sides.each_ref().map(|it| case.store(it)));
    let list = |all: &[Stored]| upload(&Vec::from_iter(all.iter().map(|it| it.p::<u8>())));
    unsafe {
        typed!(case, cusolverDnSpotrfBatched cusolverDnDpotrfBatched cusolverDnCpotrfBatched
            cusolverDnZpotrfBatched (
            LOWER, order, list(&a) as _, a[0].ld, info.0, 3
        ));
        info.expect(&[0, 0, order]);
        typed!(case, cusolverDnSpotrsBatched cusolverDnDpotrsBatched cusolverDnCpotrsBatched
            cusolverDnZpotrsBatched (
            LOWER, order, 1, list(&a) as _, a[0].ld, list(&b) as _, b[0].ld, info.0, 2
        ));
        info.expect(&[0, 77, 77]);
    }
    (0..2).for_each(|at| case.same(&matrices[at].times(&b[at].read()), &sides[at]));
}

pub unsafe fn indefinite(case: Case) {
    let (Case { kind, n, .. }, info) = (case, Info::new(1));
    for (uplo, has_pivots) in [(LOWER, true), (UPPER, true), (LOWER, false), (UPPER, false)] {
        // A small diagonal makes for pivots of 2 by 2.
        let half = case.random([n, n]).map(|[i, j], it| match i == j {
            true if !has_pivots => it + [16.0, -16.0][i % 2] * n as f64,
            true if i % 3 > 0 => it / 64.0,
            _ => it,
        });
        let (matrix, sides) = (half.combined([ONE; 2], &half.operated(1)), case.random([n, 2]));
        let (a, b) = (case.store(&triangle(&matrix, uplo, NAN)), case.store(&sides));
        let (narrow, mut pivots) = (if has_pivots { allocate(4 * n) } else { 0 }, 0);
        unsafe {
            typed!(case, cusolverDnSsytrf cusolverDnDsytrf cusolverDnCsytrf cusolverDnZsytrf (
                uplo, n as i32, a.p(), a.ld, narrow as _, work(), ROOM, info.0
            ));
            info.expect(&[0]);
            if has_pivots {
                let wide = Vec::from_iter(read::<i32>(narrow, n).into_iter().map(i64::from));
                assert!(n < 20 || wide.iter().any(|it| *it < 0) && wide.iter().any(|it| *it > 0));
                pivots = upload(&wide);
            }
            wide!(case, cusolverDnXsytrs with (
                uplo, n as i64, 2, kind, a.p(), a.wide_ld(), pivots as _, kind, b.p(), b.wide_ld(),
                work(), BYTES, host_work(), BYTES, info.0
            ));
            case.same(&matrix.times(&b.read()), &sides);
            if has_pivots {
                typed!(case, cusolverDnSsytri cusolverDnDsytri cusolverDnCsytri cusolverDnZsytri (
                    uplo, n as i32, a.p(), a.ld, narrow as _, work(), ROOM, info.0
                ));
                info.expect(&[0]);
                let half = triangle(&a.read(), uplo, ZERO);
                let inverse = half.map(|[i, j], it| if i == j { it } else { it + half[[j, i]] });
                case.same(&matrix.times(&inverse), &identity(n));
            }
        }
    }
}

pub unsafe fn auxiliary(case: Case) {
    let (n, order, info) = (case.n, case.n as i32, Info::new(1));
    for uplo in [LOWER, UPPER] {
        let factor = case.hermitian();
        let a = case.store(&factor);
        unsafe {
            typed!(case, cusolverDnSlauum cusolverDnDlauum cusolverDnClauum cusolverDnZlauum (
                uplo, order, a.p(), a.ld, work(), ROOM, info.0
            ));
        }
        info.expect(&[0]);
        let l = triangle(&factor, LOWER, ZERO);
        let product = l.operated(2).times(&l);
        case.same(&triangle(&a.read(), uplo, ZERO), &triangle(&product, uplo, ZERO));
    }
    for step in [1, -1] {
        let (matrix, mut rows) = (case.random([n + 2, 3]), Vec::from_iter(0..n + 2));
        let (a, pivots) = (case.store(&matrix), [(); 72].map(|()| fastrand::i32(1..order + 3)));
        unsafe {
            typed!(case, cusolverDnSlaswp cusolverDnDlaswp cusolverDnClaswp cusolverDnZlaswp (
                3, a.p(), a.ld, 2, order + 1, upload(&pivots) as _, step
            ));
        }
        for row in (1..=n).map(|at| if step > 0 { at } else { n + 1 - at }) {
            rows.swap(row, pivots[row] as usize - 1);
        }
        case.same(&a.read(), &matrix.map(|[i, j], _| matrix[[rows[i], j]]));
    }
}
