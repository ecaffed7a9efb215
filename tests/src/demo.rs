//! The program of `cargo xtask demo`.

use anyhow::Result;
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::process::Run;
use zluda_devkit::sandbox::Compilations;

use crate::harness::{TIME_LIMIT, sandbox, source};

#[test]
fn matches_the_cpu_and_compiles_only_once() -> Result<()> {
    let nvcc = Toolkit::Cuda13.nvcc("sphereflake").source(source("sphereflake.cu"));
    let program = nvcc.options(["-O2", "-fmad=false"]).build()?;
    let sandbox = sandbox()?;
    let render = || -> Result<Compilations> {
        let mut command = sandbox.command(&program);
        command.env("ZLUDA_LOG", "info").args(["100", "54", "picture.rgb"]);
        let finished = command.finish_within(TIME_LIMIT)?.success()?;
        finished.expect_stdout("5400 of 5400 pixels equal the CPU's")?;
        Ok(Compilations::from_log(&finished.stderr))
    };

    let first = render()?;
    assert!(
        first.processes_started > 0 && first.compiled == 1 && !first.time.is_zero(),
        "{first:?}"
    );
    assert_eq!(render()?, Compilations { found_in_cache: 1, ..Compilations::default() });
    Ok(())
}
