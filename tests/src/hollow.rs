//! Programs that pick, by the compute capability, a kernel that is empty in their PTX.

use anyhow::Result;
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::process::{Finished, Run};

use crate::harness::{TIME_LIMIT, sandbox, source};

const HOPPER_CODE: &str = "-gencode=arch=compute_90,code=sm_90";
const NEWER_PTX: &str = "-gencode=arch=compute_120,code=compute_120";

fn run(targets: &[&str], capability: &str) -> Result<Finished> {
    let nvcc = Toolkit::Cuda13.nvcc("hollow").source(source("hollow.cu")).options(targets);
    sandbox()?
        .command(nvcc.build()?)
        .env("ZLUDA_CC", capability)
        .finish_within(TIME_LIMIT)?
        .success()
}

#[test]
fn a_kernel_whose_work_is_only_in_machine_code_is_refused() -> Result<()> {
    let older_ptx = "-gencode=arch=compute_80,code=compute_80";
    for (ptx, remedy) in [(NEWER_PTX, "12.0"), (older_ptx, "8.0")] {
        let refused = run(&[HOPPER_CODE, ptx], "9.0")?;
        refused.expect_stdout("cudaErrorNoKernelImageForDevice")?;
        refused.expect_stderr("the work of kernel _Z16square_on_hopper")?;
        refused.expect_stderr(&format!("ZLUDA_CC={remedy}"))?;
        let matching = run(&[HOPPER_CODE, ptx], remedy)?;
        assert!(matching.stdout == "cudaSuccess 49\n" && matching.stderr.is_empty(), "{matching}");
    }
    Ok(())
}

#[test]
fn without_machine_code_to_compare_the_empty_kernel_is_named() -> Result<()> {
    run(&[NEWER_PTX], "9.0")?.expect_stderr("square_on_hopperPj is empty").map(drop)
}
