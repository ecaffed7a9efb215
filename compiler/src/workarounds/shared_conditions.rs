//! A uniform condition that decides both a selection and the branch after it.
//!
//! One scalar instruction then prepares the result of a vector comparison for both. The back end's
//! last pass deletes it, as the branch can do without, and the selection reads a stale flag.

use std::collections::HashSet;

use crate::llvm::Opcode::*;
use crate::llvm::{CONDITIONAL_BRANCH, Function, Ir, Value};

/// How many instructions that pass looks at, before the branch.
const REACH: usize = 4;

/// Puts the selection out of reach, with markers that make no code and that nothing crosses. It may
/// be in another block so far, as the back end moves it towards its users.
pub fn separate_from_branches(ir: &mut Ir) {
    let selects = |it: &Value| {
        matches!(it.opcode(), Some(LLVMSelect | LLVMZExt | LLVMSExt | LLVMUIToFP | LLVMSIToFP))
            && it.operand(0).ty() == ir.int(1)
    };
    let selections = ir.instructions().filter(selects);
    let tested = HashSet::<_>::from_iter(selections.map(|it| origin(it.operand(0))));
    for block in ir.functions().into_iter().flat_map(Function::blocks) {
        let branch = block.terminator();
        if branch.opcode() == Some(CONDITIONAL_BRANCH)
            && block.successors().len() == 2
            && tested.contains(&origin(branch.operand(0)))
        {
            branch.build_before();
            for _ in 0..REACH {
                ir.intrinsic("llvm.amdgcn.sched.barrier", &[], &[ir.u32(0)]);
            }
        }
    }
}

/// What a condition tests. The back end makes one comparison of those that test the same.
fn origin(condition: Value) -> Vec<Value> {
    match condition.opcode() {
        Some(LLVMICmp | LLVMFCmp) => condition.operands(),
        Some(LLVMFreeze) => origin(condition.operand(0)),
        Some(LLVMXor) if condition.operand(1).is_constant() => origin(condition.operand(0)),
        _ => vec![condition],
    }
}
