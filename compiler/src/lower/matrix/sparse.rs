//! `mma.sp`, by putting the zeros back into A.
//!
//! Four bits of metadata place two units among four. A unit is a byte for factors of 8 bits or less,
//! and otherwise 16 bits: a `tf32` is two.

use ptx::ir::Element;

use super::lanes::{Lanes, broadcast_in_quad, permute_in_quad};
use crate::llvm::Value;

/// The registers of the dense A, in which each of the sparse one's makes two.
pub fn expand<'a>(
    lanes: Lanes<'a>,
    element: Element,
    sparse: &[Value<'a>],
    metadata: Value<'a>,
    selector: u32,
) -> Vec<Value<'a>> {
    let (second_word, steps) = (lanes.bits(0, 1), sparse.len() as u32 / 2);
    let mut dense = Vec::new();
    for (step, registers) in (0..).zip(sparse.chunks(2)) {
        let holder = selector * steps + step;
        for half in 0..2 {
            for (lower_rows, &register) in (0..).zip(registers) {
                let kept = permute_in_quad(register, [0, 0, 1, 1].map(|lane| lane + 2 * half));
                dense.push(if element.bits() <= 8 {
                    // A lane has the metadata of one row.
                    let row = broadcast_in_quad(metadata, 2 * holder + lower_rows);
                    let places = row >> ((lanes.quarter() + 4 * half) << 2);
                    spread(kept >> (second_word << 4), places, 8)
                } else {
                    // A lane has the metadata of two rows.
                    let row = broadcast_in_quad(metadata, holder) >> (16 * lower_rows);
                    let places = row >> ((lanes.bits(1, 1) + 2 * half) << 2);
                    (spread(kept, places, 16) >> (second_word << 5).to_unsigned(64)).to_unsigned(32)
                });
            }
        }
    }
    dense
}

/// Four units of `bits` bits: the lowest two of `kept` where `places` says, and zeros.
fn spread<'a>(kept: Value<'a>, places: Value<'a>, bits: u32) -> Value<'a> {
    let [first, second] = [0, 1].map(|index| {
        let unit = (kept >> (index * bits)).to_unsigned(bits).to_unsigned(4 * bits);
        unit << (((places >> (2 * index)) & 3) * bits).to_unsigned(4 * bits)
    });
    first | second
}
