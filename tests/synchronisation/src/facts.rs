//! What threads must know about each other, such as a mask or whom to wait for.
//!
//! The host notes the right value each time that a thread needs one. The kernel then gets an
//! expression that always gives that value, so that a compiler can reason about it as it could in a
//! real program. If there is no simple one, it reads a table.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use zluda_campaign::random::percent;

use crate::expression::{Expression, Operator, Thread, Variable};
use crate::program::Site;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    Mask,
    IsFirst,
    IsLast,
    HasSource,
    Source,
    Rank,
    Count,
}

type Sighting = (Thread, u32);

const POSITIONS: [Variable; 8] = [
    Variable::Index(0),
    Variable::Index(1),
    Variable::Index(2),
    Variable::Thread,
    Variable::Global,
    Variable::Lane,
    Variable::Warp,
    Variable::Block,
];

#[derive(Default)]
pub struct Notes(BTreeMap<(Site, Fact), Vec<Sighting>>);

pub struct Facts(BTreeMap<(Site, Fact), Expression>);

impl Notes {
    pub fn note(&mut self, site: Site, fact: Fact, thread: Thread, value: u32) {
        self.0.entry((site, fact)).or_default().push((thread, value));
    }

    /// Adds any tables to the input.
    pub fn express(self, rng: &mut Rng, input: &mut Vec<u32>) -> Facts {
        let express = |((site, fact), sightings): ((Site, Fact), Vec<Sighting>)| {
            let is_right = |it: &Expression| {
                sightings.iter().all(|(thread, value)| it.evaluate(thread, &[]) == *value)
            };
            let constant = Expression::from(sightings[0].1);
            let peers = Expression::from(Variable::Peers);
            let expression = if fact == Fact::Mask && is_right(&peers) {
                peers
            } else if is_right(&constant) && (fact != Fact::Mask || percent(rng, 70)) {
                constant
            } else {
                let right: Vec<_> =
                    guesses(fact, &sightings).into_iter().filter(is_right).collect();
                rng.choice(right).unwrap_or_else(|| table(site, &sightings, input))
            };
            ((site, fact), expression)
        };
        Facts(self.0.into_iter().map(express).collect())
    }
}

impl Facts {
    pub fn get(&self, site: Site, fact: Fact) -> Expression {
        // Any value will do where no thread ever needs one.
        self.0.get(&(site, fact)).cloned().unwrap_or(1.into())
    }
}

fn guesses(fact: Fact, sightings: &[Sighting]) -> Vec<Expression> {
    use Operator::{Add, And, AtLeast, Equal, Less, ShiftLeft, Subtract, Unequal, Xor};
    let (thread, value) = sightings[0];
    let mut guesses = Vec::new();
    match fact {
        Fact::Mask => {
            for lanes in [1_u32, 2, 4, 8, 16] {
                let first = Expression::from(Variable::Lane).with(And, 32 - lanes);
                guesses.push(Expression::from((1 << lanes) - 1).with(ShiftLeft, first));
            }
        }
        Fact::IsFirst | Fact::IsLast | Fact::HasSource => {
            for variable in POSITIONS {
                let bounds: BTreeSet<_> = sightings.iter().map(|it| it.0.get(variable)).collect();
                for operator in [Equal, Unequal, Less, AtLeast] {
                    let compared = |&bound| Expression::from(variable).with(operator, bound);
                    guesses.extend(bounds.iter().map(compared));
                }
            }
        }
        Fact::Source | Fact::Rank | Fact::Count => {
            for variable in POSITIONS {
                let (own, it) = (thread.get(variable), Expression::from(variable));
                let operator = if value < own { Subtract } else { Add };
                guesses.push(it.clone().with(operator, value.abs_diff(own)));
                guesses.push(it.clone().with(Xor, value ^ own));
                guesses.push(Expression::from(value + own).with(Subtract, it));
            }
        }
    }
    guesses
}

fn table(site: Site, sightings: &[Sighting], input: &mut Vec<u32>) -> Expression {
    let threads = sightings[0].0.grid.threads();
    let index = site.run().then(threads, Variable::Global).with(Operator::Add, input.len() as u32);
    input.resize(input.len() + (site.most_runs() * threads) as usize, 0);
    for (thread, value) in sightings {
        input[index.evaluate(thread, &[]) as usize] = *value;
    }
    Expression::Input(index.into())
}
