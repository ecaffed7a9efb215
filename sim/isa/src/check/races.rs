//! Finds LDS bytes that one wave writes and another touches with no barrier between.
//!
//! A store that leaves a byte as it was counts only as a read. Atomics are how waves synchronise
//! without a barrier, so each one counts as a barrier.

use crate::FaultKind;
use crate::exec::simd::Simd;
use crate::exec::transfer::{Kind, Transfer, extent};
use crate::exec::{Context, Step};
use crate::wave::{LANES, Lanes, Wave, active};
use std::ops::Range;

const NOBODY: u8 = 0;
const SEVERAL: u8 = 0xff;

/// For each byte of the LDS, the wave (counted from 1) that has used it since the last barrier.
pub struct Races {
    writers: Box<[u8]>,
    readers: Box<[u8]>,
    /// Outside this, nobody has.
    used: Option<Range<usize>>,
    any_written: bool,
}

impl Races {
    pub fn new(bytes: usize) -> Self {
        Self {
            writers: vec![NOBODY; bytes].into(),
            readers: vec![NOBODY; bytes].into(),
            used: None,
            any_written: false,
        }
    }

    /// All earlier accesses now precede all later ones.
    pub fn synchronise(&mut self) {
        if let Some(used) = self.used.take() {
            if std::mem::take(&mut self.any_written) {
                self.writers[used.clone()].fill(NOBODY);
            }
            self.readers[used].fill(NOBODY);
        }
    }

    /// Records four bytes at each offset, unless another wave is involved in a way that needs a
    /// closer look. For a store, `changes` has the bits that it changes.
    ///
    /// # Safety
    /// All the bytes must lie within the LDS.
    #[inline(always)]
    unsafe fn uncontested<S: Simd>(
        &mut self,
        offsets: &Lanes,
        me: u8,
        changes: Option<Lanes>,
    ) -> bool {
        const UNUSED: Lanes = Lanes([0; LANES]);
        let [mut writers, mut readers] = [[UNUSED]; 2];
        // SAFETY: the caller's promise.
        unsafe {
            if self.any_written {
                S::gather(&mut writers, self.writers.as_ptr(), offsets);
            }
            S::gather(&mut readers, self.readers.as_ptr(), offsets);
        }
        let mine = Lanes([u32::from_le_bytes([me; 4]); LANES]);
        let (with_writers, with_readers) = (all_joined(writers[0], me), all_joined(readers[0], me));
        if !S::same(&with_writers, &mine) || changes.is_some() && !S::same(&with_readers, &mine) {
            return false;
        }
        let old_readers = std::mem::replace(&mut readers[0], with_readers);
        if let Some(changes) = changes {
            for index in 0..size_of::<Lanes>() {
                let changed = changes.bytes()[index] != 0;
                writers[0].bytes_mut()[index] |= if changed { me } else { NOBODY };
                readers[0].bytes_mut()[index] =
                    if changed { old_readers.bytes()[index] } else { me };
            }
            self.any_written = true;
            // SAFETY: the caller's promise.
            unsafe { S::scatter(&writers, self.writers.as_mut_ptr(), offsets) };
        }
        if !S::same(&readers[0], &old_readers) {
            // SAFETY: the caller's promise.
            unsafe { S::scatter(&readers, self.readers.as_mut_ptr(), offsets) };
        }
        true
    }

    fn read(&mut self, byte: usize, me: u8) -> Step {
        self.readers[byte] = joined(self.readers[byte], me);
        match self.writers[byte] {
            NOBODY | SEVERAL => Ok(()),
            writer if writer == me => Ok(()),
            writer => Err(race(byte, "reads", writer, "wrote")),
        }
    }

    fn write(&mut self, byte: usize, me: u8, changes: bool) -> Step {
        let (writer, reader) = (self.writers[byte], self.readers[byte]);
        if !changes {
            self.readers[byte] = joined(reader, me);
            // Each of the waves that stored this value may rely on its own store.
            self.writers[byte] = if writer == NOBODY { NOBODY } else { joined(writer, me) };
        } else if joined(writer, me) != me {
            return Err(race(byte, "writes", writer, "wrote"));
        } else if joined(reader, me) != me {
            return Err(race(byte, "writes", reader, "used"));
        } else {
            (self.writers[byte], self.any_written) = (me, true);
        }
        Ok(())
    }

    /// Checks `size` bytes at each active offset. A store has its data and the bytes it replaces.
    #[inline(never)]
    fn byte_by_byte(
        &mut self,
        offsets: &Lanes,
        mask: u32,
        size: usize,
        me: u8,
        store: Option<(&Lanes, &[Lanes])>,
    ) -> Step {
        for (lane, index) in active(mask).flat_map(|lane| (0..size).map(move |index| (lane, index)))
        {
            let byte = offsets.0[lane] as usize + index;
            match store {
                Some((data, lds)) => {
                    let old = lds[byte / size_of::<Lanes>()].bytes()[byte % size_of::<Lanes>()];
                    self.write(byte, me, data.bytes()[4 * lane + index] != old)?;
                }
                None => self.read(byte, me)?,
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn joined(user: u8, me: u8) -> u8 {
    if (user == NOBODY) | (user == me) { me } else { SEVERAL }
}

#[inline(always)]
fn all_joined(mut users: Lanes, me: u8) -> Lanes {
    users.bytes_mut().iter_mut().for_each(|user| *user = joined(*user, me));
    users
}

#[cold]
fn race(byte: usize, verb: &str, other: u8, past: &str) -> Box<FaultKind> {
    let other =
        if other == SEVERAL { "another wave".into() } else { format!("wave {}", other - 1) };
    let text =
        format!("a wave {verb} LDS byte {byte}, which {other} {past} with no barrier between");
    FaultKind::Check(text).into()
}

/// Checks an access before it happens. Loads may go beyond the declared size.
#[inline(always)]
pub fn lds_access<S: Simd>(
    wave: &Wave,
    context: &mut Context,
    transfer: &Transfer,
    mut offsets: Lanes,
    mut mask: u32,
) -> Step {
    let Some(races) = &mut context.shared.races else { return Ok(()) };
    let (bytes, lds) = (usize::from(transfer.bytes), &*context.shared.lds);
    let size = races.readers.len().min(size_of_val(lds));
    let (mut least, mut greatest) = extent::<S>(&mut offsets, mask);
    if greatest as usize + bytes > size {
        if transfer.kind != Kind::Load {
            let end = greatest as usize + bytes;
            let text = format!("a store ends at byte {end} of the {size} bytes of LDS declared");
            return Err(FaultKind::Check(text).into());
        }
        mask = active(mask)
            .filter(|&lane| offsets.0[lane] as usize + bytes <= size)
            .map(|lane| 1 << lane)
            .sum();
        if mask == 0 {
            return Ok(());
        }
        (least, greatest) = extent::<S>(&mut offsets, mask);
    }
    let (start, end) = (least as usize, greatest as usize + bytes);
    if transfer.kind == Kind::Atomic {
        races.synchronise();
        return Ok(());
    }
    races.used =
        Some(races.used.take().map_or(start..end, |used| used.start.min(start)..used.end.max(end)));
    let me = wave.index as u8 + 1;
    for part in 0..transfer.dwords() {
        let offsets = Lanes::from_fn(|lane| offsets.0[lane] + 4 * part as u32);
        let data = (transfer.kind == Kind::Store)
            .then(|| &wave.rows[usize::from(transfer.data[0]) + part]);
        if bytes >= 4 {
            let mut changes = None;
            if let Some(mut new) = data.copied() {
                // Inactive lanes have the first active lane's offset, so they need its data too.
                S::fill_inactive(&mut new, mask);
                let mut old = [new];
                // SAFETY: the bytes lie below `end`.
                unsafe { S::gather(&mut old, lds.as_ptr().cast(), &offsets) };
                changes = Some(Lanes::from_fn(|lane| new.0[lane] ^ old[0].0[lane]));
            }
            // SAFETY: the bytes lie below `end`.
            if unsafe { races.uncontested::<S>(&offsets, me, changes) } {
                continue;
            }
        }
        races.byte_by_byte(&offsets, mask, bytes.min(4), me, data.map(|data| (data, lds)))?;
    }
    Ok(())
}
