use anyhow::Result;

use crate::suite::Context;

pub const ABOUT: &str = "Cubins from NVRTC and nvJitLink 12 and 13 run under `zluda run`";

pub fn run(context: &mut Context) -> Result<()> {
    context.tests("rtc");
    Ok(())
}
