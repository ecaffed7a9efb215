//! Compiles subjects, and has a worker run them on one build and one software GPU.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use tempfile::TempDir;
use zluda_campaign::worker::last_words;
use zluda_devkit::build::{Build, Gpu};
use zluda_devkit::process::Run;
use zluda_devkit::sandbox::Sandbox;

use crate::producer::{self, Complaint, Language, Producer};
use crate::subject::{Failure, Subject, Symptom, Verdict};
use crate::worker::{Event, Job, Task};

/// Where zluda runs.
#[derive(Clone)]
pub struct Machine {
    pub build: Build,
    pub target: String,
    /// The compiler's steps to leave out, as `ZLUDA_SKIP_STEPS` takes them.
    pub skipped_steps: Option<String>,
    pub patience: Duration,
    pub plant: Option<Plant>,
}

/// Where to turn each exclusive or into an inclusive one, to test the judge itself.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Plant {
    /// In the PTX that everything gets.
    Ptx,
    /// Only in the PTX from which machine code is made.
    MachineCode,
}

/// Subjects whose files are ready to run.
pub struct Compiled {
    pub folder: TempDir,
    pub tasks: Vec<Result<Task, Complaint>>,
    pub producer_time: Duration,
    pub cpu_compiler_time: Duration,
}

impl Compiled {
    /// With `checked`, undefined behaviour stops the CPU.
    pub fn new(subjects: &[Subject], producer: Producer, checked: bool) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("differential-").tempdir()?;
        let (producer_time, cpu_compiler_time) = Default::default();
        let mut compiled = Self { folder, tasks: Vec::new(), producer_time, cpu_compiler_time };
        let are_generated = |a: &Subject, b: &Subject| {
            matches!((a, b), (Subject::Generated(_), Subject::Generated(_)))
        };
        for file in subjects.chunk_by(are_generated) {
            compiled.add(file, producer, checked)?;
        }
        Ok(compiled)
    }

    /// Compiles subjects as one file, or each half of them if a compiler fails.
    fn add(&mut self, subjects: &[Subject], producer: Producer, checked: bool) -> Result<()> {
        let (mut language, mut device, mut cpu) = (Language::Cuda, String::new(), String::new());
        let name = |index: usize| format!("k{index}");
        for (index, subject) in subjects.iter().enumerate() {
            match subject {
                Subject::Generated(kernel) => {
                    device += &kernel.device_source(&name(index));
                    cpu += &kernel.cpu_source(&name(index));
                }
                Subject::Csmith(program) => {
                    (language, device, cpu) =
                        (Language::Csmith, program.text.clone(), program.text.clone());
                }
            }
        }
        let stem = self.folder.path().join(self.tasks.len().to_string());
        let (ptx, cpu_library) = (stem.with_extension("ptx"), stem.with_extension("so"));
        let start = Instant::now();
        let mut outcome = producer.compile(language, &device, &ptx)?;
        let middle = Instant::now();
        if outcome.is_ok() {
            outcome = producer::compile_for_cpu(language, &cpu, checked, &cpu_library)?;
        }
        self.producer_time += middle - start;
        self.cpu_compiler_time += middle.elapsed();
        match outcome {
            Ok(()) => self.tasks.extend(subjects.iter().enumerate().map(|(index, subject)| {
                let (ptx, cpu_library) = (ptx.clone(), cpu_library.clone());
                Ok(Task {
                    name: name(index),
                    interface: subject.interface(),
                    ptx,
                    cpu_library,
                    stand_in: None,
                })
            })),
            Err(complaint) if subjects.len() == 1 => self.tasks.push(Err(complaint)),
            Err(_) => {
                for half in subjects.chunks(subjects.len().div_ceil(2)) {
                    self.add(half, producer, checked)?;
                }
            }
        }
        Ok(())
    }
}

impl Machine {
    pub fn sandbox(&self) -> Result<Sandbox> {
        Sandbox::checking(&self.build, &Gpu::Software(self.target.clone()))
    }

    pub fn command(&self, sandbox: &Sandbox, program: &Path) -> Command {
        let mut command = sandbox.command(program);
        // No kernel comes twice.
        command.env("CUDA_CACHE_DISABLE", "1");
        command.envs(self.skipped_steps.iter().map(|steps| ("ZLUDA_SKIP_STEPS", steps)));
        command
    }

    /// The PTX to use for machine code, or else for LLVM IR.
    pub fn planted(&self, ptx: &Path, is_for_machine_code: bool) -> Result<PathBuf> {
        if self.plant.is_none_or(|plant| plant == Plant::MachineCode && !is_for_machine_code) {
            return Ok(ptx.into());
        }
        let planted = ptx.with_extension("planted.ptx");
        fs::write(&planted, fs::read_to_string(ptx)?.replace("xor.b", "or.b"))?;
        Ok(planted)
    }

    /// The verdicts on each subject's cases.
    pub fn run(&self, subjects: &[Subject], compiled: &Compiled) -> Result<Vec<Vec<Verdict>>> {
        let tasks: Vec<_> = compiled.tasks.iter().flatten().cloned().collect();
        let mut verdicts = self.run_tasks(&tasks, false)?.into_iter();
        let of_subject = |(subject, task): (&Subject, &Result<Task, Complaint>)| match task {
            Ok(_) => verdicts.next().context("a task has no verdict"),
            Err(Complaint(message)) => {
                Ok(vec![Verdict::NotCompiled(message.clone()); subject.cases()])
            }
        };
        subjects.iter().zip(&compiled.tasks).map(of_subject).collect()
    }

    /// The first subject that fails, with its index.
    pub fn first_failure(
        &self,
        subjects: &[Subject],
        producer: Producer,
    ) -> Result<Option<(usize, Failure)>> {
        let compiled = Compiled::new(subjects, producer, true)?;
        let tasks = compiled.tasks.iter().enumerate();
        let (indices, tasks): (Vec<_>, Vec<_>) =
            tasks.filter_map(|(index, task)| Some((index, task.as_ref().ok()?.clone()))).unzip();
        let failure = |(index, verdicts): (usize, Vec<Verdict>)| {
            Some((index, verdicts.iter().find_map(Verdict::failure)?.clone()))
        };
        Ok(indices.into_iter().zip(self.run_tasks(&tasks, true)?).find_map(failure))
    }

    /// Starts another worker whenever one ends early.
    pub fn run_tasks(&self, tasks: &[Task], stops_at_failure: bool) -> Result<Vec<Vec<Verdict>>> {
        let sandbox = self.sandbox()?;
        let mut results: Vec<Vec<Verdict>> = Vec::new();
        while results.len() < tasks.len() {
            let mut rest = tasks[results.len()..].to_vec();
            for task in &mut rest {
                task.ptx = self.planted(&task.ptx, true)?;
            }
            let (driver, patience) = (self.build.file("libcuda.so.1")?, self.patience);
            let job = Job { driver, tasks: rest, stops_at_failure, patience };
            // This leads to the same program even if it has been built again since it started.
            let mut worker = self.command(&sandbox, Path::new("/proc/self/exe"));
            worker.arg("--worker").arg(sandbox.write("job.json", serde_json::to_vec(&job)?)?);
            let finished = worker.finish_within(Duration::from_secs(24 * 3600))?;
            let mut pending = None;
            for line in finished.stdout.lines() {
                match serde_json::from_str(line)? {
                    Event::Pending(verdict) => pending = Some(verdict),
                    Event::Done(verdicts) => {
                        results.push(verdicts);
                        pending = None;
                    }
                }
            }
            match pending {
                Some(verdict) => {
                    let cases = tasks[results.len()].interface.cases.len();
                    results.push(vec![explained(verdict, &finished.stderr); cases]);
                }
                None if finished.status.success() => break,
                None => bail!("the worker failed outside any kernel: {finished}"),
            }
            if stops_at_failure && results.iter().flatten().any(|it| it.failure().is_some()) {
                break;
            }
        }
        Ok(results)
    }
}

fn explained(mut verdict: Verdict, stderr: &str) -> Verdict {
    if let Verdict::Failed(Failure {
        symptom: Symptom::Refused(message) | Symptom::Stopped(message),
        ..
    }) = &mut verdict
    {
        *message = last_words(stderr);
    }
    verdict
}
