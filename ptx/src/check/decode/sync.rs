//! Barriers and operations among a warp's threads.

use super::{Arg, Decoder};
use crate::Type::*;
use crate::diagnostic::{Result, invalid};
use crate::ir::{
    BarrierOp, BarrierReduction, Op, Operand, Reduction, ShuffleMode, Value, VoteMode, WarpOp,
};

/// A `.u32` operand for which `allowed` holds if it is a constant.
fn bounded(argument: &Arg, rule: &str, allowed: fn(u64) -> bool) -> Result<Operand> {
    match argument.source(U32)? {
        Operand { value: Value::Immediate(value), .. } if !allowed(value) => {
            invalid(argument.span, rule)
        }
        operand => Ok(operand),
    }
}

impl Decoder<'_, '_> {
    pub(super) fn barrier(&mut self) -> Result<Op> {
        self.form.flag(".cta");
        let aligned = self.form.opcode == "bar" || self.form.flag(".aligned");
        let kinds = [
            (".sync", Some(BarrierOp::Sync)),
            (".arrive", Some(BarrierOp::Arrive)),
            (".red", None),
        ];
        let op = match self.form.one_of(&kinds)? {
            Some(op) => op,
            None => self.barrier_reduction()?,
        };
        let threads = if op == BarrierOp::Arrive {
            Some(self.last_operand()?)
        } else {
            self.optional_operand(1)
        };
        let threads = threads
            .map(|count| {
                bounded(count, "a thread count must be a multiple of 32", |count| count % 32 == 0)
            })
            .transpose()?;
        let id =
            bounded(&self.operands::<1>()?[0], "barriers are numbered from 0 to 15", |id| id < 16)?;
        Ok(Op::Barrier { op, aligned, id, threads })
    }

    /// Takes the first and last operands of `bar.red`.
    fn barrier_reduction(&mut self) -> Result<BarrierOp> {
        let (op, ty) = self.form.one_of(&[
            (".popc", (BarrierReduction::Popc, U32)),
            (".and", (BarrierReduction::And, Pred)),
            (".or", (BarrierReduction::Or, Pred)),
        ])?;
        self.form.ty(&[ty])?;
        let predicate = self.last_operand()?.source(Pred)?;
        Ok(BarrierOp::Reduce { op, dst: self.first_operand()?.dest(ty)?, predicate })
    }

    pub(super) fn warp(&mut self) -> Result<Op> {
        let has_members = match self.form.opcode {
            "activemask" => false,
            "shfl" | "vote" => self.form.flag(".sync"),
            _ => self.form.require(".sync").map(|()| true)?,
        };
        let members = if has_members { Some(self.last_operand()?.source(B32)?) } else { None };
        let op = match self.form.opcode {
            "bar" => self.operands::<0>().map(|_| WarpOp::Sync)?,
            "activemask" => {
                WarpOp::ActiveMask { dst: self.operands::<1>()?[0].dest(self.form.ty(&[B32])?)? }
            }
            "shfl" => self.shuffle()?,
            "vote" => self.vote()?,
            "match" => self.match_values()?,
            "redux" => self.reduce()?,
            _ => {
                let [d] = self.operands()?;
                let (lane, Some(elected)) = self.dest_pair(d, B32)? else {
                    return d.mismatch("`d|p`");
                };
                WarpOp::Elect { lane, elected }
            }
        };
        Ok(Op::Warp { op, members })
    }

    fn shuffle(&mut self) -> Result<WarpOp> {
        let mode = self.form.one_of(&[
            (".up", ShuffleMode::Up),
            (".down", ShuffleMode::Down),
            (".bfly", ShuffleMode::Butterfly),
            (".idx", ShuffleMode::Index),
        ])?;
        let ty = self.form.ty(&[B32])?;
        let [d, a, b, c] = self.operands()?;
        let (dst, in_range) = self.dest_pair(d, ty)?;
        Ok(WarpOp::Shuffle {
            mode,
            dst,
            in_range,
            a: a.source(ty)?,
            b: b.source(ty)?,
            c: c.source(ty)?,
        })
    }

    fn vote(&mut self) -> Result<WarpOp> {
        let (mode, ty) = self.form.one_of(&[
            (".all", (VoteMode::All, Pred)),
            (".any", (VoteMode::Any, Pred)),
            (".uni", (VoteMode::Uniform, Pred)),
            (".ballot", (VoteMode::Ballot, B32)),
        ])?;
        let [d, a] = self.operands()?;
        Ok(WarpOp::Vote { mode, dst: d.dest(self.form.ty(&[ty])?)?, a: a.source(Pred)? })
    }

    fn match_values(&mut self) -> Result<WarpOp> {
        let all = self.form.one_of(&[(".all", true), (".any", false)])?;
        let [d, a] = self.operands()?;
        let a = a.source(self.form.ty(&[B32, B64])?)?;
        if !all {
            return Ok(WarpOp::MatchAny { dst: d.dest(B32)?, a });
        }
        let (dst, all_equal) = self.dest_pair(d, B32)?;
        Ok(WarpOp::MatchAll { dst, all_equal, a })
    }

    fn reduce(&mut self) -> Result<WarpOp> {
        let op = self.form.one_of(&[
            (".add", Reduction::Add),
            (".min", Reduction::Min),
            (".max", Reduction::Max),
            (".and", Reduction::And),
            (".or", Reduction::Or),
            (".xor", Reduction::Xor),
        ])?;
        let is_logical = matches!(op, Reduction::And | Reduction::Or | Reduction::Xor);
        let ty = self.form.ty(if is_logical { &[B32] } else { &[U32, S32] })?;
        let [d, a] = self.operands()?;
        Ok(WarpOp::Reduce { op, dst: d.dest(ty)?, a: a.source(ty)? })
    }
}
