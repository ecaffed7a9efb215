use anyhow::Result;

use crate::suite::Context;

pub const ABOUT: &str = "nvitop, gpustat and AMD's SMI library, on software GPUs";

pub fn run(context: &mut Context) -> Result<()> {
    context.tests("nvml");
    Ok(())
}
