//! Generates the bindings under `ext/` from C headers. Run it as `cargo xtask codegen [--check]`.

mod bindings;
mod by_name;
mod coverage;
mod cuda;
mod cuda_math;
mod cudnn;
mod drift;
mod exports;
mod hip;
mod hsa;
mod nccl;
mod nvml;
mod output;
mod rocm_math;

use anyhow::{Context, Result, bail, ensure};
use output::{Freshness, Generated};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const USAGE: &str = "usage: zluda_codegen [--check] --rocm INCLUDE_DIR (--rocm-math INCLUDE_DIR)... \
                     --cuda INCLUDE_DIR --cuda-math NEWEST_PREFIX [--cuda-math OLDER_PREFIX]... \
                     --cudnn INCLUDE_DIR\n       \
                     zluda_codegen --drift --rocm INCLUDE_DIR (--rocm-math INCLUDE_DIR)... \
                     (--older INCLUDE_DIR)...";

/// The exit status of a check that found nothing stale but could not judge every file.
const SKIPPED: u8 = 77;

struct Options {
    check: bool,
    drift: bool,
    folders: Vec<(String, PathBuf)>,
}

impl Options {
    fn parse() -> Result<Self> {
        let mut options = Self { check: false, drift: false, folders: Vec::new() };
        let mut args = std::env::args_os().skip(1);
        while let Some(arg) = args.next() {
            match arg.to_string_lossy().as_ref() {
                "--check" => options.check = true,
                "--drift" => options.drift = true,
                name @ ("--rocm" | "--rocm-math" | "--cuda" | "--cuda-math" | "--cudnn"
                | "--older") => {
                    let folder = args.next().with_context(|| format!("{name} needs a folder"))?;
                    options.folders.push((name.into(), std::path::absolute(folder)?));
                }
                name => bail!("unknown argument {name}\n{USAGE}"),
            }
        }
        Ok(options)
    }

    /// The folders given with `option`: at least one.
    fn folders(&self, option: &str) -> Result<Vec<&Path>> {
        let given = self.folders.iter().filter(|(name, _)| name == option);
        let folders: Vec<_> = given.map(|(_, folder)| folder.as_path()).collect();
        ensure!(!folders.is_empty(), "{option} is missing\n{USAGE}");
        Ok(folders)
    }
}

fn generate(options: &Options) -> Result<Vec<Generated>> {
    let (rocm, cuda) = (options.folders("--rocm")?[0], options.folders("--cuda")?[0]);
    let mut files = hip::generate(rocm)?;
    files.extend(hsa::generate(rocm)?);
    files.extend(rocm_math::generate(&options.folders("--rocm-math")?, rocm)?);
    files.extend(nccl::generate(&options.folders("--rocm-math")?, rocm)?);
    files.extend(cuda::generate(cuda)?);
    files.extend(nvml::generate(cuda)?);
    files.extend(cuda_math::generate(&options.folders("--cuda-math")?, cuda)?);
    files.extend(cudnn::generate(options.folders("--cudnn")?[0], cuda)?);
    files.push(coverage::generate(&files)?);
    Ok(files)
}

/// Prints how a newer ROCm differs from the bindings and from the `--older` headers. The last line
/// is the number of functions that are found by name.
fn print_drift(options: &Options) -> Result<()> {
    let (rocm, math) = (options.folders("--rocm")?[0], options.folders("--rocm-math")?);
    let mut files = hip::generate(rocm)?;
    files.extend(hsa::generate(rocm)?);
    files.extend(rocm_math::generate(&math, rocm)?);
    let newer = [&[rocm], &math[..]].concat();
    let (mut lines, by_name) = by_name::differences([&options.folders("--older")?, &newer])?;
    for file in &files {
        lines.extend(drift::differences(file)?);
    }
    lines.iter().for_each(|line| println!("{line}"));
    println!("{by_name}");
    Ok(())
}

fn main() -> Result<ExitCode> {
    let options = Options::parse()?;
    if options.drift {
        return print_drift(&options).map(|()| ExitCode::SUCCESS);
    }
    let files = generate(&options)?;
    if !options.check {
        files.iter().try_for_each(Generated::write)?;
        return Ok(ExitCode::SUCCESS);
    }

    let (mut stale, mut skipped) = (false, false);
    for file in &files {
        match file.freshness() {
            Freshness::Fresh => {}
            Freshness::Stale => {
                stale = true;
                eprintln!("{} is out of date: run `cargo xtask codegen`", file.path);
            }
            Freshness::OtherHeaders { recorded, present } => {
                skipped = true;
                println!("skipped {}: it is from {recorded}, and these are {present}", file.path);
            }
        }
    }
    Ok(match (stale, skipped) {
        (true, _) => ExitCode::FAILURE,
        (false, true) => ExitCode::from(SKIPPED),
        (false, false) => ExitCode::SUCCESS,
    })
}
