//! The end of a communicator.

use std::sync::atomic::Ordering;

use crate::buffers;
use crate::communicator::{COMMUNICATORS, wait_while_in_progress};
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Destroy,
    Abort,
}

pub fn finalize_all(communicators: &[Arc<Communicator>]) -> Result {
    if communicators.is_empty() {
        return Ok(());
    }
    rccl::grouped(|rccl| {
        communicators.iter().try_for_each(|communicator| {
            communicator.context.bind()?;
            // SAFETY: the communicator is alive.
            rccl::accepted(unsafe { rccl.ncclCommFinalize(communicator.raw()?) })
        })
    })
}

/// In one group, as freeing memory waits for the kernels of all of them.
pub fn end_all(endings: &[(Arc<Communicator>, Ending)]) -> Result {
    // A static destructor may come after HIP's, and all then goes with the process.
    let endings = Vec::from_iter(endings.iter().filter(|(it, _)| it.context.bind().is_ok()));
    for (communicator, ending) in &endings {
        let is_healthy = match ending {
            Ending::Destroy => wait_while_in_progress(|| communicator.state()).is_ok(),
            Ending::Abort => communicator.state().is_ok() && communicator.launcher.is_idle(),
        };
        communicator.neighbours.lock().leave(is_healthy);
        buffers::forget_those_of(communicator);
    }
    // Only now, as a child's state may be its parent's.
    let mut doomed = Vec::new();
    for (communicator, ending) in endings {
        let mut has_ended = communicator.has_ended.write();
        *has_ended = true;
        let raw = communicator.raw.load(Ordering::Acquire);
        let is_starting =
            communicator.place.get().is_none() && communicator.launcher.state().is_err();
        if raw.is_null() || is_starting {
            // RCCL may be making it in another thread, and cannot be stopped.
            std::mem::forget(communicator.clone());
        } else {
            doomed.push((has_ended, raw, *ending));
        }
    }
    if doomed.is_empty() {
        return Ok(());
    }
    rccl::accepted(rccl::grouped(|rccl| {
        // SAFETY: each communicator is alive, and nothing uses it after this.
        doomed.iter().try_for_each(|&(_, raw, ending)| unsafe {
            rccl::accepted(match ending {
                Ending::Destroy => rccl.ncclCommDestroy(raw),
                Ending::Abort => rccl.ncclCommAbort(raw),
            })
        })
    }))
}

/// Null is accepted.
fn end(handle: ncclComm_t, ending: Ending) -> Result {
    if handle.is_null() {
        return Ok(());
    }
    group::add(|| {
        let stale = || Error::explained(ncclInvalidArgument, "the communicator has ended already");
        Ok(Task::End(COMMUNICATORS.remove(handle).ok_or_else(stale)?, ending))
    })
}

#[entry(ncclCommFinalize)]
fn finalize(handle: ncclComm_t) -> Result {
    if handle.is_null() {
        return Ok(());
    }
    group::add(|| Ok(Task::Finalize(Communicator::ready(handle)?.0)))
}

#[entry(ncclCommDestroy)]
fn destroy(handle: ncclComm_t) -> Result {
    end(handle, Ending::Destroy)
}

#[entry(ncclCommAbort)]
fn abort(handle: ncclComm_t) -> Result {
    end(handle, Ending::Abort)
}
