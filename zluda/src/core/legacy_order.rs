//! The order between a context's legacy stream and its blocking streams: work in either waits for
//! the earlier work of the other.
//!
//! HIP's null stream does this for a whole device, and so would tie contexts together.
//!
//! Each flag is set after the work is queued, and cleared before that work is marked. So no work of
//! a call that has returned is missed. [`Turns`] keeps calls that have not returned apart.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use hip_sys::hipStream_t;
use parking_lot::Mutex;
use zluda_common::Handle;

use super::connections::Port;
use super::device::Device;
use super::event::Marker;
use super::turns::{Side, Turn, Turns};
use crate::error::Result;

/// How a stream relates to the legacy one.
pub enum Standing {
    Legacy,
    Blocking {
        /// The legacy stream's round that it last waited for.
        seen: AtomicU64,
        is_listed: AtomicBool,
    },
    NonBlocking,
}

impl Standing {
    pub fn new(non_blocking: bool) -> Self {
        match non_blocking {
            true => Self::NonBlocking,
            false => Self::Blocking { seen: 0.into(), is_listed: false.into() },
        }
    }
}

pub struct LegacyOrder {
    pub port: Arc<Port>,
    /// Counts the stretches of legacy work, each of which ends when a blocking stream waits for it.
    round: AtomicU64,
    round_is_open: AtomicBool,
    has_unjoined: AtomicBool,
    turns: Turns,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The blocking streams with work that the legacy stream has not waited for.
    unjoined: Vec<Arc<Port>>,
    end_of_round: Option<Marker>,
}

impl LegacyOrder {
    pub fn new(device: &'static Device, context: Handle) -> Self {
        let (round, round_is_open, has_unjoined, turns, state) = Default::default();
        let port = Port::new(device, context, 0, Standing::Legacy);
        Self { port, round, round_is_open, has_unjoined, turns, state }
    }

    /// To be held while work that touches memory is submitted to this port.
    #[inline(always)]
    pub fn turn(&self, port: &Port) -> Option<Turn<'_>> {
        match port.standing {
            Standing::Legacy => self.turns.take(Side::Legacy),
            Standing::Blocking { .. } => self.turns.take(Side::Blocking),
            Standing::NonBlocking => None,
        }
    }

    /// As [`Port::submit`], for a port of this context.
    #[inline(always)]
    pub fn submit<T>(
        &self,
        port: &Arc<Port>,
        work: impl FnOnce(hipStream_t) -> Result<T>,
    ) -> Result<T> {
        match &port.standing {
            Standing::Legacy if self.has_unjoined.load(SeqCst) => self.join_blocking()?,
            Standing::Blocking { seen, .. } if seen.load(SeqCst) != self.round.load(SeqCst) => {
                self.follow_legacy(port, seen)?;
            }
            _ => {}
        }
        let result = port.submit(work);
        match &port.standing {
            Standing::Legacy if !self.round_is_open.load(SeqCst) => self.open_round(),
            Standing::Blocking { is_listed, .. } if !is_listed.load(SeqCst) => {
                self.list(port, is_listed);
            }
            _ => {}
        }
        result
    }

    #[cold]
    fn join_blocking(&self) -> Result {
        let mut state = self.state.lock();
        while let Some(port) = state.unjoined.last() {
            if let Standing::Blocking { is_listed, .. } = &port.standing {
                is_listed.store(false, SeqCst);
            }
            Marker::unless_idle(port)?.map_or(Ok(()), |end| end.hold_back_port(&self.port))?;
            state.unjoined.pop();
        }
        self.has_unjoined.store(false, SeqCst);
        Ok(())
    }

    #[cold]
    fn follow_legacy(&self, port: &Arc<Port>, seen: &AtomicU64) -> Result {
        let mut state = self.state.lock();
        if self.round_is_open.swap(false, SeqCst) {
            state.end_of_round = Marker::unless_idle(&self.port)
                .inspect_err(|_| self.round_is_open.store(true, SeqCst))?;
        }
        state.end_of_round.iter().try_for_each(|end| end.hold_back_port(port))?;
        seen.store(self.round.load(SeqCst), SeqCst);
        Ok(())
    }

    #[cold]
    fn open_round(&self) {
        let _state = self.state.lock();
        self.round.fetch_add(1, SeqCst);
        self.round_is_open.store(true, SeqCst);
    }

    #[cold]
    fn list(&self, port: &Arc<Port>, is_listed: &AtomicBool) {
        let unjoined = &mut self.state.lock().unjoined;
        if unjoined.len() == unjoined.capacity() {
            // Nothing else holds the port of a destroyed stream whose work is done.
            unjoined.retain(|port| Arc::strong_count(port) > 1);
        }
        unjoined.push(port.clone());
        self.has_unjoined.store(true, SeqCst);
        is_listed.store(true, SeqCst);
    }

    /// The ports besides its own whose work the host waits for when it waits for the legacy stream.
    pub fn unjoined(&self) -> Vec<Arc<Port>> {
        if self.has_unjoined.load(SeqCst) { self.state.lock().unjoined.clone() } else { Vec::new() }
    }

    /// The context's streams must be idle, and its blocking ones gone.
    pub fn reset(&self) {
        *self.state.lock() = State::default();
    }
}
