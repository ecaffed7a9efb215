//! The cases that share one run of nvcc, and their trial on the software GPUs.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use clap::ValueEnum;
use zluda_campaign::source::{self, Complaint};
use zluda_campaign::worker::last_words;
use zluda_devkit::build::{Build, Gpu};
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::process::Run;
use zluda_devkit::sandbox::Sandbox;

use crate::case::{Case, Launch};
use crate::cuda;
use crate::worker::{Event, Job};

/// The one setting that reaches the worker, to show what a step of the compiler is needed for.
const SKIP_STEPS: &str = "ZLUDA_SKIP_STEPS";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Producer {
    #[value(name = "nvcc13-O3")]
    Nvcc13,
    #[value(name = "nvcc12-G")]
    Nvcc12Debug,
    #[value(name = "nvcc12-O3")]
    Nvcc12,
    #[value(name = "nvcc13-G")]
    Nvcc13Debug,
}

/// A fault to put in every kernel, to test the tester itself.
#[derive(Clone, Copy, ValueEnum)]
pub enum Plant {
    /// Each thread's value gets an error as it starts.
    WrongValue,
    /// Each thread waits for a store that never comes.
    Hang,
}

impl Plant {
    pub fn apply(self, case: &mut Case) {
        let fault = match self {
            Self::WrongValue => "x += 1 << 20;",
            Self::Hang => "while (*(volatile char *)(global + 3) == 0) __nanosleep(1000);",
        };
        case.kernel = case.kernel.replacen("peers = 0;", &format!("peers = 0; {fault}"), 1);
    }
}

impl Producer {
    pub fn name(self) -> String {
        self.to_possible_value().expect("none is skipped").get_name().to_owned()
    }

    pub fn options(self) -> [&'static str; 3] {
        let level = if let Self::Nvcc12 | Self::Nvcc13 = self { "-O3" } else { "-G" };
        [level, "-std=c++17", "-arch=compute_80"]
    }

    /// Writes the source beside `ptx`.
    pub fn compile(self, cases: &[Case], ptx: &Path) -> Result<Result<(), Complaint>> {
        let toolkit = match self {
            Self::Nvcc12 | Self::Nvcc12Debug => Toolkit::Cuda12_9,
            Self::Nvcc13 | Self::Nvcc13Debug => Toolkit::Cuda13,
        };
        let text = cuda::module(&cases.iter().map(|case| &*case.kernel).collect::<String>());
        let mut nvcc = source::nvcc(toolkit)?;
        limit_cpu_time(&mut nvcc, 10 + cases.len() as u64 / 5);
        source::compile(nvcc.args(self.options()), &text, "cu", ptx)
    }
}

/// nvcc's optimiser never finishes a few programs. Unlike killing nvcc, this also ends its children.
fn limit_cpu_time(command: &mut Command, seconds: u64) {
    let limit = libc::rlimit { rlim_cur: seconds, rlim_max: seconds };
    // SAFETY: `setrlimit` may be called between a fork and an exec, and the pointer is valid.
    unsafe {
        command.pre_exec(move || match libc::setrlimit(libc::RLIMIT_CPU, &raw const limit) {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        })
    };
}

/// Where zluda runs.
pub struct Machine<'a> {
    pub build: &'a Build,
    pub target: &'a str,
    pub patience: Duration,
}

impl Machine<'_> {
    /// Tells `judged` how each case failed, if it did. Starts another worker whenever one ends early.
    pub fn run(
        &self,
        ptx: &Path,
        mut cases: &[&Case],
        mut judged: impl FnMut(&Case, Option<String>) -> Result<()>,
    ) -> Result<()> {
        let sandbox = Sandbox::checking(self.build, &Gpu::Software(self.target.into()))?;
        while !cases.is_empty() {
            let launches = cases.iter().map(|case| case.launch.clone()).collect();
            let driver = self.build.file("libcuda.so.1")?;
            let job = Job { driver, ptx: ptx.into(), launches, patience: self.patience };
            // This leads to the same program even if it has been built again since it started.
            let mut worker = sandbox.command("/proc/self/exe");
            worker.arg("--worker").arg(sandbox.write("job.json", serde_json::to_vec(&job)?)?);
            worker.envs(std::env::var_os(SKIP_STEPS).map(|steps| (SKIP_STEPS, steps)));
            // No kernel comes twice.
            let finished = worker.env("CUDA_CACHE_DISABLE", "1").finish_within(Duration::MAX)?;
            let mut unfinished = None;
            for line in finished.stdout.lines() {
                unfinished = match serde_json::from_str(line)? {
                    Event::Compiling => Some("not compiled"),
                    Event::Running => Some("stopped"),
                    Event::Output(output) => {
                        judged(cases[0], difference(&cases[0].launch, &output))?;
                        cases = &cases[1..];
                        None
                    }
                };
            }
            if let Some(symptom) = unfinished {
                judged(cases[0], Some(format!("{symptom}: {}", last_words(&finished.stderr))))?;
                cases = &cases[1..];
            } else if !finished.status.success() {
                bail!("the worker failed outside any kernel: {finished}");
            }
        }
        Ok(())
    }
}

fn difference(launch: &Launch, output: &[u32]) -> Option<String> {
    let wrong: Vec<_> = (0..output.len()).filter(|&at| output[at] != launch.expected[at]).collect();
    let (&first, count) = (wrong.first()?, wrong.len());
    let what = if first < launch.grid.threads() as usize { "a thread's value" } else { "a total" };
    let (expected, got) = (launch.expected[first], output[first]);
    Some(format!("wrong in {count} words: out[{first}], {what}, is {got:#x} and not {expected:#x}"))
}

/// Writes a failure as a program of its own, and the PTX of its kernel.
pub fn write_failure(
    case: &Case,
    producer: Producer,
    target: &str,
    summary: &str,
    stem: &Path,
) -> Result<()> {
    let (ptx, source) = (stem.with_extension("ptx"), stem.with_extension("cu"));
    producer.compile(std::slice::from_ref(case), &ptx)?.map_err(|Complaint(why)| anyhow!(why))?;
    fs::remove_file(ptx.with_added_extension("cu"))?;
    let (options, file) =
        (producer.options().join(" "), source.file_name().unwrap_or_default().display());
    let usage = format!(
        "nvcc {options} {file} && ZLUDA_SIM={target} ZLUDA_SIM_CHECK=1 zluda run -- ./a.out"
    );
    Ok(fs::write(&source, format!("// {summary}\n// {usage}\n{}", case.standalone()))?)
}
