//! Finds LDS bytes that one wave writes and another touches with no barrier between.
//!
//! A store that leaves a byte as it was is harmless in any order, and so is not a race. Atomics
//! are how waves synchronise without a barrier, so each one counts as a barrier.

use crate::FaultKind;
use crate::exec::transfer::{Kind, Transfer};
use crate::exec::{Context, Step};
use crate::wave::{Lanes, Wave, active};

const NOBODY: u8 = 0;
const SEVERAL: u8 = 0xff;

/// For each byte of a dword, the wave that used it (counted from 1) since `epoch` began.
#[derive(Clone, Copy, Default)]
struct Uses {
    epoch: u32,
    writers: [u8; 4],
    readers: [u8; 4],
}

pub struct Races {
    epoch: u32,
    dwords: Box<[Uses]>,
}

impl Races {
    pub fn new(bytes: usize) -> Self {
        Self { epoch: 1, dwords: vec![Uses::default(); bytes.div_ceil(4)].into() }
    }

    /// All earlier accesses now precede all later ones.
    pub fn synchronise(&mut self) {
        self.epoch = self.epoch.wrapping_add(1);
    }

    #[inline(always)]
    fn uses(&mut self, dword: usize) -> &mut Uses {
        let uses = &mut self.dwords[dword];
        if uses.epoch != self.epoch {
            *uses = Uses { epoch: self.epoch, ..Uses::default() };
        }
        uses
    }

    fn read(&mut self, byte: usize, me: u8) -> Step {
        let uses = self.uses(byte / 4);
        let (writer, reader) = (uses.writers[byte % 4], &mut uses.readers[byte % 4]);
        *reader = joined(*reader, me);
        if ![NOBODY, SEVERAL, me].contains(&writer) {
            return Err(race(byte, "reads", writer, "wrote"));
        }
        Ok(())
    }

    fn write(&mut self, byte: usize, me: u8, changes: bool) -> Step {
        let uses = self.uses(byte / 4);
        let (writer, reader) = (&mut uses.writers[byte % 4], uses.readers[byte % 4]);
        if !changes {
            // Each of the waves that stored this value may rely on its own store.
            *writer = if *writer == NOBODY { NOBODY } else { joined(*writer, me) };
            // A change by another wave would now make the order matter.
            uses.readers[byte % 4] = joined(reader, me);
            return Ok(());
        }
        if joined(*writer, me) != me {
            return Err(race(byte, "writes", *writer, "wrote"));
        }
        if joined(reader, me) != me {
            return Err(race(byte, "writes", reader, "read"));
        }
        *writer = me;
        Ok(())
    }
}

fn joined(user: u8, me: u8) -> u8 {
    if user == NOBODY || user == me { me } else { SEVERAL }
}

#[cold]
fn race(byte: usize, verb: &str, other: u8, past: &str) -> Box<FaultKind> {
    let other =
        if other == SEVERAL { "another wave".into() } else { format!("wave {}", other - 1) };
    let text =
        format!("a wave {verb} LDS byte {byte}, which {other} {past} with no barrier between");
    FaultKind::Check(text).into()
}

/// Checks an access before it happens. `greatest` is the greatest active offset.
#[inline(never)]
pub fn lds_access(
    wave: &Wave,
    context: &mut Context,
    transfer: &Transfer,
    offsets: &Lanes,
    mask: u32,
    greatest: u32,
) -> Step {
    let (size, bytes) = (context.kernel.lds_size as usize, usize::from(transfer.bytes));
    if greatest as usize + bytes > size && transfer.kind != Kind::Load {
        let text = format!("a store reaches byte {greatest} of the {size} bytes of LDS declared");
        return Err(FaultKind::Check(text).into());
    }
    let Some(races) = &mut context.shared.races else { return Ok(()) };
    if transfer.kind == Kind::Atomic {
        races.synchronise();
        return Ok(());
    }
    let me = wave.index as u8 + 1;
    let mut previous = None;
    for lane in active(mask) {
        let offset = offsets.0[lane] as usize;
        if offset + bytes > size
            || transfer.kind == Kind::Load && previous.replace(offset) == Some(offset)
        {
            continue;
        }
        for start in (offset..offset + bytes).step_by(4) {
            if transfer.kind == Kind::Load && start % 4 == 0 && bytes >= 4 {
                let uses = races.uses(start / 4);
                if uses.writers == [NOBODY; 4] || uses.writers == [me; 4] {
                    uses.readers = uses.readers.map(|reader| joined(reader, me));
                    continue;
                }
            }
            for byte in start..start + bytes.min(4) {
                if transfer.kind == Kind::Load {
                    races.read(byte, me)?;
                    continue;
                }
                let old = context.shared.lds[byte / 128].0[byte / 4 % 32].to_le_bytes()[byte % 4];
                let row = usize::from(transfer.data[0]) + (start - offset) / 4;
                races.write(byte, me, old != wave.rows[row].0[lane].to_le_bytes()[byte - start])?;
            }
        }
    }
    Ok(())
}
