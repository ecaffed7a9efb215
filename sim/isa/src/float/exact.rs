//! Arithmetic with one rounding, in any direction and any binary format, done on integers.

use super::Rounding;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub exponent_bits: u32,
    pub fraction_bits: u32,
}

/// `significand * 2^exponent`.
#[derive(Clone, Copy, Debug)]
pub struct Exact {
    pub negative: bool,
    pub significand: u128,
    pub exponent: i32,
}

impl Exact {
    /// `value` must be finite.
    pub fn new(value: f64) -> Self {
        let bits = value.to_bits();
        let (field, fraction) = ((bits >> 52) as i32 & 0x7ff, bits & ((1 << 52) - 1));
        Self {
            negative: value.is_sign_negative(),
            significand: (fraction | u64::from(field != 0) << 52).into(),
            exponent: field.max(1) - 1075,
        }
    }

    pub fn scaled(self, power: i32) -> Self {
        Self { exponent: self.exponent + power.clamp(-5000, 5000), ..self }
    }

    pub fn times(self, other: Self) -> Self {
        Self {
            negative: self.negative != other.negative,
            significand: self.significand * other.significand,
            exponent: self.exponent + other.exponent,
        }
    }

    /// Exact but for a sticky last bit, far below any that a format keeps.
    pub fn plus(self, other: Self, rounding: Rounding) -> Self {
        let (a, b) = (self.normalized(), other.normalized());
        let a_is_larger = (a.exponent, a.significand) >= (b.exponent, b.significand);
        let (large, small) = if a_is_larger { (a, b) } else { (b, a) };
        let shift = (large.exponent - small.exponent).min(127);
        let sticky = small.significand & ((1 << shift) - 1) != 0;
        let aligned = small.significand >> shift | u128::from(sticky);
        if a.negative == b.negative {
            return Self { significand: large.significand + aligned, ..large };
        }
        let significand = large.significand - aligned;
        let negative = if significand == 0 { rounding == Rounding::Down } else { large.negative };
        Self { negative, significand, ..large }
    }

    /// Moves the leading one to bit 125.
    fn normalized(self) -> Self {
        if self.significand == 0 {
            return Self { exponent: -100_000, ..self };
        }
        let shift = self.significand.leading_zeros() as i32 - 2;
        Self { significand: self.significand << shift, exponent: self.exponent - shift, ..self }
    }
}

impl Format {
    pub const HALF: Self = Self { exponent_bits: 5, fraction_bits: 10 };
    pub const SINGLE: Self = Self { exponent_bits: 8, fraction_bits: 23 };
    pub const DOUBLE: Self = Self { exponent_bits: 11, fraction_bits: 52 };

    pub const fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    pub const fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    pub const fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction_bits)
    }

    /// The magnitude's bits, as if the exponent field had no upper limit.
    pub fn round_magnitude(self, value: Exact, rounding: Rounding) -> u128 {
        if value.significand == 0 {
            return 0;
        }
        let Exact { negative, significand, exponent } =
            if value.significand >> 125 == 0 { value.normalized() } else { value };
        let leading = exponent + 127 - significand.leading_zeros() as i32;
        let field = (leading + self.bias()).max(1);
        let dropped = field - self.bias() - self.fraction_bits as i32 - exponent;
        let (kept, rest, half) = match dropped {
            ..128 => {
                (significand >> dropped, significand & ((1 << dropped) - 1), 1 << (dropped - 1))
            }
            _ => (0, 1, 2),
        };
        let away = match rounding {
            Rounding::NearestEven => rest > half || rest == half && kept & 1 == 1,
            Rounding::Up => rest != 0 && !negative,
            Rounding::Down => rest != 0 && negative,
            Rounding::TowardZero => false,
        };
        // The leading one of a normal number carries into the exponent field.
        ((field as u128 - 1) << self.fraction_bits) + kept + u128::from(away)
    }

    pub fn round(self, value: Exact, rounding: Rounding) -> u64 {
        let reaches_infinity = match rounding {
            Rounding::NearestEven => true,
            Rounding::Up => !value.negative,
            Rounding::Down => value.negative,
            Rounding::TowardZero => false,
        };
        let limit = self.infinity() - u64::from(!reaches_infinity);
        let magnitude = self.round_magnitude(value, rounding).min(limit.into()) as u64;
        magnitude | if value.negative { self.sign() } else { 0 }
    }
}
