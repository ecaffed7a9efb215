//! Zero divided by zero.
//!
//! The optimiser takes `0 / x` for zero if it knows that `x` is not NaN, as it does for an integer's
//! value. It overlooks that `x` can be zero too.

use crate::llvm::Opcode::LLVMFDiv;
use crate::llvm::{Ir, Value};

/// Any dividend that is not yet a constant may turn out to be zero.
pub fn hide_from_optimiser(ir: &mut Ir) {
    for division in ir.instructions().filter(|it| it.opcode() == Some(LLVMFDiv)) {
        if division.operand(0).as_real().is_none_or(|dividend| dividend == 0.0) {
            division.change_operand(0, Value::veiled);
        }
    }
}
