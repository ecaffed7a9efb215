//! The threads that drive every queue and copy engine, one for each core.
//!
//! No thread belongs to a queue, so the one that a doorbell wakes runs a small kernel from start to
//! end, and a large kernel gets every core that has nothing else to do.

use crate::agent::host_cores;
use crate::bell::{Backoff, Bell};
use crate::error::{Error, Result};
use crate::signal::{Condition, Signal, Watch};
use parking_lot::Mutex;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// There is nothing to do until the bell rings.
    Empty,
    /// There is work that cannot go on yet.
    Blocked,
    Ran,
}

pub trait Task: Send + Sync {
    /// Does a few milliseconds of work at most. Several threads may call this at once.
    fn step(&self) -> Step;
}

/// How long a thread stays with one task, so that a train of small kernels does not wait for a
/// slice of a large one between each two.
const TURN: Duration = Duration::from_millis(2);

type Tasks = Vec<Arc<dyn Task>>;

static BELL: LazyLock<Arc<Bell>> = LazyLock::new(Arc::default);
static TASKS: LazyLock<Mutex<Arc<Tasks>>> = LazyLock::new(Mutex::default);

pub fn add(task: Arc<dyn Task>) -> Result<()> {
    static STARTED: LazyLock<Result<()>> =
        LazyLock::new(|| (0..host_cores()).try_for_each(|_| spawn("sim worker", work)));
    (*STARTED)?;
    Arc::make_mut(&mut TASKS.lock()).push(task);
    Ok(())
}

pub fn remove(task: &dyn Task) {
    Arc::make_mut(&mut TASKS.lock()).retain(|other| !std::ptr::addr_eq(Arc::as_ptr(other), task));
}

/// Brings one more thread to look at the tasks.
pub fn wake() {
    BELL.ring();
}

fn work() {
    let eager = || Backoff::new(Duration::from_micros(250), Duration::from_millis(4));
    let mut backoff = eager();
    loop {
        let rings = BELL.rings();
        let tasks = TASKS.lock().clone();
        let outcome = tasks.iter().map(|task| take_turn(&**task)).max();
        drop(tasks);
        match outcome {
            Some(Step::Ran) => backoff = eager(),
            Some(Step::Blocked) => BELL.sleep(rings, Some(backoff.pause())),
            Some(Step::Empty) | None => BELL.sleep(rings, None),
        }
    }
}

fn take_turn(task: &dyn Task) -> Step {
    let start = Instant::now();
    let first = task.step();
    while first == Step::Ran && start.elapsed() < TURN && task.step() == Step::Ran {}
    first
}

/// Starts a thread that must never end, as the program would wait for ever for its work.
pub fn spawn(name: &str, body: fn()) -> Result<()> {
    let thread = std::thread::Builder::new().name(name.into()).stack_size(8 << 20);
    let started = thread.spawn(move || {
        let _ = std::panic::catch_unwind(body);
        report!("the simulator itself failed; please report the message above");
        std::process::abort();
    });
    started.map(drop).map_err(|error| {
        report!("cannot start a thread: {error}");
        Error::OUT_OF_RESOURCES
    })
}

/// The signals that a packet or a copy waits for. A change to any of them wakes the engine.
pub struct Dependencies {
    pending: Vec<Watch>,
    needs_all: bool,
}

impl Dependencies {
    pub fn all(signals: impl IntoIterator<Item = &'static Signal>, condition: Condition) -> Self {
        let watch = |signal| Watch::new(signal, condition, &BELL);
        Self { pending: signals.into_iter().map(watch).collect(), needs_all: true }
    }

    pub fn any(signals: impl IntoIterator<Item = &'static Signal>, condition: Condition) -> Self {
        Self { needs_all: false, ..Self::all(signals, condition) }
    }

    pub fn are_met(&mut self) -> bool {
        let before = self.pending.len();
        self.pending.retain(|watch| watch.met().is_none());
        if self.needs_all { self.pending.is_empty() } else { self.pending.len() < before }
    }
}
