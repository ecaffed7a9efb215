//! Lists of processes.

use crate::amdgpu::Process;
use crate::error::{Error, Result};
use crate::session::Device;
use nvml_sys::*;
use std::ffi::c_uint;
use zluda_common::entry;

/// The instance id of a GPU that is not partitioned.
const NO_INSTANCE: c_uint = c_uint::MAX;

fn v1(process: Process) -> nvmlProcessInfo_v1_t {
    nvmlProcessInfo_v1_t { pid: process.pid, usedGpuMemory: process.memory }
}

fn v2(process: Process) -> nvmlProcessInfo_v2_t {
    nvmlProcessInfo_v2_t {
        pid: process.pid,
        usedGpuMemory: process.memory,
        gpuInstanceId: NO_INSTANCE,
        computeInstanceId: NO_INSTANCE,
    }
}

/// `count` is the room in `array` on entry, and the number of processes on return.
///
/// # Safety
/// `array` must be null or writable for `count` elements.
unsafe fn write_list<T>(
    processes: Vec<Process>,
    convert: fn(Process) -> T,
    count: &mut c_uint,
    array: *mut T,
) -> Result {
    let room = std::mem::replace(count, processes.len() as c_uint);
    if room < *count {
        return Err(Error::InsufficientSize);
    }
    if array.is_null() && !processes.is_empty() {
        return Err(Error::InvalidArgument);
    }
    for (index, process) in processes.into_iter().enumerate() {
        // SAFETY: the index is within the room that the caller vouches for.
        unsafe { array.add(index).write(convert(process)) };
    }
    Ok(())
}

#[entry(nvmlDeviceGetComputeRunningProcesses)]
unsafe fn compute_v1(
    device: Device,
    count: &mut c_uint,
    array: *mut nvmlProcessInfo_v1_t,
) -> Result {
    // SAFETY: the caller vouches for the array.
    unsafe { write_list(device.compute_processes(), v1, count, array) }
}

#[entry(nvmlDeviceGetComputeRunningProcesses_v2, nvmlDeviceGetComputeRunningProcesses_v3)]
unsafe fn compute(device: Device, count: &mut c_uint, array: *mut nvmlProcessInfo_v2_t) -> Result {
    // SAFETY: the caller vouches for the array.
    unsafe { write_list(device.compute_processes(), v2, count, array) }
}

#[entry(nvmlDeviceGetGraphicsRunningProcesses)]
unsafe fn graphics_v1(
    device: Device,
    count: &mut c_uint,
    array: *mut nvmlProcessInfo_v1_t,
) -> Result {
    // SAFETY: the caller vouches for the array.
    unsafe { write_list(device.graphics_processes(), v1, count, array) }
}

#[entry(nvmlDeviceGetGraphicsRunningProcesses_v2, nvmlDeviceGetGraphicsRunningProcesses_v3)]
unsafe fn graphics(device: Device, count: &mut c_uint, array: *mut nvmlProcessInfo_v2_t) -> Result {
    // SAFETY: the caller vouches for the array.
    unsafe { write_list(device.graphics_processes(), v2, count, array) }
}

/// There is no MPS server, so it has no clients.
#[entry(nvmlDeviceGetMPSComputeRunningProcesses)]
fn mps_clients_v1(_: Device, count: &mut c_uint, _: *mut nvmlProcessInfo_v1_t) -> Result {
    *count = 0;
    Ok(())
}

#[entry(nvmlDeviceGetMPSComputeRunningProcesses_v2, nvmlDeviceGetMPSComputeRunningProcesses_v3)]
fn mps_clients(device: Device, count: &mut c_uint, array: *mut nvmlProcessInfo_v2_t) -> Result {
    mps_clients_v1(device, count, array.cast())
}
