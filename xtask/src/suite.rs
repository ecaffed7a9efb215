//! The runner of `accept` and `bench`, and the record of how each step ended.

use std::fmt;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};
use zluda_devkit::build::{Build, Gpu, OVERRIDE_VARIABLE};
use zluda_devkit::process::Run;
use zluda_devkit::sandbox::Sandbox;
use zluda_devkit::status;

use crate::cargo::cargo;
use crate::layout;

pub struct Suite {
    pub name: &'static str,
    pub about: &'static str,
    pub run: fn(&mut Context) -> Result<()>,
}

/// Lists modules, each of which has `ABOUT` and `run`, as `SUITES`.
macro_rules! suites {
    ($($name:ident),* $(,)?) => {
        pub const SUITES: &[crate::suite::Suite] = &[$(crate::suite::Suite {
            name: stringify!($name),
            about: $name::ABOUT,
            run: $name::run,
        }),*];
    };
}
pub(crate) use suites;

/// How a step that did not fail ended. Each kind holds a remark, such as a figure or the reason.
pub enum Outcome {
    Passed(String),
    Skipped(String),
}

impl From<()> for Outcome {
    fn from((): ()) -> Self {
        Self::Passed(String::new())
    }
}

impl From<String> for Outcome {
    fn from(remark: String) -> Self {
        Self::Passed(remark)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Passed(remark) if remark.is_empty() => write!(f, "passed"),
            Self::Passed(remark) => write!(f, "passed: {remark}"),
            Self::Skipped(reason) => write!(f, "SKIPPED: {reason}"),
        }
    }
}

/// Runs steps, going on after one fails, and lists them all at the end.
#[derive(Default)]
pub struct Report {
    steps: Vec<(String, Duration, Option<Outcome>)>,
}

impl Report {
    pub fn step<T: Into<Outcome>>(&mut self, name: &str, step: impl FnOnce() -> Result<T>) {
        status("Running", name);
        let start = Instant::now();
        let outcome = step().map(Into::into);
        match &outcome {
            Ok(outcome) => status("Finished", format_args!("{name}, {outcome}")),
            Err(error) => status("FAILED", format_args!("{name}: {error:#}")),
        }
        self.steps.push((name.to_owned(), start.elapsed(), outcome.ok()));
    }

    pub fn finish(self) -> Result<()> {
        let width = self.steps.iter().map(|(name, ..)| name.len()).max().unwrap_or(0);
        println!();
        for (name, time, outcome) in &self.steps {
            let outcome = outcome.as_ref().map_or("FAILED".into(), Outcome::to_string);
            println!("{name:width$}  {:7.1} s  {outcome}", time.as_secs_f64());
        }
        let failures = self.steps.iter().filter(|(.., outcome)| outcome.is_none()).count();
        ensure!(failures == 0, "{failures} of {} failed", self.steps.len());
        Ok(())
    }
}

/// What a suite works with.
pub struct Context {
    pub build: Build,
    pub gpu: Gpu,
    suite: &'static str,
    only_case: Option<String>,
    report: Report,
}

impl Context {
    /// Runs one case, unless the user asked for another. The suite goes on if it fails.
    ///
    /// The case returns `()`, a remark for the report, or an [`Outcome`].
    pub fn case<T: Into<Outcome>>(&mut self, name: &str, case: impl FnOnce(&Sandbox) -> Result<T>) {
        if self.only_case.as_ref().is_none_or(|only| only == name) {
            let name = format!("{}/{name}", self.suite);
            self.report.step(&name, || case(&Sandbox::new(&self.build, &self.gpu)?));
        }
    }

    /// Runs, as one case, the tests in this module of `tests/`, with the `#[ignore]`d ones.
    pub fn tests(&mut self, module: &str) {
        self.case(module, |sandbox| tests_in(module, sandbox).run());
    }
}

/// The command that runs the tests in this module of `tests/`, with the `#[ignore]`d ones.
pub fn tests_in(module: &str, sandbox: &Sandbox) -> Command {
    let mut test = cargo("test");
    test.env(OVERRIDE_VARIABLE, &sandbox.build.folder);
    test.args(["--release", "--package", "zluda_tests", "--lib", "--", "--include-ignored"]);
    test.arg(format!("{module}::"));
    test
}

/// `arguments` name a suite, or one of its cases as `suite/case`. Without any, all suites run.
pub fn run(suites: &[Suite], arguments: &[&str]) -> Result<()> {
    let list = || suites.iter().map(|suite| format!("  {:12} {}\n", suite.name, suite.about));
    let (chosen, only_case) = match arguments {
        [] => (suites.iter().collect(), None),
        ["--list"] => {
            list().for_each(|line| print!("{line}"));
            return Ok(());
        }
        [name] => {
            let (name, case) = name.split_once('/').map_or((*name, None), |(a, b)| (a, Some(b)));
            let suite = suites.iter().find(|suite| suite.name == name).with_context(|| {
                format!("there is no suite {name}; these exist:\n{}", list().collect::<String>())
            })?;
            (vec![suite], case.map(str::to_owned))
        }
        _ => bail!("give one name, or none for all"),
    };

    let (build, gpu) = (layout::release()?, Gpu::best());
    match &gpu {
        Gpu::Software(targets) => status("Using", format_args!("the software GPU ({targets})")),
        Gpu::Real => status("Using", "this machine's GPU"),
    }
    let mut context = Context { build, gpu, suite: "", only_case, report: Report::default() };
    for suite in chosen {
        context.suite = suite.name;
        if let Err(error) = (suite.run)(&mut context) {
            context.report.step(suite.name, || Err::<(), _>(error));
        }
    }
    ensure!(!context.report.steps.is_empty(), "no case has that name");
    context.report.finish()
}
