//! libcusolver: cuSOLVER over rocSOLVER, and on the `host` for what that lacks.
//!
//! An entry point checks its arguments through a `call`, and submits work on `rocsolver`. A routine
//! has an older form for each type, and often one form with 64-bit sizes whose name has an X. Both
//! lead to one function. Workspaces are temporaries of ours, so the program's are not touched.

#![deny(clippy::print_stdout, clippy::print_stderr, clippy::exit)]
// The entry points have the parameters of their C functions.
#![allow(clippy::too_many_arguments)]

mod auxiliary;
mod buffer_sizes;
mod call;
mod cholesky;
mod dense;
mod eigenvalues;
mod general;
mod handle;
mod host;
mod indefinite;
mod jacobi;
mod lu;
mod qr;
mod reductions;
mod refinement;
mod singular_values;
mod sparse;

mod exports {
    use std::ffi::*;

    use cuda_math_sys::cusolver::*;
    pub(crate) use zluda_math::Error;

    type Status = cusolverStatus_t;

    pub(crate) fn status(result: zluda_math::Result) -> Status {
        use Error::*;
        let Err(error) = result else { return CUSOLVER_STATUS_SUCCESS };
        match error {
            InvalidHandle | Unavailable => CUSOLVER_STATUS_NOT_INITIALIZED,
            InvalidStream | InvalidType | InvalidSize | InvalidValue => {
                CUSOLVER_STATUS_INVALID_VALUE
            }
            NotSupported => CUSOLVER_STATUS_NOT_SUPPORTED,
            NoCode => CUSOLVER_STATUS_ARCH_MISMATCH,
            OutOfMemory => CUSOLVER_STATUS_ALLOC_FAILED,
            Faulted | ExecutionFailed => CUSOLVER_STATUS_EXECUTION_FAILED,
            Own(number) => cusolverStatus_t(number.into()),
            _ => CUSOLVER_STATUS_INTERNAL_ERROR,
        }
    }

    cuda_math_sys::cusolver_functions!(zluda_common::versioned_exports);
}

/// What nearly every entry point uses.
mod prelude {
    pub use cuda_math_sys::cusolver::*;
    pub use rocm_math_sys::rocsolver::*;
    pub use zluda_common::{Out, entry};
    pub use zluda_gemm::{Session, rocsolver};
    pub use zluda_math::{Address, Array, Element, Error, Result, valid};

    pub use crate::call::{Call, typed};
    pub use crate::dense::Dense;
    pub use crate::handle::Handle;
}
