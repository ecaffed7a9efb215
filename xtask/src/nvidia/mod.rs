//! `cargo xtask nvidia`: has NVIDIA's own driver and libraries judge our tests. See `docs/nvidia.md`.

mod cases;
mod machine;
mod record;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use zluda_devkit::llvm::Llvm;
use zluda_devkit::process::Run;
use zluda_devkit::workspace;

use crate::cargo::cargo_with;
use crate::report::Report;
use machine::Machine;

const PROGRAMS: [&str; 5] =
    ["xtask", "zluda_tests", "ptx-conformance", "cuda-differential", "cuda-synchronisation"];
const COMMIT_FILE: &str = "commit";

pub fn run(arguments: &[&str]) -> Result<()> {
    match arguments {
        ["--pack"] => pack().map(|folder| println!("{}", folder.display())),
        [] | [_] => {
            let here = env::current_exe()?.with_file_name("");
            let runners = if here.join(COMMIT_FILE).exists() { here } else { pack()? };
            judge(&runners, arguments.first().copied())
        }
        _ => bail!("`nvidia` takes --pack, or the start of some cases' names"),
    }
}

/// Gathers the programs that run the cases, so that the machine with the card needs no Rust.
fn pack() -> Result<PathBuf> {
    let folder = workspace().join("target/nvidia");
    fs::create_dir_all(&folder)?;
    let mut build = cargo_with(Llvm::chosen()?, "build")?;
    build.args(["--release", "--workspace", "--lib", "--bins", "--tests", "--message-format=json"]);
    for line in build.read()?.lines() {
        let message: serde_json::Value = serde_json::from_str(line)?;
        let name = message["target"]["name"].as_str().unwrap_or_default();
        let is_test = message["profile"]["test"] == true;
        if let Some(file) = message["executable"].as_str()
            && PROGRAMS.contains(&name)
            && is_test == (name == "zluda_tests")
        {
            Command::new("strip").arg("-o").arg(folder.join(name)).arg(file).run()?;
        }
    }
    let mut describe = Command::new("git");
    describe.current_dir(workspace()).args(["describe", "--always", "--dirty= with changes"]);
    fs::write(folder.join(COMMIT_FILE), describe.read()?.trim())?;
    Ok(folder)
}

fn judge(runners: &Path, filter: Option<&str>) -> Result<()> {
    let checkout = workspace().display();
    ensure!(workspace().exists(), "the tests read their sources from {checkout}: make that a link");
    let machine = Machine::find()?;
    let mut cases = cases::all(runners, &machine)?;
    cases.retain(|case| case.name.starts_with(filter.unwrap_or_default()));
    ensure!(!cases.is_empty(), "no case was selected");
    let (waiting, whole) = (Mutex::new(cases.into_iter()), Mutex::new(Report::default()));
    let next = || waiting.lock().ok()?.next();
    let cores = std::thread::available_parallelism()?.get();
    std::thread::scope(|scope| {
        for _ in 0..cores {
            scope.spawn(|| {
                let mut report = Report::default();
                while let Some(case) = next() {
                    report.step(&case.name.clone(), || case.run());
                }
                whole.lock().expect("appending does not panic").steps.append(&mut report.steps);
            });
        }
    });
    let mut report = whole.into_inner().ok().context("a case panicked")?;
    report.steps.sort_by(|a, b| a.name.cmp(&b.name));
    let commit = fs::read_to_string(runners.join(COMMIT_FILE))?;
    record::update(&report, &machine.describe()?, &commit, filter.unwrap_or_default())?;
    report.finish()
}
