use anyhow::Result;

use crate::suite::Context;

pub const ABOUT: &str = "Programs linked for CUDA 11, 12 and 13 find every math function";

pub fn run(context: &mut Context) -> Result<()> {
    context.tests("sonames");
    Ok(())
}
