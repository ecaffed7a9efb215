//! Work on tensors of any layout, by kernels of ours. The older API and the graph API both use it.
//!
//! Nearly every kernel is a [`map()`] over elements or a [`Fold`] along some axes. Neither uses
//! atomics, so results are the same in every run.

mod activation;
mod cell;
mod fold;
pub mod functions;
mod map;
pub mod normalization;
mod pointwise;
mod reduction;
mod strided;
mod walk;

pub use activation::{Activation, Curve};
pub use cell::{Blend, Blender, Cell};
pub use fold::{Fold, sums};
pub use map::{copy, fill, map};
pub use pointwise::Pointwise;
pub use reduction::Reduction;
pub use strided::{Shape, Strided, shape};
