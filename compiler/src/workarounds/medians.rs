//! NaNs in the median of three floats.
//!
//! The back end makes one instruction of `max(min(a, b), min(max(a, b), c))`, or of its mirror image,
//! if the result cannot be NaN. An operand still can, and the instruction then gives the lesser of
//! the other two, where the formula may give the greater.

use super::extremes::EXTREMES;
use crate::llvm::Opcode::LLVMFNeg;
use crate::llvm::{Ir, Value};

/// Hides one side of each tree of that shape, as the back end may yet find its leaves to be the same.
pub fn hide_sides(ir: &mut Ir) {
    for (same, opposite) in [(0, 1), (1, 0)] {
        for root in ir.calls(EXTREMES[same]) {
            if alternates(root.operand(0), opposite, 2) && alternates(root.operand(1), opposite, 1)
                || alternates(root.operand(0), opposite, 1)
                    && alternates(root.operand(1), opposite, 2)
            {
                root.change_operand(0, Value::opaque);
            }
        }
    }
}

/// Whether `value` is `EXTREMES[kind]` of the other kind, and so on for this many levels. It looks
/// through what the back end can fold away.
fn alternates(value: Value, kind: usize, levels: u32) -> bool {
    if let Some([negated]) = value.operands_of(LLVMFNeg) {
        alternates(negated, 1 - kind, levels)
    } else if let Some(operands) = value.call_of("llvm.canonicalize.") {
        alternates(operands[0], kind, levels)
    } else {
        value.call_of(EXTREMES[kind]).is_some_and(|operands| {
            levels == 1 || operands.into_iter().any(|it| alternates(it, 1 - kind, levels - 1))
        })
    }
}
