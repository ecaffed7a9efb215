//! The modifiers of memory operations.

use super::{Address, Operand};
use crate::Space;

/// How memory is accessed. Eviction priorities, prefetch sizes and cache policies are checked and
/// left out, as they cannot change a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub space: Space,
    /// Relaxed for an atomic that names none.
    pub ordering: Ordering,
    /// Meaningless if the access is weak. System for a volatile one; GPU for an atomic that names
    /// none.
    pub scope: Scope,
    /// `ld.global.nc` and `ldu`: nothing writes this memory while the kernel runs.
    pub read_only: bool,
    pub cache: Option<CacheOp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordering {
    Weak,
    /// `.volatile` and `.mmio`: relaxed, and never merged or removed.
    Volatile,
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    /// `fence.sc` and `membar`.
    SequentiallyConsistent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Cta,
    Cluster,
    Gpu,
    System,
}

/// The manual calls these hints, but programs count on `.cg` and `.cv` to see other blocks' writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheOp {
    /// `.ca`
    AllLevels,
    /// `.cg`
    GlobalLevel,
    /// `.cs`
    Streaming,
    /// `.lu`
    LastUse,
    /// `.cv`
    FetchAgain,
    /// `.wb`
    WriteBack,
    /// `.wt`
    WriteThrough,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOp {
    And,
    Or,
    Xor,
    Exchange,
    /// Stores `new` if memory equals `b`.
    CompareAndSwap {
        new: Operand,
    },
    /// Floats round to nearest. `.f32` flushes subnormals in global memory but not in shared; the
    /// other types never do.
    Add,
    /// `old >= b ? 0 : old + 1`
    Inc,
    /// `old == 0 || old > b ? b : old - 1`
    Dec,
    Min,
    Max,
}

/// How much of a `cp.async` is read. The rest is filled with zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AsyncFill {
    /// All of it.
    None,
    /// This many bytes, a `.u32`.
    SourceSize(Operand),
    /// Nothing if this predicate is true, and otherwise all.
    IgnoreSource(Operand),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BulkCopy {
    pub to: (Address, Space),
    pub from: (Address, Space),
    /// A multiple of 16.
    pub bytes: Operand,
    /// `.cp_mask`: which bytes of each 16 are written.
    pub mask: Option<Operand>,
    /// The object on which the bytes are then completed.
    pub mbarrier: Option<Address>,
}
