//! QR, and the reductions to bidiagonal and tridiagonal form.

use super::prelude::*;

const LEFT: cublasSideMode_t = CUBLAS_SIDE_LEFT;
const RIGHT: cublasSideMode_t = CUBLAS_SIDE_RIGHT;

pub unsafe fn qr(case: Case) {
    let (Case { kind, n, .. }, info) = (case, Info::new(1));
    let (m, rows, order) = (n + 2, n as i32 + 2, n as i32);
    let matrix = case.random([m, n]);
    let ([a, other, c], [tau, other_tau]) =
        ([(); 3].map(|()| case.store(&matrix)), [n; 2].map(|n| case.vector(n)));
    unsafe {
        typed!(case, cusolverDnSgeqrf cusolverDnDgeqrf cusolverDnCgeqrf cusolverDnZgeqrf (
            rows, order, a.p(), a.ld, tau.pointer(), work(), ROOM, info.0
        ));
        info.expect(&[0]);
        wide!(case, cusolverDnXgeqrf with (
            null_mut(), m as i64, n as i64, kind, other.p(), other.wide_ld(), kind,
            other_tau.pointer(), kind, work(), BYTES, host_work(), BYTES, info.0
        ));
        case.same(&other.read(), &a.read());
        let r = triangle(&a.read(), UPPER, ZERO);

        typed!(case, cusolverDnSormqr cusolverDnDormqr cusolverDnCunmqr cusolverDnZunmqr (
            LEFT, case.adjoint(), rows, order, order, a.p(), a.ld, tau.pointer(), c.p(), c.ld,
            work(), ROOM, info.0
        ));
        case.same(&c.read(), &r);
        let c = case.store(&matrix.operated(2));
        typed!(case, cusolverDnSormqr cusolverDnDormqr cusolverDnCunmqr cusolverDnZunmqr (
            RIGHT, CUBLAS_OP_N, order, rows, order, a.p(), a.ld, tau.pointer(), c.p(), c.ld, work(),
            ROOM, info.0
        ));
        case.same(&c.read(), &r.operated(2));

        typed!(case, cusolverDnSorgqr cusolverDnDorgqr cusolverDnCungqr cusolverDnZungqr (
            rows, order, order, a.p(), a.ld, other_tau.pointer(), work(), ROOM, info.0
        ));
        info.expect(&[0]);
        case.orthonormal(&a.read());
        case.same(&a.read().times(&corner(&r, [n, n])), &matrix);
    }
}

/// `I - V T Vᴴ` is the product of the reflections.
pub unsafe fn block_reflection(case: Case) {
    let (Case { kind, n, .. }, m) = (case, case.n + 2);
    for (direction, uplo) in [(CUBLAS_DIRECT_FORWARD, UPPER), (CUBLAS_DIRECT_BACKWARD, LOWER)] {
        let v = case.random([m, n]).map(|[i, j], it| {
            let [inner, outer] = if uplo == UPPER { [j, i] } else { [i, j + 2] };
            if inner < outer { it / m as f64 } else { ONE * f64::from(inner == outer) }
        });
        let (stored, taus, t) = (case.store(&v), case.random([n, 1]), case.room([n, n], 1));
        let taus = Buffer::new(kind, &taus.map(|_, it| it / 8.0).values);
        unsafe {
            wide!(case, cusolverDnXlarft with (
                null_mut(), direction, CUBLAS_STOREV_COLUMNWISE, m as i64, n as i64, kind,
                stored.p(), stored.wide_ld(), kind, taus.pointer(), kind, t.p(), t.wide_ld(), kind,
                work(), BYTES, host_work(), BYTES
            ));
        }
        let (mut product, taus) = (identity(m), taus.read());
        for j in (0..n).map(|at| if uplo == UPPER { at } else { n - 1 - at }) {
            let u = Matrix::new([m, 1], |[i, _]| v[[i, j]]);
            product = product.combined([ONE, -taus[j]], &product.times(&u).times(&u.operated(2)));
        }
        let block = v.times(&triangle(&t.read(), uplo, ZERO)).times(&v.operated(2));
        case.same(&identity(m).combined([ONE, -ONE], &block), &product);
    }
}

/// With `d` on the diagonal, `e` above it, and `below` times `e` below.
fn banded(d: Buffer, e: Buffer, below: f64) -> Matrix {
    let (d, e) = (d.read(), e.read());
    diagonal([d.len(); 2], &d).map(|[i, j], it| match j as isize - i as isize {
        1 => e[i],
        -1 => e[j] * below,
        _ => it,
    })
}

pub unsafe fn bidiagonal(case: Case) {
    let (n, rows, order, info) = (case.n, case.n as i32 + 2, case.n as i32, Info::new(1));
    let matrix = case.random([n + 2, n]);
    let (q, d, e) = (case.store(&matrix), case.reals(n), case.reals(n - 1));
    let [tauq, taup] = [n; 2].map(|n| case.vector(n));
    unsafe {
        typed!(case, cusolverDnSgebrd cusolverDnDgebrd cusolverDnCgebrd cusolverDnZgebrd (
            rows, order, q.p(), q.ld, d.pointer(), e.pointer(), tauq.pointer(), taup.pointer(),
            work(), ROOM, info.0
        ));
        let ph = case.store(&corner(&q.read(), [n, n]));
        typed!(case, cusolverDnSorgbr cusolverDnDorgbr cusolverDnCungbr cusolverDnZungbr (
            LEFT, rows, order, order, q.p(), q.ld, tauq.pointer(), work(), ROOM, info.0
        ));
        typed!(case, cusolverDnSorgbr cusolverDnDorgbr cusolverDnCungbr cusolverDnZungbr (
            RIGHT, order, order, rows, ph.p(), ph.ld, taup.pointer(), work(), ROOM, info.0
        ));
        info.expect(&[0]);
        case.same(&q.read().times(&banded(d, e, 0.0)).times(&ph.read()), &matrix);
    }
}

pub unsafe fn tridiagonal(case: Case) {
    let (n, order, info) = (case.n, case.n as i32, Info::new(1));
    for uplo in [LOWER, UPPER] {
        let (matrix, c) = (case.hermitian(), case.store(&identity(n)));
        let (a, d, e, tau) =
            (case.store(&matrix), case.reals(n), case.reals(n - 1), case.vector(n - 1));
        unsafe {
            typed!(case, cusolverDnSsytrd cusolverDnDsytrd cusolverDnChetrd cusolverDnZhetrd (
                uplo, order, a.p(), a.ld, d.pointer(), e.pointer(), tau.pointer(), work(), ROOM,
                info.0
            ));
            typed!(case, cusolverDnSormtr cusolverDnDormtr cusolverDnCunmtr cusolverDnZunmtr (
                LEFT, uplo, CUBLAS_OP_N, order, order, a.p(), a.ld, tau.pointer(), c.p(), c.ld,
                work(), ROOM, info.0
            ));
            typed!(case, cusolverDnSorgtr cusolverDnDorgtr cusolverDnCungtr cusolverDnZungtr (
                uplo, order, a.p(), a.ld, tau.pointer(), work(), ROOM, info.0
            ));
        }
        info.expect(&[0]);
        let q = a.read();
        case.same(&c.read(), &q);
        case.same(&q.times(&banded(d, e, 1.0)).times(&q.operated(2)), &matrix);
    }
}
