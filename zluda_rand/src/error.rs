//! The library's errors.

use cuda_math_sys::curand::*;
use zluda_common::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    InvalidValue,
    NotSupported,
    Internal,
}

impl Failure for Error {
    type Status = curandStatus_t;
    const SUCCESS: curandStatus_t = CURAND_STATUS_SUCCESS;
    const INVALID_VALUE: Self = Self::InvalidValue;
    const NOT_SUPPORTED: Self = Self::NotSupported;
    const INTERNAL: Self = Self::Internal;

    fn status(self) -> curandStatus_t {
        match self {
            Self::InvalidValue => CURAND_STATUS_OUT_OF_RANGE,
            Self::NotSupported => CURAND_STATUS_ARCH_MISMATCH,
            Self::Internal => CURAND_STATUS_INTERNAL_ERROR,
        }
    }
}
