//! A kernel with the functions that it reaches: what is compiled together.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use ptx::ir::{Body, Callee, Op, Special};
use ptx::{Diagnostic, DiagnosticKind, FunctionId, FunctionKind, Item, Module, Type};
use zluda_protocol::{FunctionPointers, Prototype};

pub struct Unit<'m> {
    pub module: &'m Module,
    pub kernel: FunctionId,
    /// The kernel's body, and that of every defined function that it may call.
    pub bodies: BTreeMap<FunctionId, Body>,
    /// Why the others do not check. Only a module with guests goes on without them.
    pub untranslatable: BTreeMap<FunctionId, String>,
    /// Those that the module only declares.
    pub undefined: BTreeSet<FunctionId>,
    /// The functions that may call themselves, directly or not.
    pub recursive: BTreeSet<FunctionId>,
    /// Whether only running it shows how much stack it needs: it has recursion or `alloca`.
    pub has_dynamic_stack: bool,
    /// Whether one of them has an atomic on `.b128`.
    pub has_wide_atomics: bool,
    address_taken: &'m AddressTaken,
}

impl<'m> Unit<'m> {
    pub fn gather(
        module: &'m Module,
        kernel: FunctionId,
        address_taken: &'m AddressTaken,
    ) -> Result<Self, Box<Diagnostic>> {
        let bodies = BTreeMap::new();
        let mut unit = Self {
            module,
            kernel,
            bodies,
            untranslatable: BTreeMap::new(),
            undefined: BTreeSet::new(),
            recursive: BTreeSet::new(),
            has_dynamic_stack: false,
            has_wide_atomics: false,
            address_taken,
        };
        let (mut pending, mut calls) = (vec![kernel], DiGraphMap::<_, ()>::new());
        while let Some(id) = pending.pop() {
            if unit.bodies.contains_key(&id) || unit.untranslatable.contains_key(&id) {
                continue;
            }
            if module[id].body.is_none() {
                unit.undefined.insert(id);
                continue;
            }
            let body = match module.check(id) {
                Ok(body) => body,
                Err(fault) if module.has_guests() && id != kernel => {
                    unit.untranslatable.insert(id, fault.cause);
                    continue;
                }
                Err(mut fault) => {
                    // Users know their kernels' names. The line tells which callee it was.
                    fault.function = Some(module[kernel].name.clone());
                    return Err(fault);
                }
            };
            for instruction in body.instructions() {
                if let Op::Call(call) = &instruction.op {
                    for callee in unit.candidates(&call.callee) {
                        calls.add_edge(id, callee, ());
                        pending.push(callee);
                    }
                }
            }
            unit.bodies.insert(id, body);
        }
        crate::cluster_barrier::join_halves(&mut unit.bodies);
        let is_cycle = |ids: &Vec<_>| ids.len() > 1 || calls.contains_edge(ids[0], ids[0]);
        unit.recursive = kosaraju_scc(&calls).into_iter().filter(is_cycle).flatten().collect();
        unit.has_dynamic_stack =
            !unit.recursive.is_empty() || unit.has(|op| matches!(op, Op::Alloca { .. }));
        unit.has_wide_atomics =
            unit.has(|op| matches!(op, Op::Atomic { b, .. } if b.ty == Type::B128));
        Ok(unit)
    }

    /// Whether any of its functions names such a special register.
    pub fn reads(&self, wanted: impl Fn(Special) -> bool) -> bool {
        self.bodies.values().any(|body| body.specials.iter().copied().any(&wanted))
    }

    /// Whether any of its functions has such an operation.
    pub fn has(&self, wanted: impl Fn(&Op) -> bool) -> bool {
        self.bodies.values().flat_map(Body::instructions).any(|instruction| wanted(&instruction.op))
    }

    /// The functions that a call may reach.
    pub fn candidates(&self, callee: &Callee) -> Vec<FunctionId> {
        match callee {
            Callee::Direct(id) => vec![*id],
            Callee::Indirect { targets: Some(targets), .. } => {
                BTreeSet::from_iter(targets).into_iter().copied().collect()
            }
            Callee::Indirect { signature, targets: None, .. } => {
                let fits = |id: &FunctionId| {
                    let function = &self.module[*id];
                    function.kind == FunctionKind::Device
                        && function.signature.is_compatible(signature)
                };
                self.address_taken.of(self.module).iter().copied().filter(fits).collect()
            }
        }
    }

    /// Adds what it does with function pointers.
    pub fn note_pointers(&self, pointers: &mut FunctionPointers) {
        let module = self.module;
        for body in self.bodies.values() {
            pointers.taken.extend(body.functions_taken.iter().map(|&id| {
                (module.owner(Item::Function(id)), Prototype(module[id].signature.sizes()))
            }));
            for instruction in body.instructions() {
                if let Op::Call(call) = &instruction.op
                    && let Callee::Indirect { signature, targets: None, .. } = &call.callee
                {
                    pointers.called.insert(Prototype(signature.sizes()));
                }
            }
        }
    }

    /// Refuses the kernel for something at `span`, which may be in a callee.
    pub fn refusal(&self, span: ptx::Span, cause: &str) -> Box<Diagnostic> {
        self.module.diagnostic(DiagnosticKind::Unsupported, Some(self.kernel), span, cause).into()
    }
}

/// The functions that a pointer can name. Any kernel may have stored the pointer, so finding them
/// reads the whole module: that is done once, and only if an indirect call needs it.
#[derive(Default)]
pub struct AddressTaken(OnceCell<BTreeSet<FunctionId>>);

impl AddressTaken {
    fn of(&self, module: &Module) -> &BTreeSet<FunctionId> {
        self.0.get_or_init(|| {
            let in_variables =
                module.variables().flat_map(|(_, variable)| variable.initialiser.functions.clone());
            // A body that does not check never runs, so it takes no address.
            let bodies = module.functions().filter_map(|(id, _)| module.check(id).ok());
            in_variables.chain(bodies.flat_map(|body| body.functions_taken)).collect()
        })
    }
}
