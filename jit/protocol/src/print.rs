//! How `printf` and `assert` get their text from a kernel to the host.
//!
//! A thread reserves room in a [`PrintRing`] by advancing a cursor in device memory, which needs no
//! atomics across PCIe. It writes its message there, and the header last. The host formats it.
//!
//! A record is a `u32` header, then an [`Assertion`] or the format string with its NUL. After each
//! character that takes an argument come that argument's 8 bytes, and after those of a non-null `%s`,
//! the string with a NUL. Records are padded to 4 bytes, and may wrap around the end of the ring.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

/// What a character means between `%` and the end of a conversion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Specifier {
    /// A flag, or a length that leaves the argument's size as it is.
    Flag,
    Digit,
    /// `.`
    Precision,
    /// `*`, which takes an `int`.
    Star,
    /// A length that makes an integer 64 bits wide.
    Long,
    Integer,
    Float,
    Pointer,
    String,
    /// Ends the conversion and takes nothing: `%`, or something invalid.
    Other,
}

impl Specifier {
    pub fn of(character: u8) -> Self {
        match character {
            b'#' | b' ' | b'+' | b'-' | b'h' => Self::Flag,
            b'0'..=b'9' => Self::Digit,
            b'.' => Self::Precision,
            b'*' => Self::Star,
            b'l' | b'j' | b'z' | b't' => Self::Long,
            b'c' | b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => Self::Integer,
            b'e' | b'E' | b'f' | b'F' | b'g' | b'G' | b'a' | b'A' => Self::Float,
            b'p' => Self::Pointer,
            b's' => Self::String,
            _ => Self::Other,
        }
    }
}

/// What a record holds. It is the low bits of the header; the rest is the record's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Channel {
    Output = 1,
    Assertion = 2,
}

/// A failed assertion. Its record has the line and the indices of the block and of the thread, as
/// `u32`s. Then come the file, the function and the condition, each with a NUL.
pub struct Assertion;

impl Assertion {
    pub const NUMBERS: usize = 7;
}

/// Zeroed, coherent host memory that describes where a context's kernels print.
#[repr(C)]
pub struct PrintRing {
    /// The cursor's value up to which the host has read. Both wrap.
    consumed: AtomicU32,
    /// Set by a thread that found no room.
    overflowed: AtomicU32,
    /// The address of the records, which are zeroed, coherent host memory too.
    records: AtomicU64,
    /// In bytes; a power of two.
    capacity: AtomicU32,
}

impl PrintRing {
    pub const MAX_CAPACITY: usize = 1 << 30;
    pub const CONSUMED_OFFSET: usize = std::mem::offset_of!(Self, consumed);
    pub const OVERFLOWED_OFFSET: usize = std::mem::offset_of!(Self, overflowed);
    pub const RECORDS_OFFSET: usize = std::mem::offset_of!(Self, records);
    pub const CAPACITY_OFFSET: usize = std::mem::offset_of!(Self, capacity);

    /// Has kernels print into `words`. None may be running, and the ring must be empty.
    pub fn attach(&self, words: &[AtomicU32]) {
        self.records.store(words.as_ptr() as u64, Ordering::Relaxed);
        self.capacity.store(size_of_val(words) as u32, Ordering::Release);
    }

    /// Removes the oldest record of the attached `words`, if it is complete. One thread at a time
    /// may call this.
    pub fn take(&self, words: &[AtomicU32]) -> Option<(Channel, Vec<u8>)> {
        let word = |position: u32| &words[position as usize / 4 % words.len()];
        let start = self.consumed.load(Ordering::Relaxed);
        let header = word(start).swap(0, Ordering::Acquire);
        let channel =
            [Channel::Output, Channel::Assertion].into_iter().find(|c| *c as u32 == header % 4)?;
        let size = (header & !3).min(size_of_val(words) as u32);
        // Any word may be a later record's header, so each is cleared.
        let take = |offset| word(start.wrapping_add(offset)).swap(0, Ordering::Relaxed);
        let bytes = (4..size).step_by(4).flat_map(|offset| take(offset).to_le_bytes()).collect();
        self.consumed.store(start.wrapping_add(size), Ordering::Release);
        Some((channel, bytes))
    }

    /// Whether a message was lost since the last call.
    pub fn take_overflow(&self) -> bool {
        self.overflowed.load(Ordering::Relaxed) != 0
            && self.overflowed.swap(0, Ordering::Relaxed) != 0
    }
}
