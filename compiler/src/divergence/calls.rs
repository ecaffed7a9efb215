//! Which functions of a unit lead to which.

use std::collections::{BTreeMap, BTreeSet};

use ptx::FunctionId;
use ptx::ir::Op;

use crate::unit::Unit;

pub type Functions = BTreeSet<FunctionId>;

pub struct Calls<'u> {
    pub unit: &'u Unit<'u>,
    callers: BTreeMap<FunctionId, Functions>,
}

impl<'u> Calls<'u> {
    pub fn of(unit: &'u Unit) -> Self {
        let mut calls = Self { unit, callers: BTreeMap::new() };
        for (&caller, body) in &unit.bodies {
            for instruction in body.instructions() {
                for callee in calls.callees(&instruction.op) {
                    calls.callers.entry(callee).or_default().insert(caller);
                }
            }
        }
        calls
    }

    pub fn callees(&self, op: &Op) -> Vec<FunctionId> {
        if let Op::Call(call) = op { self.unit.candidates(&call.callee) } else { Vec::new() }
    }

    /// Whether it is a call that may go to one of these.
    pub fn enters(&self, op: &Op, functions: &Functions) -> bool {
        !functions.is_empty() && self.callees(op).iter().any(|callee| functions.contains(callee))
    }

    pub fn with_callers(&self, functions: impl IntoIterator<Item = FunctionId>) -> Functions {
        let (mut found, mut pending) = (Functions::new(), Vec::from_iter(functions));
        while let Some(id) = pending.pop() {
            if found.insert(id) {
                pending.extend(self.callers.get(&id).into_iter().flatten());
            }
        }
        found
    }

    /// The functions that have such an operation, or call one that does.
    pub fn reaching(&self, wanted: impl Fn(&Op) -> bool) -> Functions {
        let bodies = self.unit.bodies.iter();
        let having = bodies.filter(|(_, body)| body.instructions().any(|it| wanted(&it.op)));
        self.with_callers(having.map(|(&id, _)| id))
    }
}
