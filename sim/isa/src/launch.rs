//! Shares the work-groups of a dispatch among host threads.

use crate::{Counters, Dispatch, Fault, FaultKind, Host, Options};
use std::sync::Arc;

/// What one call of [`Launch::run_slice`] achieved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Work was done and more remains: call again, after giving other launches a turn.
    Ran,
    /// Other threads hold all the remaining work, or all of it sleeps. Call again after a pause.
    Idle,
    /// The dispatch is over and no thread runs any of it. Exactly one call returns this.
    Finished(Result<(), Fault>),
    /// Another call has returned `Finished`.
    Gone,
}

/// A dispatch in flight.
pub struct Launch {}

impl Launch {
    pub fn new(
        _host: Arc<dyn Host>,
        _dispatch: Dispatch,
        _options: Options,
    ) -> Result<Self, Fault> {
        Err(FaultKind::Dispatch("this build executes no instructions".into()).into())
    }

    /// How many threads the dispatch can keep busy.
    pub fn workgroups(&self) -> u64 {
        0
    }

    /// Runs work-groups on this thread for a few milliseconds. Any number of threads may call it.
    pub fn run_slice(&self) -> Progress {
        Progress::Gone
    }

    /// Makes the dispatch finish soon, with [`FaultKind::Cancelled`].
    pub fn cancel(&self) {}

    /// Complete once the dispatch has finished.
    pub fn counters(&self) -> Counters {
        Counters::default()
    }
}
