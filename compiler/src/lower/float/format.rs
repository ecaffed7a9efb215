//! Float formats as bits: `bf16`, `tf32` and the 8-bit ones, which RDNA cannot compute with.
//!
//! Integer operations do the work, so the wave's float mode does not matter.

use ptx::Type;
use ptx::ir::Rounding;

use crate::llvm::Value;

/// The layout of a format that has infinities.
#[derive(Clone, Copy)]
pub struct Format {
    infinity: u32,
    /// The step from one value to the next.
    unit: u32,
    /// All bits but the sign.
    magnitude: u32,
}

impl Format {
    pub fn of(ty: Type) -> Self {
        match ty {
            Type::F16 => Self { infinity: 0x7c00, unit: 1, magnitude: 0x7fff },
            Type::BF16 => Self { infinity: 0x7f80, unit: 1, magnitude: 0x7fff },
            Type::TF32 => Self { infinity: 0x7f80_0000, unit: 1 << 13, magnitude: 0x7fff_e000 },
            _ => unreachable!("{ty} takes neither .relu nor .satfinite"),
        }
    }

    /// Makes a negative value 0, and a NaN the canonical one.
    pub fn relu(self, bits: Value<'_>) -> Value<'_> {
        bits.max(0, true).or_when((bits & self.magnitude).above(self.infinity), self.magnitude)
    }

    /// Makes an infinity the largest finite value of its sign.
    pub fn make_finite(self, bits: Value<'_>) -> Value<'_> {
        bits.or_when((bits & self.magnitude).equals(self.infinity), bits - self.unit)
    }
}

pub fn from_bf16(bits: Value<'_>) -> Value<'_> {
    (bits.to_unsigned(32) << 16).to_float_bits()
}

pub fn to_bf16(value: Value<'_>, to: Rounding) -> Value<'_> {
    (round_off(value, 16, to) >> 16).to_unsigned(16)
}

pub fn to_tf32(value: Value<'_>, to: Rounding) -> Value<'_> {
    round_off(value, 13, to)
}

/// The bits of an `f32`, rounded so that the lowest `dropped` are zero.
fn round_off(value: Value<'_>, dropped: u32, to: Rounding) -> Value<'_> {
    let (bits, low) = (value.to_bits(), (1u32 << dropped) - 1);
    // A carry out of the fraction raises the exponent, up to infinity.
    let nudged = match to {
        Rounding::Nearest => bits + ((bits >> dropped) & 1) + (low >> 1),
        Rounding::NearestAway => bits + (low >> 1) + 1,
        Rounding::Zero => bits,
        Rounding::Down => bits + (bits.signed_shr(31) & low),
        Rounding::Up => bits + (!bits.signed_shr(31) & low),
    };
    nudged.or_when(value.is_nan(), i32::MAX) & !low
}

/// An 8-bit float.
#[derive(Clone, Copy)]
pub struct Tiny {
    fraction_bits: u32,
    bias: u32,
    largest: u32,
}

impl Tiny {
    const NAN: u32 = 0x7f;

    /// The format of each half of `pair`, if it is a pair of 8-bit floats.
    pub fn in_pair(pair: Type) -> Option<Self> {
        match pair {
            Type::E4m3x2 => Some(Self { fraction_bits: 3, bias: 7, largest: 0x7e }),
            Type::E5m2x2 => Some(Self { fraction_bits: 2, bias: 15, largest: 0x7b }),
            _ => None,
        }
    }

    /// Rounds an `f32` to nearest, saturating to the largest finite value.
    pub fn encode(self, value: Value<'_>, relu: bool) -> Value<'_> {
        let (magnitude, dropped) = (value.abs(), 23 - self.fraction_bits);
        let rebias = (127 - self.bias) << self.fraction_bits;
        let normal = (round_off(magnitude, dropped, Rounding::Nearest) >> dropped) - rebias;
        // Adding a power of two whose last place is the format's step leaves the count of steps.
        let smallest_normal = 2f64.powi(1 - self.bias as i32);
        let anchor = value.ty().real(smallest_normal * 2f64.powi(dropped as i32));
        let subnormal = (magnitude + anchor).to_bits() - anchor.to_bits();
        let code = magnitude.below(smallest_normal).select(subnormal, normal);
        let code = code.min(self.largest, false);
        let signed = if relu { code.ty().constant(0) } else { code | 0x80 };
        code.or_when(value.is_negative(), signed).or_when(value.is_nan(), Self::NAN).to_unsigned(8)
    }

    /// The same value as an `f16`.
    pub fn decode(self, code: Value<'_>) -> Value<'_> {
        let code = code.to_unsigned(16);
        let bits = ((code & 0x80) << 8) | ((code & 0x7f) << (10 - self.fraction_bits));
        let value = bits.to_float_bits() * 2f64.powi(15 - self.bias as i32);
        value.or_when((code & 0x7f).equals(Self::NAN), value.ty().constant(0x7fff))
    }
}
