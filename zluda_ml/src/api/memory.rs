//! Memory.

use super::check_version;
use crate::error::{Error, Result};
use crate::session::Device;
use nvml_sys::*;
use std::ffi::{c_uint, c_ulonglong};
use zluda_common::{Out, entry};

#[entry(nvmlDeviceGetMemoryInfo)]
fn memory(device: Device, out: Out<nvmlMemory_t>) -> Result {
    let usage = device.reading(device.memory())?;
    out.write(nvmlMemory_t { total: usage.total, free: usage.free(), used: usage.used })
}

/// amdgpu counts what it keeps for itself as used, so nothing is left to call reserved.
#[entry(nvmlDeviceGetMemoryInfo_v2)]
fn memory_v2(device: Device, out: &mut nvmlMemory_v2_t) -> Result {
    check_version::<nvmlMemory_v2_t>(out.version, 2)?;
    let usage = device.reading(device.memory())?;
    (out.total, out.reserved, out.free, out.used) = (usage.total, 0, usage.free(), usage.used);
    Ok(())
}

#[entry(nvmlDeviceGetBAR1MemoryInfo)]
fn visible_memory(device: Device, out: Out<nvmlBAR1Memory_t>) -> Result {
    let usage = device.reading(device.visible_memory())?;
    out.write(nvmlBAR1Memory_t {
        bar1Total: usage.total,
        bar1Free: usage.free(),
        bar1Used: usage.used,
    })
}

#[entry(nvmlDeviceGetMemoryBusWidth)]
fn bus_width(device: Device, out: Out<c_uint>) -> Result {
    out.write(device.reading(device.memory_bus_width())?)
}

#[entry(nvmlDeviceGetTotalEccErrors)]
fn ecc_errors(
    device: Device,
    kind: nvmlMemoryErrorType_t,
    period: nvmlEccCounterType_t,
    out: Out<c_ulonglong>,
) -> Result {
    let corrected = match kind {
        NVML_MEMORY_ERROR_TYPE_CORRECTED => true,
        NVML_MEMORY_ERROR_TYPE_UNCORRECTED => false,
        _ => return Err(Error::InvalidArgument),
    };
    match period {
        NVML_VOLATILE_ECC => out.write(device.reading(device.ecc_errors(corrected))?),
        NVML_AGGREGATE_ECC => Err(Error::NotSupported),
        _ => Err(Error::InvalidArgument),
    }
}
