//! The threads of a launch, and the groups that they form.

use serde::{Deserialize, Serialize};

use crate::expression::{Expression, Operator, Variable};

pub const WARP_SIZE: u32 = 32;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Grid {
    pub block: [u32; 3],
    pub blocks: u32,
}

/// How far a group of threads extends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Span {
    /// This many lanes of a warp, a power of two, from a multiple of that number.
    Lanes(u32),
    Block,
    Grid,
}

impl Span {
    pub const THREAD: Self = Self::Lanes(1);
    pub const WARP: Self = Self::Lanes(WARP_SIZE);
}

impl Grid {
    pub fn block_size(self) -> u32 {
        self.block.iter().product()
    }

    pub fn threads(self) -> u32 {
        self.blocks * self.block_size()
    }

    pub fn groups_in_block(self, span: Span) -> u32 {
        match span {
            Span::Lanes(lanes) => self.block_size().div_ceil(lanes),
            Span::Block | Span::Grid => 1,
        }
    }

    pub fn groups(self, span: Span) -> u32 {
        self.groups_in_block(span) * if span == Span::Grid { 1 } else { self.blocks }
    }

    /// The number of a thread's group among those of its block.
    pub fn group_in_block(self, span: Span) -> Expression {
        match span {
            Span::Lanes(lanes) => Expression::from(Variable::Thread).with(Operator::Divide, lanes),
            Span::Block | Span::Grid => 0.into(),
        }
    }

    /// The number of a thread's group in the whole grid.
    pub fn group(self, span: Span) -> Expression {
        let block: Expression = if span == Span::Grid { 0.into() } else { Variable::Block.into() };
        block.then(self.groups_in_block(span), self.group_in_block(span))
    }
}
