//! Instantiated graphs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use parking_lot::Mutex;
use zluda_common::{Handle, HandleTable};

use super::Graph;
use super::user_object::References;
use crate::core::event::Marker;
use crate::core::operation::Operation;
use crate::core::stream::Queue;
use crate::core::unique_id;
use crate::error::{Error, Result, valid};

pub static EXECUTABLES: HandleTable<Executable> = HandleTable::new(b'x');

pub struct Executable {
    pub id: u64,
    /// Whether a launch frees what the last one allocated and left.
    pub frees_on_launch: bool,
    /// As the program gave them.
    pub flags: u64,
    state: Mutex<State>,
}

struct State {
    plan: Plan,
    /// The stream of the last launch, and its end. Launches of one executable never overlap.
    last_launch: Option<(u64, Marker)>,
}

/// A snapshot of a graph.
struct Plan {
    /// In the order that their nodes were added.
    steps: Vec<Step>,
    /// Positions in `steps`, in the order that they run.
    order: Vec<usize>,
    objects: References,
}

struct Step {
    /// The node that it was instantiated from, which may no longer exist.
    node: Handle,
    work: Work,
    /// Sorted positions in the plan.
    dependencies: Vec<usize>,
    enabled: bool,
}

enum Work {
    Single(Operation),
    Nested(Plan),
}

/// Why a graph cannot update an executable, and the node at fault.
pub enum Mismatch {
    Topology(Option<Handle>),
    Kind(Handle),
}

impl Work {
    fn new(operation: &Operation) -> Result<Self> {
        Ok(match operation {
            Operation::Child(graph) => Self::Nested(Plan::new(graph)?),
            other => Self::Single(other.clone()),
        })
    }

    fn check_like(&self, new: &Self, node: Handle) -> std::result::Result<(), Mismatch> {
        match (self, new) {
            (Self::Nested(old), Self::Nested(new)) => old.check_like(new),
            (Self::Single(old), Self::Single(new)) if old.is_same_kind(new) => Ok(()),
            _ => Err(Mismatch::Kind(node)),
        }
    }

    /// `new` must be like it. Steps keep their nodes and whether they are enabled.
    fn adopt(&mut self, new: Self) {
        match (self, new) {
            (Self::Nested(old), Self::Nested(new)) => old.adopt(new),
            (old, new) => *old = new,
        }
    }
}

impl Plan {
    /// Fails if the graph has a cycle.
    fn new(graph: &Graph) -> Result<Self> {
        let nodes = &graph.contents.lock().nodes;
        let ids: Vec<_> = nodes.keys().collect();
        let mut steps = Vec::new();
        for node in nodes.values() {
            let mut dependencies: Vec<_> =
                node.dependencies.iter().flat_map(|id| ids.binary_search(&id)).collect();
            dependencies.sort_unstable();
            let work = Work::new(&node.operation)?;
            steps.push(Step { node: node.handle, work, dependencies, enabled: true });
        }
        let order = running_order(&steps);
        valid(order.len() == steps.len())?;
        Ok(Self { steps, order, objects: graph.objects.lock().clone() })
    }

    fn check_like(&self, new: &Self) -> std::result::Result<(), Mismatch> {
        if self.steps.len() != new.steps.len() {
            return Err(Mismatch::Topology(None));
        }
        self.steps.iter().zip(&new.steps).try_for_each(|(old, new)| {
            match old.dependencies == new.dependencies {
                true => old.work.check_like(&new.work, new.node),
                false => Err(Mismatch::Topology(Some(new.node))),
            }
        })
    }

    /// The user objects that its work may need, with those of nested graphs.
    fn all_objects(&self) -> Vec<References> {
        let nested = self.steps.iter().flat_map(|step| match &step.work {
            Work::Nested(plan) => plan.all_objects(),
            Work::Single(_) => Vec::new(),
        });
        nested.chain((!self.objects.is_empty()).then(|| self.objects.clone())).collect()
    }

    fn adopt(&mut self, new: Self) {
        self.objects = new.objects;
        for (old, new) in self.steps.iter_mut().zip(new.steps) {
            old.work.adopt(new.work);
        }
    }

    fn step(&mut self, node: Handle) -> Option<&mut Step> {
        self.steps.iter_mut().find_map(|step| match step.node == node {
            true => Some(step),
            false => match &mut step.work {
                Work::Nested(plan) => plan.step(node),
                Work::Single(_) => None,
            },
        })
    }

    /// Visits what a launch runs, in its order.
    fn visit(&self, action: &impl Fn(&Operation) -> Result) -> Result {
        let steps = self.order.iter().map(|position| &self.steps[*position]);
        steps.filter(|step| step.enabled).try_for_each(|step| match &step.work {
            Work::Single(operation) => action(operation),
            Work::Nested(plan) => plan.visit(action),
        })
    }
}

/// Of the steps that are ready, always the one added first. Steps in a cycle are left out.
fn running_order(steps: &[Step]) -> Vec<usize> {
    let mut dependents = vec![Vec::new(); steps.len()];
    for (position, step) in steps.iter().enumerate() {
        step.dependencies.iter().for_each(|dependency| dependents[*dependency].push(position));
    }
    let mut waiting_for: Vec<_> = steps.iter().map(|step| step.dependencies.len()).collect();
    let mut ready: BinaryHeap<_> =
        (0..steps.len()).filter(|at| waiting_for[*at] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(steps.len());
    while let Some(Reverse(position)) = ready.pop() {
        order.push(position);
        for &dependent in &dependents[position] {
            waiting_for[dependent] -= 1;
            if waiting_for[dependent] == 0 {
                ready.push(Reverse(dependent));
            }
        }
    }
    order
}

impl Executable {
    pub fn create(graph: &Graph, flags: u64, frees_on_launch: bool) -> Result<Handle> {
        let state = Mutex::new(State { plan: Plan::new(graph)?, last_launch: None });
        let executable = Self { id: unique_id(), frees_on_launch, flags, state };
        Ok(EXECUTABLES.insert(|_| executable).ok_or(Error::OutOfMemory)?.0)
    }

    pub fn launch(&self, queue: &Queue) -> Result {
        queue.forbid_capture()?;
        let (mut state, stream) = (self.state.lock(), queue.properties().id);
        state.plan.visit(&|operation| match operation {
            Operation::Allocate(memory) => valid(self.frees_on_launch || !memory.is_outstanding()),
            _ => Ok(()),
        })?;
        if let Some((_, end)) = state.last_launch.as_ref().filter(|(other, _)| *other != stream) {
            end.hold_back(queue)?;
        }
        state.plan.visit(&|operation| operation.run(queue))?;
        let objects = state.plan.all_objects();
        if !objects.is_empty() {
            queue.add_callback(move |_| drop(objects))?;
        }
        state.last_launch = Some((stream, Marker::after(queue)?));
        Ok(())
    }

    /// Takes over the work of a graph of the same shape. Launches already queued are not affected.
    pub fn update(&self, graph: &Graph) -> Result<Option<Mismatch>> {
        let (new, plan) = (Plan::new(graph)?, &mut self.state.lock().plan);
        Ok(plan.check_like(&new).map(|()| plan.adopt(new)).err())
    }

    pub fn update_node(&self, node: Handle, operation: Operation) -> Result {
        let new = Work::new(&operation);
        operation.discard();
        let (mut new, plan) = (new?, &mut self.state.lock().plan);
        let work = &mut plan.step(node).ok_or(Error::InvalidValue)?.work;
        if let (Work::Single(new), Work::Single(old)) = (&mut new, &*work) {
            new.keep_attributes_of(old)?;
        }
        valid(work.check_like(&new, node).is_ok()).map(|()| work.adopt(new))
    }

    /// Says whether a kernel, copy or fill is enabled, after setting that if `change` is given.
    pub fn enabled(&self, node: Handle, change: Option<bool>) -> Result<bool> {
        let plan = &mut self.state.lock().plan;
        let step = plan.step(node).ok_or(Error::InvalidValue)?;
        valid(matches!(
            step.work,
            Work::Single(
                Operation::Kernel(_)
                    | Operation::Library(_)
                    | Operation::Copy(_)
                    | Operation::Fill(_)
            )
        ))?;
        step.enabled = change.unwrap_or(step.enabled);
        Ok(step.enabled)
    }
}
