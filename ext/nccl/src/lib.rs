//! The interface of NCCL 2, which RCCL shares but for the type of a stream: its types, the macro
//! `nccl_functions!` with the table of what NVIDIA's library exports, and [`Rccl`].
//!
//! Every C enum is a newtype, with its values as constants beside it.

#![allow(nonstandard_style, clippy::too_many_arguments, clippy::undocumented_unsafe_blocks)]

#[macro_use(values)]
extern crate cuda_sys;

mod rccl;
mod table;
mod types;

pub use rccl::Rccl;
pub use types::*;

pub type cudaStream_t = cuda_sys::CUstream;

impl hip_sys::Status for ncclResult_t {
    const LIBRARY: &str = "RCCL";
    fn code(self) -> u32 {
        self.0
    }
}
