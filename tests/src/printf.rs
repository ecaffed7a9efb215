//! `printf` and `assert` in kernels.

use anyhow::{Context, Result};
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::process::{Finished, Run};

use crate::harness::{TIME_LIMIT, sandbox, source};

fn run(case: &str) -> Result<Finished> {
    let program = Toolkit::Cuda13.nvcc("printf").source(source("printf.cu")).build()?;
    sandbox()?.command(program).arg(case).finish_within(TIME_LIMIT)?.success()
}

#[test]
fn a_kernel_prints_what_the_host_does() -> Result<()> {
    let finished = run("same")?;
    let both = finished.stdout.strip_prefix("device\n").context("the program's line is first")?;
    let (device, host) = both.split_once("host\n").context("the host's turn")?;
    assert_eq!(host.lines().count(), 6);
    assert_eq!(device, host);
    Ok(())
}

#[test]
fn every_thread_prints_whole_lines() -> Result<()> {
    let finished = run("many")?;
    let mut expected = Vec::new();
    for (round, block) in (0..2).flat_map(|round| (0..3).map(move |block| (round, block))) {
        let threads = (0..70).filter(|thread| thread % 3 != 1);
        expected.extend(threads.map(|t| format!("round {round} block {block} thread {t}")));
    }
    let mut lines: Vec<_> = finished.stdout.lines().collect();
    assert!(lines.is_sorted_by_key(|line| line.starts_with("round 1")));
    lines.sort_unstable();
    expected.sort_unstable();
    assert_eq!(lines, expected);
    Ok(())
}

#[test]
fn a_larger_limit_holds_more_than_the_default_buffer() -> Result<()> {
    let finished = run("long")?;
    let lines = ("x".repeat(8191) + "\n").repeat(9 * 128);
    assert!(finished.stdout == format!("round 0 block 0 thread 0\n{lines}"), "{}", finished.stderr);
    Ok(())
}

#[test]
fn a_failed_assertion_is_reported() -> Result<()> {
    let finished = run("assert")?;
    assert_eq!(finished.stdout, "cudaErrorAssert\n");
    let message = "printf.cu:22: void failing(): block: [1,0,0], thread: [5,0,0] \
                   Assertion `threadIdx.x != 5 || blockIdx.x != 1` failed.\n";
    assert!(finished.stderr.ends_with(message), "{}", finished.stderr);
    assert_eq!(finished.stderr.lines().count(), 1);
    Ok(())
}
