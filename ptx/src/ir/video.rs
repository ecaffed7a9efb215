//! The video instructions, scalar and SIMD.

use super::{Dest, Operand, Relation};

/// For each lane, computes `op` exactly on two fields, and combines the result with `c`. The types
/// of `a`, `b` and `dst` say which of them is signed.
#[derive(Clone, Debug, PartialEq)]
pub struct Video {
    pub op: VideoOp,
    /// One for a scalar instruction. A SIMD one has those that its mask names.
    pub lanes: Vec<VideoLane>,
    /// Each result is clamped to the range of its field.
    pub saturate: bool,
    pub combine: VideoCombine,
    pub dst: Dest,
    pub a: Operand,
    pub b: Operand,
    /// Zero if the instruction has none.
    pub c: Operand,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VideoOp {
    Add,
    Sub,
    /// Half the sum, rounded away from zero.
    Average,
    AbsDiff,
    Min,
    Max,
    /// The result keeps 34 bits.
    Shl {
        clamp: bool,
    },
    Shr {
        clamp: bool,
    },
    /// 1 or 0.
    Set(Relation),
    /// `(a * b + c) >> shift`, in which `c` is signed if `dst` is.
    Mad {
        variant: MadVariant,
        shift: u8,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MadVariant {
    Plain,
    PlusOne,
    NegateProduct,
    NegateAddend,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VideoLane {
    pub a: Field,
    pub b: Field,
    pub result: Field,
}

/// Some bits of an operand. In a source, positions from 32 on are in `b`, and the others in `a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub position: u8,
    pub bits: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VideoCombine {
    /// The result replaces its field of `c`.
    Merge,
    Add,
    Min,
    Max,
}
