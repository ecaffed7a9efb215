//! The `.approx` instructions, within the manual's error bounds.
//!
//! AMD's `f32` approximations flush subnormals in every mode, so the forms without `.ftz` move
//! their operand into the normal range and the result back.

use std::f64::consts::{LOG2_E, TAU};

use ptx::ir::FloatUnary;

use super::{scale, split};
use crate::llvm::Value;

/// Scaling by two to this power makes any `f32` subnormal normal.
const HEADROOM: u32 = 24;

pub fn unary(op: FloatUnary, a: Value<'_>, ftz: bool) -> Value<'_> {
    match a.width() {
        // No `f16` is subnormal as an `f32`, and no result that is would survive the way back.
        16 => single(op, a.to_float(32), true).to_float(16),
        32 => single(op, a, ftz),
        _ => double(op, a, ftz),
    }
}

fn single(op: FloatUnary, a: Value<'_>, ftz: bool) -> Value<'_> {
    let hardware = |name: &str, x| Value::apply(x, &format!("llvm.amdgcn.{name}"), &[]);
    let lifted = || {
        let power = lift_for(a);
        (scale(a, power), power)
    };
    match op {
        FloatUnary::Rcp if ftz => hardware("rcp", a),
        FloatUnary::Rcp => {
            let (fraction, exponent) = split(a);
            scale(hardware("rcp", fraction), -exponent)
        }
        FloatUnary::Sqrt if ftz => hardware("sqrt", a),
        FloatUnary::Sqrt => {
            let (a, power) = lifted();
            scale(hardware("sqrt", a), -(power >> 1))
        }
        FloatUnary::Rsqrt if ftz => hardware("rsq", a),
        FloatUnary::Rsqrt => {
            let (a, power) = lifted();
            scale(hardware("rsq", a), power >> 1)
        }
        FloatUnary::Lg2 if ftz => hardware("log", a),
        FloatUnary::Lg2 => {
            let (a, power) = lifted();
            hardware("log", a) - power.int_to_float(32, true)
        }
        FloatUnary::Ex2 if ftz => hardware("exp2", a),
        FloatUnary::Ex2 => {
            let underflows = a.below(-126.0);
            let power = underflows.select(a.ir().u32(64), 0);
            scale(hardware("exp2", a + underflows.select(a.ty().real(64.0), 0.0)), -power)
        }
        // The hardware takes turns, not radians.
        FloatUnary::Sin => hardware("sin", a * TAU.recip()),
        FloatUnary::Cos => hardware("cos", a * TAU.recip()),
        FloatUnary::Tanh => {
            let decay = hardware("exp2", a.abs() * (-2.0 * LOG2_E));
            let ratio = (-decay + 1.0) * hardware("rcp", decay + 1.0);
            // Near zero the subtraction cancels, and the argument itself is closer.
            ratio.with_sign_of(a).or_when(a.abs().below(1.0 / 256.0), a)
        }
        FloatUnary::Abs | FloatUnary::Neg => unreachable!("{op:?} is exact"),
    }
}

fn double(op: FloatUnary, a: Value<'_>, ftz: bool) -> Value<'_> {
    const UPPER_WORD: u64 = 0xffff_ffff << 32;
    if !ftz {
        let divisor = if op == FloatUnary::Rsqrt { a.apply("llvm.sqrt", &[]) } else { a };
        return a.ty().real(1.0) / divisor;
    }
    // These forms read and write only the upper word.
    let name = if op == FloatUnary::Rsqrt { "llvm.amdgcn.rsq" } else { "llvm.amdgcn.rcp" };
    let estimate = (a.to_bits() & UPPER_WORD).to_float_bits().apply(name, &[]);
    let rounded = (estimate.to_bits() + (1u64 << 31)) & UPPER_WORD;
    rounded.or_when(a.is_nan() | estimate.is_nan(), 0x7fff_ffff_u64 << 32).to_float_bits()
}

/// The power of two that makes `value` normal: 0 if it already is.
fn lift_for(value: Value<'_>) -> Value<'_> {
    value.abs().below(f64::from(f32::MIN_POSITIVE)).select(value.ir().u32(HEADROOM), 0)
}

/// `div.approx`. As the manual says, a divisor beyond 2^126 gives zero.
pub fn divide<'a>(mut a: Value<'a>, mut b: Value<'a>, ftz: bool) -> Value<'a> {
    if !ftz {
        let power = lift_for(b);
        (a, b) = (scale(a, power), scale(b, power));
    }
    a * b.apply("llvm.amdgcn.rcp", &[])
}

/// `div.full`
pub fn divide_full_range<'a>(a: Value<'a>, b: Value<'a>) -> Value<'a> {
    let ((a, a_exponent), (b, b_exponent)) = (split(a), split(b));
    scale(a * b.apply("llvm.amdgcn.rcp", &[]), a_exponent - b_exponent)
}
