//! Statuses, and the text that explains the latest failure.

use std::ffi::{CStr, c_char};
use std::fmt::Display;

use parking_lot::Mutex;
use zluda_common::{Failure, copy_text};

use crate::prelude::*;

pub type Result<T = ()> = std::result::Result<T, Error>;

/// Any status but success, and so also that of work in progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error(pub ncclResult_t);

/// Programs read it without a lock, so it never moves.
static LAST_ERROR: Mutex<[c_char; 1024]> = Mutex::new([0; 1024]);

impl Error {
    pub const IN_PROGRESS: Self = Self(ncclInProgress);

    #[cold]
    pub fn explained(status: ncclResult_t, cause: impl Display) -> Self {
        log::debug!("{cause}");
        let mut text = LAST_ERROR.lock();
        // SAFETY: the buffer comes with its length.
        unsafe { copy_text(&cause.to_string(), text.as_mut_ptr(), text.len()) };
        Self(status)
    }

    /// For what is valid, but cannot be done here.
    pub fn refusal(what: &str) -> Self {
        log::error!("{what} is not supported");
        Self::explained(ncclInvalidUsage, format_args!("zluda does not support {what}"))
    }
}

/// For what the manual demands of the arguments.
pub fn valid(condition: bool, otherwise: impl Display) -> Result {
    condition.then_some(()).ok_or_else(|| Error::explained(ncclInvalidArgument, otherwise))
}

/// For what it demands of the order of the calls.
pub fn usable(condition: bool, otherwise: impl Display) -> Result {
    condition.then_some(()).ok_or_else(|| Error::explained(ncclInvalidUsage, otherwise))
}

impl Failure for Error {
    const INVALID_VALUE: Self = Self(ncclInvalidArgument);
    const NOT_SUPPORTED: Self = Self(ncclInvalidUsage);
    const INTERNAL: Self = Self(ncclInternalError);
}

impl From<zluda_math::Error> for Error {
    fn from(error: zluda_math::Error) -> Self {
        use zluda_math::Error::*;
        let (status, cause) = match error {
            InvalidValue => (ncclInvalidArgument, "a buffer is not memory that the GPU can reach"),
            InvalidDevice => (ncclUnhandledCudaError, "there is no such device"),
            InvalidStream => (ncclUnhandledCudaError, "the stream is stale or on another device"),
            Unavailable => (ncclUnhandledCudaError, "there is no GPU, or the context is gone"),
            OutOfMemory => (ncclUnhandledCudaError, "the GPU is out of memory"),
            _ => (ncclUnhandledCudaError, "the driver failed"),
        };
        Self::explained(status, cause)
    }
}

impl From<hip_sys::Error> for Error {
    fn from(failure: hip_sys::Error) -> Self {
        zluda_math::Error::from(failure).into()
    }
}

impl From<hip_sys::Error<ncclResult_t>> for Error {
    fn from(failure: hip_sys::Error<ncclResult_t>) -> Self {
        let hip_sys::Error::Failed { status, .. } = failure else {
            log::error!("{failure}");
            return Self::explained(ncclInvalidUsage, failure);
        };
        if status == ncclInProgress {
            return Self::IN_PROGRESS;
        }
        Self::explained(status, format_args!("{failure}: {}", rccl::last_error()))
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn ncclGetLastError(_: ncclComm_t) -> *const c_char {
    LAST_ERROR.data_ptr().cast()
}

#[unsafe(no_mangle)]
pub extern "C" fn ncclGetErrorString(status: ncclResult_t) -> *const c_char {
    const TEXTS: [&CStr; 9] = [
        c"no error",
        c"unhandled cuda error (run with NCCL_DEBUG=INFO for details)",
        c"unhandled system error (run with NCCL_DEBUG=INFO for details)",
        c"internal error - please report this issue to the zluda developers",
        c"invalid argument (run with NCCL_DEBUG=WARN for details)",
        c"invalid usage (run with NCCL_DEBUG=WARN for details)",
        c"remote process exited or there was a network error",
        c"NCCL operation in progress",
        c"timeout",
    ];
    TEXTS.get(status.0 as usize).unwrap_or(&c"unknown result code").as_ptr()
}

/// RCCL reads the variables of its log once.
#[unsafe(no_mangle)]
pub extern "C" fn ncclResetDebugInit() {}

#[unsafe(no_mangle)]
extern "C" fn ncclResetDebugInitInternal() {}

/// No parameter can be read through this library, so there is none to list.
#[unsafe(no_mangle)]
pub extern "C" fn ncclParamDumpAll() {}
