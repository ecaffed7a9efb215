//! Copies. All memory shares one address space, so a copy between devices is like any other.
//!
//! Every `unsafe` here rests on the program's word that its pageable memory is as large as it says.

#![allow(clippy::undocumented_unsafe_blocks)]

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use cuda_sys::*;
use zluda_common::{Out, entry};

use super::arguments::{array, context_or_current, set_if_wanted};
use crate::core::context::Context;
use crate::core::lent_queue::LentQueue;
use crate::core::memory::copy::Pointer::{self, Device, Host, Unified};
use crate::core::memory::copy::Timing::{Asynchronous, InStreamOrder, Synchronous};
use crate::core::memory::copy::{Extent, Side, Transfer, submit_linear};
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
#[inline(always)]
unsafe fn any_async(to: CUdeviceptr, from: CUdeviceptr, length: usize, queue: LentQueue) -> Result {
    unsafe { submit_linear(&queue, Unified(to), Unified(from), length) }
}

#[entry(cuMemcpyHtoD_v2)]
unsafe fn upload(to: CUdeviceptr, from: *const c_void, length: usize) -> Result {
    unsafe {
        Transfer::linear(Device(to), Host(from as u64), length)
            .submit(&Queue::implicit()?, Synchronous)
    }
}

#[entry(cuMemcpyHtoDAsync_v2)]
#[inline(always)]
unsafe fn upload_async(
    to: CUdeviceptr,
    from: *const c_void,
    length: usize,
    queue: LentQueue,
) -> Result {
    unsafe { submit_linear(&queue, Device(to), Host(from as u64), length) }
}

#[entry(cuMemcpyDtoH_v2)]
unsafe fn download(to: *mut c_void, from: CUdeviceptr, length: usize) -> Result {
    unsafe {
        Transfer::linear(Host(to as u64), Device(from), length)
            .submit(&Queue::implicit()?, Synchronous)
    }
}

#[entry(cuMemcpyDtoHAsync_v2)]
#[inline(always)]
unsafe fn download_async(
    to: *mut c_void,
    from: CUdeviceptr,
    length: usize,
    queue: LentQueue,
) -> Result {
    unsafe { submit_linear(&queue, Host(to as u64), Device(from), length) }
}

#[entry(cuMemcpyDtoD_v2)]
fn within(to: CUdeviceptr, from: CUdeviceptr, length: usize) -> Result {
    unsafe {
        Transfer::linear(Device(to), Device(from), length).submit(&Queue::implicit()?, Synchronous)
    }
}

#[entry(cuMemcpyDtoDAsync_v2)]
#[inline(always)]
fn within_async(to: CUdeviceptr, from: CUdeviceptr, length: usize, queue: LentQueue) -> Result {
    unsafe { submit_linear(&queue, Device(to), Device(from), length) }
}

#[entry(cuMemcpyWithAttributesAsync)]
unsafe fn with_attributes(
    to: CUdeviceptr,
    from: CUdeviceptr,
    length: usize,
    attributes: &mut CUmemcpyAttributes,
    queue: Queue,
) -> Result {
    let transfer = Transfer::linear(Unified(to), Unified(from), length);
    unsafe { copy_in_order(&queue, transfer, attributes.srcAccessOrder) }
}

/// Of the attributes, only when the source is read is more than a hint.
pub unsafe fn copy_in_order(
    queue: &Queue,
    transfer: Transfer,
    order: CUmemcpySrcAccessOrder,
) -> Result {
    let timing = match order {
        CU_MEMCPY_SRC_ACCESS_ORDER_STREAM => InStreamOrder,
        CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL => Synchronous,
        CU_MEMCPY_SRC_ACCESS_ORDER_ANY => Asynchronous,
        _ => return Err(Error::InvalidValue),
    };
    unsafe { transfer.submit(queue, timing) }
}

#[entry(cuMemcpyBatchAsync)]
unsafe fn batch_with_culprit(
    to: *mut CUdeviceptr,
    from: *mut CUdeviceptr,
    lengths: *mut usize,
    count: usize,
    attributes: *mut CUmemcpyAttributes,
    starts: *mut usize,
    attribute_count: usize,
    culprit: Option<Out<usize>>,
    queue: Queue,
) -> Result {
    // This says that no one copy is to blame, which the manual allows.
    set_if_wanted(culprit, usize::MAX);
    unsafe { batch(to, from, lengths, count, attributes, starts, attribute_count, queue) }
}

/// Each set of attributes applies from the copy that `starts` gives for it.
#[entry(cuMemcpyBatchAsync_v2)]
unsafe fn batch(
    to: *mut CUdeviceptr,
    from: *mut CUdeviceptr,
    lengths: *mut usize,
    count: usize,
    attributes: *mut CUmemcpyAttributes,
    starts: *mut usize,
    attribute_count: usize,
    queue: Queue,
) -> Result {
    let (to, from, lengths) =
        unsafe { (array(to, count)?, array(from, count)?, array(lengths, count)?) };
    let (attributes, starts) =
        unsafe { (array(attributes, attribute_count)?, array(starts, attribute_count)?) };
    valid(
        starts.first() == Some(&0)
            && starts.is_sorted_by(|a, b| a < b)
            && starts.last() < Some(&count),
    )?;
    (0..count).try_for_each(|index| {
        let transfer = Transfer::linear(Unified(to[index]), Unified(from[index]), lengths[index]);
        let attributes = &attributes[starts.partition_point(|start| *start <= index) - 1];
        unsafe { copy_in_order(&queue, transfer, attributes.srcAccessOrder) }
    })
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
    queue: LentQueue,
) -> Result {
    within_async(to, from, length, queue)
}

fn between(contexts: [&Context; 2], copy: impl FnOnce() -> Result) -> Result {
    contexts.into_iter().try_for_each(Context::synchronize)?;
    copy()?;
    Queue::implicit()?.synchronize()
}

fn pointer(
    kind: CUmemorytype,
    host: *const c_void,
    device: CUdeviceptr,
    array: CUarray,
) -> Result<Pointer> {
    match kind {
        CU_MEMORYTYPE_HOST => Ok(Host(host as u64)),
        CU_MEMORYTYPE_DEVICE => Ok(Device(device)),
        CU_MEMORYTYPE_UNIFIED => Ok(Unified(device)),
        CU_MEMORYTYPE_ARRAY => Ok(Pointer::Array(array.into())),
        _ => Err(Error::InvalidValue),
    }
}

/// Reads any of the three structures that describe a copy, which name their fields alike. It is
/// given those that two dimensions lack.
macro_rules! transfer {
    ($c:ident, to: $to_z:expr, $to_rows:expr, from: $from_z:expr, $from_rows:expr, $depth:expr) => {
        Ok(Transfer {
            to: Side {
                base: pointer($c.dstMemoryType, $c.dstHost, $c.dstDevice, $c.dstArray)?,
                pitch: $c.dstPitch,
                rows_per_slice: $to_rows,
                origin: [$c.dstXInBytes, $c.dstY, $to_z],
            },
            from: Side {
                base: pointer($c.srcMemoryType, $c.srcHost, $c.srcDevice, $c.srcArray)?,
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
        Host(address) => (CU_MEMORYTYPE_HOST, address as *mut c_void, 0, null_mut()),
        Device(address) => (CU_MEMORYTYPE_DEVICE, null_mut(), address, null_mut()),
        Unified(address) => (CU_MEMORYTYPE_UNIFIED, null_mut(), address, null_mut()),
        Pointer::Array(array) => (CU_MEMORYTYPE_ARRAY, null_mut(), 0, array.pointer()),
    };
    let mut c = CUDA_MEMCPY3D::default();
    (c.dstMemoryType, c.dstHost, c.dstDevice, c.dstArray) = parts(to.base);
    (c.srcMemoryType, c.srcHost, c.srcDevice, c.srcArray) = parts(from.base);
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
    let transfer = transfer_peer(copy)?;
    between(
        [&*context_or_current(copy.dstContext)?, &*context_or_current(copy.srcContext)?],
        || unsafe { transfer.submit(&Queue::implicit()?, Synchronous) },
    )
}

#[entry(cuMemcpy3DPeerAsync)]
unsafe fn peer_slices_async(copy: &CUDA_MEMCPY3D_PEER, queue: Queue) -> Result {
    unsafe { transfer_peer(copy)?.submit(&queue, Asynchronous) }
}
