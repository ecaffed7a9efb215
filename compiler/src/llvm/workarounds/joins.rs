//! Values that come together after a divergent branch.
//!
//! While it structures branches, the back end moves a free instruction, such as a cast, out of an
//! `else` block and rewires the phis that follow. Outside a plain diamond, that can give some
//! threads another path's value. It looks only one block ahead, so an empty block hides the phis.

use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMBuilderRef};

use super::{Ir, call_intrinsic};

/// Written as for `opt -passes`. The back end runs these too, and they add such blocks.
pub const PASSES: &std::ffi::CStr = c"lower-switch,loop-simplify";

/// # Safety
/// Both are live and belong to `ir`.
pub unsafe fn protect(ir: &Ir, builder: LLVMBuilderRef, block: LLVMBasicBlockRef) {
    // SAFETY: live handles, and each block has a terminator.
    unsafe {
        let (function, end) = (LLVMGetBasicBlockParent(block), LLVMGetBasicBlockTerminator(block));
        if LLVMGetNumSuccessors(end) != 1 || block == LLVMGetEntryBasicBlock(function) {
            return;
        }
        let join = LLVMGetSuccessor(end, 0);
        if LLVMIsAPHINode(LLVMGetFirstInstruction(join)).is_null() {
            return;
        }
        let spacer = LLVMInsertBasicBlockInContext(ir.context, join, c"".as_ptr());
        // The first also renames the block in its successor's phis, for which there is no other
        // call. The second, on a block with no successor yet, restores only the branches to it.
        let (old, new) = (LLVMBasicBlockAsValue(block), LLVMBasicBlockAsValue(spacer));
        LLVMReplaceAllUsesWith(old, new);
        LLVMReplaceAllUsesWith(new, old);
        LLVMSetSuccessor(end, 0, spacer);
        LLVMMoveBasicBlockAfter(spacer, block);
        // Neither makes a machine instruction. One keeps the block from being dropped as empty, and
        // the other from being merged with the one before.
        LLVMPositionBuilderAtEnd(builder, spacer);
        call_intrinsic(ir, builder, "llvm.amdgcn.wave.barrier", None);
        LLVMBlockAddress(function, spacer);
        LLVMBuildBr(builder, join);
    }
}
