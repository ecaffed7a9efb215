//! The library's errors.

use cuda_math_sys::cufft::*;
use zluda_common::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    InvalidValue,
    NotSupported,
    Internal,
}

impl Failure for Error {
    type Status = cufftResult;
    const SUCCESS: cufftResult = CUFFT_SUCCESS;
    const INVALID_VALUE: Self = Self::InvalidValue;
    const NOT_SUPPORTED: Self = Self::NotSupported;
    const INTERNAL: Self = Self::Internal;

    fn status(self) -> cufftResult {
        match self {
            Self::InvalidValue => CUFFT_INVALID_VALUE,
            Self::NotSupported => CUFFT_NOT_SUPPORTED,
            Self::Internal => CUFFT_INTERNAL_ERROR,
        }
    }
}
