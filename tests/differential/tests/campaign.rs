//! A short campaign on this build, and proof that the judge sees a fault that is planted for it.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use zluda_devkit::build::{Build, Gpu};
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::process::{Finished, Run};
use zluda_devkit::sandbox::Sandbox;

const JUDGE: &str = env!("CARGO_BIN_EXE_cuda-differential");
/// Only there to end a hang.
const TIME_LIMIT: Duration = Duration::from_secs(1200);

fn build() -> Result<Build> {
    let folder = Path::new(JUDGE).parent().context("the judge is in no folder")?.into();
    Ok(Build::from_override()?.unwrap_or(Build { folder }))
}

fn judge(arguments: &str, output: &Path) -> Result<Finished> {
    let mut judge = Command::new(JUDGE);
    judge.arg("--build").arg(build()?.folder).arg("--output").arg(output);
    judge.args(arguments.split(' ')).finish_within(TIME_LIMIT)
}

/// Finds a planted fault on one target.
fn find(arguments: &str, output: &Path) -> Result<Finished> {
    let finished =
        judge(&format!("{arguments} --stop-at-failure --jobs=1 --targets=gfx1100"), output)?;
    ensure!(finished.status.code() == Some(1), "{finished}");
    Ok(finished)
}

#[test]
fn a_short_campaign_agrees_with_the_cpu() -> Result<()> {
    let output = zluda_devkit::workspace().join("target/differential");
    let counts = "--expressions=1000 --programs=14 --csmith=3";
    let finished = judge(&format!("{counts} --stop-at-failure --reduce-limit=60"), &output)?;
    finished
        .success()?
        .expect_stdout("expressions: 1000 agreed")?
        .expect_stdout("programs: 14 agreed")?
        .expect_stdout("csmith: 3 agreed")?;
    Ok(())
}

#[test]
fn wrong_machine_code_is_reduced_and_blamed_on_the_back_end() -> Result<()> {
    let output = tempfile::tempdir()?;
    find("--plant=machine-code --expressions=400 --producers=clang-O3", output.path())?
        .expect_stdout("To blame: LLVM's back end")?;

    let source = output.path().join("seed1-1.cu");
    let text = std::fs::read_to_string(&source)?;
    let result = text.lines().find(|line| line.starts_with("  return ")).context("no result")?;
    ensure!(result.len() < 80, "this is not reduced: {result}");

    // The program in the report passes, until it is given PTX with the fault.
    let sandbox = Sandbox::new(&build()?, &Gpu::software())?;
    let program = Toolkit::Cuda13.nvcc("reduced").source(&source).build()?;
    let ptx = std::fs::read_to_string(source.with_extension("ptx"))?;
    for (ptx, status) in [(ptx.replace("xor.b", "or.b"), 1), (ptx, 0)] {
        let run = sandbox
            .command(&program)
            .arg(sandbox.write("k0.ptx", ptx)?)
            .finish_within(TIME_LIMIT)?;
        ensure!(run.expect_stdout("expected ")?.status.code() == Some(status), "{run}");
    }
    Ok(())
}

#[test]
fn wrong_ptx_is_not_blamed_on_the_back_end() -> Result<()> {
    let output = tempfile::tempdir()?;
    find("--plant=ptx --expressions=400 --producers=clang-O3 --reduce-limit=0", output.path())?
        .expect_stdout("To blame: our IR or the producer's PTX")?;
    Ok(())
}

#[test]
#[ignore = "run by `cargo xtask accept differential`"]
fn programs_are_reduced_to_a_few_lines() -> Result<()> {
    for (family, file) in [("programs", "seed1-1.cu"), ("csmith", "seed1-1.c")] {
        let output = tempfile::tempdir()?;
        let arguments =
            format!("--plant=machine-code --{family}=25 --producers=clang-O1 --hang-limit=30");
        find(&arguments, output.path())?.expect_stdout("To blame: LLVM's back end")?;
        let text = std::fs::read_to_string(output.path().join(file))?;
        ensure!(text.lines().count() <= 70, "this is not reduced:\n{text}");
    }
    Ok(())
}
