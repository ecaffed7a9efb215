//! Copies. All memory shares one address space, so a copy between devices is like any other.
//!
//! Every `unsafe` here rests on the program's word that its pageable memory is as large as it says.

#![allow(clippy::undocumented_unsafe_blocks)]

use std::ffi::c_void;
use std::sync::Arc;

use cuda_sys::*;
use zluda_common::entry;

use crate::core::context::Context;
use crate::core::copy::Pointer::{self, Any, Device};
use crate::core::copy::Timing::{self, Asynchronous, Synchronous};
use crate::core::copy::{self, Extent, Pitched};
use crate::core::stream::Queue;
use crate::error::{Error, Result, valid};

#[entry(cuMemcpy)]
unsafe fn any(to: CUdeviceptr, from: CUdeviceptr, length: usize) -> Result {
    unsafe { copy::linear(&Queue::implicit()?, Any(to), Any(from), length, Synchronous) }
}

#[entry(cuMemcpyAsync)]
unsafe fn any_async(to: CUdeviceptr, from: CUdeviceptr, length: usize, queue: Queue) -> Result {
    unsafe { copy::linear(&queue, Any(to), Any(from), length, Asynchronous) }
}

#[entry(cuMemcpyHtoD_v2)]
unsafe fn upload(to: CUdeviceptr, from: *const c_void, length: usize) -> Result {
    unsafe { copy::linear(&Queue::implicit()?, Device(to), Any(from as u64), length, Synchronous) }
}

#[entry(cuMemcpyHtoDAsync_v2)]
unsafe fn upload_async(
    to: CUdeviceptr,
    from: *const c_void,
    length: usize,
    queue: Queue,
) -> Result {
    unsafe { copy::linear(&queue, Device(to), Any(from as u64), length, Asynchronous) }
}

#[entry(cuMemcpyDtoH_v2)]
unsafe fn download(to: *mut c_void, from: CUdeviceptr, length: usize) -> Result {
    unsafe { copy::linear(&Queue::implicit()?, Any(to as u64), Device(from), length, Synchronous) }
}

#[entry(cuMemcpyDtoHAsync_v2)]
unsafe fn download_async(
    to: *mut c_void,
    from: CUdeviceptr,
    length: usize,
    queue: Queue,
) -> Result {
    unsafe { copy::linear(&queue, Any(to as u64), Device(from), length, Asynchronous) }
}

#[entry(cuMemcpyDtoD_v2)]
fn within(to: CUdeviceptr, from: CUdeviceptr, length: usize) -> Result {
    unsafe { copy::linear(&Queue::implicit()?, Device(to), Device(from), length, Synchronous) }
}

#[entry(cuMemcpyDtoDAsync_v2)]
fn within_async(to: CUdeviceptr, from: CUdeviceptr, length: usize, queue: Queue) -> Result {
    unsafe { copy::linear(&queue, Device(to), Device(from), length, Asynchronous) }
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

/// A copy of rows and slices, from any of the three structures that describe one.
pub struct Description {
    to: Pitched,
    from: Pitched,
    extent: Extent,
}

fn pointer(kind: CUmemorytype, host: *const c_void, device: CUdeviceptr) -> Result<Pointer> {
    match kind {
        CU_MEMORYTYPE_HOST => Ok(Any(host as u64)),
        CU_MEMORYTYPE_DEVICE => Ok(Device(device)),
        CU_MEMORYTYPE_UNIFIED => Ok(Any(device)),
        CU_MEMORYTYPE_ARRAY => Err(Error::unsupported("copying to or from a CUDA array")),
        _ => Err(Error::InvalidValue),
    }
}

/// The part of `whole` that starts at byte `x` of row `y` in slice `z`.
fn corner(whole: Pitched, [x, y, z]: [usize; 3], extent: Extent) -> Result<Pitched> {
    let fits =
        |start: usize, length, limit| start.checked_add(length).is_some_and(|end| end <= limit);
    valid(extent.height <= 1 && extent.depth <= 1 || fits(x, extent.width, whole.pitch))?;
    valid(extent.depth <= 1 || fits(y, extent.height, whole.rows_per_slice))?;
    let distance = whole.distance(y, z).ok_or(Error::InvalidValue)?;
    Ok(Pitched { first: whole.first.offset(distance)?.offset(x)?, ..whole })
}

/// Describes a `CUDA_MEMCPY3D` or a `CUDA_MEMCPY3D_PEER`, which name their fields alike.
macro_rules! describe {
    ($c:expr) => {{
        let extent = Extent { width: $c.WidthInBytes, height: $c.Height, depth: $c.Depth };
        let first = pointer($c.dstMemoryType, $c.dstHost, $c.dstDevice)?;
        let to = Pitched { first, pitch: $c.dstPitch, rows_per_slice: $c.dstHeight };
        let first = pointer($c.srcMemoryType, $c.srcHost, $c.srcDevice)?;
        let from = Pitched { first, pitch: $c.srcPitch, rows_per_slice: $c.srcHeight };
        valid($c.srcLOD == 0 && $c.dstLOD == 0)?;
        Ok(Description {
            to: corner(to, [$c.dstXInBytes, $c.dstY, $c.dstZ], extent)?,
            from: corner(from, [$c.srcXInBytes, $c.srcY, $c.srcZ], extent)?,
            extent,
        })
    }};
}

impl Description {
    fn of_2d(c: &CUDA_MEMCPY2D) -> Result<Self> {
        let extent = Extent { width: c.WidthInBytes, height: c.Height, depth: 1 };
        let rows = |first, pitch, x, y| {
            corner(Pitched { first, pitch, rows_per_slice: 0 }, [x, y, 0], extent)
        };
        let to = pointer(c.dstMemoryType, c.dstHost, c.dstDevice)?;
        let from = pointer(c.srcMemoryType, c.srcHost, c.srcDevice)?;
        Ok(Self {
            to: rows(to, c.dstPitch, c.dstXInBytes, c.dstY)?,
            from: rows(from, c.srcPitch, c.srcXInBytes, c.srcY)?,
            extent,
        })
    }

    fn of_3d(copy: &CUDA_MEMCPY3D) -> Result<Self> {
        describe!(copy)
    }

    fn of_peer(copy: &CUDA_MEMCPY3D_PEER) -> Result<Self> {
        describe!(copy)
    }

    unsafe fn run(self, queue: &Queue, timing: Timing) -> Result {
        unsafe { copy::pitched(queue, self.to, self.from, self.extent, timing) }
    }
}

#[entry(cuMemcpy2D_v2, cuMemcpy2DUnaligned_v2)]
unsafe fn rows(copy: &CUDA_MEMCPY2D) -> Result {
    unsafe { Description::of_2d(copy)?.run(&Queue::implicit()?, Synchronous) }
}

#[entry(cuMemcpy2DAsync_v2)]
unsafe fn rows_async(copy: &CUDA_MEMCPY2D, queue: Queue) -> Result {
    unsafe { Description::of_2d(copy)?.run(&queue, Asynchronous) }
}

#[entry(cuMemcpy3D_v2)]
unsafe fn slices(copy: &CUDA_MEMCPY3D) -> Result {
    unsafe { Description::of_3d(copy)?.run(&Queue::implicit()?, Synchronous) }
}

#[entry(cuMemcpy3DAsync_v2)]
unsafe fn slices_async(copy: &CUDA_MEMCPY3D, queue: Queue) -> Result {
    unsafe { Description::of_3d(copy)?.run(&queue, Asynchronous) }
}

#[entry(cuMemcpy3DPeer)]
unsafe fn peer_slices(copy: &CUDA_MEMCPY3D_PEER) -> Result {
    let context = super::arguments::context_or_current;
    let description = Description::of_peer(copy)?;
    between([&*context(copy.dstContext)?, &*context(copy.srcContext)?], || unsafe {
        description.run(&Queue::implicit()?, Synchronous)
    })
}

#[entry(cuMemcpy3DPeerAsync)]
unsafe fn peer_slices_async(copy: &CUDA_MEMCPY3D_PEER, queue: Queue) -> Result {
    unsafe { Description::of_peer(copy)?.run(&queue, Asynchronous) }
}
