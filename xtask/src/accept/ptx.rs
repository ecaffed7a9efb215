//! The conformance suite passes on each family of RDNA, and the kernels of real programs compile.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use zluda_devkit::build::{Build, OVERRIDE_VARIABLE};
use zluda_devkit::llvm::Llvm;
use zluda_devkit::process::Run;
use zluda_devkit::sandbox::Sandbox;
use zluda_devkit::{cache, host, python};

use super::{llama, numba, samples};
use crate::cargo::cargo;
use crate::corpus::{self, files};
use crate::layout;
use crate::suite::Context;

pub const ABOUT: &str =
    "PTX conformance on four targets, and compiling the kernels of real programs";

/// Each target, and out of how many kernels one is compiled for it.
const SAMPLES: [(&str, usize); 4] =
    [("gfx1100", 1), ("gfx1030", 10), ("gfx1150", 10), ("gfx1201", 10)];

const NUMBA_TESTS: [&str; 5] = ["atomics", "intrinsics", "math", "sync", "warp_ops"];

const GENERATED_KERNELS_TEST: &str = "ten_thousand_generated_kernels_conform";

fn conformance_tests(build: &Build, selection: &[&str]) -> Result<()> {
    let mut test = cargo("test");
    test.env(OVERRIDE_VARIABLE, &build.folder);
    test.args(["--release", "--package", "ptx-conformance", "--", "--include-ignored"]);
    test.args(selection).run()
}

pub fn run(context: &mut Context) -> Result<()> {
    let conformance = |build: &Build| conformance_tests(build, &["--skip", GENERATED_KERNELS_TEST]);
    context.case("conformance", |sandbox| conformance(&sandbox.build));
    context.case("other-llvm", |sandbox| {
        let llvm = Llvm::other()?;
        conformance(&layout::with_llvm(&sandbox.build, llvm)?).map(|()| format!("LLVM {llvm}"))
    });
    context
        .case("generated", |sandbox| conformance_tests(&sandbox.build, &[GENERATED_KERNELS_TEST]));
    context.tests("math_library");
    context.case("mumax3", |_| check(&corpus::mumax3()?, 64));
    context.case("samples", |_| {
        check(&files(&cache::folder("samples-ptx", compile_samples)?, "")?, 645)
    });
    context.case("blender", |sandbox| compile(sandbox, &corpus::blender()?, 74));
    context.case("llama.cpp", |sandbox| compile(sandbox, &corpus::llama_cpp()?, llama::KERNELS));
    context.case("numba", |sandbox| {
        let folder = cache::folder("numba-linked-ptx", |folder| record_numba(sandbox, folder))?;
        compile(sandbox, &files(&folder, "")?, 450)
    });
    Ok(())
}

/// Runs the corpus tool, and gives its summary, which starts with a number of kernels.
fn summary(tool: &mut Command, files: &[PathBuf], fewest_kernels: usize) -> Result<String> {
    let output = tool.args(files).read()?;
    let summary = output.lines().last().unwrap_or_default();
    let kernels: usize = summary.split(' ').next().unwrap_or_default().parse()?;
    ensure!(kernels >= fewest_kernels, "expected {fewest_kernels} kernels, but found {summary}");
    Ok(summary.to_owned())
}

fn check(files: &[PathBuf], fewest_kernels: usize) -> Result<String> {
    summary(&mut corpus::tool("parse"), files, fewest_kernels)
}

/// The kernels are kept for as long as the compiler stays the same, so a run can be resumed.
fn compile(sandbox: &Sandbox, files: &[PathBuf], fewest_kernels: usize) -> Result<String> {
    let set = zluda_devkit::workspace().join("target/accept-ptx");
    let mut summaries = vec![check(files, fewest_kernels)?];
    for (target, one_in) in SAMPLES {
        zluda_devkit::status("Compiling", format_args!("one kernel in {one_in} for {target}"));
        let mut tool = corpus::tool("compile");
        tool.args([format!("--arch={target}"), format!("--one-in={one_in}")]);
        tool.arg("--install").arg(&sandbox.build.folder).arg("--set").arg(&set);
        summaries.push(summary(&mut tool, files, fewest_kernels / one_in)?);
    }
    Ok(summaries.join("; "))
}

/// Leaves out the sources that nvcc cannot compile alone, mostly for want of other headers.
fn compile_samples(folder: &Path) -> Result<()> {
    host::require(&[host::Tool::Gxx])?;
    let (root, nvcc) = (samples::sources()?, samples::TOOLKIT.prefix()?.join("bin/nvcc"));
    zluda_devkit::status("Compiling", "the CUDA samples to PTX");
    for (number, source) in files(&root.join("Samples"), ".cu")?.iter().enumerate() {
        let stem = source.file_stem().unwrap_or_default().to_string_lossy();
        let mut compile = host::command(&nvcc);
        compile.args(["-ptx", "-arch=compute_80", "-allow-unsupported-compiler", "-I"]);
        compile.arg(root.join("Common")).arg(source);
        compile.arg("-o").arg(folder.join(format!("{number}-{stem}.ptx")));
        compile.finish_within(Duration::from_secs(1200))?;
    }
    Ok(())
}

/// Numba makes its PTX as it runs. Whether its tests pass is not at issue.
fn record_numba(sandbox: &Sandbox, folder: &Path) -> Result<()> {
    // Without nvJitLink, Numba gives the driver PTX.
    let environment = python::environment("numba", &numba::WITHOUT_LINKER)?;
    let script = zluda_devkit::workspace().join("tests/programs/numba/record_links.py");
    zluda_devkit::status("Recording", "the PTX of Numba's tests");
    for test in NUMBA_TESTS {
        let mut python = sandbox.command(environment.join("bin/python"));
        python.arg(&script).arg(format!("numba.cuda.tests.cudapy.test_{test}"));
        let before = files(folder, "")?.len();
        let finished = python.env("RECORDINGS", folder).finish_within(Duration::from_secs(3600))?;
        ensure!(files(folder, "")?.len() > before, "Numba linked nothing: {finished}");
    }
    Ok(())
}
