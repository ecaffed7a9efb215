//! The kinds and modifiers of arithmetic, comparisons and conversions.

use super::Operand;

/// Signedness comes from the operand's type, here and in the other integer operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntUnary {
    Abs,
    Neg,
    /// Also on predicates.
    Not,
    CNot,
    Popc,
    Clz,
    Brev,
    Bfind {
        shift_amount: bool,
    },
}

/// Add, min and max also take `.u16x2` and `.s16x2`; and, or and xor also take predicates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntBinary {
    Add {
        saturate: bool,
    },
    Sub {
        saturate: bool,
    },
    Mul(Product),
    Mul24(Half),
    Div,
    Rem,
    Min {
        relu: bool,
    },
    Max {
        relu: bool,
    },
    And,
    Or,
    Xor,
    /// The amount is a `.u32`, clamped to the width.
    Shl,
    /// Likewise; arithmetic if the type is signed.
    Shr,
    Szext {
        clamp: bool,
    },
    Bmsk {
        clamp: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntTernary {
    /// Only `.hi.s32` can saturate.
    Mad {
        product: Product,
        saturate: bool,
    },
    /// Only `.hi.s32` can saturate.
    Mad24 {
        half: Half,
        saturate: bool,
    },
    Sad,
    Bfe,
    Fns,
    Lop3 {
        table: u8,
    },
    /// `shf`
    FunnelShift {
        left: bool,
        clamp: bool,
    },
    /// `prmt`
    Permute(Option<PermuteMode>),
    /// The bytes of `a` and `b` are signed if their own operand's type is.
    Dp4a,
    Dp2a(Half),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    Lo,
    Hi,
    Wide,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    Lo,
    Hi,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PermuteMode {
    F4e,
    B4e,
    Rc8,
    Ecl,
    Ecr,
    Rc16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CarryOp {
    Add,
    /// The flag is a borrow: `a - (b + flag)`.
    Sub,
    /// That half of `a * b`, plus `c`.
    Mad {
        half: Half,
        c: Operand,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// `.rn`: ties go to even.
    Nearest,
    /// `.rz`
    Zero,
    /// `.rm`
    Down,
    /// `.rp`
    Up,
    /// `.rna`: ties go away from zero. Only in conversions to `.tf32`.
    NearestAway,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    /// No modifier. The operation is exact, or it is an add, subtract or multiply that rounds to
    /// nearest and may be fused with its neighbours.
    #[default]
    Default,
    /// Correctly rounded, and never fused.
    Rounded(Rounding),
    /// `.approx`
    Approximate,
    /// `div.full`
    Full,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FloatMode {
    pub precision: Precision,
    /// Subnormal inputs and results become zeros of the same sign.
    pub ftz: bool,
    /// The result is clamped to [0, 1], and NaN becomes +0.
    pub saturate: bool,
    /// A negative result becomes 0, and NaN becomes the canonical NaN.
    pub relu: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatUnary {
    Abs,
    Neg,
    Rcp,
    Sqrt,
    Rsqrt,
    Sin,
    Cos,
    Lg2,
    Ex2,
    Tanh,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatBinary {
    Add,
    Sub,
    Mul,
    Div,
    Min(MinMax),
    Max(MinMax),
    /// The magnitude of `b` with the sign of `a`.
    CopySign,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MinMax {
    /// `.NaN`: one NaN input gives NaN, where it would otherwise give the other input.
    pub propagate_nan: bool,
    /// `.xorsign.abs`
    pub xorsign_abs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatClass {
    Finite,
    Infinite,
    Number,
    NotANumber,
    /// Zero counts as normal.
    Normal,
    Subnormal,
}

/// `a relation b`, optionally combined with a predicate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub relation: Relation,
    pub ftz: bool,
    pub a: Operand,
    pub b: Operand,
    pub combine: Option<(BoolOp, Operand)>,
}

/// The first six are signed or unsigned as the type is, and false on a NaN. The rest are for floats
/// only; those ending in `u` are true on a NaN. (`lo`, `ls`, `hi` and `hs` become `Lt` to `Ge`.)
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Equ,
    Neu,
    Ltu,
    Leu,
    Gtu,
    Geu,
    Num,
    Nan,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BoolOp {
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ConvertMode {
    /// Present wherever the conversion can be inexact, except between integers.
    pub rounding: Option<Rounding>,
    /// The rounding is to a whole number (`.rni` and so on): always from a float to an integer, and
    /// optionally between floats of one size.
    pub integral: bool,
    /// Flushes `.f32` subnormals, in the input and the result.
    pub ftz: bool,
    /// Clamps an integer to its type's range, or a float to [0, 1]. A conversion from a float to an
    /// integer clamps even without it.
    pub saturate: bool,
    pub relu: bool,
    /// `.satfinite`: what would be infinite becomes the largest finite value.
    pub saturate_finite: bool,
}
