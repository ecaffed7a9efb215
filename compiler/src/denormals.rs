//! Chooses what the hardware does with `f32` subnormals.
//!
//! PTX decides per instruction, and AMD per wave. A kernel that keeps subnormals does each `.ftz` by
//! hand. One that flushes them switches modes around each instruction that must keep them.

use ptx::ir::{ConvertMode, FloatBinary, FloatMode, FloatUnary, Op, Operand, Precision, Rounding};
use ptx::{Space, Type};

use crate::unit::Unit;

/// A switch costs about as much as this many flushes by hand.
const FLUSHES_PER_SWITCH: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denormals {
    Flush,
    Keep,
}

impl Denormals {
    pub fn of(unit: &Unit) -> Self {
        let (mut flushes, mut switches, mut has_assembly) = (0, 0, false);
        for instruction in unit.bodies.values().flat_map(|body| body.instructions()) {
            let basic = basic_mode(&instruction.op);
            match need(&instruction.op) {
                None => {}
                Some(Self::Flush) => flushes += 1,
                Some(Self::Keep) if basic.is_some_and(can_switch) => switches += 1,
                Some(Self::Keep) => return Self::Keep,
            }
            has_assembly |= basic.is_some_and(|mode| !mode.ftz || is_directed(mode));
        }
        // LLVM switches modes itself for an exact quotient, and may schedule assembly in between.
        let is_unsafe = has_assembly && unit.has(is_exact_quotient);
        if flushes > FLUSHES_PER_SWITCH * switches && !is_unsafe { Self::Flush } else { Self::Keep }
    }
}

/// The mode of an `f32` operation that is a single instruction for the GPU.
fn basic_mode(op: &Op) -> Option<FloatMode> {
    use FloatBinary::{Add, Mul, Sub};
    match *op {
        Op::FloatBinary { op: Add | Sub | Mul, mode, a, .. } | Op::Fma { mode, a, .. } => {
            (a.ty.element() == Type::F32).then_some(mode)
        }
        _ => None,
    }
}

/// Clamping comes after the switch back, and would flush the result.
fn can_switch(mode: FloatMode) -> bool {
    !mode.saturate
}

fn is_exact_quotient(op: &Op) -> bool {
    match *op {
        Op::FloatUnary { op: FloatUnary::Rcp, mode, a, .. }
        | Op::FloatBinary { op: FloatBinary::Div, mode, a, .. } => {
            a.ty == Type::F32 && matches!(mode.precision, Precision::Rounded(_))
        }
        _ => false,
    }
}

/// The mode that an operation needs or prefers; `None` if it gives the same result in both.
fn need(op: &Op) -> Option<Denormals> {
    match *op {
        Op::FloatUnary { op: FloatUnary::Abs | FloatUnary::Neg, mode, .. } if !mode.ftz => None,
        // It has no `.ftz`, and hands a small operand on untouched.
        Op::FloatUnary { op: FloatUnary::Tanh, a, .. } if a.ty == Type::F32 => None,
        Op::FloatBinary { op: FloatBinary::CopySign, .. } => None,
        // Exact rounding of a quotient or a root looks at the result before it is flushed.
        Op::FloatUnary { mode, a, .. } | Op::FloatBinary { op: FloatBinary::Div, mode, a, .. }
            if is_directed(mode) =>
        {
            arithmetic(a, false)
        }
        Op::FloatUnary { mode, a, .. }
        | Op::FloatBinary { mode, a, .. }
        | Op::Fma { mode, a, .. } => arithmetic(a, mode.ftz),
        Op::Setp { comparison, .. } | Op::Set { comparison, .. } => {
            arithmetic(comparison.a, comparison.ftz)
        }
        Op::SelectBySign { ftz, c, .. } => arithmetic(c, ftz),
        Op::Convert { mode, dst, a, .. } => conversion(mode, a.ty.element(), dst.ty.element()),
        // In global memory, NVIDIA flushes `f32` too.
        Op::Atomic { access, b, .. } if (access.space, b.ty) != (Space::Global, Type::F32) => {
            arithmetic(b, false)
        }
        _ => None,
    }
}

fn is_directed(mode: FloatMode) -> bool {
    matches!(mode.precision, Precision::Rounded(rounding) if rounding != Rounding::Nearest)
}

fn arithmetic(operand: Operand, ftz: bool) -> Option<Denormals> {
    match operand.ty.element() {
        Type::F32 if ftz => Some(Denormals::Flush),
        // `bf16` is computed in `f32`, whose subnormals it shares.
        Type::F32 | Type::BF16 => Some(Denormals::Keep),
        _ => None,
    }
}

fn conversion(mode: ConvertMode, from: Type, to: Type) -> Option<Denormals> {
    let has_range = |ty| matches!(ty, Type::F32 | Type::BF16 | Type::TF32);
    let rounds_tiny_to_zero = !matches!(mode.rounding, Some(Rounding::Down | Rounding::Up));
    let moves_bits = from != to && has_range(from) && has_range(to) && !mode.saturate;
    let sees_subnormals = if has_range(from) {
        let keeps_tiny = !mode.integral && (has_range(to) || to == Type::F64);
        !moves_bits && (keeps_tiny || !rounds_tiny_to_zero)
    } else {
        from == Type::F64 && has_range(to)
    };
    let corrects_rounding = from == Type::F64 && mode.rounding != Some(Rounding::Nearest);
    match (sees_subnormals, mode.ftz && !corrects_rounding) {
        (_, true) => Some(Denormals::Flush),
        (true, false) => Some(Denormals::Keep),
        (false, false) => None,
    }
}
