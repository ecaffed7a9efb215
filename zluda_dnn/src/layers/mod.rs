//! The older API's layers, other than convolutions and recurrent networks.

pub mod activation;
pub mod arguments;
mod batch_norm;
mod ctc;
pub mod dropout;
mod local_response;
mod pooling;
mod reduction;
mod softmax;
mod spatial_transformer;
mod tensor_operations;
mod transform;
mod window;

/// What nearly every layer uses.
pub mod prelude {
    pub use zluda_math::kernel::{Fixed, Number, Type, Value, each, when};

    pub use super::arguments::*;
    pub use crate::compute::functions::*;
    pub use crate::compute::{Blend, Blender, Cell, Fold, Strided, copy, fill, map, sums};
    pub use crate::prelude::*;
}
