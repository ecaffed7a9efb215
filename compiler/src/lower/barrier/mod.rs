//! Barriers among the threads of a block.
//!
//! AMD has one barrier for each work-group. PTX's sixteen can share it as long as every thread
//! takes part, because then only one is in use at a time. The rest are [`counted`].

mod cluster;
mod counted;
mod object;

use ptx::ir::{BarrierOp, BarrierReduction, Operand};

use super::frame::Frame;
use super::warp::{self, Collective};
use super::{Context, Result};
use crate::llvm::{AtomicOp, Ir, Ordering, Scope, Value};

pub use counted::CountedBarriers;

/// A barrier instruction without its operands, which are its number, its threads (0 for all) and a
/// predicate.
#[derive(Clone, Copy, PartialEq)]
pub struct BlockBarrier {
    waits: bool,
    /// It gives the number of threads whose predicate holds.
    tallies: bool,
    is_counted: bool,
    /// It is the arrival at the cluster's barrier, or the wait.
    is_half: bool,
}

impl BlockBarrier {
    pub fn perform<'a>(self, context: &Context<'a>, operands: &[Value<'a>]) -> Value<'a> {
        let (ir, &[id, threads, predicate]) = (context.ir, operands) else {
            unreachable!("a barrier has three operands")
        };
        let tally = self.tallies.then(|| warp::ballot(predicate).apply("llvm.ctpop", &[]));
        match (&context.counted_barriers, tally) {
            (Some(counted), _) if self.is_half => {
                counted.cluster_half(self.waits);
                ir.u32(0)
            }
            (Some(counted), _) if self.is_counted => {
                counted.arrive(id, threads, tally.unwrap_or(ir.u32(0)), self.waits)
            }
            (_, Some(tally)) => sum_in_block(context, tally),
            (_, None) => {
                synchronise_block(ir);
                ir.u32(0)
            }
        }
    }
}

impl<'a> Frame<'a> {
    pub fn barrier(&self, op: BarrierOp, id: Operand, threads: Option<Operand>) -> Result {
        let ir = self.ir;
        let predicate = match op {
            BarrierOp::Reduce { op: BarrierReduction::And, predicate, .. } => {
                !self.read(predicate)?
            }
            BarrierOp::Reduce { predicate, .. } => self.read(predicate)?,
            _ => ir.bool(false),
        };
        let barrier = BlockBarrier {
            waits: !matches!(op, BarrierOp::Arrive | BarrierOp::ClusterArrive),
            is_half: cluster::is_half(op),
            tallies: matches!(op, BarrierOp::Reduce { .. }),
            is_counted: self.context.counted_barriers.as_ref().is_some_and(|it| it.include(id)),
        };
        let operands =
            [self.read(id)?, threads.map_or(Ok(ir.u32(0)), |it| self.read(it))?, predicate];
        let [tally, _] = self.converge(Collective::Barrier(barrier), &operands, ir.u32(u32::MAX));
        if let BarrierOp::Reduce { op, dst, .. } = op {
            let outcome = match op {
                BarrierReduction::Popc => tally,
                BarrierReduction::Or => tally.differs(0),
                BarrierReduction::And => tally.equals(0),
            };
            self.write(dst, outcome);
        }
        Ok(())
    }
}

pub fn synchronise_block(ir: &Ir) {
    ir.fence(Ordering::Release, Scope::WorkGroup);
    ir.intrinsic("llvm.amdgcn.s.barrier", &[], &[]);
    ir.fence(Ordering::Acquire, Scope::WorkGroup);
}

/// Synchronises the block, and adds up a number from each of its warps.
fn sum_in_block<'a>(context: &Context<'a>, of_warp: Value<'a>) -> Value<'a> {
    let (ir, counter) = (context.ir, context.symbols.barrier_counter());
    let leads_warp = warp::is_leader(ir);
    let update = |op, value| {
        ir.when(leads_warp, || counter.atomic(op, value, Ordering::Relaxed, Scope::WorkGroup));
        synchronise_block(ir);
    };
    // Any warp may have exited, so each one clears the counter.
    update(AtomicOp::LLVMAtomicRMWBinOpAnd, ir.u32(0));
    update(AtomicOp::LLVMAtomicRMWBinOpAdd, of_warp);
    let sum = counter.load(ir.int(32), 4).value();
    synchronise_block(ir);
    sum
}
