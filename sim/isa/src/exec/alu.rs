//! The loops that apply a formula to scalars or to lanes.

use super::simd::{Fast, Simd};
use super::{Context, Detail, Handler, Op, Step};
use crate::decode::SCC;
use crate::float::Mode;
use crate::semantics::{Formula, Type};
use crate::wave::{ALL_LANES, LANES, Lanes, Wave, active, row};

pub fn scalar<A, F: Formula<A>>(wave: &mut Wave, op: &Op, _: &mut Context) -> Step {
    let operand = |index: usize| wave.uniform_pair(op.low[index], op.high[index]);
    let (value, flag) = F::lane(operand(0), operand(1), 0, wave.get(SCC) != 0, Mode::PLAIN);
    match F::SIGNATURE.result {
        Type::None => {}
        result if result.is_wide() => wave.set_pair(op.dst as u8, value),
        _ => wave.set(op.dst as u8, value as u32),
    }
    if F::SIGNATURE.writes_flag {
        wave.set(SCC, flag.into());
    }
    Ok(())
}

/// Inactive lanes always give a zero flag.
#[inline(always)]
fn write_flags(wave: &mut Wave, op: &Op, flags: u32, mask: u32) {
    wave.set(op.flag_out, (flags ^ u32::from(op.inverts_flag).wrapping_neg()) & mask);
}

/// Calls the formula for each active lane.
pub fn lane_by_lane(wave: &mut Wave, op: &Op, _: &mut Context) -> Step {
    let Detail::Lane { formula, mode, rows } = op.detail else { unreachable!() };
    let (mask, flags_in) = (wave.get(op.exec), wave.get(op.flag_in));
    let low = [0, 1, 2].map(|index| wave.spread(op.low[index], index as u16));
    let high = [0, 1, 2].map(|index| wave.spread(op.high[index], index as u16 + 3));
    let mut flags = 0;
    for lane in active(mask) {
        let operand = |index: usize| {
            u64::from(wave.rows[low[index]].0[lane])
                | u64::from(wave.rows[high[index]].0[lane]) << 32
        };
        let (value, flag) =
            formula(operand(0), operand(1), operand(2), flags_in >> lane & 1 != 0, mode);
        for part in 0..usize::from(rows) {
            wave.rows[usize::from(op.dst) + part].0[lane] = (value >> (32 * part)) as u32;
        }
        flags |= u32::from(flag) << lane;
    }
    write_flags(wave, op, flags, mask);
    Ok(())
}

pub fn vectorised<A, F: Formula<A>>() -> Option<Handler> {
    Fast::FAST.then_some(all_lanes::<A, F>)
}

/// Computes every lane, eight at a time, and then keeps the active ones.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2"))]
fn all_lanes<A, F: Formula<A>>(wave: &mut Wave, op: &Op, _: &mut Context) -> Step {
    let signature = F::SIGNATURE;
    let mask = wave.get(op.exec);
    let (mut low, mut high) = ([0; 3], [0; 3]);
    macro_rules! locate {
        ($($index:literal)*) => {$(
            if const { !matches!(F::SIGNATURE.sources[$index], Type::None) } {
                low[$index] = wave.spread(op.low[$index], $index);
            }
            if const { F::SIGNATURE.sources[$index].is_wide() } {
                high[$index] = wave.spread(op.high[$index], $index + 3);
            }
        )*};
    }
    locate!(0 1 2);
    let flags_in = Fast::expand(wave.get(op.flag_in));
    let rows = &mut *wave.rows;
    let target = usize::from(if mask == ALL_LANES { op.dst } else { row::UNMERGED });
    let (mut result_low, mut result_high, mut flags) = ([0; LANES], [0; LANES], Lanes([0; LANES]));
    let (a, b, c) = (&rows[low[0]].0, &rows[low[1]].0, &rows[low[2]].0);
    let (a_high, b_high, c_high) = (&rows[high[0]].0, &rows[high[1]].0, &rows[high[2]].0);
    let mut lane = 0;
    while lane < LANES {
        let (value, flag) = F::lane(
            a[lane] as u64 | (a_high[lane] as u64) << 32,
            b[lane] as u64 | (b_high[lane] as u64) << 32,
            c[lane] as u64 | (c_high[lane] as u64) << 32,
            (flags_in.0[lane] as i32) < 0,
            Mode::PLAIN,
        );
        result_low[lane] = value as u32;
        result_high[lane] = (value >> 32) as u32;
        flags.0[lane] = (flag as u32).wrapping_neg();
        lane += 1;
    }
    if const { !matches!(F::SIGNATURE.result, Type::None) } {
        rows[target].0 = result_low;
        if const { F::SIGNATURE.result.is_wide() } {
            rows[target + 1].0 = result_high;
        }
    }
    if signature.writes_flag {
        write_flags(wave, op, Fast::compress(&flags), mask);
    }
    if signature.result != Type::None && mask != ALL_LANES {
        return merge(wave, op, mask, signature.result.is_wide());
    }
    Ok(())
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2"))]
#[inline(never)]
fn merge(wave: &mut Wave, op: &Op, mask: u32, wide: bool) -> Step {
    for part in 0..1 + usize::from(wide) {
        let value = wave.rows[usize::from(row::UNMERGED) + part];
        Fast::merge(&mut wave.rows[usize::from(op.dst) + part], &value, mask);
    }
    Ok(())
}
