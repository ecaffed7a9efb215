//! The sticky error of a context in which a kernel has trapped.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use zluda_jit::protocol::{Fault, FaultRecord};

use super::memory::Block;
use super::stranded;
use crate::error::{Error, Result};

/// A context's [`FaultRecord`], allocated when the first kernel needs it.
#[derive(Default)]
pub struct FaultMonitor(OnceLock<Block>);

impl FaultMonitor {
    /// Where kernels write.
    pub fn address(&self) -> Result<u64> {
        if let Some(block) = self.0.get() {
            return Ok(block.address());
        }
        let block = Block::coherent_host(size_of::<FaultRecord>())?;
        reset(&block);
        Ok(self.0.get_or_init(|| block).address())
    }

    #[inline]
    pub fn check(&self) -> Result {
        // SAFETY: the block holds a record, and lives as long as `self`.
        let record = self.0.get().map(|block| unsafe { &*block.pointer().cast::<FaultRecord>() });
        record
            .and_then(|record| Some(report(record.fault()?, record)))
            .map_or_else(stranded::check, Err)
    }

    /// For work that the host failed to queue after the program's call had returned.
    pub fn raise(&self) -> Result {
        // SAFETY: a record starts with its atomic code, and lives as long as `self`.
        let code = unsafe { AtomicU32::from_ptr(self.address()? as *mut u32) };
        let _ = code.compare_exchange(0, Fault::Trap as u32, Ordering::Release, Ordering::Relaxed);
        Ok(())
    }

    /// The context's kernels must have finished.
    pub fn clear(&self) {
        self.0.get().into_iter().for_each(reset);
    }
}

fn reset(block: &Block) {
    // SAFETY: the block is host memory of the record's size, and no kernel is using it.
    unsafe { block.pointer().cast::<FaultRecord>().write_bytes(0, 1) };
}

#[cold]
fn report(fault: Fault, record: &FaultRecord) -> Error {
    log::debug!("a kernel has stopped with {fault:?}");
    match fault {
        Fault::Trap => Error::LaunchFailed,
        Fault::Assert => Error::Assert,
        Fault::StackOverflow => Error::LaunchFailed.explained(
            "a kernel overflowed its stack, by recursion or alloca; raise CU_LIMIT_STACK_SIZE \
             (cudaLimitStackSize)",
        ),
        Fault::InvalidFree => Error::LaunchFailed
            .explained("a kernel called free on an address that malloc had not given"),
        Fault::StrayCall => Error::LaunchFailed.explained(
            "a kernel called a pointer that is not that of a function of the call's type: it is null \
             or damaged, its module was unloaded, or that module was first used after the launch",
        ),
        Fault::MissingHardware => Error::LaunchFailed.explained(format_args!(
            "a thread reached an instruction that AMD's GPUs have no hardware for: {}",
            record.text()
        )),
        Fault::UntranslatedCallee => Error::LaunchFailed.explained(format_args!(
            "a kernel called into another module, and came to what cannot be translated {}",
            record.text()
        )),
    }
}
