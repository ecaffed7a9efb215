//! Recursion that fits the stack, and recursion that does not.

use anyhow::Result;
use zluda_devkit::build::Gpu;
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::process::Run;
use zluda_devkit::sandbox::Sandbox;

use crate::harness::{TIME_LIMIT, build, source};

const RECURSIONS: [&str; 10] = [
    "plain",
    "live_values",
    "spills",
    "local_array",
    "large_leaf",
    "busy_leaf",
    "mutual",
    "indirect",
    "allocates",
    "calls_after_alloca",
];

/// In its checking mode, the software GPU stops any access beyond a thread's stack.
fn recurses_within_the_stack(target: &str, options: &[&str]) -> Result<()> {
    let nvcc = Toolkit::Cuda13.nvcc("recursion").source(source("recursion.cu"));
    let program = nvcc.options(options.iter().copied()).build()?;
    let sandbox = Sandbox::checking(&build()?, &Gpu::Software(target.into()))?;
    let finished = sandbox.command(&program).finish_within(TIME_LIMIT)?.success()?;
    let expected = RECURSIONS.map(|name| format!("{name} in 1024: right\n")).concat();
    assert_eq!(finished.stdout, expected + "plain in 49152: right\nplain in 102400: right\n");
    let finished = sandbox.command(&program).arg("deep").finish_within(TIME_LIMIT)?.success()?;
    let expected = RECURSIONS.map(|name| format!("{name} in 1024: cudaErrorLaunchFailure\n"));
    assert_eq!(finished.stdout, expected.concat());
    finished.expect_stderr("overflowed its stack").map(drop)
}

#[test]
fn recursion_fits_or_is_stopped() -> Result<()> {
    let targets = ["gfx1030", "gfx1100", "gfx1150", "gfx1201"];
    targets.into_iter().try_for_each(|target| recurses_within_the_stack(target, &[]))
}

#[test]
fn recursion_fits_or_is_stopped_in_a_debug_build() -> Result<()> {
    recurses_within_the_stack("gfx1100", &["-G"])
}
