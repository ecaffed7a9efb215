//! A long campaign of the tester in `tests/synchronisation`.

use anyhow::Result;
use zluda_devkit::process::Run;

use crate::cargo::cargo;
use crate::suite::Context;

pub const ABOUT: &str =
    "Generated locks, queues, hand-offs and warp operations give the right answers";

const PROGRAMS: usize = 2000;

pub fn run(context: &mut Context) -> Result<()> {
    context.case("programs", |sandbox| {
        let mut tester = cargo("run");
        tester.args(["--release", "--package", "cuda-synchronisation", "--"]);
        tester.arg(format!("--programs={PROGRAMS}")).arg("--build").arg(&sandbox.build.folder);
        tester.run().map(|()| format!("none of {PROGRAMS} failed"))
    });
    Ok(())
}
