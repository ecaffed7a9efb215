//! Where a region's [`Cargo`] is kept.

use std::collections::HashMap;

use super::Kernel;
use super::activation::row;
use crate::divergence::{Cargo, Storage, Variable};
use crate::llvm::{Cell, Value};

/// Each register of the cargo with its place in memory, if it has one.
pub struct Places<'a>(HashMap<Variable, (Cell<'a>, Cell<'a>)>);

/// What a thread takes along from one node.
#[derive(Default)]
pub struct Load<'a> {
    /// Registers, each with its place in memory.
    packed: Vec<(Cell<'a>, Cell<'a>)>,
    /// Other threads need these registers, but this one does not. LLVM could not tell.
    left: Vec<Cell<'a>>,
}

impl Load<'_> {
    pub fn is_packed(&self) -> bool {
        !self.packed.is_empty()
    }

    pub fn pack(&self) {
        self.packed.iter().for_each(|(register, place)| place.set(register.get()));
        self.left.iter().for_each(|register| register.forget());
    }

    pub fn unpack(&self) {
        self.packed.iter().for_each(|(register, place)| register.set(place.get()));
    }
}

pub struct Hold<'h, 'a> {
    kernel: &'h Kernel<'a>,
    cargo: &'h Cargo,
    /// The cells that the cargo has in lockstep.
    registers: Vec<(Variable, Cell<'a>)>,
    memory: Option<Value<'a>>,
}

impl<'h, 'a> Hold<'h, 'a> {
    pub fn new(kernel: &'h Kernel<'a>, cargo: &'h Cargo) -> Self {
        let ir = kernel.context.ir;
        let words = cargo.registers.iter().map(|&it| u64::from(kernel.flow.register_words(it)));
        let memory = (cargo.storage != Storage::Registers)
            .then(|| ir.local(ir.int(32).array(words.sum()), 4));
        let registers = cargo.registers.iter().map(|&it| (it, kernel.cell(it))).collect();
        Self { kernel, cargo, registers, memory }
    }

    /// For use in the builder's block and in those after it.
    pub fn open(&self) -> Places<'a> {
        let cells = || self.registers.iter().map(|&(_, cell)| cell);
        // Otherwise LLVM would make registers of it again.
        let places = self.memory.map(|memory| row(memory.opaque(), cells()));
        Places(self.cargo.registers.iter().copied().zip(places.into_iter().flatten()).collect())
    }

    /// For a thread that will resume at the node.
    pub fn at_pause(&self, places: &Places<'a>, node: usize) -> Load<'a> {
        let mut load = self.load(
            places,
            node,
            Storage::SavedAtPauses,
            self.cargo.storage == Storage::Registers,
        );
        load.left.extend(self.vacated());
        load
    }

    /// For a thread that enters or leaves the region at the node.
    pub fn at_border(&self, places: &Places<'a>, node: usize) -> Load<'a> {
        self.load(places, node, Storage::Memory, self.cargo.storage != Storage::Memory)
    }

    fn load(&self, places: &Places<'a>, node: usize, packs: Storage, forgets: bool) -> Load<'a> {
        let live = &self.cargo.live[&node];
        let packed = live.iter().filter(|_| self.cargo.storage == packs).map(|it| places.0[it]);
        let left =
            self.registers.iter().filter(|(it, _)| forgets && live.binary_search(it).is_err());
        Load { packed: packed.collect(), left: left.map(|&(_, cell)| cell).collect() }
    }

    /// Has the instructions that `lower` builds find the cargo where the region keeps it.
    pub fn during<T>(&self, places: &Places<'a>, lower: impl FnOnce() -> T) -> T {
        let point = |pick: fn((Cell<'a>, Cell<'a>)) -> Cell<'a>| {
            for (&variable, &cells) in
                places.0.iter().filter(|_| self.cargo.storage == Storage::Memory)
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
        let is_vacated = |variable| match self.cargo.storage {
            Storage::Registers => !self.cargo.paused.contains(variable),
            Storage::SavedAtPauses => true,
            Storage::Memory => false,
        };
        self.registers.iter().filter(|(it, _)| is_vacated(it)).map(|&(_, cell)| cell).collect()
    }
}
