//! Signals: 64-bit values that the host, the queues and kernels change and wait for.

use crate::bell::{Backoff, Bell};
use crate::error::{Error, Result, ensure};
use crate::{clock, memory};
use hsa_sys::*;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

/// An `amd_signal_t`, which is what kernels expect a handle to point to. Its memory is reused but
/// never freed, so a late use of a destroyed signal harms nothing else.
#[repr(C, align(64))]
pub struct Signal {
    kind: AtomicI64,
    value: AtomicI64,
    /// If this is set, a kernel that changes the value writes there and sends an interrupt.
    mailbox_address: AtomicU64,
    mailbox: AtomicU64,
    start: AtomicU64,
    end: AtomicU64,
    /// For a doorbell, the address of its queue.
    queue: AtomicU64,
    references: AtomicU32,
    watchers: AtomicU32,
}

const _: () = {
    assert!(size_of::<Signal>() == size_of::<amd_signal_t>());
    assert!(offset_of!(Signal, mailbox_address) == offset_of!(amd_signal_t, event_mailbox_ptr));
    assert!(offset_of!(Signal, start) == offset_of!(amd_signal_t, start_ts));
};

const USER: i64 = AMD_SIGNAL_KIND_USER.0 as i64;
const DOORBELL: i64 = AMD_SIGNAL_KIND_DOORBELL.0 as i64;
const DESTROYED: i64 = AMD_SIGNAL_KIND_INVALID.0 as i64;

static UNUSED: Mutex<VecDeque<&'static Signal>> = Mutex::new(VecDeque::new());
static WATCHERS: Mutex<Vec<(&'static Signal, Arc<Bell>)>> = Mutex::new(Vec::new());

impl Signal {
    pub fn new(value: i64) -> Result<&'static Self> {
        let mut unused = UNUSED.lock();
        if unused.is_empty() {
            const BATCH: usize = 1024;
            let batch = memory::allocate_shared((BATCH * size_of::<Self>()) as u64)?;
            // SAFETY: the batch is page-aligned, zeroed and never freed; a signal is all atomics.
            unused
                .extend(unsafe { std::slice::from_raw_parts(batch.start() as *const Self, BATCH) });
        }
        let signal = unused.pop_front().ok_or(Error::OUT_OF_RESOURCES)?;
        signal.kind.store(USER, SeqCst);
        signal.value.store(value, SeqCst);
        signal.mailbox_address.store(signal.mailbox.as_ptr() as u64, SeqCst);
        signal.set_times(0, 0);
        signal.references.store(1, SeqCst);
        Ok(signal)
    }

    /// A signal that holds the index of the last packet submitted to the queue at `queue`.
    pub fn new_doorbell(queue: u64) -> Result<&'static Self> {
        let signal = Self::new(-1)?;
        signal.kind.store(DOORBELL, SeqCst);
        signal.queue.store(queue, SeqCst);
        Ok(signal)
    }

    /// # Safety
    /// `handle` must be null or have come from [`Signal::handle`].
    pub unsafe fn from_handle(handle: hsa_signal_t) -> Option<&'static Self> {
        // SAFETY: signals are never freed.
        unsafe { (handle.handle as *const Self).as_ref() }
    }

    pub fn handle(&self) -> hsa_signal_t {
        hsa_signal_t { handle: std::ptr::from_ref(self) as u64 }
    }

    pub fn destroy(&'static self) -> Result<()> {
        ensure(self.kind.swap(DESTROYED, SeqCst) != DESTROYED, Error::INVALID_SIGNAL)?;
        self.release();
        Ok(())
    }

    pub fn is_destroyed(&self) -> bool {
        self.kind.load(SeqCst) == DESTROYED
    }

    fn release(&'static self) {
        if self.references.fetch_sub(1, SeqCst) == 1 {
            UNUSED.lock().push_back(self);
        }
    }

    /// The address of the queue that this signal is the doorbell of.
    pub fn queue(&self) -> Option<u64> {
        (self.kind.load(SeqCst) == DOORBELL).then(|| self.queue.load(SeqCst))
    }

    /// Changing the value through this wakes nobody.
    pub fn value(&self) -> &AtomicI64 {
        &self.value
    }

    pub fn load(&self) -> i64 {
        self.value.load(SeqCst)
    }

    pub fn store(&self, value: i64) {
        self.value.store(value, SeqCst);
        self.notify();
    }

    pub fn add(&self, amount: i64) {
        self.value.fetch_add(amount, SeqCst);
        self.notify();
    }

    /// Marks the end of a packet or a copy that began at the timestamp `start`.
    pub fn complete(&self, start: u64) {
        self.set_times(start, clock::now());
        self.add(-1);
    }

    fn set_times(&self, start: u64, end: u64) {
        self.start.store(start, SeqCst);
        self.end.store(end, SeqCst);
    }

    /// When the last work that completed this signal began and ended.
    pub fn times(&self) -> (u64, u64) {
        (self.start.load(SeqCst), self.end.load(SeqCst))
    }

    fn notify(&self) {
        if self.watchers.load(SeqCst) > 0 {
            ring_watchers(|signal| std::ptr::eq(signal, self));
        }
    }

    /// Returns the value that met `condition`, or the last one seen when `timeout` ticks passed.
    pub fn wait(&'static self, condition: Condition, timeout: u64) -> i64 {
        let value = self.load();
        if condition.holds(value) || timeout == 0 {
            return value;
        }
        let deadline = clock::now().saturating_add(timeout);
        let bell = Arc::new(Bell::default());
        let _watch = Watch::new(self, condition, &bell);
        let mut backoff = Backoff::patient();
        loop {
            let rings = bell.rings();
            let value = self.load();
            let left = Duration::from_nanos(deadline.saturating_sub(clock::now()));
            if condition.holds(value) || left.is_zero() {
                return value;
            }
            bell.sleep(rings, Some(left.min(backoff.pause())));
        }
    }
}

fn ring_watchers(of: impl Fn(&Signal) -> bool) {
    WATCHERS.lock().iter().filter(|(signal, _)| of(signal)).for_each(|(_, bell)| bell.ring());
}

/// A kernel changed some signal, so everyone who waits should look again.
pub fn interrupt() {
    ring_watchers(|_| true);
}

#[derive(Clone, Copy)]
pub struct Condition {
    comparison: hsa_signal_condition_t,
    operand: i64,
    mask: i64,
}

impl Condition {
    pub const ZERO: Self = Self { comparison: HSA_SIGNAL_CONDITION_EQ, operand: 0, mask: -1 };

    pub fn new(comparison: hsa_signal_condition_t, operand: i64) -> Result<Self> {
        ensure(comparison.0 <= HSA_SIGNAL_CONDITION_GTE.0, Error::INVALID_ARGUMENT)?;
        Ok(Self { comparison, operand, mask: -1 })
    }

    /// Compares only these bits of the signal.
    pub fn masked(self, mask: i64) -> Self {
        Self { mask, ..self }
    }

    fn holds(self, value: i64) -> bool {
        let value = value & self.mask;
        match self.comparison {
            HSA_SIGNAL_CONDITION_EQ => value == self.operand,
            HSA_SIGNAL_CONDITION_NE => value != self.operand,
            HSA_SIGNAL_CONDITION_LT => value < self.operand,
            _ => value >= self.operand,
        }
    }
}

/// While this exists, changes of a signal ring a bell, and the signal is not reused.
pub struct Watch {
    signal: &'static Signal,
    condition: Condition,
    bell: Arc<Bell>,
}

impl Watch {
    pub fn new(signal: &'static Signal, condition: Condition, bell: &Arc<Bell>) -> Self {
        signal.references.fetch_add(1, SeqCst);
        WATCHERS.lock().push((signal, bell.clone()));
        signal.watchers.fetch_add(1, SeqCst);
        Self { signal, condition, bell: bell.clone() }
    }

    /// The signal's value, if it meets the condition.
    pub fn met(&self) -> Option<i64> {
        Some(self.signal.load()).filter(|&value| self.condition.holds(value))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.signal.watchers.fetch_sub(1, SeqCst);
        let mut watchers = WATCHERS.lock();
        let own = watchers.iter().position(|(signal, bell)| {
            std::ptr::eq(*signal, self.signal) && Arc::ptr_eq(bell, &self.bell)
        });
        own.map(|index| watchers.swap_remove(index));
        drop(watchers);
        self.signal.release();
    }
}
