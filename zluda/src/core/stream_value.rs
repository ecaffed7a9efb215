//! Making a stream write a word of memory, or wait for one.

use std::ffi::c_void;

use super::driver::hip;
use super::launch::{Parameters, Shape, launch};
use super::library::{Kernel, Library};
use super::memory::Place;
use super::stream::Queue;
use crate::error::{Error, Result, valid};

#[derive(Clone, Copy)]
pub enum Word {
    Narrow(u32),
    Wide(u64),
}

/// The numbers are those that `stream_value.ptx` expects.
#[derive(Clone, Copy)]
pub enum Condition {
    /// The difference from the value is not negative, as a signed number.
    AtLeast = 0,
    Equal = 1,
    SharesABit = 2,
    SharesAClearBit = 3,
}

impl Word {
    /// Where the device sees the word at `address`.
    fn locate(self, queue: &Queue, address: u64) -> Result<u64> {
        let size = if matches!(self, Self::Wide(_)) { 8 } else { 4 };
        valid(address.is_multiple_of(size as u64))?;
        let place = Place::of_range(address, size)?;
        match queue.capture()? {
            Some(capture) => Err(capture
                .invalidate(Error::unsupported("capturing a wait for a value or a write of one"))),
            None => Ok(place.device_address()),
        }
    }
}

pub fn write(queue: &Queue, address: u64, value: Word) -> Result {
    let pointer = value.locate(queue, address)? as *mut c_void;
    // SAFETY: the word lies in an allocation, and the stream is alive.
    Ok(unsafe {
        match value {
            Word::Narrow(value) => hip().hipStreamWriteValue32(queue.raw(), pointer, value, 0),
            Word::Wide(value) => hip().hipStreamWriteValue64(queue.raw(), pointer, value, 0),
        }
    }?)
}

/// This runs a kernel of ours, so that [`Condition::AtLeast`] is cyclic whatever the ROCm release.
pub fn wait(queue: &Queue, address: u64, value: Word, condition: Condition) -> Result {
    let address = value.locate(queue, address)?;
    let (value, wide) = match value {
        Word::Narrow(value) => (value.into(), 0),
        Word::Wide(value) => (value, 1),
    };
    let parameters = [address, value, wide, condition as u64].map(u64::to_le_bytes);
    let shape = Shape { grid: [1; 3], block: [1; 3], dynamic_shared: 0 };
    static PTX: &[u8] = include_bytes!("stream_value.ptx");
    let library = Library::built_in(PTX, "stream_value.ptx")?;
    let function = Kernel { library, index: 0 }.function(&queue.context)?;
    // SAFETY: packed parameters need no vouching.
    unsafe { launch(queue, &function, shape, Parameters::Packed(parameters.as_flattened())) }
}
