//! cuBLASXt on two GPUs, with each matrix on the host or on the first of them.

use super::prelude::*;
use super::table::*;

const TWO_GPUS: &str = "gfx1100,gfx1100";

/// Its tiles are smaller than most of the table's matrices.
unsafe fn tiled_handle() -> cublasXtHandle_t {
    let (mut handle, gpus) = (null_mut(), get(|out| unsafe { cuDeviceGetCount(out) }));
    unsafe {
        cublasXtCreate(&mut handle).ok();
        cublasXtDeviceSelect(handle, gpus, Vec::from_iter((0..gpus).rev()).as_mut_ptr()).ok();
        cublasXtSetBlockDim(handle, 24).ok();
    }
    handle
}

fn check_tiled(rounds: u64, wanted: impl Fn(&str) -> bool) {
    let handle = unsafe { tiled_handle() };
    let trials = trials(TILED, rounds, false, |name, _| wanted(name));
    all_pass(trials.map(|(trial, _)| unsafe { trial.run(handle.cast(), null_mut(), false) }));
    unsafe { cublasXtDestroy(handle) }.ok();
}

#[test]
fn a_sample_agrees_with_the_cpu() {
    let names = expand("XtS{gemm,spmm,syr2k,trsm}");
    in_scenario(Scenario::on(TWO_GPUS), || {
        check_tiled(2, |name| names.iter().any(|it| it == name))
    });
}

#[test]
#[ignore = "part of `cargo xtask accept blas`"]
fn all_routines() {
    in_scenario(long(Scenario::on(TWO_GPUS)), || check_tiled(4, |_| true));
}

#[test]
#[ignore = "part of `cargo xtask accept blas`"]
fn all_routines_on_one_gpu() {
    in_scenario(long(Scenario::default()), || check_tiled(2, |_| true));
}

#[test]
fn settings_are_checked_and_kept() {
    Scenario::on(TWO_GPUS).in_context(|| unsafe {
        let (handle, mut number, mut mode) = (tiled_handle(), 0, CUBLASXT_PINNING_ENABLED);
        cublasXtSetBlockDim(handle, 0).invalid();
        cublasXtGetBlockDim(handle, &mut number).ok();
        assert_eq!(number, 24);
        cublasXtMaxBoards(&mut number).ok();
        assert_eq!(number, 2);
        cublasXtGetNumBoards(2, [1, 1].as_mut_ptr(), &mut number).ok();
        assert_eq!(number, 1);
        cublasXtDeviceSelect(handle, 1, &mut 2).invalid();

        cublasXtGetPinningMemMode(handle, &mut mode).ok();
        assert_eq!(mode, CUBLASXT_PINNING_DISABLED);
        cublasXtSetPinningMemMode(handle, CUBLASXT_PINNING_ENABLED).ok();
        cublasXtGetPinningMemMode(handle, &mut mode).ok();
        assert_eq!(mode, CUBLASXT_PINNING_ENABLED);
        cublasXtSetCpuRoutine(handle, CUBLASXT_GEMM, CUBLASXT_FLOAT, null_mut()).ok();
        cublasXtSetCpuRatio(handle, CUBLASXT_GEMM, CUBLASXT_FLOAT, 0.5).ok();
        cublasXtSetCpuRatio(handle, CUBLASXT_GEMM, CUBLASXT_FLOAT, 1.5).invalid();
        cublasXtSetCpuRatio(handle, CUBLASXT_ROUTINE_MAX, CUBLASXT_FLOAT, 0.5).invalid();

        cublasXtDestroy(handle).ok();
        cublasXtDestroy(handle).is(CUBLAS_STATUS_NOT_INITIALIZED);
    });
}
