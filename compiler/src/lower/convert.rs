//! `cvt` and `cvt.pack`.

use ptx::Type;
use ptx::ir::{ConvertMode, Rounding};

use super::float::format::{self, Format, Tiny};
use super::float::rounding::Nearest;
use super::float::{self, Floats, underflow};
use crate::llvm::Value;

#[derive(Clone, Copy)]
pub struct Conversion {
    pub floats: Floats,
    pub mode: ConvertMode,
    pub from: Type,
    pub to: Type,
}

impl Conversion {
    /// With `b`, the result is a pair that has `a` in its upper half.
    pub fn apply<'a>(self, a: Value<'a>, b: Option<Value<'a>>) -> Value<'a> {
        let ir = a.ir();
        let (from, sources) = match (Tiny::in_pair(self.from), b) {
            (Some(tiny), _) => (Type::F16, tiny.decode(a.bitcast(ir.int(8).vector(2))).elements()),
            (None, Some(b)) => (self.from, vec![b, a]),
            (None, None) => (self.from.element(), a.elements()),
        };
        let scalar = Self { from, to: self.to.element(), ..self };
        match &sources.into_iter().map(|a| scalar.scalar(a)).collect::<Vec<_>>()[..] {
            [only] => *only,
            pair => ir.vector(pair),
        }
    }

    fn scalar(self, a: Value<'_>) -> Value<'_> {
        match (self.from.is_float(), self.to.is_float()) {
            (false, false) if self.mode.saturate => {
                clamp(a, self.from.is_signed(), self.to.bits(), self.to.is_signed())
            }
            (false, false) => a.resize(self.to.bits(), self.from.is_signed()),
            (false, true) => self.finish(self.round_integer(a)),
            (true, false) => self.saturate_to_integer(self.source(a)),
            (true, true) => match Tiny::in_pair(self.to) {
                Some(tiny) => tiny.encode(self.source(a).to_float(32), self.mode.relu),
                None if self.mode.ftz && self.from == Type::F64 => self
                    .finish(underflow::flush_when(self.round_float(a), underflow::is_tiny(a, 32))),
                None => self.finish(self.round_float(self.source(a))),
            },
        }
    }

    fn rounding(self) -> Rounding {
        self.mode.rounding.filter(|_| !self.mode.integral).unwrap_or(Rounding::Nearest)
    }

    /// A float source as an IEEE value, flushed and made whole if the instruction says so.
    fn source(self, mut a: Value<'_>) -> Value<'_> {
        match self.from {
            Type::BF16 => a = format::from_bf16(a),
            Type::F32 if self.mode.ftz => a = self.floats.flush(a),
            _ => {}
        }
        match self.mode.rounding.filter(|_| self.mode.integral) {
            None => a,
            Some(Rounding::Zero) if !self.to.is_float() => a,
            Some(Rounding::Zero) => a.apply("llvm.trunc", &[]),
            Some(Rounding::Down) => a.apply("llvm.floor", &[]),
            Some(Rounding::Up) => a.apply("llvm.ceil", &[]),
            Some(Rounding::Nearest | Rounding::NearestAway) => a.apply("llvm.roundeven", &[]),
        }
    }

    fn saturate_to_integer(self, a: Value<'_>) -> Value<'_> {
        let (bits, signed) = (self.to.bits(), self.to.is_signed());
        let a = a.to_float(a.width().max(32));
        let mut result = a.float_to_int(bits.max(32), signed);
        if bits < 32 {
            result = clamp(result, signed, bits, signed);
        }
        if self.from == Type::F64 || bits == 64 {
            result = result.or_when(a.is_nan(), 1u64 << (bits - 1));
        }
        result
    }

    fn round_integer(self, a: Value<'_>) -> Value<'_> {
        let signed = self.from.is_signed();
        match (self.to, self.rounding()) {
            (Type::BF16, _) => self.round_float(Nearest::of_integer(a, signed, 32).round_to_odd()),
            (to, Rounding::Nearest) => a.int_to_float(to.bits(), signed),
            (to, rounding) => Nearest::of_integer(a, signed, to.bits()).round(rounding),
        }
    }

    /// Gives `bf16` and `tf32` as bits, and the IEEE types as floats.
    fn round_float(self, mut a: Value<'_>) -> Value<'_> {
        let (width, rounding) = (self.to.bits(), self.rounding());
        if a.width() == 64 && width == 16 {
            a = Nearest::of_float(a, 32).round_to_odd();
        }
        match self.to {
            Type::BF16 => format::to_bf16(a.to_float(32), rounding),
            Type::TF32 => format::to_tf32(a, rounding),
            _ if width >= a.width() || rounding == Rounding::Nearest => a.to_float(width),
            _ => Nearest::of_float(a, width).round(rounding),
        }
    }

    fn finish(self, mut result: Value<'_>) -> Value<'_> {
        if self.mode.ftz && self.to == Type::F32 {
            result = self.floats.flush(result);
        }
        if self.mode.saturate {
            result = float::saturate(result);
        }
        if self.mode.saturate_finite {
            result = Format::of(self.to).make_finite(result.to_bits());
        }
        if self.mode.relu {
            result = Format::of(self.to).relu(result.to_bits());
        }
        result
    }
}

/// The nearest integer of `bits` bits, in a value of that width.
pub fn clamp(a: Value<'_>, from_signed: bool, bits: u32, to_signed: bool) -> Value<'_> {
    let magnitude_bits = |bits, signed| bits - u32::from(signed);
    let (held, kept) = (magnitude_bits(a.width(), from_signed), magnitude_bits(bits, to_signed));
    let mut result = a;
    if from_signed && !to_signed {
        result = result.max(0, true);
    } else if from_signed && kept < held {
        result = result.max(!result.ty().constant((1 << kept) - 1), true);
    }
    if kept < held {
        result = result.min((1u64 << kept) - 1, from_signed);
    }
    result.resize(bits, from_signed)
}

/// `cvt.pack.sat`
pub fn pack<'a>(
    bits: u32,
    signed: bool,
    a: Value<'a>,
    b: Value<'a>,
    c: Option<Value<'a>>,
) -> Value<'a> {
    let [a, b] = [a, b].map(|value| clamp(value, true, bits, signed).to_unsigned(32));
    let pair = (a << bits) | b;
    c.map_or(pair, |c| pair | (c << (2 * bits)))
}
