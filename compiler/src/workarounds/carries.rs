//! Wrong carries.
//!
//! The back end folds `(x + y) + 0 + carry` into `x + y + carry` even where the carry out of it is
//! used, which then includes the overflow of `x + y`. Subtraction fares the same. The upper word of
//! a 64-bit product or sum is such an `x + y`, so ordinary code meets this.

use crate::llvm::IntPredicate::{LLVMIntEQ, LLVMIntUGT, LLVMIntULT};
use crate::llvm::Opcode::{LLVMAdd, LLVMExtractValue, LLVMPHI, LLVMXor, LLVMZExt};
use crate::llvm::{Ir, Value};

/// The intrinsics whose code uses a carry out, by the start of their names.
const CARRYING: [&str; 4] = [
    "llvm.uadd.with.overflow.i",
    "llvm.usub.with.overflow.i",
    "llvm.uadd.sat.i64",
    "llvm.usub.sat.i64",
];

pub fn hide_sums(ir: &mut Ir) {
    for call in CARRYING.iter().flat_map(|name| ir.calls(name)) {
        if matches!(call.operand(0).width(), 32 | 64) {
            for index in (0..2).filter(|&index| may_be_sum(call.operand(index))) {
                call.change_operand(index, Value::opaque);
            }
        }
    }
    // This keeps a comparison from becoming one of those intrinsics.
    for test in ir.instructions().filter(|instruction| tests_for_overflow(*instruction)) {
        for index in (0..2).filter(|&index| !test.operand(index).is_constant()) {
            test.change_operand(index, Value::freeze);
        }
    }
}

/// The links of a carry chain stay visible, so that it becomes one in machine code.
fn may_be_sum(value: Value) -> bool {
    match value.opcode() {
        None | Some(LLVMExtractValue) => false,
        Some(LLVMZExt) => value.operand(0).width() != 1,
        Some(_) => true,
    }
}

/// Whether this is `a + b < a`, `~a < b`, `a + 1 == 0` or `a == -1`.
fn tests_for_overflow<'a>(instruction: Value<'a>) -> bool {
    let Some(predicate) = instruction.int_predicate() else { return false };
    let (left, right) = (instruction.operand(0), instruction.operand(1));
    let ty = left.ty();
    if ty.is_pointer() || ty.lanes().is_some() {
        return false;
    }
    let wraps = |small: Value<'a>, large| {
        small.operands_of(LLVMAdd).is_some_and(|terms: [_; 2]| terms.contains(&large))
            || small.operands_of(LLVMXor).is_some_and(|[_, mask]| mask == ty.all_ones())
    };
    // A loop's counter is no sum, and its test is best left for the loop passes to read.
    let is_computed = |value: Value| value.opcode() != Some(LLVMPHI);
    match predicate {
        LLVMIntULT => wraps(left, right),
        LLVMIntUGT => wraps(right, left),
        LLVMIntEQ if right == ty.all_ones() => is_computed(left),
        LLVMIntEQ if right == ty.constant(0) => {
            left.operands_of(LLVMAdd).is_some_and(|[a, b]| b == ty.constant(1) && is_computed(a))
        }
        _ => false,
    }
}
