//! Finds where lockstep could leave a thread waiting for ever, and has to give way to a scheduler.

use ptx::ir::Op;

use super::role;
use super::survey::{Survey, TooIntricate};
use super::uniformity::Uniformity;

/// When a wave that comes to a node in lockstep goes over to a scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Entry {
    /// Only if its threads really part at this branch, which most never do.
    IfDivergent,
    Always,
}

/// Which nodes are to be scheduled.
pub struct Outline {
    pub entries: Vec<Option<Entry>>,
    /// The nodes that threads cannot be left waiting at, once a scheduler has them.
    pub keeps: Vec<bool>,
    /// The nodes that threads come to all together in lockstep.
    pub gathers: Vec<bool>,
}

impl Outline {
    /// `signals` has the nodes that a waiting thread may wait for.
    pub fn of(
        survey: &Survey,
        uniformity: &Uniformity,
        signals: &[bool],
    ) -> Result<Self, TooIntricate> {
        let (flow, graph) = (survey.flow, &survey.flow.graph);
        let contested = survey.contested_sites(uniformity)?;
        let waits = |node: usize| flow.nodes[node].waits;
        let is_end = |node: usize| !contested[node] && survey.needs_all(node);
        // Others may wait for a thread at these, until it comes to where they must all meet anyway.
        let matters = graph.leading_to(|node| match is_end(node) {
            true => Some(false),
            false => (contested[node] || waits(node) || signals[node]).then_some(true),
        });
        let mut entries = vec![None; flow.nodes.len()];
        if matters.contains(&true) {
            let last_words = LastWords::of(survey, signals, is_end);
            for &branch in &uniformity.divergent {
                let split = survey.split_by(branch, &matters)?;
                if graph.blocks_apart(&split).any(waits) || last_words.may_come_late(branch)? {
                    // From a loop's header, the first round need not be compiled twice.
                    let holding = graph.loops_holding(branch).filter(|it| {
                        split.stretches.contains(&it.stretch)
                            && !graph.blocks_in(&it.stretch).any(is_end)
                    });
                    entries[holding.last().map_or(branch, |it| it.header)] = Some(Entry::Always);
                    entries[branch] = Some(Entry::Always);
                } else if graph.blocks_apart(&split).any(|node| contested[node]) {
                    // LLVM takes far too long over many further ways out of a tangle.
                    let is_tangled = graph.loops_holding(branch).any(|it| it.has_several_entries);
                    let entry = if is_tangled { Entry::Always } else { Entry::IfDivergent };
                    entries[branch] = entries[branch].max(Some(entry));
                }
            }
        }
        // A lock that is released inside its own loop: LLVM may move the release out of it.
        for each in graph.loops.iter().filter(|it| waits(it.header)) {
            let nodes = || graph.blocks_in(&each.stretch);
            let operations = nodes().filter(|&it| signals[it]).flat_map(|it| flow.operations(it));
            let acts = operations.filter(|op| role::signals(op) || matches!(op, Op::Call(_)));
            if acts.count() > 1
                && !nodes().any(is_end)
                && nodes().any(|it| uniformity.is_divergent[it])
            {
                entries[each.header] = Some(Entry::Always);
            }
        }
        start_together(survey, uniformity, &mut entries, is_end)?;
        let keeps = |node: usize| !is_end(node) && (matters[node] || uniformity.apart[node]);
        let gathers = |node: usize| survey.sociable[node] && !uniformity.apart[node];
        let nodes = || 0..flow.nodes.len();
        Ok(Self {
            entries,
            keeps: nodes().map(keeps).collect(),
            gathers: nodes().map(gathers).collect(),
        })
    }

    /// Schedules everything but the aligned instructions, which needs no analysis.
    pub fn whole(survey: &Survey) -> Self {
        let flow = survey.flow;
        let nodes = || 0..flow.nodes.len();
        let keeps =
            Vec::from_iter(nodes().map(|node| flow.site(node).is_none_or(role::Site::waits)));
        let entries = keeps.iter().map(|&keeps| keeps.then_some(Entry::Always)).collect();
        Self { entries, keeps, gathers: vec![false; flow.nodes.len()] }
    }
}

/// Adds the branches that part threads on their way to an entry. A wave that enters and leaves a region
/// as a whole stays whole, however LLVM arranges the blocks around it.
fn start_together(
    survey: &Survey,
    uniformity: &Uniformity,
    entries: &mut [Option<Entry>],
    is_end: impl Fn(usize) -> bool,
) -> Result<(), TooIntricate> {
    let graph = &survey.flow.graph;
    for entry in [Entry::Always, Entry::IfDivergent] {
        let is_wanted = Vec::from_iter(entries.iter().map(|&it| it == Some(entry)));
        let leads = graph.leading_to(|node| {
            if is_end(node) { Some(false) } else { is_wanted[node].then_some(true) }
        });
        for &branch in uniformity.divergent.iter().filter(|&&it| leads[it]) {
            if entries[branch] < Some(entry)
                && graph
                    .blocks_apart(&survey.split_by(branch, &survey.sociable)?)
                    .any(|it| is_wanted[it])
            {
                entries[branch] = Some(entry);
            }
        }
    }
    Ok(())
}

/// What threads write on their way to their end. LLVM may put that after everything else, even after
/// a barrier and a wait for it.
struct LastWords<'s> {
    survey: &'s Survey<'s>,
    /// The nodes from which a thread can signal and then end, without meeting the others.
    speaks: Vec<bool>,
    /// The nodes from which it can come to a wait, or to a barrier that one may hold up.
    listens: Vec<bool>,
    /// Those from which it can do either, or meet the others.
    acts: Vec<bool>,
}

impl<'s> LastWords<'s> {
    fn of(survey: &'s Survey, signals: &[bool], is_end: impl Fn(usize) -> bool) -> Self {
        let (flow, graph) = (survey.flow, &survey.flow.graph);
        let before_an_end = |wanted: &dyn Fn(usize) -> bool| {
            graph.leading_to(
                |node| if is_end(node) { Some(false) } else { wanted(node).then_some(true) },
            )
        };
        let leaves = before_an_end(&|node| graph.successors[node].is_empty());
        Self {
            survey,
            speaks: before_an_end(&|node| signals[node] && leaves[node]),
            listens: graph.leading_to(|node| {
                let is_barrier = |op: &Op| matches!(op, Op::Barrier { .. });
                (flow.nodes[node].waits || flow.operations(node).any(is_barrier)).then_some(true)
            }),
            acts: graph.leading_to(|node| (signals[node] || survey.sociable[node]).then_some(true)),
        }
    }

    /// Whether threads on one side of the branch may wait for the last words of those on another.
    fn may_come_late(&self, branch: usize) -> Result<bool, TooIntricate> {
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
