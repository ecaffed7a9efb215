//! Loads of 8 or 16 bits from a thread's own memory.
//!
//! Each thread gets its own value from one private address. The back end forgets that where it
//! loads straight into half a register, and takes the result for the same in the whole wave.

use std::collections::HashMap;

use crate::llvm::Opcode::LLVMLoad;
use crate::llvm::{AddressSpace, Ir, Value};

/// Makes their addresses seem to differ between threads. Constant offsets stay in sight, so that
/// neighbouring loads can still be merged.
pub fn hide_addresses(ir: &mut Ir) {
    let mut hidden = HashMap::new();
    for load in Vec::from_iter(ir.instructions().filter(|it| is_narrow_and_own(*it))) {
        load.change_operand(0, |pointer| {
            let (base, offset) = pointer.offset_from().unwrap_or((pointer, 0));
            hidden.entry((base, load.block())).or_insert_with(|| base.opaque()).offset(offset)
        });
    }
}

fn is_narrow_and_own(instruction: Value) -> bool {
    let spaces = [AddressSpace::Private, AddressSpace::Flat];
    instruction.operands_of(LLVMLoad).is_some_and(|[pointer]| {
        spaces.into_iter().any(|space| pointer.ty() == pointer.ir().pointer(space))
            && instruction.ty().element().bytes() <= 2
    })
}
