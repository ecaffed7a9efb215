//! libcurand: cuRAND's host API over rocRAND.
//!
//! `api` holds the C entry points. A `generator` enforces cuRAND's rules; an `engine` is its place in
//! a sequence, which graphs may share with it. Most `sequences` are our own, and those of the two
//! Mersenne Twisters, in `twister`, are rocRAND's.

#![deny(clippy::print_stdout, clippy::print_stderr, clippy::exit)]

mod api;
mod discrete;
mod distribution;
mod engine;
mod generator;
mod generator_type;
mod poisson;
mod rocrand;
mod sequences;
mod tables;
mod twister;

mod exports {
    pub(crate) use zluda_math::Error;
    type Status = curandStatus_t;
    use cuda_math_sys::curand::*;
    use std::ffi::*;

    pub(crate) fn status(result: zluda_math::Result) -> Status {
        use Error::*;
        result.map_or_else(
            |error| match error {
                InvalidHandle => CURAND_STATUS_NOT_INITIALIZED,
                InvalidType => CURAND_STATUS_TYPE_ERROR,
                InvalidSize => CURAND_STATUS_LENGTH_NOT_MULTIPLE,
                InvalidValue => CURAND_STATUS_OUT_OF_RANGE,
                NotSupported | NoCode => CURAND_STATUS_ARCH_MISMATCH,
                Unavailable => CURAND_STATUS_INITIALIZATION_FAILED,
                OutOfMemory => CURAND_STATUS_ALLOCATION_FAILED,
                Faulted => CURAND_STATUS_PREEXISTING_FAILURE,
                InvalidStream | ExecutionFailed => CURAND_STATUS_LAUNCH_FAILURE,
                _ => CURAND_STATUS_INTERNAL_ERROR,
            },
            |()| CURAND_STATUS_SUCCESS,
        )
    }

    cuda_math_sys::curand_functions!(zluda_common::versioned_exports);
}
