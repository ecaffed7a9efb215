//! Loops that only a fault can end. It may come in another wave, so they have to poll. Some show
//! as such only once they are optimised.

use std::collections::HashSet;

use super::flow::{Calls, Flow};
use super::{POLL, WAITING_POLL};
use crate::divergence::reverse_postorder;
use crate::llvm::{Function, Opcode};

/// Only a thread's last and outermost loop gets one.
pub fn add_polls(function: Function) {
    if function.blocks().is_empty() {
        return;
    }
    let flow = Flow::of(function);
    let returns = flow.leading_to(|block| flow.ends_with(block, Opcode::LLVMRet));
    if !returns.contains(&false) {
        return;
    }
    let (repeating, polls) = (flow.repeating(), Calls::from(function).leading_to(WAITING_POLL));
    let (has_poll, mut is_covered) = (flow.having(&polls), HashSet::<usize>::new());
    // In this order, the first block of each loop is its header.
    for header in reverse_postorder(&flow.successors) {
        if repeating[header] && !returns[header] && !is_covered.contains(&header) {
            let (onward, comes_back) = (flow.onward(header), flow.leading_to(|it| it == header));
            let (inside, after): (Vec<usize>, Vec<usize>) =
                onward.iter().partition(|&&it| comes_back[it]);
            if !after.iter().any(|&it| repeating[it]) && !has_poll[header] {
                flow.blocks[header].build_at_start();
                function.ir().declaration(POLL).call(&[]);
            }
            is_covered.extend(inside);
        }
    }
}
