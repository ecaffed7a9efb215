//! cuDNN, against references on the CPU.

// Each test is one long exercise of a C interface.
#![allow(clippy::undocumented_unsafe_blocks)]

mod descriptors;
mod layers;
#[allow(dead_code)]
mod prelude;
