//! A kernel's one argument: its parameters, and then whatever the driver adds for it.

use ptx::ir::Special;
use zluda_protocol::device_runtime::Environment;
use zluda_protocol::{Seating, SharedMemory, SharedSize};

use super::{device_runtime, multiprocessor};
use crate::unit::Unit;

pub fn takes_shared_size(unit: &Unit, shared: SharedMemory) -> bool {
    use Special::{AggrSmemSize, DynamicSmemSize, TotalSmemSize};
    shared == SharedMemory::Global
        && unit.reads(|special| matches!(special, DynamicSmemSize | AggrSmemSize | TotalSmemSize))
}

pub fn parameter_bytes(unit: &Unit) -> usize {
    unit.module[unit.kernel].signature.param_bytes() as usize
}

/// The bytes of the parameters and of any [`SharedSize`].
pub fn bytes_before_seating(unit: &Unit, shared: SharedMemory) -> usize {
    match takes_shared_size(unit, shared) {
        true => SharedSize::offset_after(parameter_bytes(unit)) + size_of::<SharedSize>(),
        false => parameter_bytes(unit),
    }
}

/// Its size and alignment.
pub fn layout(unit: &Unit, shared: SharedMemory) -> (u64, u32) {
    let signature = &unit.module[unit.kernel].signature;
    let mut size = bytes_before_seating(unit, shared);
    let mut align = signature.params.iter().map(|param| param.align).max().unwrap_or(1);
    if multiprocessor::is_needed(unit) {
        size = Seating::offset_after(size) + size_of::<Seating>();
        align = align.max(align_of::<Seating>() as u32);
    }
    if device_runtime::needs(unit).is_some() {
        size = Environment::offset_after(size) + size_of::<Environment>();
        align = align.max(align_of::<Environment>() as u32);
    }
    (size as u64, align)
}
