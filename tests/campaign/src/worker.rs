//! How a process that runs kernels ends if one hangs, and what it says as it ends.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use anyhow::Result;

/// Aborts the process if a step takes too long.
pub struct Watchdog(Sender<()>);

impl Watchdog {
    pub fn start(patience: Duration) -> Self {
        let (progress, steps) = channel();
        std::thread::spawn(move || while steps.recv_timeout(patience).map_err(hung).is_ok() {});
        Self(progress)
    }

    /// Starts the next step.
    pub fn step(&self) -> Result<()> {
        Ok(self.0.send(())?)
    }
}

fn hung(error: RecvTimeoutError) {
    if error == RecvTimeoutError::Timeout {
        eprintln!("it hung");
        // Exiting would run the driver's clean-up, which waits for the kernel.
        std::process::abort();
    }
}

/// Why a worker ended early, in one line.
pub fn last_words(stderr: &str) -> String {
    // The software GPU says all in its line. What follows is the driver's guess.
    let is_telling = |line: &&str| !line.is_empty() && !line.contains("please wait");
    let lines = || stderr.lines().map(str::trim).filter(is_telling);
    let fault = lines().find(|line| line.contains("software GPU:")).map(str::to_owned);
    fault.unwrap_or_else(|| lines().take(3).collect::<Vec<_>>().join("; "))
}
