//! Textures and surfaces.

use super::{AtomicOp, CacheOp, Dest, Operand};
use crate::Opaque;

#[derive(Clone, Debug, PartialEq)]
#[rustfmt::skip]
pub enum ImageOp {
    /// `tex` and `tld4`. `dst` is four values or two `.f16x2` pairs. `offset` is empty, or has an
    /// `.s32` for each coordinate.
    Sample { lookup: Lookup, dst: Vec<Dest>, resident: Option<Dest>, at: Location, offset: Vec<Operand> },
    /// `suld`
    Load { dst: Vec<Dest>, at: Location, bounds: Bounds, cache: Option<CacheOp> },
    /// `sust`. A formatted store counts `x` in texels, and the others in bytes.
    Store { formatted: bool, at: Location, bounds: Bounds, values: Vec<Operand> },
    /// `sured`. A scaled one counts `x` in values, and is signed if the surface is.
    Reduce { op: AtomicOp, scaled: bool, at: Location, bounds: Bounds, b: Operand },
    /// `txq` and `suq`. Only sizes have a level.
    Query { query: Query, dst: Dest, level: Option<Operand> },
    /// `istypep`
    Is { kind: Opaque, dst: Dest },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    /// One to three, all `.f32` or all `.s32`. A cubemap takes a direction.
    pub coordinates: Vec<Operand>,
    pub layer: Option<Operand>,
    pub is_cube: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Lookup {
    Base,
    /// Of the coordinates' type.
    Level(Operand),
    /// Across and down, each with an `.f32` for each coordinate.
    Gradients([Vec<Operand>; 2]),
    /// This channel of the four texels that a linear filter would blend.
    Gather(u8),
}

/// What an access outside a surface does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bounds {
    Trap,
    Clamp,
    Zero,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    Width,
    Height,
    Depth,
    ChannelType,
    ChannelOrder,
    Layers,
    Levels,
    Samples,
    Normalised,
    Filter,
    AddressMode(u8),
    LinearLayout,
}
