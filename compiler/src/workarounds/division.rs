//! Division of numbers that are known to fit 24 bits.
//!
//! The back end does it in floats, and corrects a quotient that comes out too small but not one
//! that comes out too large: 16,772,627 / 3 is off by one.

use crate::llvm::Ir;
use crate::llvm::Opcode::{LLVMSDiv, LLVMSRem, LLVMUDiv, LLVMURem};

/// Hides each divisor's size, with a zero whose value the back end does not know.
pub fn hide_divisors(ir: &mut Ir) {
    for division in ir.instructions() {
        if matches!(division.opcode(), Some(LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem))
            && division.width() > 16
            && !division.operand(1).is_constant()
        {
            let zero = || ir.u32(0).opaque().resize(division.width(), true);
            division.change_operand(1, |divisor| divisor ^ zero());
        }
    }
}
