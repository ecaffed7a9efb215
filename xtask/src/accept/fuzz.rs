//! Long campaigns of the fuzzers whose short ones are tests.

use anyhow::Result;
use zluda_devkit::fuzz::SECONDS_VARIABLE;
use zluda_devkit::llvm::Llvm;
use zluda_devkit::process::Run;

use crate::cargo::cargo_with;
use crate::suite::Context;

pub const ABOUT: &str = "No damaged PTX, fatbin, program or cache entry upsets its parser";

const SECONDS: &str = "1200";
const MEMORY_CAP: &str = "prlimit --as=4294967296";

pub fn run(context: &mut Context) -> Result<()> {
    for parser in ["ptx", "images", "programs", "cache_entries"] {
        context.case(parser, |_| {
            let mut test = cargo_with(Llvm::chosen()?, "test")?;
            test.args(["--release", "--workspace", "--tests", &format!("fuzzed_{parser}")]);
            test.env("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER", MEMORY_CAP);
            test.env(SECONDS_VARIABLE, SECONDS).run()
        });
    }
    Ok(())
}
