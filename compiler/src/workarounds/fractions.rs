//! The fraction of an infinity.
//!
//! The back end turns `min(x - floor(x), c)`, where `c` is the float below 1, into the instruction
//! for a fraction. For an infinite `x` that gives NaN, where the minimum gives `c`.

use crate::llvm::Opcode::LLVMFSub;
use crate::llvm::{Ir, Value};

pub fn hide_limits(ir: &mut Ir) {
    let is_fraction = |value: Value| {
        value.operands_of(LLVMFSub).is_some_and(|[_, whole]| whole.call_of("llvm.floor.").is_some())
    };
    for minimum in ir.calls("llvm.minimumnum.") {
        if is_fraction(minimum.operand(0)) && minimum.operand(1).is_constant() {
            minimum.change_operand(1, Value::opaque);
        }
    }
}
