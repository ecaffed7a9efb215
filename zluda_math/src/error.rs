//! Why a call failed. Each library has a status for each of these that it can meet.

use std::fmt::Display;

use cuda_sys::*;
use zluda_common::Failure;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// A handle, plan or descriptor that is stale or of another kind.
    InvalidHandle,
    /// A stream that is stale or on another device.
    InvalidStream,
    InvalidDevice,
    InvalidType,
    InvalidSize,
    /// Any other bad argument, such as memory that the GPU cannot reach.
    InvalidValue,
    NotSupported,
    /// There is no driver, GPU or ROCm library, the context is gone, or the process is ending.
    Unavailable,
    /// ROCm has no code for the GPU.
    NoCode,
    OutOfMemory,
    NoWorkspace,
    ZeroPivot,
    /// A status that only the library at hand has, by its number.
    Own(u8),
    CopyFailed,
    /// An earlier kernel has faulted, or the work does not fit a capture.
    Faulted,
    ExecutionFailed,
    Internal,
}

impl Error {
    /// For a failure whose cause the status would not tell.
    pub fn explained(self, cause: impl Display) -> Self {
        log::warn!("{cause}");
        self
    }
}

#[inline(always)]
pub fn ensure(condition: bool, error: Error) -> Result {
    if condition {
        return Ok(());
    }
    std::hint::cold_path();
    Err(error)
}

/// For what the manual demands of the arguments.
#[inline(always)]
pub fn valid(condition: bool) -> Result {
    ensure(condition, Error::InvalidValue)
}

/// For what is valid, or may be, but cannot be done here.
#[cold]
pub fn refuse<T>(what: impl Display) -> Result<T> {
    log::error!("{what} is not supported");
    Err(Error::NotSupported)
}

impl Failure for Error {
    const INVALID_VALUE: Self = Self::InvalidValue;
    const NOT_SUPPORTED: Self = Self::NotSupported;
    const INTERNAL: Self = Self::Internal;
}

/// For what the driver returns.
#[inline]
pub(crate) fn check(status: CUresult) -> Result {
    if status == CUDA_SUCCESS { Ok(()) } else { Err(failure(status)) }
}

#[cold]
fn failure(status: CUresult) -> Error {
    match status {
        CUDA_ERROR_NO_DEVICE
        | CUDA_ERROR_NOT_INITIALIZED
        | CUDA_ERROR_DEINITIALIZED
        | CUDA_ERROR_INVALID_CONTEXT
        | CUDA_ERROR_CONTEXT_IS_DESTROYED => Error::Unavailable,
        CUDA_ERROR_OUT_OF_MEMORY => Error::OutOfMemory,
        CUDA_ERROR_INVALID_VALUE => Error::InvalidValue,
        CUDA_ERROR_INVALID_HANDLE => Error::InvalidStream,
        _ => Error::Faulted,
    }
}
