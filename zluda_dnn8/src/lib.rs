//! libcudnn.so.8. It passes each call to the libcudnn beside it, and renumbers the status.
//!
//! One file could not serve both releases, as `dlsym` does not tell it which one a program wants.

#![deny(clippy::print_stdout, clippy::print_stderr, clippy::exit)]

use std::ffi::*;
use std::sync::{LazyLock, OnceLock};

use cuda_math_sys::cudnn::*;
use libloading::Library;
use zluda_common::{install, panic_guard};

const VERSION: [usize; 3] = [8, 9, 7];
const NEWEST_DEVICE: usize = 900;
const CUDART_VERSION: usize = 12_020;

/// By their numbers in cuDNN 8, each with its value in 9.
const STATUSES: [(cudnnStatus_t, &CStr); 15] = [
    (CUDNN_STATUS_SUCCESS, c"CUDNN_STATUS_SUCCESS"),
    (CUDNN_STATUS_NOT_INITIALIZED, c"CUDNN_STATUS_NOT_INITIALIZED"),
    (CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED, c"CUDNN_STATUS_ALLOC_FAILED"),
    (CUDNN_STATUS_BAD_PARAM, c"CUDNN_STATUS_BAD_PARAM"),
    (CUDNN_STATUS_INTERNAL_ERROR, c"CUDNN_STATUS_INTERNAL_ERROR"),
    (CUDNN_STATUS_INVALID_VALUE, c"CUDNN_STATUS_INVALID_VALUE"),
    (CUDNN_STATUS_ARCH_MISMATCH, c"CUDNN_STATUS_ARCH_MISMATCH"),
    (CUDNN_STATUS_MAPPING_ERROR, c"CUDNN_STATUS_MAPPING_ERROR"),
    (CUDNN_STATUS_EXECUTION_FAILED, c"CUDNN_STATUS_EXECUTION_FAILED"),
    (CUDNN_STATUS_NOT_SUPPORTED, c"CUDNN_STATUS_NOT_SUPPORTED"),
    (CUDNN_STATUS_LICENSE_ERROR, c"CUDNN_STATUS_LICENSE_ERROR"),
    (CUDNN_STATUS_RUNTIME_PREREQUISITE_MISSING, c"CUDNN_STATUS_RUNTIME_PREREQUISITE_MISSING"),
    (CUDNN_STATUS_RUNTIME_IN_PROGRESS, c"CUDNN_STATUS_RUNTIME_IN_PROGRESS"),
    (CUDNN_STATUS_RUNTIME_FP_OVERFLOW, c"CUDNN_STATUS_RUNTIME_FP_OVERFLOW"),
    (CUDNN_STATUS_VERSION_MISMATCH, c"CUDNN_STATUS_VERSION_MISMATCH"),
];

/// A status that cuDNN 8 lacks becomes its category, which is its thousands.
fn renumbered(status: cudnnStatus_t) -> u32 {
    let find = |status: u32| STATUSES.iter().position(|row| row.0.0 == status);
    let category = || find(status.0 / 1000 * 1000).or(find(CUDNN_STATUS_INTERNAL_ERROR.0));
    find(status.0).or_else(category).unwrap_or_default() as u32
}

/// # Safety
/// `F` must be the function's type.
unsafe fn find<F: Copy>(name: &str) -> Option<F> {
    static NEWER: LazyLock<Option<Library>> = LazyLock::new(|| {
        // SAFETY: our libraries have no initialisers.
        install::folder()
            .and_then(|folder| unsafe { Library::new(folder.join("libcudnn.so")) }.ok())
    });
    zluda_common::logger::start();
    // SAFETY: the caller's promise, and the library is never unloaded.
    let found = NEWER.as_ref().and_then(|library| unsafe { library.get::<F>(name) }.ok());
    if found.is_none() {
        log::error!("libcudnn.so.8 needs the libcudnn.so beside it");
    }
    found.map(|function| *function)
}

macro_rules! forward {
    ($_by_hand:tt $($name:ident($($argument:ident: $type:ty),*);)*) => {
        $(
            #[unsafe(no_mangle)]
            #[allow(non_snake_case, clippy::too_many_arguments)]
            unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
                type Function = unsafe extern "C" fn($($type),*) -> cudnnStatus_t;
                static FUNCTION: OnceLock<Option<Function>> = OnceLock::new();
                // SAFETY: both libraries are made from one table, and the caller vouches for the rest.
                let status = unsafe {
                    let look_up = || panic_guard(None, || find(stringify!($name)));
                    FUNCTION.get_or_init(look_up).map(|function| function($($argument),*))
                };
                let status = status.unwrap_or(CUDNN_STATUS_NOT_INITIALIZED);
                as_release_8!($name, status, $($argument)*)
            }
        )*
        zluda_common::versioned_exports!(
            @versions cudnnGetCudartVersion cudnnGetErrorString cudnnGetMaxDeviceVersion
            cudnnGetVersion $($name)*
        );
    };
}

/// Mends what a call has given.
macro_rules! as_release_8 {
    (cudnnGetProperty, $status:expr, $property:ident $out:ident) => {{
        if $status == CUDNN_STATUS_SUCCESS {
            // SAFETY: the call has checked both.
            unsafe { $out.write_unaligned(VERSION[$property.0 as usize] as c_int) };
        }
        renumbered($status)
    }};
    ($_name:ident, $status:expr, $($_argument:ident)*) => {
        renumbered($status)
    };
}

cuda_math_sys::cudnn_functions!(forward);

#[unsafe(no_mangle)]
extern "C" fn cudnnGetErrorString(status: u32) -> *const c_char {
    STATUSES.get(status as usize).map_or(c"CUDNN_UNKNOWN_STATUS", |row| row.1).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetVersion() -> usize {
    VERSION[0] * 1000 + VERSION[1] * 100 + VERSION[2]
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetMaxDeviceVersion() -> usize {
    NEWEST_DEVICE
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetCudartVersion() -> usize {
    CUDART_VERSION
}
