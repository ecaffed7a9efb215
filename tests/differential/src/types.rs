//! The scalar types of generated code. A value is its bits, in the low end of a `u128`.

use std::fmt;

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Type {
    Bool,
    Integer { bits: u32, signed: bool },
    Float(Format),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Format {
    Half,
    Bfloat,
    Single,
    Double,
}

pub const I32: Type = Type::Integer { bits: 32, signed: true };
pub const I64: Type = Type::Integer { bits: 64, signed: true };
pub const U32: Type = Type::unsigned(32);
pub const U64: Type = Type::unsigned(64);
pub const F32: Type = Type::Float(Format::Single);
pub const F64: Type = Type::Float(Format::Double);

/// The number whose low `count` bits are set.
pub fn ones(count: u32) -> u128 {
    u128::MAX.checked_shr(128 - count).unwrap_or(0)
}

impl Format {
    pub fn fraction_bits(self) -> u32 {
        match self {
            Self::Half => 10,
            Self::Bfloat => 7,
            Self::Single => 23,
            Self::Double => 52,
        }
    }

    pub fn encode(self, value: f64) -> u128 {
        match self {
            Self::Half => f16::from_f64(value).to_bits().into(),
            Self::Bfloat => bf16::from_f64(value).to_bits().into(),
            Self::Single => (value as f32).to_bits().into(),
            Self::Double => value.to_bits().into(),
        }
    }

    pub fn decode(self, bits: u128) -> f64 {
        match self {
            Self::Half => f16::from_bits(bits as u16).into(),
            Self::Bfloat => bf16::from_bits(bits as u16).into(),
            Self::Single => f32::from_bits(bits as u32).into(),
            Self::Double => f64::from_bits(bits as u64),
        }
    }

    /// CUDA's functions that make a float of bits, and bits of a float.
    pub fn bit_casts(self) -> [&'static str; 2] {
        match self {
            Self::Half => ["__ushort_as_half", "__half_as_ushort"],
            Self::Bfloat => ["__ushort_as_bfloat16", "__bfloat16_as_ushort"],
            Self::Single => ["__uint_as_float", "__float_as_uint"],
            Self::Double => ["__longlong_as_double", "__double_as_longlong"],
        }
    }
}

impl Type {
    pub const fn unsigned(bits: u32) -> Self {
        Self::Integer { bits, signed: false }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 8,
            Self::Integer { bits, .. } => bits,
            Self::Float(Format::Half | Format::Bfloat) => 16,
            Self::Float(Format::Single) => 32,
            Self::Float(Format::Double) => 64,
        }
    }

    pub fn bytes(self) -> usize {
        self.bits() as usize / 8
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Integer { signed: true, .. })
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }

    pub fn is_nan(self, bits: u128) -> bool {
        matches!(self, Self::Float(format) if format.decode(bits).is_nan())
    }

    /// The unsigned type in which sums, products and left shifts of this one wrap.
    pub fn wrapping(self) -> Self {
        Self::unsigned(self.bits().max(32))
    }

    /// The value as a C++ expression of this type.
    pub fn literal(self, bits: u128) -> String {
        match self {
            Self::Bool => (bits != 0).to_string(),
            Self::Integer { bits: 128, .. } if bits >> 64 != 0 => {
                format!("({self})((u128){:#x}ull << 64 | {:#x}ull)", bits >> 64, bits as u64)
            }
            Self::Integer { .. } => {
                let digits = if bits < 100 { bits.to_string() } else { format!("{bits:#x}") };
                match self {
                    U32 => format!("{digits}u"),
                    U64 => format!("{digits}ull"),
                    I32 if bits >> 31 == 0 => digits,
                    _ => format!("({self}){digits}"),
                }
            }
            Self::Float(format) => match (format, format.decode(bits)) {
                (Format::Single, x) if x == 0.0 || (x as f32).is_normal() => {
                    format!("({:?}f)", x as f32)
                }
                (Format::Double, x) if x == 0.0 || x.is_normal() => format!("({x:?})"),
                _ => format!("{}({bits:#x})", format.bit_casts()[0]),
            },
        }
    }

    /// The value for a reader.
    pub fn describe(self, bits: u128) -> String {
        match self {
            Self::Float(format) => format!("{bits:#x} ({:?})", format.decode(bits)),
            _ => format!("{bits:#x}"),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Integer { bits, signed } => {
                write!(f, "{}{bits}", if *signed { 'i' } else { 'u' })
            }
            Self::Float(Format::Half) => f.write_str("__half"),
            Self::Float(Format::Bfloat) => f.write_str("__nv_bfloat16"),
            Self::Float(Format::Single) => f.write_str("float"),
            Self::Float(Format::Double) => f.write_str("double"),
        }
    }
}
