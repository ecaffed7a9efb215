//! The three steps that make a correctly rounded division out of a reciprocal.
//!
//! The manuals' pseudo-code scales a huge denominator up, and scales the quotient back in one
//! direction only, so it cannot divide. These follow the manuals' cases and stated purpose, and
//! results recorded on RDNA 3 where those differ.

use super::{Exact, Float, Format, Mode, power_of_two, round, scaled_fma};

/// The power of two by which operands are scaled.
#[inline(always)]
fn step<T: Float>() -> i32 {
    if T::SINGLE { 64 } else { 128 }
}

/// Scales `value`, which is one of the other two. The flag asks `fmas` to scale the quotient back.
#[inline(always)]
pub fn scale<T: Float>(value: T, denominator: T, numerator: T) -> (T, bool) {
    let (huge_ratio, tiny_field) = if T::SINGLE { (96, 23) } else { (768, 53) };
    let smallest_normal = T::of_bits(1 << T::FORMAT.fraction_bits).widen();
    let (d, n) = (denominator.widen().abs(), numerator.widen().abs());
    let (up, down) = (power_of_two(step::<T>()), power_of_two(-step::<T>()));
    let ratio = numerator.exponent_field() - denominator.exponent_field();
    let huge_quotient = ratio >= huge_ratio;
    let tiny_denominator = d < smallest_normal;
    let huge_denominator = d > 1.0 / smallest_normal;
    // Hardware also counts a quotient that only the fractions keep from being subnormal.
    let tiny_quotient = (n * (1.0 / smallest_normal) < d) | (ratio <= 1 - T::FORMAT.bias());
    let only = |operand: T, factor: f64| if value == operand { factor } else { 1.0 };
    let mut factor = if numerator.exponent_field() <= tiny_field { up } else { 1.0 };
    factor = if tiny_quotient { only(numerator, up) } else { factor };
    factor = if huge_denominator { down } else { factor };
    factor = if huge_denominator & tiny_quotient { only(denominator, down) } else { factor };
    factor = if tiny_denominator { up } else { factor };
    factor = if huge_quotient { only(denominator, up) } else { factor };
    let zero = (d == 0.0) | (n == 0.0);
    let scaled = value.mul_nearest(T::narrow(if zero { f64::NAN } else { factor }));
    (scaled, zero | huge_quotient | tiny_quotient & !tiny_denominator)
}

/// With `rescale`, it scales up if the quotient so far is 2 or more, and otherwise down.
#[inline(always)]
pub fn fmas<T: Float>(a: T, b: T, quotient: T, rescale: bool, mode: Mode) -> T {
    if !rescale {
        return super::fma(a, b, quotient, mode);
    }
    let large = quotient.exponent_field() > T::FORMAT.bias();
    scaled_fma(a, b, quotient, if large { step::<T>() } else { -step::<T>() }, mode)
}

#[inline(always)]
pub fn fixup<T: Float>(quotient: T, denominator: T, numerator: T, mode: Mode) -> T {
    let format = T::FORMAT;
    let sign = (denominator.bits() ^ numerator.bits()) & format.sign();
    let out_of_range = |exponent, nearest| {
        let exact = Exact { negative: sign != 0, significand: 1, exponent };
        if super::native::<T>(mode) { nearest } else { round::<T>(exact, mode).magnitude() }
    };
    let lowest = -format.bias() - format.fraction_bits as i32;
    let underflows = format != Format::HALF
        && numerator.exponent_field() - denominator.exponent_field() < lowest;
    let infinite = (denominator.magnitude() == 0) | !numerator.finite();
    let zero = !denominator.finite() | (numerator.magnitude() == 0);
    let mut magnitude = quotient.magnitude();
    magnitude = if quotient.finite() { magnitude } else { out_of_range(5000, format.infinity()) };
    magnitude = if underflows { out_of_range(-5000, 0) } else { magnitude };
    magnitude = if zero { 0 } else { magnitude };
    magnitude = if infinite { format.infinity() } else { magnitude };
    let invalid = T::of_bits(format.sign() | format.infinity()).quieted();
    let mut result = if zero & infinite { invalid } else { T::of_bits(sign | magnitude) };
    result = if denominator.nan() { denominator.quieted() } else { result };
    if numerator.nan() { numerator.quieted() } else { result }
}
