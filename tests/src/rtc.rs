//! Programs that compile and link their kernels as they run, with NVIDIA's libraries.

use anyhow::Result;
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::cuda_math::wheel_libraries;
use zluda_devkit::process::Run;

use crate::harness::{TIME_LIMIT, sandbox, source};

fn check(toolkit: Toolkit, wheels: &[&str]) -> Result<()> {
    let (sandbox, folder) = (sandbox()?, wheel_libraries(wheels)?.display().to_string());
    let nvcc = toolkit.nvcc("rtc").source(source("rtc.cpp")).link_driver(&sandbox.build.folder);
    let folders = [format!("-I{folder}/include"), format!("-L{folder}/lib/stubs")];
    let rpath = format!("-Xlinker=-rpath,{folder}/lib/stubs");
    let program = nvcc.options(folders).options([&rpath, "-lnvrtc", "-lnvJitLink"]).build()?;

    let alone = sandbox.command(&program).finish_within(TIME_LIMIT)?;
    assert!(!alone.status.success() && alone.stderr.contains("has no PTX"), "{alone}");
    let mut zluda = sandbox.command(sandbox.build.file("zluda")?);
    let finished = zluda.args(["run", "--"]).arg(program).finish_within(TIME_LIMIT)?.success()?;
    assert_eq!(finished.stdout, "compiled 6\nlinked 35\noptimised 35\nmixed 35\n");
    Ok(())
}

#[test]
#[ignore = "downloads NVIDIA's libraries"]
fn cubins_of_cuda_12_run() -> Result<()> {
    check(Toolkit::Cuda12_9, zluda_devkit::cuda::RUN_TIME_COMPILERS_12)
}

#[test]
#[ignore = "downloads NVIDIA's libraries"]
fn cubins_of_cuda_13_run() -> Result<()> {
    check(Toolkit::Cuda13, &["nvidia-cuda-nvrtc==13.5.79", "nvidia-nvjitlink==13.5.79"])
}
