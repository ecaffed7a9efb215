//! Signalling NaNs in minima and maxima.
//!
//! The hardware ignores only quiet NaNs, so the back end quiets the operands of `minimumnum` and
//! `maximumnum`. It forgets to where it merges two of them into one instruction.

use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBuilderRef, LLVMValueRef};

use super::{Ir, intrinsic_name};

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
    const QUIET: &str = "llvm.canonicalize";
    // SAFETY: live handles; the name comes with its length, and each list has one entry.
    unsafe {
        if !is_extreme(instruction) {
            return;
        }
        for index in 0..2 {
            let mut operand = LLVMGetOperand(instruction, index);
            // Arithmetic never gives a signalling NaN.
            if LLVMIsConstant(operand) != 0
                || !LLVMIsABinaryOperator(operand).is_null()
                || is_extreme(operand)
            {
                continue;
            }
            let id = LLVMLookupIntrinsicID(QUIET.as_ptr().cast(), QUIET.len());
            let quiet = LLVMGetIntrinsicDeclaration(ir.module, id, &mut LLVMTypeOf(operand), 1);
            let ty = LLVMGlobalGetValueType(quiet);
            let quieted = LLVMBuildCall2(builder, ty, quiet, &mut operand, 1, c"".as_ptr());
            LLVMSetOperand(instruction, index, quieted);
        }
    }
}
