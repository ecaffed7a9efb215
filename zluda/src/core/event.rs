//! Events.

use std::ptr::null_mut;
use std::sync::Arc;

use hip_sys::ihipEvent_t;
use zluda_common::{Handle, HandleTable};

use super::context::Context;
use super::driver::hip;
use super::stream::Queue;
use super::{Raw, output, tolerate};
use crate::error::{Error, Result, ensure};

pub static EVENTS: HandleTable<Event> = HandleTable::new(b'e');

pub struct Event {
    context: Arc<Context>,
    raw: Raw<ihipEvent_t>,
}

pub struct Options {
    /// Whether a thread that waits for it sleeps instead of spinning.
    pub blocking: bool,
    pub timed: bool,
}

impl Event {
    /// `context` must have been entered.
    pub fn create(context: Arc<Context>, options: Options) -> Result<Handle> {
        let blocking = if options.blocking { hip_sys::hipEventBlockingSync } else { 0 };
        let untimed = if options.timed { 0 } else { hip_sys::hipEventDisableTiming };
        // SAFETY: the pointer is valid.
        let create =
            |raw: &mut _| unsafe { hip().hipEventCreateWithFlags(raw, blocking | untimed) };
        let event = Self { raw: Raw(output(null_mut(), create)?), context };
        Ok(EVENTS.insert(|_| event).ok_or(Error::OutOfMemory)?.0)
    }

    pub fn record(&self, queue: &Queue) -> Result {
        ensure(self.context == queue.context, Error::InvalidHandle)?;
        // SAFETY: both objects are alive.
        Ok(unsafe { hip().hipEventRecord(self.raw.0, queue.raw()) }?)
    }

    /// Makes later work in `queue`, which may belong to any context, wait for the last record.
    pub fn hold_back(&self, queue: &Queue) -> Result {
        // SAFETY: both objects are alive.
        Ok(unsafe { hip().hipStreamWaitEvent(queue.raw(), self.raw.0, 0) }?)
    }

    pub fn query(&self) -> Result {
        self.context.enter()?;
        // SAFETY: the event is alive.
        unsafe { hip().hipEventQuery(self.raw.0) }?;
        self.context.collect_reports()
    }

    pub fn synchronize(&self) -> Result {
        self.context.enter()?;
        // SAFETY: the event is alive.
        unsafe { hip().hipEventSynchronize(self.raw.0) }?;
        self.context.collect_reports()
    }

    pub fn milliseconds_until(&self, end: &Self) -> Result<f32> {
        ensure(self.context == end.context, Error::InvalidHandle)?;
        self.context.enter()?;
        // SAFETY: both events are alive and the pointer is valid.
        output(0.0, |time| unsafe { hip().hipEventElapsedTime(time, self.raw.0, end.raw.0) })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the event, and HIP keeps what pending work needs of it.
        tolerate(unsafe { hip().hipEventDestroy(self.raw.0) });
    }
}

pub(super) fn release_all(context: &Context) {
    EVENTS.remove_where(|event| *event.context == *context);
}
