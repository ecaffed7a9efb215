//! Finding devices, and what they are. All of it agrees with libcuda.

use super::{check_version, enable_state, write_text};
use crate::amdgpu::Gpu;
use crate::error::{Error, Result};
use crate::session::{self, Device};
use nvml_sys::*;
use std::ffi::{CStr, c_char, c_int, c_uint};
use zluda_common::identity::PciAddress;
use zluda_common::{Out, entry, settings};

/// The minor number of `/dev/dri/renderD128`, the first render node.
const FIRST_RENDER_MINOR: u32 = 128;

#[entry(nvmlDeviceGetCount, nvmlDeviceGetCount_v2)]
fn count(out: Out<c_uint>) -> Result {
    out.write(session::gpus()?.len() as c_uint)
}

#[entry(nvmlDeviceGetHandleByIndex, nvmlDeviceGetHandleByIndex_v2)]
fn by_index(index: c_uint, out: Out<nvmlDevice_t>) -> Result {
    session::gpus()?.get(index as usize).ok_or(Error::InvalidArgument)?;
    out.write(session::handle(index as usize))
}

fn find(out: Out<nvmlDevice_t>, wanted: impl Fn(&Gpu) -> bool) -> Result {
    out.write(session::handle(session::gpus()?.iter().position(wanted).ok_or(Error::NotFound)?))
}

#[entry(nvmlDeviceGetHandleByUUID)]
fn by_uuid(uuid: &CStr, out: Out<nvmlDevice_t>) -> Result {
    find(out, |gpu| gpu.address.uuid().to_string().as_bytes().eq_ignore_ascii_case(uuid.to_bytes()))
}

#[entry(nvmlDeviceGetHandleByUUIDV)]
fn by_versioned_uuid(uuid: &nvmlUUID_v1_t, out: Out<nvmlDevice_t>) -> Result {
    check_version::<nvmlUUID_v1_t>(uuid.version, 1)?;
    match nvmlUUIDType_t(uuid.type_) {
        NVML_UUID_TYPE_ASCII => {
            // SAFETY: the type says which member is set.
            let text = unsafe { uuid.value.str_ }.map(|character| character as u8);
            by_uuid(CStr::from_bytes_until_nul(&text).map_err(|_| Error::InvalidArgument)?, out)
        }
        NVML_UUID_TYPE_BINARY => {
            // SAFETY: as above.
            find(out, |gpu| gpu.address.uuid().0 == unsafe { uuid.value.bytes })
        }
        _ => Err(Error::InvalidArgument),
    }
}

#[entry(nvmlDeviceGetHandleByPciBusId, nvmlDeviceGetHandleByPciBusId_v2)]
fn by_address(text: &CStr, out: Out<nvmlDevice_t>) -> Result {
    let address: PciAddress =
        text.to_string_lossy().parse().map_err(|()| Error::InvalidArgument)?;
    find(out, |gpu| gpu.address == address)
}

#[entry(nvmlDeviceGetHandleBySerial)]
fn by_serial(serial: &CStr, out: Out<nvmlDevice_t>) -> Result {
    find(out, |gpu| gpu.serial_number().is_some_and(|own| own.as_bytes() == serial.to_bytes()))
}

#[entry(nvmlDeviceGetIndex)]
fn index(device: Device, out: Out<c_uint>) -> Result {
    out.write(device.index as c_uint)
}

#[entry(nvmlDeviceGetMinorNumber)]
fn minor_number(device: Device, out: Out<c_uint>) -> Result {
    out.write(device.reading(device.render_minor.checked_sub(FIRST_RENDER_MINOR))?)
}

#[entry(nvmlDeviceGetName)]
unsafe fn name(device: Device, buffer: *mut c_char, capacity: c_uint) -> Result {
    // SAFETY: the caller vouches for the buffer.
    unsafe { write_text(&device.name, buffer, capacity) }
}

#[entry(nvmlDeviceGetUUID)]
unsafe fn uuid(device: Device, buffer: *mut c_char, capacity: c_uint) -> Result {
    // SAFETY: the caller vouches for the buffer.
    unsafe { write_text(&device.address.uuid().to_string(), buffer, capacity) }
}

#[entry(nvmlDeviceGetSerial)]
unsafe fn serial(device: Device, buffer: *mut c_char, capacity: c_uint) -> Result {
    // SAFETY: the caller vouches for the buffer.
    unsafe { write_text(&device.reading(device.serial_number())?, buffer, capacity) }
}

#[entry(nvmlDeviceGetBoardPartNumber)]
unsafe fn part_number(device: Device, buffer: *mut c_char, capacity: c_uint) -> Result {
    // SAFETY: the caller vouches for the buffer.
    unsafe { write_text(&device.reading(device.part_number())?, buffer, capacity) }
}

#[entry(nvmlDeviceGetVbiosVersion)]
unsafe fn vbios_version(device: Device, buffer: *mut c_char, capacity: c_uint) -> Result {
    // SAFETY: the caller vouches for the buffer.
    unsafe { write_text(&device.reading(device.vbios_version())?, buffer, capacity) }
}

#[entry(nvmlDeviceGetBrand)]
fn brand(_: Device, out: Out<nvmlBrandType_t>) -> Result {
    out.write(NVML_BRAND_UNKNOWN)
}

#[entry(nvmlDeviceGetCudaComputeCapability)]
fn compute_capability(_: Device, major: Out<c_int>, minor: Out<c_int>) -> Result {
    let capability = settings::compute_capability();
    major.set(capability.major.into());
    minor.write(capability.minor.into())
}

/// Programs use this as a coarse compute capability, so it follows that.
#[entry(nvmlDeviceGetArchitecture)]
fn architecture(_: Device, out: Out<nvmlDeviceArchitecture_t>) -> Result {
    out.write(match settings::compute_capability().number() {
        30..40 => NVML_DEVICE_ARCH_KEPLER,
        50..60 => NVML_DEVICE_ARCH_MAXWELL,
        60..70 => NVML_DEVICE_ARCH_PASCAL,
        70..75 => NVML_DEVICE_ARCH_VOLTA,
        75 => NVML_DEVICE_ARCH_TURING,
        80..89 => NVML_DEVICE_ARCH_AMPERE,
        89 => NVML_DEVICE_ARCH_ADA,
        90 => NVML_DEVICE_ARCH_HOPPER,
        100..130 => NVML_DEVICE_ARCH_BLACKWELL,
        _ => NVML_DEVICE_ARCH_UNKNOWN,
    })
}

#[entry(nvmlDeviceGetNumGpuCores)]
fn core_count(device: Device, out: Out<c_uint>) -> Result {
    out.write(device.reading(device.lane_count())?)
}

/// amdgpu lets any number of processes share a GPU.
#[entry(nvmlDeviceGetComputeMode)]
fn compute_mode(_: Device, out: Out<nvmlComputeMode_t>) -> Result {
    out.write(NVML_COMPUTEMODE_DEFAULT)
}

/// amdgpu keeps a GPU set up when its last user leaves.
#[entry(nvmlDeviceGetPersistenceMode)]
fn persistence_mode(_: Device, out: Out<nvmlEnableState_t>) -> Result {
    out.write(NVML_FEATURE_ENABLED)
}

/// No handle is a partition, and no GPU has room for any.
#[entry(nvmlDeviceIsMigDeviceHandle, nvmlDeviceGetMaxMigDeviceCount)]
fn partitions(_: Device, out: Out<c_uint>) -> Result {
    out.write(0)
}

#[entry(nvmlDeviceGetDisplayMode)]
fn display_connected(device: Device, out: Out<nvmlEnableState_t>) -> Result {
    out.write(enable_state(device.display_connected()))
}

#[entry(nvmlDeviceGetDisplayActive)]
fn display_active(device: Device, out: Out<nvmlEnableState_t>) -> Result {
    out.write(enable_state(device.display_active()))
}
