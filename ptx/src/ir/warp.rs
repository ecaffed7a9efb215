//! Operations among threads.

use super::{Dest, Operand};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierOp {
    Sync,
    Arrive,
    /// `barrier.cluster.arrive`, in a cluster of one block.
    ClusterArrive,
    /// `barrier.cluster.wait`: until each warp has matched this one's last arrival, or has ended.
    ClusterWait,
    Reduce {
        op: BarrierReduction,
        dst: Dest,
        predicate: Operand,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierReduction {
    Popc,
    And,
    Or,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MbarrierOp {
    Init {
        count: Operand,
    },
    Invalidate,
    /// `arrive`, or `arrive_drop`. It first expects `bytes` more, if there are any.
    Arrive {
        state: Dest,
        count: Operand,
        bytes: Option<Operand>,
        drops: bool,
    },
    /// `cp.async.mbarrier.arrive`. With `.noinc`, the expected arrivals have `counted` it.
    ArriveAfterCopies {
        counted: bool,
    },
    /// `expect_tx`
    Expect {
        bytes: Operand,
    },
    /// `complete_tx`
    Complete {
        bytes: Operand,
    },
    /// `test_wait` and `try_wait`: whether `phase` is over.
    Test {
        dst: Dest,
        phase: Phase,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The one in which an arrival gave this state.
    State(Operand),
    Parity(Operand),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WarpOp {
    /// `bar.warp.sync`
    Sync,
    ActiveMask {
        dst: Dest,
    },
    /// `in_range` gets whether the source lane was valid.
    Shuffle {
        mode: ShuffleMode,
        dst: Dest,
        in_range: Option<Dest>,
        a: Operand,
        b: Operand,
        c: Operand,
    },
    Vote {
        mode: VoteMode,
        dst: Dest,
        a: Operand,
    },
    MatchAny {
        dst: Dest,
        a: Operand,
    },
    MatchAll {
        dst: Dest,
        all_equal: Option<Dest>,
        a: Operand,
    },
    /// `redux`, on 32-bit integers.
    Reduce {
        op: Reduction,
        dst: Dest,
        a: Operand,
    },
    Elect {
        lane: Dest,
        elected: Dest,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShuffleMode {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VoteMode {
    All,
    Any,
    Uniform,
    Ballot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}
