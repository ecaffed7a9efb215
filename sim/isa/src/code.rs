//! The decoded form of a code object.

use crate::Processor;

/// The executable segment of one loaded code object. Instructions are decoded when first reached.
pub struct Code {
    pub processor: Processor,
    pub address: u64,
    pub size: usize,
}

impl Code {
    /// # Safety
    /// The `size` bytes at `address` must stay readable and unchanged while a launch can reach them.
    pub unsafe fn new(processor: Processor, address: u64, size: usize) -> Self {
        Self { processor, address, size }
    }
}
