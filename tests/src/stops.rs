//! A fault in one thread ends the whole grid.

use anyhow::Result;
use zluda_devkit::build::Gpu;
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::process::Run;
use zluda_devkit::sandbox::Sandbox;

use crate::harness::{TIME_LIMIT, build, source};

/// The cases that fail an assertion, each with the function that has it.
const ASSERTIONS: [(&str, &str); 19] = [
    ("grid", "grid"),
    ("chain", "chain"),
    ("named", "named"),
    ("tally", "tally"),
    ("object", "object"),
    ("called", "check_apart"),
    ("inlined", "check_in_place"),
    ("barrier_in_callee", "synchronise_deeply"),
    ("in_loop", "in_loop"),
    ("before_loop", "before_loop"),
    ("between_loops", "between_loops"),
    ("specialised", "specialised"),
    ("on_the_way_out", "on_the_way_out"),
    ("same_warp_waits", "same_warp_waits"),
    ("one_waits_for_all", "one_waits_for_all"),
    ("endless", "endless"),
    ("another_stream", "fails"),
    ("after_loop", "after_loop"),
    ("shares_with_callee", "check_apart"),
];

const OTHER_FAULTS: [&str; 10] = [
    "guard",
    "whole_warp",
    "endless_but_for_a_trap",
    "prints",
    "overflows",
    "frees",
    "strays",
    "seated",
    "shares_beyond_the_chip",
    "shares_the_whole_chip",
];

fn every_fault_ends_its_grid(target: &str, options: &[&str]) -> Result<()> {
    let nvcc = Toolkit::Cuda13.nvcc("stops").source(source("stops.cu"));
    let program = nvcc.options(["-arch=compute_80"]).options(options.iter().copied()).build()?;
    let sandbox = Sandbox::checking(&build()?, &Gpu::Software(target.into()))?;
    let finished = sandbox.command(&program).finish_within(TIME_LIMIT)?.success()?;

    let outcome = |name, error| format!("{name}: {error}, 0 escaped");
    let mut expected = Vec::from(ASSERTIONS.map(|(name, _)| outcome(name, "cudaErrorAssert")));
    expected.extend(OTHER_FAULTS.map(|name| outcome(name, "cudaErrorLaunchFailure")));
    expected
        .extend(["last words 0", "last words 1", "works: cudaSuccess, 2 blocks"].map(Into::into));
    expected.sort_unstable();
    let mut lines = Vec::from_iter(finished.stdout.lines());
    lines.sort_unstable();
    assert_eq!(lines, expected, "on {target}");
    for (_, function) in ASSERTIONS {
        let name = format!(" {function}(");
        let reports = |line: &str| line.contains(&name) && line.ends_with("` failed.");
        assert!(finished.stderr.lines().any(reports), "no text from {function} on {target}");
    }
    Ok(())
}

#[test]
fn a_fault_ends_the_grid() -> Result<()> {
    let targets = ["gfx1030", "gfx1100", "gfx1150", "gfx1201"];
    targets.into_iter().try_for_each(|target| every_fault_ends_its_grid(target, &[]))
}

#[test]
fn a_fault_ends_the_grid_in_a_debug_build() -> Result<()> {
    every_fault_ends_its_grid("gfx1100", &["-G"])
}
