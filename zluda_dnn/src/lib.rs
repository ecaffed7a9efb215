//! libcudnn: cuDNN 9, and the functions that only cuDNN 8 has.
//!
//! An entry point turns its descriptors and pointers into [`tensor::Tensor`]s, and submits work on
//! its [`handle::Handle`]. Workspaces are temporaries of ours, so the program's are not touched.

#![deny(clippy::print_stdout, clippy::print_stderr, clippy::exit)]
// The entry points have the parameters of their C functions.
#![allow(clippy::too_many_arguments)]

pub mod compute;
mod convolution;
pub mod descriptors;
mod graph;
pub mod handle;
mod layers;
mod product;
mod rnn;
mod status;
pub mod tensor;

mod exports {
    use std::ffi::*;

    use cuda_math_sys::cudnn::*;
    pub(crate) use zluda_math::Error;

    pub(crate) use crate::status::status;

    type Status = cudnnStatus_t;

    cuda_math_sys::cudnn_functions!(zluda_common::versioned_exports);
}

/// What nearly every entry point uses.
pub mod prelude {
    pub use cuda_math_sys::cudnn::*;
    pub use zluda_common::{Out, entry};
    pub use zluda_math::{
        Address, Array, Element, Error, Live, Object, OutPointer, Queue, Result, Scalar, ensure,
        object, refuse, valid,
    };

    pub use crate::descriptors::{integers, write_integers};
    pub use crate::handle::{Handle, Session};
    pub use crate::tensor::{Tensor, element};
}
