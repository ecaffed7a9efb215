//! The loops that apply a formula to scalars or to lanes.

use super::simd::{Fast, Simd};
use super::{Context, Detail, Handler, Op, Step};
use crate::decode::SCC;
use crate::float::Mode;
use crate::semantics::{Formula, Type};
use crate::wave::{LANES, Lanes, Wave, active};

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
    let low = [0, 1, 2].map(|index| wave.spread(&op.low[index], index as u16));
    let high = [0, 1, 2].map(|index| wave.spread(&op.high[index], index as u16 + 3));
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

/// Computes every lane, and then keeps the active ones.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2"))]
fn all_lanes<A, F: Formula<A>>(wave: &mut Wave, op: &Op, _: &mut Context) -> Step {
    let signature = F::SIGNATURE;
    let mask = wave.get(op.exec);
    macro_rules! fetch {
        ($needed:expr, $source:expr) => {
            if const { $needed } { Fast::fetch(wave, &$source) } else { Lanes([0; LANES]) }
        };
        ($index:literal) => {
            (
                fetch!(!matches!(F::SIGNATURE.sources[$index], Type::None), op.low[$index]),
                fetch!(F::SIGNATURE.sources[$index].is_wide(), op.high[$index]),
            )
        };
    }
    let (a, b, c) = (fetch!(0), fetch!(1), fetch!(2));
    let flags_in = Fast::expand(wave.get(op.flag_in));
    let rows = &mut *wave.rows;
    let dst = usize::from(op.dst);
    let flags = if const { F::SIGNATURE.is_wide() } {
        let (a, b, c) = (Fast::join(&a.0, &a.1), Fast::join(&b.0, &b.1), Fast::join(&c.0, &c.1));
        let flags_in = Fast::join(&flags_in, &flags_in);
        let (mut values, mut flags, mut lane) = ([0; LANES], [0; LANES], 0);
        while lane < LANES {
            let flag;
            (values[lane], flag) =
                F::lane(a[lane], b[lane], c[lane], (flags_in[lane] as i64) < 0, Mode::PLAIN);
            flags[lane] = (flag as u64).wrapping_neg();
            lane += 1;
        }
        let (values_low, values_high) = Fast::split(&values);
        if signature.result != Type::None {
            Fast::write(&mut rows[dst], &values_low, mask);
        }
        if signature.result.is_wide() {
            Fast::write(&mut rows[dst + 1], &values_high, mask);
        }
        Fast::split(&flags).1
    } else {
        let (a, b, c) = (&a.0.0, &b.0.0, &c.0.0);
        let (mut values, mut flags, mut lane) = ([0; LANES], [0; LANES], 0);
        while lane < LANES {
            let flag_in = (flags_in.0[lane] as i32) < 0;
            let (value, flag) =
                F::lane(a[lane].into(), b[lane].into(), c[lane].into(), flag_in, Mode::PLAIN);
            (values[lane], flags[lane]) = (value as u32, (flag as u32).wrapping_neg());
            lane += 1;
        }
        if signature.result != Type::None {
            Fast::write(&mut rows[dst], &Lanes(values), mask);
        }
        Lanes(flags)
    };
    if signature.writes_flag {
        write_flags(wave, op, Fast::compress(&flags), mask);
    }
    Ok(())
}
