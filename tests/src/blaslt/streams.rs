//! No call waits for a stream.

use super::matmul::{self, TYPES};
use super::prelude::*;
use super::{small_floats, transform};

/// With the blocked one, these are more than a handle keeps for good.
const FREE_STREAMS: usize = 4;

/// Queues a call of one kind, and gives the check of its results.
fn start(handle: cublasLtHandle_t, kind: usize, stream: CUstream) -> Option<Check> {
    let (single, half) = (TYPES[0], TYPES[1]);
    let [device, rows] =
        [CUBLASLT_POINTER_MODE_DEVICE, CUBLASLT_POINTER_MODE_DEVICE_VECTOR].map(Style::Mode);
    // Each stream gets the same call, so that few kernels are compiled.
    fastrand::seed(SEED);
    match kind {
        0 => matmul::start(handle, half, CUBLASLT_EPILOGUE_GELU_BIAS, Style::Usual, stream),
        1 => matmul::start(handle, half, CUBLASLT_EPILOGUE_DRELU_BGRAD, rows, stream),
        2 => matmul::start(handle, single, CUBLASLT_EPILOGUE_BIAS, Style::Usual, stream),
        3 => matmul::start(handle, single, CUBLASLT_EPILOGUE_DEFAULT, device, stream),
        4 => small_floats::start(handle, small_floats::TYPES[1], Style::Usual, stream),
        _ => transform::start(handle, transform::TYPES[0], device, stream),
    }
}

const KINDS: usize = 6;
/// With it, none of the products is empty or has an alpha of zero.
const SEED: u64 = 1;

fn with_a_blocked_stream(scenario: Scenario) {
    with_handle(scenario, |handle| unsafe {
        let (blocked, free) = (stream(), [(); FREE_STREAMS].map(|()| stream()));
        let gate = Gate::close(blocked);
        let waiting = Vec::from_iter((0..KINDS).filter_map(|kind| start(handle, kind, blocked)));
        for stream in free {
            let checks = Vec::from_iter((0..KINDS).filter_map(|kind| start(handle, kind, stream)));
            cuStreamSynchronize(stream).ok();
            checks.into_iter().for_each(|check| check());
        }
        cuStreamQuery(blocked).is(CUDA_ERROR_NOT_READY);
        drop(gate);
        cuStreamSynchronize(blocked).ok();
        waiting.into_iter().for_each(|check| check());
    });
}

#[test]
fn no_call_waits_for_a_blocked_stream() {
    with_a_blocked_stream(Scenario::ours());
}

#[test]
#[ignore = "takes long"]
fn no_call_waits_on_rdna_4() {
    with_a_blocked_stream(Scenario::on("gfx1201"));
}
