//! What cuBLAS and cuBLASLt share: matrix products in every combination of types.
//!
//! A [`Session`] runs a [`Gemm`] on rocBLAS, on hipBLASLt where only that has code for the GPU, and
//! otherwise on a kernel of ours.

#![deny(clippy::print_stdout, clippy::print_stderr, clippy::exit)]

pub mod cublas;
mod device_scalars;
mod gemm;
mod hipblaslt;
mod kernels;
pub mod rocblas;
mod rocblas_gemm;
pub mod rocsolver;
mod rocsolver_name;
mod session;
pub mod structured;

pub use gemm::{Gemm, require_products, scalar_type};
pub use hipblaslt::{Activation, Extras, Fused, MOST_KERNELS};
pub use session::Session;
