//! The decoded form of a code object.

use crate::Processor;
use crate::block::{Block, Variant};
use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};

/// The executable segment of one loaded code object. Instructions are decoded when first reached.
pub struct Code {
    processor: Processor,
    address: u64,
    size: usize,
    fast: bool,
    /// Never shrinks, so a block lives as long as its code.
    blocks: RwLock<HashMap<(u64, Variant), Arc<Block>>>,
}

impl Code {
    /// # Safety
    /// The `size` bytes at `address` must stay readable and unchanged while a launch can reach them.
    pub unsafe fn new(processor: Processor, address: u64, size: usize) -> Self {
        let fast = crate::exec::simd::host_is_fast();
        Self { processor, address, size, fast, blocks: RwLock::default() }
    }

    /// Runs this code's kernels as on a host that has no vector extensions.
    pub fn portable(self) -> Self {
        Self { fast: false, ..self }
    }

    pub fn processor(&self) -> Processor {
        self.processor
    }

    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size as u64
    }

    pub(crate) fn is_fast(&self) -> bool {
        self.fast
    }

    /// The block at `pc`, which this code must contain.
    pub(crate) fn block(&self, pc: u64, variant: Variant) -> &Block {
        let known = |blocks: &HashMap<_, Arc<Block>>| blocks.get(&(pc, variant)).map(Arc::as_ptr);
        let found = known(&self.blocks.read().unwrap_or_else(PoisonError::into_inner));
        let block = found.unwrap_or_else(|| {
            // SAFETY: the promise made to `new`.
            let bytes = unsafe { std::slice::from_raw_parts(self.address as *const u8, self.size) };
            let rest = &bytes[(pc - self.address) as usize..];
            let block = crate::lower::block(self.processor, variant, pc, rest);
            let mut blocks = self.blocks.write().unwrap_or_else(PoisonError::into_inner);
            Arc::as_ptr(blocks.entry((pc, variant)).or_insert(Arc::new(block)))
        });
        // SAFETY: the map keeps the block, at a fixed address, until `self` is dropped.
        unsafe { &*block }
    }
}
