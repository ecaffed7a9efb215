//! Starting and stopping, and versions.

use super::write_text;
use crate::amdgpu::Root;
use crate::error::{Error, Result};
use crate::session;
use nvml_sys::*;
use std::ffi::{c_char, c_int, c_uint};
use zluda_common::identity::{CUDA_VERSION, DRIVER_RELEASE};
use zluda_common::{Out, entry};

#[entry(nvmlInit, nvmlInit_v2, before_init)]
fn init() -> Result {
    init_with_flags(0)
}

/// The other flags concern attaching to GPUs, which reading sysfs never does.
#[entry(nvmlInitWithFlags, before_init)]
fn init_with_flags(flags: c_uint) -> Result {
    session::start(Root::from_settings, flags & NVML_INIT_FLAG_NO_GPUS == 0)
}

#[entry(nvmlShutdown)]
fn shutdown() -> Result {
    session::stop()
}

#[entry(nvmlSystemGetDriverVersion)]
unsafe fn driver_version(buffer: *mut c_char, capacity: c_uint) -> Result {
    // SAFETY: the caller vouches for the buffer.
    unsafe { write_text(DRIVER_RELEASE, buffer, capacity) }
}

#[entry(nvmlSystemGetNVMLVersion, before_init)]
unsafe fn library_version(buffer: *mut c_char, capacity: c_uint) -> Result {
    // SAFETY: the caller vouches for the buffer.
    unsafe { write_text(&format!("{}.{DRIVER_RELEASE}", CUDA_VERSION / 1000), buffer, capacity) }
}

#[entry(nvmlSystemGetCudaDriverVersion, nvmlSystemGetCudaDriverVersion_v2, before_init)]
fn cuda_version(out: Out<c_int>) -> Result {
    out.write(CUDA_VERSION)
}

#[entry(nvmlSystemGetProcessName)]
unsafe fn process_name(pid: c_uint, buffer: *mut c_char, capacity: c_uint) -> Result {
    if buffer.is_null() || capacity == 0 {
        return Err(Error::InvalidArgument);
    }
    let command = std::fs::read(format!("/proc/{pid}/cmdline")).map_err(|_| Error::NotFound)?;
    let program = command.split(|&byte| byte == 0).next().unwrap_or_default();
    // SAFETY: the caller vouches for the buffer.
    unsafe {
        zluda_common::copy_text(&String::from_utf8_lossy(program), buffer, capacity as usize)
    };
    Ok(())
}
