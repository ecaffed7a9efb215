//! Finds scalar loads of bytes that the same dispatch has written.
//!
//! Stores pass the scalar cache by and no fence invalidates it, so such a load can give the old
//! value. That is allowed only while nothing has put the load after the store.

use crate::FaultKind;
use crate::decode::EXEC;
use crate::exec::transfer::{Kind, Transfer};
use crate::exec::{Context, Op, Step};
use crate::wave::{Lanes, Wave, active};
use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

const WORD_BYTES: u64 = u64::BITS as u64;
const PAGE_WORDS: u64 = 512;
const RECENT_PAGES: usize = 16;

/// A bit for each byte.
type Page = [AtomicU64; PAGE_WORDS as usize];

/// The global memory that a dispatch has written.
#[derive(Default)]
pub struct Written(Mutex<HashMap<u64, Arc<Page>>>);

/// One thread's way into a [`Written`].
pub struct WrittenView<'a> {
    all: &'a Written,
    /// Spares most accesses the lock.
    recent: [Option<(u64, Arc<Page>)>; RECENT_PAGES],
}

impl<'a> WrittenView<'a> {
    pub fn new(all: &'a Written) -> Self {
        Self { all, recent: Default::default() }
    }

    fn word(&mut self, index: u64) -> &AtomicU64 {
        let number = index / PAGE_WORDS;
        let recent = &mut self.recent[number as usize % RECENT_PAGES];
        recent.take_if(|(known, _)| *known != number);
        let (_, page) = recent.get_or_insert_with(|| {
            let mut pages = self.all.0.lock().unwrap_or_else(PoisonError::into_inner);
            let blank = || Arc::new([const { AtomicU64::new(0) }; _]);
            (number, pages.entry(number).or_insert_with(blank).clone())
        });
        &page[(index % PAGE_WORDS) as usize]
    }

    fn add(&mut self, bytes: Range<u64>) {
        for (index, bits) in words(bytes) {
            let word = self.word(index);
            if word.load(Relaxed) & bits != bits {
                word.fetch_or(bits, Relaxed);
            }
        }
    }

    fn first_in(&mut self, bytes: Range<u64>) -> Option<u64> {
        words(bytes).find_map(|(index, bits)| {
            let written = self.word(index).load(Relaxed) & bits;
            (written != 0).then(|| index * WORD_BYTES + u64::from(written.trailing_zeros()))
        })
    }
}

/// The words that stand for `bytes`, each with its bits that do.
fn words(bytes: Range<u64>) -> impl Iterator<Item = (u64, u64)> {
    (bytes.start / WORD_BYTES..bytes.end.div_ceil(WORD_BYTES)).map(move |index| {
        let below = |address: u64| {
            let count = address.saturating_sub(index * WORD_BYTES).min(WORD_BYTES);
            ((1u128 << count) - 1) as u64
        };
        (index, below(bytes.end) & !below(bytes.start))
    })
}

/// For a barrier, a fence, or a look at memory through which another wave can signal.
pub fn may_learn_of_stores(wave: &mut Wave, _: &Op, _: &mut Context) -> Step {
    wave.may_know_of_stores = true;
    Ok(())
}

/// After `s_dcache_inv`, scalar loads see every store that the wave knew of.
pub fn invalidate_scalar_cache(wave: &mut Wave, _: &Op, _: &mut Context) -> Step {
    wave.may_know_of_stores = false;
    Ok(())
}

/// Notes bytes before they are written, so that whoever sees them also sees the note.
#[inline(always)]
pub fn global_write(wave: &mut Wave, context: &mut Context, address: u64, size: u64) {
    if let Some(written) = &mut context.written {
        wave.may_know_of_stores = true;
        written.add(address..address + size);
    }
}

/// Like [`global_write`], for one lane of any transfer.
#[inline(always)]
pub fn global_lane(wave: &mut Wave, context: &mut Context, transfer: &Transfer, address: u64) {
    // Compilers start a compare-and-swap loop with a scalar load, whose value is only a guess.
    let compares = transfer.atomic.is_some_and(|(atomic, _)| atomic.operands == 2);
    if transfer.kind != Kind::Load && !compares {
        global_write(wave, context, address, transfer.bytes.into());
    }
}

/// Like [`global_write`], for `size` bytes at each active offset from `base`.
#[inline(never)]
pub fn global_store(
    wave: &mut Wave,
    context: &mut Context,
    (base, offsets, mask): (u64, &Lanes, u32),
    size: u64,
) {
    let mut starts = active(mask).map(|lane| base.wrapping_add(offsets.0[lane].into())).peekable();
    while let Some(start) = starts.next() {
        let mut end = start + size;
        while starts.next_if_eq(&end).is_some() {
            end += size;
        }
        global_write(wave, context, start, end - start);
    }
}

/// Checks a load that may be served from the scalar cache.
#[inline(never)]
pub fn cached_scalar_load(wave: &Wave, context: &mut Context, bytes: Range<u64>) -> Step {
    // With no lane active, the load is in a branch that nothing takes.
    let matters = wave.may_know_of_stores && wave.get_pair(EXEC) != 0;
    let written = context.written.as_mut().filter(|_| matters);
    let Some(address) = written.and_then(|written| written.first_in(bytes)) else { return Ok(()) };
    let text = format!(
        "a scalar load reads address {address:#x}, which this dispatch has written: \
         the scalar cache may hold the old value"
    );
    Err(FaultKind::Check(text).into())
}
