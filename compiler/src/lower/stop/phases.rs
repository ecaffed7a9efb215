//! Chooses the barriers after which a wave checks that its block is still whole.
//!
//! The hardware's barrier does not wait for a wave that has ended. All the others come to the same
//! verdict after it, so only the first barrier after a stop needs a check.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::agreement::all_threads_run;
use super::flow::{Calls, Flow, closure};
use super::{BARRIER, POLL, STOP, WAITING_POLL};
use crate::llvm::{Function, Ordering, Scope, Value};

/// Real kernels repeat themselves after a few phases for each barrier.
const MOST_PHASES_PER_BARRIER: usize = 8;

/// It may add a barrier of its own.
pub fn barriers_to_check<'ir>(kernel: Function<'ir>, calls: &Calls<'ir>) -> Vec<Value<'ir>> {
    let barriers = calls.of(BARRIER);
    if barriers.is_empty() || barriers.iter().any(|it| it.block().function() != kernel) {
        return barriers;
    }
    let (flow, stops) = (Flow::of(kernel), &calls.leading_to(STOP) | &calls.leading_to(POLL));
    let place = |barrier: &Value<'ir>| flow.place(barrier.block());
    let in_step = all_threads_run(&flow, barriers.iter().map(place));
    let choose = |extra| Stretches::new(&flow, &stops, extra).after_stops(in_step);
    let existing = |chosen: Vec<Barrier<'ir>>| {
        Vec::from_iter(chosen.into_iter().filter_map(|barrier| match barrier {
            Barrier::Existing(call) => Some(call),
            Barrier::Extra => None,
        }))
    };
    let repeating = flow.repeating();
    let in_loops = |barriers: &[Value<'ir>]| {
        Vec::from_iter(barriers.iter().map(place).filter(|&block| repeating[block]))
    };

    // A stop before a loop would cost a check in each round. One more barrier takes that out of
    // the loop, but could keep a wave from what another is waiting for.
    let checked = existing(choose(None));
    let costly = in_loops(&checked);
    if costly.is_empty() || !calls.of(WAITING_POLL).is_empty() {
        return checked;
    }
    let all = Vec::from_iter(barriers.iter().map(place));
    let extra = if in_step {
        before(&flow, &costly, |block| !repeating[block] && all_threads_run(&flow, [block]))
    } else {
        before(&flow, &all, |block| !repeating[block] && !all.contains(&block))
    };
    let Some(extra) = extra else { return checked };
    let mut fewer = existing(choose(Some(extra)));
    if in_loops(&fewer).len() >= costly.len() {
        return checked;
    }
    let ir = kernel.ir();
    flow.blocks[extra].terminator().build_before();
    let barrier = ir.intrinsic(BARRIER, &[], &[]);
    ir.fence(Ordering::Acquire, Scope::WorkGroup);
    fewer.push(barrier);
    fewer
}

/// The last block that `fits` among those on every way to each of `blocks`.
fn before(flow: &Flow, blocks: &[usize], fits: impl Fn(usize) -> bool) -> Option<usize> {
    let dominators = flow.dominators();
    let mut common = Vec::from_iter(dominators.dominators(*blocks.first()?)?);
    for &block in blocks {
        let own: HashSet<_> = dominators.dominators(block)?.collect();
        common.retain(|it| own.contains(it));
    }
    common.into_iter().find(|&block| fits(block))
}

#[derive(Clone, Copy)]
enum Barrier<'ir> {
    Existing(Value<'ir>),
    Extra,
}

/// A kernel's blocks, cut at their barriers. A barrier is known by the stretch that follows it.
struct Stretches<'ir> {
    /// None for a stretch that ends at a barrier.
    successors: Vec<Vec<usize>>,
    has_stop: Vec<bool>,
    barriers: HashMap<usize, Barrier<'ir>>,
}

impl<'ir> Stretches<'ir> {
    /// The block at `extra` gets a barrier at its end.
    fn new(flow: &Flow<'ir>, stops: &HashSet<Value<'ir>>, extra: Option<usize>) -> Self {
        let (mut has_stop, mut barriers, mut spans) = (Vec::new(), HashMap::new(), Vec::new());
        for (place, block) in flow.blocks.iter().enumerate() {
            let first = has_stop.len();
            let mut stopped = false;
            for instruction in block.instructions() {
                stopped |= stops.contains(&instruction);
                let is_extra = extra == Some(place) && instruction == block.terminator();
                let existing = instruction.call_of(BARRIER).map(|_| Barrier::Existing(instruction));
                if let Some(barrier) = existing.or(is_extra.then_some(Barrier::Extra)) {
                    has_stop.push(std::mem::take(&mut stopped));
                    barriers.insert(has_stop.len(), barrier);
                }
            }
            spans.push((first, has_stop.len()));
            has_stop.push(stopped);
        }
        let mut successors = vec![Vec::new(); has_stop.len()];
        for (&(_, last), targets) in spans.iter().zip(&flow.successors) {
            successors[last] = targets.iter().map(|&target| spans[target].0).collect();
        }
        Self { successors, has_stop, barriers }
    }

    /// The barriers that a wave can be at while another has stopped short of one. If waves are
    /// `in_step`, that is where the other was going.
    fn after_stops(&self, in_step: bool) -> Vec<Barrier<'ir>> {
        let chosen = if in_step {
            self.phase((0..self.has_stop.len()).filter(|&stretch| self.has_stop[stretch])).1
        } else {
            self.by_phases().unwrap_or_else(|| self.barriers.keys().copied().collect())
        };
        chosen.iter().map(|stretch| self.barriers[stretch]).collect()
    }

    /// Waves may be at different instructions, but have passed equally many barriers.
    fn by_phases(&self) -> Option<BTreeSet<usize>> {
        let (mut starts, mut seen) = (BTreeSet::from([0]), HashSet::new());
        let mut chosen = BTreeSet::new();
        for _ in 0..=MOST_PHASES_PER_BARRIER * self.barriers.len() {
            if !seen.insert(starts.clone()) {
                return Some(chosen);
            }
            let (may_stop, ends) = self.phase(starts);
            chosen.extend(ends.iter().filter(|_| may_stop));
            starts = ends;
        }
        None
    }

    /// Whether a wave can stop between these stretches and its next barrier, and which that can be.
    fn phase(&self, starts: impl IntoIterator<Item = usize>) -> (bool, BTreeSet<usize>) {
        let within = closure(starts, |stretch| self.successors[stretch].iter().copied());
        let ends = within.iter().map(|it| it + 1).filter(|next| self.barriers.contains_key(next));
        (within.iter().any(|&stretch| self.has_stop[stretch]), ends.collect())
    }
}
