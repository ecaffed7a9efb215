//! Tells users where their kernel's threads take turns.

use std::collections::BTreeMap;

use ptx::{DiagnosticKind, FunctionId, Module, Span};

use super::{Entry, Plan, Region, Schedule, Work};

impl Plan<'_> {
    /// A phrase for each region.
    pub fn describe(&self, module: &Module) -> Vec<String> {
        let Some(schedule) = &self.schedule else { return Vec::new() };
        schedule
            .layout
            .regions
            .iter()
            .map(|(region, _)| describe(module, schedule, region))
            .collect()
    }
}

fn describe(module: &Module, Schedule { flow, .. }: &Schedule, region: &Region) -> String {
    let mut extents = BTreeMap::new();
    for &node in &region.nodes {
        let first = flow.nodes[node].span;
        let last = match flow.nodes[node].work {
            Work::Run([.., last]) => last.span,
            _ => first,
        };
        let (start, end) =
            extents.entry(flow.activation(node).function).or_insert((first.start, last.start));
        (*start, *end) = (first.start.min(*start), last.start.max(*end));
    }
    let line = |start| {
        module.diagnostic(DiagnosticKind::Unsupported, None, Span { start, end: start }, "").line
    };
    let lines = |(function, (start, end)): (FunctionId, _)| {
        let lines = format!("{} to {}", line(start), line(end));
        if function == flow.activations[0].function {
            lines
        } else {
            format!("{lines} in {}", module[function].name)
        }
    };
    let lines = Vec::from_iter(extents.into_iter().map(lines)).join(", ");
    let when = match () {
        () if region.entries.values().all(|&it| it == Entry::IfDivergent) => {
            "if they part before a warp operation"
        }
        () if region.nodes.iter().any(|&node| flow.nodes[node].waits) => {
            "where a thread may wait on memory"
        }
        () => "where they may wait for each other",
    };
    format!("lines {lines}, {when}")
}
