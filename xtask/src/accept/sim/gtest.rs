//! Runs AMD's test programs, which use GoogleTest, and adds up their results.

use std::fmt;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use zluda_devkit::process::Run;

/// Only there to end a hang.
pub const TIME_LIMIT: Duration = Duration::from_secs(4 * 3600);

/// The full names of a program's cases.
pub fn list(mut command: Command) -> Result<Vec<String>> {
    let listing = command.arg("--gtest_list_tests").read()?;
    let mut suite = "";
    let mut names = Vec::new();
    for line in listing.lines() {
        let word = line.split_whitespace().next().unwrap_or_default();
        if line.starts_with("  ") {
            names.push(format!("{suite}{word}"));
        } else {
            suite = word;
        }
    }
    Ok(names)
}

#[derive(Default)]
pub struct Tally {
    passed: usize,
    /// By the suite's own choice.
    skipped: usize,
    failures: Vec<String>,
}

impl Tally {
    /// Runs a program in the checking mode, which must raise no alarm.
    pub fn run(&mut self, mut command: Command) -> Result<()> {
        let finished = command.env("ZLUDA_SIM_CHECK", "1").finish_within(TIME_LIMIT)?;
        // The summary has lines such as `[  PASSED  ] 18 tests.`
        let summary = |mark: &str| -> usize {
            let rest = finished.stdout.lines().rev().filter_map(|line| line.strip_prefix(mark));
            rest.filter_map(|rest| rest.split_whitespace().next()?.parse().ok()).next().unwrap_or(0)
        };
        // rocBLAS counts the cases that it skips as passed, and then lists them its own way.
        let hidden = summary("[ SKIPPED  ]");
        self.passed += summary("[  PASSED  ]").saturating_sub(hidden);
        self.skipped += summary("[  SKIPPED ]") + hidden;
        if !finished.status.success() {
            self.failures.push(finished.to_string());
        }
        Ok(())
    }

    /// Fails unless at least `least` cases passed and none failed.
    pub fn finish(self, least: usize) -> Result<String> {
        ensure!(self.failures.is_empty(), "{self}, but:\n{}", self.failures.join("\n"));
        ensure!(self.passed >= least, "only {self}, where {least} should pass");
        Ok(self.to_string())
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} cases passed and {} skipped themselves", self.passed, self.skipped)
    }
}
