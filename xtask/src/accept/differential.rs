//! Long campaigns of the judge in `tests/differential`.

use anyhow::Result;
use zluda_devkit::build::OVERRIDE_VARIABLE;
use zluda_devkit::llvm::Llvm;
use zluda_devkit::process::Run;

use crate::cargo::cargo;
use crate::layout;
use crate::suite::Context;

pub const ABOUT: &str = "Generated CUDA C++ and Csmith's programs give what they give on the CPU";

const PACKAGE: [&str; 3] = ["--release", "--package", "cuda-differential"];

pub fn run(context: &mut Context) -> Result<()> {
    for (family, count) in [("expressions", 200_000), ("programs", 3_000), ("csmith", 500)] {
        context.case(family, |sandbox| {
            let mut judge = cargo("run");
            judge.args(PACKAGE).args(["--", &format!("--{family}={count}")]);
            for build in [&sandbox.build, &layout::with_llvm(&sandbox.build, Llvm::other()?)?] {
                judge.arg("--build").arg(&build.folder);
            }
            judge.run().map(|()| format!("{count} agreed"))
        });
    }
    context.case("reduction", |sandbox| {
        let mut test = cargo("test");
        test.env(OVERRIDE_VARIABLE, &sandbox.build.folder);
        test.args(PACKAGE).args(["--", "--ignored"]).run()
    });
    Ok(())
}
