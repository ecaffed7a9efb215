//! The C entry points. They check arguments and convert units; `amdgpu` does the reading.

mod absent;
mod fields;
mod identity;
mod memory;
mod pci;
mod processes;
mod sensors;
mod system;

use crate::error::{Error, Result};
use nvml_sys::*;
use std::ffi::{c_char, c_uint};

/// Copies all of `text`, or nothing.
///
/// # Safety
/// `buffer` must be null or writable for `capacity` bytes.
unsafe fn write_text(text: &str, buffer: *mut c_char, capacity: c_uint) -> Result {
    if buffer.is_null() {
        return Err(Error::InvalidArgument);
    }
    if text.len() >= capacity as usize {
        return Err(Error::InsufficientSize);
    }
    // SAFETY: the caller vouches for the buffer.
    unsafe { zluda_common::copy_text(text, buffer, capacity as usize) };
    Ok(())
}

/// `text` as a field of a structure, cut to leave room for its NUL.
fn text_field<const N: usize>(text: &str) -> [c_char; N] {
    let mut field = [0; N];
    field[..N - 1].iter_mut().zip(text.bytes()).for_each(|(to, byte)| *to = byte as c_char);
    field
}

/// Checks the `version` field of revision `revision` of the structure `T`.
fn check_version<T>(version: c_uint, revision: u32) -> Result {
    (version == struct_version::<T>(revision)).then_some(()).ok_or(Error::VersionMismatch)
}

fn enable_state(enabled: bool) -> nvmlEnableState_t {
    if enabled { NVML_FEATURE_ENABLED } else { NVML_FEATURE_DISABLED }
}
