//! Signalling NaNs in minima and maxima.
//!
//! The hardware ignores only quiet NaNs, so the back end quiets the operands of `minimumnum` and
//! `maximumnum`. It forgets to where it merges two of them into one instruction.

use crate::llvm::Opcode::{LLVMFAdd, LLVMFDiv, LLVMFMul, LLVMFSub};
use crate::llvm::{Ir, Value};

pub const EXTREMES: [&str; 2] = ["llvm.minimumnum.", "llvm.maximumnum."];

/// Quiets the operands beforehand. The back end drops that where it is redundant.
pub fn quiet_operands(ir: &mut Ir) {
    for extreme in EXTREMES.iter().flat_map(|name| ir.calls(name)) {
        for index in (0..2).filter(|&index| may_signal(extreme.operand(index))) {
            extreme.change_operand(index, |operand| operand.apply("llvm.canonicalize", &[]));
        }
    }
}

fn may_signal(value: Value) -> bool {
    let is_arithmetic = matches!(value.opcode(), Some(LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv))
        || EXTREMES.iter().any(|name| value.call_of(name).is_some());
    !is_arithmetic && !value.is_constant()
}
