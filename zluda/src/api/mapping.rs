//! Virtual memory management.

use std::ffi::c_void;
use std::sync::Arc;

use cuda_sys::*;
use zluda_common::{Out, entry};

use super::arguments::{allocating_device, array, device_at, location_of};
use crate::core::device::Device;
use crate::core::memory::Place;
use crate::core::memory::mapping::{self, Access, GRANULARITY, Mapping, Physical};
use crate::error::{Error, Result, valid};

/// What the manual has reserved ranges be multiples of.
const HOST_PAGE: usize = 4096;

pub fn access(flags: CUmemAccess_flags) -> Result<Access> {
    match flags {
        CU_MEM_ACCESS_FLAGS_PROT_NONE => Ok(Access::None),
        CU_MEM_ACCESS_FLAGS_PROT_READ => Ok(Access::Read),
        CU_MEM_ACCESS_FLAGS_PROT_READWRITE => Ok(Access::ReadWrite),
        _ => Err(Error::InvalidValue),
    }
}

pub fn access_flags(access: Access) -> CUmemAccess_flags {
    match access {
        Access::None => CU_MEM_ACCESS_FLAGS_PROT_NONE,
        Access::Read => CU_MEM_ACCESS_FLAGS_PROT_READ,
        Access::ReadWrite => CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
    }
}

/// Compression is a request that the manual lets the driver turn down silently.
fn device_for(properties: &CUmemAllocationProp) -> Result<&'static Device> {
    if properties.allocFlags.usage != 0 || properties.allocFlags.gpuDirectRDMACapable != 0 {
        return Err(Error::unsupported("physical memory for sparse arrays, decompression or RDMA"));
    }
    let sharing = if is_shareable(properties) {
        CU_MEM_HANDLE_TYPE_NONE
    } else {
        properties.requestedHandleTypes
    };
    allocating_device(properties.type_, sharing, &properties.location)
}

fn is_shareable(properties: &CUmemAllocationProp) -> bool {
    properties.requestedHandleTypes == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
}

pub fn handle_types(physical: &Physical) -> CUmemAllocationHandleType {
    if physical.is_shareable {
        CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
    } else {
        CU_MEM_HANDLE_TYPE_NONE
    }
}

fn with_mapping<T>(address: u64, action: impl FnOnce(&Mapping) -> T) -> Result<T> {
    let place = Place::find(address).ok_or(Error::InvalidValue)?;
    place.allocation.mapping().map(action).ok_or(Error::InvalidValue)
}

#[entry(cuMemGetAllocationGranularity)]
fn granularity(
    out: Out<usize>,
    properties: &CUmemAllocationProp,
    which: CUmemAllocationGranularity_flags,
) -> Result {
    device_at(&properties.location)?;
    valid(which.is_declared())?;
    out.write(GRANULARITY)
}

#[entry(cuMemAddressReserve)]
fn reserve(
    out: Out<CUdeviceptr>,
    size: usize,
    alignment: usize,
    wish: CUdeviceptr,
    flags: u64,
) -> Result {
    valid(size != 0 && size.is_multiple_of(HOST_PAGE) && wish.is_multiple_of(HOST_PAGE as u64))?;
    valid(alignment.count_ones() <= 1 && flags == 0)?;
    out.write(mapping::reserve(size, alignment, wish)?)
}

#[entry(cuMemAddressFree)]
fn unreserve(start: CUdeviceptr, size: usize) -> Result {
    mapping::unreserve(start, size)
}

#[entry(cuMemCreate)]
fn create(
    out: Out<CUmemGenericAllocationHandle>,
    size: usize,
    properties: &CUmemAllocationProp,
    flags: u64,
) -> Result {
    valid(flags == 0)?;
    out.write(Physical::create(device_for(properties)?, size, is_shareable(properties))?.0 as u64)
}

#[entry(cuMemRelease)]
fn release(physical: Arc<Physical>) -> Result {
    physical.release()
}

#[entry(cuMemRetainAllocationHandle)]
fn retain(out: Out<CUmemGenericAllocationHandle>, address: *mut c_void) -> Result {
    let physical = with_mapping(address as u64, |mapping| mapping.physical.clone())?;
    physical.retain();
    out.write(physical.handle.0 as u64)
}

#[entry(cuMemGetAllocationPropertiesFromHandle)]
fn properties(out: Out<CUmemAllocationProp>, physical: Arc<Physical>) -> Result {
    let (type_, location) = (CU_MEM_ALLOCATION_TYPE_PINNED, location_of(physical.device));
    out.write(CUmemAllocationProp {
        type_,
        location,
        requestedHandleTypes: handle_types(&physical),
        ..Default::default()
    })
}

#[entry(cuMemMap)]
fn map(
    start: CUdeviceptr,
    size: usize,
    offset: usize,
    physical: Arc<Physical>,
    flags: u64,
) -> Result {
    valid(offset == 0 && flags == 0)?;
    physical.map(start, size)
}

#[entry(cuMemUnmap)]
fn unmap(start: CUdeviceptr, size: usize) -> Result {
    mapping::unmap(start, size)
}

#[entry(cuMemSetAccess)]
unsafe fn set_access(
    start: CUdeviceptr,
    size: usize,
    list: *const CUmemAccessDesc,
    count: usize,
) -> Result {
    valid(count != 0)?;
    // SAFETY: the program vouches for its array.
    unsafe { array(list, count) }?.iter().try_for_each(|entry| {
        mapping::set_access(start, size, device_at(&entry.location)?, access(entry.flags)?)
    })
}

#[entry(cuMemGetAccess)]
fn get_access(out: Out<u64>, location: &CUmemLocation, address: CUdeviceptr) -> Result {
    let device = device_at(location)?;
    out.write(access_flags(with_mapping(address, |mapping| mapping.access(device))?).0.into())
}
