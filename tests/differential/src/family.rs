//! The kinds of cases, and the names by which a kernel can be drawn again.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use fastrand::Rng;

use crate::producer::Producer;
use crate::subject::Subject;
use crate::{csmith, generate};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Expressions,
    Programs,
    Csmith,
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["expressions", "programs", "csmith"][*self as usize])
    }
}

impl Family {
    pub const ALL: [Self; 3] = [Self::Expressions, Self::Programs, Self::Csmith];

    /// Enough to hide the time that a compiler and a worker take to start.
    pub fn batch_size(self) -> usize {
        [800, 25, 6][self as usize]
    }

    pub fn suits(self, producer: Producer) -> bool {
        match self {
            Self::Expressions => !matches!(producer, Producer::ClangLight | Producer::ClangPlain),
            Self::Programs => true,
            Self::Csmith => producer.is_clang(),
        }
    }

    pub fn generate(self, seed: u64, count: usize) -> Result<Vec<Subject>> {
        let kernels = match self {
            Self::Expressions => generate::expressions(seed, count),
            Self::Programs => generate::programs(seed, count),
            Self::Csmith => {
                let mut rng = Rng::with_seed(seed);
                let program = |_| csmith::Program::generate(&mut rng).map(Subject::Csmith);
                return (0..count).map(program).collect();
            }
        };
        Ok(kernels.into_iter().map(Subject::Generated).collect())
    }
}

/// A batch of a campaign or one kernel of it, written as `programs-3` or `programs-3-17`.
#[derive(Clone, Copy)]
pub struct Name {
    pub family: Family,
    pub batch: usize,
    pub kernel: Option<usize>,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.family, self.batch)?;
        self.kernel.iter().try_for_each(|kernel| write!(f, "-{kernel}"))
    }
}

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let mut parts = text.splitn(3, '-');
            let word = parts.next()?;
            let family = Family::ALL.into_iter().find(|family| family.to_string() == word)?;
            let batch = parts.next()?.parse().ok()?;
            Some(Self { family, batch, kernel: parts.next().map(str::parse).transpose().ok()? })
        };
        parse().ok_or("a name is like programs-3 or programs-3-17")
    }
}
