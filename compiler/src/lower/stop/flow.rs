//! What can follow what, among the functions of a kernel and the blocks of a function.

use std::collections::{HashMap, HashSet};

use petgraph::algo::dominators::{Dominators, simple_fast};
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use crate::llvm::{Block, Function, Opcode, Value};

/// A function, and those that it may call.
pub struct Calls<'ir> {
    pub functions: Vec<Function<'ir>>,
    calls: Vec<Value<'ir>>,
}

impl<'ir> From<Function<'ir>> for Calls<'ir> {
    fn from(root: Function<'ir>) -> Self {
        let mut calls = Vec::new();
        let functions = closure([root], |function| {
            let instructions = function.blocks().into_iter().flat_map(Block::instructions);
            let own = Vec::from_iter(instructions.filter(|it| it.callee().is_some()));
            calls.extend(&own);
            own.into_iter().filter_map(Value::callee)
        });
        Self { functions, calls }
    }
}

impl<'ir> Calls<'ir> {
    /// The calls of the functions whose name starts so.
    pub fn of(&self, name: &str) -> Vec<Value<'ir>> {
        self.calls.iter().copied().filter(|call| call.call_of(name).is_some()).collect()
    }

    /// Those, and the calls that may lead to one.
    pub fn leading_to(&self, name: &str) -> HashSet<Value<'ir>> {
        let mut seen = HashSet::new();
        let callers = |call: Value<'ir>| {
            let function = call.block().function();
            let calls = if seen.insert(function) { &self.calls[..] } else { &[] };
            calls.iter().copied().filter(move |it| it.callee() == Some(function))
        };
        closure(self.of(name), callers).into_iter().collect()
    }
}

/// The `roots`, and all that `next` leads to from them, in the order of their finding.
pub fn closure<T: Copy + Eq + std::hash::Hash, Next: IntoIterator<Item = T>>(
    roots: impl IntoIterator<Item = T>,
    mut next: impl FnMut(T) -> Next,
) -> Vec<T> {
    let mut seen = HashSet::new();
    let mut found = Vec::from_iter(roots.into_iter().filter(|root| seen.insert(*root)));
    let mut done = 0;
    while let Some(&item) = found.get(done) {
        found.extend(next(item).into_iter().filter(|it| seen.insert(*it)));
        done += 1;
    }
    found
}

/// A function's blocks, which are known by their places among them.
pub struct Flow<'ir> {
    pub blocks: Vec<Block<'ir>>,
    pub successors: Vec<Vec<usize>>,
    pub predecessors: Vec<Vec<usize>>,
    places: HashMap<Block<'ir>, usize>,
}

impl<'ir> Flow<'ir> {
    pub fn of(function: Function<'ir>) -> Self {
        let (blocks, successors) = (function.blocks(), function.successors());
        let mut predecessors = vec![Vec::new(); blocks.len()];
        edges(&successors).for_each(|(from, to)| predecessors[to].push(from));
        let places = blocks.iter().copied().zip(0..).collect();
        Self { blocks, successors, predecessors, places }
    }

    pub fn place(&self, block: Block<'ir>) -> usize {
        self.places[&block]
    }

    pub fn ends_with(&self, block: usize, opcode: Opcode) -> bool {
        self.blocks[block].terminator().opcode() == Some(opcode)
    }

    /// For each block, whether it has one of these instructions.
    pub fn having(&self, instructions: &HashSet<Value<'ir>>) -> Vec<bool> {
        let has_one =
            |block: &Block<'ir>| block.instructions().any(|it| instructions.contains(&it));
        self.blocks.iter().map(has_one).collect()
    }

    /// The block, and all that can follow it.
    pub fn onward(&self, block: usize) -> Vec<usize> {
        closure([block], |block| self.successors[block].iter().copied())
    }

    /// For each block, whether it is `wanted` or can be followed by one that is.
    pub fn leading_to(&self, wanted: impl Fn(usize) -> bool) -> Vec<bool> {
        let goals = (0..self.blocks.len()).filter(|&block| wanted(block));
        self.mask(closure(goals, |block| self.predecessors[block].iter().copied()))
    }

    /// For each block, whether it can follow itself.
    pub fn repeating(&self) -> Vec<bool> {
        let is_cycle = |blocks: &Vec<usize>| {
            blocks.len() > 1 || self.successors[blocks[0]].contains(&blocks[0])
        };
        self.mask(kosaraju_scc(&self.graph()).into_iter().filter(is_cycle).flatten())
    }

    pub fn mask(&self, blocks: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut mask = vec![false; self.blocks.len()];
        blocks.into_iter().for_each(|block| mask[block] = true);
        mask
    }

    pub fn dominators(&self) -> Dominators<usize> {
        simple_fast(&self.graph(), 0)
    }

    /// For each block, those whose branches decide whether it runs. `None` if some loop has no exit.
    pub fn deciders(&self) -> Option<Vec<Vec<usize>>> {
        let end = self.blocks.len();
        let exits = (0..end).filter(|&block| self.successors[block].is_empty());
        let mut reversed = DiGraphMap::<_, ()>::from_edges(edges(&self.predecessors));
        reversed.add_node(end);
        reversed.extend(exits.map(|block| (end, block)));
        let post_dominators = simple_fast(&reversed, end);
        let mut deciders = vec![Vec::new(); end];
        for (branch, target) in edges(&self.successors) {
            let join = post_dominators.immediate_dominator(branch)?;
            let decided = post_dominators.dominators(target)?.take_while(|&block| block != join);
            decided.for_each(|block| deciders[block].push(branch));
        }
        Some(deciders)
    }

    fn graph(&self) -> DiGraphMap<usize, ()> {
        let mut graph = DiGraphMap::from_edges(edges(&self.successors));
        graph.add_node(0);
        graph
    }
}

fn edges(targets: &[Vec<usize>]) -> impl Iterator<Item = (usize, usize)> {
    targets.iter().enumerate().flat_map(|(from, all)| all.iter().map(move |&to| (from, to)))
}
