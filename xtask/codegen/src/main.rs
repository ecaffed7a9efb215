//! Generates the bindings under `ext/` from C headers. Run it as `cargo xtask codegen [--check]`.

mod bindings;
mod coverage;
mod cuda;
mod exports;
mod hip;
mod hsa;
mod nvml;
mod output;

use anyhow::{Context, Result, bail};
use output::{Freshness, Generated};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

type Generator = fn(include: &Path) -> Result<Vec<Generated>>;

/// Each generator, under the option that names the folder of its headers.
const GENERATORS: &[(&str, Generator)] = &[
    ("--rocm", hip::generate),
    ("--rocm", hsa::generate),
    ("--cuda", cuda::generate),
    ("--cuda", nvml::generate),
    ("--cuda", coverage::generate),
];

const USAGE: &str = "usage: zluda_codegen [--check] [--rocm INCLUDE_DIR] [--cuda INCLUDE_DIR]";

/// The exit status of a check that found nothing stale but could not judge every file.
const SKIPPED: u8 = 77;

struct Options {
    check: bool,
    folders: Vec<(String, PathBuf)>,
}

fn parse_options() -> Result<Options> {
    let mut options = Options { check: false, folders: Vec::new() };
    let mut args = std::env::args_os().skip(1);
    while let Some(arg) = args.next() {
        let arg = arg.to_string_lossy().into_owned();
        if arg == "--check" {
            options.check = true;
        } else if GENERATORS.iter().any(|(option, _)| *option == arg) {
            let folder = args.next().with_context(|| format!("{arg} needs a folder\n{USAGE}"))?;
            options.folders.push((arg, std::path::absolute(folder)?));
        } else {
            bail!("unknown argument {arg}\n{USAGE}");
        }
    }
    if options.folders.is_empty() {
        bail!("no header folder given\n{USAGE}");
    }
    Ok(options)
}

fn main() -> Result<ExitCode> {
    let options = parse_options()?;
    let mut files = Vec::new();
    for (given, folder) in &options.folders {
        for (_, generate) in GENERATORS.iter().filter(|(option, _)| option == given) {
            files.extend(generate(folder)?);
        }
    }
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
