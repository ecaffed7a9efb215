//! Shows the software GPUs under `/sys/class/kfd`, where RCCL reads which GPUs there are and how
//! they are linked. `zluda run` preloads it when `ZLUDA_SIM` is set.
//!
//! A mount would do the same, but needs a user namespace, which changes much else for a program.

#![deny(clippy::print_stdout, clippy::exit, clippy::unwrap_used, clippy::panic)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::transmute;
use std::sync::atomic::{AtomicPtr, Ordering};

const KERNEL_DRIVER: &[u8] = b"/sys/class/kfd/";

/// The folder that stands for `/`, if this process runs on the software GPU.
fn root() -> Option<&'static CStr> {
    type Publish = unsafe extern "C" fn() -> *const c_char;
    // SAFETY: only our runtime has this function. It gives null, or a string that it never frees.
    unsafe {
        let flags = libc::RTLD_NOW | libc::RTLD_NOLOAD;
        let runtime = libc::dlopen(c"libhsa-runtime64.so.1".as_ptr(), flags).as_mut()?;
        let publish = libc::dlsym(runtime, c"zluda_sim_sysfs_root".as_ptr());
        let root = transmute::<*mut c_void, Option<Publish>>(publish)?();
        (!root.is_null()).then(|| CStr::from_ptr(root))
    }
}

/// # Safety
/// `path` must be null or a C string.
unsafe fn redirected(path: *const c_char) -> Option<CString> {
    // SAFETY: the caller vouches for it.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?.to_bytes();
    let root = path.starts_with(KERNEL_DRIVER).then(root)??;
    CString::new([root.to_bytes(), path].concat()).ok()
}

/// The C library's functions with which RCCL, and C++'s streams, reach a path.
macro_rules! redirect {
    ($($name:ident($($more:ident: $type:ty),*) -> $output:ty;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(path: *const c_char, $($more: $type),*) -> $output {
            type Function = unsafe extern "C" fn(*const c_char, $($type),*) -> $output;
            // No lock: an allocator or a library's initialiser may be the first caller.
            static NEXT: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
            // SAFETY: the C library has a function of this name and type, and the caller vouches
            // for the arguments.
            unsafe {
                if NEXT.load(Ordering::Relaxed).is_null() {
                    let name = concat!(stringify!($name), "\0").as_ptr().cast();
                    NEXT.store(libc::dlsym(libc::RTLD_NEXT, name), Ordering::Relaxed);
                }
                let next = transmute::<*mut c_void, Function>(NEXT.load(Ordering::Relaxed));
                next(redirected(path).as_deref().map_or(path, CStr::as_ptr), $($more),*)
            }
        }
    )*};
}

redirect! {
    fopen(mode: *const c_char) -> *mut libc::FILE;
    fopen64(mode: *const c_char) -> *mut libc::FILE;
    opendir() -> *mut libc::DIR;
    stat(out: *mut libc::stat) -> c_int;
}
