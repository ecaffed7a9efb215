//! The ways to make a generated kernel smaller.

use std::ops::Range;

use crate::interface::{LANES, Operand, Source};
use crate::kernel::{Case, Kernel};
use crate::subject::Failure;
use crate::tree::{Kind, Node};
use crate::types::{Type, U32};

pub enum Edit {
    DropCases(Range<usize>),
    /// Puts a node at a path, which starts with the number of one of the case's parts.
    Replace {
        case: usize,
        path: Vec<usize>,
        node: Node,
        operand: Option<Operand>,
    },
    KeepFirstRound,
    /// Gives every lane the value that this one has.
    Level {
        case: usize,
        operand: usize,
        lane: usize,
    },
    Unrestrict,
}

/// Makes the round that fails the first, so that it survives changes to the code.
pub fn pin(kernel: &mut Kernel, failure: &Failure) {
    for case in &mut kernel.cases {
        let inputs = case.signature().inputs(failure.round);
        for (operand, values) in case.operands.iter_mut().zip(inputs) {
            operand.pinned = Some(values);
        }
    }
}

/// The whole range, its halves, their halves and so on.
pub fn runs(whole: Range<usize>) -> Vec<Range<usize>> {
    let mut runs = Vec::from_iter((!whole.is_empty()).then_some(whole));
    let mut next = 0;
    while let Some(Range { start, end }) = runs.get(next).cloned() {
        if end - start > 1 {
            runs.extend([start..start.midpoint(end), start.midpoint(end)..end]);
        }
        next += 1;
    }
    runs
}

/// Edits of the code, roughly from the largest to the smallest.
pub fn code_edits(kernel: &Kernel) -> Vec<Edit> {
    let mut edits: Vec<_> =
        runs(0..kernel.cases.len()).into_iter().skip(1).map(Edit::DropCases).collect();
    let mut replacements = Vec::new();
    for (index, case) in kernel.cases.iter().enumerate() {
        let mut pending =
            vec![(vec![0], &case.body), (vec![1], &case.helpers), (vec![2], &case.result)];
        while let Some((path, old)) = pending.pop() {
            for (node, operand) in smaller_nodes(case, &path, old) {
                let gain = old.size() - node.size();
                replacements
                    .push((gain, Edit::Replace { case: index, path: path.clone(), node, operand }));
            }
            let children = old.children.iter().enumerate();
            pending.extend(children.map(|(index, child)| ([&path[..], &[index]].concat(), child)));
        }
    }
    replacements.sort_by_key(|(gain, _)| usize::MAX - gain);
    edits.extend(replacements.into_iter().map(|(_, edit)| edit));
    edits
}

/// Edits of how a kernel that has been pinned is run.
pub fn input_edits(kernel: &Kernel, lane: usize) -> Vec<Edit> {
    let mut edits = Vec::new();
    edits.extend((kernel.rounds > 1).then_some(Edit::KeepFirstRound));
    edits.extend(kernel.restricted.then_some(Edit::Unrestrict));
    for (case, Case { operands, .. }) in kernel.cases.iter().enumerate() {
        for (index, operand) in operands.iter().enumerate() {
            if operand
                .pinned
                .as_ref()
                .is_some_and(|values| values.iter().any(|it| *it != values[0]))
            {
                edits.push(Edit::Level { case, operand: index, lane });
            }
        }
    }
    edits
}

/// What can stand in a node's place, each with the operand that it needs.
fn smaller_nodes(case: &Case, path: &[usize], old: &Node) -> Vec<(Node, Option<Operand>)> {
    let Some(ty) = old.ty() else {
        return if old.kind == Kind::Block { smaller_blocks(old) } else { Vec::new() }
            .into_iter()
            .map(|block| (block, None))
            .collect();
    };
    // Nothing else depends on the type of an expression's result.
    let is_free = path == [2] && case.body.children.is_empty();
    let fitted = |inner: &Node| match inner.ty()? {
        Type::Bool if is_free => Some(inner.clone().cast(U32)),
        own if own == ty || is_free => Some(inner.clone()),
        own => (!own.is_float() && !ty.is_float()).then(|| inner.clone().cast(ty)),
    };
    let below = old.children.iter().chain(old.children.iter().flat_map(|child| &child.children));
    let mut nodes: Vec<_> = below.filter_map(fitted).map(|node| (node, None)).collect();
    nodes.extend([0, 1].map(|bits| (Node::constant(ty, bits), None)));
    if path[0] != 1 && ty != Type::Bool {
        let is_unused = |name: &String| case.operands.iter().all(|operand| operand.name != *name);
        let name = (0..).map(|number| format!("y{number}")).find(is_unused).expect("one is free");
        for source in [Source::Lane, Source::Parameter] {
            let operand = Operand { name: name.clone(), ty, source, pinned: None };
            nodes.push((Node::value(ty, &name, []), Some(operand)));
        }
    }
    nodes.retain(|(node, _)| node.size() < old.size());
    nodes.dedup();
    nodes
}

/// The block without runs of statements, and with a statement's own block in its place.
fn smaller_blocks(block: &Node) -> Vec<Node> {
    let statements = &block.children;
    let first = statements.iter().take_while(|it| matches!(it.kind, Kind::Definition(_))).count();
    let spliced = |run: Range<usize>, inserted: &[Node]| {
        Node::block([&statements[..run.start], inserted, &statements[run.end..]].concat())
    };
    let mut blocks: Vec<_> =
        runs(first..statements.len()).into_iter().map(|run| spliced(run, &[])).collect();
    for (index, statement) in statements.iter().enumerate().skip(first) {
        let can_leave = |inner: &&Node| {
            inner.kind == Kind::Block && inner.nodes().iter().all(|node| node.kind != Kind::Jump)
        };
        let inner = statement.children.iter().filter(can_leave);
        blocks.extend(inner.map(|inner| spliced(index..index + 1, &inner.children)));
    }
    blocks
}

pub fn edited(kernel: &Kernel, edit: &Edit) -> Kernel {
    let mut kernel = kernel.clone();
    match edit {
        Edit::DropCases(range) => drop(kernel.cases.drain(range.clone())),
        Edit::Replace { case, path, node, operand } => {
            let case = &mut kernel.cases[*case];
            let part = case.parts().into_iter().nth(path[0]).expect("there are three parts");
            *path[1..].iter().fold(part, |node, index| &mut node.children[*index]) = node.clone();
            case.operands.extend(operand.clone());
            case.prune();
        }
        Edit::KeepFirstRound => kernel.rounds = 1,
        Edit::Level { case, operand, lane } => {
            let operand = &mut kernel.cases[*case].operands[*operand];
            let index = operand.index(*lane);
            operand.pinned = operand.pinned.as_ref().map(|values| vec![values[index]; LANES]);
        }
        Edit::Unrestrict => kernel.restricted = false,
    }
    kernel
}
