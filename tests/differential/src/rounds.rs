//! A kernel's inputs in all of its rounds, with the CPU's results to hold others against.

use crate::interface::{Interface, Layout, Source, unread_table};
use crate::subject::{Failure, Symptom, Verdict};
use crate::types::{Type, U64};

/// A kernel's twin on the CPU: input, output, a flag for each case, and the lane.
pub type CpuKernel = unsafe extern "C" fn(*mut u8, *mut u8, *mut bool, u32);

pub struct Rounds<'a> {
    pub interface: &'a Interface,
    layout: Layout,
    /// The inputs of all rounds, one after the other.
    pub input: Vec<u8>,
    expected: Vec<u8>,
    /// By round, then lane, then case.
    is_open: Vec<bool>,
}

fn read(bytes: &[u8], slot: usize, ty: Type, index: usize) -> u128 {
    let bytes = &bytes[slot + index * ty.bytes()..][..ty.bytes()];
    bytes.iter().rev().fold(0, |value, byte| value << 8 | u128::from(*byte))
}

impl<'a> Rounds<'a> {
    /// # Safety
    /// `kernel` has this interface.
    pub unsafe fn compute(interface: &'a Interface, kernel: CpuKernel) -> Self {
        let (layout, Interface { cases, rounds, lanes }) = (interface.layout(), interface);
        let mut input = vec![0; rounds * layout.input_size];
        let mut expected = vec![0; rounds * layout.output_size];
        let mut is_open = vec![false; rounds * lanes * cases.len()];
        let mut flags = is_open.chunks_mut(cases.len());
        let outputs = expected.chunks_mut(layout.output_size);
        for (round, (input, output)) in input.chunks_mut(layout.input_size).zip(outputs).enumerate()
        {
            for (case, slots) in cases.iter().zip(&layout.cases) {
                let operands = case.operands.iter().zip(&slots.operands);
                for ((operand, &slot), values) in operands.zip(case.inputs(round)) {
                    let size = operand.ty.bytes();
                    for (place, value) in input[slot..].chunks_mut(size).zip(values) {
                        place.copy_from_slice(&value.to_le_bytes()[..size]);
                    }
                }
            }
            for (lane, flags) in (0..*lanes as u32).zip(&mut flags) {
                // SAFETY: the buffers have the layout's sizes. `malloc` aligns them to 16 bytes.
                unsafe {
                    kernel(input.as_mut_ptr(), output.as_mut_ptr(), flags.as_mut_ptr(), lane)
                };
            }
        }
        Self { interface, layout, input, expected, is_open }
    }

    /// Room for the results of all rounds, in which none is right by chance.
    pub fn blank_output(&self) -> Vec<u8> {
        self.expected.iter().map(|byte| byte ^ 0x40).collect()
    }

    pub fn has_results(&self) -> bool {
        self.is_open.contains(&false)
    }

    fn expected(&self, case: usize, round: usize, lane: usize) -> Option<u128> {
        let Interface { cases, lanes, .. } = self.interface;
        let is_open = self.is_open[(round * lanes + lane) * cases.len() + case];
        (!is_open).then(|| self.result(&self.expected, case, round, lane))
    }

    fn result(&self, output: &[u8], case: usize, round: usize, lane: usize) -> u128 {
        let slot = round * self.layout.output_size + self.layout.cases[case].result;
        read(output, slot, self.interface.cases[case].result, lane)
    }

    fn unread_tables(&self, round: usize) -> Vec<usize> {
        let mut unread = Vec::new();
        for (index, (case, slots)) in
            self.interface.cases.iter().zip(&self.layout.cases).enumerate()
        {
            let tables = case.operands.iter().zip(&slots.operands);
            let tables = tables.filter(|(operand, _)| operand.source == Source::Table);
            // A lane whose result is open may take other branches on the GPU.
            let is_settled = |lane| self.expected(index, round, lane).is_some();
            let is_unread = |slot: &usize| {
                self.input[round * self.layout.input_size + slot - 1] == 0
                    && (0..self.interface.lanes).all(is_settled)
            };
            unread.extend(tables.map(|(_, slot)| *slot).filter(is_unread));
        }
        unread
    }

    /// The kernel's parameters in one round, given the addresses of all inputs and outputs.
    pub fn parameters(&self, round: usize, input: u64, output: u64) -> Vec<(Type, u128)> {
        let start = round * self.layout.input_size;
        let address = |base: u64, offset: usize| (U64, u128::from(base + offset as u64));
        let mut parameters =
            vec![address(input, start), address(output, round * self.layout.output_size)];
        let unread = self.unread_tables(round);
        for (case, slots) in self.interface.cases.iter().zip(&self.layout.cases) {
            for (operand, slot) in case.operands.iter().zip(&slots.operands) {
                parameters.push(match operand.source {
                    Source::Lane | Source::Load(_) => continue,
                    Source::Parameter => {
                        (operand.ty, read(&self.input, start + slot, operand.ty, 0))
                    }
                    Source::Table if unread.contains(slot) => address(unread_table(round), 0),
                    Source::Table => address(input, start + slot),
                });
            }
        }
        parameters
    }

    pub fn failure(&self, symptom: Symptom, case: usize, round: usize, lane: usize) -> Failure {
        let (expected, unread) = (self.expected(case, round, lane), self.unread_tables(round));
        Failure { symptom, case, round, lane, expected, unread }
    }

    /// Compares bit for bit, except that a NaN stands for any other.
    pub fn verdicts(&self, output: &[u8]) -> Vec<Verdict> {
        let Interface { cases, rounds, lanes } = self.interface;
        let verdict = |case: usize| {
            let (ty, mut values) = (cases[case].result, 0);
            for (round, lane) in (0..rounds * lanes).map(|index| (index / lanes, index % lanes)) {
                let Some(expected) = self.expected(case, round, lane) else { continue };
                let actual = self.result(output, case, round, lane);
                if actual != expected && !(ty.is_nan(actual) && ty.is_nan(expected)) {
                    return Verdict::Failed(self.failure(
                        Symptom::Wrong(actual),
                        case,
                        round,
                        lane,
                    ));
                }
                values += 1;
            }
            if values == 0 { Verdict::NothingToCompare } else { Verdict::Agreed { values } }
        };
        (0..cases.len()).map(verdict).collect()
    }
}
