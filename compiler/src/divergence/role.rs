//! What an instruction has to do with the other threads of its warp.

use ptx::Space;
use ptx::ir::{CacheOp, MbarrierOp, Op, Operand, Ordering, Special, WarpOp};

/// An instruction that involves other threads of the warp.
#[derive(Clone, Copy, PartialEq)]
pub enum Site {
    /// Waits for the threads that it names, which may be at another instruction of its kind.
    Exchange { op: WarpOp, members: Operand },
    /// Waits for the whole warp, which may be at several barrier instructions.
    Barrier,
    /// The program counts on its threads to execute this very instruction together.
    Aligned,
}

impl Site {
    pub fn of(op: &Op) -> Option<Self> {
        match *op {
            Op::Warp { op, members: Some(members) } => Some(Self::Exchange { op, members }),
            // From before member masks.
            Op::Warp { op: WarpOp::Shuffle { .. } | WarpOp::Vote { .. }, .. } => {
                Some(Self::Aligned)
            }
            Op::Barrier { aligned: false, .. } => Some(Self::Barrier),
            Op::Barrier { aligned: true, .. } | Op::Matrix(_) => Some(Self::Aligned),
            _ => None,
        }
    }

    /// Whether a thread here may have to wait for one that is somewhere else.
    pub fn waits(self) -> bool {
        self != Self::Aligned
    }
}

/// Whether another thread could be waiting for it.
pub fn signals(op: &Op) -> bool {
    match op {
        Op::Store { access, .. } => is_common(access.space),
        op => matches!(op, Op::Atomic { .. } | Op::Mbarrier { .. } | Op::BulkCopy(_)),
    }
}

/// Whether it can see what other threads write in the meantime.
pub fn polls(op: &Op) -> bool {
    match *op {
        Op::Load { access, .. } => {
            let is_fresh = access.ordering != Ordering::Weak
                || matches!(access.cache, Some(CacheOp::GlobalLevel | CacheOp::FetchAgain));
            is_fresh && is_common(access.space)
        }
        Op::Atomic { dst, .. } => dst.is_some(),
        Op::Mbarrier { op, .. } => matches!(op, MbarrierOp::Test { .. }),
        _ => false,
    }
}

/// Whether other threads can write there.
pub fn is_common(space: Space) -> bool {
    matches!(space, Space::Generic | Space::Global | Space::Shared)
}

/// Whether ordinary loads after it can see what other threads have written before it.
pub fn refreshes(op: &Op) -> bool {
    match op {
        Op::Load { access, .. } | Op::Atomic { access, .. } => matches!(
            access.ordering,
            Ordering::Acquire | Ordering::AcquireRelease | Ordering::SequentiallyConsistent
        ),
        op => matches!(op, Op::Fence { .. } | Op::Sleep { .. }),
    }
}

pub fn is_clock(special: Special) -> bool {
    use Special::*;
    matches!(special, Clock | ClockHi | Clock64 | GlobalTimer | GlobalTimerLo | GlobalTimerHi)
}

/// Whether its sources alone decide its results.
pub fn only_computes(op: &Op) -> bool {
    match op {
        Op::Carry { carry_in, .. } => !carry_in,
        Op::ToGeneric { space, .. } => !matches!(space, Space::Local | Space::Param),
        op => matches!(
            op,
            Op::IntUnary { .. }
                | Op::IntBinary { .. }
                | Op::IntTernary { .. }
                | Op::BitInsert { .. }
                | Op::Video(_)
                | Op::FloatUnary { .. }
                | Op::FloatBinary { .. }
                | Op::Fma { .. }
                | Op::TestFloat { .. }
                | Op::Setp { .. }
                | Op::Set { .. }
                | Op::Select { .. }
                | Op::SelectBySign { .. }
                | Op::Convert { .. }
                | Op::ConvertPack { .. }
                | Op::Move { .. }
                | Op::MoveVector { .. }
                | Op::Pack { .. }
                | Op::Unpack { .. }
                | Op::FromGeneric { .. }
                | Op::IsSpace { .. }
        ),
    }
}
