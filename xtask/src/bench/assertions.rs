//! What it costs a kernel that an assertion could end its grid.

use anyhow::Result;
use zluda_devkit::build::Gpu;
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::process::Run;

use super::{counts, source};
use crate::suite::{Context, Outcome};

pub const ABOUT: &str =
    "Instructions of kernels whose assertions hold, against the same without them";

pub fn run(context: &mut Context) -> Result<()> {
    let is_real = context.gpu == Gpu::Real;
    context.case("all", |sandbox| {
        if is_real {
            return Ok(Outcome::Skipped("it counts instructions, so set ZLUDA_SIM".into()));
        }
        let launches = |option| {
            let nvcc = Toolkit::Cuda13.nvcc("assertions").source(source("assertions.cu"));
            let program = nvcc.options(["-arch=compute_80", option]).build()?;
            let counters = tempfile::NamedTempFile::new_in(sandbox.folder())?;
            sandbox.command(&program).env("ZLUDA_SIM_COUNTERS", counters.path()).read()?;
            let mut launches = counts::launches(counters.path())?;
            launches.retain(|launch| launch.kernel.starts_with("checked_"));
            anyhow::Ok(launches)
        };
        let line = |(with, without): (counts::Launch, counts::Launch)| {
            let (each, ratio) =
                (with.instructions / with.waves, with.instructions / without.instructions);
            format!("\n    {:<24} {ratio:.2} ({each:.1} a wave)", with.kernel)
        };
        let pairs = launches("-UNDEBUG")?.into_iter().zip(launches("-DNDEBUG")?);
        Ok(Outcome::from(String::from_iter(pairs.map(line))))
    });
    Ok(())
}
