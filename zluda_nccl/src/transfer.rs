//! What RCCL is asked to do on a stream. Each collective is made of these.

use hip_sys::hipStream_t;

use crate::prelude::*;
use crate::reduction::Reduction;

/// Addresses are the GPU's, and zero where this rank has no such buffer. What is only moved is
/// counted in bytes, so that RCCL need not know its type.
#[derive(Clone, Copy)]
pub enum Transfer {
    Send { from: u64, bytes: usize, peer: i32 },
    Receive { to: u64, bytes: usize, peer: i32 },
    Broadcast { from: u64, to: u64, bytes: usize, root: i32 },
    AllGather { from: u64, to: u64, bytes: usize },
    Reduce { from: u64, to: u64, count: usize, reduction: Reduction, onto: Onto },
}

/// Who gets the result of a reduction.
#[derive(Clone, Copy)]
pub enum Onto {
    Root(i32),
    All,
    /// Each rank gets its own part.
    Parts,
}

impl Transfer {
    /// None if all ranks take part.
    pub fn peer(&self) -> Option<i32> {
        match *self {
            Self::Send { peer, .. } | Self::Receive { peer, .. } => Some(peer),
            _ => None,
        }
    }

    /// # Safety
    /// The communicator and the stream must be alive.
    pub unsafe fn issue(self, rccl: &Rccl, raw: ncclComm_t, stream: hipStream_t) -> Result {
        // SAFETY: the buffers have been located, and the caller vouches for the rest.
        rccl::accepted(unsafe {
            match self {
                Self::Send { from, bytes, peer } => {
                    rccl.ncclSend(from as _, bytes, ncclUint8, peer, raw, stream)
                }
                Self::Receive { to, bytes, peer } => {
                    rccl.ncclRecv(to as _, bytes, ncclUint8, peer, raw, stream)
                }
                Self::Broadcast { from, to, bytes, root } => {
                    rccl.ncclBroadcast(from as _, to as _, bytes, ncclUint8, root, raw, stream)
                }
                Self::AllGather { from, to, bytes } => {
                    rccl.ncclAllGather(from as _, to as _, bytes, ncclUint8, raw, stream)
                }
                Self::Reduce { from, to, count, reduction, onto } => {
                    let (from, to, kind) = (from as _, to as _, reduction.kind);
                    reduction.with_operator(rccl, raw, |op| match onto {
                        Onto::Root(root) => {
                            rccl.ncclReduce(from, to, count, kind, op, root, raw, stream)
                        }
                        Onto::All => rccl.ncclAllReduce(from, to, count, kind, op, raw, stream),
                        Onto::Parts => {
                            rccl.ncclReduceScatter(from, to, count, kind, op, raw, stream)
                        }
                    })
                }
            }
        })
    }
}
