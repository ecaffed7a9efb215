//! Sleeping until something may have changed.

use parking_lot::{Condvar, Mutex};
use std::time::Duration;

/// A sleeper notes [`Bell::rings`], looks for work, and only then sleeps, so it misses no ring.
#[derive(Default)]
pub struct Bell {
    rings: Mutex<u64>,
    sleepers: Condvar,
}

impl Bell {
    pub fn rings(&self) -> u64 {
        *self.rings.lock()
    }

    /// Wakes one sleeper.
    pub fn ring(&self) {
        *self.rings.lock() += 1;
        self.sleepers.notify_one();
    }

    /// Returns at once if the bell has rung since `rings` was noted.
    pub fn sleep(&self, rings: u64, limit: Option<Duration>) {
        let mut current = self.rings.lock();
        match limit {
            _ if *current != rings => {}
            Some(limit) => drop(self.sleepers.wait_for(&mut current, limit)),
            None => self.sleepers.wait(&mut current),
        }
    }
}

/// Growing pauses between looks at something that can change without a ring: a signal is plain
/// memory, which kernels and programs may write directly.
pub struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self { next: first, longest }
    }

    /// For a signal whose changes nearly always come with a ring.
    pub fn patient() -> Self {
        Self::new(Duration::from_millis(2), Duration::from_millis(50))
    }

    pub fn pause(&mut self) -> Duration {
        let pause = self.next;
        self.next = self.longest.min(pause * 2);
        pause
    }
}
