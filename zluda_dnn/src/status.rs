//! Statuses, their names, and the story of a thread's last failure.

use std::cell::RefCell;
use std::ffi::c_char;

use crate::prelude::*;

thread_local! {
    /// What the log has been told during the running call.
    static CAUSE: RefCell<String> = RefCell::default();
    static LAST_ERROR: RefCell<String> = RefCell::default();
}

/// Has the log's lines kept for `cudnnGetLastErrorString`.
pub fn keep_causes() {
    zluda_common::logger::OBSERVER.get_or_init(|| {
        |record| _ = CAUSE.try_with(|cause| cause.replace(record.args().to_string()))
    });
}

/// Refuses a value of a C enum by its name among `all`, unless it has none.
pub fn refuse_value<T: PartialEq, R>(all: &[(T, &str)], value: T) -> Result<R> {
    let declared = all.iter().find(|row| row.0 == value).ok_or(Error::InvalidValue)?;
    refuse(declared.1.trim_end_matches('\0'))
}

fn code(error: Error) -> cudnnStatus_t {
    use Error::*;
    match error {
        Unavailable => CUDNN_STATUS_NOT_INITIALIZED,
        InvalidHandle | InvalidDevice | InvalidType | InvalidSize | InvalidValue | NoWorkspace => {
            CUDNN_STATUS_BAD_PARAM
        }
        InvalidStream => CUDNN_STATUS_BAD_PARAM_STREAM_MISMATCH,
        NotSupported => CUDNN_STATUS_NOT_SUPPORTED,
        NoCode => CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH,
        OutOfMemory => CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED,
        Faulted | ExecutionFailed | CopyFailed => CUDNN_STATUS_EXECUTION_FAILED,
        _ => CUDNN_STATUS_INTERNAL_ERROR,
    }
}

/// For the end of a call.
pub fn status(result: Result) -> cudnnStatus_t {
    let cause = CAUSE.try_with(RefCell::take).unwrap_or_default();
    let Err(error) = result else { return CUDNN_STATUS_SUCCESS };
    let cause = if cause.is_empty() { format!("{error:?}") } else { cause };
    let story = format!("{}: {cause}", name(code(error)).trim_end_matches('\0'));
    _ = LAST_ERROR.try_with(|last| last.replace(story));
    code(error)
}

fn name(status: cudnnStatus_t) -> &'static str {
    let row = cudnnStatus_t::VALUES.iter().find(|row| row.0 == status);
    row.map_or("CUDNN_UNKNOWN_STATUS\0", |row| row.1)
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetErrorString(status: cudnnStatus_t) -> *const c_char {
    name(status).as_ptr().cast()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudnnGetLastErrorString(message: *mut c_char, capacity: usize) {
    let story = LAST_ERROR.try_with(RefCell::take).unwrap_or_default();
    if !message.is_null() {
        // SAFETY: the caller gives the buffer with its size.
        unsafe { zluda_common::copy_text(&story, message, capacity) };
    }
}
