//! One function, prepared for the questions that this module asks of it.

use std::cell::Cell;

use ptx::ir::{Body, Instruction, Reg, Terminator, Value};

use super::graph::{Graph, Stretch};
use super::role::Site;

/// Real kernels need a few visits for each instruction. A contrived one could need thousands.
const VISITS_PER_INSTRUCTION: usize = 200;

/// The analysis would take too long.
pub struct TooIntricate;

pub struct Function<'u> {
    pub body: &'u Body,
    pub graph: Graph,
    is_kernel: bool,
    /// For each block, its sites in order, each with its guard.
    pub sites: Vec<Vec<(Site, Option<Reg>)>>,
    /// For each register, the instructions that write it, each with its block.
    pub definitions: Vec<Vec<(usize, &'u Instruction)>>,
    visits_left: Cell<usize>,
}

impl<'u> Function<'u> {
    pub fn new(
        body: &'u Body,
        is_kernel: bool,
        site: impl Fn(&Instruction) -> Option<Site>,
    ) -> Self {
        let graph = Graph::of(body);
        let mut sites = vec![Vec::new(); body.blocks.len()];
        let mut definitions = vec![Vec::new(); body.registers.len()];
        for block in graph.blocks() {
            for instruction in &body.blocks[block].instructions {
                let guard = instruction.guard.map(|guard| guard.predicate);
                sites[block].extend(site(instruction).map(|site| (site, guard)));
                instruction
                    .op
                    .for_each_result(|reg| definitions[reg.index()].push((block, instruction)));
            }
        }
        let size = body.blocks.iter().map(|block| block.instructions.len() + 1).sum::<usize>();
        let visits_left = Cell::new(VISITS_PER_INSTRUCTION * (size + 1000));
        Self { body, graph, is_kernel, sites, definitions, visits_left }
    }

    pub fn instructions(&self, block: usize) -> &'u [Instruction] {
        &self.body.blocks[block].instructions
    }

    pub fn returns_from(&self, block: usize) -> bool {
        !self.is_kernel && self.body.blocks[block].terminator == Terminator::Return
    }

    /// What decides where threads go after the block, if they may go different ways.
    pub fn condition(&self, block: usize) -> Option<Value> {
        match self.body.blocks[block].terminator {
            Terminator::Branch { condition, uniform: false, .. } => Some(Value::Reg(condition)),
            Terminator::Switch { index, .. } => Some(index.value),
            _ => None,
        }
    }

    /// See [`Graph::split_by`].
    pub fn split_by(&self, branch: usize, matters: &[bool]) -> Result<Vec<Stretch>, TooIntricate> {
        let stretches = self.graph.split_by(branch, matters, |block| self.returns_from(block));
        self.spend(
            self.blocks_in(&stretches).map(|block| self.instructions(block).len() + 1).sum(),
        )?;
        Ok(stretches)
    }

    pub fn blocks_in(&self, stretches: &[Stretch]) -> impl Iterator<Item = usize> {
        stretches.iter().flat_map(|stretch| self.graph.blocks_in(stretch))
    }

    pub fn spend(&self, visits: usize) -> Result<(), TooIntricate> {
        self.visits_left.set(self.visits_left.get().checked_sub(visits).ok_or(TooIntricate)?);
        Ok(())
    }
}
