//! Products that are rounded to `f16`.
//!
//! The back end makes the two one fused instruction, and has it add +0. A product of -0 then
//! loses its sign.

use crate::llvm::Opcode::*;
use crate::llvm::{Ir, Value};

pub fn keep_signs_of_zeros(ir: &mut Ir) {
    let narrows = |it: &Value| {
        it.operands_of(LLVMFPTrunc).is_some_and(|[wide]| (wide.width(), it.width()) == (32, 16))
    };
    for conversion in Vec::from_iter(ir.instructions().filter(narrows)) {
        conversion.change_operand(0, |wide| match wide.operands_of(LLVMFMul) {
            // This still becomes the one instruction.
            Some([a, b]) => a.fma(b, a.ty().real(-0.0)),
            None if may_become_product(wide) => wide.opaque(),
            None => wide,
        });
    }
}

/// Looks through what the back end can fold away.
fn may_become_product(value: Value) -> bool {
    match value.opcode() {
        Some(LLVMFMul) => true,
        Some(LLVMFDiv) => value.operand(1).is_constant(),
        Some(LLVMInsertElement | LLVMShuffleVector) => {
            (0..2).any(|index| may_become_product(value.operand(index)))
        }
        Some(LLVMFNeg | LLVMFreeze | LLVMBitCast | LLVMExtractElement) => {
            may_become_product(value.operand(0))
        }
        _ => value.call_of("llvm.canonicalize.").is_some_and(|it| may_become_product(it[0])),
    }
}
