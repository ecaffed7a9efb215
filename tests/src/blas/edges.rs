//! What random arguments do not reach: empty, singular and extreme problems, and missing code.

use super::prelude::*;

const N: cublasOperation_t = CUBLAS_OP_N;

fn on_gpu<T>(values: &[T]) -> *mut T {
    upload(values) as *mut T
}

fn from_gpu<T: Default + Clone>(pointer: *mut T, count: usize) -> Vec<T> {
    unsafe { cuCtxSynchronize() }.ok();
    read(pointer as u64, count)
}

#[test]
fn inputs_that_do_not_matter_may_be_null() {
    in_scenario(Scenario::default(), || unsafe {
        let (handle, c, none) = (handle(), on_gpu(&[1.0, 2.0, 3.0, f64::NAN]), null());
        cublasDgemm_v2(handle, N, N, 0, 2, 2, none, none, 1, none, 2, none, null_mut(), 1).ok();
        cublasDgemm_v2(handle, N, N, 1, 2, 0, &1.0, none, 1, none, 1, &2.0, c, 1).ok();
        cublasDgemm_v2(handle, N, N, 1, 1, 9, &0.0, none, 1, none, 9, &0.0, c.add(3), 1).ok();
        assert_eq!(from_gpu(c, 4), [2.0, 4.0, 3.0, 0.0]);

        let d = on_gpu(&[f64::NAN; 4]);
        cublasDgeam(handle, CUBLAS_OP_T, N, 2, 2, &1.0, c, 2, &0.0, none, 2, d, 2).ok();
        cublasDaxpy_v2(handle, -1, &1.0, none, 1, null_mut(), 1).ok();
        cublasDscal_v2(handle, 4, &7.0, d, -1).ok();
        assert_eq!(from_gpu(d, 4), [2.0, 3.0, 4.0, 0.0]);

        let twice = on_gpu(&[2.0]);
        cublasDgeam(handle, N, N, 2, 2, &3.0, d, 2, none, none, 2, c, 2).ok();
        cublasSetPointerMode_v2(handle, CUBLAS_POINTER_MODE_DEVICE).ok();
        cublasDgeam(handle, N, N, 2, 2, twice, c, 2, none, none, 2, c, 2).ok();
        cublasSetPointerMode_v2(handle, CUBLAS_POINTER_MODE_HOST).ok();
        assert_eq!(from_gpu(c, 4), [12.0, 18.0, 24.0, 0.0]);

        let (mut dot, mut norm, mut index) = (1.0, 1.0, 1);
        cublasDdot_v2(handle, 0, none, 1, none, 1, &mut dot).ok();
        cublasDnrm2_v2(handle, 4, d, -1, &mut norm).ok();
        cublasIdamax_v2(handle, 4, d, 0, &mut index).ok();
        assert_eq!((dot, norm, index), (0.0, 0.0, 0));
    });
}

#[test]
fn memory_and_types_are_checked() {
    in_scenario(Scenario::ours(), || unsafe {
        let (handle, x, host) = (handle(), on_gpu(&[1.0_f32; 4]), [1.0_f32; 4]);
        cublasSaxpy_v2(handle, 4, &1.0, host.as_ptr(), 1, x, 1).invalid();
        cublasSscal_v2(handle, 5, &2.0, x, 1).invalid();
        cublasSscal_v2_64(handle, i64::MAX, &2.0, x, i64::MAX).invalid();
        cublasSgemm_v2(handle, N, N, 2, 2, 2, &1.0, x, 2, x, 2, &0.0, x, 3).invalid();
        let (lower, x) = (CUBLAS_FILL_MODE_LOWER, x.cast());
        cublasCherk_v2(handle, lower, CUBLAS_OP_T, 1, 1, &1.0, x, 1, &1.0, x, 1).invalid();

        let (one, x, single) = (argument(&1.0_f32), x.cast::<c_void>(), CUDA_R_32F);
        let multiply = |a, c, compute| {
            let algorithm = CUBLAS_GEMM_DEFAULT;
            cublasGemmEx(
                handle, N, N, 1, 1, 0, one, x, a, 1, x, a, 1, one, x, c, 1, compute, algorithm,
            )
        };
        multiply(single, single, cublasComputeType_t(single.0)).ok();
        multiply(single, single, CUBLAS_COMPUTE_32F_FAST_TF32).ok();
        multiply(single, single, CUBLAS_COMPUTE_64F).is(CUBLAS_STATUS_NOT_SUPPORTED);
        multiply(single, CUDA_R_16F, CUBLAS_COMPUTE_32F).is(CUBLAS_STATUS_NOT_SUPPORTED);
        cublasScalEx(handle, 1, one, single, x, CUDA_R_64F, 1, single)
            .is(CUBLAS_STATUS_NOT_SUPPORTED);

        // A graph cannot wait for a result.
        let (stream, mut norm) = (stream(), 0.0);
        cublasSetStream_v2(handle, stream).ok();
        cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL).ok();
        cublasSnrm2_v2(handle, 4, x.cast(), 1, &mut norm).is(CUBLAS_STATUS_EXECUTION_FAILED);
        cuStreamEndCapture(stream, ignored()).is(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    });
}

#[test]
fn a_sum_in_place_must_leave_each_element_in_its_place() {
    in_scenario(Scenario::default(), || unsafe {
        let (handle, a, c) = (handle(), on_gpu(&[1.0_f32; 4]), on_gpu(&[2.0; 4]));
        cublasSgeam(handle, CUBLAS_OP_T, N, 2, 2, &1.0, c, 2, &1.0, a, 2, c, 2).invalid();
        cublasSgeam(handle, N, CUBLAS_OP_T, 2, 2, &1.0, a, 2, &1.0, c, 2, c, 2).invalid();
        cublasSgeam(handle, N, N, 1, 2, &1.0, c, 2, &1.0, a, 2, c, 1).invalid();
        cublasSgeam(handle, CUBLAS_OP_T, N, 2, 2, &1.0, a, 2, &1.0, c, 2, c, 2).ok();
        assert_eq!(from_gpu(c, 4), [3.0; 4]);
    });
}

#[test]
fn a_norm_neither_overflows_nor_underflows() {
    in_scenario(Scenario::default(), || unsafe {
        let (handle, mut double, mut single) = (handle(), 0.0, 0.0);
        for scale in [1e-300, 4e-155, 1.0, 6e145, 1e300] {
            cublasDnrm2_v2(handle, 3, on_gpu(&[3.0 * scale, 0.0, -4.0 * scale]), 1, &mut double)
                .ok();
            assert!((double / scale - 5.0).abs() < 1e-14, "{double}");
        }
        cublasDnrm2_v2(handle, 2, on_gpu(&[1e300, f64::NAN]), 1, &mut double).ok();
        assert!(double.is_nan());
        // This is more than one element for each thread.
        cublasSnrm2_v2(handle, 90_000, on_gpu(&vec![1e30; 90_000]), 1, &mut single).ok();
        assert!((single / 3e32 - 1.0).abs() < 1e-6, "{single}");
    });
}

#[test]
fn solvers_report_singular_matrices_and_bad_arguments() {
    in_scenario(Scenario::default(), || unsafe {
        let matrices = [[1.0_f32, 2.0, 2.0, 4.0], [0.0, 1.0, 1.0, 0.0]].map(|a| on_gpu(&a));
        let (handle, a, info, pivots) =
            (handle(), on_gpu(&matrices), on_gpu(&[9; 2]), on_gpu(&[0; 4]));
        cublasSgetrfBatched(handle, 2, a, 2, pivots, info, 2).ok();
        assert_eq!((from_gpu(info, 2), from_gpu(pivots, 4)), (vec![2, 0], vec![2, 2, 2, 2]));
        let (inverses, info) = ([0; 2].map(|_| on_gpu(&[0.0; 4])), on_gpu(&[9; 2]));
        let c = on_gpu(&inverses);
        cublasSgetriBatched(handle, 2, a.cast(), 2, pivots, c, 2, info, 2).ok();
        assert_eq!(
            (from_gpu(info, 2), from_gpu(inverses[1], 4)),
            (vec![2, 0], vec![0.0, 1.0, 1.0, 0.0])
        );

        let mut position = 0;
        cublasSgetrsBatched(handle, N, 2, 1, a.cast(), 2, pivots, c, 1, &mut position, 2).invalid();
        assert_eq!(position, -8);
        cublasSgelsBatched(handle, N, 1, 2, 1, a, 2, c, 2, &mut position, info, 2)
            .is(CUBLAS_STATUS_NOT_SUPPORTED);
    });
}

/// Empty vectors, ties, and the rotations that need no arithmetic or a change of scale.
#[test]
#[ignore = "part of `cargo xtask accept blas`"]
fn our_own_level_1_has_the_special_cases_of_blas() {
    in_scenario(Scenario::on("gfx1150").logging(&[OWN_KERNELS]), || unsafe {
        let (handle, mut sum, mut index) = (handle(), 1.0, 1);
        cublasDdot_v2(handle, 0, null(), 1, null(), 1, &mut sum).ok();
        cublasIdamin_v2(handle, -1, null(), 1, &mut index).ok();
        assert_eq!((sum, index), (0.0, 0));
        cublasIdamin_v2(handle, 3000, on_gpu(&[f64::INFINITY; 3000]), 1, &mut index).ok();
        assert_eq!(index, 1);

        for (mut given, expected) in [
            ([0.0, 0.0, 9.0, 9.0], [0.0, 0.0, 1.0, 0.0]),
            ([0.0, -1e300, 9.0, 9.0], [-1e300, 1.0, 0.0, 1.0]),
            ([-1e-300, 0.0, 9.0, 9.0], [-1e-300, 0.0, 1.0, 0.0]),
        ] {
            let [a, b, c, s] = &mut given;
            cublasDrotg_v2(handle, a, b, c, s).ok();
            assert_eq!(given, expected);
        }
        let (huge, tiny) = (2.0_f64.powi(26), 2.0_f64.powi(-26));
        for (mut given, y, after, expected) in [
            ([2.0, 3.0, 4.0], 0.0, [2.0, 3.0, 4.0], [-2.0, 9.0, 9.0, 9.0, 9.0]),
            ([-2.0, 3.0, 4.0], 1.0, [0.0; 3], [-1.0, 0.0, 0.0, 0.0, 0.0]),
            ([huge, huge, 1.0], 1.0, [2.0, 2.0, 8192.0], [-1.0, 4096.0, -4096.0, 4096.0, 4096.0]),
            ([tiny, 1.0, 0.0], 1.0, [1.0, 0.25, 1.0], [-1.0, 0.0, -1.0 / 4096.0, 1.0, 0.0]),
        ] {
            let ([d1, d2, x], mut rotation) = (&mut given, [9.0; 5]);
            cublasDrotmg_v2(handle, d1, d2, x, &y, rotation.as_mut_ptr()).ok();
            assert_eq!((given, rotation), (after, expected));
        }
    });
}

#[test]
fn an_alpha_of_zero_on_the_device_hides_the_inputs() {
    in_scenario(Scenario::default(), || unsafe {
        let (handle, zero, two, bad) =
            (handle(), on_gpu(&[0.0]), on_gpu(&[2.0]), on_gpu(&[f32::NAN]));
        let (c, left, lower) = (on_gpu(&[1.0, 2.0, 3.0]), CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER);
        cublasSetPointerMode_v2(handle, CUBLAS_POINTER_MODE_DEVICE).ok();
        cublasSgemm_v2(handle, N, N, 1, 1, 1, zero, bad, 1, bad, 1, two, c, 1).ok();
        cublasSsyrk_v2(handle, lower, N, 1, 1, zero, bad, 1, two, c.add(1), 1).ok();
        cublasStrsm_v2(
            handle,
            left,
            lower,
            N,
            CUBLAS_DIAG_NON_UNIT,
            1,
            1,
            zero,
            bad,
            1,
            c.add(2),
            1,
        )
        .ok();
        assert_eq!(from_gpu(c, 3), [2.0, 4.0, 0.0]);
    });
}

/// More streams than the handle keeps scratch memory for, with a graph that outlives the handle.
#[test]
fn one_handle_serves_many_streams() {
    in_scenario(Scenario::default(), || unsafe {
        let (handle, norms, streams) = (handle(), on_gpu(&[0.0_f32; 19]), [0; 6].map(|_| stream()));
        let x = on_gpu(&Vec::from_iter((0..19 * 400).map(|index| (index / 400) as f32)));
        cublasSetPointerMode_v2(handle, CUBLAS_POINTER_MODE_DEVICE).ok();
        for index in 0..19 {
            cublasSetStream_v2(handle, streams[index % 6]).ok();
            if index == 18 {
                cuStreamBeginCapture_v2(streams[0], CU_STREAM_CAPTURE_MODE_GLOBAL).ok();
            }
            cublasSnrm2_v2(handle, 400, x.add(index * 400), 1, norms.add(index)).ok();
        }
        let graph = get(|out| cuStreamEndCapture(streams[0], out));
        cublasDestroy_v2(handle).ok();
        launch_once(graph, stream());
        assert_eq!(from_gpu(norms, 19), Vec::from_iter((0..19).map(|index| index as f32 * 20.0)));
    });
}

#[test]
fn a_gpu_without_code_gets_slow_kernels_and_a_remedy() {
    // Only a name matters here: that of a file of kernels for another GPU.
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("TensileLibrary_lazy_gfx942.dat"), "").unwrap();
    let other = folder.path().to_str().unwrap().to_owned().leak();
    let log =
        [OWN_KERNELS, "slow kernel, because this rocBLAS has no code for gfx1201: install a ROCm"];
    let scenario = Scenario::on("gfx1201")
        .with("HIPBLASLT_TENSILE_LIBPATH", other)
        .with("ROCBLAS_TENSILE_LIBPATH", other);
    in_scenario(scenario.logging(&log), || unsafe {
        let (handle, x) = (handle(), on_gpu(&[1.0; 2]));
        cublasSscal_v2(handle, 1, &2.0, x, 1).ok();
        cublasSgemm_v2(handle, N, N, 1, 1, 1, &2.0, x, 1, x, 1, &0.0, x.add(1), 1)
            .is(CUBLAS_STATUS_SUCCESS);
        assert_eq!(read::<f32>(x as _, 2), [2.0, 8.0]);
    });
}
