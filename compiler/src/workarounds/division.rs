//! Division of numbers that are known to fit 24 bits.
//!
//! The back end does it in floats, and corrects a quotient that comes out too small but not one
//! that comes out too large: 16,772,627 / 3 is off by one.

use crate::llvm::Opcode::{LLVMSDiv, LLVMSRem, LLVMUDiv, LLVMURem};
use crate::llvm::{Block, Ir, Value};

/// Hides one operand's size, with a zero whose value the back end does not know. A function has only
/// one, so that divisions by the same number still share their work.
pub fn hide_sizes(ir: &mut Ir) {
    for function in ir.functions() {
        let (blocks, mut zero) = (function.blocks(), None);
        for division in blocks.iter().copied().flat_map(Block::instructions).filter(is_at_risk) {
            let zero = *zero.get_or_insert_with(|| {
                blocks[0].build_at_start();
                ir.u32(0).opaque()
            });
            // A constant divisor stays in sight, as the back end makes a product of that.
            let index = usize::from(!division.operand(1).is_constant());
            division.change_operand(index, |operand| operand ^ zero.resize(division.width(), true));
        }
    }
}

/// With a constant divisor, only a 64-bit division takes that way, and not by a power of two.
fn is_at_risk(instruction: &Value) -> bool {
    matches!(instruction.opcode(), Some(LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem))
        && match instruction.operand(1).as_integer() {
            Some(divisor) => instruction.width() > 32 && divisor.count_ones() != 1,
            None => instruction.width() > 16,
        }
}
