//! Makes a failing subject smaller, for as long as it fails in the same way.

use std::mem::discriminant;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::producer::Producer;
use crate::simplify;
use crate::subject::{Failure, Subject};
use crate::trial::Machine;

/// How many candidates share the fixed cost of a compiler and a worker.
const GENERATED_AT_ONCE: usize = 32;
/// Each of these is a file of its own.
const CSMITH_AT_ONCE: usize = 3;

/// A subject, and how and where it fails.
#[derive(Clone)]
pub struct Finding {
    pub subject: Subject,
    pub failure: Failure,
    pub producer: Producer,
    pub machine: Machine,
}

#[derive(Clone, Copy, PartialEq)]
enum Aspect {
    Code,
    Inputs,
}

impl Finding {
    /// Stops changing the code once `limit` has passed.
    pub fn reduce(&mut self, limit: Duration) -> Result<()> {
        let deadline = Instant::now() + limit;
        // Each candidate that hangs takes this long.
        self.machine.patience /= 6;
        self.accept(self.subject.clone(), self.failure.clone());
        self.try_candidates(&[self.subject.only(self.failure.case)])?;
        while self.pass(Aspect::Code, Some(deadline))? {}
        self.pass(Aspect::Inputs, None).map(drop)
    }

    /// Goes through the edits once, and says whether one was kept.
    fn pass(&mut self, aspect: Aspect, deadline: Option<Instant>) -> Result<bool> {
        let (mut position, mut has_changed) = (0, false);
        while deadline.is_none_or(|deadline| Instant::now() < deadline) {
            let candidates = self.candidates(aspect, position);
            if candidates.is_empty() {
                return Ok(has_changed);
            }
            // After a change, about as many edits come before the next one as before.
            let (passed, is_changed) = self.try_candidates(&candidates)?;
            position += passed;
            has_changed |= is_changed;
        }
        Ok(false)
    }

    fn candidates(&self, aspect: Aspect, position: usize) -> Vec<Subject> {
        match &self.subject {
            Subject::Generated(kernel) => {
                let edits = match aspect {
                    Aspect::Code => simplify::code_edits(kernel),
                    Aspect::Inputs => simplify::input_edits(kernel, self.failure.lane),
                };
                let edits = edits.iter().skip(position).take(GENERATED_AT_ONCE);
                edits.map(|edit| Subject::Generated(simplify::edited(kernel, edit))).collect()
            }
            Subject::Csmith(program) if aspect == Aspect::Code => {
                let edits = program.edits().into_iter().skip(position).take(CSMITH_AT_ONCE);
                edits.map(|edit| Subject::Csmith(program.edited(&edit))).collect()
            }
            Subject::Csmith(_) => Vec::new(),
        }
    }

    /// Says how many candidates are of no use, and whether the next was taken.
    fn try_candidates(&mut self, candidates: &[Subject]) -> Result<(usize, bool)> {
        let Some((index, failure)) = self.machine.first_failure(candidates, self.producer)? else {
            return Ok((candidates.len(), false));
        };
        let is_same = discriminant(&failure.symptom) == discriminant(&self.failure.symptom)
            && match &candidates[index] {
                Subject::Generated(_) => true,
                Subject::Csmith(program) => program.is_defined(failure.expected)?,
            };
        if is_same {
            self.accept(candidates[index].clone(), failure);
        }
        Ok((index + usize::from(!is_same), is_same))
    }

    fn accept(&mut self, mut subject: Subject, failure: Failure) {
        if let Subject::Generated(kernel) = &mut subject {
            simplify::pin(kernel, &failure);
        }
        (self.subject, self.failure) = (subject, Failure { round: 0, ..failure });
    }
}
