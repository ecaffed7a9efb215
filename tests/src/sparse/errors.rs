use zluda_devkit::cuda_math::wheel_libraries;

use super::prelude::*;

const F32: cudaDataType = CUDA_R_32F;
const I32: cusparseIndexType_t = CUSPARSE_INDEX_32I;
const BASE: cusparseIndexBase_t = CUSPARSE_INDEX_BASE_ZERO;
const SPMV: cusparseSpMVAlg_t = CUSPARSE_SPMV_ALG_DEFAULT;

#[track_caller]
fn all_give(expected: cusparseStatus_t, statuses: &[cusparseStatus_t]) {
    assert_eq!(statuses, vec![expected; statuses.len()]);
}

/// None of these reaches the GPU, so NVIDIA's library can answer them too.
unsafe fn check_statuses(h: cusparseHandle_t) {
    let (p, one, null) = (allocate(256) as *mut c_void, scalar(CUDA_C_64F, ONE, false), null_mut());
    unsafe {
        let csr = |m, n| made(|out| cusparseCreateCsr(out, m, n, 2, p, p, p, I32, I32, BASE, F32));
        let dense =
            |m, n| made(|out| cusparseCreateDnMat(out, m, n, m, p, F32, CUSPARSE_ORDER_COL));
        let vector = |length, kind| made(|out| cusparseCreateDnVec(out, length, p, kind));
        let (a, x, y, d) =
            (csr(3, 4), vector(4, F32), vector(3, F32), made(|out| cusparseCreateMatDescr(out)));
        let spmv = |h, operation, alpha, x, algorithm| {
            cusparseSpMV_bufferSize(h, operation, alpha, a, x, one, y, F32, algorithm, ignored())
        };
        all_give(
            CUSPARSE_STATUS_SUCCESS,
            &[
                spmv(h, NONE, one, x, SPMV),
                cusparseCreateCsr(ignored(), 3, 4, 2, null, null, null, I32, I32, BASE, F32),
                cusparseCreateDnMat(ignored(), 0, 4, 0, null, F32, CUSPARSE_ORDER_COL),
                cusparseDnMatSetStridedBatch(dense(3, 4), 2, 0),
                cusparseDestroy(null_mut()),
                cusparseDestroySpMat(null_mut()),
                cusparseSpSV_destroyDescr(null_mut()),
            ],
        );
        all_give(
            CUSPARSE_STATUS_INVALID_VALUE,
            &[
                cusparseSetStream(null_mut(), LEGACY),
                cusparseGetVersion(h, null_mut()),
                cusparseSetPointerMode(h, cusparsePointerMode_t(2)),
                cusparseCreateCsr(ignored(), -1, 4, 2, p, p, p, I32, I32, BASE, F32),
                cusparseCreateCsr(ignored(), 3, 4, 13, p, p, p, I32, I32, BASE, F32),
                cusparseCreateCsr(ignored(), 1 << 32, 4, 2, p, p, p, I32, I32, BASE, F32),
                cusparseCreateCsr(ignored(), 3, 4, 2, p, p, p.byte_add(1), I32, I32, BASE, F32),
                cusparseCreateCsr(
                    ignored(),
                    3,
                    4,
                    2,
                    p,
                    p,
                    p,
                    I32,
                    I32,
                    cusparseIndexBase_t(2),
                    F32,
                ),
                cusparseCreateCsr(ignored(), 3, 4, 2, p, p, p, I32, I32, BASE, cudaDataType_t(99)),
                cusparseCreateBsr(
                    ignored(),
                    3,
                    4,
                    2,
                    5,
                    6,
                    p,
                    p,
                    p,
                    I32,
                    I32,
                    BASE,
                    F32,
                    CUSPARSE_ORDER_COL,
                ),
                cusparseCreateDnMat(ignored(), 3, 4, 3, p, F32, CUSPARSE_ORDER_ROW),
                cusparseCreateSpVec(ignored(), 3, 4, p, p, I32, BASE, F32),
                cusparseDnMatSetStridedBatch(dense(3, 4), 2, 5),
                cusparseCsrSetStridedBatch(a, 0, 4, 4),
                cusparseCsrSetStridedBatch(a, 2, 1, 1),
                cusparseCooSetStridedBatch(a, 2, 4),
                cusparseCscSetPointers(a, p, p, p),
                cusparseSpMatGetAttribute(a, CUSPARSE_SPMAT_FILL_MODE, p, 8),
                spmv(null_mut(), NONE, one, x, SPMV),
                spmv(h, cusparseOperation_t(7), one, x, SPMV),
                spmv(h, NONE, null, x, SPMV),
                spmv(h, NONE, one, y, SPMV),
                spmv(h, NONE, one, x, cusparseSpMVAlg_t(9)),
                cusparseSpMM(
                    h,
                    NONE,
                    NONE,
                    one,
                    a,
                    dense(4, 2),
                    one,
                    dense(3, 3),
                    F32,
                    CUSPARSE_SPMM_ALG_DEFAULT,
                    p,
                ),
                cusparseSDDMM(
                    h,
                    NONE,
                    NONE,
                    one,
                    dense(3, 2),
                    dense(3, 4),
                    one,
                    a,
                    F32,
                    CUSPARSE_SDDMM_ALG_DEFAULT,
                    p,
                ),
                cusparseSparseToDense(h, a, dense(4, 3), CUSPARSE_SPARSETODENSE_ALG_DEFAULT, p),
                cusparseXcoo2csr(h, p.cast(), -1, 3, p.cast(), BASE),
                cusparseXcsrsort(h, -1, 3, 2, d, p.cast(), p.cast(), p.cast(), p),
                cusparseSgtsv2(h, 4, 1, p.cast(), p.cast(), p.cast(), p.cast(), 3, p),
            ],
        );
        let (square, solve, product) = (
            csr(3, 3),
            made(|out| cusparseSpSV_createDescr(out)),
            made(|out| cusparseSpGEMM_createDescr(out)),
        );
        all_give(
            CUSPARSE_STATUS_NOT_INITIALIZED,
            &[
                cusparseSetMatType(null_mut(), CUSPARSE_MATRIX_TYPE_GENERAL),
                cusparseSpSV_solve(
                    h,
                    NONE,
                    one,
                    square,
                    y,
                    y,
                    F32,
                    CUSPARSE_SPSV_ALG_DEFAULT,
                    solve,
                ),
            ],
        );
        let transposed = CUSPARSE_OPERATION_TRANSPOSE;
        all_give(
            CUSPARSE_STATUS_NOT_SUPPORTED,
            &[
                cusparseCreateCsr(ignored(), 3, 4, 2, p, p, p, CUSPARSE_INDEX_64I, I32, BASE, F32),
                spmv(h, NONE, one, vector(4, CUDA_R_64F), SPMV),
                cusparseSpGEMM_workEstimation(
                    h,
                    transposed,
                    NONE,
                    one,
                    square,
                    square,
                    one,
                    square,
                    F32,
                    CUSPARSE_SPGEMM_DEFAULT,
                    product,
                    ignored(),
                    null,
                ),
            ],
        );
        done(cusparseSetMatType(d, CUSPARSE_MATRIX_TYPE_SYMMETRIC));
        let status = cusparseSbsrmv(
            h,
            CUSPARSE_DIRECTION_ROW,
            NONE,
            1,
            1,
            1,
            one.cast(),
            d,
            p.cast(),
            p.cast(),
            p.cast(),
            2,
            p.cast(),
            one.cast(),
            p.cast(),
        );
        assert_eq!(status, CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED);
    }
}

#[test]
fn bad_arguments_get_their_status() {
    let log = [
        "differ in width",
        "F32 times F64 to F32, in F32, is not supported",
        "SpGEMM of anything but",
    ];
    with_handle(Scenario::default().logging(&log), |h| unsafe {
        check_statuses(h);
        assert_eq!(made(|out| cusparseGetPointerMode(h, out)), CUSPARSE_POINTER_MODE_HOST);
    });
}

#[test]
fn what_would_go_wrong_is_refused() {
    with_handle(Scenario::ours().logging(&["Cholesky", "complex pentadiagonal"]), |h| unsafe {
        assert_eq!(made(|out| cusparseGetVersion(h, out)), CUSPARSE_VERSION as i32);

        // What rocSPARSE gets wrong.
        let (d, info) =
            (made(|out| cusparseCreateMatDescr(out)), made(|out| cusparseCreateBsric02Info(out)));
        let (values, indices) = (null_mut(), null());
        all_give(
            CUSPARSE_STATUS_NOT_SUPPORTED,
            &[
                cusparseCbsric02_bufferSize(
                    h,
                    CUSPARSE_DIRECTION_ROW,
                    1,
                    1,
                    d,
                    values,
                    indices,
                    indices,
                    2,
                    info,
                    ignored(),
                ),
                cusparseCgpsvInterleavedBatch(
                    h,
                    0,
                    3,
                    values,
                    values,
                    values,
                    values,
                    values,
                    values,
                    1,
                    null_mut(),
                ),
            ],
        );

        // What would end the process on a GPU.
        let (p, d, info) = (
            allocate(16),
            made(|out| cusparseCreateMatDescr(out)),
            made(|out| cusparseCreateCsrilu02Info(out)),
        );
        let (stale, buffer) =
            (made(|out| cusparseCreateDnVec(out, 4, p as _, F32)), allocate(1 << 20));
        done(cusparseDestroyDnVec(stale));
        all_give(
            CUSPARSE_STATUS_INVALID_VALUE,
            &[
                cusparseDestroyDnVec(stale),
                cusparseSetStream(d.cast(), LEGACY),
                cusparseCreateIdentityPermutation(h, 5, p as _),
                cusparseCreateIdentityPermutation(h, 1, ignored()),
                cusparseSgtsv2(h, 4, 1, p as _, p as _, p as _, p as _, 4, p as _),
                cusparseScsrilu02(h, 1, 1, d, p as _, p as _, p as _, info, POLICY, buffer as _),
                cusparseXcsric02_zeroPivot(h, info.cast(), ignored()),
            ],
        );
    });
}

#[test]
#[ignore = "downloads NVIDIA's library"]
fn nvidias_library_gives_the_same_statuses() {
    let folder =
        wheel_libraries(&["nvidia-cusparse-cu12==12.5.10.65", "nvidia-nvjitlink-cu12==12.9.86"])
            .unwrap();
    Scenario::ours().in_context(|| unsafe {
        // Once it is loaded, its soname finds it in place of ours.
        for (file, function) in
            [("libnvJitLink.so.12", "nvJitLinkVersion"), ("libcusparse.so.12", "cusparseCreate")]
        {
            symbol_of(&c_text(folder.join("lib/stubs").join(file).to_str().unwrap()), function);
        }
        let handle = made(|out| cusparseCreate(out));
        assert_eq!(made(|out| cusparseGetVersion(handle, out)), 12510);
        super::descriptors::check_round_trips();
        check_statuses(handle);
    });
}

#[test]
fn without_rocsparses_code_other_functions_refuse_by_name() {
    zluda_devkit::needs::Need::OnlyPrivateRocm.require().unwrap();
    let log = [
        "coo2csr cannot run, because this rocSPARSE has no code for gfx1150: install a ROCm that is built for it",
        "Gather cannot run",
        "gtsv or gpsv cannot run",
    ];
    with_handle(Scenario::ours_on("gfx1150").logging(&log), |h| unsafe {
        let p = allocate(256) as *mut c_void;
        let x = made(|out| cusparseCreateSpVec(out, 4, 1, p, p, I32, BASE, F32));
        all_give(
            CUSPARSE_STATUS_ARCH_MISMATCH,
            &[
                cusparseXcoo2csr(h, p.cast(), 1, 3, p.cast(), BASE),
                cusparseGather(h, made(|out| cusparseCreateDnVec(out, 4, p, F32)), x),
                cusparseSgtsv2(h, 4, 1, p.cast(), p.cast(), p.cast(), p.cast(), 4, p),
            ],
        );
    });
}
