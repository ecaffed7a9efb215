//! Selections that let a NaN through.
//!
//! To spare a constant, the back end turns `x != c ? y : c` into `x != c ? y : x`. It does so for
//! the ordered comparison, "less or greater", which is also false when `x` is NaN.

use std::collections::HashMap;

use crate::llvm::FloatPredicate::{LLVMRealONE, LLVMRealUEQ};
use crate::llvm::{Ir, Value};

/// Hides the constant of each comparison that is, or that the back end could make, of that kind.
pub fn hide_compared_constants(ir: &mut Ir) {
    let comparisons = Vec::from_iter(ir.instructions().filter(|it| compares_with_number(*it)));
    // The back end merges two comparisons of the same operands that logic joins.
    let mut joined = HashMap::<_, u32>::new();
    let key = |comparison| (Value::operands(comparison), comparison.block());
    for comparison in comparisons.iter().filter(|it| feeds_logic(**it)) {
        *joined.entry(key(*comparison)).or_default() += 1;
    }
    for comparison in comparisons {
        if matches!(comparison.float_predicate(), Some(LLVMRealONE | LLVMRealUEQ))
            || joined.get(&key(comparison)).is_some_and(|&count| count > 1)
        {
            comparison.change_operand(1, Value::opaque);
        }
    }
}

/// The back end leaves zeros and infinities alone, and tests for them are common.
fn compares_with_number(instruction: Value) -> bool {
    instruction.float_predicate().is_some() && {
        let other = instruction.operand(1);
        other.is_constant() && other.as_real().is_none_or(|it| it != 0.0 && it.is_finite())
    }
}

fn feeds_logic(comparison: Value) -> bool {
    comparison.users().iter().any(|user| user.ty() == comparison.ty())
}
