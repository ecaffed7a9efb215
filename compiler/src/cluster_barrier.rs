//! Makes the cluster's barrier one of the block's, where that is enough.

use std::collections::BTreeMap;

use ptx::FunctionId;
use ptx::ir::{BarrierOp, Body, Instruction, Op};

fn half(instruction: &Instruction) -> Option<BarrierOp> {
    match instruction.op {
        Op::Barrier { op: op @ (BarrierOp::ClusterArrive | BarrierOp::ClusterWait), .. } => {
            Some(op)
        }
        _ => None,
    }
}

fn is_pair([first, second]: &[Instruction; 2]) -> bool {
    half(first) == Some(BarrierOp::ClusterArrive)
        && half(second) == Some(BarrierOp::ClusterWait)
        && first.guard == second.guard
}

/// Joins each arrival with its wait, if all have one straight after them. Otherwise all stay in
/// halves, as any of them may meet any other.
pub fn join_halves(bodies: &mut BTreeMap<FunctionId, Body>) {
    let halves = bodies.values().flat_map(Body::instructions).filter_map(half).count();
    let blocks = bodies.values().flat_map(|body| &body.blocks);
    let pairs = blocks.flat_map(|it| it.instructions.array_windows()).filter(|it| is_pair(it));
    if halves == 0 || halves != 2 * pairs.count() {
        return;
    }
    for block in bodies.values_mut().flat_map(|body| &mut body.blocks) {
        block.instructions.retain(|it| half(it) != Some(BarrierOp::ClusterArrive));
        for instruction in &mut block.instructions {
            if let Op::Barrier { op: op @ BarrierOp::ClusterWait, .. } = &mut instruction.op {
                *op = BarrierOp::Sync;
            }
        }
    }
}
