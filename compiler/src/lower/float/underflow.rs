//! Results that `.ftz` flushes although they round up to the smallest normal number.
//!
//! NVIDIA's hardware flushes by the exact result, and AMD's manuals do not say by which theirs does.
//! A sum that is so small is exact, and a root never is so small.

use ptx::ir::Rounding;

use super::switch::Switch;
use crate::llvm::Value;

/// The bits of `llvm.is.fpclass` for the negative numbers that are finite, with -0.
const NEGATIVE_FINITE: u32 = 0x038;

fn smallest_normal(width: u32) -> f64 {
    match width {
        16 => 2f64.powi(-14),
        32 => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    }
}

/// A zero of its own sign where `is_tiny` holds.
pub fn flush_when<'a>(value: Value<'a>, is_tiny: Value<'a>) -> Value<'a> {
    value.or_when(is_tiny, value.ty().real(0.0).with_sign_of(value))
}

/// Whether `exact` is too small for a normal number of `width` bits.
pub fn is_tiny(exact: Value<'_>, width: u32) -> Value<'_> {
    exact.abs().below(smallest_normal(width))
}

pub fn is_tiny_product<'a>(a: Value<'a>, b: Value<'a>) -> Value<'a> {
    // The difference keeps its sign even if it is rounded or flushed to zero.
    let excess = a.abs().fma(b.abs(), a.ty().real(-smallest_normal(a.width())));
    excess.apply("llvm.is.fpclass", &[a.ir().u32(NEGATIVE_FINITE)])
}

pub fn is_tiny_quotient<'a>(a: Value<'a>, b: Value<'a>) -> Value<'a> {
    (a.abs() * smallest_normal(a.width()).recip()).below(b.abs())
}

/// For `fma`. Rounding toward zero leaves a tiny result tiny.
pub fn is_tiny_fused<'a>(switch: Switch, operands: [Value<'a>; 3]) -> Value<'a> {
    let toward_zero = Switch { rounding: Rounding::Zero, ..switch };
    is_tiny(toward_zero.run("fma", operands.map(|it| it.to_float(32))), operands[0].width())
}
