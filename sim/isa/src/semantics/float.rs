//! Vector floating-point arithmetic and conversions.

use super::integer::pack;
use super::{Argument, Flag, Outcome, VectorOp, common, rare};
use crate::float::approximate::{self, cos_turns, exp2, log2, loose_double, sin_turns, single};
use crate::float::{self, F16, Float, Mode, Nans, Rounding, divide};

pub fn find(name: &str) -> Option<VectorOp> {
    conversion(name).or_else(|| particular(name)).or_else(|| match name.rsplit_once('_')? {
        (stem, "f16") => general::<F16>(stem),
        (stem, "f32") => general::<f32>(stem),
        (stem, "f64") => general::<f64>(stem),
        _ => None,
    })
}

macro_rules! extreme {
    ($speed:ident, $maximum:literal, $nans:ident) => {
        $speed(
            #[inline(always)]
            |a: T, b: T, mode: Mode| float::extreme(a, b, $maximum, Nans::$nans, mode),
        )
        .keeping_denormal_result()
    };
}

/// The operations that exist in every precision. The last three are the lowering's own.
pub fn general<T: Float + Argument + Outcome>(stem: &str) -> Option<VectorOp> {
    Some(match stem {
        "add" => common(float::add::<T>),
        "sub" => common(
            #[inline(always)]
            |a: T, b: T, mode: Mode| float::add(a, b.negated(), mode),
        ),
        "mul" => common(float::mul::<T>),
        "fma" => common(float::fma::<T>),
        "min" => extreme!(common, false, Signal),
        "max" => extreme!(common, true, Signal),
        "min_num" => extreme!(common, false, Ignore),
        "max_num" => extreme!(common, true, Ignore),
        "minimum" => extreme!(rare, false, Propagate),
        "maximum" => extreme!(rare, true, Propagate),
        "med3" => common(
            #[inline(always)]
            |a: T, b: T, c: T, mode: Mode| float::median(a, b, c, Nans::Signal, mode),
        ),
        "med3_num" => common(
            #[inline(always)]
            |a: T, b: T, c: T, mode: Mode| float::median(a, b, c, Nans::Ignore, mode),
        ),
        "trunc" => common(|a: T| a.to_integral(Rounding::TowardZero)),
        "ceil" => common(|a: T| a.to_integral(Rounding::Up)),
        "floor" => common(|a: T| a.to_integral(Rounding::Down)),
        "rndne" => common(|a: T| a.to_integral(Rounding::NearestEven)),
        "fract" => common(float::fract::<T>),
        "ldexp" => common(float::ldexp::<T>),
        "frexp_mant" => common(|a: T| float::frexp(a).0),
        "frexp_exp_i32" => common(|a: T| float::frexp(a).1),
        "div_fixup" => common(divide::fixup::<T>),
        "clamp" => common(float::clamp::<T>),
        "flush" => common(T::flushed),
        "drop_zero_sign" => rare(|a: T| if a.magnitude() == 0 { T::of_bits(0) } else { a }),
        _ => return None,
    })
}

macro_rules! approximation {
    ($function:expr) => {
        common(
            #[inline(always)]
            |a: f32| single(a, $function),
        )
    };
}

fn particular(name: &str) -> Option<VectorOp> {
    Some(match name {
        "rcp_f32" | "rcp_iflag_f32" => approximation!(f64::recip),
        "sqrt_f32" => approximation!(f64::sqrt),
        "rsq_f32" => approximation!(|x| x.sqrt().recip()),
        "exp_f32" => approximation!(exp2),
        "log_f32" => approximation!(log2),
        "sin_f32" => common(
            #[inline(always)]
            |a: f32| approximate::loose_single(sin_turns(a.into())),
        ),
        "cos_f32" => approximation!(cos_turns),
        "rcp_f64" => common(|a: f64| loose_double(a.recip())),
        "sqrt_f64" => common(|a: f64| loose_double(a.sqrt())),
        "rsq_f64" => common(|a: f64| loose_double(a.sqrt().recip())),
        "rcp_f16" => rare(|a: F16| F16::narrow(a.widen().recip())),
        "sqrt_f16" => rare(|a: F16| F16::narrow(a.widen().sqrt())),
        "rsq_f16" => rare(|a: F16| F16::narrow(a.widen().sqrt().recip())),
        "exp_f16" => rare(|a: F16| F16::narrow(exp2(a.widen()))),
        "log_f16" => rare(|a: F16| F16::narrow(log2(a.widen()))),
        "sin_f16" => rare(|a: F16| F16::narrow(sin_turns(a.widen()))),
        "cos_f16" => rare(|a: F16| F16::narrow(cos_turns(a.widen()))),
        "trig_preop_f64" => rare(approximate::trig_preop),
        "div_scale_f32" => common(divide::scale::<f32>),
        "div_scale_f64" => common(divide::scale::<f64>),
        "div_fmas_f32" => fmas::<f32>(),
        "div_fmas_f64" => fmas::<f64>(),
        "ldexp_f16" => rare(|a: F16, power: i16, mode: Mode| float::ldexp(a, power.into(), mode)),
        "frexp_exp_i16_f16" => rare(|a: F16| float::frexp(a).1 as i16),
        "mul_dx9_zero_f32" => rare(
            |a: f32, b: f32, mode: Mode| {
                if a == 0.0 || b == 0.0 { 0.0 } else { float::mul(a, b, mode) }
            },
        ),
        "fma_dx9_zero_f32" => {
            rare(
                |a: f32, b: f32, c: f32, mode: Mode| {
                    if a == 0.0 || b == 0.0 { c } else { float::fma(a, b, c, mode) }
                },
            )
        }
        "cubeid_f32" => rare(|x: f32, y: f32, z: f32| cube(x, y, z)[0]),
        "cubesc_f32" => rare(|x: f32, y: f32, z: f32| cube(x, y, z)[1]),
        "cubetc_f32" => rare(|x: f32, y: f32, z: f32| cube(x, y, z)[2]),
        "cubema_f32" => rare(|x: f32, y: f32, z: f32| cube(x, y, z)[3]),
        "pack_b32_f16" => common(|a: F16, b: F16| pack(a.0, b.0)),
        _ => return None,
    })
}

fn fmas<T: Float + Argument + Outcome>() -> VectorOp {
    common(
        #[inline(always)]
        |a: T, b: T, c: T, rescale: Flag, mode: Mode| divide::fmas(a, b, c, rescale.0, mode),
    )
    .keeping_denormal_operands()
}

/// A direction's cube face, its two coordinates there, and twice its major axis.
pub fn cube(x: f32, y: f32, z: f32) -> [f32; 4] {
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 { [5.0, -x, -y, 2.0 * z] } else { [4.0, x, -y, 2.0 * z] }
    } else if y.abs() >= x.abs() {
        if y < 0.0 { [3.0, x, -z, 2.0 * y] } else { [2.0, x, z, 2.0 * y] }
    } else if x < 0.0 {
        [1.0, z, -y, 2.0 * x]
    } else {
        [0.0, -z, -y, 2.0 * x]
    }
}

/// `value as i32`, in a form that vectorises.
#[inline(always)]
fn to_i32(value: f64) -> i32 {
    low_word(value.clamp(i32::MIN.into(), i32::MAX.into())) as i32
}

#[inline(always)]
fn to_u32(value: f64) -> u32 {
    low_word(value.clamp(0.0, u32::MAX.into()))
}

#[inline(always)]
fn low_word(value: f64) -> u32 {
    let number = if value.is_nan() { 0.0 } else { value.trunc() };
    (number + (3u64 << 51) as f64).to_bits() as u32
}

fn signed_norm(value: f64) -> u16 {
    (value.clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16 as u16
}

fn unsigned_norm(value: f64) -> u16 {
    (value * 65535.0).round_ties_even() as u16
}

fn truncate_to_half(value: f32, mode: Mode) -> u16 {
    let half: F16 = float::convert(value.into(), mode.with(0xc, 0xc));
    if mode.flushes_outputs(false) { half.flushed().0 } else { half.0 }
}

fn byte_pair(a: f32, b: f32, bf8: bool, mode: Mode) -> u16 {
    let saturate = mode.has(Mode::SATURATE_HALF);
    u16::from_le_bytes([a, b].map(|x| float::byte_float(x, bf8, Rounding::NearestEven, saturate)))
}

fn widen_pair(bytes: u16, widen: fn(u8) -> f32) -> u64 {
    let [low, high] = bytes.to_le_bytes().map(|byte| widen(byte).bits());
    low | high << 32
}

fn conversion(name: &str) -> Option<VectorOp> {
    Some(match name.strip_prefix("cvt_")? {
        "f32_i32" => common(|a: i32, mode: Mode| float::convert::<f32>(a.into(), mode)),
        "f32_u32" => common(|a: u32, mode: Mode| float::convert::<f32>(a.into(), mode)),
        "f32_f64" => common(float::convert::<f32>),
        "f32_f16" => common(F16::to_f32),
        "f16_f32" => common(
            #[inline(always)]
            |a: f32, mode: Mode| float::convert::<F16>(a.into(), mode),
        ),
        "f16_i16" => common(|a: i16, mode: Mode| float::convert::<F16>(a.into(), mode)),
        "f16_u16" => common(|a: u16, mode: Mode| float::convert::<F16>(a.into(), mode)),
        "f64_f32" => common(|a: f32| f64::from(a)),
        "f64_i32" => common(|a: i32| f64::from(a)),
        "f64_u32" => common(|a: u32| f64::from(a)),
        "i32_f32" => common(|a: f32| to_i32(a.into())),
        "u32_f32" => common(|a: f32| to_u32(a.into())),
        "i32_f64" => common(to_i32),
        "u32_f64" => common(to_u32),
        "i16_f16" => rare(|a: F16| a.to_f32() as i16),
        "u16_f16" => rare(|a: F16| a.to_f32() as u16),
        "floor_i32_f32" => rare(|a: f32| a.floor() as i32),
        "nearest_i32_f32" => rare(|a: f32| (f64::from(a) + 0.5).floor() as i32),
        "f32_ubyte0" => common(|a: u32| f32::from(a as u8)),
        "f32_ubyte1" => common(|a: u32| f32::from((a >> 8) as u8)),
        "f32_ubyte2" => common(|a: u32| f32::from((a >> 16) as u8)),
        "f32_ubyte3" => common(|a: u32| f32::from((a >> 24) as u8)),
        "off_f32_i4" => rare(approximate::sixteenths),
        "norm_i16_f16" => rare(|a: F16| signed_norm(a.widen())),
        "norm_u16_f16" => rare(|a: F16| unsigned_norm(a.widen())),
        "pk_rtz_f16_f32" => rare(|a: f32, b: f32, mode: Mode| {
            pack(truncate_to_half(a, mode), truncate_to_half(b, mode))
        }),
        "pk_i16_f32" => rare(|a: f32, b: f32| pack(a as i16 as u16, b as i16 as u16)),
        "pk_u16_f32" => rare(|a: f32, b: f32| pack(a as u16, b as u16)),
        "pk_norm_i16_f32" => pack_signed_norms::<f32>(),
        "pk_norm_i16_f16" => pack_signed_norms::<F16>(),
        "pk_norm_u16_f32" => pack_unsigned_norms::<f32>(),
        "pk_norm_u16_f16" => pack_unsigned_norms::<F16>(),
        "pk_u8_f32" => rare(|a: f32, byte: u32, old: u32| {
            let shift = byte % 4 * 8;
            old & !(0xff << shift) | u32::from(a.round_ties_even() as u8) << shift
        }),
        "f32_fp8" => rare(|a: u32| float::fp8_to_f32(a as u8)),
        "f32_bf8" => rare(|a: u32| float::bf8_to_f32(a as u8)),
        "pk_f32_fp8" => rare(|a: u16| widen_pair(a, float::fp8_to_f32)),
        "pk_f32_bf8" => rare(|a: u16| widen_pair(a, float::bf8_to_f32)),
        "pk_fp8_f32" => rare(|a: f32, b: f32, mode: Mode| byte_pair(a, b, false, mode)),
        "pk_bf8_f32" => rare(|a: f32, b: f32, mode: Mode| byte_pair(a, b, true, mode)),
        _ => return None,
    })
}

fn pack_signed_norms<T: Float + Argument>() -> VectorOp {
    rare(|a: T, b: T| pack(signed_norm(a.widen()), signed_norm(b.widen())))
}

fn pack_unsigned_norms<T: Float + Argument>() -> VectorOp {
    rare(|a: T, b: T| pack(unsigned_norm(a.widen()), unsigned_norm(b.widen())))
}

#[inline(always)]
fn half_dot(a: u32, b: u32) -> f32 {
    let half = |word: u32| F16(word as u16).to_f32();
    half(a) * half(b) + half(a >> 16) * half(b >> 16)
}

#[inline(always)]
fn brain(word: u32) -> f32 {
    float::bf16_to_f32(word as u16).flushed()
}

#[inline(always)]
fn brain_dot(a: u32, b: u32) -> f32 {
    brain(a) * brain(b) + brain(a >> 16) * brain(b >> 16)
}

fn byte_dot(a: u32, b: u32, sum: f32, widen: [fn(u8) -> f32; 2]) -> f32 {
    let pairs = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
    pairs.fold(sum, |sum, (a, b)| sum + widen[0](a) * widen[1](b))
}

pub fn dot_product(name: &str) -> Option<VectorOp> {
    use float::{bf8_to_f32 as bf8, fp8_to_f32 as fp8};
    Some(match name {
        "dot2_f32_f16" => common(
            #[inline(always)]
            |a: u32, b: u32, c: f32| half_dot(a, b) + c,
        ),
        "dot2_f32_bf16" => common(|a: u32, b: u32, c: f32| brain_dot(a, b) + c),
        "dot2_f16_f16" => rare(|a: u32, b: u32, c: F16| F16::from_f32(half_dot(a, b) + c.to_f32())),
        "dot2_bf16_bf16" => rare(|a: u32, b: u32, c: u16| {
            float::bf16_from_f32((brain_dot(a, b) + brain(c.into())).flushed())
        }),
        "dot4_f32_fp8_fp8" => rare(|a: u32, b: u32, c: f32| byte_dot(a, b, c, [fp8, fp8])),
        "dot4_f32_fp8_bf8" => rare(|a: u32, b: u32, c: f32| byte_dot(a, b, c, [fp8, bf8])),
        "dot4_f32_bf8_fp8" => rare(|a: u32, b: u32, c: f32| byte_dot(a, b, c, [bf8, fp8])),
        "dot4_f32_bf8_bf8" => rare(|a: u32, b: u32, c: f32| byte_dot(a, b, c, [bf8, bf8])),
        _ => return None,
    })
}
