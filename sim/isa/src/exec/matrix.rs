//! Wave matrix multiply-accumulate: D = A * B + C, with 16 rows and columns.

use super::simd::{Simd, handler};
use super::{Context, Detail, Handler, Op, Source, Step};
use crate::FaultKind;
use crate::float::{self, F16};
use crate::wave::{LANES, Wave, row};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    F32,
    F16,
    Bf16,
    Fp8,
    Bf8,
    I32,
    Int8 { signed: bool },
    Int4 { signed: bool },
}

impl Element {
    pub fn bits(self) -> usize {
        match self {
            Self::F32 | Self::I32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::Fp8 | Self::Bf8 | Self::Int8 { .. } => 8,
            Self::Int4 { .. } => 4,
        }
    }

    /// Small integers are exact as singles, and so are the sums of their products.
    #[inline(always)]
    fn widen(self, words: [u32; 16]) -> [f32; 16] {
        #[inline(always)]
        fn each(words: [u32; 16], widen: impl Fn(u32) -> f32) -> [f32; 16] {
            let mut values = [0.0; 16];
            for (value, word) in values.iter_mut().zip(words) {
                *value = widen(word);
            }
            values
        }
        let spare = 32 - self.bits() as u32;
        match self {
            Self::F32 | Self::I32 => each(words, f32::from_bits),
            Self::F16 => each(
                words,
                #[inline(always)]
                |word| F16(word as u16).to_f32(),
            ),
            Self::Bf16 => each(words, |word| float::bf16_to_f32(word as u16)),
            Self::Fp8 => each(words, |word| float::fp8_to_f32(word as u8)),
            Self::Bf8 => each(words, |word| float::bf8_to_f32(word as u8)),
            Self::Int8 { signed: true } | Self::Int4 { signed: true } => {
                each(words, |word| ((word << spare) as i32 >> spare) as f32)
            }
            _ => each(words, |word| (word << spare >> spare) as i32 as f32),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    pub factors: [Element; 2],
    pub result: Element,
    pub depth: u8,
    /// RDNA 3's layout, where every 16 lanes hold all of A and B.
    pub replicated: bool,
    /// 16-bit results of that layout sit in the high halves.
    pub high_half: bool,
    /// A bit for each source: negates even elements of a factor, or C.
    pub neg: u8,
    /// Negates odd elements of a factor, or takes the magnitude of C.
    pub neg_high: u8,
    pub clamp: bool,
    pub wave64: bool,
}

/// Where 16 consecutive lanes hold one element each.
#[derive(Clone, Copy)]
struct Place {
    register: usize,
    /// Which 16 lanes of the wave.
    quarter: usize,
    shift: usize,
}

impl Matrix {
    fn quarters(&self) -> usize {
        if self.wave64 { 4 } else { 2 }
    }

    pub fn factor_registers(&self) -> usize {
        let all = usize::from(self.depth) * self.factors[0].bits() / 32;
        if self.replicated { all } else { all.div_ceil(self.quarters()) }
    }

    pub fn result_registers(&self) -> usize {
        let rows = 16 / self.quarters();
        if self.replicated { rows } else { rows * self.result.bits() / 32 }
    }

    /// Column `k` of A, or row `k` of B.
    #[inline(always)]
    fn factor_place(&self, k: usize) -> Place {
        let bits = self.factors[0].bits();
        let (dword, shift) = (k * bits / 32, k * bits % 32);
        let (register, quarter) =
            match (self.replicated, usize::from(self.depth) * bits / 32, self.wave64) {
                (true, ..) => (dword, 0),
                (_, 8, false) => (dword / 4 * 2 + dword % 2, dword / 2 % 2),
                (_, 8, true) => (dword % 2, dword / 2),
                (_, 4, false) => (dword % 2, dword / 2),
                (_, 4, true) => (0, dword % 2 * 2 + dword / 2),
                _ => (0, dword),
            };
        Place { register, quarter, shift }
    }

    /// Row `i` of C and D.
    #[inline(always)]
    fn result_place(&self, i: usize) -> Place {
        if self.replicated {
            let shift = if self.high_half && self.result.bits() == 16 { 16 } else { 0 };
            return Place { register: i / self.quarters(), quarter: i % self.quarters(), shift };
        }
        let (index, quarter) =
            if self.wave64 { (i % 4, i / 4 % 2 * 2 + i / 8) } else { (i % 8, i / 8) };
        let position = index * self.result.bits();
        Place { register: position / 32, quarter, shift: position % 32 }
    }
}

#[inline(always)]
fn sixteen(wave: &mut Wave, first: u16, place: Place) -> &mut [u32; 16] {
    let row = usize::from(first) + place.register + place.quarter / 2 * usize::from(row::HALF);
    &mut wave.rows[row].0.as_chunks_mut().0[place.quarter % 2]
}

#[inline(always)]
fn fetch(wave: &mut Wave, source: Source, place: Place) -> [u32; 16] {
    if !source.is_vector {
        return [wave.uniform(source); 16];
    }
    let mut words = *sixteen(wave, source.index, place);
    words.iter_mut().for_each(|word| *word >>= place.shift);
    words
}

pub fn handler(fast: bool) -> Handler {
    handler!(fast, multiply)
}

#[inline(always)]
fn multiply<S: Simd>(wave: &mut Wave, op: &Op, context: &mut Context) -> Step {
    let Detail::Matrix(matrix) = &op.detail else { unreachable!() };
    if context.kernel.check && matrix.replicated {
        require_replicated(wave, op, matrix)?;
    }
    let depth = usize::from(matrix.depth);
    let mut factors = [[[0.0; 16]; 32]; 2];
    for (index, factor) in factors.iter_mut().enumerate() {
        for (k, values) in factor[..depth].iter_mut().enumerate() {
            *values =
                matrix.factors[index].widen(fetch(wave, op.low[index], matrix.factor_place(k)));
            if (if k % 2 == 0 { matrix.neg } else { matrix.neg_high }) >> index & 1 != 0 {
                values.iter_mut().for_each(|value| *value = -*value);
            }
        }
    }
    let mut results = [[0; 16]; 16];
    for (i, result) in results.iter_mut().enumerate() {
        let addend = fetch(wave, op.low[2], matrix.result_place(i));
        let mut sums =
            if matrix.result == Element::I32 { [0.0; 16] } else { matrix.result.widen(addend) };
        let (keep, flip) =
            (!(u32::from(matrix.neg_high >> 2) << 31), u32::from(matrix.neg >> 2) << 31);
        sums.iter_mut().for_each(|sum| *sum = f32::from_bits(sum.to_bits() & keep ^ flip));
        for (a, b) in factors[0][..depth].iter().zip(&factors[1]) {
            for (sum, b) in sums.iter_mut().zip(b) {
                *sum = if S::FAST { a[i].mul_add(*b, *sum) } else { a[i] * b + *sum };
            }
        }
        for ((result, sum), addend) in result.iter_mut().zip(sums).zip(addend) {
            *result = match matrix.result {
                Element::F16 => F16::from_f32(sum).0.into(),
                Element::Bf16 => float::bf16_from_f32(sum).into(),
                Element::I32 if matrix.clamp => (addend as i32).saturating_add(sum as i32) as u32,
                Element::I32 => addend.wrapping_add_signed(sum as i32),
                _ => sum.to_bits(),
            };
        }
    }
    for (i, result) in results.iter().enumerate() {
        let place = matrix.result_place(i);
        let keep = !(u32::MAX >> (32 - matrix.result.bits()) << place.shift);
        for (word, result) in sixteen(wave, op.dst, place).iter_mut().zip(result) {
            *word = *word & keep | result << place.shift;
        }
    }
    Ok(())
}

fn require_replicated(wave: &mut Wave, op: &Op, matrix: &Matrix) -> Step {
    for (source, name) in op.low.iter().zip(["A", "B"]) {
        for register in 0..matrix.factor_registers() {
            let mut quarter = |quarter| fetch(wave, *source, Place { register, quarter, shift: 0 });
            let first = quarter(0);
            if let Some(other) = (1..matrix.quarters()).find(|&other| quarter(other) != first) {
                let lane = other * LANES / 2;
                let text = format!(
                    "lanes {lane} to {} of WMMA matrix {name} do not repeat lanes 0 to 15",
                    lane + 15
                );
                return Err(FaultKind::Check(text).into());
            }
        }
    }
    Ok(())
}
