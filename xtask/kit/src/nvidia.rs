//! Runs tests and generators on NVIDIA's own driver and libraries, which then judge the tests.

use std::env;
use std::path::PathBuf;

/// Names the machine's CUDA toolkit, and so says that the build under test is NVIDIA's.
pub const TOOLKIT_VARIABLE: &str = "ZLUDA_DEV_NVIDIA";

/// What a test says as it fails, if NVIDIA's libraries cannot be its judge.
pub const ONLY_OURS: &str = "concerns only zluda";

/// The folder with `bin/nvcc`. It stands for every toolkit, as only its PTX is sure to suit the driver.
pub fn toolkit() -> Option<PathBuf> {
    env::var_os(TOOLKIT_VARIABLE).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

pub fn is_under_test() -> bool {
    toolkit().is_some()
}
