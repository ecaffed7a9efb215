//! Every function of the library under test, found by its exported name.

use std::ffi::*;
use std::os::unix::ffi::OsStringExt;
use std::sync::LazyLock;

use cuda_sys::*;

use super::scenario::LIBRARY_VARIABLE;

pub fn symbol(name: &str) -> *mut c_void {
    static LIBRARY: LazyLock<usize> = LazyLock::new(|| {
        let path = std::env::var_os(LIBRARY_VARIABLE).expect("not within a scenario");
        let path = CString::new(path.into_vec()).unwrap();
        let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
        assert!(!library.is_null(), "{:?}", unsafe { CStr::from_ptr(libc::dlerror()) });
        library as usize
    });
    let address = unsafe { libc::dlsym(*LIBRARY as _, CString::new(name).unwrap().as_ptr()) };
    assert!(!address.is_null(), "{name} is not exported");
    address
}

macro_rules! declare {
    ($(
        $name:ident $([$_name:ident, $_version:literal])*
        $(/ $per_thread:ident $([$_also:ident, $_since:literal])*)?
        ($($argument:ident: $type:ty),*);
    )*) => {
        pub const EXPORTS: &[&str] = &[$(stringify!($name), $(stringify!($per_thread),)?)*];
        $(
            #[allow(non_snake_case, dead_code, clippy::too_many_arguments)]
            #[must_use]
            pub unsafe fn $name($($argument: $type),*) -> CUresult {
                type Function = unsafe extern "C" fn($($type),*) -> CUresult;
                unsafe {
                    std::mem::transmute::<*mut c_void, Function>(symbol(stringify!($name)))($($argument),*)
                }
            }
        )*
    };
}

cuda_sys::functions!(declare);
