//! Signals. Every operation is sequentially consistent, whatever order its name asks for.

use super::{In, Out, SignalHandle, UserData};
use crate::error::{Error, Result};
use crate::queue::Descriptor;
use crate::signal::{Condition, Signal};
use crate::{handlers, runtime};
use hsa_sys::*;
use std::sync::atomic::Ordering::SeqCst;

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_create(
    value: i64,
    count: u32,
    consumers: In<hsa_agent_t>,
    signal: Out<hsa_signal_t>,
) -> Result<()> {
    runtime::get()?;
    consumers.agents(count as usize)?;
    signal.write_with(|| Ok(Signal::new(value)?.handle()))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_signal_create(
    value: i64,
    count: u32,
    consumers: In<hsa_agent_t>,
    _attributes: u64,
    signal: Out<hsa_signal_t>,
) -> Result<()> {
    hsa_signal_create(value, count, consumers, signal)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_destroy(signal: SignalHandle) -> Result<()> {
    signal.get()?.destroy()
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_load_relaxed(signal: SignalHandle) -> i64 {
    signal.unchecked().load()
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_store_screlease(signal: SignalHandle, value: i64) {
    let signal = signal.unchecked();
    match signal.queue() {
        // SAFETY: a doorbell is destroyed with its queue.
        Some(queue) => unsafe { Descriptor::at(queue) }.ring(signal, value),
        None => signal.store(value),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_store_relaxed(signal: SignalHandle, value: i64) {
    hsa_signal_store_screlease(signal, value);
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_silent_store_relaxed(signal: SignalHandle, value: i64) {
    signal.unchecked().value().store(value, SeqCst);
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_add_relaxed(signal: SignalHandle, amount: i64) {
    signal.unchecked().add(amount);
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_subtract_relaxed(signal: SignalHandle, amount: i64) {
    signal.unchecked().add(amount.wrapping_neg());
}

/// Sleeps even when asked to spin, as the kernel that it waits for needs the core.
#[unsafe(no_mangle)]
extern "C" fn hsa_signal_wait_scacquire(
    signal: SignalHandle,
    comparison: hsa_signal_condition_t,
    operand: i64,
    timeout: u64,
    _state: hsa_wait_state_t,
) -> i64 {
    let signal = signal.unchecked();
    Condition::new(comparison, operand).map_or(signal.load(), |it| signal.wait(it, timeout))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_signal_value_pointer(
    signal: SignalHandle,
    pointer: Out<*mut i64>,
) -> Result<()> {
    pointer.write(signal.get()?.value().as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_signal_async_handler(
    signal: SignalHandle,
    comparison: hsa_signal_condition_t,
    operand: i64,
    handler: Option<extern "C" fn(i64, UserData) -> bool>,
    data: UserData,
) -> Result<()> {
    let handler = handler.ok_or(Error::INVALID_ARGUMENT)?;
    let condition = Condition::new(comparison, operand)?;
    handlers::add(signal.get()?, condition, Box::new(move |value| handler(value, data)))
}
