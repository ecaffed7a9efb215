//! Floating-point arithmetic.
//!
//! An operand may be a pair, which is a vector of two. `bf16` arrives as bits and is computed in
//! `f32`.

mod approximate;
pub mod format;
pub mod rounding;
pub mod switch;
pub mod underflow;

use ptx::Type;
use ptx::ir::{FloatBinary, FloatClass, FloatMode, FloatUnary, MinMax, Precision, Rounding};
use zluda_protocol::Target;

use self::format::Format;
use self::switch::Switch;
use crate::denormals::Denormals;
use crate::llvm::Value;

/// What float operations need to know of the kernel they are in.
#[derive(Clone, Copy)]
pub struct Floats {
    pub denormals: Denormals,
    pub target: Target,
}

impl Floats {
    pub fn unary<'a>(self, op: FloatUnary, mode: FloatMode, ty: Type, a: Value<'a>) -> Value<'a> {
        match (op, ty) {
            (FloatUnary::Abs, Type::BF16) => return a & 0x7fff,
            (FloatUnary::Neg, Type::BF16) => return a ^ 0x8000,
            _ => {}
        }
        let a = self.input(a, ty, mode.ftz);
        let result = match (op, mode.precision) {
            (FloatUnary::Abs, _) => a.abs(),
            (FloatUnary::Neg, _) => -a,
            // No reciprocal comes close enough to the smallest normal number to round to it.
            (FloatUnary::Rcp, Precision::Rounded(Rounding::Nearest)) => a.ty().real(1.0) / a,
            (FloatUnary::Rcp, Precision::Rounded(to)) => divide(a.ty().real(1.0), a, to, mode.ftz),
            (FloatUnary::Sqrt, Precision::Rounded(to)) => rounding::square_root(a, to),
            _ => per_element([a], |[a]| approximate::unary(op, a, mode.ftz)),
        };
        self.output(result, ty, mode)
    }

    pub fn binary<'a>(
        self,
        op: FloatBinary,
        mode: FloatMode,
        ty: Type,
        a: Value<'a>,
        b: Value<'a>,
    ) -> Value<'a> {
        let [a, b] = [a, b].map(|operand| self.input(operand, ty, mode.ftz));
        let switch = self.switch(mode, ty);
        let basic = |mnemonic, nearest: &dyn Fn() -> Value<'a>, operands| match mode.precision {
            _ if switch.is_needed() => switch.run(mnemonic, operands),
            Precision::Rounded(_) => nearest(),
            _ => nearest().allow_contraction(),
        };
        let result = match (op, mode.precision) {
            (FloatBinary::Add, _) => basic("add", &|| a + b, [a, b]),
            (FloatBinary::Sub, _) => basic("add", &|| a - b, [a, -b]),
            (FloatBinary::Mul, _) if flushes_exact_result(mode, ty) => underflow::flush_when(
                basic("mul", &|| a * b, [a, b]),
                underflow::is_tiny_product(a, b),
            ),
            (FloatBinary::Mul, _) => basic("mul", &|| a * b, [a, b]),
            (FloatBinary::Div, Precision::Rounded(to)) => divide(a, b, to, mode.ftz),
            (FloatBinary::Div, Precision::Full) => approximate::divide_full_range(a, b),
            (FloatBinary::Div, _) => approximate::divide(a, b, mode.ftz),
            (FloatBinary::Min(kind), _) => extreme("llvm.minimumnum", kind, a, b),
            (FloatBinary::Max(kind), _) => extreme("llvm.maximumnum", kind, a, b),
            (FloatBinary::CopySign, _) => b.with_sign_of(a),
        };
        self.output(result, ty, mode)
    }

    pub fn fma<'a>(self, mode: FloatMode, ty: Type, operands: [Value<'a>; 3]) -> Value<'a> {
        let operands @ [a, b, c] = operands.map(|operand| self.input(operand, ty, mode.ftz));
        let switch = self.switch(mode, ty);
        let mut result = if ty == Type::BF16 {
            // Rounding to nearest twice can be wrong. The odd neighbour remembers what was lost.
            let [down, up] = [Rounding::Down, Rounding::Up]
                .map(|rounding| Switch { rounding, ..switch }.run("fma", operands));
            down.to_bits().to_unsigned(1).select(down, up)
        } else if switch.is_needed() {
            switch.run("fma", operands)
        } else {
            a.fma(b, c)
        };
        // As `fma` must name a rounding, `.rn` is its everyday form.
        let is_everyday = ty == Type::F32 && switch.rounding == Rounding::Nearest;
        if flushes_exact_result(mode, ty) && !is_everyday {
            result = underflow::flush_when(result, underflow::is_tiny_fused(switch, operands));
        }
        self.output(result, ty, mode)
    }

    fn switch(self, mode: FloatMode, ty: Type) -> Switch {
        let rounding = match mode.precision {
            Precision::Rounded(to) => to,
            _ => Rounding::Nearest,
        };
        let keeps_subnormals = self.denormals == Denormals::Flush && ty == Type::F32 && !mode.ftz;
        Switch { target: self.target, rounding, keeps_subnormals }
    }

    /// Makes an operand ready for an instruction that computes with it.
    pub fn input<'a>(self, value: Value<'a>, ty: Type, ftz: bool) -> Value<'a> {
        let value = if ty == Type::BF16 { format::from_bf16(value) } else { value };
        if ftz && !self.hardware_flushes(value) { self.flush(value) } else { value }
    }

    fn output<'a>(self, mut value: Value<'a>, ty: Type, mode: FloatMode) -> Value<'a> {
        if mode.ftz {
            value = self.flush(value);
        }
        if mode.saturate {
            value = saturate(value);
        }
        if ty == Type::BF16 {
            value = format::to_bf16(value, Rounding::Nearest);
        }
        if mode.relu { Format::of(ty).relu(value.to_bits()) } else { value }
    }

    fn hardware_flushes(self, value: Value) -> bool {
        self.denormals == Denormals::Flush && value.width() == 32
    }

    /// Turns a subnormal into a zero of the same sign.
    pub fn flush(self, value: Value<'_>) -> Value<'_> {
        if self.hardware_flushes(value) {
            // Free after any real operation. It matters where LLVM drops one, as in `x * 1.0`.
            return value.apply("llvm.canonicalize", &[]);
        }
        // Unlike a comparison, this lets LLVM drop the flush of what cannot be subnormal.
        underflow::flush_when(value, test(FloatClass::Subnormal, value))
    }
}

/// Whether a product is checked for [`underflow`]. Most of a `-use_fast_math` kernel is `f32`
/// products that name no rounding, and they are not: the check costs more than they do.
fn flushes_exact_result(mode: FloatMode, ty: Type) -> bool {
    match mode.precision {
        Precision::Rounded(Rounding::Zero) => false,
        Precision::Rounded(_) => mode.ftz,
        _ => mode.ftz && ty != Type::F32,
    }
}

fn divide<'a>(a: Value<'a>, b: Value<'a>, to: Rounding, ftz: bool) -> Value<'a> {
    let quotient = rounding::divide(a, b, to);
    if ftz { underflow::flush_when(quotient, underflow::is_tiny_quotient(a, b)) } else { quotient }
}

/// Clamps to [0, 1]. NaN gives +0.
pub fn saturate(value: Value<'_>) -> Value<'_> {
    let ty = value.ty();
    value.apply("llvm.maximumnum", &[ty.real(0.0)]).apply("llvm.minimumnum", &[ty.real(1.0)])
}

/// `min` or `max`. Like PTX, these intrinsics put -0 below +0 and ignore a NaN of either kind.
fn extreme<'a>(intrinsic: &str, kind: MinMax, a: Value<'a>, b: Value<'a>) -> Value<'a> {
    let mut result = if kind.xorsign_abs {
        let sign = (a.to_bits() ^ b.to_bits()).to_float_bits();
        a.abs().apply(intrinsic, &[b.abs()]).with_sign_of(sign)
    } else {
        a.apply(intrinsic, &[b])
    };
    if kind.propagate_nan {
        let canonical_nan = a.ty().constant((1 << (a.width() - 1)) - 1);
        result = result.or_when(a.is_nan() | b.is_nan(), canonical_nan);
    }
    result
}

/// `testp`
pub fn test(class: FloatClass, a: Value<'_>) -> Value<'_> {
    // The bits of `llvm.is.fpclass`, for both signs.
    const NAN: u32 = 0x003;
    const INFINITE: u32 = 0x204;
    const NORMAL: u32 = 0x108;
    const SUBNORMAL: u32 = 0x090;
    const ZERO: u32 = 0x060;
    let classes = match class {
        FloatClass::Finite => NORMAL | SUBNORMAL | ZERO,
        FloatClass::Infinite => INFINITE,
        FloatClass::Number => INFINITE | NORMAL | SUBNORMAL | ZERO,
        FloatClass::NotANumber => NAN,
        FloatClass::Normal => NORMAL | ZERO,
        FloatClass::Subnormal => SUBNORMAL,
    };
    a.apply("llvm.is.fpclass", &[a.ir().u32(classes)])
}

/// Applies a scalar operation to scalars, or to each lane of vectors.
fn per_element<'a, const N: usize>(
    operands: [Value<'a>; N],
    operation: impl Fn([Value<'a>; N]) -> Value<'a>,
) -> Value<'a> {
    let Some(lanes) = operands[0].ty().lanes() else { return operation(operands) };
    let elements = operands.map(Value::elements);
    let lane = |lane| operation(elements.each_ref().map(|elements| elements[lane]));
    operands[0].ir().vector(&(0..lanes as usize).map(lane).collect::<Vec<_>>())
}

/// Splits a value into a fraction in [0.5, 1) and a power of two. Zero, infinity and NaN give
/// themselves and 0.
fn split(value: Value<'_>) -> (Value<'_>, Value<'_>) {
    let ir = value.ir();
    let exponent = ir.intrinsic("llvm.amdgcn.frexp.exp", &[ir.int(32), value.ty()], &[value]);
    (value.apply("llvm.amdgcn.frexp.mant", &[]), exponent)
}

/// `value * 2^exponent`
fn scale<'a>(value: Value<'a>, exponent: Value<'a>) -> Value<'a> {
    value.ir().intrinsic("llvm.ldexp", &[value.ty(), exponent.ty()], &[value, exponent])
}
