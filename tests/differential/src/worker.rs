//! The process that runs kernels, and that a fault or a hang may end.
//!
//! Before each step that can end it, it prints what the verdict would then be.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use libloading::Library;
use serde::{Deserialize, Serialize};
use zluda_campaign::driver::{Driver, Module};
use zluda_campaign::worker::Watchdog;

use crate::interface::Interface;
use crate::rounds::{CpuKernel, Rounds};
use crate::subject::{Symptom, Verdict};

/// A compiled kernel.
#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    pub name: String,
    pub interface: Interface,
    pub ptx: PathBuf,
    pub cpu_library: PathBuf,
    /// What runs in the GPU's place.
    pub stand_in: Option<StandIn>,
}

/// A kernel's LLVM IR as a library for the CPU, with `include/shims.c`.
#[derive(Clone, Serialize, Deserialize)]
pub struct StandIn {
    pub library: PathBuf,
    /// The module's variables, whose addresses go in the library's `slot0`, `slot1` and so on.
    pub variables: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub driver: PathBuf,
    pub tasks: Vec<Task>,
    pub stops_at_failure: bool,
    /// How long one step may take.
    pub patience: Duration,
}

/// A line of the worker's output.
#[derive(Serialize, Deserialize)]
pub enum Event {
    /// The verdict on the current task's cases, should the worker end now.
    Pending(Verdict),
    Done(Vec<Verdict>),
}

struct Worker {
    driver: Driver,
    module: Option<(PathBuf, Module)>,
    watchdog: Watchdog,
}

pub fn run(job: &Path) -> Result<()> {
    let job: Job = serde_json::from_slice(&std::fs::read(job)?)?;
    let driver = Driver::open(&job.driver)?;
    let mut worker = Worker { driver, module: None, watchdog: Watchdog::start(job.patience) };
    for task in &job.tasks {
        let verdicts = worker.judge(task)?;
        let failed = verdicts.iter().any(|verdict| verdict.failure().is_some());
        worker.tell(&Event::Done(verdicts))?;
        if failed && job.stops_at_failure {
            break;
        }
    }
    Ok(())
}

/// Loads a library for as long as the process lives.
fn library(path: &Path) -> Result<&'static Library> {
    // SAFETY: we built it, and it runs nothing as it loads.
    Ok(Box::leak(Box::new(unsafe { Library::new(path)? })))
}

impl Worker {
    fn tell(&self, event: &Event) -> Result<()> {
        println!("{}", serde_json::to_string(event)?);
        self.watchdog.step()
    }

    fn risk(&self, rounds: &Rounds, symptom: fn(String) -> Symptom, round: usize) -> Result<()> {
        let failure = rounds.failure(symptom(String::new()), 0, round, 0);
        self.tell(&Event::Pending(Verdict::Failed(failure)))
    }

    fn judge(&mut self, task: &Task) -> Result<Vec<Verdict>> {
        self.tell(&Event::Pending(Verdict::Undefined))?;
        // SAFETY: the function and the interface come from the same kernel.
        let rounds = unsafe {
            Rounds::compute(
                &task.interface,
                *library(&task.cpu_library)?.get::<CpuKernel>(&*task.name)?,
            )
        };
        let mut output = rounds.blank_output();
        if rounds.has_results() {
            self.risk(&rounds, Symptom::Refused, 0)?;
            let module = match &self.module {
                Some((path, module)) if *path == task.ptx => *module,
                _ => self.module.insert((task.ptx.clone(), self.driver.load(&task.ptx)?)).1,
            };
            match &task.stand_in {
                None => self.run_on_gpu(module, &task.name, &rounds, &mut output)?,
                Some(stand_in) => self.run_on_cpu(module, stand_in, &rounds, &mut output)?,
            }
        }
        Ok(rounds.verdicts(&output))
    }

    fn run_on_gpu(
        &self,
        module: Module,
        name: &str,
        rounds: &Rounds,
        output: &mut [u8],
    ) -> Result<()> {
        let (driver, interface) = (&self.driver, rounds.interface);
        let function = driver.function(module, name)?;
        let buffers = [driver.upload(&rounds.input)?, driver.upload(output)?];
        for round in 0..interface.rounds {
            // To know the round of a fault takes a wait after each. Other cases are run again.
            if round == 0 || interface.cases.len() == 1 {
                driver.wait()?;
                self.risk(rounds, Symptom::Stopped, round)?;
            }
            let parameters = rounds.parameters(round, buffers[0], buffers[1]);
            let values: Vec<_> = parameters.into_iter().map(|(_, value)| value).collect();
            // SAFETY: the parameters and the kernel come from the same interface.
            unsafe { driver.launch(function, 1, [interface.lanes as u32, 1, 1], &values)? };
        }
        driver.wait()?;
        driver.download(buffers[1], output)?;
        buffers.into_iter().try_for_each(|buffer| driver.free(buffer))
    }

    fn run_on_cpu(
        &self,
        module: Module,
        stand_in: &StandIn,
        rounds: &Rounds,
        output: &mut [u8],
    ) -> Result<()> {
        let library = library(&stand_in.library)?;
        for (index, name) in stand_in.variables.iter().enumerate() {
            // The software GPU's memory is the host's, so the CPU can use the module's variables.
            let address = self.driver.variable(module, name)?;
            // SAFETY: each slot is a writable `i64`.
            unsafe { **library.get::<*mut u64>(&*format!("slot{index}"))? = address };
        }
        let [input, output] =
            [rounds.input.as_ptr(), output.as_mut_ptr()].map(|it| it.expose_provenance());
        for round in 0..rounds.interface.rounds {
            self.risk(rounds, Symptom::Stopped, round)?;
            let mut packed = Vec::new();
            for (ty, value) in rounds.parameters(round, input as u64, output as u64) {
                packed.resize(packed.len().next_multiple_of(ty.bytes()), 0);
                packed.extend(&value.to_le_bytes()[..ty.bytes()]);
            }
            // SAFETY: this is its type in shims.c, and the parameters lead to the two buffers.
            unsafe {
                let run_warp = library.get::<unsafe extern "C" fn(*const u8, u32)>("run_warp")?;
                run_warp(packed.as_ptr(), rounds.interface.lanes as u32);
            }
        }
        Ok(())
    }
}
