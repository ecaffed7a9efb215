//! A function's blocks as a graph, with a depth-first search of it.

use std::collections::HashMap;

use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};

/// The blocks, and for each one the numbers of its successors.
///
/// # Safety
/// `function` is live.
pub unsafe fn blocks(function: LLVMValueRef) -> (Vec<LLVMBasicBlockRef>, Vec<Vec<usize>>) {
    // SAFETY: live handles. The list has room for every block, and each block has a terminator.
    unsafe {
        let mut blocks = vec![std::ptr::null_mut(); LLVMCountBasicBlocks(function) as usize];
        LLVMGetBasicBlocks(function, blocks.as_mut_ptr());
        let numbers: HashMap<_, _> = blocks.iter().copied().zip(0..).collect();
        let targets = |&block| {
            let end = LLVMGetBasicBlockTerminator(block);
            (0..LLVMGetNumSuccessors(end)).map(|n| numbers[&LLVMGetSuccessor(end, n)]).collect()
        };
        let successors = blocks.iter().map(targets).collect();
        (blocks, successors)
    }
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub from: usize,
    /// It leads to a block on the search's own path.
    pub goes_back: bool,
    /// How much of that path the search has kept since the previous edge to the same block.
    pub shared_depth: usize,
}

/// For each block, the edges into it, in the order in which a search from block 0 meets them.
pub fn search(successors: &[Vec<usize>]) -> Vec<Vec<Edge>> {
    let count = successors.len();
    let mut edges: Vec<Vec<Edge>> = vec![Vec::new(); count];
    let (mut open, mut last_met) = (vec![false; count], vec![0; count]);
    // Each block on the path, with the time at which it was entered.
    let mut path = Vec::from_iter(successors.first().map(|targets| (0, 0, targets.iter())));
    let mut time = 0;
    while let Some((from, _, targets)) = path.last_mut() {
        let from = *from;
        open[from] = true;
        let Some(&to) = targets.next() else {
            open[from] = false;
            path.pop();
            continue;
        };
        time += 1;
        let previous = std::mem::replace(&mut last_met[to], time);
        let shared_depth = path.partition_point(|&(_, entered, _)| entered < previous);
        if edges[to].is_empty() && to != 0 {
            path.push((to, time, successors[to].iter()));
        }
        edges[to].push(Edge { from, goes_back: open[to], shared_depth });
    }
    edges
}
