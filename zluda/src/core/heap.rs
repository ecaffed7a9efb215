//! The device memory behind a kernel's `malloc`, its 128-bit atomics, and shared memory that
//! does not fit on the chip.

use std::ffi::c_void;

use hip_sys::hipMemcpyKind;
use parking_lot::Mutex;
use zluda_jit::protocol::{Heap, SharedWindows, StopBoard, WIDE_ATOMIC_LOCKS};

use super::device::Device;
use super::driver::hip;
use super::memory::Block;
use crate::error::{Error, Result};

/// Allocated when the first kernel that needs it is loaded.
#[derive(Default)]
pub struct KernelHeap(Mutex<Option<(Block, Arena)>>);

/// The granules, which their bitmap follows.
struct Arena {
    heap: Heap,
    _block: Block,
}

/// # Safety
/// Both ranges must be valid.
unsafe fn copy(device: &Device, to: *mut c_void, from: *const c_void, size: usize) -> Result {
    // SAFETY: the caller vouches for the ranges, and the work ends before this returns.
    device.run_privately(|stream| unsafe {
        Ok(hip().hipMemcpyAsync(to, from, size, hipMemcpyKind::hipMemcpyDefault, stream)?)
    })
}

fn bitmap_bytes(granules: u64) -> u64 {
    granules.div_ceil(64) * 8
}

impl Arena {
    /// Makes one, and writes its [`Heap`] into `descriptor`.
    fn new(device: &Device, size: usize, descriptor: &Block) -> Result<Self> {
        // One more, for the header of an allocation of the whole size.
        let granules = (size as u64).div_ceil(Heap::GRANULE) + 1;
        let bytes = granules.saturating_mul(Heap::GRANULE);
        let block = Block::zeroed(device, bytes.saturating_add(bitmap_bytes(granules)) as usize)?;
        let start = block.address();
        let heap = Heap { start, granules, bitmap: start + bytes, cursor: 0 };
        // SAFETY: the descriptor has a heap's size.
        unsafe { copy(device, descriptor.pointer(), (&raw const heap).cast(), size_of::<Heap>()) }?;
        Ok(Self { heap, _block: block })
    }

    fn is_empty(&self, device: &Device) -> Result<bool> {
        let mut bitmap = vec![0_u8; bitmap_bytes(self.heap.granules) as usize];
        // SAFETY: both have that size.
        unsafe { copy(device, bitmap.as_mut_ptr().cast(), self.heap.bitmap as _, bitmap.len()) }?;
        Ok(bitmap.iter().all(|&byte| byte == 0))
    }
}

impl KernelHeap {
    /// The address of its [`Heap`].
    pub fn address(&self, device: &Device, size: usize) -> Result<u64> {
        let mut slot = self.0.lock();
        if let Some((descriptor, _)) = &*slot {
            return Ok(descriptor.address());
        }
        let descriptor = Block::device(device, size_of::<Heap>())?;
        let arena = Arena::new(device, size, &descriptor)?;
        Ok(slot.insert((descriptor, arena)).0.address())
    }

    pub fn exists(&self) -> bool {
        self.0.lock().is_some()
    }

    /// No kernel may be running.
    pub fn resize(&self, device: &Device, size: usize) -> Result {
        if let Some((descriptor, arena)) = &mut *self.0.lock() {
            if !arena.is_empty(device)? {
                let cause = "the heap cannot be resized while kernels have allocations in it";
                return Err(Error::InvalidValue.explained(cause));
            }
            *arena = Arena::new(device, size, descriptor)?;
        }
        Ok(())
    }

    /// The kernels that knew its address must be gone.
    pub fn release(&self) {
        self.0.lock().take();
    }
}

/// Zeroed memory that is allocated when the first kernel that needs it is loaded.
#[derive(Default)]
struct Lazy(Mutex<Option<Block>>);

impl Lazy {
    fn address(&self, device: &Device, size: usize) -> Result<u64> {
        let mut slot = self.0.lock();
        match &*slot {
            Some(block) => Ok(block.address()),
            None => Ok(slot.insert(Block::zeroed(device, size)?).address()),
        }
    }
}

#[derive(Default)]
pub struct WideAtomicLocks(Lazy);

impl WideAtomicLocks {
    pub fn address(&self, device: &Device) -> Result<u64> {
        self.0.address(device, WIDE_ATOMIC_LOCKS as usize * 4)
    }
}

/// A context's [`StopBoard`].
#[derive(Default)]
pub struct Stops(Lazy);

impl Stops {
    pub fn address(&self, device: &Device) -> Result<u64> {
        self.0.address(device, StopBoard::SIZE)
    }

    /// After a fault, the board would stop every kernel that waits.
    pub fn release(&self) {
        self.0.0.lock().take();
    }
}

#[derive(Default)]
pub struct Windows(Lazy);

impl Windows {
    pub fn address(&self, device: &Device) -> Result<u64> {
        let multiprocessors = device.properties.multiProcessorCount as u64;
        let count = multiprocessors * u64::from(SharedWindows::PER_MULTIPROCESSOR);
        let (locks, size) = (count * 4, u64::from(SharedWindows::SIZE));
        let start = self.0.address(device, (locks + (count + 1) * size) as usize)?;
        Ok((start + locks).next_multiple_of(size))
    }

    /// A kernel that was stopped may have kept its window.
    pub fn release(&self) {
        self.0.0.lock().take();
    }
}
