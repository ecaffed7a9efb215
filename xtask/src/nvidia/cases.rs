//! What runs on NVIDIA's card.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use zluda_devkit::nvidia::ONLY_OURS;
use zluda_devkit::process::Run;
use zluda_devkit::workspace;

use super::machine::Machine;
use crate::report::Outcome;

/// The modules of `tests/` that are about CUDA's behaviour, and not about zluda's own parts.
const MODULES: &str = "blas blaslt dnn driver faults fft math_library matrices nccl nested \
    printf rand recursion solver sparse streams warps";

const TIME_LIMIT: Duration = Duration::from_secs(120);

pub struct Case {
    pub name: String,
    command: Command,
}

impl Case {
    pub fn run(mut self) -> Result<Outcome> {
        let finished = self.command.finish_within(TIME_LIMIT)?;
        if [&finished.stdout, &finished.stderr].iter().any(|text| text.contains(ONLY_OURS)) {
            return Ok(Outcome::Skipped(ONLY_OURS.into()));
        }
        let stdout = finished.success()?.stdout;
        let is_tally = |line: &&str| line.contains(" failed") && !line.starts_with("test result");
        let tally = stdout.lines().filter(is_tally);
        Ok(Vec::from_iter(tally).join("; ").into())
    }
}

/// The longest come first.
pub fn all(runners: &Path, machine: &Machine) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    let mut add = |name: String, program: &str, arguments: &str| {
        let arguments = Vec::from_iter(arguments.split_whitespace());
        cases.push(Case { name, command: machine.command(&runners.join(program), &arguments) });
    };
    let nvcc = "--producers nvcc13-O3,nvcc13-G --jobs 3 --hang-limit 30";
    add("synchronisation".into(), "cuda-synchronisation", &format!("--programs 300 {nvcc}"));
    let counts = "--expressions 10000 --programs 200 --reduce 0";
    add("differential".into(), "cuda-differential", &format!("{counts} {nvcc}"));

    let mut query = Command::new("nvidia-smi");
    query.args(["--id=0", "--query-gpu=compute_cap", "--format=csv,noheader"]);
    let sm = query.read()?.replace('.', "");
    let common = format!("--driver {} --max-sm {sm}", machine.driver().display());
    add("conformance/flows".into(), "ptx-conformance", &format!("{common} --flows 200 flow"));
    for file in workspace().join("conformance/cases").read_dir()? {
        let file = file?.file_name().to_string_lossy().into_owned();
        if !file.ends_with(".c") && !file.ends_with(".instructions") {
            let arguments = format!("{common} --blocks 32 --flows 0 {file}");
            add(format!("conformance/{file}"), "ptx-conformance", &arguments);
        }
    }

    let list = machine.command(&runners.join("zluda_tests"), &["--list"]).read()?;
    for test in list.lines().filter_map(|line| line.strip_suffix(": test")) {
        if MODULES.split_whitespace().any(|module| test.split("::").next() == Some(module)) {
            add(test.into(), "zluda_tests", &format!("{test} --exact --include-ignored"));
        }
    }
    Ok(cases)
}
