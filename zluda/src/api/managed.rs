//! Advice on where managed memory should be. Both sides can always reach it, so none of this
//! changes a result. It goes to HIP where Linux can migrate pages, and has no effect elsewhere.

use std::ffi::c_void;

use cuda_sys::*;
use hip_sys::{HIP_CPU_DEVICE_ID, hipMemoryAdvise};
use zluda_common::entry;

use super::arguments::device_at;
use crate::core::device::Device;
use crate::core::driver::hip;
use crate::core::memory::Place;
use crate::core::stream::Queue;
use crate::core::tolerate;
use crate::error::{Error, Result, valid};

/// Whether a managed range can move.
fn migrates(address: u64, size: usize) -> Result<bool> {
    let allocation = Place::of_range(address, size)?.allocation;
    valid(size != 0 && allocation.kind.is_managed())?;
    Ok(allocation.device.migrates_pages())
}

fn hip_processor(device: CUdevice) -> Result<i32> {
    if device == CU_DEVICE_CPU { Ok(HIP_CPU_DEVICE_ID) } else { Ok(Device::get(device)?.hip_index) }
}

fn processor_at(location: &CUmemLocation) -> Result<CUdevice> {
    match location.type_ {
        CU_MEM_LOCATION_TYPE_HOST
        | CU_MEM_LOCATION_TYPE_HOST_NUMA
        | CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT => Ok(CU_DEVICE_CPU),
        _ => Ok(device_at(location)?.ordinal),
    }
}

#[entry(cuMemAdvise, hint)]
fn advise(address: CUdeviceptr, size: usize, advice: CUmem_advise, device: CUdevice) -> Result {
    advise_about(address, size, advice, Ok(device))
}

#[entry(cuMemAdvise_v2, hint)]
fn advise_location(
    address: CUdeviceptr,
    size: usize,
    advice: CUmem_advise,
    location: CUmemLocation,
) -> Result {
    advise_about(address, size, advice, processor_at(&location))
}

/// Some advice ignores the processor, which may then be invalid.
fn advise_about(
    address: u64,
    size: usize,
    advice: CUmem_advise,
    processor: Result<CUdevice>,
) -> Result {
    let (advice, processor) = match advice {
        CU_MEM_ADVISE_SET_READ_MOSTLY => {
            (hipMemoryAdvise::hipMemAdviseSetReadMostly, CU_DEVICE_CPU)
        }
        CU_MEM_ADVISE_UNSET_READ_MOSTLY => {
            (hipMemoryAdvise::hipMemAdviseUnsetReadMostly, CU_DEVICE_CPU)
        }
        CU_MEM_ADVISE_SET_PREFERRED_LOCATION => {
            (hipMemoryAdvise::hipMemAdviseSetPreferredLocation, processor?)
        }
        CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION => {
            (hipMemoryAdvise::hipMemAdviseUnsetPreferredLocation, CU_DEVICE_CPU)
        }
        CU_MEM_ADVISE_SET_ACCESSED_BY => (hipMemoryAdvise::hipMemAdviseSetAccessedBy, processor?),
        CU_MEM_ADVISE_UNSET_ACCESSED_BY => {
            (hipMemoryAdvise::hipMemAdviseUnsetAccessedBy, processor?)
        }
        _ => return Err(Error::InvalidValue),
    };
    let processor = hip_processor(processor)?;
    if migrates(address, size)? {
        // SAFETY: the range is managed memory from HIP.
        tolerate(unsafe { hip().hipMemAdvise(address as *const c_void, size, advice, processor) });
    }
    Ok(())
}

#[entry(cuMemPrefetchAsync, hint)]
fn prefetch(address: CUdeviceptr, size: usize, device: CUdevice, queue: Queue) -> Result {
    let processor = hip_processor(device)?;
    if migrates(address, size)? && queue.capture()?.is_none() {
        // SAFETY: the range is managed memory from HIP, and the stream is alive.
        tolerate(unsafe {
            hip().hipMemPrefetchAsync(address as *const c_void, size, processor, queue.raw())
        });
    }
    Ok(())
}

#[entry(cuMemPrefetchAsync_v2, hint)]
fn prefetch_to_location(
    address: CUdeviceptr,
    size: usize,
    location: CUmemLocation,
    flags: u32,
    queue: Queue,
) -> Result {
    valid(flags == 0)?;
    prefetch(address, size, processor_at(&location)?, queue)
}

#[entry(cuStreamAttachMemAsync, hint)]
fn attach(_: Queue, address: CUdeviceptr, size: usize, flags: u32) -> Result {
    valid(CUmemAttach_flags_enum(flags).is_declared())?;
    migrates(address, size.max(1)).map(drop)
}
