//! Machines as users have them: several GPUs, several ROCms, and installs that lack a part.
//!
//! The ignored tests need another release of ROCm, and belong to `cargo xtask accept machine`.

mod layouts;
mod libraries;
mod mappings;
mod process;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::Value;
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::process::{Finished, Run};
use zluda_devkit::rocm::Rocm;
use zluda_devkit::sandbox::Sandbox;
use zluda_devkit::{host, status};

use crate::harness::{TIME_LIMIT, build, sandbox, source};

/// Builds a C file of `programs/machine`, with the driver and these math libraries.
fn program(name: &str, math: &[&str]) -> Result<PathBuf> {
    let nvcc = Toolkit::Cuda13.nvcc(name).source(source(&format!("machine/{name}.c")));
    nvcc.options(["-cudart=none"]).link_driver(&build()?.folder).link_math(math)?.build()
}

/// Builds a stand-in for a library, whose soname is its file's name.
fn mock_library(file: &Path, code: &str, needs: &[&Path]) -> Result<()> {
    let (source, soname) = (file.with_extension("c"), file.file_name().unwrap().display());
    std::fs::create_dir_all(file.parent().unwrap())?;
    std::fs::write(&source, code)?;
    let mut cc = host::command("cc");
    cc.args(["-shared", "-fPIC", &format!("-Wl,-soname,{soname},--no-as-needed"), "-o"]);
    cc.arg(file).arg(source).args(needs).read().map(drop)
}

fn run(command: &mut Command) -> Result<Finished> {
    command.finish_within(TIME_LIMIT)?.success()
}

/// The status, detail and remedy of each finding of `doctor` on a topic, as a line.
fn findings(doctor: &mut Command, topic: &str) -> Result<Vec<String>> {
    let finished = doctor.args(["doctor", "--json"]).finish_within(TIME_LIMIT)?;
    let report: Value = serde_json::from_str(&finished.stdout)?;
    let all = report["findings"].as_array().unwrap().iter().filter(|it| it["topic"] == topic);
    let line = |it: &Value| {
        ["status", "detail", "remedy"].map(|key| it[key].as_str().unwrap_or("")).join(" ")
    };
    Ok(all.map(line).collect())
}

#[track_caller]
fn expect_finding(findings: &[String], words: &[&str]) {
    let has_all = |line: &String| words.iter().all(|word| line.contains(word));
    assert!(findings.iter().any(has_all), "wanted {words:?} among {findings:#?}");
}

/// Whether the test must be skipped, because it relies on what Debian's ROCm 6 has and lacks.
fn lacks_private_rocm_6(test: &str) -> Result<bool> {
    let rocm = Rocm::get()?;
    let lacks = !(rocm.is_private && rocm.hip()?.ends_with("libamdhip64.so.6"));
    if lacks {
        status("SKIPPED", format_args!("{test} needs the private copy of ROCm 6"));
    }
    Ok(lacks)
}

/// A command that uses this ROCm's HIP. The loader searches `first`, and then the usual folders.
fn on_rocm(sandbox: &Sandbox, program: &Path, rocm: &Rocm, first: &[PathBuf]) -> Command {
    let mut command = sandbox.with_libraries(program, |folders| {
        folders.splice(1..1, first.iter().chain([&rocm.libraries]).cloned());
    });
    command.env("ROCM_PATH", &rocm.prefix);
    command
}
