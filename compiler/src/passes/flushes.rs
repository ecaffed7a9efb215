//! Flushes of subnormals that the hardware has done already.

use crate::llvm::Opcode::{LLVMFAdd, LLVMFMul, LLVMFSub};
use crate::llvm::{Ir, Value};

/// Removes each `canonicalize` of a sum or a product. The back end would too, but only after it has
/// stopped the two from fusing.
pub fn drop_redundant(ir: &mut Ir) {
    let is_flushed = |value: &Value| matches!(value.opcode(), Some(LLVMFAdd | LLVMFSub | LLVMFMul));
    ir.replace_calls("llvm.canonicalize.f32", |operands| Some(operands[0]).filter(is_flushed));
}
