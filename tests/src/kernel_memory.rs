//! `malloc` and `alloca` in kernels, with their limits.

use anyhow::Result;
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::process::{Finished, Run};

use crate::harness::{TIME_LIMIT, sandbox, source};

fn run(case: &str) -> Result<Finished> {
    let program =
        Toolkit::Cuda13.nvcc("kernel_memory").source(source("kernel_memory.cu")).build()?;
    sandbox()?.command(program).arg(case).finish_within(TIME_LIMIT)?.success()
}

#[test]
fn the_heap_follows_its_limit_and_outlives_a_kernel() -> Result<()> {
    let finished = run("heap")?;
    assert_eq!(
        finished.stdout,
        "beyond the default: 0\nwithin the limit: 1\ncudaErrorInvalidValue\n\
         in the next kernel: 42\nfreed twice: cudaErrorLaunchFailure\n"
    );
    finished.expect_stderr("called free on an address").map(drop)
}

#[test]
fn the_stack_follows_its_limit() -> Result<()> {
    let finished = run("stack")?;
    assert_eq!(finished.stdout, "within the limit: 3\nbeyond it: cudaErrorLaunchFailure\n");
    assert_eq!(finished.stderr.matches("cudaLimitStackSize").count(), 1, "{finished}");
    Ok(())
}

#[test]
fn a_tile_of_two_warps_has_its_scratch() -> Result<()> {
    assert_eq!(run("tiles")?.stdout, format!("second tile: {}\n", (64..128).sum::<u32>()));
    Ok(())
}
