//! Cases that put many inputs through one instruction, and compare with the reference.

mod batch;
mod inputs;
mod parse;

use fastrand::Rng;

use batch::{Batch, Trial};
pub use parse::parse;

use crate::Options;
use crate::reference::Type;

/// One instruction with all its modifiers.
pub struct Form {
    /// Such as `add.rz.f32`.
    pub opcode: String,
    /// The opcode and its operands, as in the case file.
    pub name: String,
    pub outputs: Vec<Operand>,
    pub inputs: Vec<Operand>,
    pub sm: u32,
}

#[derive(Clone, Copy)]
pub struct Operand {
    pub ty: Type,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Register,
    /// `!pred`
    Negated,
    /// `u32:LOW..HIGH`: an input within that range.
    Within(i64, i64),
    /// `u32:amount`: mostly a shift or a bit position, and sometimes any value.
    Amount,
    /// A number in the instruction's text.
    Literal(u64),
    /// The carry flag, which other instructions set before and read after.
    Carry,
}

/// Every form in order with its inputs in memory, then the random rounds.
pub fn batches<'a>(forms: &'a [Form], options: &Options) -> Vec<Batch<'a>> {
    let mut batches = Vec::new();
    for round in 0..=options.rounds {
        let seed = options.seed.wrapping_mul(1000).wrapping_add(round.into());
        let mut trials: Vec<_> =
            forms.iter().map(|form| Trial::new(form, seed, round > 0)).collect();
        if round > 0 {
            Rng::with_seed(seed).shuffle(&mut trials);
        }
        let batch =
            |trials: &[Trial<'a>]| Batch { trials: trials.to_vec(), blocks: options.blocks };
        batches.extend(trials.chunks(options.batch as usize).map(batch));
    }
    batches
}
