//! What `cargo xtask` and the whole-program tests share.
//!
//! Every function that returns a tool fetches it on first use into the [`cache`], so a test or a
//! suite just asks for what it needs.

pub mod build;
pub mod cache;
pub mod cluster;
pub mod csmith;
pub mod cuda;
pub mod cuda_math;
mod download;
pub mod fuzz;
mod glibc;
pub mod hip;
pub mod host;
pub mod llvm;
pub mod mumax3;
pub mod needs;
pub mod nvidia;
pub mod process;
pub mod python;
pub mod pytorch;
pub mod rccl;
pub mod registry;
pub mod rocm;
mod rocm_6_3;
pub mod rocm_algebra;
pub mod sandbox;
pub mod way_in;

/// Reports a step on stderr, in cargo's layout. Test runners do not capture it.
pub fn status(verb: &str, subject: impl std::fmt::Display) {
    use std::io::Write;
    let _ = std::io::stderr().write_all(format!("{verb:>12} {subject}\n").as_bytes());
}

/// The root of the checkout.
pub fn workspace() -> &'static std::path::Path {
    let here = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    here.ancestors().nth(2).expect("this crate is two folders below the root")
}
