//! Types and constants of NVML, NVIDIA's management library.
//!
//! Every C enum is a newtype, and its values are constants beside it.

#![no_std]

mod functions;
#[allow(nonstandard_style, clippy::undocumented_unsafe_blocks)]
mod types;

pub use types::*;

/// The `version` field of revision `revision` of the structure `T`: `NVML_STRUCT_VERSION`.
pub const fn struct_version<T>(revision: u32) -> u32 {
    size_of::<T>() as u32 | revision << 24
}
