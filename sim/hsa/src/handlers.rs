//! The thread that calls a program's handler when a signal meets its condition.

use crate::bell::{Backoff, Bell};
use crate::engine;
use crate::error::Result;
use crate::signal::{Condition, Signal, Watch};
use parking_lot::Mutex;
use std::sync::{Arc, LazyLock};

/// Takes the signal's value, and returns whether it wants to be called again.
type Callback = Box<dyn Fn(i64) -> bool + Send>;

static BELL: LazyLock<Arc<Bell>> = LazyLock::new(Arc::default);
static ARRIVALS: Mutex<Vec<(Watch, Callback)>> = Mutex::new(Vec::new());

pub fn add(signal: &'static Signal, condition: Condition, callback: Callback) -> Result<()> {
    static STARTED: LazyLock<Result<()>> = LazyLock::new(|| engine::spawn("sim handlers", serve));
    (*STARTED)?;
    ARRIVALS.lock().push((Watch::new(signal, condition, &BELL), callback));
    BELL.ring();
    Ok(())
}

fn serve() {
    let mut handlers = Vec::new();
    let mut backoff = Backoff::patient();
    loop {
        let rings = BELL.rings();
        handlers.append(&mut ARRIVALS.lock());
        let mut called = false;
        handlers.retain(|(watch, callback)| {
            watch.met().is_none_or(|value| {
                called = true;
                callback(value)
            })
        });
        if called {
            backoff = Backoff::patient();
        } else {
            BELL.sleep(rings, (!handlers.is_empty()).then(|| backoff.pause()));
        }
    }
}
