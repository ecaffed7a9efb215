//! What threads write on their way to their end. LLVM may put that after everything else, even after
//! a barrier and a wait for it.

use ptx::ir::Op;

use super::survey::{Survey, TooIntricate};

pub struct LastWords<'s> {
    survey: &'s Survey<'s>,
    /// The nodes from which a thread can signal and then end, without meeting the others.
    speaks: Vec<bool>,
    /// The nodes from which it can come to a wait, or to a barrier that one may hold up.
    listens: Vec<bool>,
    /// Those from which it can do either, or meet the others.
    acts: Vec<bool>,
}

impl<'s> LastWords<'s> {
    pub fn of(survey: &'s Survey, signals: &[bool], ends: &[bool]) -> Self {
        let (flow, graph) = (survey.flow, &survey.flow.graph);
        let leaves = graph.leading_within(ends, |node| graph.successors[node].is_empty());
        Self {
            survey,
            speaks: graph.leading_within(ends, |node| signals[node] && leaves[node]),
            listens: graph.leading_to(|node| {
                let is_barrier = |op: &Op| matches!(op, Op::Barrier { .. });
                (flow.nodes[node].waits || flow.operations(node).any(is_barrier)).then_some(true)
            }),
            acts: graph.leading_to(|node| (signals[node] || survey.sociable[node]).then_some(true)),
        }
    }

    /// Whether threads on one side of the branch may wait for the last words of those on another.
    pub fn may_come_late(&self, branch: usize) -> Result<bool, TooIntricate> {
        let graph = &self.survey.flow.graph;
        let sides = &graph.successors[branch];
        let has_listener = |speaker| sides.iter().any(|&it| it != speaker && self.listens[it]);
        if !sides.iter().any(|&side| self.speaks[side] && has_listener(side)) {
            return Ok(false);
        }
        let split = self.survey.split_by(branch, &self.acts)?;
        let falls_silent = |node: usize| {
            let onward = &graph.successors[node];
            onward.is_empty() || onward.iter().any(|&next| !self.acts[next])
        };
        Ok(graph.blocks_apart(&split).any(falls_silent))
    }
}
