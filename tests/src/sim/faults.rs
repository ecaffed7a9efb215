//! Kernels that go wrong end the program, as on hardware, after a line that says how.

use std::os::unix::process::ExitStatusExt;

use anyhow::Result;
use zluda_devkit::process::Run;
use zluda_devkit::rocm::Rocm;

use super::Machine;
use crate::harness::TIME_LIMIT;

const SIGABRT: i32 = 6;

fn aborts(gpus: &'static str, case: &str, complaints: &[&str]) -> Result<()> {
    let machine = Machine::with(gpus)?;
    let finished = machine.cases("runtime", &[case])?.finish_within(TIME_LIMIT)?;
    if Rocm::get()?.hip()?.ends_with("libamdhip64.so.6") {
        assert_eq!(finished.status.signal(), Some(SIGABRT), "{finished}");
    } else {
        // Later versions return hipErrorIllegalAddress or hipErrorLaunchFailure.
        let status = if finished.stderr.contains("Memory access fault") { 700 } else { 719 };
        finished.expect_stderr(&format!("is {status}, not 0"))?;
    }
    complaints.iter().try_for_each(|complaint| finished.expect_stderr(complaint).map(drop))
}

#[test]
fn writing_one_element_too_many() -> Result<()> {
    let complaints = [
        "Memory access fault by GPU node-1 (gfx1100) in kernel add at 0x",
        "work-group (3, 0, 0), wave 7: the GPU may not write",
        "0 bytes after the end of the allocation of 4004 bytes",
    ];
    aborts("gfx1100", "overrun", &complaints)
}

#[test]
fn using_freed_memory() -> Result<()> {
    aborts("gfx1100", "use_after_free", &["Memory access fault", "in kernel add"])
}

#[test]
fn using_host_memory_that_was_not_mapped() -> Result<()> {
    aborts("gfx1150", "unmapped_host_memory", &["in kernel add", "not memory that was allocated"])
}

#[test]
fn writing_a_read_only_mapping() -> Result<()> {
    aborts("gfx1100", "read_only_mapping", &["may not write", "does not allow"])
}

#[test]
fn using_another_gpus_memory_without_peer_access() -> Result<()> {
    aborts("gfx1100,gfx1100", "peer_without_access", &["node-2", "was given no access"])
}

#[test]
fn a_trap_reaches_hips_callback() -> Result<()> {
    aborts("gfx1100", "trap", &["in kernel trapping", "s_trap 2", "HSA_STATUS_ERROR_EXCEPTION"])
}

#[test]
fn an_instruction_that_does_not_exist() -> Result<()> {
    let complaints = ["in kernel nonsense", "bfff0000", "HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION"];
    aborts("gfx1100", "illegal_instruction", &complaints)
}

#[test]
fn an_atomic_that_pcie_cannot_carry_fails_only_on_a_discrete_gpu() -> Result<()> {
    aborts("gfx1100", "atomic_over_pcie", &["in kernel host_maximum", "PCIe"])?;
    Machine::with("gfx1150")?.pass("runtime", &["atomic_over_pcie"]).map(drop)
}
