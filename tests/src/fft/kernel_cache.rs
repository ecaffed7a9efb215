//! rocFFT's kernels last from one run to the next, and the cache can only ever save time.

use std::fs;
use std::path::Path;

use anyhow::Result;
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::process::Run;
use zluda_devkit::sandbox::Sandbox;
use zluda_jit::cache::Store;

use crate::harness::{TIME_LIMIT, sandbox, source};

/// Runs a transform with this cache, and returns the log.
fn transform(sandbox: &Sandbox, cache: &Path) -> Result<String> {
    let program =
        Toolkit::Cuda13.nvcc("fft").source(source("fft.cpp")).link_math(&["cufft"])?.build()?;
    let mut command = sandbox.command(program);
    command
        .env("CUDA_CACHE_PATH", cache)
        .env("ZLUDA_LOG", "info")
        .env_remove("ROCFFT_RTC_CACHE_PATH");
    let finished = command.finish_within(TIME_LIMIT)?.success()?;
    finished.expect_stdout("4+6i -2-2i")?;
    Ok(finished.stderr)
}

fn compiles(sandbox: &Sandbox, cache: &Path) -> Result<bool> {
    Ok(transform(sandbox, cache)?.contains("rocFFT compiled a plan"))
}

#[test]
fn a_second_run_compiles_nothing_unless_the_entry_is_damaged() -> Result<()> {
    let sandbox = sandbox()?;
    let cache = sandbox.folder().join("cache");
    assert!(compiles(&sandbox, &cache)? && !compiles(&sandbox, &cache)?);

    let mut list = sandbox.command(sandbox.build.file("zluda")?);
    list.env("CUDA_CACHE_PATH", &cache).arg("cache");
    list.finish_within(TIME_LIMIT)?.success()?.expect_stdout("the kernels of rocFFT")?;

    for file in Store::new(&cache.join("zluda")).files()? {
        let mut bytes = fs::read(&file.path)?;
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(&file.path, bytes)?;
    }
    assert!(compiles(&sandbox, &cache)? && !compiles(&sandbox, &cache)?);
    Ok(())
}

#[test]
fn an_unwritable_cache_costs_a_warning() -> Result<()> {
    let sandbox = sandbox()?;
    let log = transform(&sandbox, &sandbox.write("not a folder", "")?)?;
    assert!(log.contains("cannot store kernels in"), "{log}");
    Ok(())
}
