//! CUDA's math functions and intrinsics give what the CPU does.

use anyhow::Result;
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::process::Run;

use crate::harness::{TIME_LIMIT, sandbox, source};

fn agrees_with_the_cpu(toolkit: Toolkit) -> Result<()> {
    let options =
        ["-arch=compute_80", "-std=c++17", "--extended-lambda", "-Xcompiler=-frounding-math"];
    let nvcc = toolkit.nvcc("math_library").source(source("math_library.cu"));
    let program = nvcc.options(options).build()?;
    let finished = sandbox()?.command(program).finish_within(TIME_LIMIT)?.success()?;
    finished.expect_stdout("180 functions, 0 wrong").map(drop)
}

#[test]
fn from_cuda_13() -> Result<()> {
    agrees_with_the_cpu(Toolkit::Cuda13)
}

#[test]
#[ignore = "run by `cargo xtask accept ptx`"]
fn from_cuda_12() -> Result<()> {
    agrees_with_the_cpu(Toolkit::Cuda12_9)
}
