//! Whether a thread can spin on memory that another thread of its warp has to write.

use ptx::ir::{Instruction, IntBinary, IntUnary, Op, Reg, Special, Value};

use super::function::{Function, TooIntricate};
use super::graph::Loop;
use super::role;
use super::spread::{Spread, Spreads};

/// A condition that takes more steps than this to compute is taken for real work.
const MAX_STEPS: usize = 200;

pub fn can_starve(function: &Function, spreads: &Spreads) -> Result<bool, TooIntricate> {
    let graph = &function.graph;
    let mut spinning = Vec::new();
    for candidate in &graph.loops {
        function.spend(candidate.stretch.clone().count())?;
        let spin = Spin { function, candidate };
        let polls = spin.polls();
        if !polls.is_empty() && spin.waits_for_them() {
            // A lock. Wherever the program releases it, LLVM may move that out of the loop.
            if polls.iter().any(|op| matches!(op, Op::Atomic { .. }) && !only_reads(op)) {
                return Ok(true);
            }
            spinning.push(candidate.header);
        }
    }
    if spinning.is_empty() {
        return Ok(false);
    }
    // Threads that do nothing more before a barrier cannot be the ones that are waited for.
    let first_act = |instruction: &Instruction| match &instruction.op {
        Op::Barrier { .. } if instruction.guard.is_none() => Some(false),
        op => (role::may_signal(op) || role::polled(op).is_some()).then_some(true),
    };
    let matters = graph.leading_to(|block| {
        let returns = function.returns_from(block).then_some(true);
        function.instructions(block).iter().find_map(first_act).or(returns)
    });
    for branch in graph.blocks().filter(|&block| spreads.branches[block] == Spread::Varying) {
        if function
            .blocks_in(&function.split_by(branch, &matters)?)
            .any(|it| spinning.contains(&it))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `atomicAdd(address, 0)` is a common way to write a fresh load.
fn only_reads(op: &Op) -> bool {
    matches!(op, Op::Atomic { op: ptx::ir::AtomicOp::Add, .. })
}

struct Spin<'f> {
    function: &'f Function<'f>,
    candidate: &'f Loop,
}

impl<'f> Spin<'f> {
    fn blocks(&self) -> impl Iterator<Item = usize> {
        self.function.graph.blocks_in(&self.candidate.stretch)
    }

    fn contains(&self, block: usize) -> bool {
        self.function.graph.is_in(block, &self.candidate.stretch)
    }

    /// The instructions that ask the same question of memory in every round.
    fn polls(&self) -> Vec<&'f Op> {
        let instructions = self.blocks().flat_map(|block| self.function.instructions(block));
        let repeats = |op: &&Op| {
            role::polled(op).is_some()
                && !role::counts(op)
                && role::inputs(op).is_some_and(|inputs| self.trace(&inputs).is_some())
        };
        instructions.map(|instruction| &instruction.op).filter(repeats).collect()
    }

    /// Whether the loop can go round for ever unless memory changes.
    fn waits_for_them(&self) -> bool {
        let successors = &self.function.graph.successors;
        let trace = |block| self.trace(self.function.condition(block).as_slice());
        let is_exit = |&block: &usize| successors[block].iter().any(|&to| !self.contains(to));
        let is_latch = |&block: &usize| successors[block].contains(&self.candidate.header);
        self.blocks().filter(is_exit).all(|block| trace(block).is_some())
            || self.blocks().filter(is_latch).any(|block| trace(block) == Some(true))
    }

    /// Whether the values come from a poll. `None` if they move on by themselves, as a counter does.
    fn trace(&self, values: &[Value]) -> Option<bool> {
        self.follow(values, &mut Vec::new(), &mut { MAX_STEPS })
    }

    /// `path` has the registers that these values feed, and whether by more than a copy or a test.
    fn follow(
        &self,
        values: &[Value],
        path: &mut Vec<(Reg, bool)>,
        steps: &mut usize,
    ) -> Option<bool> {
        let mut is_polled = false;
        for &value in values {
            *steps = steps.checked_sub(1)?;
            if matches!(
                value,
                Value::Special(Special::Clock | Special::Clock64 | Special::GlobalTimer)
            ) {
                return None;
            }
            let Some(reg) = role::register(value) else { continue };
            if let Some(start) = path.iter().position(|&(fed, _)| fed == reg) {
                if path[start..].iter().any(|&(_, computes)| computes) {
                    return None;
                }
                continue;
            }
            let definitions = self.function.definitions[reg.index()].iter();
            for (_, Instruction { op, .. }) in
                definitions.filter(|(block, _)| self.contains(*block))
            {
                let inputs = role::inputs(op).filter(|_| !role::counts(op))?;
                path.push((reg, !is_logic(op)));
                is_polled |= self.follow(&inputs, path, steps)? | role::polled(op).is_some();
                path.pop();
            }
        }
        Some(is_polled)
    }
}

/// Whether it is one of the instructions that keep a flag such as `done`.
fn is_logic(op: &Op) -> bool {
    matches!(
        op,
        Op::Move { .. }
            | Op::Select { .. }
            | Op::Setp { .. }
            | Op::Convert { .. }
            | Op::IntUnary { op: IntUnary::Not, .. }
            | Op::IntBinary { op: IntBinary::And | IntBinary::Or, .. }
    )
}
