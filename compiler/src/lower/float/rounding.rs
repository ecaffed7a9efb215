//! Rounding toward zero, up and down, in a wave whose mode is to nearest.
//!
//! What is not a single instruction for `switch` is rounded to nearest and then corrected.

use ptx::ir::Rounding;

use super::{scale, split};
use crate::llvm::Value;

/// The nearest float to some exact value, with the side on which it missed.
pub struct Nearest<'a> {
    value: Value<'a>,
    /// Its magnitude is greater than the exact one. That includes an overflow to infinity.
    too_large: Value<'a>,
    too_small: Value<'a>,
}

impl<'a> Nearest<'a> {
    pub fn of_float(exact: Value<'a>, width: u32) -> Self {
        let value = exact.to_float(width);
        let (rounded, exact) = (value.to_float(exact.width()).abs(), exact.abs());
        Self { value, too_large: rounded.above(exact), too_small: rounded.below(exact) }
    }

    pub fn of_integer(exact: Value<'a>, signed: bool, width: u32) -> Self {
        let exact = exact.resize(exact.width().max(32), signed);
        let value = exact.int_to_float(width, signed);
        let rounded = value.abs().to_float(width.max(32));
        let beyond_range = rounded.at_least(2f64.powi(exact.width() as i32));
        let rounded = rounded.float_to_int(exact.width(), false);
        let exact = if signed { exact.abs() } else { exact };
        Self {
            value,
            too_large: beyond_range | rounded.above(exact),
            too_small: rounded.below(exact),
        }
    }

    /// `residual` has the sign of the exact magnitude less this one, where `inexact` can hold.
    fn with_residual(value: Value<'a>, residual: Value<'a>, inexact: Value<'a>) -> Self {
        let (too_large, too_small) = (residual.below(0.0), residual.above(0.0));
        Self { value, too_large: inexact & too_large, too_small: inexact & too_small }
    }

    /// Neighbouring floats of one sign have neighbouring bit patterns.
    pub fn round(self, to: Rounding) -> Value<'a> {
        let negative = self.value.is_negative();
        let away_from_zero = match to {
            Rounding::Nearest => return self.value,
            Rounding::NearestAway => unreachable!("only conversions to tf32 round ties away"),
            Rounding::Zero => self.value.ir().bool(false),
            Rounding::Down => negative,
            Rounding::Up => !negative,
        };
        let step = |condition: Value<'a>| condition.to_unsigned(self.value.width());
        let outward = step(away_from_zero & self.too_small);
        let inward = step(!away_from_zero & self.too_large);
        (self.value.to_bits() + outward - inward).to_float_bits()
    }

    /// The neighbour whose last bit is set, unless the value is exact. Rounding that to a narrower
    /// format gives what rounding the exact value would.
    pub fn round_to_odd(self) -> Value<'a> {
        let inexact = (self.too_large | self.too_small).to_unsigned(self.value.width());
        (self.round(Rounding::Zero).to_bits() | inexact).to_float_bits()
    }
}

pub fn divide<'a>(a: Value<'a>, b: Value<'a>, to: Rounding) -> Value<'a> {
    let quotient = a / b;
    if to == Rounding::Nearest {
        return quotient;
    }
    // With the exponents taken out, the residual cannot underflow.
    let ((a_fraction, a_exponent), (b_fraction, b_exponent)) = (split(a.abs()), split(b.abs()));
    let scaled = scale(quotient.abs(), b_exponent - a_exponent);
    let residual = (-scaled).fma(b_fraction, a_fraction);
    Nearest::with_residual(quotient, residual, is_ordinary(a) & is_ordinary(b)).round(to)
}

pub fn square_root(a: Value<'_>, to: Rounding) -> Value<'_> {
    let root = a.apply("llvm.sqrt", &[]);
    if to == Rounding::Nearest {
        return root;
    }
    let (fraction, exponent) = split(root);
    let residual = (-fraction).fma(fraction, scale(a, exponent * -2));
    Nearest::with_residual(root, residual, is_ordinary(root)).round(to)
}

/// Finite and not zero.
fn is_ordinary(value: Value<'_>) -> Value<'_> {
    value.abs().above(0.0) & value.abs().below(f64::INFINITY)
}
