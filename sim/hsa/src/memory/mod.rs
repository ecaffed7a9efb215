//! The map of what each GPU may touch, exact to the byte.

pub mod ipc;
mod pages;
pub mod vmem;

pub use pages::{Content, PAGE_SIZE, Pages, READ_WRITE};

use crate::agent::{Agent, Gpu, GpuSet, Pool, PoolKind};
use crate::error::{Error, Result, ensure};
use crate::runtime;
use crate::sysfs::Charge;
use pages::HUGE_PAGE_SIZE;
use parking_lot::{Mutex, RwLock};
use std::any::Any;
use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use zluda_sim_isa::Region;

/// Compilers widen a load as far as its alignment allows, so reads may run on to the next multiple
/// of this. Writes may not.
const READ_GRANULE: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// From `hsa_amd_memory_pool_allocate`.
    Pool,
    /// The program's own memory.
    Locked,
    /// A physical handle mapped into reserved addresses.
    Mapped,
    /// Another process's memory.
    Attached,
    /// A code object, a queue or signals.
    Runtime,
}

#[derive(Clone, Copy)]
pub struct Rights {
    pub read: GpuSet,
    pub write: GpuSet,
    /// Recorded for queries. Nothing stops the CPU from touching memory.
    pub cpu: bool,
}

impl Rights {
    fn read_write(gpus: GpuSet, cpu: bool) -> Self {
        Self { read: gpus, write: gpus, cpu }
    }
}

pub struct Allocation {
    pub addresses: Range<u64>,
    pub pool: Pool,
    pub kind: Kind,
    pub rights: Mutex<Rights>,
    /// Machine code, which is decoded once and so must not change.
    code: Range<u64>,
    /// What keeps the addresses mapped and accounted for.
    backing: Box<dyn Any + Send + Sync>,
    /// The file behind its pages, once other processes may map them.
    shared: OnceLock<File>,
}

impl Allocation {
    pub fn start(&self) -> u64 {
        self.addresses.start
    }

    pub fn size(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }

    fn region(self: &Arc<Self>, gpu: Gpu, address: u64) -> Option<Region> {
        let Range { start, end } = self.addresses;
        let parts = [
            (start..self.code.start, true),
            (self.code.clone(), false),
            (self.code.end..end, true),
            (end..end.next_multiple_of(READ_GRANULE), false),
        ];
        let (addresses, writable) = parts.into_iter().find(|(part, _)| part.contains(&address))?;
        let rights = *self.rights.lock();
        let local = match self.pool.owner {
            Agent::Cpu => gpu.model.is_integrated(),
            Agent::Gpu(owner) => owner == gpu,
        };
        rights.read.contains(gpu).then(|| Region {
            addresses,
            writable: writable && rights.write.contains(gpu),
            across_pcie: !local,
            owner: Some(self.clone()),
        })
    }
}

struct Map {
    allocations: BTreeMap<u64, Arc<Allocation>>,
    /// These may overlap each other and the allocations.
    locked: Vec<Arc<Allocation>>,
}

static MAP: RwLock<Map> = RwLock::new(Map { allocations: BTreeMap::new(), locked: Vec::new() });

impl Map {
    /// Everything that could hold `address`.
    fn candidates(&self, address: u64) -> impl Iterator<Item = &Arc<Allocation>> {
        let below = self.allocations.range(..=address).next_back();
        below.map(|(_, allocation)| allocation).into_iter().chain(&self.locked)
    }
}

/// Pages that are paid for, but that no GPU can reach yet.
pub struct Block {
    pages: Pages,
    size: u64,
    pool: Pool,
    charge: Option<Charge>,
}

impl Block {
    pub fn zeroed(pool: Pool, size: u64) -> Result<Self> {
        ensure(pool.kind != PoolKind::Group && size <= pool.size(), Error::INVALID_ALLOCATION)?;
        let charge = charge(pool, size.next_multiple_of(PAGE_SIZE))?;
        let alignment = if size >= HUGE_PAGE_SIZE { HUGE_PAGE_SIZE } else { PAGE_SIZE };
        // With a spare page behind it, an overrun cannot land in a neighbour.
        let pages = Pages::new(size + PAGE_SIZE, alignment, 0, READ_WRITE)?;
        Ok(Self { pages, size, pool, charge })
    }

    pub fn start(&self) -> u64 {
        self.pages.start()
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the pages are ours, writable, and not yet known to any GPU.
        unsafe { std::slice::from_raw_parts_mut(self.start() as *mut u8, self.size as usize) }
    }

    /// Enters it in the map. `code` is the range of offsets that GPUs may not write.
    pub fn publish(self, kind: Kind, gpus: GpuSet, code: Range<u64>) -> Arc<Allocation> {
        let start = self.start();
        insert(Allocation {
            addresses: start..start + self.size,
            pool: self.pool,
            kind,
            rights: Mutex::new(Rights::read_write(gpus, self.pool.owner == Agent::Cpu)),
            code: start + code.start..start + code.end,
            backing: Box::new((self.pages, self.charge)),
            shared: Default::default(),
        })
    }
}

fn charge(pool: Pool, size: u64) -> Result<Option<Charge>> {
    pool.owner.gpu().map(|gpu| runtime::get()?.usage.charge(gpu, size)).transpose()
}

fn insert(allocation: Allocation) -> Arc<Allocation> {
    let allocation = Arc::new(allocation);
    MAP.write().allocations.insert(allocation.start(), allocation.clone());
    allocation
}

/// Takes an allocation out of the map. Its pages go when the last kernel lets go of them.
pub fn remove(allocation: &Allocation) {
    MAP.write().allocations.remove(&allocation.start());
}

/// Garbage that only the pool's owner may touch.
pub fn allocate(pool: Pool, size: u64) -> Result<u64> {
    let mut block = Block::zeroed(pool, size)?;
    block.pages.spoil(size)?;
    Ok(block.publish(Kind::Pool, pool.owner.gpu().into_iter().collect(), 0..0).start())
}

/// Zeroed host memory that every GPU may touch.
pub fn allocate_shared(size: u64) -> Result<Arc<Allocation>> {
    Ok(Block::zeroed(Pool::SYSTEM, size)?.publish(Kind::Runtime, GpuSet::ALL, 0..0))
}

pub fn free(address: u64) -> Result<()> {
    let mut map = MAP.write();
    let found = map.allocations.get(&address).is_some_and(|found| found.kind == Kind::Pool);
    ensure(found, Error::INVALID_ALLOCATION)?;
    let allocation = map.allocations.remove(&address);
    // Unmapping takes long, and running kernels need the map.
    drop(map);
    drop(allocation);
    Ok(())
}

/// Lets these GPUs touch memory that the program got elsewhere.
pub fn lock(address: u64, size: u64, pool: Pool, mut gpus: GpuSet) -> Result<()> {
    ensure(pages::is_mapped(address, size), Error::FAILED)?;
    let mut map = MAP.write();
    // Unlocking names only the address, so the locks that share one must share their rights.
    let siblings = || map.locked.iter().filter(|lock| lock.start() == address);
    gpus = siblings().fold(gpus, |gpus, lock| gpus.union(lock.rights.lock().read));
    let rights = Rights::read_write(gpus, true);
    siblings().for_each(|lock| *lock.rights.lock() = rights);
    map.locked.push(Arc::new(Allocation {
        addresses: address..address + size,
        pool,
        kind: Kind::Locked,
        rights: Mutex::new(rights),
        code: address..address,
        backing: Box::new(()),
        shared: Default::default(),
    }));
    Ok(())
}

/// Ends the shortest lock at `address`: the caller of a longer one may still need it.
pub fn unlock(address: u64) -> Result<()> {
    let locked = &mut MAP.write().locked;
    let locks = (0..locked.len()).filter(|&index| locked[index].start() == address);
    let shortest = locks.min_by_key(|&index| locked[index].size());
    locked.swap_remove(shortest.ok_or(Error::INVALID_ARGUMENT)?);
    Ok(())
}

/// Adds to the agents that may touch the allocation at `address`.
pub fn allow_access(address: u64, gpus: GpuSet, cpu: bool) -> Result<()> {
    let allocation = find(address).ok_or(Error::INVALID_ARGUMENT)?;
    let mut rights = allocation.rights.lock();
    *rights = Rights::read_write(rights.read.union(gpus), rights.cpu || cpu);
    Ok(())
}

pub fn find(address: u64) -> Option<Arc<Allocation>> {
    MAP.read().candidates(address).find(|found| found.addresses.contains(&address)).cloned()
}

pub fn region(gpu: Gpu, address: u64) -> Option<Region> {
    let map = MAP.read();
    let mut regions = map.candidates(address).filter_map(|found| found.region(gpu, address));
    let first = regions.next()?;
    // The readable bytes behind one lock may be writable through another.
    if first.writable { Some(first) } else { regions.find(|other| other.writable).or(Some(first)) }
}

/// Says, for a fault's message, where an address lies.
pub fn describe(gpu: Gpu, address: u64) -> String {
    const NEARBY: u64 = 1 << 20;
    let map = MAP.read();
    let above = map.allocations.range(address..).next().map(|(_, allocation)| allocation);
    let distance = |found: &Allocation| {
        found.start().saturating_sub(address).max(address.saturating_sub(found.addresses.end - 1))
    };
    let nearest = map.candidates(address).chain(above).min_by_key(|found| distance(found));
    let Some(found) = nearest.filter(|found| {
        found.kind != Kind::Runtime && distance(found) <= NEARBY || distance(found) == 0
    }) else {
        return if pages::is_mapped(address, 1) {
            "which is not memory that was allocated or mapped for a GPU".into()
        } else {
            "which is in no allocation".into()
        };
    };
    let it = format!("the allocation of {} bytes at {:#x}", found.size(), found.start());
    if address < found.start() {
        format!("{} bytes before {it}", found.start() - address)
    } else if address >= found.addresses.end {
        format!("{} bytes after the end of {it}", address - found.addresses.end)
    } else if found.rights.lock().read.contains(gpu) {
        format!("which {it} does not allow")
    } else {
        format!("as this GPU was given no access to {it}")
    }
}
