//! cuBLAS's batched solvers, at a size that they give to rocSOLVER.

use super::factors::product_of_lu;
use super::prelude::*;
use crate::blas::prelude::{self as blas, Outcome as _};

const ORDER: usize = 130;

macro_rules! blas {
    ($case:ident, $s:ident $z:ident ($($argument:expr),* $(,)?)) => {
        match $case.kind {
            CUDA_R_32F => blas::$s($($argument),*),
            _ => blas::$z($($argument),*),
        }
        .is(CUBLAS_STATUS_SUCCESS)
    };
}

/// Two matrices, and the list of their addresses.
fn pair(case: Case, matrices: &[Matrix; 2]) -> ([Stored; 2], CUdeviceptr) {
    let stored = matrices.each_ref().map(|it| case.store(it));
    (stored, upload(&stored.map(|it| it.p::<u8>())))
}

/// The calls are queued behind a closed gate, so none of them can wait.
unsafe fn check(case: Case) {
    let (n, order, tall_rows) = (ORDER, ORDER as i32, ORDER as i32 + 3);
    let heavy = |it: Matrix| it.combined([ONE, ONE * 1024.0], &identity(n));
    let plain = [(); 2].map(|()| heavy(case.random([n, n])));
    let shifted = plain.each_ref().map(|it| it.map(|[i, j], _| it[[(i + 3) % n, j]]));
    let [tall, sides, long_sides] =
        [[n + 3, n], [n, 2], [n + 3, 9]].map(|shape| [(); 2].map(|()| case.random(shape)));
    let [unpivoted, lu, inverse, x, qr, fitted, y] =
        [&plain, &shifted, &plain, &sides, &tall, &tall, &long_sides].map(|it| pair(case, it));
    let (taus, pivots) = ([n; 2].map(|n| case.vector(n)), allocate(8 * n));
    let tau_list = upload(&taus.map(|it| it.address));
    let (infos, mut info) = ([(); 3].map(|()| Info::new(2)), 77);
    let (handle, own, ld, long_ld) = (blas::handle(), stream(), order + 1, tall_rows + 1);
    unsafe {
        blas::cublasSetStream_v2(handle, own).is(CUBLAS_STATUS_SUCCESS);
        let gate = Gate::close(own);
        blas!(case, cublasSgetrfBatched cublasZgetrfBatched (
            handle, order, unpivoted.1 as _, ld, null_mut(), null_mut(), 2
        ));
        blas!(case, cublasSgetrfBatched cublasZgetrfBatched (
            handle, order, lu.1 as _, ld, pivots as _, infos[0].0, 2
        ));
        blas!(case, cublasSgetrsBatched cublasZgetrsBatched (
            handle, CUBLAS_OP_C, order, 2, lu.1 as _, ld, pivots as _, x.1 as _, ld, &mut info, 2
        ));
        blas!(case, cublasSgetriBatched cublasZgetriBatched (
            handle, order, lu.1 as _, ld, pivots as _, inverse.1 as _, ld, infos[1].0, 2
        ));
        blas!(case, cublasSgeqrfBatched cublasZgeqrfBatched (
            handle, tall_rows, order, qr.1 as _, long_ld, tau_list as _, &mut info, 2
        ));
        blas!(case, cublasSgelsBatched cublasZgelsBatched (
            handle, CUBLAS_OP_N, tall_rows, order, 9, fitted.1 as _, long_ld, y.1 as _, long_ld,
            &mut info, infos[2].0, 2
        ));
        drop(gate);
        assert_eq!(cuStreamSynchronize(own), CUDA_SUCCESS);
    }
    infos.iter().for_each(|it| it.expect(&[0, 0]));
    let pivots = Vec::from_iter(read::<i32>(pivots, 2 * n).into_iter().map(|it| it as usize));
    for at in 0..2 {
        case.same(&product_of_lu(&unpivoted.0[at].read(), &[]), &plain[at]);
        case.same(&product_of_lu(&lu.0[at].read(), &pivots[at * n..][..n]), &shifted[at]);
        case.same(&shifted[at].operated(2).times(&x.0[at].read()), &sides[at]);
        case.same(&shifted[at].times(&inverse.0[at].read().times(&sides[at])), &sides[at]);
        let (adjoint, solution) = (tall[at].operated(2), corner(&y.0[at].read(), [n, 9]));
        case.same(&adjoint.times(&tall[at].times(&solution)), &adjoint.times(&long_sides[at]));

        let (q, r) = (qr.0[at], triangle(&corner(&qr.0[at].read(), [n, n]), UPPER, ZERO));
        unsafe {
            typed!(case, cusolverDnSorgqr cusolverDnDorgqr cusolverDnCungqr cusolverDnZungqr (
                tall_rows, order, order, q.p(), q.ld, taus[at].pointer(), work(), ROOM, infos[0].0
            ));
        }
        case.same(&q.read().times(&r.times(&sides[at])), &tall[at].times(&sides[at]));
    }
}

#[test]
#[ignore = "part of `cargo xtask accept solver`"]
fn large_matrices_are_solved_without_waiting() {
    with_handle(|handle| {
        for kind in [CUDA_R_32F, CUDA_C_64F] {
            fastrand::seed(0);
            unsafe { check(Case { handle, kind, n: ORDER }) };
        }
    });
}
