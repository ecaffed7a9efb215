//! The barrier and the work stealing of clusters, each of which is one block here.

use super::memory::address;
use super::{Decoder, Width};
use crate::Space;
use crate::Type::*;
use crate::diagnostic::Result;
use crate::ir::{BarrierOp, MbarrierOp, Op, Operand, Value};

/// The number after those of a block's own barriers.
const BARRIER: Operand = Operand { ty: U32, value: Value::Immediate(16) };
const RESPONSE_BYTES: Operand = Operand { ty: U32, value: Value::Immediate(16) };

impl Decoder<'_, '_> {
    pub(super) fn cluster_barrier(&mut self) -> Result<Op> {
        let waits = self.form.one_of(&[(".wait", true), (".arrive", false)])?;
        self.form.any(if waits { &[".acquire"] } else { &[".release", ".relaxed"] });
        let aligned = self.form.flag(".aligned");
        self.operands::<0>()?;
        let op = if waits { BarrierOp::ClusterWait } else { BarrierOp::ClusterArrive };
        Ok(Op::Barrier { op, aligned, id: BARRIER, threads: None })
    }

    /// A request to take over a block that has not started may fail, and here each one does.
    pub(super) fn launch_control(&mut self) -> Result<Op> {
        match self.form.one_of(&[(".try_cancel", true), (".query_cancel", false)])? {
            true => self.failed_request(),
            false => self.query_of_failure(),
        }
    }

    fn failed_request(&mut self) -> Result<Op> {
        self.form.any(&[".shared::cta"]);
        self.form.any(&[".multicast::cluster::all"]);
        [".async", ".mbarrier::complete_tx::bytes", ".b128"]
            .into_iter()
            .try_for_each(|name| self.form.require(name))?;
        let [response, object] = self.operands()?;
        // The low bits of a generic address are the shared one.
        let (response, space) = address(response, Space::Shared)?;
        self.context.earlier.push(Op::ZeroFill { space, address: response, size: RESPONSE_BYTES });
        let op = MbarrierOp::Complete { bytes: RESPONSE_BYTES };
        Ok(Op::Mbarrier { op, address: address(object, Space::Shared)?.0 })
    }

    fn query_of_failure(&mut self) -> Result<Op> {
        let (ty, count) = self.form.one_of(&[
            (".is_canceled", (Pred, 1)),
            (".get_first_ctaid", (B32, 4)),
            (".get_first_ctaid::x", (B32, 1)),
            (".get_first_ctaid::y", (B32, 1)),
            (".get_first_ctaid::z", (B32, 1)),
        ])?;
        self.form.ty(&[ty])?;
        self.form.ty(&[B128])?;
        let [d, response] = self.operands()?;
        response.source(B128)?;
        let zero = Operand { ty, value: Value::Immediate(0) };
        if count == 1 {
            return Ok(Op::Move { dst: d.dest(ty)?, a: zero });
        }
        self.form.require(".v4")?;
        let dst = self.dests(d.elements(count)?, ty, Width::Exact)?;
        Ok(Op::MoveVector { dst, a: vec![zero; count] })
    }
}
