//! Keeps the stores of a wave's last acts from making the loads after them vector ones.

use super::flow::{Flow, closure};
use crate::llvm::{AddressSpace, Block, Effect, Function, Opcode, Value};

pub fn keep_scalar(kernel: Function) {
    let flow = Flow::of(kernel);
    flow.blocks.iter().copied().flat_map(Block::instructions).for_each(Value::mark_as_going_on);

    // The back end gives up looking for a store after a few last acts, so it is also told outright.
    let writing =
        (0..flow.blocks.len()).filter(|&at| flow.blocks[at].instructions().any(may_write));
    let successors = |block: usize| flow.successors[block].iter().copied();
    let is_late = flow.mask(closure(writing.flat_map(successors), successors));
    for (block, _) in flow.blocks.iter().zip(is_late).filter(|(_, is_late)| !is_late) {
        block.instructions().take_while(|it| !may_write(*it)).for_each(Value::mark_as_unwritten);
    }
}

/// Whether it may change global memory, or show what another thread has changed, and go on.
fn may_write(instruction: Value) -> bool {
    let is_harmless = match instruction.opcode() {
        Some(Opcode::LLVMStore) => [AddressSpace::Shared, AddressSpace::Private]
            .into_iter()
            .any(|space| instruction.operand(1).ty() == instruction.ir().pointer(space)),
        Some(Opcode::LLVMAlloca) => true,
        _ => instruction == instruction.block().terminator(),
    };
    !is_harmless && !instruction.is_last_act() && instruction.effect() == Effect::Writes
}
