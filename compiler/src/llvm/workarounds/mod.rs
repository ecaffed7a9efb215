//! Keeps code away from the places where LLVM 22's back end computes wrong values. Each has a case
//! in `tests/conformance`, which shows whether a later LLVM still needs it.

mod carries;
mod division;
mod extremes;
mod irreducible;
mod joins;

use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBuilderRef, LLVMValueRef};
use llvm_sys::target_machine::LLVMTargetMachineRef;
use llvm_sys::transforms::pass_builder::*;

use super::{Ir, chain};

/// Without this feature, the back end does not look for dot products in sums of products of bytes.
/// It takes any operator in such a sum for an addition, and cuts a 64-bit sum to 32 bits.
pub const FEATURES: &str = "-dot7-insts";

/// Must follow the optimiser, which would undo it.
///
/// # Safety
/// `machine` is live, and the caller holds no handle to an instruction.
pub unsafe fn apply(ir: &Ir, machine: LLVMTargetMachineRef) {
    // SAFETY: live handles. During the walk, things are only added, where it does not go.
    unsafe {
        let builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(ir.module));
        for function in chain(LLVMGetFirstFunction(ir.module), LLVMGetNextFunction) {
            if LLVMIsDeclaration(function) != 0 {
                continue;
            }
            if irreducible::needs_passes(function) {
                run_passes(function, irreducible::PASSES, machine);
            }
            run_passes(function, joins::PASSES, machine);
            let mut block = LLVMGetFirstBasicBlock(function);
            while !block.is_null() {
                for instruction in chain(LLVMGetFirstInstruction(block), LLVMGetNextInstruction) {
                    LLVMPositionBuilderBefore(builder, instruction);
                    carries::protect(builder, instruction);
                    division::protect(ir, builder, instruction);
                    extremes::protect(ir, builder, instruction);
                }
                let next = LLVMGetNextBasicBlock(block);
                joins::protect(ir, builder, block);
                block = next;
            }
        }
        LLVMDisposeBuilder(builder);
    }
}

/// The name of the intrinsic that `value` calls, or nothing.
///
/// # Safety
/// `value` is live, and its module outlives `'a`.
unsafe fn intrinsic_name<'a>(value: LLVMValueRef) -> &'a [u8] {
    // SAFETY: a live call, whose callee's name comes with its length.
    unsafe {
        if LLVMIsAIntrinsicInst(value).is_null() {
            return &[];
        }
        let mut length = 0;
        let name = LLVMGetValueName2(LLVMGetCalledValue(value), &mut length);
        std::slice::from_raw_parts(name.cast(), length)
    }
}

/// Calls an intrinsic that has no operand, or one of its result's type.
///
/// # Safety
/// `builder` and `operand` are live and belong to `ir`.
unsafe fn call_intrinsic(
    ir: &Ir,
    builder: LLVMBuilderRef,
    name: &str,
    mut operand: Option<LLVMValueRef>,
) -> LLVMValueRef {
    // SAFETY: live handles; the name and each list come with their lengths.
    unsafe {
        let (mut ty, count) = (operand.map(|it| LLVMTypeOf(it)), operand.iter().len());
        let id = LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len());
        let callee =
            LLVMGetIntrinsicDeclaration(ir.module, id, ty.as_mut_slice().as_mut_ptr(), count);
        let (ty, operands) = (LLVMGlobalGetValueType(callee), operand.as_mut_slice().as_mut_ptr());
        LLVMBuildCall2(builder, ty, callee, operands, count as u32, c"".as_ptr())
    }
}

/// # Safety
/// Both are live, and the caller holds no handle to an instruction.
unsafe fn run_passes(
    function: LLVMValueRef,
    passes: &std::ffi::CStr,
    machine: LLVMTargetMachineRef,
) {
    // SAFETY: the caller's promise, and a terminated string.
    unsafe {
        let options = LLVMCreatePassBuilderOptions();
        let error = LLVMRunPassesOnFunction(function, passes.as_ptr(), machine, options);
        LLVMDisposePassBuilderOptions(options);
        assert!(error.is_null(), "LLVM lacks one of {passes:?}");
    }
}
