//! Queries that monitors make routinely about what no RDNA card has, or amdgpu does not count.
//! "Not supported" is their true answer, as on a GeForce card, so they give it without a log line.

use crate::error::{Error, Result};
use crate::session::Device;
use nvml_sys::*;
use std::ffi::{c_uint, c_ulonglong, c_void};
use zluda_common::entry;

const ABSENT: Result = Err(Error::NotSupported);

/// amdgpu has one figure for its video engine, and cannot tell encoding from decoding.
#[entry(nvmlDeviceGetEncoderUtilization, nvmlDeviceGetDecoderUtilization)]
fn video_load(_: Device, _: *mut c_uint, _: *mut c_uint) -> Result {
    ABSENT
}

#[entry(nvmlDeviceGetMigMode)]
fn partitioning(_: Device, _: *mut c_uint, _: *mut c_uint) -> Result {
    ABSENT
}

/// Only Windows has driver models.
#[entry(nvmlDeviceGetDriverModel, nvmlDeviceGetDriverModel_v2)]
fn driver_model(_: Device, _: *mut nvmlDriverModel_t, _: *mut nvmlDriverModel_t) -> Result {
    ABSENT
}

/// Clocks scale continuously, with no numbered states.
#[entry(nvmlDeviceGetPerformanceState, nvmlDeviceGetPowerState)]
fn performance_state(_: Device, _: *mut nvmlPstates_t) -> Result {
    ABSENT
}

#[entry(nvmlDeviceGetPcieThroughput)]
fn link_traffic(_: Device, _: nvmlPcieUtilCounter_t, _: *mut c_uint) -> Result {
    ABSENT
}

#[entry(nvmlDeviceGetProcessUtilization)]
fn load_history(_: Device, _: *mut c_void, _: *mut c_uint, _: c_ulonglong) -> Result {
    ABSENT
}

#[entry(nvmlDeviceGetNvLinkState)]
fn nvlink_state(_: Device, _: c_uint, _: *mut nvmlEnableState_t) -> Result {
    ABSENT
}

#[entry(nvmlDeviceGetNvLinkRemotePciInfo, nvmlDeviceGetNvLinkRemotePciInfo_v2)]
fn nvlink_peer(_: Device, _: c_uint, _: *mut nvmlPciInfo_t) -> Result {
    ABSENT
}

#[entry(nvmlDeviceGetNvLinkRemoteDeviceType)]
fn nvlink_peer_type(_: Device, _: c_uint, _: *mut c_void) -> Result {
    ABSENT
}

#[entry(nvmlDeviceGetGpuFabricInfo, nvmlDeviceGetGpuFabricInfoV)]
fn fabric(_: Device, _: *mut c_void) -> Result {
    ABSENT
}
