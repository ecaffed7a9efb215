//! Events.

use std::sync::Arc;

use cuda_sys::*;
use zluda_common::{Out, entry};

use crate::core::context::Context;
use crate::core::current;
use crate::core::event::{EVENTS, Event, Options, Reach};
use crate::core::ipc::SharedProgress;
use crate::core::stream::{self, Queue};
use crate::error::{Error, Result, valid};

#[entry(cuEventCreate)]
fn create(out: Out<CUevent>, flags: u32) -> Result {
    let context = current::entered()?;
    let has = |flag: CUevent_flags| flags & flag.0 != 0;
    valid(
        flags & !(CU_EVENT_BLOCKING_SYNC.0 | CU_EVENT_DISABLE_TIMING.0 | CU_EVENT_INTERPROCESS.0)
            == 0,
    )?;
    valid(!has(CU_EVENT_INTERPROCESS) || has(CU_EVENT_DISABLE_TIMING))?;
    let options =
        Options { blocking: has(CU_EVENT_BLOCKING_SYNC), timed: !has(CU_EVENT_DISABLE_TIMING) };
    let shared = has(CU_EVENT_INTERPROCESS).then(SharedProgress::create).transpose()?;
    out.write(Event::create(context, options, shared)?.pointer())
}

#[entry(cuEventDestroy, cuEventDestroy_v2)]
fn destroy(event: CUevent) -> Result {
    EVENTS.remove(event).map(drop).ok_or(Error::InvalidHandle)
}

#[entry(cuEventRecord)]
fn record(event: Arc<Event>, queue: Queue) -> Result {
    event.record(&queue, Reach::Internal)
}

#[entry(cuEventRecordWithFlags)]
fn record_with_flags(event: Arc<Event>, queue: Queue, flags: u32) -> Result {
    match CUevent_record_flags_enum(flags) {
        CU_EVENT_RECORD_DEFAULT => event.record(&queue, Reach::Internal),
        CU_EVENT_RECORD_EXTERNAL => event.record(&queue, Reach::External),
        _ => Err(Error::InvalidValue),
    }
}

#[entry(cuCtxRecordEvent)]
fn record_context(context: Arc<Context>, event: Arc<Event>) -> Result {
    stream::record_all(&context, &event)
}

#[entry(cuCtxWaitEvent)]
fn hold_back_context(context: Arc<Context>, event: Arc<Event>) -> Result {
    stream::hold_back_all(&context, &event)
}

#[entry(cuEventQuery)]
fn query(event: Arc<Event>) -> Result {
    event.query()
}

#[entry(cuEventSynchronize)]
fn synchronize(event: Arc<Event>) -> Result {
    event.synchronize()
}

#[entry(cuEventElapsedTime, cuEventElapsedTime_v2)]
fn elapsed_time(out: Out<f32>, start: Arc<Event>, end: Arc<Event>) -> Result {
    out.write(start.milliseconds_until(&end)?)
}
