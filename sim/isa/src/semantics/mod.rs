//! What each arithmetic instruction computes for one lane, whatever its generation or encoding.
//!
//! An entry is a closure. The types of its arguments and result tell the lowering how wide the
//! operands are and which are floats; the loops over lanes are made from it.

pub mod atomic;
pub mod compare;
pub mod float;
pub mod fused;
pub mod integer;
pub mod scalar;

use crate::exec::{Handler, alu};
use crate::float::{F16, Float, Mode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// Takes no register.
    None,
    B16,
    F16,
    B32,
    F32,
    B64,
    /// Differs from `B64` in how a literal is extended.
    I64,
    F64,
}

impl Type {
    pub const fn is_wide(self) -> bool {
        matches!(self, Self::B64 | Self::I64 | Self::F64)
    }

    pub fn is_narrow(self) -> bool {
        matches!(self, Self::B16 | Self::F16)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }
}

/// A carry, a selection or SCC, as an argument after the register operands.
#[derive(Clone, Copy)]
pub struct Flag(pub bool);

pub trait Argument: Copy {
    const TYPE: Type = Type::None;
    const IS_FLAG: bool = false;
    const IS_MODE: bool = false;
    fn take(bits: u64, flag: bool, mode: Mode) -> Self;
}

/// A value, a flag, or both.
pub trait Outcome {
    const TYPE: Type;
    const HAS_FLAG: bool = false;
    fn split(self) -> (u64, bool);
}

macro_rules! values {
    ($($value:ty: $type:ident, $from:expr, $to:expr;)*) => {$(
        impl Argument for $value {
            const TYPE: Type = Type::$type;
            #[inline(always)]
            fn take(bits: u64, _: bool, _: Mode) -> Self {
                $from(bits as _)
            }
        }

        impl Outcome for $value {
            const TYPE: Type = Type::$type;
            #[inline(always)]
            fn split(self) -> (u64, bool) {
                ($to(self) as u64, false)
            }
        }
    )*};
}

values! {
    u16: B16, u16::from_le, u16::to_le;
    i16: B16, u16::cast_signed, i16::cast_unsigned;
    u32: B32, u32::from_le, u32::to_le;
    i32: B32, u32::cast_signed, i32::cast_unsigned;
    u64: B64, u64::from_le, u64::to_le;
    i64: I64, u64::cast_signed, i64::cast_unsigned;
    F16: F16, F16, F16::bits;
    f32: F32, f32::from_bits, f32::to_bits;
    f64: F64, f64::from_bits, f64::to_bits;
}

impl Argument for Flag {
    const IS_FLAG: bool = true;
    #[inline(always)]
    fn take(_: u64, flag: bool, _: Mode) -> Self {
        Self(flag)
    }
}

impl Argument for Mode {
    const IS_MODE: bool = true;
    #[inline(always)]
    fn take(_: u64, _: bool, mode: Mode) -> Self {
        mode
    }
}

impl Outcome for bool {
    const TYPE: Type = Type::None;
    const HAS_FLAG: bool = true;
    #[inline(always)]
    fn split(self) -> (u64, bool) {
        (0, self)
    }
}

impl<T: Outcome> Outcome for (T, bool) {
    const TYPE: Type = T::TYPE;
    const HAS_FLAG: bool = true;
    #[inline(always)]
    fn split(self) -> (u64, bool) {
        (self.0.split().0, self.1)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Signature {
    pub sources: [Type; 3],
    pub result: Type,
    pub reads_flag: bool,
    pub writes_flag: bool,
    pub reads_mode: bool,
}

impl Signature {
    pub const fn is_wide(&self) -> bool {
        let [a, b, c] = self.sources;
        a.is_wide() || b.is_wide() || c.is_wide() || self.result.is_wide()
    }
}

/// The untyped form of an entry: three operands, the flag and the mode, to a value and a flag.
pub type LaneFn = fn(u64, u64, u64, bool, Mode) -> (u64, bool);

/// A closure that captures nothing, so that its type alone says what it computes.
pub trait Formula<Arguments>: Copy {
    const SIGNATURE: Signature;
    fn lane(a: u64, b: u64, c: u64, flag: bool, mode: Mode) -> (u64, bool);
}

#[inline(always)]
fn instance<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0, "a formula may capture nothing") };
    // SAFETY: the type has no bytes, and is `Copy` and inhabited, as a value of it named the formula.
    unsafe { std::mem::zeroed() }
}

macro_rules! formula {
    ($($argument:ident $index:literal),*) => {
        impl<F, R, $($argument),*> Formula<($($argument,)*)> for F
        where
            F: Copy + Fn($($argument),*) -> R,
            R: Outcome,
            $($argument: Argument,)*
        {
            const SIGNATURE: Signature = {
                let mut types = [Type::None; 5];
                $(types[$index] = $argument::TYPE;)*
                Signature {
                    sources: [types[0], types[1], types[2]],
                    result: R::TYPE,
                    reads_flag: $($argument::IS_FLAG)||*,
                    writes_flag: R::HAS_FLAG,
                    reads_mode: $($argument::IS_MODE)||*,
                }
            };

            #[inline(always)]
            fn lane(a: u64, b: u64, c: u64, flag: bool, mode: Mode) -> (u64, bool) {
                let bits = [a, b, c, 0, 0];
                instance::<F>()($($argument::take(bits[$index], flag, mode)),*).split()
            }
        }
    };
}

formula!(A 0);
formula!(A 0, B 1);
formula!(A 0, B 1, C 2);
formula!(A 0, B 1, C 2, D 3);
formula!(A 0, B 1, C 2, D 3, E 4);

#[derive(Clone, Copy)]
pub struct VectorOp {
    pub signature: Signature,
    pub lane: LaneFn,
    /// A loop in the host's vector instructions, valid under a plain mode.
    pub vectorised: Option<Handler>,
    /// Whether the wave's denormal mode applies to the operands, and to the result.
    pub flushes: [bool; 2],
    pub inverts_flag: bool,
}

impl VectorOp {
    pub fn keeping_denormal_operands(self) -> Self {
        Self { flushes: [false, self.flushes[1]], ..self }
    }

    pub fn keeping_denormal_result(self) -> Self {
        Self { flushes: [self.flushes[0], false], ..self }
    }
}

/// An operation that is called for each lane: cheap to build, slow to run.
pub fn rare<A, F: Formula<A>>(_: F) -> VectorOp {
    VectorOp {
        signature: F::SIGNATURE,
        lane: F::lane,
        vectorised: None,
        flushes: [true; 2],
        inverts_flag: false,
    }
}

/// An operation that also gets a vectorised loop of its own.
pub fn common<A, F: Formula<A>>(formula: F) -> VectorOp {
    VectorOp { vectorised: alu::vectorised::<A, F>(), ..rare(formula) }
}

#[derive(Clone, Copy)]
pub struct ScalarOp {
    pub signature: Signature,
    pub run: Handler,
}

pub fn scalar<A, F: Formula<A>>(_: F) -> ScalarOp {
    ScalarOp { signature: F::SIGNATURE, run: alu::scalar::<A, F> }
}

/// The vector operation of this name, as `Opcode::name` spells it.
pub fn vector(name: &str) -> Option<VectorOp> {
    integer::find(name).or_else(|| float::find(name))
}
