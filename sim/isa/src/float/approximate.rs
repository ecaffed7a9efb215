//! The instructions that promise a bound on their error, not a result.
//!
//! They are made to use that allowance, so that code which forgets a refinement step or a
//! denormal rescale fails here as it would on a chip. Results that are exact stay exact.

use super::{Exact, Float, Format, Rounding, power_of_two};
use std::f64::consts::{LN_2, LOG2_E, SQRT_2, TAU};

const INVALID: f64 = f64::from_bits(0xfff8 << 48);

/// Rounds about a fifth of all values to the farther neighbour: at most 0.625 ULP off. Values very
/// near a tie round correctly, as Newton's method could not recover those.
#[inline(always)]
pub fn loose_single(value: f64) -> f32 {
    let bits = value.to_bits();
    let from_tie = ((bits as u32 & 0x1fff_ffff) as i32 - (1 << 28)).unsigned_abs();
    let flip = if (1 << 24..1 << 26).contains(&from_tie) { 1 << 28 } else { 0 };
    f64::from_bits(bits ^ flip) as f32
}

/// Applies `function` as the single-precision instructions do, with denormals flushed.
#[inline(always)]
pub fn single(value: f32, function: impl Fn(f64) -> f64) -> f32 {
    loose_single(function(value.flushed().into())).flushed()
}

/// Keeps 24 bits, and all bits of a value just above a power of two, which Newton's method could
/// not recover.
#[inline(always)]
pub fn loose_double(value: f64) -> f64 {
    let keep = value.to_bits() << 12 < 4 << 12 || value.exponent_field() == 0;
    if keep { value } else { f64::from_bits(value.to_bits() & !((1 << 28) - 1)) }
}

/// The Taylor series whose successive terms differ by `x / divisor`.
#[inline(always)]
fn series<const N: usize>(x: f64, divisors: [f64; N]) -> f64 {
    let (mut coefficients, mut coefficient, mut index) = ([0.0; N], 1.0, 0);
    while index < N {
        coefficients[index] = coefficient;
        coefficient /= divisors[index];
        index += 1;
    }
    let mut sum = coefficient;
    while index > 0 {
        index -= 1;
        sum = x.mul_add(sum, coefficients[index]);
    }
    sum
}

/// Like the next three, accurate to about 35 bits for singles, and free of calls.
#[inline(always)]
pub fn exp2(x: f64) -> f64 {
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let x = x.clamp(-200.0, 200.0);
    let shifted = x + ROUNDER;
    let scale = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    let rest = (x - (shifted - ROUNDER)) * LN_2;
    series(rest, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0]) * scale
}

#[inline(always)]
pub fn log2(x: f64) -> f64 {
    let fraction = f64::from_bits(x.to_bits() & ((1 << 52) - 1) | 1023 << 52);
    let high = fraction > SQRT_2;
    let fraction = if high { fraction * 0.5 } else { fraction };
    let exponent = f64::from(x.exponent_field() - 1023 + i32::from(high));
    let s = (fraction - 1.0) / (fraction + 1.0);
    let ratios = [3.0, 5.0 / 3.0, 7.0 / 5.0, 9.0 / 7.0, 11.0 / 9.0, 13.0 / 11.0];
    let result = exponent + 2.0 * LOG2_E * s * series(s * s, ratios);
    let edge = if x == 0.0 { f64::NEG_INFINITY } else { x };
    let edge = if x < 0.0 { INVALID } else { edge };
    if (x > 0.0) & (x < f64::INFINITY) { result } else { edge }
}

/// The sine of at most a quarter turn.
#[inline(always)]
fn small_sine(turns: f64) -> f64 {
    let x = turns * TAU;
    x * series(-x * x, [6.0, 20.0, 42.0, 72.0, 110.0, 156.0, 210.0])
}

#[inline(always)]
pub fn sin_turns(x: f64) -> f64 {
    let rest = x - x.round_ties_even();
    let folded = if rest.abs() > 0.25 { 0.5f64.copysign(rest) - rest } else { rest };
    if x == 0.0 { x } else { small_sine(folded) }
}

#[inline(always)]
pub fn cos_turns(x: f64) -> f64 {
    small_sine(0.25 - (x - x.round_ties_even()).abs())
}

/// The fraction of 2/pi, from its first bit.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000,
];

/// The 53 bits of 2/pi that step `segment` of the range reduction of `value` needs.
pub fn trig_preop(value: f64, segment: u32) -> f64 {
    let field = value.exponent_field();
    let shift = (segment & 31) as i32 * 53 + (field - 1077).max(0);
    let word = |index: i32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let window = (word(shift / 64) << 64 | word(shift / 64 + 1)) << (shift % 64);
    let exponent = -53 - shift + if field >= 1968 { 128 } else { 0 };
    let exact = Exact { negative: false, significand: window >> 75, exponent };
    f64::from_bits(Format::DOUBLE.round(exact, Rounding::TowardZero))
}

/// `v_cvt_off_f32_i4`.
pub fn sixteenths(bits: u32) -> f32 {
    (f64::from((bits << 28) as i32 >> 28) * power_of_two(-4)) as f32
}
