//! Copies of linear memory, in one to three dimensions.

use std::ffi::c_void;
use std::sync::atomic::Ordering;

use hip_sys::{HIP_MEMCPY3D, hipMemcpyKind, hipMemoryType};

use super::driver::hip;
use super::memory::Place;
use super::stream::Queue;
use crate::error::{Error, Result, ensure, valid};

/// Whether a call has a stream argument.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    /// The host may use its memory once the call returns.
    Synchronous,
    Asynchronous,
}

/// One end of a copy.
#[derive(Clone, Copy)]
pub enum Pointer {
    /// Must lie in an allocation of ours.
    Device(u64),
    /// May also be the program's own, pageable memory.
    Any(u64),
}

/// One end of a copy, laid out in rows and slices.
#[derive(Clone, Copy)]
pub struct Pitched {
    pub first: Pointer,
    pub pitch: usize,
    pub rows_per_slice: usize,
}

#[derive(Clone, Copy)]
pub struct Extent {
    /// In bytes.
    pub width: usize,
    pub height: usize,
    pub depth: usize,
}

/// An end whose whole range has been checked.
struct End {
    pointer: *mut c_void,
    /// None for pageable memory.
    place: Option<Place>,
}

impl Pointer {
    pub fn offset(self, bytes: usize) -> Result<Self> {
        let moved = |address: u64| address.checked_add(bytes as u64).ok_or(Error::InvalidValue);
        Ok(match self {
            Self::Device(address) => Self::Device(moved(address)?),
            Self::Any(address) => Self::Any(moved(address)?),
        })
    }

    /// HIP takes an address that it does not know for pageable memory, and would crash on it.
    fn check(self, length: usize) -> Result<End> {
        let (Self::Device(address) | Self::Any(address)) = self;
        let place = Place::find(address);
        match (&place, self) {
            (Some(place), _) => place.check_length(length)?,
            (None, Self::Device(_)) => return Err(Error::InvalidValue),
            (None, Self::Any(_)) => valid(address != 0 && self.offset(length).is_ok())?,
        }
        Ok(End { pointer: address as *mut c_void, place })
    }
}

impl Pitched {
    /// The bytes from the first row to the one at `row` of `slice`.
    pub fn distance(&self, row: usize, slice: usize) -> Option<usize> {
        slice.checked_mul(self.rows_per_slice)?.checked_add(row)?.checked_mul(self.pitch)
    }

    /// The bytes from the first that a non-empty `extent` touches to just past the last.
    fn span(&self, extent: Extent) -> Result<usize> {
        valid(extent.height * extent.depth == 1 || self.pitch >= extent.width)?;
        valid(extent.depth == 1 || self.rows_per_slice >= extent.height)?;
        let last_row = self.distance(extent.height - 1, extent.depth - 1);
        last_row.and_then(|row| row.checked_add(extent.width)).ok_or(Error::InvalidValue)
    }
}

impl Timing {
    /// Completes a copy or a fill that has been queued. As in CUDA, a synchronous one need not
    /// wait when the host can see none of the memory.
    pub(super) fn complete(self, queue: &Queue, places: &[Option<&Place>]) -> Result {
        let observable = |place: &Option<&Place>| {
            place.is_none_or(|Place { allocation, .. }| {
                allocation.kind.host_can_access()
                    || allocation.always_synchronous.load(Ordering::Relaxed)
            })
        };
        let always = || queue.context.settings.lock().flags.synchronizes_memory_operations();
        match self {
            Self::Synchronous if places.iter().any(observable) || always() => queue.synchronize(),
            _ => Ok(()),
        }
    }

    /// A call without a stream cannot be part of a graph.
    pub(super) fn check_capture(self, queue: &Queue) -> Result {
        ensure(self == Self::Asynchronous || !queue.is_capturing()?, Error::CaptureUnsupported)
    }
}

/// # Safety
/// An end in pageable memory must be valid for `length` bytes.
pub unsafe fn linear(
    queue: &Queue,
    to: Pointer,
    from: Pointer,
    length: usize,
    timing: Timing,
) -> Result {
    if length == 0 {
        return Ok(());
    }
    let (to, from) = (to.check(length)?, from.check(length)?);
    timing.check_capture(queue)?;
    // HIP has finished with pageable memory when this returns.
    // SAFETY: both ranges are checked or vouched for, and the stream is alive.
    unsafe {
        hip().hipMemcpyAsync(
            to.pointer,
            from.pointer,
            length,
            hipMemcpyKind::hipMemcpyDefault,
            queue.raw(),
        )
    }?;
    timing.complete(queue, &[to.place.as_ref(), from.place.as_ref()])
}

/// # Safety
/// An end in pageable memory must be valid for all its rows.
pub unsafe fn pitched(
    queue: &Queue,
    to: Pitched,
    from: Pitched,
    extent: Extent,
    timing: Timing,
) -> Result {
    let Extent { width, height, depth } = extent;
    let bytes = height.checked_mul(depth).and_then(|rows| rows.checked_mul(width));
    let bytes = bytes.ok_or(Error::InvalidValue)?;
    if bytes == 0 {
        return Ok(());
    }
    let (to_span, from_span) = (to.span(extent)?, from.span(extent)?);
    if to_span == bytes && from_span == bytes {
        // SAFETY: the rows are the whole range.
        return unsafe { linear(queue, to.first, from.first, bytes, timing) };
    }
    let (target, source) = (to.first.check(to_span)?, from.first.check(from_span)?);
    timing.check_capture(queue)?;
    // SAFETY: both ranges are checked or vouched for, and the stream is alive.
    unsafe {
        if depth == 1 {
            let (kind, stream) = (hipMemcpyKind::hipMemcpyDefault, queue.raw());
            hip().hipMemcpy2DAsync(
                target.pointer,
                to.pitch,
                source.pointer,
                from.pitch,
                width,
                height,
                kind,
                stream,
            )
        } else {
            hip().hipDrvMemcpy3DAsync(
                &describe_3d((&target, to), (&source, from), extent),
                queue.raw(),
            )
        }
    }?;
    // Here HIP may go on reading pageable memory, which CUDA lets the program reuse at once.
    let pageable = target.place.is_none() || source.place.is_none();
    let timing = if pageable && !queue.is_capturing()? { Timing::Synchronous } else { timing };
    timing.complete(queue, &[target.place.as_ref(), source.place.as_ref()])
}

fn describe_3d(to: (&End, Pitched), from: (&End, Pitched), extent: Extent) -> HIP_MEMCPY3D {
    let memory_type = |end: &End| match end.place {
        Some(_) => hipMemoryType::hipMemoryTypeDevice,
        None => hipMemoryType::hipMemoryTypeHost,
    };
    HIP_MEMCPY3D {
        srcMemoryType: memory_type(from.0),
        srcHost: from.0.pointer,
        srcDevice: from.0.pointer,
        srcPitch: from.1.pitch,
        srcHeight: from.1.rows_per_slice,
        dstMemoryType: memory_type(to.0),
        dstHost: to.0.pointer,
        dstDevice: to.0.pointer,
        dstPitch: to.1.pitch,
        dstHeight: to.1.rows_per_slice,
        WidthInBytes: extent.width,
        Height: extent.height,
        Depth: extent.depth,
        ..HIP_MEMCPY3D::default()
    }
}
