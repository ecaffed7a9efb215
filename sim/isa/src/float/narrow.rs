//! Floats of fewer than 32 bits. The 16-bit conversions have no branches, so they vectorise.

use super::{Exact, Format, Rounding};

#[derive(Clone, Copy, Debug)]
pub struct F16(pub u16);

impl F16 {
    #[inline(always)]
    pub fn to_f32(self) -> f32 {
        let bits = u32::from(self.0);
        let shifted = (bits & 0x7fff) << 13;
        let normal = shifted + (112 << 23);
        let denormal = f32::from_bits(normal + (1 << 23)) - f32::from_bits(113 << 23);
        let quiet = if shifted > 0x7c00 << 13 { 1 << 22 } else { 0 };
        let finite = if shifted < 0x400 << 13 { denormal.to_bits() } else { normal };
        let magnitude = if shifted >= 0x7c00 << 13 { shifted | 0xff << 23 | quiet } else { finite };
        f32::from_bits(magnitude | (bits & 0x8000) << 16)
    }

    /// Rounds to nearest even.
    #[inline(always)]
    pub fn from_f32(value: f32) -> Self {
        let bits = value.to_bits() & 0x7fff_ffff;
        // Adding a half leaves a denormal's bits, rounded, at the bottom of the fraction.
        let denormal = (f32::from_bits(bits) + 0.5).to_bits().wrapping_sub(126 << 23);
        let normal = (bits.wrapping_sub(112 << 23).wrapping_add(0xfff + (bits >> 13 & 1))) >> 13;
        let finite = if bits < 113 << 23 { denormal } else { normal.min(0x7c00) };
        let magnitude = if bits > 0xff << 23 { 0x7e00 | bits >> 13 & 0x3ff } else { finite };
        Self((magnitude | value.to_bits() >> 16 & 0x8000) as u16)
    }
}

#[inline(always)]
pub fn bf16_to_f32(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

/// Rounds to nearest even.
#[inline(always)]
pub fn bf16_from_f32(value: f32) -> u16 {
    let bits = value.to_bits();
    let rounded = if value.is_nan() { bits | 1 << 22 } else { bits + 0x7fff + (bits >> 16 & 1) };
    (rounded >> 16) as u16
}

const E4M3: Format = Format { exponent_bits: 4, fraction_bits: 3 };
const E5M2: Format = Format { exponent_bits: 5, fraction_bits: 2 };

/// E4M3, which has no infinity.
pub fn fp8_to_f32(bits: u8) -> f32 {
    let half = u16::from(bits & 0x80) << 8 | u16::from(bits & 0x7f) << 7;
    if bits & 0x7f == 0x7f { f32::from_bits(0xffc0_0000) } else { F16(half).to_f32() * 256.0 }
}

/// E5M2.
pub fn bf8_to_f32(bits: u8) -> f32 {
    F16(u16::from(bits) << 8).to_f32()
}

/// Converts to E5M2 if `bf8`, else to E4M3.
pub fn byte_float(value: f32, bf8: bool, rounding: Rounding, saturate: bool) -> u8 {
    let (format, largest) = if bf8 { (E5M2, 0x7b) } else { (E4M3, 0x7e) };
    let magnitude = if value.is_nan() {
        if bf8 { 0x7e } else { 0x7f }
    } else if value.is_infinite() {
        largest + 1
    } else {
        let limit = largest + u128::from(!saturate);
        format.round_magnitude(Exact::new(value.into()), rounding).min(limit)
    };
    magnitude as u8 | u8::from(value.is_sign_negative()) << 7
}
