//! Whether threads of a warp can wait for each other at different instructions.

use std::mem::discriminant;

use ptx::ir::{Op, Operand, Value, WarpOp};

use super::Schedule;
use super::function::{Function, TooIntricate};
use super::role::Site;
use super::spread::{Spread, Spreads};

/// How many copies to follow in search of a member mask's origin.
const MAX_COPIES: usize = 8;

/// Where a member mask comes from.
#[derive(Clone, Copy, PartialEq)]
enum Members {
    Constant(u32),
    /// `activemask`, which names nobody who is not there already.
    Present,
    Computed,
}

pub fn schedule(function: &Function, spreads: &Spreads) -> Result<Schedule, TooIntricate> {
    let meetings = Meetings { function };
    // Threads that come to an aligned instruction first, or to their end, meet nobody on the way.
    let matters = function.graph.leading_to(|block| meetings.first_waits(block, 0));
    let mut schedule = Schedule::Lockstep;
    for block in function.graph.blocks() {
        let successors = &function.graph.successors[block];
        if spreads.branches[block] != Spread::Uniform {
            let stretches = function.split_by(block, &matters)?;
            let waits = |block: usize| function.sites[block].iter().any(|(site, _)| site.waits());
            if function.blocks_in(&stretches).any(waits) {
                let evident =
                    spreads.branches[block] == Spread::Varying && meetings.any_meet(successors)?;
                schedule =
                    schedule.max(if evident { Schedule::Independent } else { Schedule::Watched });
            }
        }
        // A guard is a branch around its instruction.
        for (index, &(site, guard)) in function.sites[block].iter().enumerate() {
            let spread = guard.map_or(Spread::Uniform, |guard| spreads.get(Value::Reg(guard)));
            let more_follow = || {
                let later = || successors.iter().any(|&next| matters[next]);
                meetings.first_waits(block, index + 1).unwrap_or_else(later)
            };
            if spread != Spread::Uniform && site.waits() && more_follow() {
                let later = meetings.ahead(block, index + 1)?;
                let evident = spread == Spread::Varying
                    && later.iter().any(|&other| meetings.can_meet(site, other));
                schedule =
                    schedule.max(if evident { Schedule::Independent } else { Schedule::Watched });
            }
        }
        if schedule == Schedule::Independent {
            break;
        }
    }
    Ok(schedule)
}

struct Meetings<'f> {
    function: &'f Function<'f>,
}

impl Meetings<'_> {
    fn members(&self, members: Operand) -> Members {
        let mut value = members.value;
        for _ in 0..MAX_COPIES {
            let definitions = match value {
                Value::Immediate(mask) => return Members::Constant(mask as u32),
                Value::Reg(reg) => &self.function.definitions[reg.index()][..],
                _ => break,
            };
            let [(_, only)] = definitions else { break };
            match only.op {
                Op::Move { a, .. } => value = a.value,
                Op::Warp { op: WarpOp::ActiveMask { .. }, .. } => return Members::Present,
                _ => break,
            }
        }
        Members::Computed
    }

    /// Whether the block's first site from `index` on is one where threads wait, if it has one.
    fn first_waits(&self, block: usize, index: usize) -> Option<bool> {
        let mut certain = self.function.sites[block][index..].iter();
        let first = certain.find(|(site, guard)| site.waits() || guard.is_none());
        first.map(|(site, _)| site.waits()).or(self.function.returns_from(block).then_some(true))
    }

    /// The sites that a thread can come to, as far as the first that needs the whole warp.
    fn ahead(&self, block: usize, index: usize) -> Result<Vec<Site>, TooIntricate> {
        let function = self.function;
        let needs_all = |site| match site {
            Site::Exchange { members, .. } => self.members(members) == Members::Constant(u32::MAX),
            Site::Barrier | Site::Aligned => true,
            Site::Elsewhere => false,
        };
        let mut seen = std::collections::HashSet::new();
        let (mut found, mut pending) = (Vec::new(), vec![(block, index)]);
        'paths: while let Some((block, index)) = pending.pop() {
            function.spend(1)?;
            for &(site, guard) in &function.sites[block][index..] {
                found.push(site);
                if guard.is_none() && needs_all(site) {
                    continue 'paths;
                }
            }
            found.extend(function.returns_from(block).then_some(Site::Elsewhere));
            let onward = function.graph.successors[block].iter().filter(|&&next| seen.insert(next));
            pending.extend(onward.map(|&next| (next, 0)));
        }
        Ok(found)
    }

    /// Whether threads that start from two of these blocks could meet.
    fn any_meet(&self, sides: &[usize]) -> Result<bool, TooIntricate> {
        let mut earlier = Vec::new();
        for &block in sides {
            let sites = self.ahead(block, 0)?;
            self.function.spend(sites.len() * earlier.len())?;
            if sites.iter().any(|&a| earlier.iter().any(|&b| self.can_meet(a, b))) {
                return Ok(true);
            }
            earlier.extend(sites);
        }
        Ok(false)
    }

    fn can_meet(&self, a: Site, b: Site) -> bool {
        match (a, b) {
            (Site::Aligned, _) | (_, Site::Aligned) => false,
            (Site::Elsewhere, _) | (_, Site::Elsewhere) | (Site::Barrier, Site::Barrier) => true,
            (Site::Exchange { op, members }, Site::Exchange { op: other, members: others }) => {
                let members = self.members(members);
                discriminant(&op) == discriminant(&other)
                    && members == self.members(others)
                    && members != Members::Present
            }
            _ => false,
        }
    }
}
