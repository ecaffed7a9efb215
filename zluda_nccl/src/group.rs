//! A thread's group: the tasks that start together when it ends. A call outside any is one by itself.

use std::cell::RefCell;

use crate::config::read_versioned;
use crate::creation::{Creation, create_all};
use crate::ending::{Ending, end_all, finalize_all};
use crate::launch::{self, Call};
use crate::prelude::*;

pub enum Task {
    Transfer(Call),
    Create(Creation),
    Finalize(Arc<Communicator>),
    End(Arc<Communicator>, Ending),
}

#[derive(Default)]
struct Group {
    depth: usize,
    /// That of the first call that failed, which cancels the others.
    failure: Option<Error>,
    calls: Vec<Call>,
    creations: Vec<Creation>,
    finalised: Vec<Arc<Communicator>>,
    endings: Vec<(Arc<Communicator>, Ending)>,
}

thread_local! {
    static OPEN: RefCell<Group> = RefCell::default();
}

impl Group {
    fn push(&mut self, task: Result<Task>) -> Result {
        match task.inspect_err(|error| _ = self.failure.get_or_insert(*error))? {
            Task::Transfer(call) => self.calls.push(call),
            Task::Create(creation) => self.creations.push(creation),
            Task::Finalize(communicator) => self.finalised.push(communicator),
            Task::End(communicator, ending) => self.endings.push((communicator, ending)),
        }
        Ok(())
    }

    fn run(self, launch: impl FnOnce(Vec<Call>) -> Result) -> Result {
        let started = match self.failure {
            Some(failure) => {
                self.creations.iter().for_each(Creation::discard);
                vec![Err(failure)]
            }
            None => {
                vec![launch(self.calls), create_all(self.creations), finalize_all(&self.finalised)]
            }
        };
        // Their handles are stale already, so these end whatever else has failed.
        let outcomes = started.into_iter().chain([end_all(&self.endings)]);
        let failures = outcomes.filter_map(Result::err);
        failures.min_by_key(|failure| *failure == Error::IN_PROGRESS).map_or(Ok(()), Err)
    }
}

pub fn add(describe: impl FnOnce() -> Result<Task>) -> Result {
    let task = describe();
    // A static destructor runs after the thread's own objects are gone.
    if OPEN.try_with(|group| group.borrow().depth > 0).unwrap_or(false) {
        return OPEN.with_borrow_mut(|group| group.push(task));
    }
    let mut group = Group::default();
    group.push(task)?;
    group.run(launch::start)
}

pub fn around(calls: impl FnOnce() -> Result) -> Result {
    start()?;
    calls().and(end())
}

fn end_with(launch: impl FnOnce(Vec<Call>) -> Result) -> Result {
    let outermost = OPEN.try_with(|group| {
        let mut group = group.borrow_mut();
        usable(group.depth > 0, "no group has been started")?;
        group.depth -= 1;
        Result::Ok((group.depth == 0).then(|| std::mem::take(&mut *group)))
    });
    outermost.unwrap_or(Ok(None))?.map_or(Ok(()), |group| group.run(launch))
}

#[entry(ncclGroupStart)]
fn start() -> Result {
    let _ = OPEN.try_with(|group| group.borrow_mut().depth += 1);
    Ok(())
}

#[entry(ncclGroupEnd)]
fn end() -> Result {
    end_with(launch::start)
}

#[entry(ncclGroupSimulateEnd)]
unsafe fn simulate_end(info: *mut ncclSimInfo_t) -> Result {
    const MAGIC: u32 = 0x7468_5283;
    if info.is_null() {
        return end();
    }
    end_with(|calls| {
        // SAFETY: the caller vouches for it.
        let mut ours = unsafe { read_versioned(info, ncclSimInfo_t::default()) };
        let is_whole = ours.magic == MAGIC && ours.size >= size_of_val(&ours);
        valid(is_whole, "the record did not start from its initialiser")?;
        ours.size = size_of_val(&ours);
        launch::simulate(&calls, &mut ours)?;
        // SAFETY: as above.
        unsafe { (*info).estimatedTime = ours.estimatedTime };
        Ok(())
    })
}
