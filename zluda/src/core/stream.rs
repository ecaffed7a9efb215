//! Streams.
//!
//! The legacy stream is HIP's null stream, which synchronises with blocking streams as CUDA's does.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hip_sys::{hipError_t, hipStream_t, ihipStream_t};
use parking_lot::{Mutex, RwLock};
use zluda_common::{Handle, HandleTable};

use super::context::Context;
use super::driver::hip;
use super::event::{Event, Marker, Reach};
use super::graph::capture::{self, Capture};
use super::{Raw, current, unique_id};
use crate::error::{Error, Result};

pub static STREAMS: HandleTable<Stream> = HandleTable::new(b's');

pub struct Stream {
    pub(super) context: Arc<Context>,
    pub(super) properties: Properties,
    /// Where its work goes instead of to the device.
    pub(super) capture: RwLock<Option<Arc<Capture>>>,
    raw: Raw<ihipStream_t>,
    hints: Mutex<Hints>,
}

/// Attributes that tune NVIDIA's hardware, by identifier. They are only there to be read back.
pub type Hints = BTreeMap<u32, [c_char; 64]>;

#[derive(Clone, Copy, Default)]
pub struct Properties {
    pub id: u64,
    pub non_blocking: bool,
    pub priority: i32,
}

/// A context's streams that nobody can name at present.
#[derive(Default)]
pub(super) struct StreamReserve {
    /// Destroyed with work outstanding. They cannot be used again until it is done.
    draining: Mutex<Vec<Arc<Stream>>>,
    /// The default streams of threads that have ended, for new threads to take over.
    spare: Mutex<Vec<Handle>>,
    /// The legacy stream's.
    hints: Mutex<Hints>,
    /// What all of the context's later work must wait for, even in streams not yet made.
    gates: Mutex<Vec<Marker>>,
    /// HIP makes its null stream at the first mention, which is slow.
    legacy_was_used: AtomicBool,
}

impl Stream {
    /// `context` must have been entered.
    pub fn create(context: &Arc<Context>, non_blocking: bool, priority: i32) -> Result<Handle> {
        context.streams.reap();
        let (least, greatest) = context.device.priority_range()?;
        let priority = priority.min(least).max(greatest);
        let properties = Properties { id: unique_id(), non_blocking, priority };
        let stream = Self {
            raw: context.device.idle_streams.take(properties)?,
            context: context.clone(),
            capture: RwLock::new(None),
            hints: Mutex::default(),
            properties,
        };
        let mut gates = context.streams.gates.lock();
        let (handle, stream) = STREAMS.insert(|_| stream).ok_or(Error::OutOfMemory)?;
        let queue = Queue { context: context.clone(), stream: Some(stream) };
        gates.retain(|gate| !gate.is_passed());
        gates.iter().try_for_each(|gate| gate.hold_back(&queue))?;
        Ok(handle)
    }

    pub fn destroy(handle: Handle) -> Result {
        let stream = STREAMS.remove(handle).ok_or(Error::InvalidHandle)?;
        capture::abandon(&stream);
        let context = stream.context.clone();
        context.streams.draining.lock().push(stream);
        context.streams.reap();
        Ok(())
    }

    fn is_busy(&self) -> bool {
        // SAFETY: the stream is alive.
        unsafe { is_busy(self.raw.0) }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the stream.
        unsafe { self.context.device.idle_streams.give_back(self.properties, Raw(self.raw.0)) };
    }
}

impl StreamReserve {
    #[inline]
    pub(super) fn note_legacy_use(&self) {
        if !self.legacy_was_used.load(Ordering::Relaxed) {
            self.legacy_was_used.store(true, Ordering::Relaxed);
        }
    }

    fn reap(&self) {
        self.draining.lock().retain(|stream| stream.is_busy());
    }
}

/// # Safety
/// The stream must be alive.
unsafe fn is_busy(stream: hipStream_t) -> bool {
    // SAFETY: the caller vouches for the stream.
    let status = unsafe { hip().hipStreamQuery(stream) };
    matches!(status, Err(hip_sys::Error::Failed { status: hipError_t::hipErrorNotReady, .. }))
}

/// Whether any of a context's streams has work outstanding.
pub(super) fn any_is_busy(context: &Context) -> bool {
    let reserve = &context.streams;
    let legacy = reserve.legacy_was_used.load(Ordering::Relaxed) && context.device.bind().is_ok();
    let named = STREAMS.entries().into_iter().map(|(_, stream)| stream);
    let mut streams = named.chain(reserve.draining.lock().clone());
    // SAFETY: the null stream is always there.
    legacy && unsafe { is_busy(null_mut()) }
        || streams.any(|stream| *stream.context == *context && stream.is_busy())
}

/// Gives `action` a stream of its own, and each of the context's.
fn with_every_queue(
    context: &Arc<Context>,
    action: impl FnOnce(&Queue, Vec<Queue>) -> Result,
) -> Result {
    context.enter()?;
    capture::forbid_in(context)?;
    let named = STREAMS.entries().into_iter().map(|(_, stream)| stream);
    let streams =
        named.chain(context.streams.draining.lock().clone()).filter(|it| it.context == *context);
    let queues =
        streams.map(Some).chain([None]).map(|stream| Queue { context: context.clone(), stream });
    let (queues, own) = (queues.collect(), Stream::create(context, true, 0)?);
    let result = Queue::of(own).and_then(|own| action(&own, queues));
    result.and(Stream::destroy(own))
}

/// Records the end of all the work that the context has now.
pub fn record_all(context: &Arc<Context>, event: &Arc<Event>) -> Result {
    with_every_queue(context, |own, queues| {
        queues.iter().try_for_each(|queue| Marker::after(queue)?.hold_back(own))?;
        event.record(own, Reach::Internal)
    })
}

/// Makes all of the context's later work wait for the event.
pub fn hold_back_all(context: &Arc<Context>, event: &Arc<Event>) -> Result {
    event.forbid_capture()?;
    with_every_queue(context, |own, queues| {
        event.hold_back(own, Reach::Internal)?;
        let gate = Marker::after(own)?;
        queues.iter().try_for_each(|queue| gate.hold_back(queue))?;
        context.streams.gates.lock().push(gate);
        Ok(())
    })
}

pub(super) fn release_all(context: &Context) {
    context.streams.gates.lock().clear();
    for stream in STREAMS.remove_where(|stream| *stream.context == *context) {
        capture::abandon(&stream);
    }
    context.streams.draining.lock().clear();
    context.streams.spare.lock().clear();
    context.streams.hints.lock().clear();
}

/// A thread's own default streams: one for each context that it has used one in.
struct ThreadStreams(RefCell<Vec<(Handle, Handle)>>);

thread_local! {
    static THREAD_STREAMS: ThreadStreams = const { ThreadStreams(RefCell::new(Vec::new())) };
}

impl ThreadStreams {
    fn get(&self, context: &Arc<Context>) -> Result<Arc<Stream>> {
        let mut own = self.0.borrow_mut();
        let known = own.iter().find(|(owner, _)| *owner == context.handle);
        if let Some(stream) = known.and_then(|(_, stream)| STREAMS.get(*stream)) {
            return Ok(stream);
        }
        own.retain(|(_, stream)| STREAMS.get(*stream).is_some());
        let spare = context.streams.spare.lock().pop();
        let handle = spare.map_or_else(|| Stream::create(context, false, 0), Ok)?;
        own.push((context.handle, handle));
        STREAMS.get(handle).ok_or(Error::ContextIsDestroyed)
    }
}

impl Drop for ThreadStreams {
    // HIP's own state for this thread may be gone by now, so this must not call it.
    fn drop(&mut self) {
        for (_, handle) in self.0.take() {
            if let Some(stream) = STREAMS.get(handle) {
                stream.context.streams.spare.lock().push(handle);
            }
        }
    }
}

/// A stream of any kind, whose context this thread has entered for the length of a call.
pub struct Queue {
    pub context: Arc<Context>,
    /// None for the legacy stream.
    pub(super) stream: Option<Arc<Stream>>,
}

impl Queue {
    #[inline]
    pub fn of(handle: Handle) -> Result<Self> {
        let stream = STREAMS.get(handle).ok_or(Error::InvalidHandle)?;
        stream.context.enter()?;
        Ok(Self { context: stream.context.clone(), stream: Some(stream) })
    }

    #[inline]
    pub fn legacy() -> Result<Self> {
        let context = current::entered()?;
        context.streams.note_legacy_use();
        Ok(Self { context, stream: None })
    }

    pub fn per_thread() -> Result<Self> {
        let context = current::entered()?;
        // While the thread ends, the legacy stream keeps the order: it waits for the thread's own.
        let stream = THREAD_STREAMS.try_with(|streams| streams.get(&context)).ok().transpose()?;
        Ok(Self { context, stream })
    }

    /// What the null stream means in the running call.
    #[inline]
    pub fn implicit() -> Result<Self> {
        if zluda_common::per_thread_default_stream() { Self::per_thread() } else { Self::legacy() }
    }

    /// Valid for as long as `self` lives.
    #[inline(always)]
    pub fn raw(&self) -> hipStream_t {
        self.stream.as_ref().map_or(null_mut(), |stream| stream.raw.0)
    }

    pub fn properties(&self) -> Properties {
        let legacy = || Properties { id: self.context.id(), ..Properties::default() };
        self.stream.as_ref().map_or_else(legacy, |stream| stream.properties)
    }

    pub fn hints(&self) -> &Mutex<Hints> {
        self.stream.as_ref().map_or(&self.context.streams.hints, |stream| &stream.hints)
    }

    pub fn synchronize(&self) -> Result {
        self.forbid_capture()?;
        // SAFETY: the stream is alive.
        unsafe { hip().hipStreamSynchronize(self.raw()) }?;
        self.context.collect_reports()
    }

    pub fn query(&self) -> Result {
        self.forbid_capture()?;
        // SAFETY: the stream is alive.
        unsafe { hip().hipStreamQuery(self.raw()) }?;
        self.context.collect_reports()
    }

    /// Calls `callback` on another thread once the work before it is done, with the context's
    /// sticky error if there is one by then. Later work waits for it.
    pub fn add_callback(&self, callback: impl FnOnce(Result) + Send + 'static) -> Result {
        type Call = Box<dyn FnOnce(hipError_t) + Send>;
        unsafe extern "C" fn run(_: hipStream_t, status: hipError_t, call: *mut c_void) {
            // SAFETY: HIP calls this once, with the box from below.
            (unsafe { Box::from_raw(call.cast::<Call>()) })(status);
        }
        self.forbid_capture()?;
        let context = self.context.clone();
        let call: Call = Box::new(move |status| {
            callback(match status {
                hipError_t::hipSuccess => context.collect_reports(),
                status => Err(hip_sys::Error::Failed { function: "a stream", status }.into()),
            })
        });
        let call = Box::into_raw(Box::new(call));
        // SAFETY: the stream is alive, and the box goes to HIP unless HIP refuses it.
        unsafe {
            let added = hip().hipStreamAddCallback(self.raw(), Some(run), call.cast(), 0);
            Ok(added.inspect_err(|_| drop(Box::from_raw(call)))?)
        }
    }
}
