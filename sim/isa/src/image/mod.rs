//! The texture unit: descriptors, texel formats and filtering.
//!
//! It refuses what it does not model, and what AMD's manuals leave undefined.

mod descriptor;
mod filter;
mod format;
mod layout;

pub use descriptor::{Image, Sampler, Shape};
pub use filter::{Lookup, Unit};
pub use format::{Format, Swizzle, Texel};
pub use layout::LinearLayout;

use crate::FaultKind;

type Checked<T> = Result<T, Box<FaultKind>>;

fn require(condition: bool, complaint: &str) -> Checked<()> {
    if condition { Ok(()) } else { Err(FaultKind::Instruction(complaint.into()).into()) }
}

/// The bits of a descriptor from `high` down to `low`, as the manuals number them.
fn field(words: &[u32], high: usize, low: usize) -> u32 {
    let pair = u64::from(words[low / 32]) | u64::from(words[high / 32]) << 32;
    (pair >> (low % 32) & ((1 << (high - low + 1)) - 1)) as u32
}
