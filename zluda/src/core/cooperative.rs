//! Launches whose blocks all run at once, so that they can wait for each other.

use parking_lot::Mutex;

use super::event::Marker;
use super::function::Function;
use super::launch::Shape;
use super::stream::Queue;
use crate::error::{Error, Result, ensure};

/// A device's cooperative launches run one at a time: two that each got half of the device would
/// wait for ever. Holds the stream of the last one, and its end.
#[derive(Default)]
pub struct Turns(Mutex<Option<(u64, Marker)>>);

impl Turns {
    pub fn take(&self, queue: &Queue, launch: impl FnOnce() -> Result) -> Result {
        let (mut last, stream) = (self.0.lock(), queue.properties().id);
        if let Some((_, end)) = last.as_ref().filter(|(other, _)| *other != stream) {
            end.hold_back(queue)?;
        }
        launch()?;
        *last = Some((stream, Marker::after(queue)?));
        Ok(())
    }
}

pub fn check_that_it_fits(function: &Function, shape: Shape) -> Result {
    let (threads, shared) = (shape.block.iter().product(), shape.dynamic_shared as usize);
    let each = function.resident_blocks_of_width(shape.block[0], threads, shared)?;
    let room = u64::from(each) * function.device().properties.multiProcessorCount as u64;
    let blocks: u64 = shape.grid.into_iter().map(u64::from).product();
    ensure(blocks <= room, Error::CooperativeLaunchTooLarge)
}
