//! The tests that numba-cuda ships.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use zluda_devkit::build::Gpu;
use zluda_devkit::process::{Finished, Run};
use zluda_devkit::sandbox::Sandbox;
use zluda_devkit::{host, python, status, workspace};

use super::numba_exceptions::{may_be_skipped, may_fail};
use crate::suite::Context;

pub const ABOUT: &str = "The GPU tests of numba-cuda 0.30 pass, but for those that are listed";

/// With `LINKER`, this is what `pip install 'numba-cuda[cu12]'` gives, and what its tests import.
pub const WITHOUT_LINKER: [&str; 20] = [
    "numba-cuda==0.30.4-cp3",
    "numba==0.68.1-cp3",
    "llvmlite==0.50.0-cp3",
    "numpy==2.4.6-cp3",
    "cuda-bindings==12.9.11-cp3",
    "cuda-core==1.3.1-cp3",
    "cuda-pathfinder==1.10.2",
    "nvidia-cuda-cccl-cu12==12.9.27",
    "nvidia-cuda-nvcc-cu12==12.9.86",
    "nvidia-cuda-nvrtc-cu12==12.9.86",
    "nvidia-cuda-runtime-cu12==12.9.79",
    "cffi==2.1.1-cp3",
    "filecheck==1.0.6",
    "iniconfig==2.3.1",
    "ml-dtypes==0.7.0-cp3",
    "packaging==26.4",
    "pluggy==1.7.0",
    "pycparser==3.12",
    "pygments==2.21.1",
    "pytest==9.2.0",
];
const LINKER: &str = "nvidia-nvjitlink-cu12==12.9.86";

/// Those that Numba's own runner takes only when there is a GPU.
const FOLDERS: [&str; 4] = ["cudadrv", "cudapy", "doc_examples", "nrt"];
/// Its tests skip themselves below compute capability 8.9.
const FP8_FILE: &str = "test_fp8_bindings.py";
const FEWEST_PASSES: usize = 1700;
const LOWEST_PERCENTAGE: f64 = 95.0;
/// The script has a limit for each test, so this is only for a hang at its exit.
const TIME_LIMIT: Duration = Duration::from_secs(6 * 3600);

pub fn run(context: &mut Context) -> Result<()> {
    let gpu = context.gpu.clone();
    super::check::case(context, environment);
    context.case("tests", |sandbox| {
        let log = workspace().join("target/accept-numba.jsonl");
        fs::write(&log, "")?;
        status("Recording", format_args!("each test's result in {}", log.display()));
        run_tests(sandbox, &gpu, &log)?;
        judge(&fs::read_to_string(log)?)
    });
    Ok(())
}

fn environment() -> Result<PathBuf> {
    python::environment("numba", &[&WITHOUT_LINKER[..], &[LINKER]].concat())
}

fn test_files(environment: &Path) -> Result<Vec<PathBuf>> {
    let folders = FOLDERS.map(|folder| Path::new("numba_cuda/numba/cuda/tests").join(folder));
    let mut files = Vec::new();
    host::walk(environment, &mut |path, _| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_in = |folder| path.parent().is_some_and(|parent| parent.ends_with(folder));
        if name.starts_with("test_") && name.ends_with(".py") && folders.iter().any(is_in) {
            files.push(path.to_owned());
        }
        Ok(())
    })?;
    Ok(files)
}

fn run_tests(sandbox: &Sandbox, gpu: &Gpu, log: &Path) -> Result<()> {
    let environment = environment()?;
    let (fp8, others) =
        test_files(&environment)?.into_iter().partition(|it| it.ends_with(FP8_FILE));
    for (files, capability) in [(others, None), (fp8, Some("8.9"))] {
        let mut command = sandbox.command_without_build(sandbox.build.file("zluda")?);
        command.args(["run", "--"]).arg(environment.join("bin/python"));
        command.arg(workspace().join("tests/programs/numba/run_tests.py"));
        command.arg(log).args::<Vec<_>, _>(files).envs(capability.map(|it| ("ZLUDA_CC", it)));
        if let Gpu::Software(one) = gpu
            && !one.contains(',')
        {
            command.env("ZLUDA_SIM", format!("{one},{one}"));
        }
        // Many tests start a Python of their own, and each would compile Numba's source again.
        finish(command.env_remove("PYTHONDONTWRITEBYTECODE"), log)?;
    }
    Ok(())
}

/// Starts the script again after each crash, for as long as it gets further.
pub(super) fn finish(command: &mut Command, log: &Path) -> Result<Finished> {
    loop {
        let before = log.metadata()?.len();
        let finished = command.finish_within(TIME_LIMIT)?;
        if finished.status.success() {
            return Ok(finished);
        }
        ensure!(log.metadata()?.len() > before, "{finished}");
        status("Restarting", format_args!("Python, which ended with {}", finished.status));
    }
}

fn judge(log: &str) -> Result<String> {
    let mut results = BTreeMap::new();
    for line in log.lines() {
        let mut entry: BTreeMap<String, String> = serde_json::from_str(line)?;
        let mut field = |name| entry.remove(name).with_context(|| format!("no {name} in {line}"));
        results.insert(field("name")?, (field("outcome")?, field("detail")?));
    }
    let (mut passed, mut skipped, mut failed, mut unlisted) = (0, 0, 0, String::new());
    for (name, (outcome, detail)) in &results {
        let (count, is_expected) = match outcome.as_str() {
            "done" => continue,
            "passed" => (&mut passed, true),
            "skipped" => (&mut skipped, may_be_skipped(detail)),
            _ => (&mut failed, name.split_once("::").is_some_and(|(_, test)| may_fail(test))),
        };
        *count += 1;
        if !is_expected {
            let outcome = if outcome == "started" { "crashed or hung" } else { outcome };
            unlisted += &format!("\n--- {name} {outcome}: {detail}");
        }
    }
    let percentage = 100.0 * passed as f64 / (passed + skipped + failed) as f64;
    let summary = format!("{passed} passed ({percentage:.1}%), {skipped} skipped, {failed} failed");
    ensure!(unlisted.is_empty(), "{summary}. numba_exceptions.rs does not list these:{unlisted}");
    ensure!(passed >= FEWEST_PASSES && percentage >= LOWEST_PERCENTAGE, "only {summary}");
    Ok(summary)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_exceptions_may_fail_or_be_skipped() {
        let line = |name: &str, outcome, detail| {
            format!(r#"{{"name": "file::{name}", "outcome": "{outcome}", "detail": "{detail}"}}"#)
                + "\n"
        };
        let passes =
            |count| (0..count).map(|n: usize| line(&n.to_string(), "passed", "")).collect();
        let (enough, too_few): (String, String) =
            (passes(FEWEST_PASSES), passes(FEWEST_PASSES - 1));
        assert!(judge(&enough).is_ok() && judge(&too_few).is_err());
        let (test, reason) = ("TestIpcStaged::test_staged", "Windows only test");
        for outcome in ["failed", "started", "skipped"] {
            let is_allowed =
                |name, detail| judge(&(enough.clone() + &line(name, outcome, detail))).is_ok();
            assert_eq!(is_allowed(test, "Windows"), outcome != "skipped");
            assert_eq!(is_allowed("TestIpcStaged::test", reason), outcome == "skipped");
        }
    }
}
