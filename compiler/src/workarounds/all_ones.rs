//! An `or` with a word of ones.
//!
//! After choosing instructions, the back end simplifies `x | -1` to `x`. It has folded most such
//! constants by then, but not those that are one half of a 64-bit value.

use crate::llvm::Opcode::*;
use crate::llvm::{Ir, Value};

const DEEPEST: u32 = 6;

pub fn hide_operands(ir: &mut Ir) {
    for instruction in ir.instructions() {
        if let Some([_, other]) = instruction.operands_of(LLVMOr)
            && instruction.width() == 64
            && !other.is_constant()
        {
            for index in
                (0..2).filter(|&it| may_have_word_of_ones(instruction.operand(it), DEEPEST))
            {
                instruction.change_operand(index, Value::opaque);
            }
        }
    }
}

/// The ones have to start in a constant.
fn may_have_word_of_ones(value: Value, depth: u32) -> bool {
    let within = |operand| depth > 0 && may_have_word_of_ones(operand, depth - 1);
    match value.opcode() {
        None => value
            .constant_elements()
            .any(|bits| bits as u32 == u32::MAX || bits >> (value.width() - 1) != 0),
        Some(LLVMLoad | LLVMAdd | LLVMSub | LLVMMul) => false,
        Some(LLVMPHI) if value.operands().len() > 1 => false,
        Some(LLVMAnd) => within(value.operand(0)),
        Some(_) => value.operands().into_iter().any(within),
    }
}
