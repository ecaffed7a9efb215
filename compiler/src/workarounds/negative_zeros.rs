//! Zeros whose sign the back end overlooks.

use super::extremes::EXTREMES;
use crate::llvm::Opcode::*;
use crate::llvm::{Ir, Value};

/// How far the back end looks for a negation that it can fold.
const DEEPEST: u32 = 6;

/// The back end takes `0 - x` for `-x`, which makes `0 - 0` negative. It also turns a sum of zero
/// and something negated into such a difference.
pub fn hide_in_differences(ir: &mut Ir) {
    let has_zero = |value: Value| value.constant_elements().any(|bits| bits == 0);
    for instruction in ir.instructions() {
        if instruction.operands_of(LLVMFSub).is_some_and(|[minuend]| has_zero(minuend)) {
            instruction.change_operand(0, Value::opaque);
        } else if let Some([term, zero]) = instruction.operands_of(LLVMFAdd)
            && has_zero(zero)
            && may_be_negated(term, DEEPEST)
        {
            instruction.change_operand(1, Value::opaque);
        }
    }
}

fn may_be_negated(value: Value, depth: u32) -> bool {
    let within = |operand| depth > 0 && may_be_negated(operand, depth - 1);
    match value.opcode() {
        Some(LLVMFNeg | LLVMXor) => true,
        Some(LLVMFMul) if value.operand(1).as_real().is_some_and(|factor| factor < 0.0) => true,
        None | Some(LLVMLoad | LLVMPHI) => false,
        Some(_) => value.operands().into_iter().any(within),
    }
}

/// The back end clears the upper half of a pair of `f16` that is to be -0.
pub fn hide_in_pairs(ir: &mut Ir) {
    let builds_halves = |it: &Value| {
        matches!(it.opcode(), Some(LLVMInsertElement | LLVMShuffleVector))
            && !it.ty().element().is_pointer()
            && it.width() == 16
    };
    for vector in ir.instructions().filter(builds_halves) {
        for index in 0..2 {
            if vector.operand(index).constant_elements().any(|bits| bits == 0x8000) {
                vector.change_operand(index, Value::opaque);
            }
        }
    }
}

/// The back end makes one clamp of a maximum with +0 and a minimum with -0, as if the limits were in
/// order.
pub fn hide_in_limits(ir: &mut Ir) {
    for extreme in EXTREMES.iter().flat_map(|name| ir.calls(name)) {
        if extreme.operand(1).constant_elements().any(|bits| bits == 1 << (extreme.width() - 1)) {
            extreme.change_operand(1, Value::opaque);
        }
    }
}
