//! Eigenvalues of Hermitian matrices.

use super::prelude::*;

/// `A V = B V diag(values)`, with `Vᴴ B V = I` and the values in ascending order.
#[track_caller]
fn check(case: Case, [a, b]: [&Matrix; 2], values: &[Number], vectors: &Matrix) {
    assert!(values.is_sorted_by_key(|it| it.re), "{values:?}");
    let (count, v) = (values.len(), corner(vectors, [case.n, values.len()]));
    case.same(&a.times(&v), &b.times(&v).times(&diagonal([count; 2], values)));
    case.same(&v.operated(2).times(b).times(&v), &identity(count));
}

pub unsafe fn ordinary(case: Case) {
    let (Case { kind, n, .. }, info) = (case, Info::new(2));
    let (order, long, real, unit) = (n as i32, n as i64, case.real(), identity(n));
    let settings = made(|out| unsafe { cusolverDnCreateSyevjInfo(out) });
    for method in 0..5 {
        let (uplo, count) = ([LOWER, UPPER][method % 2], if method < 3 { 1 } else { 2 });
        let matrices = Vec::from_iter((0..count).map(|_| case.hermitian()));
        let a =
            Stored::new(kind, &Vec::from_iter(matrices.iter().map(|it| triangle(it, uplo, NAN))));
        let w = case.reals(n * count);
        unsafe {
            if method == 0 {
                typed!(case, cusolverDnSsyevd cusolverDnDsyevd cusolverDnCheevd cusolverDnZheevd (
                    VECTORS, uplo, order, a.p(), a.ld, w.pointer(), work(), ROOM, info.0
                ));
            } else if method == 1 {
                wide!(case, cusolverDnXsyevd with (
                    null_mut(), VECTORS, uplo, long, kind, a.p(), a.wide_ld(), real, w.pointer(),
                    kind, work(), BYTES, host_work(), BYTES, info.0
                ));
            } else if method == 2 {
                typed!(case, cusolverDnSsyevj cusolverDnDsyevj cusolverDnCheevj cusolverDnZheevj (
                    VECTORS, uplo, order, a.p(), a.ld, w.pointer(), work(), ROOM, info.0, settings
                ));
            } else if method == 3 {
                typed!(case, cusolverDnSsyevjBatched cusolverDnDsyevjBatched
                    cusolverDnCheevjBatched cusolverDnZheevjBatched (
                    VECTORS, uplo, order, a.p(), a.ld, w.pointer(), work(), ROOM, info.0, settings,
                    2
                ));
            } else {
                wide!(case, cusolverDnXsyevBatched with (
                    null_mut(), VECTORS, uplo, long, kind, a.p(), a.wide_ld(), real, w.pointer(),
                    kind, work(), BYTES, host_work(), BYTES, info.0, 2
                ));
            }
        }
        info.expect(&[0, if count == 2 { 0 } else { 77 }]);
        if [2, 3].contains(&method) {
            let read = |residual, sweeps| unsafe {
                [
                    cusolverDnXsyevjGetResidual(case.handle, settings, residual),
                    cusolverDnXsyevjGetSweeps(case.handle, settings, sweeps),
                ]
            };
            case.expect_jacobi_report(count, &matrices[0], read);
        }
        for ((matrix, values), vectors) in matrices.iter().zip(w.read().chunks(n)).zip(a.members())
        {
            check(case, [matrix, &unit], values, &vectors);
        }
    }
    unsafe {
        done(cusolverDnXsyevjSetMaxSweeps(settings, 1));
        done(cusolverDnXsyevjSetTolerance(settings, 1e-7));
        done(cusolverDnXsyevjSetSortEig(settings, 0));
        done(cusolverDnDestroySyevjInfo(settings));
    }
}

pub unsafe fn generalised(case: Case) {
    const FIRST: cusolverEigType_t = CUSOLVER_EIG_TYPE_1;
    let (Case { kind, n, .. }, order, info) = (case, case.n as i32, Info::new(1));
    let settings = made(|out| unsafe { cusolverDnCreateSyevjInfo(out) });
    for (method, is_definite) in
        [(0, true), (1, true), (2, true), (3, true), (4, true), (0, false), (1, false)]
    {
        let (matrix, mut metric, mut found) = (case.hermitian(), case.definite(), order);
        if !is_definite {
            metric[[0, 0]] = -ONE;
        }
        let (a, b, w) = (case.store(&matrix), case.store(&metric), case.reals(n));
        unsafe {
            if method == 0 {
                typed!(case, cusolverDnSsygvd cusolverDnDsygvd cusolverDnChegvd cusolverDnZhegvd (
                    FIRST, VECTORS, LOWER, order, a.p(), a.ld, b.p(), b.ld, w.pointer(), work(),
                    ROOM, info.0
                ));
            } else if method == 1 {
                typed!(case, cusolverDnSsygvj cusolverDnDsygvj cusolverDnChegvj cusolverDnZhegvj (
                    FIRST, VECTORS, UPPER, order, a.p(), a.ld, b.p(), b.ld, w.pointer(), work(),
                    ROOM, info.0, settings
                ));
            } else if method == 2 {
                wide!(case, cusolverDnXsygvd with (
                    null_mut(), FIRST, VECTORS, UPPER, n as i64, kind, a.p(), a.wide_ld(), kind,
                    b.p(), b.wide_ld(), case.real(), w.pointer(), kind, work(), BYTES, host_work(),
                    BYTES, info.0
                ));
            } else if method == 4 {
                let (mut wide, long) = (0, n as i64);
                wide!(case, cusolverDnXsygvdx with (
                    null_mut(), FIRST, VECTORS, CUSOLVER_EIG_RANGE_I, UPPER, long, kind, a.p(),
                    a.wide_ld(), kind, b.p(), b.wide_ld(), host_work(), host_work(), 1, 1,
                    &mut wide, case.real(), w.pointer(), kind, work(), BYTES, host_work(), BYTES,
                    info.0
                ));
                assert_eq!(wide, 1);
                found = 1;
            } else {
                typed!(case, cusolverDnSsygvdx cusolverDnDsygvdx cusolverDnChegvdx
                    cusolverDnZhegvdx (
                    FIRST, VECTORS, CUSOLVER_EIG_RANGE_I, LOWER, order, a.p(), a.ld, b.p(), b.ld,
                    0.0, 0.0, order, order, &mut found, w.pointer(), work(), ROOM, info.0
                ));
                assert_eq!(found, 1);
            }
        }
        if is_definite {
            info.expect(&[0]);
            check(case, [&matrix, &metric], &w.read()[..found as usize], &a.read());
        } else {
            info.expect(&[[order + 1, 1][method]]);
        }
    }
}

/// `A B x = λ x` and `B A x = λ x`.
pub unsafe fn products(case: Case) {
    let (n, order, info) = (case.n, case.n as i32, Info::new(1));
    let settings = made(|out| unsafe { cusolverDnCreateSyevjInfo(out) });
    for form in [CUSOLVER_EIG_TYPE_2, CUSOLVER_EIG_TYPE_3] {
        let (matrix, metric, w) = (case.hermitian(), case.definite(), case.reals(n));
        let [a, b] = [&matrix, &metric].map(|it| case.store(&triangle(it, LOWER, NAN)));
        let product =
            if form == CUSOLVER_EIG_TYPE_2 { matrix.times(&metric) } else { metric.times(&matrix) };
        unsafe {
            typed!(case, cusolverDnSsygvj cusolverDnDsygvj cusolverDnChegvj cusolverDnZhegvj (
                form, VECTORS, LOWER, order, a.p(), a.ld, b.p(), b.ld, w.pointer(), work(), ROOM,
                info.0, settings
            ));
            case.expect_jacobi_report(1, &product, |residual, sweeps| {
                [
                    cusolverDnXsyevjGetResidual(case.handle, settings, residual),
                    cusolverDnXsyevjGetSweeps(case.handle, settings, sweeps),
                ]
            });
        }
        info.expect(&[0]);
        case.same(&product.times(&a.read()), &a.read().times(&diagonal([n; 2], &w.read())));
    }
}

pub unsafe fn selected(case: Case) {
    let (Case { kind, n, .. }, order, info) = (case, case.n as i32, Info::new(1));
    let (matrix, unit, all) = (case.hermitian(), identity(n), case.reals(n));
    let ([whole, a, b], [w, other]) =
        ([(); 3].map(|()| case.store(&matrix)), [n; 2].map(|n| case.reals(n)));
    let (mut found, mut wide) = (0, 0);
    unsafe {
        typed!(case, cusolverDnSsyevd cusolverDnDsyevd cusolverDnCheevd cusolverDnZheevd (
            VALUES, LOWER, order, whole.p(), whole.ld, all.pointer(), work(), ROOM, info.0
        ));
        typed!(case, cusolverDnSsyevdx cusolverDnDsyevdx cusolverDnCheevdx cusolverDnZheevdx (
            VECTORS, CUSOLVER_EIG_RANGE_V, LOWER, order, a.p(), a.ld, 0.0, 1e9, 0, 0, &mut found,
            w.pointer(), work(), ROOM, info.0
        ));
        let (by_index, first) = (CUSOLVER_EIG_RANGE_I, n as i64 / 2 + 1);
        wide!(case, cusolverDnXsyevdx with (
            null_mut(), VECTORS, by_index, UPPER, n as i64, kind, b.p(), b.wide_ld(), null_mut(),
            null_mut(), first, n as i64, &mut wide, case.real(), other.pointer(), kind, work(),
            BYTES, host_work(), BYTES, info.0
        ));
    }
    info.expect(&[0]);
    let all = all.read();
    let first_positive = all.partition_point(|it| it.re <= 0.0);
    for (first, found, values, vectors) in
        [(first_positive, found.into(), w, a), (n / 2, wide, other, b)]
    {
        let values = &values.read()[..found as usize];
        case.same_values(values, &all[first..]);
        check(case, [&matrix, &unit], values, &vectors.read());
    }
}
