//! Runs the cases on this build with the software GPU, and has NVIDIA's assembler confirm them.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use zluda_devkit::build::{Build, Gpu};
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::process::{Finished, Run};
use zluda_devkit::sandbox::Sandbox;

const RUNNER: &str = env!("CARGO_BIN_EXE_ptx-conformance");
/// Only there to end a hang.
const TIME_LIMIT: Duration = Duration::from_secs(1200);

fn sandbox(target: &str) -> Result<Sandbox> {
    let folder = Path::new(RUNNER).parent().context("the runner is in no folder")?.into();
    Sandbox::new(
        &Build::from_override()?.unwrap_or(Build { folder }),
        &Gpu::Software(target.into()),
    )
}

/// Runs in the software GPU's checking mode.
fn run(target: &str, arguments: &[&str]) -> Result<Finished> {
    let sandbox = sandbox(target)?;
    let mut runner = sandbox.command(RUNNER);
    runner.arg("--driver").arg(sandbox.build.file("libcuda.so.1")?).args(arguments);
    runner.env("ZLUDA_SIM_CHECK", "1").finish_within(TIME_LIMIT)
}

fn every_case_passes(target: &str) -> Result<()> {
    run(target, &[])?.success().map(drop)
}

#[test]
fn gfx1100_conforms() -> Result<()> {
    every_case_passes("gfx1100")
}

#[test]
#[ignore = "run by `cargo xtask accept ptx`"]
fn the_other_families_conform() -> Result<()> {
    ["gfx1030", "gfx1150", "gfx1201"].into_iter().try_for_each(every_case_passes)
}

/// RDNA 4 has a memory model of its own.
#[test]
fn atomics_conform_on_gfx1201() -> Result<()> {
    run("gfx1201", &["atomics.kernels"])?.success().map(drop)
}

#[test]
fn wrong_results_are_noticed() -> Result<()> {
    let sandbox = sandbox("gfx1100")?;
    sandbox.write("a.kernels", "== stray\nexpect 0 = 1\n st.global.v2.u32 [%out], {1, 2};")?;
    // Through the false type, the reference expects the sum to be cut to 16 bits.
    sandbox.write("a.forms", "cvt.u32.u16 u32 <- u32\nadd.u32 u16x2 <- u32 u32")?;
    let finished = sandbox
        .command(RUNNER)
        .args(["--cases", ".", "--chains=0", "--flows=0"])
        .finish_within(TIME_LIMIT)?;
    finished.expect_stdout("word 1 is 0x2, not 0x0")?.expect_stdout("FAILED add.u32")?;
    finished.expect_stdout("1 passed, 2 failed")?;
    ensure!(!finished.status.success(), "{finished}");
    Ok(())
}

#[test]
fn every_case_is_legal_ptx() -> Result<()> {
    let (sandbox, ptxas) = (sandbox("gfx1100")?, Toolkit::Cuda13.prefix()?.join("bin/ptxas"));
    let folder = sandbox.folder().join("modules");
    Command::new(RUNNER)
        .args(["--rounds", "0", "--chains=50", "--flows=5", "--write"])
        .arg(&folder)
        .read()?;
    for module in std::fs::read_dir(folder)? {
        let mut assemble = Command::new(&ptxas);
        assemble.args(["-arch=sm_100", "-O0", "-o"]).arg(sandbox.folder().join("out.cubin"));
        let module = module?.path();
        if module.to_string_lossy().ends_with(".linked.ptx") {
            assemble.arg("--compile-only");
        }
        assemble.arg(module).finish_within(TIME_LIMIT)?.success()?;
    }
    Ok(())
}
