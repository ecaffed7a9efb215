//! The parts of a kernel in which a warp's threads take turns.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::unionfind::UnionFind;

use super::entries::{Entry, Outline};
use super::flow::Flow;
use super::graph::Graph;

/// Nodes that one scheduler runs. Lockstep has its own copy of any that it can also come to.
#[derive(PartialEq)]
pub struct Region {
    /// Each comes before its successors, except where it leads back to a loop's header.
    pub nodes: Vec<usize>,
    pub entries: BTreeMap<usize, Entry>,
    /// The nodes at which lockstep goes on, each with whether all threads that have more to do
    /// together leave by it, if one does.
    pub exits: BTreeMap<usize, bool>,
    /// The loops in which a thread's turn can end, by their headers.
    pub loops: BTreeMap<usize, PausingLoop>,
}

#[derive(PartialEq)]
pub struct PausingLoop {
    /// The nodes that lead back to the header.
    pub latches: BTreeSet<usize>,
    /// Whether threads can pause or resume elsewhere in it. Then every round of it ends their turn, or
    /// the scheduler would jump into the middle of a loop.
    pub holds_pauses: bool,
}

/// Gives the regions, and for each node whether lockstep comes to it.
pub fn find(flow: &Flow, outline: &Outline) -> (Vec<Region>, Vec<bool>) {
    let (count, successors) = (flow.nodes.len(), &flow.graph.successors);
    let (mut lockstep, mut scheduled) = (vec![false; count], vec![false; count]);
    let mut sets = UnionFind::new(count);
    let mut pending = vec![(0, false)];
    while let Some((node, is_scheduled)) = pending.pop() {
        let seen = if is_scheduled { &mut scheduled } else { &mut lockstep };
        if std::mem::replace(&mut seen[node], true) {
            continue;
        }
        let entry = outline.entries[node].filter(|_| !is_scheduled);
        pending.extend(entry.map(|_| (node, true)));
        for &next in successors[node].iter().filter(|_| entry != Some(Entry::Always)) {
            let stays = is_scheduled && outline.keeps[next];
            if stays {
                sets.union(node, next);
            }
            pending.push((next, stays));
        }
    }
    let mut members = BTreeMap::<usize, Vec<usize>>::new();
    for node in flow.graph.blocks().filter(|&node| scheduled[node]) {
        members.entry(sets.find_mut(node)).or_default().push(node);
    }
    let region = |nodes: Vec<usize>| {
        let entry = |&node: &usize| Some((node, outline.entries[node].filter(|_| lockstep[node])?));
        let entries = nodes.iter().filter_map(entry).collect();
        let onward = nodes.iter().flat_map(|&node| &successors[node]);
        let exits = onward.filter(|&&it| !outline.keeps[it]).map(|&it| (it, outline.gathers[it]));
        let exits = exits.collect();
        let graph = own_graph(flow, outline, &nodes, &entries);
        let loops = pausing_loops(flow, &graph, &nodes, &entries);
        let nodes = graph.blocks().skip(1).map(|block| nodes[block - 1]).collect();
        Region { nodes, entries, exits, loops }
    };
    let mut regions = Vec::from_iter(members.into_values().map(region));
    regions.sort_by_key(|region| flow.nodes[region.nodes[0]].span.start);
    (regions, lockstep)
}

/// Its block 0 leads to the entries, and the nodes follow.
fn own_graph(
    flow: &Flow,
    outline: &Outline,
    nodes: &[usize],
    entries: &BTreeMap<usize, Entry>,
) -> Graph {
    let blocks = BTreeMap::from_iter(nodes.iter().copied().zip(1..));
    let inside = |&node: &usize| {
        let onward = flow.graph.successors[node].iter().filter(|&&next| outline.keeps[next]);
        Vec::from_iter(onward.map(|next| blocks[next]))
    };
    let starts = nodes.iter().filter(|node| entries.contains_key(node)).map(|node| blocks[node]);
    Graph::new([starts.collect()].into_iter().chain(nodes.iter().map(inside)).collect())
}

fn pausing_loops(
    flow: &Flow,
    graph: &Graph,
    nodes: &[usize],
    entries: &BTreeMap<usize, Entry>,
) -> BTreeMap<usize, PausingLoop> {
    let mut loops = BTreeMap::new();
    // An inner loop comes after the one around it.
    for each in graph.loops.iter().rev() {
        let header = nodes[each.header - 1];
        let members = || graph.blocks_in(&each.stretch).map(|block| nodes[block - 1]);
        let pauses = |node| {
            flow.site(node).is_some()
                || node != header && (entries.contains_key(&node) || loops.contains_key(&node))
        };
        // The scheduler untangles a loop far more cheaply than LLVM would.
        let holds_pauses = each.has_several_entries || members().any(pauses);
        if holds_pauses || members().any(|node| flow.nodes[node].waits) {
            let latches = members().filter(|&node| flow.graph.successors[node].contains(&header));
            loops.insert(header, PausingLoop { latches: latches.collect(), holds_pauses });
        }
    }
    loops
}
