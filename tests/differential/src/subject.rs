//! What one kernel under test is made from, and how its trial can end.

use std::fmt;

use serde::{Deserialize, Serialize};
use zluda_campaign::source::indent;

use crate::csmith::Program;
use crate::interface::Interface;
use crate::kernel::Kernel;

#[derive(Clone, Debug)]
pub enum Subject {
    Generated(Kernel),
    Csmith(Program),
}

impl Subject {
    pub fn interface(&self) -> Interface {
        match self {
            Self::Generated(kernel) => kernel.interface(),
            Self::Csmith(_) => Program::interface(),
        }
    }

    pub fn source(&self) -> String {
        match self {
            Self::Generated(kernel) => indent(&kernel.device_source("k0")),
            Self::Csmith(program) => program.text.clone(),
        }
    }

    pub fn cases(&self) -> usize {
        match self {
            Self::Generated(kernel) => kernel.cases.len(),
            Self::Csmith(_) => 1,
        }
    }

    /// A subject with only that case.
    pub fn only(&self, case: usize) -> Self {
        match self {
            Self::Generated(kernel) => Self::Generated(kernel.only(case)),
            Self::Csmith(_) => self.clone(),
        }
    }
}

/// How one case fared.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Verdict {
    Agreed {
        values: usize,
    },
    /// CUDA leaves all of its results open, or it ran too long on the CPU.
    NothingToCompare,
    /// The producer or the CPU's compiler failed, with this message.
    NotCompiled(String),
    /// It stopped the CPU, so its behaviour is undefined.
    Undefined,
    Failed(Failure),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub symptom: Symptom,
    pub case: usize,
    pub round: usize,
    pub lane: usize,
    /// The CPU's result there, unless it is open.
    pub expected: Option<u128>,
    /// The slots of the tables that no lane reads in that round.
    pub unread: Vec<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Symptom {
    Wrong(u128),
    /// The compiler refused the kernel, died or hung, with this message.
    Refused(String),
    /// The kernel faulted or hung, with this message.
    Stopped(String),
}

impl Verdict {
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) => Some(failure),
            _ => None,
        }
    }
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Wrong(_) => f.write_str("a wrong value"),
            Self::Refused(message) => write!(f, "not compiled: {message}"),
            Self::Stopped(message) => write!(f, "stopped: {message}"),
        }
    }
}
