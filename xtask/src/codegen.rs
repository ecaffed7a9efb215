//! Runs the generator in `xtask/codegen` on the headers that it needs.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, bail};
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::host::{self, Tool};
use zluda_devkit::process::Run;
use zluda_devkit::rocm::Rocm;
use zluda_devkit::rocm_algebra::Algebra;
use zluda_devkit::workspace;

use crate::cargo::{Profile, cargo};
use crate::layout::Layout;
use crate::suite::Outcome;

const PACKAGE: &str = "zluda_codegen";
/// The generator found nothing stale, but has other headers than some file was made from.
const SKIPPED: i32 = 77;

pub fn generate() -> Result<()> {
    build()?;
    generator()?.run()
}

pub fn check() -> Result<Outcome> {
    build()?;
    check_with_built_generator()
}

pub fn check_with_built_generator() -> Result<Outcome> {
    let output = generator()?.arg("--check").output()?;
    match output.status.code() {
        Some(0) => Ok(().into()),
        Some(SKIPPED) => Ok(Outcome::Skipped(String::from_utf8(output.stdout)?.trim().into())),
        _ => bail!("{}", String::from_utf8_lossy(&output.stderr)),
    }
}

fn build() -> Result<()> {
    cargo("build").args([Profile::Release.option(), "--package", PACKAGE]).run()
}

/// How the headers of `rocm` differ from the bindings: a line for each item.
pub fn drift(rocm: &Rocm, math: &[PathBuf]) -> Result<String> {
    build()?;
    let mut generator = bare_generator()?;
    generator.args(["--drift", "--rocm"]).arg(rocm.prefix.join("include"));
    for folder in math {
        generator.arg("--rocm-math").arg(folder.join("include"));
    }
    generator.read()
}

fn bare_generator() -> Result<Command> {
    host::require(&[Tool::Llvm, Tool::Clang])?;
    let llvm = host::llvm()?;
    let libraries = ["lib64", "lib"].map(|name| llvm.join(name));
    let folder = Layout::read()?.target.join(Profile::Release.folder());
    let mut generator = host::command(folder.join(PACKAGE));
    generator.current_dir(workspace());
    generator.envs(libraries.iter().find(|path| path.exists()).map(|path| ("LIBCLANG_PATH", path)));
    Ok(generator)
}

fn generator() -> Result<Command> {
    let (mut generator, rocm) = (bare_generator()?, Rocm::get()?);
    generator.arg("--rocm").arg(rocm.prefix.join("include"));
    generator.arg("--rocm-math").arg(rocm.math()?.join("include"));
    generator.arg("--rocm-math").arg(Algebra::headers()?);
    generator.arg("--cuda").arg(Toolkit::Cuda13.prefix()?.join("include"));
    for toolkit in [Toolkit::Cuda13, Toolkit::Cuda12_9] {
        generator.arg("--cuda-math").arg(toolkit.math()?);
    }
    Ok(generator)
}
