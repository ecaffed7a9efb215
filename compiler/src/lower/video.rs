//! The video instructions. Each lane is computed in integers wide enough not to overflow.

use ptx::ir::{Field, MadVariant, Video, VideoCombine, VideoLane, VideoOp};

use super::Result;
use super::compare::int_predicate;
use super::convert::clamp;
use super::frame::Frame;
use crate::llvm::Value;

/// The manual's width for an intermediate result, which only a left shift can exceed.
const INTERMEDIATE_BITS: u32 = 34;

impl Frame<'_> {
    pub fn video(&self, video: &Video) -> Result {
        let &Video { op, saturate, combine, dst, .. } = video;
        let (a, b, c) = (self.read(video.a)?, self.read(video.b)?, self.read(video.c)?);
        let signed = dst.ty.is_signed();
        let is_scalar = video.lanes.len() == 1;
        let width = match op {
            VideoOp::Mad { .. } => 128,
            _ if is_scalar => 64,
            _ => 32,
        };
        let extract = |Field { position, bits }, signed| {
            let word = if position < 32 { a } else { b };
            (word >> u32::from(position % 32)).to_unsigned(bits.into()).resize(width, signed)
        };
        let step = |so_far, lane: &VideoLane| {
            let a = extract(lane.a, video.a.ty.is_signed());
            let b = extract(lane.b, video.b.ty.is_signed());
            let mut result = compute(op, a, b, c, signed);
            let (position, bits) = (u32::from(lane.result.position), lane.result.bits.into());
            if saturate {
                result = clamp(result, true, bits, signed).resize(width, signed);
            }
            let wide = Value::resize(so_far, width, signed);
            let combined = match combine {
                VideoCombine::Add => wide + result,
                VideoCombine::Min => wide.min(result, true),
                VideoCombine::Max => wide.max(result, true),
                VideoCombine::Merge => {
                    let mask = u32::MAX >> (32 - bits) << position;
                    (wide & !mask) | ((result << position) & mask)
                }
            };
            combined.to_unsigned(32)
        };
        self.write(dst, video.lanes.iter().fold(c, step));
        Ok(())
    }
}

fn compute<'a>(op: VideoOp, a: Value<'a>, b: Value<'a>, c: Value<'a>, signed: bool) -> Value<'a> {
    let width = a.width();
    let amount = |clamp| if clamp { b.min(32, false) } else { b & 31 };
    match op {
        VideoOp::Add => a + b,
        VideoOp::Sub => a - b,
        VideoOp::Average => {
            let sum = a + b;
            (sum + (!sum.is_negative()).to_unsigned(width)).signed_shr(1)
        }
        VideoOp::AbsDiff => (a - b).abs(),
        VideoOp::Min => a.min(b, true),
        VideoOp::Max => a.max(b, true),
        VideoOp::Shl { clamp } => {
            (a << amount(clamp)).to_unsigned(INTERMEDIATE_BITS).resize(width, true)
        }
        VideoOp::Shr { clamp } => a.signed_shr(amount(clamp)),
        VideoOp::Set(relation) => {
            a.compare_int(int_predicate(relation, true), b).to_unsigned(width)
        }
        VideoOp::Mad { variant, shift } => {
            let (product, c) = (a * b, c.resize(width, signed));
            let sum = match variant {
                MadVariant::Plain => product + c,
                MadVariant::PlusOne => product + c + 1,
                MadVariant::NegateProduct => c - product,
                MadVariant::NegateAddend => product - c,
            };
            sum.signed_shr(u32::from(shift))
        }
    }
}
