//! The types of the CUDA driver API, and [`functions!`], the table of its functions.
//!
//! Every C enum is a newtype, with its values as constants beside it.

/// Defines the constants of an enum.
#[macro_export]
macro_rules! values {
    ($enumeration:ident: $($name:ident = $value:expr,)*) => {
        $(pub const $name: $enumeration = $enumeration($value);)*

        impl $enumeration {
            /// Each value that the headers declare, and its name with a NUL after it.
            pub const VALUES: &[(Self, &str)] = &[$(($name, concat!(stringify!($name), "\0"))),*];

            pub fn is_declared(self) -> bool {
                Self::VALUES.iter().any(|(value, _)| *value == self)
            }
        }
    };
}

mod functions;
#[allow(nonstandard_style, clippy::undocumented_unsafe_blocks, clippy::type_complexity)]
mod types;

pub use types::*;

use core::ffi::c_void;
use core::ptr::without_provenance_mut;

// Macros that cast, which bindgen cannot evaluate.
pub const CU_STREAM_LEGACY: CUstream = without_provenance_mut(1);
pub const CU_STREAM_PER_THREAD: CUstream = without_provenance_mut(2);
pub const CU_LAUNCH_PARAM_END: *mut c_void = without_provenance_mut(0);
pub const CU_LAUNCH_PARAM_BUFFER_POINTER: *mut c_void = without_provenance_mut(1);
pub const CU_LAUNCH_PARAM_BUFFER_SIZE: *mut c_void = without_provenance_mut(2);
pub const CU_DEVICE_CPU: CUdevice = -1;
pub const CU_DEVICE_INVALID: CUdevice = -2;
