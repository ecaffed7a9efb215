//! Proves that a loop only retries: it goes round again just because another thread got in first.
//!
//! That is how programs build their own atomics from compare-and-swap. The proof follows every path
//! through the loop with memory standing still, and each must leave by the end of the second round.

use std::collections::HashMap;

use ptx::Type;
use ptx::ir::{
    Address, AtomicOp, Body, Comparison, Instruction, IntUnary, Op, Reg, Relation, Terminator,
    Value,
};

use super::graph::{Graph, Loop};
use super::role;

/// A loop that takes more instructions than this to follow counts as a wait.
const MAX_STEPS: usize = 4000;

const ROUNDS: u32 = 2;

/// What is known of a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Term {
    Number(u64),
    /// What the register held when the loop began.
    Initial(Reg),
    /// Equal to itself, and to nothing else for certain.
    Name(usize),
}

/// One way through the loop.
#[derive(Clone, Default)]
struct Path {
    registers: HashMap<Reg, Term>,
    rounds: u32,
    /// After that, a plain load may give what the thread itself has put there.
    has_stored: bool,
}

#[derive(PartialEq, Eq, Hash)]
enum Origin {
    /// One of the results of the instruction that starts at this place in the text.
    Computed(u32, Reg, Vec<Term>),
    Memory(Term, i64),
    /// A symbol's address, or a register that does not change, such as `%tid.x`.
    Fixed(Value),
    Unknown(usize),
}

#[derive(Default)]
struct Proof {
    names: HashMap<Origin, usize>,
}

pub fn ends_by_itself(body: &Body, graph: &Graph, candidate: &Loop) -> bool {
    let (mut proof, mut steps) = (Proof::default(), 0);
    let mut pending = vec![(candidate.header, Path::default())];
    while let Some((index, mut path)) = pending.pop() {
        let block = &body.blocks[index];
        path.rounds += u32::from(index == candidate.header);
        steps += block.instructions.len() + 1;
        if path.rounds > ROUNDS || steps > MAX_STEPS {
            return false;
        }
        block.instructions.iter().for_each(|instruction| proof.run(&mut path, instruction));
        let targets = match block.terminator {
            Terminator::Branch { condition, if_true, if_false, .. }
                if let Term::Number(holds) = proof.read(&path, Value::Reg(condition)) =>
            {
                vec![if holds != 0 { if_true } else { if_false }]
            }
            ref terminator => terminator.targets(),
        };
        let inside = targets.iter().filter(|it| graph.is_in(it.index(), &candidate.stretch));
        pending.extend(inside.map(|target| (target.index(), path.clone())));
    }
    true
}

impl Proof {
    fn name(&mut self, origin: Origin) -> Term {
        let next = self.names.len();
        Term::Name(*self.names.entry(origin).or_insert(next))
    }

    fn unknown(&mut self) -> Term {
        self.name(Origin::Unknown(self.names.len()))
    }

    fn read(&mut self, path: &Path, value: Value) -> Term {
        match value {
            Value::Reg(reg) => path.registers.get(&reg).copied().unwrap_or(Term::Initial(reg)),
            Value::Immediate(bits) => Term::Number(bits),
            Value::Not(_) => self.unknown(),
            Value::Special(special) if role::is_clock(special) => self.unknown(),
            Value::Special(_) | Value::Address(..) | Value::Function(_) => {
                self.name(Origin::Fixed(value))
            }
        }
    }

    fn run(&mut self, path: &mut Path, instruction: &Instruction) {
        let op = &instruction.op;
        let is_certain = instruction.guard.is_none();
        let mut sources = Vec::new();
        op.for_each_source(|value| sources.push(self.read(path, value)));
        let known = self.evaluate(path, op, &sources).filter(|_| is_certain);
        op.for_each_result(|reg| {
            let term = match known {
                Some(term) => term,
                None if is_certain && role::only_computes(op) => {
                    self.name(Origin::Computed(instruction.span.start, reg, sources.clone()))
                }
                None => self.unknown(),
            };
            path.registers.insert(reg, term);
        });
        path.has_stored |= matches!(op, Op::Store { .. } | Op::Call(_));
    }

    /// The value of an operation that has one result, if more is known of it than its origin.
    fn evaluate(&mut self, path: &Path, op: &Op, sources: &[Term]) -> Option<Term> {
        let truth = |holds: bool| Some(Term::Number(holds.into()));
        match (op, sources) {
            (Op::Move { .. }, &[a]) => Some(a),
            (Op::IntUnary { op: IntUnary::Not, a, .. }, &[Term::Number(bit)])
                if a.ty == Type::Pred =>
            {
                truth(bit == 0)
            }
            (Op::Select { .. }, &[a, b, Term::Number(c)]) => Some(if c != 0 { a } else { b }),
            (
                Op::Setp { comparison: Comparison { relation, a: operand, .. }, q: None, .. },
                &[a, b],
            ) => {
                let is_equal = match (a, b) {
                    _ if a == b => true,
                    (Term::Number(0), Term::Number(1)) | (Term::Number(1), Term::Number(0))
                        if !operand.ty.is_float() =>
                    {
                        false
                    }
                    _ => return None,
                };
                match relation {
                    Relation::Eq | Relation::Equ => truth(is_equal),
                    Relation::Ne | Relation::Neu => truth(!is_equal),
                    _ => None,
                }
            }
            (Op::Load { access, dst, address }, _)
                if dst.len() == 1
                    && role::is_common(access.space)
                    && (role::polls(op) || !path.has_stored) =>
            {
                Some(self.memory(path, *address))
            }
            (Op::Atomic { op: AtomicOp::CompareAndSwap { .. }, address, .. }, _) => {
                Some(self.memory(path, *address))
            }
            _ => None,
        }
    }

    fn memory(&mut self, path: &Path, address: Address) -> Term {
        let base = self.read(path, address.base_value());
        self.name(Origin::Memory(base, address.offset))
    }
}
