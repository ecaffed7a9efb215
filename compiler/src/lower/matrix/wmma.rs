//! Products on the matrix instructions of RDNA 3 and 4, in tiles of 16 by 16.
//!
//! WMMA wants line `i` of a factor in lane `i`. RDNA 3 repeats it in lane `16 + i`, and RDNA 4 has
//! its second half there. Column `j` of the result is in lanes `j` and `16 + j`, eight rows in each.
//!
//! Any order of the terms, the rows and the columns gives the same sums. The terms are ordered so
//! that a register of a factor takes one permute. The rows and columns are ordered so that a result
//! arrives in the right half of the warp and the right lane of a quad, and needs only DPP moves:
//!
//! | Bit of the lane | 4 | 3 | 2 | 1, 0 | Register |
//! |---|---|---|---|---|---|
//! | WMMA's result | row 2 | column 3 | column 0 | column 2, 1 | row 3, 1, 0 |
//! | PTX's result | row 2 | row 1 | row 0 | column 2, 1 | row 3, column 3, 0 |
//!
//! A factor with only one block of lines is repeated to fill the tile. So two `mma.m16n8` that
//! share their A can be one call of [`Wmma::multiply`], as a `wmma.m16n16` is.

use ptx::ir::Element::{self, *};
use zluda_protocol::Target;

use super::lanes::{Lanes, Source};
use super::{Factor, Sums};
use crate::llvm::{Type, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Generation {
    Rdna3,
    Rdna4,
}

#[derive(Clone, Copy)]
pub struct Wmma {
    generation: Generation,
    factors: [Element; 2],
    intrinsic: &'static str,
    /// The registers that one instruction takes of each factor.
    words: usize,
}

impl Wmma {
    pub fn find(target: Target, factors: [Element; 2]) -> Option<Self> {
        use Generation::*;
        let generation = match target.number() {
            ..1100 => return None,
            1100..1200 => Rdna3,
            _ => Rdna4,
        };
        let (intrinsic, terms) = match (factors, generation) {
            ([F16, _], _) => ("llvm.amdgcn.wmma.f32.16x16x16.f16", 16),
            ([BF16, _], _) => ("llvm.amdgcn.wmma.f32.16x16x16.bf16", 16),
            ([U8 | S8, _], _) => ("llvm.amdgcn.wmma.i32.16x16x16.iu8", 16),
            ([U4 | S4, _], Rdna3) => ("llvm.amdgcn.wmma.i32.16x16x16.iu4", 16),
            ([U4 | S4, _], Rdna4) => ("llvm.amdgcn.wmma.i32.16x16x32.iu4", 32),
            ([E4m3, E4m3], Rdna4) => ("llvm.amdgcn.wmma.f32.16x16x16.fp8.fp8", 16),
            ([E4m3, E5m2], Rdna4) => ("llvm.amdgcn.wmma.f32.16x16x16.fp8.bf8", 16),
            ([E5m2, E4m3], Rdna4) => ("llvm.amdgcn.wmma.f32.16x16x16.bf8.fp8", 16),
            ([E5m2, E5m2], Rdna4) => ("llvm.amdgcn.wmma.f32.16x16x16.bf8.bf8", 16),
            _ => return None,
        };
        let words = terms * factors[0].bits() as usize / if generation == Rdna3 { 32 } else { 64 };
        Some(Self { generation, factors, intrinsic, words })
    }

    /// `a * b`, in elements of type `sum`.
    pub fn multiply<'a>(
        self,
        lanes: Lanes<'a>,
        a: &Factor<'a>,
        b: &Factor<'a>,
        sum: Type<'a>,
    ) -> Sums<'a> {
        let (row, lower_block) = match self.generation {
            Generation::Rdna3 => (lanes.bits(0, 1) << 2 | lanes.bits(1, 2), lanes.bits(3, 1)),
            Generation::Rdna4 => (lanes.bits(3, 1) << 2 | lanes.bits(0, 2), lanes.bits(2, 1)),
        };
        let (column, right_block) = (lanes.bits(0, 2) << 1 | lanes.bits(2, 1), lanes.bits(3, 1));
        let mut sums = vec![Vec::new(); a.len()];
        for (a, sums) in a.chunks(2).zip(sums.chunks_mut(2)) {
            let rows = self.gather(lanes, a, row, lower_block);
            for b in b.chunks(2) {
                let columns = self.gather(lanes, b, column, right_block);
                let steps = rows.iter().zip(columns);
                let zero = sum.vector(8).constant(0);
                let tile = steps.fold(zero, |c, (&a, b)| self.step(a, b, c)).elements();
                for (sums, rows) in sums.iter_mut().zip(tile.chunks(4)) {
                    sums.extend(scatter(lanes, rows, b.len()));
                }
            }
        }
        sums
    }

    /// The operands of each instruction, from one or two blocks of lines. This lane is to get
    /// `line` of `block`.
    fn gather<'a>(
        self,
        lanes: Lanes<'a>,
        blocks: &[Vec<Value<'a>>],
        line: Value<'a>,
        block: Value<'a>,
    ) -> Vec<Value<'a>> {
        let ir = line.ir();
        let first = if blocks.len() == 2 { line << 2 | block } else { line << 2 };
        let (source, halves) = match self.generation {
            Generation::Rdna3 => (Source::lane(first), &[0, 2][..]),
            Generation::Rdna4 => (Source::lane(first | lanes.bits(4, 1) << 1), &[0][..]),
        };
        let mut words = Vec::new();
        for (index, &register) in blocks[0].iter().enumerate() {
            // A permute reads one register, so both blocks' quarters must first share one.
            let quarters = match blocks.get(1) {
                Some(second) => lanes.exchange(0, [register, second[index]]).map(|both| (both, 0)),
                None => [(register, 0), (register, 1)],
            };
            for half in halves {
                words.extend(quarters.map(|(value, lane)| source.plus(half + lane).read(value)));
            }
        }
        words.resize(words.len().next_multiple_of(self.words), ir.u32(0));
        let halves = 2 * self.words as u32;
        let operand = |words| match self.factors[0] {
            F16 => ir.vector(words).bitcast(ir.float(16).vector(halves)),
            BF16 => ir.vector(words).bitcast(ir.int(16).vector(halves)),
            _ => ir.vector(words),
        };
        words.chunks(self.words).map(operand).collect()
    }

    fn step<'a>(self, a: Value<'a>, b: Value<'a>, c: Value<'a>) -> Value<'a> {
        let (ir, types) = (a.ir(), [c.ty(), a.ty()]);
        if c.ty().is_float() {
            return ir.intrinsic(self.intrinsic, &types, &[a, b, c]);
        }
        let [a_signed, b_signed] = self.factors.map(|element| ir.bool(element.is_signed()));
        ir.intrinsic(self.intrinsic, &types, &[a_signed, a, b_signed, b, c, ir.bool(false)])
    }
}

/// A lane's elements of `count` blocks side by side, from the four registers that hold their rows.
fn scatter<'a>(lanes: Lanes<'a>, rows: &[Value<'a>], count: usize) -> Vec<[Value<'a>; 2]> {
    let [even, odd] = [0, 1].map(|row| match count {
        1 => vec![lanes.has_bit(3).select(rows[row + 2], rows[row]).to_bits()],
        _ => lanes.exchange(3, [rows[row], rows[row + 2]].map(Value::to_bits)).to_vec(),
    });
    let block = |(even, odd)| lanes.exchange(2, [even, odd]).map(|sum| sum.bitcast(rows[0].ty()));
    even.into_iter().zip(odd).map(block).collect()
}
