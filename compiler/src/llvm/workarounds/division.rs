//! Division of numbers that are known to fit 24 bits.
//!
//! The back end does it in floats, and corrects a quotient that comes out too small but not one
//! that comes out too large: 16,772,627 / 3 is off by one.

use llvm_sys::LLVMOpcode::{LLVMSDiv, LLVMSRem, LLVMUDiv, LLVMURem};
use llvm_sys::LLVMTypeKind;
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBuilderRef, LLVMValueRef};

use super::{Ir, call_intrinsic};

/// Hides the divisor's size behind a fence for floats, which costs no instruction.
///
/// # Safety
/// Both are live and belong to `ir`, and `builder` stands before `instruction`.
pub unsafe fn protect(ir: &Ir, builder: LLVMBuilderRef, instruction: LLVMValueRef) {
    // SAFETY: live handles, and a division has two operands of its own type.
    unsafe {
        let ty = LLVMTypeOf(instruction);
        if !matches!(
            LLVMGetInstructionOpcode(instruction),
            LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem
        ) || LLVMGetTypeKind(ty) != LLVMTypeKind::LLVMIntegerTypeKind
        {
            return;
        }
        let (divisor, bits) = (LLVMGetOperand(instruction, 1), LLVMGetIntTypeWidth(ty));
        if LLVMIsConstant(divisor) == 0 && matches!(bits, 32 | 64) {
            let as_float = LLVMBuildBitCast(builder, divisor, ir.float(bits).raw, c"".as_ptr());
            let hidden = call_intrinsic(ir, builder, "llvm.arithmetic.fence", Some(as_float));
            LLVMSetOperand(instruction, 1, LLVMBuildBitCast(builder, hidden, ty, c"".as_ptr()));
        }
    }
}
