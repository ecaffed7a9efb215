//! Each generation of NVIDIA's runtime loads modules through other driver calls.

use anyhow::Result;
use zluda_devkit::cache;
use zluda_devkit::cuda::{Nvcc, Toolkit};
use zluda_devkit::process::Run;
use zluda_devkit::registry::pypi;

use crate::harness::{TIME_LIMIT, sandbox, source};

fn check(toolkit: Toolkit, linkage: &str, version: &str) -> Result<()> {
    let nvcc = toolkit.nvcc("runtime").source(source("runtime.cu"));
    check_program(nvcc.options([format!("-cudart={linkage}")]), version)
}

fn check_program(nvcc: Nvcc, version: &str) -> Result<()> {
    let program = nvcc.build()?;
    let sandbox = sandbox()?;
    let finished = sandbox.counted_command(program).finish_within(TIME_LIMIT)?.success()?;
    finished.expect_stdout(&format!("runtime {version}"))?.expect_stdout("14 checks passed")?;
    assert_eq!(sandbox.launches()?.values().sum::<usize>(), 14);
    assert_eq!(finished.stderr, "", "a program that works gets no messages from us");
    Ok(())
}

#[test]
#[ignore = "downloads 800 MB; run by `cargo xtask accept cudart`"]
fn static_11_8() -> Result<()> {
    check(Toolkit::Cuda11_8, "static", "11.8")
}

#[test]
fn shared_11_8() -> Result<()> {
    check(Toolkit::Cuda11_8, "shared", "11.8")
}

#[test]
fn static_12_9() -> Result<()> {
    check(Toolkit::Cuda12_9, "static", "12.9")
}

#[test]
fn shared_12_9() -> Result<()> {
    check(Toolkit::Cuda12_9, "shared", "12.9")
}

#[test]
fn static_13() -> Result<()> {
    check(Toolkit::Cuda13, "static", "13.")
}

#[test]
fn shared_13() -> Result<()> {
    check(Toolkit::Cuda13, "shared", "13.")
}

/// A new runtime may ask the driver for something that none before it did.
#[test]
#[ignore = "depends on NVIDIA's latest release; run by `cargo xtask accept cudart`"]
fn newest_13() -> Result<()> {
    let wheel = pypi::newest("nvidia-cuda-runtime", 13)?;
    let root = cache::folder(&wheel.replace("==", "-"), |root| pypi::unpack(&[&wheel], root))?;
    let folder = root.join("nvidia/cu13/lib").display().to_string();
    let release = wheel.split(['=', '.']).skip(2).take(2).collect::<Vec<_>>().join(".");
    for linkage in ["-cudart=static", "-cudart=shared"] {
        let nvcc = Toolkit::Cuda13.nvcc("runtime").source(source("runtime.cu"));
        let nvcc = nvcc.options([linkage, "-L", &folder, "-Xlinker", &format!("-rpath={folder}")]);
        check_program(nvcc, &release)?;
    }
    Ok(())
}

fn check_services(toolkit: Toolkit, options: &[&str]) -> Result<()> {
    let nvcc = toolkit.nvcc("runtime_services").source(source("runtime_services.cu"));
    let program = nvcc.options(options).build()?;
    let finished = sandbox()?.command(program).finish_within(TIME_LIMIT)?.success()?;
    finished.expect_stdout("all services work").map(drop)
}

#[test]
fn services_11_8() -> Result<()> {
    check_services(Toolkit::Cuda11_8, &["-cudart=shared"])
}

#[test]
fn services_12_9() -> Result<()> {
    check_services(Toolkit::Cuda12_9, &["-cudart=static"])
}

#[test]
fn services_13_with_per_thread_streams() -> Result<()> {
    check_services(Toolkit::Cuda13, &["-cudart=static", "-default-stream=per-thread"])
}
