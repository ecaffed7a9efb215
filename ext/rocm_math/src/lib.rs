//! Bindings for the math libraries of ROCm 6 and 7, opened at run time.
//!
//! Each module has a type with a method for each function, as [`hip_sys::Hip`] does. Every C enum
//! is a newtype, with its values as constants beside it.

#![allow(nonstandard_style, clippy::too_many_arguments, clippy::undocumented_unsafe_blocks)]

pub use hip_sys::Error;

macro_rules! libraries {
    ($($module:ident: $status:ident, $title:literal;)*) => {$(
        impl hip_sys::Status for $module::$status {
            const LIBRARY: &str = $title;
            fn code(self) -> u32 {
                self.0
            }
        }
    )*};
}

pub mod hipblaslt;
pub mod miopen;
pub mod rocblas;
pub mod rocfft;
pub mod rocrand;
pub mod rocsolver;
pub mod rocsparse;

libraries! {
    hipblaslt: hipblasStatus_t, "hipBLASLt";
    miopen: miopenStatus_t, "MIOpen";
    rocblas: rocblas_status, "rocBLAS";
    rocsparse: rocsparse_status, "rocSPARSE";
    rocfft: rocfft_status, "rocFFT";
    rocrand: rocrand_status, "rocRAND";
}
