//! What the failures of HIP and of ROCm's libraries mean.

#![allow(non_upper_case_globals)]

use hip_sys::hipError_t;
use rocm_math_sys::{hipblaslt::*, miopen::*, rocblas::*, rocfft::*, rocrand::*, rocsparse::*};

use crate::Error::{self, *};

macro_rules! meanings {
    ($($status:ty { $($values:pat => $error:ident,)* })*) => {$(
        impl From<hip_sys::Error<$status>> for Error {
            fn from(failure: hip_sys::Error<$status>) -> Self {
                let error = match failure {
                    hip_sys::Error::Missing { .. } => NotSupported,
                    hip_sys::Error::Failed { status, .. } => match status { $($values => $error,)* },
                };
                // The arguments were checked before ROCm saw them, so what else it refuses is news.
                if !matches!(error, OutOfMemory | ZeroPivot) {
                    log::error!("{failure}");
                }
                error
            }
        }
    )*};
}

meanings! {
    hipError_t {
        hipError_t::hipErrorOutOfMemory => OutOfMemory,
        _ => ExecutionFailed,
    }
    hipblasStatus_t {
        HIPBLAS_STATUS_ALLOC_FAILED => OutOfMemory,
        _ => Internal,
    }
    miopenStatus_t {
        miopenStatusAllocFailed => OutOfMemory,
        _ => Internal,
    }
    rocblas_status {
        rocblas_status_memory_error => OutOfMemory,
        rocblas_status_invalid_pointer | rocblas_status_invalid_size => InvalidValue,
        rocblas_status_invalid_value => InvalidValue,
        rocblas_status_not_implemented | rocblas_status_excluded_from_build => NotSupported,
        rocblas_status_arch_mismatch => NoCode,
        _ => Internal,
    }
    rocfft_status {
        _ => Internal,
    }
    rocrand_status {
        ROCRAND_STATUS_ALLOCATION_FAILED => OutOfMemory,
        ROCRAND_STATUS_LAUNCH_FAILURE => ExecutionFailed,
        _ => Internal,
    }
    rocsparse_status {
        rocsparse_status_memory_error => OutOfMemory,
        rocsparse_status_zero_pivot => ZeroPivot,
        rocsparse_status_invalid_pointer | rocsparse_status_invalid_size => InvalidValue,
        rocsparse_status_invalid_value => InvalidValue,
        rocsparse_status_not_implemented => NotSupported,
        rocsparse_status_arch_mismatch => NoCode,
        _ => Internal,
    }
}
