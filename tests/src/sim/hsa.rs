//! The HSA interface, without HIP.

use anyhow::Result;
use zluda_devkit::process::{Finished, Run};

use super::Machine;
use crate::harness::TIME_LIMIT;

fn passes(case: &str) -> Result<Finished> {
    let machine = Machine::with("gfx1100")?;
    let finished = machine.hsa_program("hsa")?.arg(case).finish_within(TIME_LIMIT)?.success()?;
    finished.expect_stdout(&format!("{case} passed"))?;
    Ok(finished)
}

#[test]
fn barriers_hold_a_queue_until_their_signals_allow() -> Result<()> {
    passes("barriers").map(drop)
}

#[test]
fn plain_stores_to_a_signal_are_noticed() -> Result<()> {
    passes("plain_stores").map(drop)
}

#[test]
fn a_bad_packet_stops_its_queue() -> Result<()> {
    passes("bad_packet")?.expect_stderr("no kernel is loaded on this GPU at 0x0").map(drop)
}

#[test]
fn a_copy_that_overruns_reaches_the_event_handler() -> Result<()> {
    passes("bad_copy")?.expect_stderr("in a copy: the GPU may not write").map(drop)
}

#[test]
fn a_copy_within_the_host_waits_for_its_signal() -> Result<()> {
    passes("host_copy").map(drop)
}

#[test]
fn physical_memory_is_shared_and_outlives_its_handles() -> Result<()> {
    passes("shared_handles").map(drop)
}

#[test]
fn it_starts_again_after_shutting_down() -> Result<()> {
    passes("restart").map(drop)
}
