//! Barriers among the threads of a block.
//!
//! AMD has one barrier for each work-group. PTX's sixteen can share it as long as every thread
//! takes part, because then only one is in use at a time.

use ptx::ir::{BarrierOp, BarrierReduction, Operand};

use super::frame::Frame;
use super::{Result, bits, unsupported, warp};
use crate::llvm::{AtomicOp, Ordering, Scope, Value};

impl<'a> Frame<'a> {
    pub fn barrier(&self, op: BarrierOp, threads: Option<Operand>) -> Result {
        match (op, threads) {
            (BarrierOp::Arrive, _) | (_, Some(_)) => {
                return unsupported("a barrier with a thread count");
            }
            (BarrierOp::Sync, None) => self.synchronise_block(),
            (BarrierOp::Reduce { op, dst, predicate }, None) => {
                let predicate = self.read(predicate)?;
                let outcome = match op {
                    BarrierReduction::Popc => self.count_in_block(predicate),
                    BarrierReduction::Or => self.count_in_block(predicate).differs(0),
                    BarrierReduction::And => self.count_in_block(!predicate).equals(0),
                };
                self.write(dst, outcome);
            }
        }
        Ok(())
    }

    fn synchronise_block(&self) {
        self.ir.fence(Ordering::Release, Scope::WorkGroup);
        self.ir.intrinsic("llvm.amdgcn.s.barrier", &[], &[]);
        self.ir.fence(Ordering::Acquire, Scope::WorkGroup);
    }

    /// Synchronises the block, and counts its threads for which `predicate` holds.
    fn count_in_block(&self, predicate: Value<'a>) -> Value<'a> {
        let (ir, counter) = (self.ir, self.context.symbols.barrier_counter());
        let in_warp = warp::ballot(predicate).apply("llvm.ctpop", &[]);
        let leads_warp = bits::trailing_zeros(warp::active_lanes(ir)).equals(warp::lane(ir));
        let update = |op, value| {
            ir.when(leads_warp, || counter.atomic(op, value, Ordering::Relaxed, Scope::WorkGroup));
            self.synchronise_block();
        };
        // Any warp may have exited, so each one clears the counter.
        update(AtomicOp::LLVMAtomicRMWBinOpAnd, ir.u32(0));
        update(AtomicOp::LLVMAtomicRMWBinOpAdd, in_warp);
        let count = counter.load(ir.int(32), 4).value();
        self.synchronise_block();
        count
    }
}
