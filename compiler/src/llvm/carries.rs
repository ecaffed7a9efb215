//! Works around a wrong carry in LLVM 22.
//!
//! The AMDGPU back end folds `(x + y) + 0 + carry` into `x + y + carry` even where the carry out of
//! it is used, which then includes the overflow of `x + y`. Subtraction fares the same. The upper
//! word of a 64-bit product or sum is such an `x + y`, so ordinary code meets this.

use llvm_sys::LLVMIntPredicate::{LLVMIntEQ, LLVMIntUGT, LLVMIntULT};
use llvm_sys::LLVMOpcode::{self, LLVMAdd, LLVMXor};
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBuilderRef, LLVMValueRef};
use llvm_sys::{LLVMInlineAsmDialect, LLVMTypeKind};

use super::Ir;

/// The intrinsics whose code uses a carry out, by the start of their names.
const CARRYING: [&[u8]; 4] = [
    b"llvm.uadd.with.overflow.i",
    b"llvm.usub.with.overflow.i",
    b"llvm.uadd.sat.i64",
    b"llvm.usub.sat.i64",
];

/// Must follow the optimiser, which would undo it.
pub(super) fn protect(ir: &Ir) {
    let chain = |first: LLVMValueRef, next: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef| {
        let live = |value: LLVMValueRef| (!value.is_null()).then_some(value);
        // SAFETY: each value is live, and of the kind that `next` takes.
        std::iter::successors(live(first), move |&value| live(unsafe { next(value) }))
    };
    // SAFETY: live handles. Instructions are only added, each before the one being visited.
    unsafe {
        let builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(ir.module));
        for function in chain(LLVMGetFirstFunction(ir.module), LLVMGetNextFunction) {
            let mut block = LLVMGetFirstBasicBlock(function);
            while !block.is_null() {
                for instruction in chain(LLVMGetFirstInstruction(block), LLVMGetNextInstruction) {
                    if is_carrying(instruction) {
                        hide_operands(builder, instruction);
                    } else if tests_for_overflow(instruction) {
                        // This keeps the comparison from becoming one of those intrinsics.
                        LLVMPositionBuilderBefore(builder, instruction);
                        for index in 0..2 {
                            let operand = LLVMGetOperand(instruction, index);
                            if LLVMIsConstant(operand) == 0 {
                                let frozen = LLVMBuildFreeze(builder, operand, c"".as_ptr());
                                LLVMSetOperand(instruction, index, frozen);
                            }
                        }
                    }
                }
                block = LLVMGetNextBasicBlock(block);
            }
        }
        LLVMDisposeBuilder(builder);
    }
}

/// # Safety
/// `instruction` is live.
unsafe fn is_carrying(instruction: LLVMValueRef) -> bool {
    // SAFETY: a live call, whose callee's name comes with its length.
    unsafe {
        if LLVMIsAIntrinsicInst(instruction).is_null() {
            return false;
        }
        let mut length = 0;
        let name = LLVMGetValueName2(LLVMGetCalledValue(instruction), &mut length);
        let name = std::slice::from_raw_parts(name.cast::<u8>(), length);
        let width = || LLVMGetIntTypeWidth(LLVMTypeOf(LLVMGetOperand(instruction, 0)));
        CARRYING.iter().any(|start| name.starts_with(start)) && matches!(width(), 32 | 64)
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
        LLVMPositionBuilderBefore(builder, call);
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
