//! Functions of floats that the kit lacks, or has only for some arguments.

use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_2, LN_2, PI, TAU};

use zluda_math::kernel::{Type, Value};

pub fn constant(value: f64, like: Value) -> Value {
    Value::new(value, like.ty)
}

pub fn is_nan(x: Value) -> Value {
    !x.equals(x)
}

/// True of -0 too.
fn has_sign(x: Value) -> Value {
    x.bits_as(if x.ty == Type::F32 { Type::I32 } else { Type::I64 }).is_below(0)
}

fn negated_if(flag: Value, x: Value) -> Value {
    flag.select(-x, x)
}

/// `min` and `max` pass over a NaN. This gives it back.
pub fn with_nan_of(x: Value, result: Value) -> Value {
    is_nan(x).select(x, result)
}

/// To the nearest whole number in a direction: `m` is down, `p` up and `z` towards zero.
pub fn rounded(x: Value, direction: char) -> Value {
    x.unary(&format!("cvt.r{direction}i.{}", x.ty))
}

pub fn reciprocal(x: Value) -> Value {
    constant(1.0, x) / x
}

pub fn inverse_sqrt(x: Value) -> Value {
    if x.ty == Type::F32 { x.unary("rsqrt.approx") } else { reciprocal(x.sqrt()) }
}

fn by_precision<T>(x: Value, single: T, double: T) -> T {
    if x.ty == Type::F32 { single } else { double }
}

pub fn exp_minus_one(x: Value) -> Value {
    let inverse_factorial = |n| (1..=n).map(f64::from).product::<f64>().recip();
    let series = x.polynomial((1..=by_precision(x, 8, 15)).rev().map(inverse_factorial));
    x.abs().is_below(0.5).select(x * series, x.exp() - 1)
}

pub fn ln(x: Value) -> Value {
    if x.ty == Type::F32 {
        return x.ln();
    }
    let is_subnormal = x.is_below(f64::MIN_POSITIVE);
    let usual = is_subnormal.select(x * 2_f64.powi(64), x).ln()
        - is_subnormal.select(constant(64.0 * LN_2, x), 0);
    let unusual =
        x.equals(0).select(constant(f64::NEG_INFINITY, x), x.is_above(0).select(x, f64::NAN));
    (x.is_above(0) & x.is_below(f64::INFINITY)).select(usual, unusual)
}

/// Of a finite number. The quotient makes up for the rounding of the sum.
pub fn ln_one_plus(x: Value) -> Value {
    let sum = x + 1;
    sum.equals(1).select(x, ln(sum) * (x / (sum - 1)))
}

pub fn sigmoid(x: Value) -> Value {
    reciprocal((-x).exp() + 1)
}

pub fn tanh(x: Value) -> Value {
    let e = exp_minus_one(x.abs() * -2);
    negated_if(has_sign(x), (e / (e + 2)).abs())
}

pub fn erf(x: Value) -> Value {
    // From here on it rounds to 1.
    let size = x.abs().min(by_precision(x, 4, 6));
    // exp(x²) erf(x) has a series of positive terms, of which large arguments need many.
    let term = |n| (1..=n).map(|k| 2.0 / f64::from(2 * k + 1)).product::<f64>() * FRAC_2_SQRT_PI;
    let (square, terms) = (size * size, by_precision(x, 11, 110));
    let bell = (-square).exp();
    let mut result = (square.polynomial((0..terms).rev().map(term)) * size * bell).min(1);
    if x.ty == Type::F32 {
        // Abramowitz and Stegun, 7.1.26.
        let tail = reciprocal(size.mul_add(0.3275911, 1)).polynomial([
            1.061405429,
            -1.453152027,
            1.421413741,
            -0.284496736,
            0.254829592,
            0.0,
        ]);
        result = size.is_below(1).select(result, (-tail).mul_add(bell, 1));
    }
    with_nan_of(x, negated_if(has_sign(x), result))
}

/// In double precision, which keeps the remainder of a large angle.
pub fn sin_cos(x: Value) -> [Value; 2] {
    let turns = x.abs().to(Type::F64) / TAU;
    let [sine, cosine] = (turns - rounded(turns, 'm')).sin_cos_of_turns().map(|it| it.to(x.ty));
    [negated_if(has_sign(x), sine), cosine]
}

pub fn atan2(y: Value, x: Value) -> Value {
    let (low, high) = (x.abs().min(y.abs()), x.abs().max(y.abs()));
    let ratio = high.equals(0).select(high, low.equals(high).select(constant(1.0, x), low / high));
    // The tangent of a quarter of the angle has a short series.
    let small = (0..2).fold(ratio, |it, _| it / (it.mul_add(it, 1).sqrt() + 1));
    let terms =
        (0..by_precision(x, 6, 12)).rev().map(|n| 4.0 * (-1_f64).powi(n) / f64::from(2 * n + 1));
    let angle = (small * small).polynomial(terms) * small;
    let angle = y.abs().is_above(x.abs()).select(-angle + FRAC_PI_2, angle);
    let angle = has_sign(x).select(-angle + PI, angle);
    with_nan_of(x, with_nan_of(y, negated_if(has_sign(y), angle)))
}

/// In double precision, as the exponential magnifies the logarithm's error.
pub fn power(base: Value, exponent: Value) -> Value {
    let is_whole = |x: Value| rounded(x, 'z').equals(x);
    let size = (ln(base.abs().to(Type::F64)) * exponent.to(Type::F64)).exp().to(base.ty);
    let size = (base.abs().equals(1) & !is_nan(exponent)).select(constant(1.0, base), size);
    let signed = negated_if(has_sign(base) & is_whole(exponent) & !is_whole(exponent * 0.5), size);
    let is_complex = base.is_below(0) & base.is_above(f64::NEG_INFINITY) & !is_whole(exponent);
    let result = is_complex.select(constant(f64::NAN, base), signed);
    (exponent.equals(0) | base.equals(1)).select(constant(1.0, base), result)
}

/// With the sign of `x`, as C's `fmod`.
pub fn remainder(x: Value, y: Value) -> Value {
    let [size, divisor] = [x, y].map(|it| it.abs().to(Type::F64));
    let rest = (-rounded(size / divisor, 'z')).mul_add(divisor, size);
    // The quotient may have been rounded up to a whole number.
    let rest = size.is_below(divisor).select(size, rest.is_below(0).select(rest + divisor, rest));
    negated_if(has_sign(x), rest.to(x.ty))
}
