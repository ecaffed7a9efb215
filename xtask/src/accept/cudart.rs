use anyhow::Result;

use crate::suite::Context;

pub const ABOUT: &str = "Our test program with CUDA 11.8, 12.9 and 13, static and shared";

pub fn run(context: &mut Context) -> Result<()> {
    context.tests("cudart");
    Ok(())
}
