//! Singular value decompositions.

use super::prelude::*;

/// `A V = U diag(values)` and `Aᴴ U = V diag(values)`, for the leading vectors.
#[track_caller]
fn check(case: Case, a: &Matrix, values: &[Number], [u, v]: [&Matrix; 2]) {
    assert!(values.is_sorted_by_key(|it| -it.re) && values.iter().all(|it| it.re >= 0.0));
    [u, v].into_iter().for_each(|it| case.orthonormal(it));
    let (sigma, [u, v]) =
        (diagonal([values.len(); 2], values), [u, v].map(|it| corner(it, [it.rows, values.len()])));
    case.same(&a.times(&v), &u.times(&sigma));
    case.same(&a.operated(2).times(&u), &v.times(&sigma));
}

pub unsafe fn by_letters(case: Case) {
    let (Case { kind, n, .. }, info) = (case, Info::new(1));
    let (m, order, matrix) = (n + 2, n as i32, case.random([n + 2, n]));
    let (a, s, u, vh) =
        (case.store(&matrix), case.reals(n), case.room([m, m], 1), case.room([n, n], 1));
    let (all, over, none) = (b'A' as _, b'O' as _, b'N' as _);
    unsafe {
        typed!(case, cusolverDnSgesvd cusolverDnDgesvd cusolverDnCgesvd cusolverDnZgesvd (
            all, all, order + 2, order, a.p(), a.ld, s.pointer(), u.p(), u.ld, vh.p(), vh.ld,
            work(), ROOM, case.reals(n - 1).pointer(), info.0
        ));
        info.expect(&[0]);
        check(case, &matrix, &s.read(), [&u.read(), &vh.read().operated(2)]);

        let (a, vh) = (case.store(&matrix), case.room([n, n], 1));
        wide!(case, cusolverDnXgesvd with (
            null_mut(), over, b'S' as _, m as i64, n as i64, kind, a.p(), a.wide_ld(), case.real(),
            s.pointer(), kind, null_mut(), 1, kind, vh.p(), vh.wide_ld(), kind, work(), BYTES,
            host_work(), BYTES, info.0
        ));
        check(case, &matrix, &s.read(), [&a.read(), &vh.read().operated(2)]);

        let (a, alone) = (case.store(&matrix), case.reals(n));
        typed!(case, cusolverDnSgesvd cusolverDnDgesvd cusolverDnCgesvd cusolverDnZgesvd (
            none, none, order + 2, order, a.p(), a.ld, alone.pointer(), null_mut(), 1, null_mut(),
            1, work(), ROOM, null_mut(), info.0
        ));
        case.same(&diagonal([n, n], &alone.read()), &diagonal([n, n], &s.read()));
    }
}

pub unsafe fn other_methods(case: Case) {
    let (Case { kind, n, .. }, info, real) = (case, Info::new(2), case.real());
    let settings = made(|out| unsafe { cusolverDnCreateGesvdjInfo(out) });
    let (long, rank) = (n + 2, n.div_ceil(2));
    // The rows, the columns, the vectors in U and in V, the values, and the members.
    let problems = [
        [n, long, n, n, n, 1],
        [long, n, long, n, n, 2],
        [n, long, n, long, n, 1],
        [long, n, rank, rank, rank, 1],
        [long, n, rank, rank, rank, 2],
    ];
    for (method, [rows, columns, left, right, values, count]) in problems.into_iter().enumerate() {
        // A repeated row or column makes the last value zero, which squaring would lose.
        let singular =
            |it: Matrix| it.map(|at, _| it[at.map(|index| if index + 1 >= n { 0 } else { index })]);
        let matrices = Vec::from_iter((0..count).map(|_| singular(case.random([rows, columns]))));
        let (a, s) = (Stored::new(kind, &matrices), case.reals(values * count));
        let (u, v) = (case.room([rows, left], count), case.room([columns, right], count));
        let (m, k, mut residuals) = (rows as i32, columns as i32, [9.0; 2]);
        unsafe {
            if method == 0 {
                done(cusolverDnXgesvdjSetTolerance(settings, 1e-7));
                done(cusolverDnXgesvdjSetMaxSweeps(settings, 400));
                done(cusolverDnXgesvdjSetSortEig(settings, 1));
                typed!(case, cusolverDnSgesvdj cusolverDnDgesvdj cusolverDnCgesvdj
                    cusolverDnZgesvdj (
                    VECTORS, 1, m, k, a.p(), a.ld, s.pointer(), u.p(), u.ld, v.p(), v.ld, work(),
                    ROOM, info.0, settings
                ));
            } else if method == 1 {
                typed!(case, cusolverDnSgesvdjBatched cusolverDnDgesvdjBatched
                    cusolverDnCgesvdjBatched cusolverDnZgesvdjBatched (
                    VECTORS, m, k, a.p(), a.ld, s.pointer(), u.p(), u.ld, v.p(), v.ld, work(), ROOM,
                    info.0, settings, 2
                ));
            } else if method == 2 {
                wide!(case, cusolverDnXgesvdp with (
                    null_mut(), VECTORS, 0, m.into(), k.into(), kind, a.p(), a.wide_ld(), real,
                    s.pointer(), kind, u.p(), u.wide_ld(), kind, v.p(), v.wide_ld(), kind, work(),
                    BYTES, host_work(), BYTES, info.0, ignored()
                ));
            } else if method == 3 {
                wide!(case, cusolverDnXgesvdr with (
                    null_mut(), b'S' as _, b'S' as _, m.into(), k.into(), rank as i64, 0, 2, kind,
                    a.p(), a.wide_ld(), real, s.pointer(), kind, u.p(), u.wide_ld(), kind, v.p(),
                    v.wide_ld(), kind, work(), BYTES, host_work(), BYTES, info.0
                ));
            } else {
                typed!(case, cusolverDnSgesvdaStridedBatched cusolverDnDgesvdaStridedBatched
                    cusolverDnCgesvdaStridedBatched cusolverDnZgesvdaStridedBatched (
                    VECTORS, rank as i32, m, k, a.p(), a.ld, a.stride(), s.pointer(), rank as i64,
                    u.p(), u.ld, u.stride(), v.p(), v.ld, v.stride(), work(), ROOM, info.0,
                    residuals.as_mut_ptr(), 2
                ));
                assert!(residuals.iter().all(|it| *it < 1e-3), "{residuals:?}");
            }
        }
        info.expect(&[0, if count == 2 { 0 } else { 77 }]);
        if method < 2 {
            case.expect_jacobi_report(count, &matrices[0], |residual, sweeps| unsafe {
                [
                    cusolverDnXgesvdjGetResidual(case.handle, settings, residual),
                    cusolverDnXgesvdjGetSweeps(case.handle, settings, sweeps),
                ]
            });
        }
        let (s, u, v) = (s.read(), u.members(), v.members());
        for (at, matrix) in matrices.iter().enumerate() {
            check(case, matrix, &s[at * values..][..values], [&u[at], &v[at]]);
        }
    }
    done(unsafe { cusolverDnDestroyGesvdjInfo(settings) });
}
