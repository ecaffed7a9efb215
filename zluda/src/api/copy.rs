//! Copies. All memory shares one address space, so a copy between devices is like any other.
//!
//! Every `unsafe` here rests on the program's word that its pageable memory is as large as it says.

#![allow(clippy::undocumented_unsafe_blocks)]

use std::ffi::c_void;
use std::sync::Arc;

use cuda_sys::*;
use zluda_common::entry;

use crate::core::context::Context;
use crate::core::memory::copy::Pointer::{self, Device, Host, Unified};
use crate::core::memory::copy::Timing::{Asynchronous, Synchronous};
use crate::core::memory::copy::{Extent, Side, Transfer};
use crate::core::stream::Queue;
use crate::error::{Error, Result, valid};

#[entry(cuMemcpy)]
unsafe fn any(to: CUdeviceptr, from: CUdeviceptr, length: usize) -> Result {
    unsafe {
        Transfer::linear(Unified(to), Unified(from), length)
            .submit(&Queue::implicit()?, Synchronous)
    }
}

#[entry(cuMemcpyAsync)]
unsafe fn any_async(to: CUdeviceptr, from: CUdeviceptr, length: usize, queue: Queue) -> Result {
    unsafe { Transfer::linear(Unified(to), Unified(from), length).submit(&queue, Asynchronous) }
}

#[entry(cuMemcpyHtoD_v2)]
unsafe fn upload(to: CUdeviceptr, from: *const c_void, length: usize) -> Result {
    unsafe {
        Transfer::linear(Device(to), Host(from as u64), length)
            .submit(&Queue::implicit()?, Synchronous)
    }
}

#[entry(cuMemcpyHtoDAsync_v2)]
unsafe fn upload_async(
    to: CUdeviceptr,
    from: *const c_void,
    length: usize,
    queue: Queue,
) -> Result {
    unsafe { Transfer::linear(Device(to), Host(from as u64), length).submit(&queue, Asynchronous) }
}

#[entry(cuMemcpyDtoH_v2)]
unsafe fn download(to: *mut c_void, from: CUdeviceptr, length: usize) -> Result {
    unsafe {
        Transfer::linear(Host(to as u64), Device(from), length)
            .submit(&Queue::implicit()?, Synchronous)
    }
}

#[entry(cuMemcpyDtoHAsync_v2)]
unsafe fn download_async(
    to: *mut c_void,
    from: CUdeviceptr,
    length: usize,
    queue: Queue,
) -> Result {
    unsafe { Transfer::linear(Host(to as u64), Device(from), length).submit(&queue, Asynchronous) }
}

#[entry(cuMemcpyDtoD_v2)]
fn within(to: CUdeviceptr, from: CUdeviceptr, length: usize) -> Result {
    unsafe {
        Transfer::linear(Device(to), Device(from), length).submit(&Queue::implicit()?, Synchronous)
    }
}

#[entry(cuMemcpyDtoDAsync_v2)]
fn within_async(to: CUdeviceptr, from: CUdeviceptr, length: usize, queue: Queue) -> Result {
    unsafe { Transfer::linear(Device(to), Device(from), length).submit(&queue, Asynchronous) }
}

/// This one is ordered with the work of both contexts, as well as that of the current one.
#[entry(cuMemcpyPeer)]
fn peer(
    to: CUdeviceptr,
    to_context: Arc<Context>,
    from: CUdeviceptr,
    from_context: Arc<Context>,
    length: usize,
) -> Result {
    between([&to_context, &from_context], || within(to, from, length))
}

#[entry(cuMemcpyPeerAsync)]
fn peer_async(
    to: CUdeviceptr,
    _: Arc<Context>,
    from: CUdeviceptr,
    _: Arc<Context>,
    length: usize,
    queue: Queue,
) -> Result {
    within_async(to, from, length, queue)
}

fn between(contexts: [&Context; 2], copy: impl FnOnce() -> Result) -> Result {
    contexts.into_iter().try_for_each(Context::synchronize)?;
    copy()?;
    Queue::implicit()?.synchronize()
}

fn pointer(kind: CUmemorytype, host: *const c_void, device: CUdeviceptr) -> Result<Pointer> {
    match kind {
        CU_MEMORYTYPE_HOST => Ok(Host(host as u64)),
        CU_MEMORYTYPE_DEVICE => Ok(Device(device)),
        CU_MEMORYTYPE_UNIFIED => Ok(Unified(device)),
        CU_MEMORYTYPE_ARRAY => Err(Error::unsupported("copying to or from a CUDA array")),
        _ => Err(Error::InvalidValue),
    }
}

/// Reads any of the three structures that describe a copy, which name their fields alike. It is
/// given those that two dimensions lack.
macro_rules! transfer {
    ($c:ident, to: $to_z:expr, $to_rows:expr, from: $from_z:expr, $from_rows:expr, $depth:expr) => {
        Ok(Transfer {
            to: Side {
                base: pointer($c.dstMemoryType, $c.dstHost, $c.dstDevice)?,
                pitch: $c.dstPitch,
                rows_per_slice: $to_rows,
                origin: [$c.dstXInBytes, $c.dstY, $to_z],
            },
            from: Side {
                base: pointer($c.srcMemoryType, $c.srcHost, $c.srcDevice)?,
                pitch: $c.srcPitch,
                rows_per_slice: $from_rows,
                origin: [$c.srcXInBytes, $c.srcY, $from_z],
            },
            extent: Extent { width: $c.WidthInBytes, height: $c.Height, depth: $depth },
        })
    };
    ($c:ident) => {{
        valid($c.srcLOD == 0 && $c.dstLOD == 0)?;
        transfer!($c, to: $c.dstZ, $c.dstHeight, from: $c.srcZ, $c.srcHeight, $c.Depth)
    }};
}

fn transfer_2d(copy: &CUDA_MEMCPY2D) -> Result<Transfer> {
    transfer!(copy, to: 0, 0, from: 0, 0, 1)
}

pub fn transfer_3d(copy: &CUDA_MEMCPY3D) -> Result<Transfer> {
    transfer!(copy)
}

fn transfer_peer(copy: &CUDA_MEMCPY3D_PEER) -> Result<Transfer> {
    transfer!(copy)
}

/// The inverse of [`transfer_3d`].
pub fn describe(Transfer { to, from, extent }: Transfer) -> CUDA_MEMCPY3D {
    let parts = |pointer| match pointer {
        Host(address) => (CU_MEMORYTYPE_HOST, address as *mut c_void, 0),
        Device(address) => (CU_MEMORYTYPE_DEVICE, std::ptr::null_mut(), address),
        Unified(address) => (CU_MEMORYTYPE_UNIFIED, std::ptr::null_mut(), address),
    };
    let mut c = CUDA_MEMCPY3D::default();
    (c.dstMemoryType, c.dstHost, c.dstDevice) = parts(to.base);
    (c.srcMemoryType, c.srcHost, c.srcDevice) = parts(from.base);
    [c.dstXInBytes, c.dstY, c.dstZ] = to.origin;
    [c.srcXInBytes, c.srcY, c.srcZ] = from.origin;
    (c.dstPitch, c.dstHeight) = (to.pitch, to.rows_per_slice);
    (c.srcPitch, c.srcHeight) = (from.pitch, from.rows_per_slice);
    (c.WidthInBytes, c.Height, c.Depth) = (extent.width, extent.height, extent.depth);
    c
}

#[entry(cuMemcpy2D_v2, cuMemcpy2DUnaligned_v2)]
unsafe fn rows(copy: &CUDA_MEMCPY2D) -> Result {
    unsafe { transfer_2d(copy)?.submit(&Queue::implicit()?, Synchronous) }
}

#[entry(cuMemcpy2DAsync_v2)]
unsafe fn rows_async(copy: &CUDA_MEMCPY2D, queue: Queue) -> Result {
    unsafe { transfer_2d(copy)?.submit(&queue, Asynchronous) }
}

#[entry(cuMemcpy3D_v2)]
unsafe fn slices(copy: &CUDA_MEMCPY3D) -> Result {
    unsafe { transfer_3d(copy)?.submit(&Queue::implicit()?, Synchronous) }
}

#[entry(cuMemcpy3DAsync_v2)]
unsafe fn slices_async(copy: &CUDA_MEMCPY3D, queue: Queue) -> Result {
    unsafe { transfer_3d(copy)?.submit(&queue, Asynchronous) }
}

#[entry(cuMemcpy3DPeer)]
unsafe fn peer_slices(copy: &CUDA_MEMCPY3D_PEER) -> Result {
    let context = super::arguments::context_or_current;
    let transfer = transfer_peer(copy)?;
    between([&*context(copy.dstContext)?, &*context(copy.srcContext)?], || unsafe {
        transfer.submit(&Queue::implicit()?, Synchronous)
    })
}

#[entry(cuMemcpy3DPeerAsync)]
unsafe fn peer_slices_async(copy: &CUDA_MEMCPY3D_PEER, queue: Queue) -> Result {
    unsafe { transfer_peer(copy)?.submit(&queue, Asynchronous) }
}
