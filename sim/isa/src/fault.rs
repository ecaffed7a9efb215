//! Why a dispatch stopped early.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Execute,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The host did not vouch for this access.
    Memory { address: u64, access: Access },
    /// An access outside the LDS or scratch of the dispatch, or a misaligned one.
    Aperture(String),
    /// An instruction that does not exist or is not simulated.
    Instruction(String),
    /// `s_trap` with this number.
    Trap(u8),
    /// The packet or the kernel descriptor asks for something impossible.
    Dispatch(String),
    /// Something that hardware would punish, though perhaps not every time.
    Check(String),
    /// `Launch::cancel` was called.
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    /// The address of the instruction, or 0 if no wave is to blame.
    pub pc: u64,
    pub workgroup: [u32; 3],
    /// The wave's index in its work-group.
    pub wave: u32,
}

impl From<FaultKind> for Fault {
    fn from(kind: FaultKind) -> Self {
        Self { kind, pc: 0, workgroup: [0; 3], wave: 0 }
    }
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory { address, access } => {
                let verb = match access {
                    Access::Read => "read",
                    Access::Write => "write",
                    Access::Execute => "execute",
                };
                write!(f, "the GPU may not {verb} address {address:#x}")
            }
            Self::Aperture(text) | Self::Instruction(text) | Self::Dispatch(text) => {
                f.write_str(text)
            }
            Self::Check(text) => write!(f, "check failed: {text}"),
            Self::Trap(number) => write!(f, "s_trap {number}"),
            Self::Cancelled => f.write_str("the dispatch was cancelled"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        if self.pc != 0 {
            let [x, y, z] = self.workgroup;
            write!(f, " (pc {:#x}, work-group {x},{y},{z}, wave {})", self.pc, self.wave)?;
        }
        Ok(())
    }
}

impl std::error::Error for Fault {}
