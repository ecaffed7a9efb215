//! Vector integer arithmetic.

use super::{Flag, VectorOp, common, rare};

#[inline(always)]
pub fn leading_zeros(a: u32) -> u32 {
    if a == 0 { u32::MAX } else { a.leading_zeros() }
}

#[inline(always)]
pub fn trailing_zeros(a: u32) -> u32 {
    if a == 0 { u32::MAX } else { a.trailing_zeros() }
}

pub fn leading_signs(a: i32) -> u32 {
    leading_zeros((a ^ a >> 31) as u32)
}

#[inline(always)]
fn u24(a: u32) -> u64 {
    (a & 0xff_ffff).into()
}

#[inline(always)]
fn i24(a: i32) -> i64 {
    (a << 8 >> 8).into()
}

#[inline(always)]
fn add_carry(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let partial = a.wrapping_add(b);
    let sum = partial.wrapping_add(carry.into());
    (sum, (partial < a) | (sum < partial))
}

#[inline(always)]
fn sub_borrow(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    (a.wrapping_sub(b).wrapping_sub(borrow.into()), (a < b) | (a == b) & borrow)
}

#[inline(always)]
fn median<T: Ord + Copy>(a: T, b: T, c: T) -> T {
    a.min(b).max(a.max(b).min(c))
}

#[inline(always)]
fn permute_byte(high: u32, low: u32, selector: u32) -> u32 {
    let byte = (if selector & 4 == 0 { low } else { high }) >> (selector % 4 * 8) & 0xff;
    let half = (if selector & 2 == 0 { low } else { high }) >> (selector % 2 * 16);
    let sign = (half >> 15 & 1) * 0xff;
    let constant = if selector == 12 { 0 } else { 0xff };
    let special = if selector < 12 { sign } else { constant };
    if selector < 8 { byte } else { special }
}

/// The sum of products of `BITS`-wide elements.
#[inline(always)]
fn dot<const BITS: u32>(a: u32, b: u32, signed: [bool; 2]) -> i64 {
    let element = |word: u32, index: u32, signed: bool| {
        let top = word << (32 - BITS - index * BITS);
        if signed { top as i32 >> (32 - BITS) } else { (top >> (32 - BITS)) as i32 }
    };
    let mut sum = 0;
    for index in 0..32 / BITS {
        sum += i64::from(element(a, index, signed[0])) * i64::from(element(b, index, signed[1]));
    }
    sum
}

/// The sum of absolute differences of bytes. A masked one skips the zero bytes of `b`.
fn byte_distance(a: u32, b: u32, masked: bool) -> u32 {
    let pairs = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
    pairs.filter(|&(_, b)| !masked || b != 0).map(|(a, b)| u32::from(a.abs_diff(b))).sum()
}

fn half_distance(a: u32, b: u32) -> u32 {
    (a & 0xffff).abs_diff(b & 0xffff) + (a >> 16).abs_diff(b >> 16)
}

fn quad_distance(a: u64, b: u32, sums: u64, masked: bool) -> u64 {
    (0..4).fold(0, |result, index| {
        let distance = byte_distance((a >> (8 * index)) as u32, b, masked);
        result | (u64::from(distance).wrapping_add(sums >> (16 * index)) & 0xffff) << (16 * index)
    })
}

#[inline(always)]
pub fn pack(low: u16, high: u16) -> u32 {
    u32::from(low) | u32::from(high) << 16
}

fn to_i16(value: i32) -> i16 {
    value.clamp(i16::MIN.into(), i16::MAX.into()) as i16
}

fn to_i32(value: i64) -> i32 {
    value.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

fn to_u32(value: u64) -> u32 {
    value.min(u32::MAX.into()) as u32
}

pub fn find(name: &str) -> Option<VectorOp> {
    Some(match name {
        "mov_b32" => common(|a: u32| a),
        "cndmask_b32" => common(|a: u32, b: u32, pick: Flag| if pick.0 { b } else { a }),
        "not_b32" => common(|a: u32| !a),
        "and_b32" => common(|a: u32, b: u32| a & b),
        "or_b32" => common(|a: u32, b: u32| a | b),
        "xor_b32" => common(|a: u32, b: u32| a ^ b),
        "xnor_b32" => common(|a: u32, b: u32| !(a ^ b)),
        "or3_b32" => common(|a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => common(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => common(|a: u32, b: u32, c: u32| a & b | c),
        "bfi_b32" => common(|mask: u32, a: u32, b: u32| mask & a | !mask & b),
        "add_nc_u32" | "add_nc_i32" => common(u32::wrapping_add),
        "sub_nc_u32" | "sub_nc_i32" => common(u32::wrapping_sub),
        "add3_u32" => common(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        "xad_u32" => common(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        "add_co_u32" => common(|a: u32, b: u32| (a.wrapping_add(b), a > !b)),
        "sub_co_u32" => common(|a: u32, b: u32| (a.wrapping_sub(b), a < b)),
        "add_co_ci_u32" => common(|a: u32, b: u32, carry: Flag| add_carry(a, b, carry.0)),
        "sub_co_ci_u32" => common(|a: u32, b: u32, borrow: Flag| sub_borrow(a, b, borrow.0)),
        "lshlrev_b32" => common(|by: u32, a: u32| a.wrapping_shl(by)),
        "lshrrev_b32" => common(|by: u32, a: u32| a.wrapping_shr(by)),
        "ashrrev_i32" => common(|by: u32, a: i32| a.wrapping_shr(by)),
        "lshlrev_b64" => common(|by: u32, a: u64| a.wrapping_shl(by)),
        "lshrrev_b64" => common(|by: u32, a: u64| a.wrapping_shr(by)),
        "ashrrev_i64" => common(|by: u32, a: i64| a.wrapping_shr(by)),
        "lshl_add_u32" => common(|a: u32, by: u32, c: u32| a.wrapping_shl(by).wrapping_add(c)),
        "add_lshl_u32" => common(|a: u32, b: u32, by: u32| a.wrapping_add(b).wrapping_shl(by)),
        "lshl_or_b32" => common(|a: u32, by: u32, c: u32| a.wrapping_shl(by) | c),
        "alignbit_b32" => common(|a: u32, b: u32, by: u16| a << 1 << (!by & 31) | b >> (by & 31)),
        "alignbyte_b32" => rare(|a: u32, b: u32, by: u16| {
            ((u64::from(a) << 32 | u64::from(b)) >> (by % 4 * 8)) as u32
        }),
        "bfe_u32" => common(|a: u32, at: u32, bits: u32| a.wrapping_shr(at) & !(!0 << (bits & 31))),
        "bfe_i32" => common(|a: i32, at: u32, bits: u32| {
            let spare = bits.wrapping_neg() & 31;
            if spare == 0 { 0 } else { a.wrapping_shr(at) << spare >> spare }
        }),
        "bfm_b32" => rare(|bits: u32, at: u32| (1u32.wrapping_shl(bits) - 1).wrapping_shl(at)),
        "bfrev_b32" => common(u32::reverse_bits),
        "bcnt_u32_b32" => common(|a: u32, b: u32| a.count_ones().wrapping_add(b)),
        "clz_i32_u32" => common(leading_zeros),
        "ctz_i32_b32" => common(trailing_zeros),
        "cls_i32" => rare(leading_signs),
        "perm_b32" => common(
            #[inline(always)]
            |a: u32, b: u32, selectors: u32| {
                let mut result = 0;
                for index in 0..4 {
                    result |= permute_byte(a, b, selectors >> (8 * index) & 0xff) << (8 * index);
                }
                result
            },
        ),
        "mul_lo_u32" => common(u32::wrapping_mul),
        "mul_hi_u32" => common(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul_hi_i32" => common(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "mul_u32_u24" => common(|a: u32, b: u32| (u24(a) * u24(b)) as u32),
        "mul_i32_i24" => common(|a: i32, b: i32| (i24(a) * i24(b)) as i32),
        "mul_hi_u32_u24" => common(|a: u32, b: u32| ((u24(a) * u24(b)) >> 32) as u32),
        "mul_hi_i32_i24" => rare(|a: i32, b: i32| ((i24(a) * i24(b)) >> 32) as i32),
        "mad_u32_u24" => common(|a: u32, b: u32, c: u32| c.wrapping_add((u24(a) * u24(b)) as u32)),
        "mad_i32_i24" => common(|a: i32, b: i32, c: i32| c.wrapping_add((i24(a) * i24(b)) as i32)),
        "mad_u64_u32" => common(|a: u32, b: u32, c: u64| {
            let sum = c.wrapping_add(u64::from(a) * u64::from(b));
            (sum, sum < c)
        }),
        // The flag is bit 64 of the signed sum.
        "mad_i64_i32" => common(|a: i32, b: i32, c: i64| {
            let product = i64::from(a) * i64::from(b);
            let sum = c.wrapping_add(product);
            (sum, (product & c | (product | c) & !sum) < 0)
        }),
        "min_i32" => common(|a: i32, b: i32| a.min(b)),
        "max_i32" => common(|a: i32, b: i32| a.max(b)),
        "min_u32" => common(|a: u32, b: u32| a.min(b)),
        "max_u32" => common(|a: u32, b: u32| a.max(b)),
        "med3_i32" => common(median::<i32>),
        "med3_u32" => common(median::<u32>),
        "sad_u8" => rare(|a: u32, b: u32, c: u32| c.wrapping_add(byte_distance(a, b, false))),
        "msad_u8" => rare(|a: u32, b: u32, c: u32| c.wrapping_add(byte_distance(a, b, true))),
        "sad_hi_u8" => {
            rare(|a: u32, b: u32, c: u32| c.wrapping_add(byte_distance(a, b, false) << 16))
        }
        "sad_u16" => rare(|a: u32, b: u32, c: u32| c.wrapping_add(half_distance(a, b))),
        "sad_u32" => rare(|a: u32, b: u32, c: u32| c.wrapping_add(a.abs_diff(b))),
        "qsad_pk_u16_u8" => rare(|a: u64, b: u32, c: u64| quad_distance(a, b, c, false)),
        "mqsad_pk_u16_u8" => rare(|a: u64, b: u32, c: u64| quad_distance(a, b, c, true)),
        "lerp_u8" => rare(|a: u32, b: u32, c: u32| {
            let mean = |at: u32| ((a >> at & 0xff) + (b >> at & 0xff) + (c >> at & 1)) >> 1 << at;
            mean(0) | mean(8) | mean(16) | mean(24)
        }),
        "cvt_pk_u16_u32" => rare(|a: u32, b: u32| a.min(0xffff) | b.min(0xffff) << 16),
        "cvt_pk_i16_i32" => rare(|a: i32, b: i32| pack(to_i16(a) as u16, to_i16(b) as u16)),
        "sat_pk_u8_i16" => {
            rare(|a: i32| ((a << 16 >> 16).clamp(0, 255) | (a >> 16).clamp(0, 255) << 8) as u16)
        }
        _ => return narrow(name),
    })
}

fn narrow(name: &str) -> Option<VectorOp> {
    Some(match name {
        "mov_b16" => common(|a: u16| a),
        "cndmask_b16" => common(|a: u16, b: u16, pick: Flag| if pick.0 { b } else { a }),
        "not_b16" => common(|a: u16| !a),
        "and_b16" => common(|a: u16, b: u16| a & b),
        "or_b16" => common(|a: u16, b: u16| a | b),
        "xor_b16" => common(|a: u16, b: u16| a ^ b),
        "add_nc_u16" | "add_nc_i16" | "add_u16" | "add_i16" => common(u16::wrapping_add),
        "sub_nc_u16" | "sub_nc_i16" | "sub_u16" | "sub_i16" => common(u16::wrapping_sub),
        "mul_lo_u16" => common(u16::wrapping_mul),
        "mad_u16" | "mad_i16" => common(|a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c)),
        "mad_u32_u16" => {
            common(|a: u16, b: u16, c: u32| c.wrapping_add(u32::from(a) * u32::from(b)))
        }
        "mad_i32_i16" => {
            common(|a: i16, b: i16, c: i32| c.wrapping_add(i32::from(a) * i32::from(b)))
        }
        "lshlrev_b16" => common(|by: u16, a: u16| a << (by & 15)),
        "lshrrev_b16" => common(|by: u16, a: u16| a >> (by & 15)),
        "ashrrev_i16" => common(|by: u16, a: i16| a >> (by & 15)),
        "min_i16" => common(|a: i16, b: i16| a.min(b)),
        "max_i16" => common(|a: i16, b: i16| a.max(b)),
        "min_u16" => common(|a: u16, b: u16| a.min(b)),
        "max_u16" => common(|a: u16, b: u16| a.max(b)),
        "med3_i16" => rare(median::<i16>),
        "med3_u16" => rare(median::<u16>),
        "cvt_i32_i16" => common(|a: i16| i32::from(a)),
        "cvt_u32_u16" => common(|a: u16| u32::from(a)),
        _ => return None,
    })
}

/// The form that the clamp bit asks for.
pub fn saturating(name: &str) -> Option<VectorOp> {
    Some(match name {
        "add_nc_u32" => common(u32::saturating_add),
        "sub_nc_u32" => common(u32::saturating_sub),
        "add_nc_i32" => rare(i32::saturating_add),
        "sub_nc_i32" => rare(i32::saturating_sub),
        "add_nc_u16" | "add_u16" => rare(u16::saturating_add),
        "sub_nc_u16" | "sub_u16" => rare(u16::saturating_sub),
        "add_nc_i16" | "add_i16" => rare(i16::saturating_add),
        "sub_nc_i16" | "sub_i16" => rare(i16::saturating_sub),
        "add_co_u32" => rare(|a: u32, b: u32| (a.saturating_add(b), a > !b)),
        "sub_co_u32" => rare(|a: u32, b: u32| (a.saturating_sub(b), a < b)),
        "mul_u32_u24" => rare(|a: u32, b: u32| to_u32(u24(a) * u24(b))),
        "mul_i32_i24" => rare(|a: i32, b: i32| to_i32(i24(a) * i24(b))),
        "mad_u32_u24" => rare(|a: u32, b: u32, c: u32| to_u32(u24(a) * u24(b) + u64::from(c))),
        "mad_i32_i24" => rare(|a: i32, b: i32, c: i32| to_i32(i24(a) * i24(b) + i64::from(c))),
        "mad_u16" => rare(|a: u16, b: u16, c: u16| a.saturating_mul(b).saturating_add(c)),
        "mad_i16" => {
            rare(|a: i16, b: i16, c: i16| to_i16(i32::from(a) * i32::from(b) + i32::from(c)))
        }
        "mad_u32_u16" => {
            rare(|a: u16, b: u16, c: u32| c.saturating_add(u32::from(a) * u32::from(b)))
        }
        "mad_i32_i16" => {
            rare(|a: i16, b: i16, c: i32| c.saturating_add(i32::from(a) * i32::from(b)))
        }
        "sad_u8" => rare(|a: u32, b: u32, c: u32| c.saturating_add(byte_distance(a, b, false))),
        "msad_u8" => rare(|a: u32, b: u32, c: u32| c.saturating_add(byte_distance(a, b, true))),
        "sad_u16" => rare(|a: u32, b: u32, c: u32| c.saturating_add(half_distance(a, b))),
        "sad_u32" => rare(|a: u32, b: u32, c: u32| c.saturating_add(a.abs_diff(b))),
        _ => return None,
    })
}

/// An integer dot product. `signed` has a bit for each factor, and matters to the `iu` forms.
pub fn dot_product(name: &str, signed: u8, clamp: bool) -> Option<VectorOp> {
    fn with<const BITS: u32, const A: bool, const B: bool>(clamp: bool) -> VectorOp {
        if clamp {
            rare(|a: u32, b: u32, c: i32| to_i32(dot::<BITS>(a, b, [A, B]) + i64::from(c)))
        } else {
            common(|a: u32, b: u32, c: i32| c.wrapping_add(dot::<BITS>(a, b, [A, B]) as i32))
        }
    }
    fn mixed<const BITS: u32>(signed: u8, clamp: bool) -> VectorOp {
        match signed & 3 {
            0 => with::<BITS, false, false>(clamp),
            1 => with::<BITS, true, false>(clamp),
            2 => with::<BITS, false, true>(clamp),
            _ => with::<BITS, true, true>(clamp),
        }
    }
    fn unsigned<const BITS: u32>(clamp: bool) -> VectorOp {
        if !clamp {
            return with::<BITS, false, false>(false);
        }
        rare(|a: u32, b: u32, c: u32| to_u32(dot::<BITS>(a, b, [false; 2]) as u64 + u64::from(c)))
    }
    Some(match name {
        "dot2_i32_i16" => with::<16, true, true>(clamp),
        "dot4_i32_i8" => with::<8, true, true>(clamp),
        "dot8_i32_i4" => with::<4, true, true>(clamp),
        "dot4_i32_iu8" => mixed::<8>(signed, clamp),
        "dot8_i32_iu4" => mixed::<4>(signed, clamp),
        "dot2_u32_u16" => unsigned::<16>(clamp),
        "dot4_u32_u8" => unsigned::<8>(clamp),
        "dot8_u32_u4" => unsigned::<4>(clamp),
        _ => return None,
    })
}

/// A cheaper form for when the carry goes to the null register.
pub fn without_carry(name: &str) -> Option<VectorOp> {
    Some(match name {
        "add_co_u32" => find("add_nc_u32")?,
        "add_co_ci_u32" => common(|a: u32, b: u32, carry: Flag| add_carry(a, b, carry.0).0),
        "mad_u64_u32" => {
            common(|a: u32, b: u32, c: u64| c.wrapping_add(u64::from(a) * u64::from(b)))
        }
        "mad_i64_i32" => {
            common(|a: i32, b: i32, c: i64| c.wrapping_add(i64::from(a) * i64::from(b)))
        }
        _ => return None,
    })
}
