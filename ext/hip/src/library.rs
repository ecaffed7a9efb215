//! Opening HIP, and turning its status codes into `Result`s.

use crate::hipError_t;
use core::ffi::c_char;
use std::fmt;

/// The HIP libraries that these bindings fit, newest first.
pub const SONAMES: [&str; 2] = ["libamdhip64.so.7", "libamdhip64.so.6"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// The installed HIP does not export this function.
    Missing { function: &'static str },
    /// The function returned something other than `hipSuccess`.
    Failed { function: &'static str, status: hipError_t },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing { function } => write!(f, "the installed HIP has no {function}"),
            Self::Failed { function, status } => {
                write!(f, "{function} failed with HIP error {}", status.0)
            }
        }
    }
}

impl std::error::Error for Error {}

/// What a HIP function can return.
pub trait Returned {
    type Value;
    fn into_result(self, function: &'static str) -> Result<Self::Value, Error>;
}

impl Returned for hipError_t {
    type Value = ();
    fn into_result(self, function: &'static str) -> Result<(), Error> {
        match self {
            Self::hipSuccess => Ok(()),
            status => Err(Error::Failed { function, status }),
        }
    }
}

impl Returned for *const c_char {
    type Value = Self;
    fn into_result(self, _: &'static str) -> Result<Self, Error> {
        Ok(self)
    }
}

macro_rules! functions {
    ($(fn $name:ident($($arg:ident: $type:ty),*) -> $output:ty;)*) => {
        use $crate::library::Returned;

        /// An open HIP library. It is never unloaded, because HIP's threads outlive any handle.
        pub struct Hip {
            $($name: Option<unsafe extern "C" fn($($type),*) -> $output>,)*
        }

        impl Hip {
            /// Opens one of [`SONAMES`], by that name or by its path.
            ///
            /// # Safety
            /// The file must be HIP 6 or 7. Opening it runs its initialisers.
            pub unsafe fn open(file: &std::ffi::OsStr) -> Result<Self, libloading::Error> {
                // SAFETY: the caller vouches for the library.
                let library = std::mem::ManuallyDrop::new(unsafe { libloading::Library::new(file) }?);
                Ok(Self {
                    // SAFETY: the types come from HIP's headers, and the library stays loaded.
                    $($name: unsafe { library.get(stringify!($name)) }.ok().map(|f| *f),)*
                })
            }

            $(
                /// # Safety
                /// The arguments must be valid for the HIP function of this name.
                #[inline]
                pub unsafe fn $name(
                    &self,
                    $($arg: $type),*
                ) -> Result<<$output as Returned>::Value, Error> {
                    let function = stringify!($name);
                    let call = self.$name.ok_or(Error::Missing { function })?;
                    // SAFETY: the caller vouches for the arguments.
                    unsafe { call($($arg),*) }.into_result(function)
                }
            )*
        }
    };
}
