//! Operations among threads.

use super::{Dest, Operand};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierOp {
    Sync,
    Arrive,
    Reduce { op: BarrierReduction, dst: Dest, predicate: Operand },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierReduction {
    Popc,
    And,
    Or,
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
