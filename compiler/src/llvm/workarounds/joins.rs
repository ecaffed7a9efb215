//! Values that come together from more than two blocks.
//!
//! While it structures divergent branches, the back end moves a free instruction, such as a cast,
//! out of an `else` block and rewires the phis that follow. That is sound only if two paths meet
//! there; otherwise some threads get another path's value. So paths are joined two at a time.

use std::collections::HashMap;

use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMBuilderRef, LLVMValueRef};

use super::flow::{self, Edge};
use super::{Ir, call_intrinsic};

/// An edge into a block, with the value that it brings to each of the block's phis.
struct Path {
    from: LLVMBasicBlockRef,
    values: Vec<LLVMValueRef>,
}

/// # Safety
/// Both are live and belong to `ir`. The function has no switch, and the caller holds no handle to
/// an instruction.
pub unsafe fn pair_up(ir: &Ir, builder: LLVMBuilderRef, function: LLVMValueRef) {
    // SAFETY: the caller's promise. Each join changes only the edges into its own block.
    unsafe {
        let (blocks, successors) = flow::blocks(function);
        for (&block, edges) in blocks.iter().zip(flow::search(&successors)) {
            let phi = |value: LLVMValueRef| (!LLVMIsAPHINode(value).is_null()).then_some(value);
            let first = phi(LLVMGetFirstInstruction(block));
            let phis =
                Vec::from_iter(std::iter::successors(first, |&it| phi(LLVMGetNextInstruction(it))));
            // A block that the search did not reach has edges too.
            let is_whole = |&phi| LLVMCountIncoming(phi) as usize == edges.len();
            if edges.len() > 2 && phis.first().is_some_and(is_whole) {
                Join { ir, builder, block, phis }.rebuild(&blocks, edges);
            }
        }
    }
}

/// Every handle is live, and belongs to `ir`.
struct Join<'a> {
    ir: &'a Ir,
    builder: LLVMBuilderRef,
    block: LLVMBasicBlockRef,
    phis: Vec<LLVMValueRef>,
}

impl Join<'_> {
    fn rebuild(&self, blocks: &[LLVMBasicBlockRef], edges: Vec<Edge>) {
        let mut brought: HashMap<_, Vec<_>> = HashMap::new();
        for &phi in &self.phis {
            // SAFETY: a live phi, and indices below its count.
            unsafe {
                for index in 0..LLVMCountIncoming(phi) {
                    let from = brought.entry(LLVMGetIncomingBlock(phi, index)).or_default();
                    from.push(LLVMGetIncomingValue(phi, index));
                }
            }
        }
        // A loop's entries and its ways back must stay apart.
        let (back, forward): (Vec<_>, Vec<_>) = edges.into_iter().partition(|edge| edge.goes_back);
        let most = if back.is_empty() { 2 } else { 1 };
        let paths = [forward, back].map(|edges| {
            let path = |edge: &Edge| {
                let from = blocks[edge.from];
                (edge.shared_depth, Path { from, values: brought[&from].clone() })
            };
            self.reduce(edges.iter().map(path), most)
        });
        let paths = Vec::from_iter(paths.into_iter().flatten());
        // SAFETY: live handles. All the new phis exist before the first old one goes, since one can
        // be another's operand.
        unsafe {
            LLVMPositionBuilderBefore(self.builder, self.phis[0]);
            let new = Vec::from_iter((0..self.phis.len()).map(|index| self.phi(index, &paths)));
            for (&old, new) in self.phis.iter().zip(new) {
                LLVMReplaceAllUsesWith(old, new);
                LLVMInstructionEraseFromParent(old);
            }
        }
    }

    /// Joins paths until at most `most` are left, beginning with those that parted last. Each
    /// comes with the depth at which it parted from the one before.
    fn reduce(&self, paths: impl Iterator<Item = (usize, Path)>, most: usize) -> Vec<Path> {
        let mut stack: Vec<(usize, Path)> = Vec::new();
        let join_last_two = |stack: &mut Vec<(usize, Path)>| {
            if let (Some((_, second)), Some((depth, first))) = (stack.pop(), stack.pop()) {
                stack.push((depth, self.join([first, second])));
            }
        };
        for (depth, path) in paths {
            while stack.len() > 1 && stack[stack.len() - 1].0 >= depth {
                join_last_two(&mut stack);
            }
            stack.push((depth, path));
        }
        while stack.len() > most {
            join_last_two(&mut stack);
        }
        stack.into_iter().map(|(_, path)| path).collect()
    }

    fn join(&self, paths: [Path; 2]) -> Path {
        // SAFETY: live handles. The edges that move are branches, whose operands include their targets.
        unsafe {
            let from = LLVMInsertBasicBlockInContext(self.ir.context, self.block, c"".as_ptr());
            for end in paths.iter().map(|path| LLVMGetBasicBlockTerminator(path.from)) {
                let leads_here = |&index: &u32| LLVMGetSuccessor(end, index) == self.block;
                let index = (0..LLVMGetNumSuccessors(end)).find(leads_here).expect("an edge");
                LLVMSetSuccessor(end, index, from);
            }
            LLVMPositionBuilderAtEnd(self.builder, from);
            let value = |index: usize| match paths.each_ref().map(|path| path.values[index]) {
                [first, second] if first == second => first,
                _ => self.phi(index, &paths),
            };
            let values = (0..self.phis.len()).map(value).collect();
            // It is no machine instruction, but it keeps the block from being folded away.
            call_intrinsic(self.ir, self.builder, "llvm.amdgcn.wave.barrier", None);
            LLVMBuildBr(self.builder, self.block);
            Path { from, values }
        }
    }

    fn phi(&self, index: usize, paths: &[Path]) -> LLVMValueRef {
        // SAFETY: live handles, and one value of the phi's type with each block.
        unsafe {
            let phi = LLVMBuildPhi(self.builder, LLVMTypeOf(self.phis[index]), c"".as_ptr());
            for path in paths {
                LLVMAddIncoming(phi, &mut { path.values[index] }, &mut { path.from }, 1);
            }
            phi
        }
    }
}
