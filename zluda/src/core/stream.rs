//! Streams.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::sync::Arc;

use hip_sys::{hipError_t, hipStream_t};
use parking_lot::{Mutex, RwLock};
use zluda_common::{Handle, HandleKind, HandleTable, panic_guard};

use super::connections::{PRIVATE_PRIORITY, Point, Port};
use super::context::Context;
use super::device::Device;
use super::driver::hip;
use super::event::{Event, Marker, Reach};
use super::graph::capture::{self, Capture};
use super::legacy_order::{LegacyOrder, Standing};
use super::turns::Turn;
use super::{current, unique_id};
use crate::error::{Error, Result, ensure};

pub static STREAMS: HandleTable<Stream> = HandleTable::new(HandleKind::Stream);

pub struct Stream {
    pub(super) context: Arc<Context>,
    pub(super) properties: Properties,
    /// Where its work goes instead of to the device.
    pub(super) capture: RwLock<Option<Arc<Capture>>>,
    port: Arc<Port>,
    branches: Branches,
    hints: Mutex<Hints>,
}

/// The streams for the side branches of graphs that are launched in a stream, by context and number.
/// Its launches follow each other anyway, so they can share these.
type Branches = Mutex<BTreeMap<(Handle, usize), Arc<Stream>>>;

/// Attributes that tune NVIDIA's hardware, by identifier. They are only there to be read back.
pub type Hints = BTreeMap<u32, [c_char; 64]>;

#[derive(Clone, Copy, Default)]
pub struct Properties {
    pub id: u64,
    pub non_blocking: bool,
    pub priority: i32,
}

/// A context's streams that nobody can name at present.
pub(super) struct StreamReserve {
    legacy: LegacyOrder,
    /// The default streams of threads that have ended, for new threads to take over.
    spare: Mutex<Vec<Handle>>,
    /// These two are the legacy stream's.
    hints: Mutex<Hints>,
    branches: Branches,
    /// What all of the context's later work must wait for, even in streams not yet made.
    gates: Mutex<Vec<Marker>>,
}

impl Stream {
    fn new(context: &Arc<Context>, non_blocking: bool, priority: i32) -> Self {
        let (capture, branches, hints) = Default::default();
        let properties = Properties { id: unique_id(), non_blocking, priority };
        let port = Port::new(context.device, context.handle, priority, Standing::new(non_blocking));
        Self { context: context.clone(), properties, capture, port, branches, hints }
    }

    /// Gives back the connections that it and its branches no longer need.
    fn release(&self) {
        self.port.release();
        self.branches.lock().values().for_each(|branch| branch.release());
    }

    /// `context` must have been entered.
    pub fn create(context: &Arc<Context>, non_blocking: bool, priority: i32) -> Result<Handle> {
        let (least, greatest) = context.device.priority_range()?;
        let priority = priority.min(least).max(greatest);
        let stream = Self::new(context, non_blocking, priority);
        let mut gates = context.streams.gates.lock();
        let (handle, stream) = STREAMS.insert(|_| stream).ok_or(Error::OutOfMemory)?;
        gates.retain(|gate| !gate.is_passed());
        gates.iter().try_for_each(|gate| gate.hold_back_port(&stream.port))?;
        Ok(handle)
    }

    pub fn destroy(handle: Handle) -> Result {
        let stream = STREAMS.remove(handle).ok_or(Error::InvalidHandle)?;
        capture::abandon(&stream);
        stream.release();
        Ok(())
    }
}

impl StreamReserve {
    pub(super) fn new(device: &'static Device, context: Handle) -> Self {
        let (spare, hints, branches, gates) = Default::default();
        Self { legacy: LegacyOrder::new(device, context), spare, hints, branches, gates }
    }
}

/// Those that may hold work of the context's, also from streams that have been destroyed.
fn ports_of(context: &Context) -> impl Iterator<Item = Arc<Port>> {
    context.device.connections.holders_in(context.handle)
}

/// Waits for all the work that the context has now, and for no other.
pub fn wait_for_all(context: &Context) -> Result {
    ports_of(context).try_for_each(|port| port.synchronize())?;
    context.device.connections.reclaim_shared();
    Ok(())
}

/// As [`Port::let_operation_finish`], for each stream.
pub(super) fn let_operations_finish(context: &Context) {
    ports_of(context).for_each(|port| port.let_operation_finish());
}

/// Marks the end of all the work that the context has now.
pub fn ends_of_all(context: &Context) -> Result<Vec<Marker>> {
    ports_of(context).filter_map(|port| Marker::unless_idle(&port).transpose()).collect()
}

/// Gives `action` a stream of its own.
fn with_own_queue(context: &Arc<Context>, action: impl FnOnce(&Queue) -> Result) -> Result {
    context.enter()?;
    capture::forbid_in(context)?;
    let own = Stream::create(context, true, 0)?;
    let result = Queue::of(own).and_then(|own| action(&own));
    result.and(Stream::destroy(own))
}

/// Records the end of all the work that the context has now.
pub fn record_all(context: &Arc<Context>, event: &Arc<Event>) -> Result {
    with_own_queue(context, |own| {
        ends_of_all(context)?.iter().try_for_each(|end| end.hold_back(own))?;
        event.record(own, Reach::Internal)
    })
}

/// Makes all of the context's later work wait for the event.
pub fn hold_back_all(context: &Arc<Context>, event: &Arc<Event>) -> Result {
    event.forbid_capture()?;
    with_own_queue(context, |own| {
        event.hold_back(own, Reach::Internal)?;
        let (gate, mut gates) = (Marker::after(own)?, context.streams.gates.lock());
        let named = STREAMS.entries().into_iter().filter(|(_, it)| it.context == *context);
        let mut ports = named.map(|(_, stream)| stream.port.clone());
        ports.try_for_each(|port| gate.hold_back_port(&port))?;
        gate.hold_back_port(&context.streams.legacy.port)?;
        gates.push(gate);
        Ok(())
    })
}

/// The context's work must be done.
pub(super) fn release_all(context: &Context) {
    context.streams.gates.lock().clear();
    for stream in STREAMS.remove_where(|stream| *stream.context == *context) {
        capture::abandon(&stream);
    }
    context.streams.legacy.reset();
    ports_of(context).for_each(|port| port.release());
    context.streams.spare.lock().clear();
    context.streams.hints.lock().clear();
    context.streams.branches.lock().clear();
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
        Ok(Self { context: current::entered()?, stream: None })
    }

    pub fn per_thread() -> Result<Self> {
        let context = current::entered()?;
        // While the thread ends, the legacy stream keeps the order: it waits for the thread's own.
        let stream = THREAD_STREAMS.try_with(|streams| streams.get(&context)).ok().transpose()?;
        Ok(Self { context, stream })
    }

    /// A new stream whose work never stands behind the program's.
    pub(super) fn private(context: &Arc<Context>) -> Self {
        let stream = Stream::new(context, true, PRIVATE_PRIORITY);
        Self { context: context.clone(), stream: Some(stream.into()) }
    }

    /// For when a [private](Self::private) stream has done its work.
    pub(super) fn release(self) {
        self.stream.iter().for_each(|stream| stream.release());
    }

    /// A stream in `context` for a branch of the graphs that are launched in this one.
    pub(super) fn branch(&self, context: &Arc<Context>, number: usize) -> Self {
        let branches =
            self.stream.as_ref().map_or(&self.context.streams.branches, |it| &it.branches);
        let new = || Stream::new(context, true, self.properties().priority).into();
        let stream = branches.lock().entry((context.handle, number)).or_insert_with(new).clone();
        Self { context: context.clone(), stream: Some(stream) }
    }

    /// What the null stream means in the running call.
    #[inline]
    pub fn implicit() -> Result<Self> {
        if zluda_common::per_thread_default_stream() { Self::per_thread() } else { Self::legacy() }
    }

    #[inline(always)]
    fn port(&self) -> &Arc<Port> {
        self.stream.as_ref().map_or(&self.context.streams.legacy.port, |stream| &stream.port)
    }

    #[inline(always)]
    fn turn(&self) -> Option<Turn<'_>> {
        self.context.streams.legacy.turn(self.port())
    }

    /// Lends the HIP stream in which to queue work. It may be another one each time.
    #[inline(always)]
    pub fn submit<T>(&self, work: impl FnOnce(hipStream_t) -> Result<T>) -> Result<T> {
        let (_turn, _shared) = (self.turn(), self.port().lock.share());
        self.submit_marker(work)
    }

    /// As [`Self::submit`], where HIP may wait for the stream. Calls in other streams must not.
    pub(super) fn submit_waiting(&self, work: impl FnOnce(hipStream_t) -> Result) -> Result {
        drop(self.turn());
        let _shared = self.port().lock.share();
        self.submit_marker(work)
    }

    /// As [`Self::submit`], for a record or a wait. That touches no memory, so it may land within
    /// another thread's operation, and the caller may hold locks that the operation needs.
    #[inline(always)]
    pub(super) fn submit_marker<T>(
        &self,
        work: impl FnOnce(hipStream_t) -> Result<T>,
    ) -> Result<T> {
        self.context.streams.legacy.submit(self.port(), work)
    }

    /// No other thread's work comes between the things that `operation` submits.
    pub fn atomically<T>(&self, operation: impl FnOnce() -> T) -> T {
        let _turn = self.turn();
        self.port().lock.exclusively(operation)
    }

    /// See [`Port::let_operation_finish`].
    pub(super) fn let_operation_finish(&self) {
        self.port().let_operation_finish();
    }

    /// The end of the work that it has now.
    pub(super) fn point(&self) -> Arc<Point> {
        self.port().point()
    }

    /// The legacy stream is done only when the blocking streams are.
    fn ask(&self, question: impl Fn(&Port) -> Result) -> Result {
        self.forbid_capture()?;
        if self.stream.is_none() {
            self.context.streams.legacy.unjoined().iter().try_for_each(|port| question(port))?;
        }
        question(self.port())
    }

    pub fn properties(&self) -> Properties {
        let legacy = || Properties { id: self.context.id(), ..Properties::default() };
        self.stream.as_ref().map_or_else(legacy, |stream| stream.properties)
    }

    pub fn hints(&self) -> &Mutex<Hints> {
        self.stream.as_ref().map_or(&self.context.streams.hints, |stream| &stream.hints)
    }

    pub fn synchronize(&self) -> Result {
        self.let_operation_finish();
        self.ask(Port::synchronize)?;
        super::memory::after_wait();
        self.context.collect_reports()
    }

    pub fn query(&self) -> Result {
        ensure(!self.port().lock.is_taken(), Error::NotReady)?;
        self.ask(Port::query)?;
        self.context.collect_reports()
    }

    /// Calls `callback` on another thread once the work before it is done, with the context's
    /// sticky error if there is one by then. Later work waits for it.
    pub fn add_callback(&self, callback: impl FnOnce(Result) + Send + 'static) -> Result {
        type Call = Box<dyn FnOnce(hipError_t) + Send>;
        unsafe extern "C" fn run(_: hipStream_t, status: hipError_t, call: *mut c_void) {
            // SAFETY: HIP calls this once, with the box from below.
            let call = unsafe { Box::from_raw(call.cast::<Call>()) };
            panic_guard((), || call(status));
        }
        self.forbid_capture()?;
        let context = self.context.clone();
        let call: Call = Box::new(move |status| {
            callback(match status {
                hipError_t::hipSuccess => context.collect_reports(),
                status => Err(hip_sys::Error::Failed { function: "a stream", status }.into()),
            })
        });
        self.submit(|stream| {
            let call = Box::into_raw(Box::new(call));
            // SAFETY: the stream is alive, and the box goes to HIP unless HIP refuses it.
            unsafe {
                let added = hip().hipStreamAddCallback(stream, Some(run), call.cast(), 0);
                Ok(added.inspect_err(|_| drop(Box::from_raw(call)))?)
            }
        })
    }
}
