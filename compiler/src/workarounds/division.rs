//! Division of numbers that are known to fit 24 bits.
//!
//! The back end does it in floats, and corrects a quotient that comes out too small but not one
//! that comes out too large: 16,772,627 / 3 is off by one.

use crate::llvm::Opcode::{LLVMSDiv, LLVMSRem, LLVMUDiv, LLVMURem};
use crate::llvm::{Block, Ir, Value};

/// Hides each divisor's size, with a zero whose value the back end does not know. A function has
/// only one, so that divisions by the same number still share their work.
pub fn hide_divisors(ir: &mut Ir) {
    for function in ir.functions() {
        let (blocks, mut zero) = (function.blocks(), None);
        for division in blocks.iter().copied().flat_map(Block::instructions).filter(is_at_risk) {
            let zero = *zero.get_or_insert_with(|| {
                blocks[0].build_at_start();
                ir.u32(0).opaque()
            });
            division.change_operand(1, |divisor| divisor ^ zero.resize(division.width(), true));
        }
    }
}

fn is_at_risk(instruction: &Value) -> bool {
    matches!(instruction.opcode(), Some(LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem))
        && instruction.width() > 16
        && !instruction.operand(1).is_constant()
}
