//! A short campaign on this build, and proof that the tester sees the faults that are planted for it.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use zluda_devkit::build::{Build, Gpu};
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::process::{Finished, Run};
use zluda_devkit::sandbox::Sandbox;

const TESTER: &str = env!("CARGO_BIN_EXE_cuda-synchronisation");
/// Only there to end a hang.
const TIME_LIMIT: Duration = Duration::from_secs(1200);

fn build() -> Result<Build> {
    let folder = Path::new(TESTER).parent().context("the tester is in no folder")?.into();
    Ok(Build::from_override()?.unwrap_or(Build { folder }))
}

fn tester(arguments: &str, output: &Path) -> Result<Finished> {
    let mut tester = Command::new(TESTER);
    tester.arg("--build").arg(build()?.folder).arg("--output").arg(output);
    tester.args(arguments.split(' ')).finish_within(TIME_LIMIT)
}

#[test]
fn a_short_campaign_is_right() -> Result<()> {
    let finished =
        tester("--programs=32", &zluda_devkit::workspace().join("target/synchronisation"))?;
    finished.success()?.expect_stdout("programs: 32 right and 0 failed").map(drop)
}

#[test]
fn a_wrong_answer_becomes_a_program_that_fails_until_it_is_mended() -> Result<()> {
    let output = tempfile::tempdir()?;
    let finished = tester("--plant=wrong-value --only=4", output.path())?;
    ensure!(finished.status.code() == Some(1), "{finished}");
    finished.expect_stdout("FAILED 4, nvcc13-O3 on gfx1201: wrong in ")?;
    ensure!(std::fs::read_to_string(output.path().join("seed1-4.ptx"))?.contains(".entry k4"));

    let sandbox = Sandbox::checking(&build()?, &Gpu::software())?;
    let planted = std::fs::read_to_string(output.path().join("seed1-4.cu"))?;
    for (text, status) in [(planted.replace("x += 1 << 20;", ""), 0), (planted, 1)] {
        let nvcc =
            Toolkit::Cuda13.nvcc("synchronisation").source(sandbox.write("failure.cu", text)?);
        let run = sandbox.command(nvcc.build()?).finish_within(TIME_LIMIT)?;
        ensure!(
            run.expect_stdout("words are wrong (cudaSuccess)")?.status.code() == Some(status),
            "{run}"
        );
    }
    Ok(())
}

#[test]
fn a_hang_is_reported() -> Result<()> {
    let output = tempfile::tempdir()?;
    let finished = tester("--plant=hang --only=4 --hang-limit=4 --write=0", output.path())?;
    ensure!(finished.status.code() == Some(1), "{finished}");
    finished.expect_stdout("it hung")?.expect_stdout("0 right and 1 failed").map(drop)
}
