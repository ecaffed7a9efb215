//! A distribution from the host API, drawn from by NVIDIA's device API.

use anyhow::Result;
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::process::Run;

use super::prelude::check_poisson;
use crate::harness::{TIME_LIMIT, sandbox, source};

#[test]
#[ignore = "the device API's header is slow to compile"]
fn kernels_draw_from_a_poisson_distribution() -> Result<()> {
    let nvcc = Toolkit::Cuda13.nvcc("discrete").source(source("discrete.cu"));
    let lambdas = [1e-9, 0.3, 20.0, 2000.0, 400_000.0];
    let sandbox = sandbox()?;
    let mut command = sandbox.command(nvcc.link_math(&["curand"])?.build()?);
    command.args(lambdas.map(|lambda| lambda.to_string()));
    let output = command.finish_within(TIME_LIMIT)?.success()?.stdout;
    assert_eq!(output.lines().count(), lambdas.len());
    for (line, lambda) in output.lines().zip(lambdas) {
        check_poisson(line.split_whitespace().map(str::parse).collect::<Result<_, _>>()?, lambda);
    }
    Ok(())
}
