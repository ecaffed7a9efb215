//! Operations among the threads of a warp. A warp is one wave32.
//!
//! A wave runs in lockstep, so the members of an operation need no gathering: those that reach it
//! are the ones that take part.

use ptx::ir::{Operand, Reduction, ShuffleMode, VoteMode, WarpOp};

use super::frame::Frame;
use super::{Result, bits};
use crate::llvm::{Ir, Ordering, Scope, Value};

pub const WARP_SIZE: u32 = 32;

pub fn lane(ir: &Ir) -> Value<'_> {
    ir.intrinsic("llvm.amdgcn.mbcnt.lo", &[], &[ir.u32(u32::MAX), ir.u32(0)])
}

/// A bit for each active lane in which `predicate` holds.
pub fn ballot(predicate: Value<'_>) -> Value<'_> {
    let ir = predicate.ir();
    ir.intrinsic("llvm.amdgcn.ballot", &[ir.int(WARP_SIZE)], &[predicate])
}

pub fn active_lanes(ir: &Ir) -> Value<'_> {
    ballot(ir.bool(true))
}

/// The 32-bit `value` that lane `source` holds. Each lane may name another source.
fn gather<'a>(value: Value<'a>, source: Value<'a>) -> Value<'a> {
    value.ir().intrinsic("llvm.amdgcn.ds.bpermute", &[], &[source << 2, value.to_bits()])
}

impl<'a> Frame<'a> {
    pub fn warp(&self, op: WarpOp, members: Option<Operand>) -> Result {
        let ir = self.ir;
        let named = members.map_or(Ok(ir.u32(u32::MAX)), |members| self.read(members))?;
        let present = || active_lanes(ir) & named;
        match op {
            WarpOp::Sync => {
                ir.fence(Ordering::Release, Scope::Wave);
                ir.intrinsic("llvm.amdgcn.wave.barrier", &[], &[]);
                ir.fence(Ordering::Acquire, Scope::Wave);
            }
            WarpOp::ActiveMask { dst } => self.write(dst, active_lanes(ir)),
            WarpOp::Shuffle { mode, dst, in_range, a, b, c } => {
                let (source, valid) = shuffle_source(mode, self.read(b)?, self.read(c)?);
                self.write(dst, gather(self.read(a)?, source));
                if let Some(in_range) = in_range {
                    self.write(in_range, valid);
                }
            }
            WarpOp::Vote { mode, dst, a } => {
                let vote = self.read(a)?;
                let (ayes, noes) = (|| ballot(vote) & named, || ballot(!vote) & named);
                let outcome = match mode {
                    VoteMode::Ballot => ayes(),
                    VoteMode::Any => ayes().differs(0),
                    VoteMode::All => noes().equals(0),
                    VoteMode::Uniform => ayes().equals(0) | noes().equals(0),
                };
                self.write(dst, outcome);
            }
            WarpOp::MatchAny { dst, a } => self.write(dst, lanes_matching(self.read(a)?) & named),
            WarpOp::MatchAll { dst, all_equal, a } => {
                let present = present();
                let agreed = (lanes_matching(self.read(a)?) & named).equals(present);
                self.write(dst, agreed.select(present, 0));
                if let Some(all_equal) = all_equal {
                    self.write(all_equal, agreed);
                }
            }
            WarpOp::Reduce { op, dst, a } => {
                self.write(dst, reduce(op, a.ty.is_signed(), self.read(a)?, present()));
            }
            WarpOp::Elect { lane: leader_lane, elected } => {
                let leader = bits::trailing_zeros(present());
                self.write(leader_lane, leader);
                self.write(elected, leader.equals(lane(ir)));
            }
        }
        Ok(())
    }
}

/// The lane that a shuffle reads, and whether it was in range. Out of range, a lane reads itself.
fn shuffle_source<'a>(mode: ShuffleMode, b: Value<'a>, c: Value<'a>) -> (Value<'a>, Value<'a>) {
    let (lane, b, segment_mask) = (lane(b.ir()), b & 31, (c >> 8) & 31);
    let segment = lane & segment_mask;
    let limit = segment | (c & 31 & !segment_mask);
    let source = match mode {
        ShuffleMode::Up => lane - b,
        ShuffleMode::Down => lane + b,
        ShuffleMode::Butterfly => lane ^ b,
        ShuffleMode::Index => segment | (b & !segment_mask),
    };
    let valid = match mode {
        ShuffleMode::Up => lane.at_least(limit + b),
        _ => limit.at_least(source),
    };
    (valid.select(source, lane), valid)
}

/// Folds every active lane's `value` into `initial`. All lanes go round together, so none of them
/// leaves the loop while another still needs its value.
fn fold_lanes<'a>(
    value: Value<'a>,
    initial: Value<'a>,
    step: impl FnOnce(Value<'a>, Value<'a>, Value<'a>) -> Value<'a>,
) -> Value<'a> {
    let ir = value.ir();
    let [_, folded] = ir.repeat([active_lanes(ir), initial], |[pending, so_far]| {
        let theirs = value.apply("llvm.amdgcn.readlane", &[bits::trailing_zeros(pending)]);
        let (their_bit, rest) = (pending & -pending, pending & (pending - 1));
        ([rest, step(so_far, their_bit, theirs)], rest.differs(0))
    });
    folded
}

fn lanes_matching(value: Value<'_>) -> Value<'_> {
    fold_lanes(value, value.ir().u32(0), |lanes, their_bit, theirs| {
        lanes | theirs.equals(value).select(their_bit, 0)
    })
}

/// `redux`
fn reduce<'a>(op: Reduction, signed: bool, value: Value<'a>, members: Value<'a>) -> Value<'a> {
    let ir = value.ir();
    let combine = |a: Value<'a>, b| match op {
        Reduction::Add => a + b,
        Reduction::Min => a.min(b, signed),
        Reduction::Max => a.max(b, signed),
        Reduction::And => a & b,
        Reduction::Or => a | b,
        Reduction::Xor => a ^ b,
    };
    let butterfly = || {
        let exchange = |sum, distance| combine(sum, gather(sum, lane(ir) ^ distance));
        [1, 2, 4, 8, 16].into_iter().fold(value, exchange)
    };
    let one_by_one = || {
        let others = members & !(ir.u32(1) << lane(ir));
        fold_lanes(value, value, |so_far, their_bit, theirs| {
            so_far.or_when((others & their_bit).differs(0), combine(so_far, theirs))
        })
    };
    let whole_warp = ballot(members.equals(-1)).equals(-1);
    ir.choose(whole_warp, butterfly, one_by_one)
}
