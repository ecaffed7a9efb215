//! cuDNN, against references on the CPU.

// Each test is one long exercise of a C interface.
#![allow(clippy::undocumented_unsafe_blocks)]

mod backend;
mod convolution;
mod convolution_cases;
mod descriptors;
mod graph_convolution;
mod graph_operations;
mod layers;
#[allow(dead_code)]
mod prelude;
mod releases;
