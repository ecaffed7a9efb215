use anyhow::Result;

use crate::suite::Context;

pub const ABOUT: &str = "cuDNN's convolutions, layers and graphs agree with the CPU";

pub fn run(context: &mut Context) -> Result<()> {
    context.tests_on_each_rocm("dnn")
}
