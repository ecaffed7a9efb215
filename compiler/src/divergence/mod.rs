//! Decides how the threads of a kernel's warps take turns.
//!
//! A wave runs one side of a branch to its end before the other begins. NVIDIA's threads, since
//! Volta, can wait for each other across the sides: at shuffles, votes and barriers, or by spinning
//! on memory. Few kernels do, and only those pay for it.

mod calls;
mod function;
mod graph;
mod meetings;
mod retries;
mod role;
mod spins;
mod spread;
#[cfg(test)]
mod tests;
mod waits;

use std::collections::{BTreeMap, BTreeSet};

use ptx::FunctionId;
use ptx::ir::{Instruction, Op};
use zluda_protocol::Threads;

use self::calls::Calls;
use self::function::{Function, TooIntricate};
use self::graph::Graph;
use self::role::Site;
use self::spread::Spreads;

use crate::unit::Unit;
pub use graph::reverse_postorder;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Schedule {
    /// Threads that wait for each other always come to the same instruction together.
    Lockstep,
    /// They probably do, and the kernel fails if they do not.
    Watched,
    /// The kernel schedules its threads itself.
    Independent,
}

pub struct Plan {
    pub schedule: Schedule,
    /// If threads are independent: the functions in which one can give way to the others, each
    /// with the loop headers at which it must.
    pub pausing: BTreeMap<FunctionId, BTreeSet<usize>>,
    pub waits: waits::Waits,
}

impl Plan {
    pub fn of(unit: &Unit, threads: Threads) -> Self {
        let calls = Calls::of(unit);
        let waits = waits::find(&calls);
        let meeting = calls.reaching(|op| Site::of(op).is_some_and(Site::waits));
        let interacts = |op: &Op| Site::of(op).is_some() || role::polled(op).is_some();
        let interacting = calls.reaching(interacts);
        let fallback = if meeting.is_empty() { Schedule::Lockstep } else { Schedule::Watched };
        let needed = match threads {
            Threads::Independent if !interacting.is_empty() => Schedule::Independent,
            _ => (interacting.iter())
                .map(|&id| calls.analyse(id, &meeting).unwrap_or(fallback))
                .fold(Schedule::Lockstep, Ord::max),
        };
        // A thread that pauses has no stack of its own.
        let is_possible = || {
            let needs_stack = |&id: &FunctionId| {
                let allocates = |it: &Instruction| matches!(it.op, Op::Alloca { .. });
                unit.recursive.contains(&id)
                    || id != unit.kernel && unit.bodies[&id].instructions().any(allocates)
            };
            !interacting.iter().any(needs_stack)
                && calls.reaching(role::assumes_lockstep).is_empty()
        };
        if needed != Schedule::Independent || !is_possible() {
            return Self { schedule: needed.min(fallback), pausing: BTreeMap::new(), waits };
        }
        let pauses = |it: &Instruction| interacts(&it.op) || calls.enters(&it.op, &interacting);
        let headers = |&id: &FunctionId| {
            let (body, graph) = (&unit.bodies[&id], Graph::of(&unit.bodies[&id]));
            let has_pause = |block: usize| body.blocks[block].instructions.iter().any(pauses);
            let loops = graph.loops.iter().filter(|it| graph.blocks_in(&it.stretch).any(has_pause));
            (id, loops.map(|it| it.header).collect())
        };
        Self { schedule: needed, pausing: interacting.iter().map(headers).collect(), waits }
    }
}

impl Calls<'_> {
    /// What one function needs. Threads can meet in the functions of `meeting`.
    fn analyse(
        &self,
        id: FunctionId,
        meeting: &BTreeSet<FunctionId>,
    ) -> Result<Schedule, TooIntricate> {
        let body = &self.unit.bodies[&id];
        let polls = |instruction: &Instruction| role::polled(&instruction.op).is_some();
        let has_polls = body.instructions().any(polls);
        if !meeting.contains(&id) && !has_polls {
            return Ok(Schedule::Lockstep);
        }
        let site = |Instruction { op, .. }: &Instruction| {
            Site::of(op).or_else(|| self.enters(op, meeting).then_some(Site::Elsewhere))
        };
        let function = Function::new(body, id == self.unit.kernel, site);
        let matters = function.graph.leading_to(|block| {
            let acts = |it: &Instruction| polls(it) || has_polls && role::may_signal(&it.op);
            let matters = !function.sites[block].is_empty()
                || function.returns_from(block)
                || function.instructions(block).iter().any(acts);
            matters.then_some(true)
        });
        let spreads = Spreads::of(&function, &matters)?;
        if has_polls && spins::can_starve(&function, &spreads)? {
            return Ok(Schedule::Independent);
        }
        // Threads of one indirect call may enter different functions.
        let scatters = |Instruction { op, .. }: &Instruction| {
            self.callees(op).len() > 1 && self.enters(op, meeting)
        };
        if body.instructions().any(scatters) {
            return Ok(Schedule::Independent);
        }
        meetings::schedule(&function, &spreads)
    }
}
