//! NVIDIA's math libraries. Each has a module of types, and a macro `NAME_functions!` with the
//! table of what it exports in CUDA 11, 12 or 13.
//!
//! Every C enum is a newtype, with its values as constants beside it.

#![allow(nonstandard_style, clippy::undocumented_unsafe_blocks)]

#[macro_use]
extern crate cuda_sys;

mod common;
pub mod cublas;
mod cublas_legacy_table;
mod cublas_table;
pub mod cublaslt;
mod cublaslt_table;
pub mod cudnn;
mod cudnn_table;
pub mod cufft;
mod cufft_table;
mod cufftw_table;
pub mod curand;
mod curand_table;
pub mod cusolver;
mod cusolver_table;
pub mod cusparse;
mod cusparse_table;

pub use common::*;

pub type cudaStream_t = cuda_sys::CUstream;
/// The bits of a half-precision number.
pub type __half = u16;
pub type __nv_bfloat16 = u16;
pub type FILE = core::ffi::c_void;
