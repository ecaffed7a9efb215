//! Keeping one thread's call in the legacy stream apart from another's in a blocking stream.
//!
//! Work can be made to wait only for what is queued already. If two such calls overlapped, neither
//! would see the other, and their work would run together, which it never does in CUDA.

use std::cell::Cell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A call that lasts this long is waiting for the device, and perhaps so for the thread behind it.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub enum Side {
    Legacy = 1,
    Blocking = -1,
}

/// Any number of threads may have a turn, if all are on one side.
#[derive(Default)]
pub struct Turns {
    /// The sum of their sides.
    inside: AtomicI32,
    /// Held by the next thread in line, so that a busy side cannot keep the other out.
    doorway: Mutex<()>,
    /// Nobody waits again for those inside.
    is_stalled: AtomicBool,
}

pub struct Turn<'a>(&'a Turns, Side);

thread_local! {
    static HAS_TURN: Cell<bool> = const { Cell::new(false) };
}

impl Turns {
    /// None if the thread has one already, or must go on without.
    #[inline(always)]
    pub fn take(&self, side: Side) -> Option<Turn<'_>> {
        if HAS_TURN.get() || !(!self.doorway.is_locked() && self.enter(side) || self.wait(side)) {
            return None;
        }
        HAS_TURN.set(true);
        Some(Turn(self, side))
    }

    #[inline(always)]
    fn enter(&self, side: Side) -> bool {
        let join = |inside: i32| (inside * side as i32 >= 0).then_some(inside + side as i32);
        self.inside.try_update(Acquire, Relaxed, join).is_ok()
    }

    #[cold]
    fn wait(&self, side: Side) -> bool {
        let (_next, start) = (self.doorway.lock(), Instant::now());
        while !self.enter(side) {
            let waited = start.elapsed();
            if self.is_stalled.load(Relaxed) || waited > PATIENCE {
                self.is_stalled.store(true, Relaxed);
                return false;
            }
            // Most calls take less time than the shortest sleep.
            match waited < Duration::from_micros(100) {
                true => std::thread::yield_now(),
                false => std::thread::sleep(waited.min(Duration::from_millis(10)) / 10),
            }
        }
        true
    }
}

impl Drop for Turn<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        let Self(turns, side) = *self;
        HAS_TURN.set(false);
        if turns.inside.fetch_sub(side as i32, AcqRel) == side as i32 {
            turns.is_stalled.store(false, Relaxed);
        }
    }
}
