//! Scalar registers that are undefined when a loop starts, and carry a value round it.
//!
//! The back end spills scalar registers to the lanes of a vector register, 32 to each. It takes that
//! register to be empty just before its first spill or reload. If that place is inside a loop, it
//! lends the register out between rounds, and what was in it is lost. A value that is defined before
//! the loop is also spilled before it, which is safe.
//!
//! Two kinds of value are not: a variable that starts undefined, and a predicate that leaves the
//! loop, for which the back end collects each lane's bit as that lane leaves.

use std::collections::HashSet;

use crate::llvm::Opcode::{LLVMFreeze, LLVMInsertElement};
use crate::llvm::{Block, Ir, Value};

/// After these, a value leaves a loop only through a phi. The back end would run them later, and the
/// second makes such predicates.
const PASSES: &str = "lower-switch,unify-loop-exits,loop-simplify,lcssa";

pub fn define_carried_values(ir: &mut Ir) {
    ir.run_passes_where(PASSES, |function| !function.loops().is_empty());
    let mut widened = HashSet::new();
    for each in ir.functions().into_iter().flat_map(|function| function.loops()) {
        each.header.phis().for_each(|phi| (0..phi.operands().len()).for_each(|n| define(phi, n)));
        for phi in each.exits().into_iter().flat_map(Block::phis) {
            if phi.ty().element() == ir.int(1) && widened.insert(phi) {
                widen(phi);
            }
        }
    }
}

/// Makes what is undefined in this operand zero.
fn define(user: Value, index: usize) {
    let value = user.operand(index);
    if value.is_undefined() {
        user.set_operand(index, value.ty().zero());
    } else if matches!(value.opcode(), Some(LLVMFreeze | LLVMInsertElement)) {
        define(value, 0);
    }
}

/// Has a predicate leave its loop as a word in a vector register.
fn widen(predicate: Value) {
    let (block, ty) = (predicate.block(), predicate.ty());
    predicate.build_before();
    let word = ty.with_element(predicate.ir().int(32)).empty_phi();
    for (value, from) in predicate.incoming().expect("a phi") {
        from.terminator().build_before();
        let value = value.to_unsigned(32);
        word.add_incoming(if value.is_constant() { value } else { value.pinned() }, from);
    }
    block.build_at_start();
    predicate.replace_with(word.differs(0));
}
