//! Where a region's [`Cargo`] is kept.

use std::collections::HashMap;

use super::Kernel;
use super::activation::row;
use crate::divergence::{Cargo, Storage, Variable};
use crate::llvm::{Cell, Value};

/// Registers, each with its place in memory.
pub type Load<'a> = Vec<(Cell<'a>, Cell<'a>)>;

pub struct Hold<'h, 'a> {
    kernel: &'h Kernel<'a>,
    cargo: &'h Cargo,
    /// The cells that the cargo has in lockstep.
    registers: Vec<Cell<'a>>,
    memory: Option<Value<'a>>,
}

impl<'h, 'a> Hold<'h, 'a> {
    pub fn new(kernel: &'h Kernel<'a>, cargo: &'h Cargo) -> Self {
        let ir = kernel.context.ir;
        let words = cargo.registers.iter().map(|&it| u64::from(kernel.flow.register_words(it)));
        let memory = (cargo.storage != Storage::Registers)
            .then(|| ir.local(ir.int(32).array(words.sum()), 4));
        Self {
            kernel,
            cargo,
            registers: cargo.registers.iter().map(|&it| kernel.cell(it)).collect(),
            memory,
        }
    }

    /// Each register with its place in memory, for use in the builder's block and in those after it.
    pub fn open(&self) -> HashMap<Variable, (Cell<'a>, Cell<'a>)> {
        // Otherwise LLVM would make registers of it again.
        let places = self.memory.map(|memory| row(memory.opaque(), self.registers.iter().copied()));
        self.cargo.registers.iter().copied().zip(places.into_iter().flatten()).collect()
    }

    /// What is live at the node, if the cargo is stored that way.
    pub fn load(
        &self,
        places: &HashMap<Variable, (Cell<'a>, Cell<'a>)>,
        node: usize,
        storage: Storage,
    ) -> Load<'a> {
        let live = self.cargo.live[&node].iter().filter(|_| self.cargo.storage == storage);
        live.map(|variable| places[variable]).collect()
    }

    /// Has the instructions that `lower` builds find the cargo where the region keeps it.
    pub fn during<T>(
        &self,
        places: &HashMap<Variable, (Cell<'a>, Cell<'a>)>,
        lower: impl FnOnce() -> T,
    ) -> T {
        let point = |pick: fn((Cell<'a>, Cell<'a>)) -> Cell<'a>| {
            for (&variable, &cells) in
                places.iter().filter(|_| self.cargo.storage == Storage::Memory)
            {
                let (frame, number) = self.kernel.register(variable);
                frame.registers[number].set(pick(cells));
            }
        };
        point(|(_, place)| place);
        let result = lower();
        point(|(register, _)| register);
        result
    }

    /// The registers whose values mean nothing while their thread pauses.
    pub fn vacated(&self) -> Vec<Cell<'a>> {
        if self.cargo.storage == Storage::SavedAtPauses {
            self.registers.clone()
        } else {
            Vec::new()
        }
    }
}
