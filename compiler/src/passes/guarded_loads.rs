//! Takes the branches out of unrolled runs of `in_bounds ? *address : zero`.
//!
//! With a branch around each load, a wave waits for one before it starts the next, and the back end
//! works through thousands of blocks. So a thread that must not load reads a constant instead.

use std::cell::OnceCell;
use std::collections::HashMap;

use crate::llvm::{AddressSpace, Block, CONDITIONAL_BRANCH, Function, Ir, Opcode, Value};

/// With fewer in a function, skipping a load may well be worth its branch.
const FEWEST: usize = 16;
/// Of a branch's other instructions, which every thread then runs.
const MOST_INSTRUCTIONS: usize = 8;
const WIDEST_LOAD: usize = 32;

struct Guarded<'ir> {
    branch: Value<'ir>,
    /// Whether the branch loads when its condition holds.
    when: bool,
    body: Block<'ir>,
    load: Value<'ir>,
}

pub fn flatten(ir: &mut Ir) {
    let harmless = OnceCell::new();
    for loads in ir.functions().into_iter().map(find).filter(|loads| loads.len() >= FEWEST) {
        let harmless =
            *harmless.get_or_init(|| ir.constant_zeros("zluda.harmless", WIDEST_LOAD as u32));
        loads.into_iter().for_each(|load| load.hoist(harmless));
    }
    if harmless.get().is_some() {
        // This turns the emptied branches into selections.
        ir.run_passes("function(simplifycfg)");
    }
}

fn find<'ir>(function: Function<'ir>) -> Vec<Guarded<'ir>> {
    let (blocks, mut entries) = (function.blocks(), HashMap::new());
    for successor in blocks.iter().flat_map(|block| block.successors()) {
        *entries.entry(successor).or_insert(0) += 1;
    }
    let guarded = |block: Block<'ir>| {
        let [first, second] = block.successors().try_into().ok()?;
        let branch =
            Some(block.terminator()).filter(|it| it.opcode() == Some(CONDITIONAL_BRANCH))?;
        [(true, first, second), (false, second, first)].into_iter().find_map(
            |(when, body, join)| {
                let is_detour = entries[&body] == 1 && body.successors() == [join];
                Some(Guarded { branch, when, body, load: is_detour.then(|| only_load(body))?? })
            },
        )
    };
    blocks.into_iter().filter_map(guarded).collect()
}

/// The block's one load, if any thread can run the rest of it cheaply and safely.
fn only_load(body: Block<'_>) -> Option<Value<'_>> {
    use Opcode::*;
    let mut others = Vec::from_iter(body.instructions().take(MOST_INSTRUCTIONS + 3));
    let end = others.pop()?;
    let at = others.iter().position(|it| it.load_from(AddressSpace::Global).is_some())?;
    let load = others.remove(at);
    let is_trivial = |instruction: &Value| {
        matches!(
            instruction.opcode(),
            Some(
                LLVMAdd
                    | LLVMSub
                    | LLVMMul
                    | LLVMShl
                    | LLVMAnd
                    | LLVMOr
                    | LLVMSExt
                    | LLVMZExt
                    | LLVMBitCast
                    | LLVMIntToPtr
                    | LLVMGetElementPtr
                    | LLVMExtractElement
            )
        )
    };
    let is_simple = end == body.terminator() && others.iter().all(is_trivial);
    (is_simple && load.ty().bytes() <= WIDEST_LOAD).then_some(load)
}

impl<'ir> Guarded<'ir> {
    fn hoist(self, harmless: Value<'ir>) {
        let Self { branch, when, body, load } = self;
        let mut instructions = Vec::from_iter(body.instructions());
        instructions.pop();
        branch.build_before();
        instructions.into_iter().for_each(Value::move_to_builder);
        load.build_before();
        let (wanted, harmless) = (load.operands()[0], harmless.to_space(AddressSpace::Global));
        let (if_true, if_false) = if when { (wanted, harmless) } else { (harmless, wanted) };
        load.set_operand(0, branch.operands()[0].select(if_true, if_false));
    }
}
