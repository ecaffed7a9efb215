//! Unsigned arithmetic that both a kernel and the host can evaluate.

use std::fmt;

use crate::grid::{Grid, WARP_SIZE};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Variable {
    /// `threadIdx` along this axis.
    Index(usize),
    /// The thread's number in its block.
    Thread,
    /// The thread's number in the grid.
    Global,
    Lane,
    Warp,
    Block,
    /// The kernel's parameter.
    Parameter,
    /// The counter of the loop that is inside this many others.
    Counter(usize),
    /// The lanes that took the same side of the nearest branch that has a ballot.
    Peers,
    /// What the thread has computed so far.
    Value,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Xor,
    ShiftLeft,
    Equal,
    Unequal,
    Less,
    AtLeast,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Constant(u32),
    Variable(Variable),
    Binary(Operator, Box<[Expression; 2]>),
    /// A word of the kernel's input.
    Input(Box<Expression>),
}

/// The variables of one thread.
#[derive(Clone, Copy)]
pub struct Thread {
    pub grid: Grid,
    pub parameter: u32,
    pub global: u32,
    pub counters: [u32; 2],
    pub peers: u32,
    pub value: u32,
}

impl Thread {
    pub fn get(&self, variable: Variable) -> u32 {
        let (block, in_block) = (self.grid.block, self.global % self.grid.block_size());
        match variable {
            Variable::Index(axis) => in_block / block[..axis].iter().product::<u32>() % block[axis],
            Variable::Thread => in_block,
            Variable::Global => self.global,
            Variable::Lane => in_block % WARP_SIZE,
            Variable::Warp => in_block / WARP_SIZE,
            Variable::Block => self.global / self.grid.block_size(),
            Variable::Parameter => self.parameter,
            Variable::Counter(depth) => self.counters[depth],
            Variable::Peers => self.peers,
            Variable::Value => self.value,
        }
    }
}

impl Operator {
    fn apply(self, a: u32, b: u32) -> u32 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::Multiply => a.wrapping_mul(b),
            Self::Divide => a / b,
            Self::Remainder => a % b,
            Self::And => a & b,
            Self::Xor => a ^ b,
            Self::ShiftLeft => a << b,
            Self::Equal => (a == b).into(),
            Self::Unequal => (a != b).into(),
            Self::Less => (a < b).into(),
            Self::AtLeast => (a >= b).into(),
        }
    }

    fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::And => "&",
            Self::Xor => "^",
            Self::ShiftLeft => "<<",
            Self::Equal => "==",
            Self::Unequal => "!=",
            Self::Less => "<",
            Self::AtLeast => ">=",
        }
    }
}

impl Expression {
    /// `self OPERATOR other`, without what would only clutter the source.
    pub fn with(self, operator: Operator, other: impl Into<Self>) -> Self {
        use Expression::Constant;
        use Operator::{Add, Divide, Multiply, Remainder, Subtract, Xor};
        match (self, operator, other.into()) {
            (Constant(a), _, Constant(b)) => Constant(operator.apply(a, b)),
            (_, Remainder, Constant(1)) => Constant(0),
            (it, Add | Subtract | Xor, Constant(0))
            | (it, Multiply | Divide, Constant(1))
            | (Constant(0), Add, it) => it,
            (a, _, b) => Self::Binary(operator, Box::new([a, b])),
        }
    }

    /// The index of `[self][column]` in an array with this many `columns`.
    pub fn then(self, columns: u32, column: impl Into<Self>) -> Self {
        self.with(Operator::Multiply, columns).with(Operator::Add, column)
    }

    pub fn evaluate(&self, thread: &Thread, input: &[u32]) -> u32 {
        match self {
            Self::Constant(value) => *value,
            Self::Variable(variable) => thread.get(*variable),
            Self::Binary(operator, operands) => {
                let [a, b] = operands.each_ref().map(|it| it.evaluate(thread, input));
                operator.apply(a, b)
            }
            Self::Input(index) => input[index.evaluate(thread, input) as usize],
        }
    }
}

impl From<u32> for Expression {
    fn from(value: u32) -> Self {
        Self::Constant(value)
    }
}

impl From<Variable> for Expression {
    fn from(variable: Variable) -> Self {
        Self::Variable(variable)
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(value @ ..255) => write!(f, "{value}"),
            Self::Constant(value) => write!(f, "{value:#x}u"),
            Self::Variable(variable) => write!(f, "{variable}"),
            Self::Binary(operator, operands) => {
                write!(f, "({} {} {})", operands[0], operator.symbol(), operands[1])
            }
            Self::Input(index) => write!(f, "in[{index}]"),
        }
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(axis) => write!(f, "threadIdx.{}", ["x", "y", "z"][*axis]),
            Self::Thread => f.write_str("THREAD"),
            Self::Global => f.write_str("GLOBAL"),
            Self::Lane => f.write_str("LANE"),
            Self::Warp => f.write_str("(THREAD / 32)"),
            Self::Block => f.write_str("block"),
            Self::Parameter => f.write_str("parameter"),
            Self::Counter(depth) => write!(f, "i{depth}"),
            Self::Peers => f.write_str("peers"),
            Self::Value => f.write_str("x"),
        }
    }
}
