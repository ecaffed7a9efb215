//! What a context's kernels print.

mod format;

use std::sync::OnceLock;

use parking_lot::Mutex;
use zluda_jit::protocol::{Channel, PrintRing};

use super::device::Device;
use super::driver::hip;
use super::memory::Block;
use crate::error::Result;

unsafe extern "C" {
    // Through these, a kernel's text takes its place among what the program prints itself.
    static stdout: *mut libc::FILE;
    static stderr: *mut libc::FILE;
}

/// A context's [`PrintRing`], allocated when the first kernel needs it.
#[derive(Default)]
pub struct Printer(OnceLock<Buffers>);

pub struct Buffers {
    pub ring: Block,
    pub cursor: Block,
    reader: Mutex<()>,
}

impl Printer {
    pub fn buffers(&self, device: &Device) -> Result<&Buffers> {
        if let Some(buffers) = self.0.get() {
            return Ok(buffers);
        }
        let ring = Block::coherent_host(size_of::<PrintRing>())?;
        let cursor = Block::device(device, size_of::<u32>())?;
        // SAFETY: the block is host memory of that size, and no kernel knows it yet.
        unsafe { ring.pointer().write_bytes(0, size_of::<PrintRing>()) };
        device.run_privately(|stream| {
            // SAFETY: the block has that size, and outlives the work.
            Ok(unsafe { hip().hipMemsetD8Async(cursor.pointer(), 0, size_of::<u32>(), stream) }?)
        })?;
        Ok(self.0.get_or_init(|| Buffers { ring, cursor, reader: Mutex::new(()) }))
    }

    /// Prints the messages that are complete.
    #[inline]
    pub fn flush(&self) {
        self.0.get().into_iter().for_each(Buffers::flush);
    }
}

impl Buffers {
    fn flush(&self) {
        // SAFETY: the block holds a ring, and lives as long as `self`.
        let ring = unsafe { &*self.ring.pointer().cast::<PrintRing>() };
        let _reader = self.reader.lock();
        while let Some((channel, record)) = ring.take() {
            let text = format::render(&record);
            // SAFETY: the C library's streams are valid for the whole process.
            unsafe {
                let stream = if channel == Channel::Output { stdout } else { stderr };
                libc::fwrite(text.as_ptr().cast(), 1, text.len(), stream);
            }
        }
        if ring.take_overflow() {
            let mebibytes = PrintRing::CAPACITY >> 20;
            log::warn!("kernels printed more than {mebibytes} MiB at once, and some was lost");
        }
    }
}
