//! What an instruction has to do with the other threads of its warp.

use ptx::Space;
use ptx::ir::{
    Address, AtomicOp, Base, CacheOp, MbarrierOp, Op, Operand, Ordering, Reg, Special, Value,
    WarpOp,
};

/// An instruction that involves other threads of the warp.
#[derive(Clone, Copy, PartialEq)]
pub enum Site {
    /// Waits for the threads that it names, which may be at another instruction of its kind.
    Exchange { op: WarpOp, members: Operand },
    /// Waits for the whole warp, which may be at several barrier instructions.
    Barrier,
    /// The program promises that the whole warp executes this very instruction.
    Aligned,
    /// A call or a return, after which any of these may come.
    Elsewhere,
}

impl Site {
    pub fn of(op: &Op) -> Option<Self> {
        match *op {
            Op::Warp { op, members: Some(members) } => Some(Self::Exchange { op, members }),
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

/// Whether it is a `shfl` or `vote` from before member masks, which needs threads in lockstep.
pub fn assumes_lockstep(op: &Op) -> bool {
    matches!(op, Op::Warp { op: WarpOp::Shuffle { .. } | WarpOp::Vote { .. }, members: None })
}

/// The memory that it reads, if it can see what other threads write in the meantime.
pub fn polled(op: &Op) -> Option<Address> {
    match *op {
        Op::Load { access, address, .. } => {
            let is_fresh = access.ordering != Ordering::Weak
                || matches!(access.cache, Some(CacheOp::GlobalLevel | CacheOp::FetchAgain));
            let is_common = matches!(access.space, Space::Generic | Space::Global | Space::Shared);
            (is_fresh && is_common).then_some(address)
        }
        Op::Atomic { dst: Some(_), address, .. } => Some(address),
        Op::Mbarrier { op: MbarrierOp::Test { .. }, address, .. } => Some(address),
        _ => None,
    }
}

/// Whether it is an atomic that leaves memory different each time, as one that counts does.
pub fn counts(op: &Op) -> bool {
    matches!(op, Op::Atomic { op: AtomicOp::Add | AtomicOp::Inc | AtomicOp::Dec, b, .. }
        if b.value != Value::Immediate(0))
}

/// Whether another thread could be waiting for it.
pub fn may_signal(op: &Op) -> bool {
    match op {
        Op::Store { access, .. } => !matches!(access.space, Space::Local | Space::Param),
        Op::Atomic { .. } | Op::Mbarrier { .. } | Op::BulkCopy(_) | Op::Call(_) => true,
        _ => false,
    }
}

/// The values that decide its results, given the same memory. `None` if more than those do.
pub fn inputs(op: &Op) -> Option<Vec<Value>> {
    let values = |operands: &[Operand]| operands.iter().map(|operand| operand.value).collect();
    let base = |address: Address| match address.base {
        Base::Reg(reg) => Value::Reg(reg),
        Base::Symbol(_) | Base::Absolute => Value::Immediate(0),
    };
    Some(match *op {
        Op::IntUnary { a, .. }
        | Op::FloatUnary { a, .. }
        | Op::TestFloat { a, .. }
        | Op::Move { a, .. }
        | Op::Unpack { a, .. }
        | Op::FromGeneric { a, .. }
        | Op::Convert { a, b: None, .. } => vec![a.value],
        Op::ToGeneric { space, a, .. } if space != Space::Local => vec![a.value],
        Op::IntBinary { a, b, .. }
        | Op::FloatBinary { a, b, .. }
        | Op::Convert { a, b: Some(b), .. } => values(&[a, b]),
        Op::IntTernary { a, b, c, .. } | Op::Fma { a, b, c, .. } | Op::Select { a, b, c, .. } => {
            values(&[a, b, c])
        }
        Op::BitInsert { field, base, position, length, .. } => {
            values(&[field, base, position, length])
        }
        Op::Setp { comparison, .. } | Op::Set { comparison, .. } => {
            let combined = comparison.combine.map(|(_, c)| c.value);
            [comparison.a.value, comparison.b.value].into_iter().chain(combined).collect()
        }
        Op::Pack { ref parts, .. } | Op::MoveVector { a: ref parts, .. } => values(parts),
        Op::Load { access, address, .. }
            if !matches!(access.space, Space::Local | Space::Param) =>
        {
            vec![base(address)]
        }
        Op::Atomic { op: AtomicOp::CompareAndSwap { .. }, address, b, .. } => {
            vec![base(address), b.value]
        }
        Op::Atomic { address, .. } => vec![base(address)],
        Op::Mbarrier { op: MbarrierOp::Test { .. }, address, .. } => vec![base(address)],
        Op::Warp { op: WarpOp::Vote { a, .. } | WarpOp::Shuffle { a, .. }, .. } => vec![a.value],
        _ => return None,
    })
}

pub fn register(value: Value) -> Option<Reg> {
    match value {
        Value::Reg(reg) | Value::Not(reg) => Some(reg),
        _ => None,
    }
}

/// Whether other threads can write there.
pub fn is_common(space: Space) -> bool {
    matches!(space, Space::Generic | Space::Global | Space::Shared)
}

/// Whether it can see what other threads write in the meantime.
pub fn polls(op: &Op) -> bool {
    polled(op).is_some()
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
