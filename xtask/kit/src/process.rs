//! Running other programs.

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// A program that has ended.
#[derive(Debug)]
pub struct Finished {
    pub command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
}

impl Finished {
    /// Fails, showing the program's output, unless it exited with 0.
    pub fn success(self) -> Result<Self> {
        ensure!(self.status.success(), "{self}");
        Ok(self)
    }

    /// Fails, showing the program's output, unless its stdout contains `text`.
    pub fn expect_stdout(&self, text: &str) -> Result<&Self> {
        ensure!(self.stdout.contains(text), "stdout lacks {text:?}: {self}");
        Ok(self)
    }

    /// Fails, showing the program's output, unless its stderr contains `text`.
    pub fn expect_stderr(&self, text: &str) -> Result<&Self> {
        ensure!(self.stderr.contains(text), "stderr lacks {text:?}: {self}");
        Ok(self)
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_LINES: usize = 60;
        write!(f, "`{}` ended with {} after {:.1?}", self.command, self.status, self.elapsed)?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            let hidden = text.lines().count().saturating_sub(SHOWN_LINES);
            if hidden > 0 {
                write!(f, "\n--- {name}, without its first {hidden} lines")?;
            } else if !text.is_empty() {
                write!(f, "\n--- {name}")?;
            }
            text.lines().skip(hidden).try_for_each(|line| write!(f, "\n{line}"))?;
        }
        Ok(())
    }
}

/// The ways in which this project runs a [`Command`].
pub trait Run {
    /// Runs it on our terminal, and fails unless it exits with 0.
    fn run(&mut self) -> Result<()>;

    /// Runs it quietly and returns its stdout. Fails with its output unless it exits with 0.
    fn read(&mut self) -> Result<String>;

    /// Captures its output, whatever its exit status. Kills it and fails once `limit` has passed.
    fn finish_within(&mut self, limit: Duration) -> Result<Finished>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status().with_context(|| cannot_start(self))?;
        ensure!(status.success(), "`{}` ended with {status}", describe(self));
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        Ok(watch(self, |_| true)?.success()?.stdout)
    }

    fn finish_within(&mut self, limit: Duration) -> Result<Finished> {
        let finished = watch(self, |elapsed| elapsed < limit)?;
        let killed = finished.elapsed >= limit && finished.status.code().is_none();
        ensure!(!killed, "over the time limit of {limit:?}: {finished}");
        Ok(finished)
    }
}

/// Captures the output of `command`, and kills it when `may_go_on` says no.
pub(crate) fn watch(
    command: &mut Command,
    mut may_go_on: impl FnMut(Duration) -> bool,
) -> Result<Finished> {
    // Files, unlike pipes, need no reader and cannot be held open by a grandchild.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let start = Instant::now();
    let mut child = command.spawn().with_context(|| cannot_start(command))?;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if !may_go_on(start.elapsed()) {
            child.kill()?;
            break child.wait()?;
        }
        let pause = start.elapsed() / 100;
        std::thread::sleep(pause.clamp(Duration::from_millis(1), Duration::from_millis(100)));
    };
    Ok(Finished {
        elapsed: start.elapsed(),
        command: describe(command),
        status,
        stdout: contents(&stdout)?,
        stderr: contents(&stderr)?,
    })
}

fn contents(file: &File) -> Result<String> {
    let mut bytes = vec![0; file.metadata()?.len().try_into()?];
    file.read_exact_at(&mut bytes, 0)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn describe(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {}", command.get_program().display())
}

/// A value for the search path `variable`: `first`, then the entries that the user has.
pub fn search_path(variable: &str, first: impl IntoIterator<Item = PathBuf>) -> OsString {
    let inherited = std::env::var_os(variable).unwrap_or_default();
    let inherited = std::env::split_paths(&inherited)
        .filter(|folder| variable != "LD_LIBRARY_PATH" || !is_added_by_cargo(folder));
    join_paths(first.into_iter().chain(inherited))
}

/// Cargo adds its toolchain and its output folders, which may hold another build of ours.
fn is_added_by_cargo(folder: &Path) -> bool {
    let is_output = |folder: &Path| folder.join(".fingerprint").exists();
    folder.ancestors().any(|folder| folder.ends_with("rustlib") || is_output(folder))
        || folder.join("rustlib").exists()
}

pub(crate) fn join_paths(paths: impl IntoIterator<Item = PathBuf>) -> OsString {
    let mut entries: Vec<OsString> = Vec::new();
    for entry in paths {
        // An empty entry would mean the current folder.
        if !entry.as_os_str().is_empty() && !entries.iter().any(|known| *known == entry) {
            entries.push(entry.into());
        }
    }
    entries.join(":".as_ref())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hang_fails_with_the_output_so_far() {
        let mut hang = Command::new("sh");
        hang.args(["-c", "echo $((6 * 7)); exec sleep 600"]);
        let error = hang.finish_within(Duration::from_secs(2)).unwrap_err().to_string();
        assert!(error.contains("over the time limit") && error.ends_with("\n42"), "{error}");
    }
}
