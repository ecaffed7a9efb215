//! Threads of one warp that wait for each other. `tests/synchronisation` generates many more.

use anyhow::{Context, Result};
use zluda_devkit::build::Gpu;
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::nvidia;
use zluda_devkit::process::Run;
use zluda_devkit::sandbox::Sandbox;

use crate::harness::{TIME_LIMIT, build, sandbox, source};

/// The program has this many cases, each of which counts its warp's threads.
fn counts_every_thread(name: &str, cases: usize, options: &[&str]) -> Result<()> {
    let nvcc = Toolkit::Cuda13.nvcc(name).source(source(&format!("faults/{name}.cu")));
    let program = nvcc.options(["-arch=compute_80"]).options(options.iter().copied()).build()?;
    for target in ["gfx1030", "gfx1100", "gfx1150", "gfx1201"] {
        let sandbox = Sandbox::checking(&build()?, &Gpu::Software(target.into()))?;
        let finished = sandbox.command(&program).finish_within(TIME_LIMIT)?.success()?;
        assert_eq!(finished.stdout.matches("expected 32, got 32").count(), cases, "{finished}");
    }
    Ok(())
}

#[test]
fn locks_of_many_kinds_are_passed_on() -> Result<()> {
    counts_every_thread("lock_in_a_warp", 10, &[])
}

#[test]
fn a_lock_is_passed_on_in_a_debug_build() -> Result<()> {
    counts_every_thread("lock_under_debug_build", 1, &["-G"])
}

#[test]
fn waiting_for_other_blocks_leaves_a_radix_sort_cheap() -> Result<()> {
    /// Half as many again as in lockstep.
    const MOST_INSTRUCTIONS_A_WAVE: u64 = 4700;
    let nvcc = Toolkit::Cuda13.nvcc("radix_sort").source(source("radix_sort.cu"));
    let (program, sandbox) = (nvcc.options(["-arch=compute_80"]).build()?, sandbox()?);
    for kind in ["keys", "pairs", "wide-keys"] {
        let (mut command, counters) = (sandbox.command(&program), sandbox.folder().join(kind));
        let finished =
            command.arg(kind).env("ZLUDA_SIM_COUNTERS", &counters).finish_within(TIME_LIMIT)?;
        finished.success()?.expect_stdout("0 of 8192 are out of place")?;
        if nvidia::is_under_test() {
            continue;
        }
        let mut costs = Vec::new();
        for line in std::fs::read_to_string(counters)?.lines().filter(|it| it.contains("Onesweep"))
        {
            let launch: serde_json::Value = serde_json::from_str(line)?;
            let count = |name: &str| launch["counters"][name].as_u64().context("no such counter");
            assert_eq!(count("scratch")?, 0, "{kind}: {line}");
            costs.push(count("instructions")? / count("waves")?);
        }
        // How long a block waits depends on how the host runs the others.
        let least = costs.into_iter().min().context("the one-sweep kernel did not run")?;
        assert!(least <= MOST_INSTRUCTIONS_A_WAVE, "{kind}: {least} instructions a wave");
    }
    Ok(())
}
