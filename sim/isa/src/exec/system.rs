//! Operations on clocks, messages and indexed registers.

use super::{Context, Op, Source, Step};
use crate::FaultKind;
use crate::decode::{TTMP, VCC};
use crate::wave::{Wave, active, row};
use std::sync::atomic::{Ordering, fence};

pub fn realtime(wave: &mut Wave, op: &Op, context: &mut Context) -> Step {
    wave.set_pair(op.dst as u8, context.host.realtime());
    context.saw_outside = true;
    Ok(())
}

/// Ticks with the wave's own instructions, and so runs slower than any real shader clock.
pub fn shader_clock(wave: &mut Wave, op: &Op, context: &mut Context) -> Step {
    wave.clock += 1;
    wave.set_pair(op.dst as u8, wave.clock);
    context.saw_outside = true;
    Ok(())
}

pub fn interrupt(_: &mut Wave, _: &Op, context: &mut Context) -> Step {
    fence(Ordering::SeqCst);
    context.host.interrupt();
    Ok(())
}

/// A wait for stores keeps later loads from overtaking them, which the host would allow.
pub fn drain_stores(_: &mut Wave, _: &Op, _: &mut Context) -> Step {
    fence(Ordering::SeqCst);
    Ok(())
}

/// Stands for invalidating or writing back a cache.
pub fn order_memory(_: &mut Wave, _: &Op, _: &mut Context) -> Step {
    fence(Ordering::AcqRel);
    Ok(())
}

/// `register` plus the amount in `offset`, if that is below `limit`.
fn indexed(wave: &Wave, register: u16, offset: Source, limit: u16) -> Result<u16, Box<FaultKind>> {
    let index = u64::from(register) + u64::from(wave.uniform(offset));
    if index >= limit.into() {
        return Err(FaultKind::Check(format!("M0 indexes register {index} of {limit}")).into());
    }
    Ok(index as u16)
}

/// Moves `low[0]`, indexed by `low[1]`, to `dst`, indexed by `low[2]`.
pub fn move_scalar_relative(wave: &mut Wave, op: &Op, _: &mut Context) -> Step {
    let mut source = op.low[0];
    if op.low[1] != Source::ZERO {
        source.index = indexed(wave, source.index, op.low[1], TTMP.into())?;
    }
    let limit = if op.dst < VCC.into() { TTMP.into() } else { 256 };
    wave.set(indexed(wave, op.dst, op.low[2], limit)? as u8, wave.uniform(source));
    Ok(())
}

/// Like `move_scalar_relative`, for rows. `inverts_flag` makes it a swap.
pub fn move_vector_relative(wave: &mut Wave, op: &Op, context: &mut Context) -> Step {
    let row = |row: u16, offset| {
        let register = (row - row::V0) % row::HALF;
        indexed(wave, register, offset, context.kernel.vgprs).map(|index| row - register + index)
    };
    let mut source = op.low[0];
    if op.low[1] != Source::ZERO {
        source.index = row(source.index, op.low[1])?;
    }
    let dst = usize::from(row(op.dst, op.low[2])?);
    let (value, old) = (wave.lanes(source), wave.rows[dst]);
    for lane in active(wave.get(op.exec)) {
        wave.rows[dst].0[lane] = value.0[lane];
        if op.inverts_flag {
            wave.rows[usize::from(source.index)].0[lane] = old.0[lane];
        }
    }
    Ok(())
}
