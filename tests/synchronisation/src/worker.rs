//! The process that runs kernels, and that a fault or a hang may end.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use zluda_campaign::driver::{Driver, Function};
use zluda_campaign::worker::Watchdog;

use crate::case::{Launch, STACK_BYTES};

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub driver: PathBuf,
    pub ptx: PathBuf,
    pub launches: Vec<Launch>,
    /// How long one step may take.
    pub patience: Duration,
}

/// A line of the worker's output. Each launch has these three in turn.
#[derive(Serialize, Deserialize)]
pub enum Event {
    Compiling,
    Running,
    Output(Vec<u32>),
}

pub fn run(job: &Path) -> Result<()> {
    let job: Job = serde_json::from_slice(&std::fs::read(job)?)?;
    let driver = Driver::open(&job.driver)?;
    driver.set_stack_size(STACK_BYTES)?;
    let (module, watchdog) = (driver.load(&job.ptx)?, Watchdog::start(job.patience));
    let tell = |event: Event| {
        println!("{}", serde_json::to_string(&event)?);
        watchdog.step()
    };
    for launch in &job.launches {
        tell(Event::Compiling)?;
        let function = driver.function(module, &launch.name)?;
        tell(Event::Running)?;
        let output = output(&driver, function, launch).unwrap_or_else(|error| {
            eprintln!("{error}");
            // Exiting would wait for the threads that still wait for one that has failed.
            std::process::abort()
        });
        tell(Event::Output(output))?;
    }
    Ok(())
}

fn output(driver: &Driver, function: Function, launch: &Launch) -> Result<Vec<u32>> {
    let input: Vec<u8> = launch.input.iter().flat_map(|word| word.to_le_bytes()).collect();
    let mut output = vec![0; 4 * launch.expected.len()];
    let global = driver.upload(&vec![0; launch.global_bytes])?;
    let buffers = [driver.upload(&output)?, driver.upload(&input)?, global];
    let values = [buffers[0], buffers[1], global, launch.parameter.into()].map(u128::from);
    // SAFETY: every generated kernel has these four parameters.
    unsafe { driver.launch(function, launch.grid.blocks, launch.grid.block, &values)? };
    driver.wait()?;
    driver.download(buffers[0], &mut output)?;
    buffers.into_iter().try_for_each(|buffer| driver.free(buffer))?;
    Ok(output.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
}
