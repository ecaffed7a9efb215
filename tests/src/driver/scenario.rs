//! Runs a test's body in a new process, by starting the test binary again for that test alone.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use zluda_devkit::build::Gpu;
use zluda_devkit::nvidia;
use zluda_devkit::process::{Finished, Run};
use zluda_devkit::sandbox::Sandbox;

use super::calls::*;
use super::support::{Status, get};
use crate::harness::{TIME_LIMIT, build};

pub const SUCCESSES_VARIABLE: &str = "ZLUDA_TEST_SUCCESSES";
/// Every scenario runs in the modes that the tests themselves were started with.
const MEMORY_VARIABLE: &str = "ZLUDA_SIM_MEMORY";
const INSIDE_VARIABLE: &str = "ZLUDA_TEST_INSIDE";
const DONE: &str = "the scenario ran to its end";

#[derive(Default)]
pub struct Scenario {
    only_ours: bool,
    gpus: Option<&'static str>,
    variables: Vec<(&'static str, &'static str)>,
    log: Vec<&'static str>,
    time_limit: Option<Duration>,
    hidden_folder: Option<PathBuf>,
}

/// The usual scenario: one device, its primary context current, and nothing in the log.
pub fn in_context(body: impl FnOnce()) {
    Scenario::default().in_context(body);
}

pub fn enter_primary_context() {
    unsafe {
        cuInit(0).ok();
        cuCtxSetCurrent(get(|out| cuDevicePrimaryCtxRetain(out, 0))).ok();
    }
}

impl Scenario {
    /// For behaviour that another driver need not share.
    pub fn ours() -> Self {
        Self { only_ours: true, ..Self::default() }
    }

    /// On these software GPUs. NVIDIA's card stands in for one, but not for several.
    pub fn on(gpus: &'static str) -> Self {
        Self { gpus: Some(gpus), only_ours: gpus.contains([',', ' ']), ..Self::default() }
    }

    /// For behaviour that is peculiar to these software GPUs.
    pub fn ours_on(gpus: &'static str) -> Self {
        Self { only_ours: true, ..Self::on(gpus) }
    }

    pub fn with(mut self, variable: &'static str, value: &'static str) -> Self {
        self.variables.push((variable, value));
        self
    }

    /// In these modes of the software GPU's memory, and no others.
    pub fn in_modes(self, modes: &'static str) -> Self {
        self.with(MEMORY_VARIABLE, modes)
    }

    /// As if this folder of ROCm's were not installed.
    pub fn without_libraries_in(self, folder: PathBuf) -> Self {
        Self { hidden_folder: Some(folder), ..self }
    }

    /// For a long test.
    pub fn within(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    /// Our log must have one line for each of these, in this order, and no other.
    pub fn logging(self, log: &[&'static str]) -> Self {
        Self { log: log.into(), ..self }
    }

    pub fn in_context(self, body: impl FnOnce()) {
        self.run(|| {
            enter_primary_context();
            body();
        });
    }

    /// The body starts before `cuInit`.
    pub fn run(self, body: impl FnOnce()) {
        if env::var_os(INSIDE_VARIABLE).is_some() {
            body();
            println!("{DONE}");
        } else if let Err(error) = self.start() {
            panic!("{error:?}");
        }
    }

    fn start(&self) -> Result<()> {
        let can_run = !(self.only_ours && nvidia::is_under_test());
        ensure!(can_run, "not run, as it {}", nvidia::ONLY_OURS);
        let thread = std::thread::current();
        let test = thread.name().expect("a test's thread bears its name");
        let gpu = self.gpus.map_or_else(Gpu::software, |gpus| Gpu::Software(gpus.into()));
        let sandbox = Sandbox::checking(&build()?, &gpu)?;
        let mut command = sandbox.with_libraries(env::current_exe()?, |folders| {
            folders.retain(|folder| Some(folder) != self.hidden_folder.as_ref());
        });
        command.args([test, "--exact", "--nocapture", "--include-ignored"]);
        for name in [SUCCESSES_VARIABLE, MEMORY_VARIABLE, nvidia::TOOLKIT_VARIABLE] {
            command.envs(env::var_os(name).map(|value| (name, value)));
        }
        command.env(INSIDE_VARIABLE, "1").envs(self.variables.iter().copied());
        let finished = command.finish_within(self.time_limit.unwrap_or(TIME_LIMIT))?;
        if nvidia::is_under_test() {
            // Such runs are rare, so all that they show is kept.
            print!("{}{}", finished.stdout, finished.stderr);
        }
        let finished = finished.success()?;
        finished.expect_stdout(DONE)?;
        if !nvidia::is_under_test() {
            self.check_log(&finished);
        }
        Ok(())
    }

    fn check_log(&self, finished: &Finished) {
        // On a busy machine any compile can be slow enough to be announced.
        let is_remark =
            |line: &&str| line.starts_with("zluda") && !line.contains("compiling kernel");
        let log: Vec<_> = finished.stderr.lines().filter(is_remark).collect();
        let matches = log.iter().zip(&self.log).all(|(line, words)| line.contains(words));
        assert!(matches && log.len() == self.log.len(), "wanted {:?}: {finished}", self.log);
    }
}
