//! Memory that the nodes of graphs allocate.
//!
//! Each allocating node has a block of its own from the moment that it is made. The block lasts
//! while a graph holds the node, or the program has not yet freed what a launch allocated.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::core::device::Device;
use crate::core::memory::{Allocation, Block, Kind, Place, withdraw};
use crate::error::{Error, Result, valid};

/// What launches have allocated and nothing has freed, by address.
static OUTSTANDING: Mutex<BTreeMap<u64, Arc<GraphMemory>>> = Mutex::new(BTreeMap::new());

/// The bytes that a device's nodes hold.
#[derive(Default)]
pub struct Usage {
    pub current: usize,
    /// Nothing is kept in reserve, so these two differ only in when the program last reset them.
    pub most_used: usize,
    pub most_reserved: usize,
}

pub struct GraphMemory {
    pub device: &'static Device,
    pub size: usize,
    block: Block,
}

impl GraphMemory {
    pub fn new(device: &'static Device, size: usize) -> Result<Arc<Self>> {
        valid(size != 0)?;
        device.bind()?;
        let block = Block::device(device, size)?;
        Allocation::new(Kind::InGraph, block.address(), size, device).publish();
        let mut usage = device.graph_memory.lock();
        usage.current += size;
        usage.most_used = usage.most_used.max(usage.current);
        usage.most_reserved = usage.most_reserved.max(usage.current);
        Ok(Arc::new(Self { device, size, block }))
    }

    pub fn address(&self) -> u64 {
        self.block.address()
    }

    pub fn is_outstanding(&self) -> bool {
        OUTSTANDING.lock().contains_key(&self.address())
    }

    pub fn hand_out(self: &Arc<Self>) -> Result {
        OUTSTANDING.lock().insert(self.address(), self.clone());
        Ok(())
    }
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        self.device.graph_memory.lock().current -= self.size;
        withdraw(self.address(), |kind| kind == Kind::InGraph);
    }
}

/// Only what a graph allocates can be freed by one.
pub fn check_start(address: u64) -> Result {
    let place = Place::of_range(address, 1)?;
    valid(place.offset == 0 && place.allocation.kind == Kind::InGraph)
}

pub fn free(address: u64) -> Result {
    let memory = OUTSTANDING.lock().remove(&address);
    memory.map(drop).ok_or(Error::InvalidValue)
}
