//! The CPU, the GPUs and their memory pools, and the handles that stand for them.

use crate::error::{Error, Result};
use crate::model::{LDS_SIZE, Model};
use crate::runtime;
use hsa_sys::*;

pub const MAX_GPUS: usize = 16;

/// One entry of `ZLUDA_SIM`.
#[derive(Clone, Copy, Debug)]
pub struct Gpu {
    pub index: usize,
    pub model: &'static Model,
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl Gpu {
    pub fn from_handle(handle: hsa_agent_t) -> Result<Self> {
        Agent::from_handle(handle)?.gpu().ok_or(Error::INVALID_AGENT)
    }

    /// Its number in the kernel driver's topology, where the CPU is 0.
    pub fn node(self) -> u32 {
        self.index as u32 + 1
    }

    pub fn pci_bus(self) -> u32 {
        3 + self.index as u32
    }

    /// Bus, device and function, packed as PCI packs them.
    pub fn pci_location(self) -> u32 {
        self.pci_bus() << 8
    }

    /// The number by which the kernel driver's files name it.
    pub fn driver_id(self) -> u32 {
        40_000 + self.node()
    }

    /// Integrated GPUs have no serial number.
    pub fn serial_number(self) -> Option<u64> {
        let serial = 0x5157 << 48 | u64::from(self.model.pci_device_id) << 32;
        (!self.model.is_integrated()).then_some(serial | u64::from(self.node()))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GpuSet(u32);

impl GpuSet {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u32::MAX);

    pub fn contains(self, gpu: Gpu) -> bool {
        self.0 & 1 << gpu.index != 0
    }

    pub fn set(&mut self, gpu: Gpu, member: bool) {
        self.0 = self.0 & !(1 << gpu.index) | u32::from(member) << gpu.index;
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl FromIterator<Gpu> for GpuSet {
    fn from_iter<I: IntoIterator<Item = Gpu>>(gpus: I) -> Self {
        Self(gpus.into_iter().fold(0, |bits, gpu| bits | 1 << gpu.index))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Agent {
    Cpu,
    Gpu(Gpu),
}

impl Agent {
    pub fn all() -> Result<impl Iterator<Item = Self>> {
        let gpus = runtime::get()?.settings.gpus.iter().copied();
        Ok([Self::Cpu].into_iter().chain(gpus.map(Self::Gpu)))
    }

    pub fn from_handle(handle: hsa_agent_t) -> Result<Self> {
        Self::all()?
            .find(|agent| agent.handle().handle == handle.handle)
            .ok_or(Error::INVALID_AGENT)
    }

    pub fn handle(self) -> hsa_agent_t {
        hsa_agent_t { handle: 0xa000 + (u64::from(self.node()) << 8) }
    }

    pub fn node(self) -> u32 {
        self.gpu().map_or(0, Gpu::node)
    }

    pub fn gpu(self) -> Option<Gpu> {
        match self {
            Self::Cpu => None,
            Self::Gpu(gpu) => Some(gpu),
        }
    }

    pub fn pools(self) -> [Pool; 3] {
        let kinds = match self {
            Self::Cpu => [PoolKind::Fine, PoolKind::Kernarg, PoolKind::Coarse],
            Self::Gpu(_) => [PoolKind::Coarse, PoolKind::Fine, PoolKind::Group],
        };
        kinds.map(|kind| Pool { owner: self, kind })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PoolKind {
    Coarse = 1,
    Fine,
    Kernarg,
    /// LDS, which only a dispatch can allocate.
    Group,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pool {
    pub owner: Agent,
    pub kind: PoolKind,
}

impl Pool {
    /// Where the runtime keeps what it shares with the GPUs.
    pub const SYSTEM: Self = Self { owner: Agent::Cpu, kind: PoolKind::Fine };

    pub fn from_handle(handle: hsa_amd_memory_pool_t) -> Result<Self> {
        let mut pools = Agent::all()?.flat_map(Agent::pools);
        pools.find(|pool| pool.handle().handle == handle.handle).ok_or(Error::INVALID_POOL)
    }

    pub fn handle(self) -> hsa_amd_memory_pool_t {
        hsa_amd_memory_pool_t { handle: self.owner.handle().handle + self.kind as u64 }
    }

    pub fn size(self) -> u64 {
        match (self.owner, self.kind) {
            (_, PoolKind::Group) => LDS_SIZE,
            (Agent::Gpu(gpu), _) => gpu.model.memory_size,
            (Agent::Cpu, _) => host_memory_size(),
        }
    }

    pub fn global_flags(self) -> u32 {
        let fine = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED.0;
        match self.kind {
            PoolKind::Coarse => HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED.0,
            PoolKind::Fine => fine,
            PoolKind::Kernarg => fine | HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT.0,
            PoolKind::Group => 0,
        }
    }

    pub fn access(self, agent: Agent) -> hsa_amd_memory_pool_access_t {
        // A discrete card is one without a resizable BAR, so the CPU cannot reach its memory.
        let discrete = self.owner.gpu().is_some_and(|gpu| !gpu.model.is_integrated());
        if agent == self.owner {
            HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT
        } else if self.kind == PoolKind::Group || agent == Agent::Cpu && discrete {
            HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED
        } else {
            HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT
        }
    }
}

pub fn host_memory_size() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    pages.max(0) as u64 * crate::memory::PAGE_SIZE
}

pub fn host_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
