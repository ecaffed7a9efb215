//! Random values, most of them where arithmetic changes its behaviour.

use fastrand::Rng;
pub use zluda_campaign::random::{percent, pick, weighted};

use crate::types::{Format, Type, ones};

/// A place inside a number of `bits` bits, most often between two bytes.
pub fn position(rng: &mut Rng, bits: u32) -> u32 {
    match rng.u32(..10) {
        0..6 if bits > 8 => 8 * rng.u32(1..(bits / 8).min(5)),
        6 => bits / 2,
        7 => pick(rng, &[1, bits - 1]),
        _ => rng.u32(1..bits),
    }
}

/// The value before or after this one. For a float, that is the one nearer to zero or further.
pub fn neighbour(rng: &mut Rng, ty: Type, bits: u128) -> u128 {
    (if percent(rng, 65) { bits.wrapping_sub(1) } else { bits.wrapping_add(1) }) & ones(ty.bits())
}

pub fn negated(ty: Type, bits: u128) -> u128 {
    if ty.is_float() { bits ^ 1 << (ty.bits() - 1) } else { bits.wrapping_neg() & ones(ty.bits()) }
}

/// A value such as programs have for constants.
pub fn boundary(rng: &mut Rng, ty: Type) -> u128 {
    let width = ty.bits();
    let bits = match ty {
        Type::Bool => rng.bool().into(),
        Type::Float(format) => float_boundary(rng, format),
        Type::Integer { .. } => match rng.u32(..20) {
            0..3 => rng.u128(..3),
            3..6 => rng.u128(..40),
            6..10 => ones(position(rng, width)),
            10 => ones(position(rng, width) - 1),
            11 => 1 << position(rng, width),
            12 => !ones(position(rng, width) - rng.u32(..2)),
            13 => !rng.u128(..3),
            14 => (1 << (width - 1)) - rng.u128(..2),
            15 => ones(position(rng, width)) << position(rng, width),
            16 | 17 => u128::from_le_bytes([(); 16].map(|()| pick(rng, &[0, 0xff]))),
            18 => u128::from_le_bytes([pick(rng, &[0x01, 0x0f, 0x55, 0x7f, 0x80]); 16]),
            _ => rng.u128(..) >> rng.u32(..128),
        },
    };
    bits & ones(width)
}

fn float_boundary(rng: &mut Rng, format: Format) -> u128 {
    let ty = Type::Float(format);
    let infinity = format.encode(f64::INFINITY);
    let size = match rng.u32(..20) {
        0..6 => format.encode(1.0),
        6..10 => 0,
        10..13 => format.encode(pick(rng, &[0.5, 2.0, 3.0, 4.0, 0.1, 1.5, 10.0, 255.0])),
        13 | 14 => format.encode(pick(rng, &[7, 8, 15, 16, 23, 24, 31, 32, 53, 63, 64].map(power))),
        15 => format.encode(power(rng.i32(-30..30))),
        16 => infinity,
        17 => pick(rng, &[1, 1 << format.fraction_bits(), infinity - 1]),
        _ => format.encode(f64::from(rng.u32(..400)) / 4.0),
    };
    let has_neighbours = size != 0 && size != infinity;
    let size = if has_neighbours && percent(rng, 45) { neighbour(rng, ty, size) } else { size };
    // The sign of a zero is the one that compilers overlook.
    size | u128::from(percent(rng, if size == 0 { 40 } else { 15 })) << (ty.bits() - 1)
}

fn power(exponent: i32) -> f64 {
    2_f64.powi(exponent)
}

/// A value such as programs meet in their data.
pub fn input(rng: &mut Rng, ty: Type) -> u128 {
    let width = ty.bits();
    let bits = match (ty, rng.u32(..10)) {
        (Type::Float(format), kind) => {
            let size = match kind {
                0..3 => boundary(rng, ty),
                3 => {
                    let payload = pick(rng, &[0, 1, 1 << (format.fraction_bits() - 1)]);
                    format.encode(f64::INFINITY) | payload
                }
                4 | 5 => rng.u128(..),
                6 => format.encode(f64::from(rng.u32(..64)) / 2.0),
                _ => format.encode(rng.f64() * power(rng.i32(-4..36))),
            };
            size ^ u128::from(rng.bool()) << (width - 1)
        }
        (_, 0..3) => boundary(rng, ty),
        (_, 3..6) => rng.u128(..) & ones(rng.u32(1..=width)),
        (_, 6) => !(rng.u128(..) & ones(rng.u32(1..=width))),
        _ => rng.u128(..),
    };
    bits & ones(width)
}
