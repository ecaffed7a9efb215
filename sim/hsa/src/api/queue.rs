//! Queues, and the timestamps of their packets.

use super::{Out, SignalHandle, UserData, agent::has_cooperative_queues};
use crate::agent::Gpu;
use crate::error::{Error, Result, ensure};
use crate::queue::{self, Descriptor, ErrorCallback, Queue};
use hsa_sys::*;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

/// An `hsa_queue_t*` that the caller gave.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct QueueHandle(u64);

impl QueueHandle {
    /// For the calls that cannot fail, where the specification leaves a bad queue undefined.
    fn unchecked(self) -> Descriptor {
        // SAFETY: the caller gave a living queue.
        unsafe { Descriptor::at(self.0) }
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_create(
    agent: hsa_agent_t,
    size: u32,
    kind: u32,
    callback: Option<extern "C" fn(Error, QueueHandle, UserData)>,
    data: UserData,
    _private_segment_size: u32,
    _group_segment_size: u32,
    queue: Out<u64>,
) -> Result<()> {
    let gpu = Gpu::from_handle(agent)?;
    ensure(size.is_power_of_two() && size <= queue::MAX_SIZE, Error::INVALID_ARGUMENT)?;
    match hsa_queue_type_t(kind) {
        HSA_QUEUE_TYPE_MULTI | HSA_QUEUE_TYPE_SINGLE => {}
        HSA_QUEUE_TYPE_COOPERATIVE => {
            ensure(has_cooperative_queues(gpu), Error::INVALID_QUEUE_CREATION)?;
        }
        _ => return Err(Error::INVALID_ARGUMENT),
    }
    let on_error = callback.map(|callback| -> ErrorCallback {
        Box::new(move |error, queue| callback(error, QueueHandle(queue), data))
    });
    queue.write_with(|| Queue::create(gpu, size.max(queue::MIN_SIZE), kind, on_error))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_destroy(queue: QueueHandle) -> Result<()> {
    Queue::destroy(queue.0)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_add_write_index_screlease(queue: QueueHandle, count: u64) -> u64 {
    queue.unchecked().write_index().fetch_add(count, SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_write_index_relaxed(queue: QueueHandle) -> u64 {
    queue.unchecked().write_index().load(SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_read_index_relaxed(queue: QueueHandle) -> u64 {
    queue.unchecked().read_index().load(SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_read_index_scacquire(queue: QueueHandle) -> u64 {
    // HIP spins on this while the ring is full, which would take a core from the kernels.
    if queue.unchecked().is_full() {
        std::thread::sleep(Duration::from_micros(500));
    }
    hsa_queue_load_read_index_relaxed(queue)
}

/// A hint: every queue gets the same share.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_queue_set_priority(queue: QueueHandle, priority: u32) -> Result<()> {
    Queue::find(queue.0)?;
    ensure(priority <= HSA_AMD_QUEUE_PRIORITY_HIGH.0, Error::INVALID_ARGUMENT)
}

/// A hint: every packet is timed.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_profiling_set_profiler_enabled(queue: QueueHandle, _on: i32) -> Result<()> {
    Queue::find(queue.0).map(drop)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_profiling_get_dispatch_time(
    agent: hsa_agent_t,
    signal: SignalHandle,
    time: Out<hsa_amd_profiling_dispatch_time_t>,
) -> Result<()> {
    Gpu::from_handle(agent)?;
    let (start, end) = signal.get()?.times();
    time.write(hsa_amd_profiling_dispatch_time_t { start, end })
}
