//! A flow, prepared for the questions that this module asks of it.

use std::cell::Cell;

use super::flow::Flow;
use super::graph::Split;
use super::variables::Variables;

/// Real kernels need a few visits for each instruction. A contrived one could need thousands.
const VISITS_PER_INSTRUCTION: usize = 400;

/// The analysis would take too long.
pub struct TooIntricate;

pub struct Survey<'f> {
    pub flow: &'f Flow<'f>,
    pub variables: Variables<'f>,
    /// The nodes from which a thread can come to a site, or to a loop that may wait.
    pub sociable: Vec<bool>,
    visits_left: Cell<usize>,
}

impl<'f> Survey<'f> {
    pub fn of(flow: &'f Flow) -> Self {
        let involves_others = |node: usize| flow.nodes[node].waits || flow.site(node).is_some();
        Self {
            flow,
            variables: Variables::of(flow),
            sociable: flow.graph.leading_to(|node| involves_others(node).then_some(true)),
            visits_left: Cell::new(0),
        }
    }

    /// For the start of each analysis.
    pub fn start_afresh(&self) {
        let size = self.size(self.flow.graph.blocks());
        self.visits_left.set(VISITS_PER_INSTRUCTION * (size + 1000));
    }

    pub fn size(&self, nodes: impl IntoIterator<Item = usize>) -> usize {
        nodes.into_iter().map(|node| self.flow.operations(node).size_hint().0 + 1).sum()
    }

    /// See [`super::graph::Graph::split_by`].
    pub fn split_by(&self, branch: usize, matters: &[bool]) -> Result<Split, TooIntricate> {
        let split = self.flow.graph.split_by(branch, matters);
        self.spend(self.size(self.flow.graph.blocks_apart(&split)))?;
        Ok(split)
    }

    pub fn spend(&self, visits: usize) -> Result<(), TooIntricate> {
        self.visits_left.set(self.visits_left.get().checked_sub(visits).ok_or(TooIntricate)?);
        Ok(())
    }
}
