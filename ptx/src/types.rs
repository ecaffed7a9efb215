//! PTX's types and state spaces.

use std::fmt;

macro_rules! types {
    ($($variant:ident $name:literal $bits:literal,)*) => {
        /// The type of a register, an operand or an instruction. Displays as in PTX: `.u32`.
        ///
        /// In the packed types, element 0 is in the low bits.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Type {
            $($variant,)*
        }

        impl Type {
            /// The type with this name, which has no leading dot.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The width of the whole value: 1 for a predicate, 32 for `.f16x2`.
            pub fn bits(self) -> u32 {
                match self {
                    $(Self::$variant => $bits,)*
                }
            }
        }
    };
}

types! {
    Pred "pred" 1,
    B8 "b8" 8, B16 "b16" 16, B32 "b32" 32, B64 "b64" 64, B128 "b128" 128,
    U8 "u8" 8, U16 "u16" 16, U32 "u32" 32, U64 "u64" 64, U16x2 "u16x2" 32,
    S8 "s8" 8, S16 "s16" 16, S32 "s32" 32, S64 "s64" 64, S16x2 "s16x2" 32,
    F16 "f16" 16, F16x2 "f16x2" 32, BF16 "bf16" 16, BF16x2 "bf16x2" 32,
    F32 "f32" 32, F32x2 "f32x2" 64, F64 "f64" 64, TF32 "tf32" 32,
    E4m3x2 "e4m3x2" 16, E5m2x2 "e5m2x2" 16,
}

impl Type {
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// `.b8` to `.b128`.
    pub fn is_bits(self) -> bool {
        matches!(self, Self::B8 | Self::B16 | Self::B32 | Self::B64 | Self::B128)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32 | Self::S64 | Self::S16x2)
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64 | Self::U16x2)
    }

    /// Signed or unsigned, packed or not. The bit types are not integers.
    pub fn is_integer(self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    /// Any floating-point format, packed or not.
    pub fn is_float(self) -> bool {
        !(self == Self::Pred || self.is_bits() || self.is_integer())
    }

    /// Whether the value is a pair of elements.
    pub fn is_packed(self) -> bool {
        self.element() != self || matches!(self, Self::E4m3x2 | Self::E5m2x2)
    }

    /// The type of each half of a pair. Other types, and the 8-bit float pairs, give themselves.
    pub fn element(self) -> Self {
        match self {
            Self::U16x2 => Self::U16,
            Self::S16x2 => Self::S16,
            Self::F16x2 => Self::F16,
            Self::BF16x2 => Self::BF16,
            Self::F32x2 => Self::F32,
            scalar => scalar,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, ".{}", self.name())
    }
}

/// The type of a variable that only texture and surface instructions can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opaque {
    Texture,
    Sampler,
    Surface,
}

impl Opaque {
    pub(crate) const NAMES: [(&str, Self); 3] =
        [(".texref", Self::Texture), (".samplerref", Self::Sampler), (".surfref", Self::Surface)];

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::NAMES.into_iter().find(|known| known.0 == name).map(|known| known.1)
    }
}

/// Where memory is. Displays as in PTX: `.global`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// No space was named: the address decides.
    Generic,
    Global,
    Const,
    Local,
    /// `.shared` and `.shared::cta`.
    Shared,
    /// A kernel's read-only parameters: `.param::entry`.
    KernelParam,
    /// The parameters and results of device functions, on both sides of a call: `.param::func`.
    /// The address of such a variable is also a valid [`Space::Local`] address.
    Param,
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Generic => "generic",
            Self::Global => ".global",
            Self::Const => ".const",
            Self::Local => ".local",
            Self::Shared => ".shared",
            Self::KernelParam => ".param::entry",
            Self::Param => ".param",
        })
    }
}
