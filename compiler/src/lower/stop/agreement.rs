//! Proves that all the threads of a block go through some of a kernel's blocks alike.

use super::flow::{Flow, closure};
use crate::llvm::{AddressSpace, Effect, Opcode, Value};

/// Something that has to be the same for all the threads.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Claim<'ir> {
    /// When the block at this place runs.
    Runs(usize),
    /// That, and where it branches to.
    Branches(usize),
    Value(Value<'ir>),
}

/// Whether each thread of a block runs these as often as the others, and in the same order.
pub fn all_threads_run(flow: &Flow, blocks: impl IntoIterator<Item = usize>) -> bool {
    let Some(deciders) = flow.deciders() else { return false };
    let mut holds = true;
    closure(blocks.into_iter().map(Claim::Runs), |claim| {
        let grounds = match claim {
            Claim::Runs(block) => {
                Some(deciders[block].iter().copied().map(Claim::Branches).collect())
            }
            Claim::Branches(block) => {
                let branch = flow.blocks[block].terminator();
                let condition = (flow.successors[block].len() > 1).then(|| branch.operand(0));
                Some([Claim::Runs(block)].into_iter().chain(condition.map(Claim::Value)).collect())
            }
            Claim::Value(value) => grounds(flow, value),
        };
        holds &= grounds.is_some();
        grounds.filter(|_| holds).unwrap_or_default()
    });
    holds
}

/// What makes a value the same for all threads, if anything can.
fn grounds<'ir>(flow: &Flow<'ir>, value: Value<'ir>) -> Option<Vec<Claim<'ir>>> {
    let Some(opcode) = value.opcode() else { return Some(Vec::new()) };
    if let Some(incoming) = value.incoming() {
        let claims = |(value, from)| [Claim::Value(value), Claim::Branches(flow.place(from))];
        return Some(incoming.into_iter().flat_map(claims).collect());
    }
    let calls = |name| value.call_of(name).is_some();
    let follows_from_operands = match opcode {
        Opcode::LLVMLoad => value.load_from(AddressSpace::Constant).is_some(),
        Opcode::LLVMCall if calls("llvm.amdgcn.") => {
            calls("llvm.amdgcn.workgroup.id") || calls("llvm.amdgcn.implicitarg.ptr")
        }
        Opcode::LLVMCall if !calls("llvm.") => false,
        _ => value.effect() == Effect::None,
    };
    follows_from_operands.then(|| value.operands().into_iter().map(Claim::Value).collect())
}
