//! Where a device sits: its PCI identity, its link, and its nearest CPUs.

use super::{check_version, text_field};
use crate::amdgpu::Link;
use crate::error::{Error, Result};
use crate::session::Device;
use nvml_sys::*;
use std::ffi::{c_uint, c_ulong};
use std::mem::offset_of;
use zluda_common::{Out, entry};

fn pci_info(device: &Device) -> nvmlPciInfo_t {
    let (address, ids) = (device.address, device.pci_ids());
    nvmlPciInfo_t {
        busIdLegacy: text_field(&address.to_string()),
        domain: address.domain,
        bus: address.bus.into(),
        device: address.device.into(),
        pciDeviceId: ids.device << 16 | ids.vendor,
        pciSubSystemId: ids.subsystem_device << 16 | ids.subsystem_vendor,
        busId: text_field(&format!("{:0>16}", address.to_string())),
    }
}

#[entry(nvmlDeviceGetPciInfo_v3)]
fn info(device: Device, out: Out<nvmlPciInfo_t>) -> Result {
    out.write(pci_info(&device))
}

/// Programs that call these may have a structure that ends before `busId`.
#[entry(nvmlDeviceGetPciInfo, nvmlDeviceGetPciInfo_v2)]
unsafe fn short_info(device: Device, out: *mut nvmlPciInfo_t) -> Result {
    if out.is_null() {
        return Err(Error::InvalidArgument);
    }
    let info = pci_info(&device);
    // SAFETY: every version of the structure has the fields before `busId`.
    unsafe {
        out.cast::<u8>().copy_from((&raw const info).cast(), offset_of!(nvmlPciInfo_t, busId))
    };
    Ok(())
}

#[entry(nvmlDeviceGetPciInfoExt)]
fn extended_info(device: Device, out: &mut nvmlPciInfoExt_v1_t) -> Result {
    check_version::<nvmlPciInfoExt_v1_t>(out.version, 1)?;
    let (info, class) = (pci_info(&device), device.pci_ids().class);
    *out = nvmlPciInfoExt_v1_t {
        version: out.version,
        domain: info.domain,
        bus: info.bus,
        device: info.device,
        pciDeviceId: info.pciDeviceId,
        pciSubSystemId: info.pciSubSystemId,
        baseClass: class >> 16,
        subClass: class >> 8 & 0xff,
        busId: info.busId,
    };
    Ok(())
}

#[entry(nvmlDeviceGetBusType)]
fn bus_type(_: Device, out: Out<nvmlBusType_t>) -> Result {
    out.write(NVML_BUS_TYPE_PCIE)
}

#[entry(nvmlDeviceGetCurrPcieLinkGeneration)]
fn generation(device: Device, out: Out<c_uint>) -> Result {
    out.write(device.reading(device.current_link())?.generation)
}

#[entry(nvmlDeviceGetCurrPcieLinkWidth)]
fn width(device: Device, out: Out<c_uint>) -> Result {
    out.write(device.reading(device.current_link())?.lanes)
}

#[entry(nvmlDeviceGetPcieSpeed)]
fn speed(device: Device, out: Out<c_uint>) -> Result {
    out.write(device.reading(device.current_link().map(Link::megatransfers))?)
}

/// The `NVML_PCIE_LINK_MAX_SPEED_*` codes are the numbers of the generations.
#[entry(nvmlDeviceGetMaxPcieLinkGeneration, nvmlDeviceGetPcieLinkMaxSpeed)]
fn best_generation(device: Device, out: Out<c_uint>) -> Result {
    out.write(device.reading(device.best_link())?.generation)
}

#[entry(nvmlDeviceGetMaxPcieLinkWidth)]
fn best_width(device: Device, out: Out<c_uint>) -> Result {
    out.write(device.reading(device.best_link())?.lanes)
}

#[entry(nvmlDeviceGetGpuMaxPcieLinkGeneration)]
fn card_generation(device: Device, out: Out<c_uint>) -> Result {
    out.write(device.reading(device.card_link())?.generation)
}

#[entry(nvmlDeviceGetPcieReplayCounter)]
fn replays(device: Device, out: Out<c_uint>) -> Result {
    out.write(device.reading(device.link_replays())?)
}

#[entry(nvmlDeviceGetNumaNodeId)]
fn numa_node(device: Device, out: Out<c_uint>) -> Result {
    out.write(device.reading(device.numa_node())?)
}

#[entry(nvmlDeviceGetCpuAffinity)]
unsafe fn cpu_affinity(device: Device, length: c_uint, words: *mut c_ulong) -> Result {
    if length == 0 || words.is_null() {
        return Err(Error::InvalidArgument);
    }
    let mask = device.reading(device.local_cpus())?;
    for index in 0..length as usize {
        // SAFETY: the caller vouches for `length` words.
        unsafe { words.add(index).write(mask.get(index).copied().unwrap_or(0)) };
    }
    Ok(())
}
