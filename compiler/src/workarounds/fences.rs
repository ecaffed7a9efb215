//! Loads that pass a fence.
//!
//! The back end moves a load past a fence, and past a barrier with it, to a later block that uses
//! the value. It stops only at a store.

use crate::llvm::{Ir, Obstacle, Opcode};

pub fn stop_sinking_loads(ir: &mut Ir) {
    for fence in ir.instructions().filter(|it| it.opcode() == Some(Opcode::LLVMFence)) {
        if !fence.only_acquires() {
            fence.build_before();
            ir.obstacle(Obstacle::MachineStore);
        }
    }
}
