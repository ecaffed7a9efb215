//! Keeping the exit handlers of ROCm's libraries from waiting for the device.
//!
//! They withdraw their kernels and free their tables. HIP first waits for every stream, even one
//! that never ends. So once the first such handler is about to run, those calls do nothing.

use std::ffi::{c_int, c_void};
use std::sync::{Mutex, PoisonError};

use crate::imports::{self, Import};

const RELEASES: [&str; 5] =
    ["__hipUnregisterFatBinary", "hipFree", "hipHostFree", "hipModuleUnload", "hipStreamDestroy"];

static TO_DISARM: Mutex<Vec<Import>> = Mutex::new(Vec::new());

type Handler = unsafe extern "C" fn(*mut c_void);

unsafe extern "C" {
    fn __cxa_atexit(handler: Handler, argument: *mut c_void, library: *mut c_void) -> c_int;
}

/// Does that for each user of HIP that `load` brings into the process.
pub fn without_waits<T>(load: impl FnOnce() -> T) -> T {
    let before = imports::libraries();
    let result = load();
    for (file, address) in imports::libraries().into_iter().filter(|it| !before.contains(it)) {
        // Another thread may have loaded it, and mean to unload it. This prevents that.
        let Some(_) = super::loaded(&file) else { continue };
        // SAFETY: it is never unloaded.
        let find = |name| unsafe { Import::find(address, [name]) }.map(|[import]| import);
        let releases = Vec::from_iter(RELEASES.into_iter().filter_map(find));
        if releases.is_empty() {
            continue;
        }
        TO_DISARM.lock().unwrap_or_else(PoisonError::into_inner).extend(releases);
        // SAFETY: the stand-in has the original's type, and no library of ours is unloaded.
        unsafe {
            find("__cxa_atexit").inspect(|it| it.redirect(register_handler as _));
            libc::atexit(disarm);
        }
    }
    result
}

/// Handlers run last to first, and a function's static object registers one at its first use.
unsafe extern "C" fn register_handler(
    handler: Handler,
    argument: *mut c_void,
    library: *mut c_void,
) -> c_int {
    // SAFETY: the arguments are the library's own, and no library of ours is unloaded.
    unsafe {
        let status = __cxa_atexit(handler, argument, library);
        libc::atexit(disarm);
        status
    }
}

extern "C" fn disarm() {
    extern "C" fn succeed() -> c_int {
        0
    }
    for release in TO_DISARM.lock().unwrap_or_else(PoisonError::into_inner).drain(..) {
        // SAFETY: each gives a status or nothing, and what it would release goes with the process.
        unsafe { release.redirect(succeed as _) };
    }
}
