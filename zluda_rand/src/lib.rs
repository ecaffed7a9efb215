//! libcurand: cuRAND's host API over rocRAND.

#![deny(clippy::print_stdout, clippy::print_stderr, clippy::exit)]

mod error;

mod exports {
    pub(crate) use crate::error::Error;
    use cuda_math_sys::curand::*;
    use std::ffi::*;

    cuda_math_sys::curand_functions!(zluda_common::versioned_exports);
}
