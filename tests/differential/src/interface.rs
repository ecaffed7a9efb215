//! What a kernel reads and writes, and the inputs that it gets.
//!
//! A kernel is launched once a round, with one warp. Its first two parameters point to the round's
//! input and output, in which each operand and each result has a slot of 32 values.

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::types::Type;
use crate::values::{self, percent, pick};

pub const LANES: usize = 32;
/// Slots are this far apart, which leaves a byte for the CPU to mark a table that it read.
const GAP: usize = 16;

/// How an operand reaches the code. Each way takes another path through the back end.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Source {
    /// Each lane loads its own value.
    Lane,
    /// A kernel parameter holds the slot's first value.
    Parameter,
    /// All lanes load the value with this index.
    Load(usize),
    /// A kernel parameter points to the slot, or to nothing in a round in which no lane reads it.
    Table,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operand {
    pub name: String,
    pub ty: Type,
    pub source: Source,
    /// Its values in the first round, once some are known to matter.
    pub pinned: Option<Vec<u128>>,
}

/// The interface of one expression or program.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signature {
    pub operands: Vec<Operand>,
    pub result: Type,
    /// The constants in the code, which inputs should meet.
    pub constants: Vec<(Type, u128)>,
    pub seed: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Interface {
    pub cases: Vec<Signature>,
    pub rounds: usize,
    pub lanes: usize,
}

/// Where one case's values are, in bytes from the start of a round's input and output.
pub struct Slots {
    pub operands: Vec<usize>,
    pub result: usize,
}

pub struct Layout {
    pub cases: Vec<Slots>,
    pub input_size: usize,
    pub output_size: usize,
}

impl Interface {
    pub fn layout(&self) -> Layout {
        let (mut input_size, mut output_size) = (GAP, 0);
        let take =
            |size: &mut usize, ty: Type| std::mem::replace(size, *size + LANES * ty.bytes() + GAP);
        let slots = |case: &Signature| Slots {
            operands: case.operands.iter().map(|it| take(&mut input_size, it.ty)).collect(),
            result: take(&mut output_size, case.result),
        };
        Layout { cases: self.cases.iter().map(slots).collect(), input_size, output_size }
    }
}

impl Operand {
    /// Which of the slot's values a lane takes.
    pub fn index(&self, lane: usize) -> usize {
        match self.source {
            Source::Lane | Source::Table => lane,
            Source::Parameter => 0,
            Source::Load(index) => index,
        }
    }
}

impl Signature {
    /// The values of each operand in one round.
    pub fn inputs(&self, round: usize) -> Vec<Vec<u128>> {
        let mut rng =
            Rng::with_seed(self.seed ^ (round as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        // In such a round all lanes take the same branches, and some are taken by none.
        let lanes_agree = round % 4 == 3;
        let mut inputs: Vec<Vec<u128>> = Vec::new();
        for operand in &self.operands {
            let ty = operand.ty;
            let of_type = self.constants.iter().filter(|(other, _)| *other == ty);
            let constants: Vec<_> = of_type.map(|(_, bits)| *bits).collect();
            let twin = self.operands[..inputs.len()].iter().rposition(|other| other.ty == ty);
            let mut draw = |lane| {
                let near = match (rng.u32(..8), twin) {
                    (0, _) if !constants.is_empty() => pick(&mut rng, &constants),
                    (1, Some(twin)) => inputs[twin][self.operands[twin].index(lane)],
                    _ => return values::input(&mut rng, ty),
                };
                if percent(&mut rng, 40) { values::neighbour(&mut rng, ty, near) } else { near }
            };
            let values = match &operand.pinned {
                Some(pinned) if round == 0 => pinned.clone(),
                _ if lanes_agree && operand.source == Source::Lane => vec![draw(0); LANES],
                _ => (0..LANES).map(draw).collect(),
            };
            inputs.push(values);
        }
        inputs
    }
}

/// What stands for a table that no lane reads in this round: null, or an address of nothing.
pub fn unread_table(round: usize) -> u64 {
    if round % 8 < 4 { 0 } else { 0x7000_dead_0000 }
}
