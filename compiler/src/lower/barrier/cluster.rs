//! The barrier of a cluster of one block, where its arrival and its wait are apart.
//!
//! Each warp counts its arrivals in a word of shared memory. None may arrive again before the
//! barrier completes, so a warp that is still awaited is exactly one arrival behind.

use ptx::ir::{BarrierOp, Op};

use super::counted::MAX_WARPS;
use crate::llvm::AtomicOp::LLVMAtomicRMWBinOpXchg;
use crate::llvm::{Ir, Ordering, Scope, Value};
use crate::lower::special;
use crate::lower::warp::{self, WARP_SIZE};
use crate::unit::Unit;

const ARRIVAL: u32 = 2;
/// The count of a warp that has ended. It is odd, and so never one arrival behind.
const ENDED: u32 = 1;

pub struct ClusterBarrier<'a> {
    counts: Value<'a>,
}

pub fn is_half(op: BarrierOp) -> bool {
    matches!(op, BarrierOp::ClusterArrive | BarrierOp::ClusterWait)
}

impl<'a> ClusterBarrier<'a> {
    pub fn of(ir: &'a Ir, unit: &Unit) -> Option<Self> {
        unit.has(|op| matches!(*op, Op::Barrier { op, .. } if is_half(op))).then(|| Self {
            counts: ir.static_shared("zluda.cluster_barrier", (4 * MAX_WARPS).into(), 4),
        })
    }

    /// For one thread, at the start of the kernel.
    pub fn reset(&self) {
        self.counts.store(self.counts.ir().int(32).vector(MAX_WARPS).constant(0), 4);
    }

    /// For one thread of a warp that ends.
    pub fn leave(&self) {
        self.set_own_count(self.counts.ir().u32(ENDED));
    }

    pub fn arrive(&self) {
        let ir = self.counts.ir();
        ir.fence(Ordering::Release, Scope::WorkGroup);
        ir.when(warp::is_leader(ir), || self.set_own_count(self.count(own_warp(ir)) + ARRIVAL));
    }

    pub fn wait(&self, nap: impl Fn()) {
        let ir = self.counts.ir();
        let warps = (special::threads_in_block(ir) + (WARP_SIZE - 1)) / WARP_SIZE;
        let behind = self.count(own_warp(ir)) - ARRIVAL;
        ir.repeat([ir.u32(0)], |[warp]| {
            let is_awaited = self.count(warp).equals(behind);
            ir.when(is_awaited, &nap);
            let next = is_awaited.select(warp, warp + 1);
            ([next], next.below(warps))
        });
        ir.fence(Ordering::Acquire, Scope::WorkGroup);
    }

    fn count(&self, warp: Value<'a>) -> Value<'a> {
        let count = self.counts.advance(warp * 4).load(warp.ir().int(32), 4);
        let count = count.atomic(Ordering::Relaxed, Scope::WorkGroup).value();
        count.apply("llvm.amdgcn.readfirstlane", &[])
    }

    fn set_own_count(&self, count: Value<'a>) {
        let place = self.counts.advance(own_warp(count.ir()) * 4);
        place.atomic(LLVMAtomicRMWBinOpXchg, count, Ordering::Release, Scope::WorkGroup);
    }
}

fn own_warp(ir: &Ir) -> Value<'_> {
    special::thread_in_block(ir) / WARP_SIZE
}
