//! `mbarrier`, and the copies that signal one.

use super::memory::address;
use super::{Decoder, Width};
use crate::Space;
use crate::Type::*;
use crate::diagnostic::Result;
use crate::ir::{BulkCopy, MbarrierOp, Op, Operand, Phase, Value};

/// A launch without clusters has one block in each, so a cluster's shared memory is the block's.
const SHARED: &[&str] = &[".shared", ".shared::cta", ".shared::cluster"];
const OWN_SHARED: &[&str] = &[".shared", ".shared::cta"];
const ONE: Operand = Operand { ty: U32, value: Value::Immediate(1) };

impl Decoder<'_, '_> {
    pub(super) fn mbarrier(&mut self) -> Result<Op> {
        if self.form.flag(".pending_count") {
            self.form.ty(&[B64])?;
            let [d, state] = self.operands()?;
            return Ok(Op::PendingArrivals { dst: d.dest(U32)?, state: state.source(B64)? });
        }
        type Rest<'s, 'a> = fn(&mut Decoder<'s, 'a>) -> Result<MbarrierOp>;
        let rest = self.form.one_of::<Rest>(&[
            (".init", |it| Ok(MbarrierOp::Init { count: it.last_operand()?.source(U32)? })),
            (".inval", |_| Ok(MbarrierOp::Invalidate)),
            (".arrive", |it| it.arrival(false)),
            (".arrive_drop", |it| it.arrival(true)),
            (".test_wait", |it| it.phase_test(false)),
            (".try_wait", |it| it.phase_test(true)),
            (".expect_tx", |it| it.transactions().map(|bytes| MbarrierOp::Expect { bytes })),
            (".complete_tx", |it| it.transactions().map(|bytes| MbarrierOp::Complete { bytes })),
        ])?;
        let op = rest(self)?;
        let is_local = matches!(
            op,
            MbarrierOp::Init { .. } | MbarrierOp::Invalidate | MbarrierOp::Test { .. }
        );
        self.on_mbarrier(op, if is_local { OWN_SHARED } else { SHARED })
    }

    /// Takes the space, the type and the one operand that is left.
    fn on_mbarrier(&mut self, op: MbarrierOp, spaces: &[&str]) -> Result<Op> {
        let named = if self.form.any(spaces) { Space::Shared } else { Space::Generic };
        self.form.ty(&[B64])?;
        let (address, space) = address(&self.operands::<1>()?[0], named)?;
        if !matches!(space, Space::Shared | Space::Generic) {
            return self.form.invalid("needs an address in shared memory");
        }
        Ok(Op::Mbarrier { op, address })
    }

    /// Every scope is the block, and the stronger ordering serves for the weaker.
    fn mbarrier_ordering(&mut self, orderings: &[&str]) -> Result<()> {
        if self.form.any(orderings) != self.form.any(&[".cta", ".cluster"]) {
            return self.form.invalid("must name both an ordering and a scope, or neither");
        }
        Ok(())
    }

    fn transactions(&mut self) -> Result<Operand> {
        self.mbarrier_ordering(&[".relaxed"])?;
        self.last_operand()?.source(U32)
    }

    fn arrival(&mut self, drops: bool) -> Result<MbarrierOp> {
        self.mbarrier_ordering(&[".release", ".relaxed"])?;
        let (count, bytes) = if self.form.flag(".expect_tx") {
            (ONE, Some(self.last_operand()?.source(U32)?))
        } else if self.form.flag(".noComplete") {
            (self.last_operand()?.source(U32)?, None)
        } else {
            (self.optional_operand(2).map_or(Ok(ONE), |count| count.source(U32))?, None)
        };
        let state = self.first_operand()?;
        let state = self.dest_or_sink(state, B64, Width::Exact)?;
        Ok(MbarrierOp::Arrive { state, count, bytes, drops })
    }

    fn phase_test(&mut self, may_suspend: bool) -> Result<MbarrierOp> {
        self.mbarrier_ordering(&[".acquire", ".relaxed"])?;
        if may_suspend && let Some(time_hint) = self.optional_operand(3) {
            time_hint.source(U32)?;
        }
        let phase = self.last_operand()?;
        let phase = match self.form.flag(".parity") {
            true => Phase::Parity(phase.source(U32)?),
            false => Phase::State(phase.source(B64)?),
        };
        Ok(MbarrierOp::Test { dst: self.first_operand()?.dest(Pred)?, phase })
    }

    /// `cp.async.mbarrier.arrive`
    pub(super) fn arrival_after_copies(&mut self) -> Result<Op> {
        self.form.require(".arrive")?;
        let op = MbarrierOp::ArriveAfterCopies { counted: self.form.flag(".noinc") };
        self.on_mbarrier(op, OWN_SHARED)
    }

    /// `cp.async.bulk`, without a tensor map.
    pub(super) fn bulk_copy(&mut self) -> Result<Op> {
        if self.form.has(".commit_group") || self.form.has(".wait_group") {
            if self.form.has(".wait_group") {
                self.form.flag(".read");
            }
            return self.async_group();
        }
        let mask =
            self.form.flag(".cp_mask").then(|| self.last_operand()?.source(B16)).transpose()?;
        self.cache_policy()?;
        if self.form.flag(".prefetch") {
            [".L2", ".global"].into_iter().try_for_each(|name| self.form.require(name))?;
            let [from, bytes] = self.operands()?;
            return address(from, Space::Global).and(bytes.source(U32)).map(|_| Op::Hint);
        }
        let spaces =
            [(".global", Space::Global), (SHARED[1], Space::Shared), (SHARED[2], Space::Shared)];
        let (to_space, from_space) = (self.form.one_of(&spaces)?, self.form.one_of(&spaces[..2])?);
        let mbarrier = match (to_space, from_space) {
            (Space::Global, Space::Global) => {
                return self.form.invalid("needs a side in shared memory");
            }
            (Space::Global, _) => self.form.require(".bulk_group").map(|()| None)?,
            _ if mask.is_some() => {
                return self.form.invalid("can mask only a copy to global memory");
            }
            _ => {
                self.form.require(".mbarrier::complete_tx::bytes")?;
                Some(address(self.last_operand()?, Space::Shared)?.0)
            }
        };
        let [to, from, bytes] = self.operands()?;
        let (to, from) = (address(to, to_space)?, address(from, from_space)?);
        Ok(Op::BulkCopy(Box::new(BulkCopy { to, from, bytes: bytes.source(U32)?, mask, mbarrier })))
    }
}
