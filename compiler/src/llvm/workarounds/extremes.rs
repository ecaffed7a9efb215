//! Signalling NaNs in minima and maxima.
//!
//! The hardware ignores only quiet NaNs, so the back end quiets the operands of `minimumnum` and
//! `maximumnum`. It forgets to where it merges two of them into one instruction.

use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBuilderRef, LLVMValueRef};

use super::{Ir, call_intrinsic, intrinsic_name};

/// # Safety
/// `value` is live.
unsafe fn is_extreme(value: LLVMValueRef) -> bool {
    // SAFETY: the name is not kept.
    let name = unsafe { intrinsic_name(value) };
    (name.starts_with(b"llvm.minimumnum.") || name.starts_with(b"llvm.maximumnum."))
        && !name.ends_with(b"bf16")
}

/// Quiets the operands beforehand. The back end drops that where it is redundant.
///
/// # Safety
/// Both are live and belong to `ir`, and `builder` stands before `instruction`.
pub unsafe fn protect(ir: &Ir, builder: LLVMBuilderRef, instruction: LLVMValueRef) {
    // SAFETY: live handles, and an extreme has two operands.
    unsafe {
        if !is_extreme(instruction) {
            return;
        }
        for index in 0..2 {
            let operand = LLVMGetOperand(instruction, index);
            // Arithmetic never gives a signalling NaN.
            if LLVMIsConstant(operand) != 0
                || !LLVMIsABinaryOperator(operand).is_null()
                || is_extreme(operand)
            {
                continue;
            }
            let quieted = call_intrinsic(ir, builder, "llvm.canonicalize", Some(operand));
            LLVMSetOperand(instruction, index, quieted);
        }
    }
}
