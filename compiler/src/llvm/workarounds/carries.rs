//! Wrong carries.
//!
//! The AMDGPU back end folds `(x + y) + 0 + carry` into `x + y + carry` even where the carry out of
//! it is used, which then includes the overflow of `x + y`. Subtraction fares the same. The upper
//! word of a 64-bit product or sum is such an `x + y`, so ordinary code meets this.

use llvm_sys::LLVMIntPredicate::{LLVMIntEQ, LLVMIntUGT, LLVMIntULT};
use llvm_sys::LLVMOpcode::{self, LLVMAdd, LLVMXor};
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBuilderRef, LLVMValueRef};
use llvm_sys::{LLVMInlineAsmDialect, LLVMTypeKind};

use super::intrinsic_name;

/// The intrinsics whose code uses a carry out, by the start of their names.
const CARRYING: [&[u8]; 4] = [
    b"llvm.uadd.with.overflow.i",
    b"llvm.usub.with.overflow.i",
    b"llvm.uadd.sat.i64",
    b"llvm.usub.sat.i64",
];

/// # Safety
/// Both are live, and `builder` stands before `instruction`.
pub unsafe fn protect(builder: LLVMBuilderRef, instruction: LLVMValueRef) {
    // SAFETY: live handles. The intrinsics and comparisons matched have two integer operands.
    unsafe {
        let name = intrinsic_name(instruction);
        let width = || LLVMGetIntTypeWidth(LLVMTypeOf(LLVMGetOperand(instruction, 0)));
        if CARRYING.iter().any(|start| name.starts_with(start)) && matches!(width(), 32 | 64) {
            hide_operands(builder, instruction);
        } else if tests_for_overflow(instruction) {
            // This keeps the comparison from becoming one of those intrinsics.
            for index in 0..2 {
                let operand = LLVMGetOperand(instruction, index);
                if LLVMIsConstant(operand) == 0 {
                    LLVMSetOperand(
                        instruction,
                        index,
                        LLVMBuildFreeze(builder, operand, c"".as_ptr()),
                    );
                }
            }
        }
    }
}

/// Passes each operand that may be a sum through empty assembly, which costs no instruction.
///
/// # Safety
/// Both are live, and `call` has two integer operands.
unsafe fn hide_operands(builder: LLVMBuilderRef, call: LLVMValueRef) {
    const CONSTRAINTS: &str = "=v,0";
    // SAFETY: live handles; both strings come with their lengths.
    unsafe {
        for index in 0..2 {
            let mut operand = LLVMGetOperand(call, index);
            // The links of a carry chain stay visible, so that it becomes one in machine code.
            let is_link = !LLVMIsAExtractValueInst(operand).is_null()
                || (!LLVMIsAZExtInst(operand).is_null()
                    && LLVMGetIntTypeWidth(LLVMTypeOf(LLVMGetOperand(operand, 0))) == 1);
            if is_link || LLVMIsAInstruction(operand).is_null() {
                continue;
            }
            let mut ty = LLVMTypeOf(operand);
            let signature = LLVMFunctionType(ty, &mut ty, 1, 0);
            let (constraints, length) = (CONSTRAINTS.as_ptr().cast(), CONSTRAINTS.len());
            let dialect = LLVMInlineAsmDialect::LLVMInlineAsmDialectATT;
            let code =
                LLVMGetInlineAsm(signature, c"".as_ptr(), 0, constraints, length, 0, 0, dialect, 0);
            let hidden = LLVMBuildCall2(builder, signature, code, &mut operand, 1, c"".as_ptr());
            LLVMSetOperand(call, index, hidden);
        }
    }
}

/// Whether this is `a + b < a`, `~a < b`, `a + 1 == 0` or `a == -1`.
///
/// # Safety
/// `instruction` is live.
unsafe fn tests_for_overflow(instruction: LLVMValueRef) -> bool {
    // SAFETY: live handles, each asked only what its kind can answer.
    unsafe {
        if LLVMIsAICmpInst(instruction).is_null() {
            return false;
        }
        let operands = |value| [0, 1].map(|index| LLVMGetOperand(value, index));
        let parts = |value, opcode: LLVMOpcode| {
            let is_one =
                !LLVMIsAInstruction(value).is_null() && LLVMGetInstructionOpcode(value) == opcode;
            is_one.then(|| operands(value))
        };
        let [left, right] = operands(instruction);
        let ty = LLVMTypeOf(left);
        if LLVMGetTypeKind(ty) != LLVMTypeKind::LLVMIntegerTypeKind {
            return false;
        }
        let (one, all_ones) = (LLVMConstInt(ty, 1, 0), LLVMConstAllOnes(ty));
        let wraps = |small, large| {
            parts(small, LLVMAdd).is_some_and(|terms| terms.contains(&large))
                || parts(small, LLVMXor).is_some_and(|terms| terms[1] == all_ones)
        };
        // A loop's counter is no sum, and its test is best left for the loop passes to read.
        let is_computed = |value| LLVMIsAPHINode(value).is_null();
        match LLVMGetICmpPredicate(instruction) {
            LLVMIntULT => wraps(left, right),
            LLVMIntUGT => wraps(right, left),
            LLVMIntEQ if right == all_ones => is_computed(left),
            LLVMIntEQ if LLVMIsNull(right) != 0 => {
                parts(left, LLVMAdd).is_some_and(|[a, b]| b == one && is_computed(a))
            }
            _ => false,
        }
    }
}
