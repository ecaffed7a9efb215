//! libcublas: its results against a CPU's, its errors, and its place among streams and graphs.

// Each test is one long exercise of a C interface.
#![allow(clippy::undocumented_unsafe_blocks)]

mod arguments;
mod dense;
mod device_scalars;
mod edges;
mod handles;
mod legacy;
mod level1;
mod level2;
mod level3;
mod results;
mod solvers;
mod table;
mod trial;
mod waits;
mod xt;

pub mod prelude {
    pub use cuda_math_sys::cublas::*;

    pub use super::calls::*;
    pub use super::{OWN_KERNELS, Outcome, SONAME, handle, in_scenario, launch_once, long};
    pub use crate::driver::prelude::*;
}

use zluda_devkit::rocm_algebra::Algebra;

use prelude::*;

pub const SONAME: &CStr = c"libcublas.so.12";

pub const OWN_KERNELS: &str = "BLAS routines run on zluda's slower kernels";

mod calls {
    use std::ffi::*;

    use cuda_math_sys::cublas::*;

    macro_rules! declare {
        ($($table:tt)*) => { crate::driver::math_library! { c"libcublas.so.12" cublasStatus_t $($table)* } };
    }

    cuda_math_sys::cublas_functions!(declare);
}

pub trait Outcome: Sized {
    #[track_caller]
    fn is(self, expected: cublasStatus_t);

    #[track_caller]
    fn ok(self) {
        self.is(CUBLAS_STATUS_SUCCESS);
    }

    #[track_caller]
    fn invalid(self) {
        self.is(CUBLAS_STATUS_INVALID_VALUE);
    }
}

impl Outcome for cublasStatus_t {
    fn is(self, expected: cublasStatus_t) {
        assert_eq!(self, expected);
    }
}

/// As [`Scenario::in_context`], with ROCm's linear algebra.
pub fn in_scenario(scenario: Scenario, body: impl FnOnce()) {
    Algebra::Blas.require().unwrap();
    scenario.in_context(body);
}

pub fn long(scenario: Scenario) -> Scenario {
    scenario.within(std::time::Duration::from_secs(3600))
}

pub fn handle() -> cublasHandle_t {
    let mut handle = null_mut();
    unsafe { cublasCreate_v2(&mut handle) }.ok();
    handle
}

/// Runs a graph to its end, and destroys it.
pub unsafe fn launch_once(graph: CUgraph, stream: CUstream) {
    unsafe {
        let executable = get(|out| cuGraphInstantiateWithFlags(out, graph, 0));
        cuGraphDestroy(graph).ok();
        cuGraphLaunch(executable, stream).ok();
        cuStreamSynchronize(stream).ok();
        cuGraphExecDestroy(executable).ok();
    }
}
