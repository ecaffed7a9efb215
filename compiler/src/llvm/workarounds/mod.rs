//! Keeps code away from the places where LLVM 22's back end computes wrong values. Each has a case
//! in `tests/conformance`, which shows whether a later LLVM still needs it.

mod carries;
mod extremes;
mod irreducible;

use llvm_sys::core::*;
use llvm_sys::prelude::LLVMValueRef;
use llvm_sys::target_machine::LLVMTargetMachineRef;
use llvm_sys::transforms::pass_builder::*;

use super::Ir;

/// Without this feature, the back end does not look for dot products in sums of products of bytes.
/// It takes any operator in such a sum for an addition, and cuts a 64-bit sum to 32 bits.
pub const FEATURES: &str = "-dot7-insts";

/// Must follow the optimiser, which would undo it.
///
/// # Safety
/// `machine` is live, and the caller holds no handle to an instruction.
pub unsafe fn apply(ir: &Ir, machine: LLVMTargetMachineRef) {
    let chain = |first: LLVMValueRef, next: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef| {
        let live = |value: LLVMValueRef| (!value.is_null()).then_some(value);
        // SAFETY: each value is live, and of the kind that `next` takes.
        std::iter::successors(live(first), move |&value| live(unsafe { next(value) }))
    };
    // SAFETY: live handles. During the walk, instructions are only added, before the one visited.
    unsafe {
        let builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(ir.module));
        for function in chain(LLVMGetFirstFunction(ir.module), LLVMGetNextFunction) {
            if irreducible::needs_passes(function) {
                let options = LLVMCreatePassBuilderOptions();
                let error = LLVMRunPassesOnFunction(
                    function,
                    irreducible::PASSES.as_ptr(),
                    machine,
                    options,
                );
                LLVMDisposePassBuilderOptions(options);
                assert!(error.is_null(), "LLVM lacks one of {:?}", irreducible::PASSES);
            }
            let mut block = LLVMGetFirstBasicBlock(function);
            while !block.is_null() {
                for instruction in chain(LLVMGetFirstInstruction(block), LLVMGetNextInstruction) {
                    LLVMPositionBuilderBefore(builder, instruction);
                    carries::protect(builder, instruction);
                    extremes::protect(ir, builder, instruction);
                }
                block = LLVMGetNextBasicBlock(block);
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
