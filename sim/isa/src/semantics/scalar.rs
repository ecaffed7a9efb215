//! Scalar integer arithmetic. A flag is SCC.

use super::integer::{leading_signs, leading_zeros, trailing_zeros};
use super::{Flag, ScalarOp, scalar};

/// Most results set SCC when they are not zero.
fn tested<T: Default + PartialEq>(value: T) -> (T, bool) {
    let nonzero = value != T::default();
    (value, nonzero)
}

fn shift_add(a: u32, shift: u32, b: u32) -> (u32, bool) {
    let sum = (u64::from(a) << shift) + u64::from(b);
    (sum as u32, sum >> 32 != 0)
}

/// The field of `value` whose width `control` gives, once it is shifted down.
fn field(value: i64, control: u32, signed: bool) -> u64 {
    match 64u32.saturating_sub(control >> 16 & 0x7f) {
        64 => 0,
        spare if signed => (value << spare >> spare) as u64,
        spare => (value as u64) << spare >> spare,
    }
}

/// Puts `pattern` at every `stride` bits for each group of `group` bits that is not zero.
fn regroup(value: u64, group: u32, stride: u32, pattern: u64) -> u64 {
    (0..64 / group.max(stride))
        .filter(|index| value >> (index * group) & ((1 << group) - 1) != 0)
        .fold(0, |result, index| result | pattern << (index * stride))
}

macro_rules! bitwise {
    ($name:ident, $bits:ty) => {
        fn $name(stem: &str) -> Option<ScalarOp> {
            type B = $bits;
            Some(match stem {
                "mov" => scalar(|a: B| a),
                "cselect" => scalar(|a: B, b: B, scc: Flag| if scc.0 { a } else { b }),
                "and" => scalar(|a: B, b: B| tested(a & b)),
                "or" => scalar(|a: B, b: B| tested(a | b)),
                "xor" => scalar(|a: B, b: B| tested(a ^ b)),
                "nand" => scalar(|a: B, b: B| tested(!(a & b))),
                "nor" => scalar(|a: B, b: B| tested(!(a | b))),
                "xnor" => scalar(|a: B, b: B| tested(!(a ^ b))),
                "and_not0" => scalar(|a: B, b: B| tested(!a & b)),
                "and_not1" => scalar(|a: B, b: B| tested(a & !b)),
                "or_not0" => scalar(|a: B, b: B| tested(!a | b)),
                "or_not1" => scalar(|a: B, b: B| tested(a | !b)),
                "not" => scalar(|a: B| tested(!a)),
                "lshl" => scalar(|a: B, b: u32| tested(a.wrapping_shl(b))),
                "lshr" => scalar(|a: B, b: u32| tested(a.wrapping_shr(b))),
                "bfm" => scalar(|a: u32, b: u32| (B::wrapping_shl(1, a) - 1).wrapping_shl(b)),
                "brev" => scalar(|a: B| a.reverse_bits()),
                "bitset0" => scalar(|bit: u32, old: B| old & !B::wrapping_shl(1, bit)),
                "bitset1" => scalar(|bit: u32, old: B| old | B::wrapping_shl(1, bit)),
                "bitcmp0" => scalar(|a: B, bit: u32| a.wrapping_shr(bit) & 1 == 0),
                "bitcmp1" => scalar(|a: B, bit: u32| a.wrapping_shr(bit) & 1 == 1),
                "bcnt0_i32" => scalar(|a: B| tested(a.count_zeros())),
                "bcnt1_i32" => scalar(|a: B| tested(a.count_ones())),
                "ctz_i32" => scalar(|a: B| if a == 0 { u32::MAX } else { a.trailing_zeros() }),
                "ff0_i32" => scalar(|a: B| if !a == 0 { u32::MAX } else { a.trailing_ones() }),
                "quadmask" => scalar(|a: B| tested(regroup(a.into(), 4, 1, 1) as B)),
                "wqm" => scalar(|a: B| tested(regroup(a.into(), 4, 4, 15) as B)),
                _ => return None,
            })
        }
    };
}

bitwise!(bitwise32, u32);
bitwise!(bitwise64, u64);

pub fn find(name: &str) -> Option<ScalarOp> {
    Some(match name {
        "add_u32" => scalar(u32::overflowing_add),
        "sub_u32" => scalar(u32::overflowing_sub),
        "add_i32" => scalar(i32::overflowing_add),
        "sub_i32" => scalar(i32::overflowing_sub),
        "addc_u32" => scalar(|a: u32, b: u32, scc: Flag| a.carrying_add(b, scc.0)),
        "subb_u32" => scalar(|a: u32, b: u32, scc: Flag| a.borrowing_sub(b, scc.0)),
        "add_nc_u64" => scalar(u64::wrapping_add),
        "sub_nc_u64" => scalar(u64::wrapping_sub),
        "mul_u64" => scalar(u64::wrapping_mul),
        "mul_i32" => scalar(u32::wrapping_mul),
        "mul_hi_u32" => scalar(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul_hi_i32" => scalar(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "abs_i32" => scalar(|a: i32| tested(a.wrapping_abs())),
        "absdiff_i32" => scalar(|a: i32, b: i32| tested(a.wrapping_sub(b).wrapping_abs())),
        "ashr_i32" => scalar(|a: i32, b: u32| tested(a.wrapping_shr(b))),
        "ashr_i64" => scalar(|a: i64, b: u32| tested(a.wrapping_shr(b))),
        "lshl1_add_u32" => scalar(|a: u32, b: u32| shift_add(a, 1, b)),
        "lshl2_add_u32" => scalar(|a: u32, b: u32| shift_add(a, 2, b)),
        "lshl3_add_u32" => scalar(|a: u32, b: u32| shift_add(a, 3, b)),
        "lshl4_add_u32" => scalar(|a: u32, b: u32| shift_add(a, 4, b)),
        "min_i32" => scalar(|a: i32, b: i32| (a.min(b), a < b)),
        "min_u32" => scalar(|a: u32, b: u32| (a.min(b), a < b)),
        "max_i32" => scalar(|a: i32, b: i32| (a.max(b), a > b)),
        "max_u32" => scalar(|a: u32, b: u32| (a.max(b), a > b)),
        "max_ge_i32" => scalar(|a: i32, b: i32| (a.max(b), a >= b)),
        "max_ge_u32" => scalar(|a: u32, b: u32| (a.max(b), a >= b)),
        "bfe_u32" => {
            scalar(|a: u32, b: u32| tested(field(a.wrapping_shr(b).into(), b, false) as u32))
        }
        "bfe_i32" => {
            scalar(|a: i32, b: u32| tested(field(a.wrapping_shr(b).into(), b, true) as u32))
        }
        "bfe_u64" => scalar(|a: u64, b: u32| tested(field(a.wrapping_shr(b) as i64, b, false))),
        "bfe_i64" => scalar(|a: i64, b: u32| tested(field(a.wrapping_shr(b), b, true))),
        "pack_ll_b32_b16" => scalar(|a: u32, b: u32| a & 0xffff | b << 16),
        "pack_lh_b32_b16" => scalar(|a: u32, b: u32| a & 0xffff | b & !0xffff),
        "pack_hl_b32_b16" => scalar(|a: u32, b: u32| a >> 16 | b << 16),
        "pack_hh_b32_b16" => scalar(|a: u32, b: u32| a >> 16 | b & !0xffff),
        "ctz_i32_b32" => scalar(trailing_zeros),
        "clz_i32_u32" => scalar(leading_zeros),
        "clz_i32_u64" => scalar(|a: u64| if a == 0 { u32::MAX } else { a.leading_zeros() }),
        "cls_i32" => scalar(leading_signs),
        "cls_i32_i64" => scalar(|a: i64| match a ^ a >> 63 {
            0 => u32::MAX,
            bits => bits.leading_zeros(),
        }),
        "sext_i32_i8" => scalar(|a: u32| i32::from(a as i8)),
        "sext_i32_i16" => scalar(|a: u32| i32::from(a as i16)),
        "bitreplicate_b64_b32" => scalar(|a: u32| regroup(a.into(), 1, 2, 3)),
        "cmp_eq_i32" | "cmp_eq_u32" => scalar(|a: u32, b: u32| a == b),
        "cmp_lg_i32" | "cmp_lg_u32" => scalar(|a: u32, b: u32| a != b),
        "cmp_gt_i32" => scalar(|a: i32, b: i32| a > b),
        "cmp_ge_i32" => scalar(|a: i32, b: i32| a >= b),
        "cmp_lt_i32" => scalar(|a: i32, b: i32| a < b),
        "cmp_le_i32" => scalar(|a: i32, b: i32| a <= b),
        "cmp_gt_u32" => scalar(|a: u32, b: u32| a > b),
        "cmp_ge_u32" => scalar(|a: u32, b: u32| a >= b),
        "cmp_lt_u32" => scalar(|a: u32, b: u32| a < b),
        "cmp_le_u32" => scalar(|a: u32, b: u32| a <= b),
        "cmp_eq_u64" => scalar(|a: u64, b: u64| a == b),
        "cmp_lg_u64" => scalar(|a: u64, b: u64| a != b),
        _ => match name.rsplit_once('_')? {
            (stem, "b32") => bitwise32(stem)?,
            (stem, "b64") => bitwise64(stem)?,
            _ => return None,
        },
    })
}
