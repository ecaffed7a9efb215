//! Instructions for hardware that AMD's GPUs lack. A thread that reaches one faults.

use ptx::Diagnostic;
use ptx::ir::{Body, Instruction, Op};

use crate::unit::Unit;

fn refusal(unit: &Unit, instruction: &Instruction) -> Option<Box<Diagnostic>> {
    let Op::MissingHardware { what } = &instruction.op else { return None };
    Some(unit.refusal(instruction.span, &format!("{what} is not supported")))
}

/// The first that a thread may reach.
pub fn first(unit: &Unit) -> Option<Box<Diagnostic>> {
    unit.bodies.values().flat_map(Body::instructions).find_map(|it| refusal(unit, it))
}

/// Refuses a kernel that no thread can finish. Unlike a fault, that leaves the context usable.
pub fn check_that_it_is_avoidable(unit: &Unit) -> Result<(), Box<Diagnostic>> {
    let body = &unit.bodies[&unit.kernel];
    let (mut pending, mut is_seen) = (vec![0], vec![false; body.blocks.len()]);
    let mut obstacle = None;
    while let Some(index) = pending.pop() {
        if std::mem::replace(&mut is_seen[index], true) {
            continue;
        }
        let decides = |instruction: &&Instruction| match instruction.op {
            Op::MissingHardware { .. } => instruction.guard.is_none(),
            ref op => matches!(op, Op::Call(_)),
        };
        let (block, targets) = (&body.blocks[index], body.blocks[index].terminator.targets());
        match block.instructions.iter().find(decides).map(|it| refusal(unit, it)) {
            Some(Some(found)) => obstacle = obstacle.or(Some(found)),
            None if !targets.is_empty() => pending.extend(targets.iter().map(|it| it.index())),
            // The thread ends here, or may do so in a callee.
            _ => return Ok(()),
        }
    }
    obstacle.map_or(Ok(()), Err)
}
