//! Copies of linear memory and arrays, in one to three dimensions.

use std::ffi::c_void;
use std::sync::atomic::Ordering;

use hip_sys::{HIP_MEMCPY3D, hipMemcpyKind, hipMemoryType, hipStream_t};
use zluda_common::{Handle, is_readable};

use super::Place;
use super::recent::are_within_allocations;
use crate::core::driver::hip;
use crate::core::image::array::Array;
use crate::core::operation::Operation;
use crate::core::stranded;
use crate::core::stream::Queue;
use crate::error::{Error, Result, valid};

/// How a copy or a fill relates to the calling thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    /// A call without a stream: the host may use its memory once the call returns.
    Synchronous,
    /// A call with a stream: pageable memory is read or written before the call returns.
    Asynchronous,
    /// Even pageable memory is read in its turn.
    InStreamOrder,
}

#[derive(Clone, Copy)]
pub enum Pointer {
    /// Must lie in an allocation of ours.
    Device(u64),
    /// These two may also be the program's own, pageable memory.
    Host(u64),
    Unified(u64),
    /// It knows its own pitches.
    Array(Handle),
}

/// One end of a copy: a box within rows and slices.
#[derive(Clone, Copy)]
pub struct Side {
    pub base: Pointer,
    pub pitch: usize,
    pub rows_per_slice: usize,
    /// The box's first byte, row and slice.
    pub origin: [usize; 3],
}

#[derive(Clone, Copy)]
pub struct Extent {
    /// In bytes.
    pub width: usize,
    pub height: usize,
    pub depth: usize,
}

#[derive(Clone, Copy)]
pub struct Transfer {
    pub to: Side,
    pub from: Side,
    pub extent: Extent,
}

/// A transfer that may run at any later time.
#[derive(Clone)]
pub struct StoredTransfer(Box<Transfer>);

impl StoredTransfer {
    /// # Safety
    /// As for [`Transfer::submit`].
    pub unsafe fn new(transfer: Transfer) -> Self {
        Self(transfer.into())
    }
}

impl std::ops::Deref for StoredTransfer {
    type Target = Transfer;

    fn deref(&self) -> &Transfer {
        &self.0
    }
}

/// A side whose whole range has been checked.
pub struct Range {
    pub first: *mut c_void,
    pub pitch: usize,
    pub slice_pitch: usize,
    /// The bytes from the first to just past the last.
    span: usize,
    /// None for pageable memory.
    pub place: Option<Place>,
}

impl Timing {
    /// Adds the work to the graph that the stream is being captured into, if there is one.
    pub(super) fn captures(self, queue: &Queue, work: impl FnOnce() -> Operation) -> Result<bool> {
        if self == Self::Synchronous {
            return queue.forbid_capture().map(|()| false);
        }
        queue.capture()?.map_or(Ok(false), |capture| capture.add(queue, work()).map(|()| true))
    }

    /// Completes work that has been queued. As in CUDA, a synchronous call need not wait when the
    /// host can see none of the memory.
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
            _ => stranded::check(),
        }
    }
}

impl Side {
    /// The bytes from the base to byte `x` of row `y` in slice `z`.
    fn distance(&self, [x, y, z]: [usize; 3]) -> Result<usize> {
        let row = z.checked_mul(self.rows_per_slice).and_then(|rows| rows.checked_add(y));
        row.and_then(|row| row.checked_mul(self.pitch)?.checked_add(x)).ok_or(Error::InvalidValue)
    }

    /// `extent` must not be empty.
    fn check(self, Extent { width, height, depth }: Extent) -> Result<Range> {
        let base = match self.base {
            Pointer::Device(base) | Pointer::Host(base) | Pointer::Unified(base) => base,
            Pointer::Array(array) => return self.check_array(array, [width, height, depth]),
        };
        valid(height == 1 && depth == 1 || fits(self.origin[0], width, self.pitch))?;
        valid(depth == 1 || fits(self.origin[1], height, self.rows_per_slice))?;
        let first =
            base.checked_add(self.distance(self.origin)? as u64).ok_or(Error::InvalidValue)?;
        let span = self.distance([width, height - 1, depth - 1])?;
        // HIP takes an address that it does not know for pageable memory, and would crash on it.
        let place = Place::find(first);
        match (&place, self.base) {
            (Some(place), _) => place.check_length(span)?,
            (None, Pointer::Device(_)) => return Err(Error::InvalidValue),
            (None, _) => valid(
                isize::try_from(span).is_ok()
                    && fits(first as usize, span, usize::MAX)
                    && [first as usize, first as usize + span - 1].into_iter().all(is_readable),
            )?,
        }
        let (pitch, slice_pitch) = (self.pitch, self.pitch.saturating_mul(self.rows_per_slice));
        Ok(Range { first: first as *mut c_void, pitch, slice_pitch, span, place })
    }

    fn check_array(self, array: Handle, extent: [usize; 3]) -> Result<Range> {
        let array = Array::get(array)?;
        let view = array.view();
        let mut size = view.size();
        size[0] *= view.format.bytes();
        valid((0..3).all(|axis| fits(self.origin[axis], extent[axis], size[axis])))?;
        let (pitch, slice_pitch) = (view.row_pitch(), view.layout.slice_pitch());
        let distance = |[x, y, z]: [usize; 3]| x + y * pitch + z * slice_pitch;
        let first = view.first_texel() + distance(self.origin) as u64;
        let span = distance(extent.map(|length| length - 1)) + 1;
        Ok(Range { first: first as _, pitch, slice_pitch, span, place: Some(array.place(first)) })
    }
}

fn fits(start: usize, length: usize, limit: usize) -> bool {
    start.checked_add(length).is_some_and(|end| end <= limit)
}

impl Range {
    /// To HIP each mapping is an allocation of its own.
    fn crosses_mappings(&self) -> bool {
        self.place.as_ref().is_some_and(|place| self.span > place.room())
    }

    fn row(&self, y: usize, z: usize) -> *mut c_void {
        self.first.wrapping_byte_add(y * self.pitch + z * self.slice_pitch)
    }

    /// HIP counts a slice in rows, which an array's need not be.
    fn has_whole_slices(&self) -> bool {
        self.slice_pitch.is_multiple_of(self.pitch)
    }
}

impl Transfer {
    pub fn linear(to: Pointer, from: Pointer, length: usize) -> Self {
        let side = |base| Side { base, pitch: length, rows_per_slice: 1, origin: [0; 3] };
        Self {
            to: side(to),
            from: side(from),
            extent: Extent { width: length, height: 1, depth: 1 },
        }
    }

    pub fn check(&self) -> Result {
        self.ranges().map(drop)
    }

    /// None if there is nothing to copy.
    pub fn ranges(&self) -> Result<Option<(Range, Range)>> {
        let Extent { width, height, depth } = self.extent;
        if width == 0 || height == 0 || depth == 0 {
            return Ok(None);
        }
        Ok(Some((self.to.check(self.extent)?, self.from.check(self.extent)?)))
    }

    /// # Safety
    /// A side in pageable memory must be valid for all its rows, whenever the copy runs.
    pub unsafe fn submit(self, queue: &Queue, timing: Timing) -> Result {
        let Some((to, from)) = self.ranges()? else { return Ok(()) };
        // SAFETY: the caller's promise.
        if timing.captures(queue, || Operation::Copy(unsafe { StoredTransfer::new(self) }))? {
            return Ok(());
        }
        if timing == Timing::InStreamOrder && from.place.is_none() {
            queue.synchronize()?;
        }
        // SAFETY: both ranges are checked or vouched for.
        let work = |stream| unsafe { enqueue(stream, &to, &from, self.extent) };
        let is_pageable = to.place.is_none() || from.place.is_none();
        let submit = || if is_pageable { queue.submit_waiting(work) } else { queue.submit(work) };
        let is_one_call =
            self.extent.depth == 1 && !to.crosses_mappings() && !from.crosses_mappings();
        if is_one_call { submit() } else { queue.atomically(submit) }?;
        // With rows, HIP may go on using pageable memory, which the program may reuse at once.
        if !are_dense(&to, &from, self.extent) && is_pageable {
            queue.synchronize()?;
        }
        timing.complete(queue, &[to.place.as_ref(), from.place.as_ref()])
    }
}

/// Submits an asynchronous [`Transfer::linear`], in fewer steps if it is between allocations.
///
/// # Safety
/// As for [`Transfer::submit`].
#[inline(always)]
pub unsafe fn submit_linear(queue: &Queue, to: Pointer, from: Pointer, length: usize) -> Result {
    use Pointer::{Device, Host, Unified};
    // SAFETY: the stream is alive, and the ranges are checked or vouched for.
    unsafe {
        if let Device(to) | Host(to) | Unified(to) = to
            && let Device(from) | Host(from) | Unified(from) = from
            && length != 0
            && are_within_allocations([to, from], length)
            && queue.capture()?.is_none()
        {
            let (to, from) = (to as *mut c_void, from as *const c_void);
            return queue.submit(|stream| {
                Ok(hip().hipMemcpyAsync(to, from, length, ANY_DIRECTION, stream)?)
            });
        }
        Transfer::linear(to, from, length).submit(queue, Timing::Asynchronous)
    }
}

const ANY_DIRECTION: hipMemcpyKind = hipMemcpyKind::hipMemcpyDefault;

fn are_dense(to: &Range, from: &Range, Extent { width, height, depth }: Extent) -> bool {
    [to.span, from.span] == [width * height * depth; 2]
}

/// # Safety
/// Both ranges must be valid.
unsafe fn enqueue(stream: hipStream_t, to: &Range, from: &Range, extent: Extent) -> Result {
    let Extent { width, height, depth } = extent;
    let bytes = width * height * depth;
    let dense = are_dense(to, from, extent);
    // SAFETY: the caller vouches for the ranges, and the stream is alive.
    unsafe {
        if to.crosses_mappings() || from.crosses_mappings() {
            let (width, height, depth) = if dense { (bytes, 1, 1) } else { (width, height, depth) };
            let mut rows = (0..depth).flat_map(|z| (0..height).map(move |y| (y, z)));
            return rows
                .try_for_each(|(y, z)| by_mapping(stream, to.row(y, z), from.row(y, z), width));
        }
        if dense {
            return Ok(hip().hipMemcpyAsync(to.first, from.first, bytes, ANY_DIRECTION, stream)?);
        }
        if depth == 1 || !to.has_whole_slices() || !from.has_whole_slices() {
            for z in 0..depth {
                hip().hipMemcpy2DAsync(
                    to.row(0, z),
                    to.pitch,
                    from.row(0, z),
                    from.pitch,
                    width,
                    height,
                    ANY_DIRECTION,
                    stream,
                )?;
            }
        } else {
            hip().hipDrvMemcpy3DAsync(&describe_3d(to, from, extent), stream)?;
        }
    }
    Ok(())
}

/// # Safety
/// Both ends must be valid for `length` bytes.
unsafe fn by_mapping(
    stream: hipStream_t,
    to: *mut c_void,
    from: *mut c_void,
    length: usize,
) -> Result {
    let room = |at: *mut c_void| Place::find(at as u64).map_or(usize::MAX, |place| place.room());
    let mut done = 0;
    while done < length {
        let (to, from) = (to.wrapping_byte_add(done), from.wrapping_byte_add(done));
        let piece = (length - done).min(room(to)).min(room(from));
        // SAFETY: the caller vouches for the range, and the stream is alive.
        unsafe { hip().hipMemcpyAsync(to, from, piece, ANY_DIRECTION, stream) }?;
        done += piece;
    }
    Ok(())
}

fn describe_3d(to: &Range, from: &Range, extent: Extent) -> HIP_MEMCPY3D {
    let memory_type = |range: &Range| match range.place {
        Some(_) => hipMemoryType::hipMemoryTypeDevice,
        None => hipMemoryType::hipMemoryTypeHost,
    };
    HIP_MEMCPY3D {
        srcMemoryType: memory_type(from),
        srcHost: from.first,
        srcDevice: from.first,
        srcPitch: from.pitch,
        srcHeight: from.slice_pitch / from.pitch,
        dstMemoryType: memory_type(to),
        dstHost: to.first,
        dstDevice: to.first,
        dstPitch: to.pitch,
        dstHeight: to.slice_pitch / to.pitch,
        WidthInBytes: extent.width,
        Height: extent.height,
        Depth: extent.depth,
        ..HIP_MEMCPY3D::default()
    }
}
