//! Sharing memory between processes.

use super::{In, Out};
use crate::agent::{Agent, GpuSet};
use crate::error::{Error, Result};
use crate::memory::ipc::{self, Ticket};
use hsa_sys::hsa_agent_t;

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_ipc_memory_create(
    address: u64,
    size: u64,
    ticket: Out<Ticket>,
) -> Result<()> {
    ticket.write_with(|| ipc::export(address, size))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_ipc_memory_attach(
    ticket: In<Ticket>,
    size: u64,
    count: u32,
    agents: In<hsa_agent_t>,
    address: Out<u64>,
) -> Result<()> {
    let agents = match count {
        0 => Agent::all()?.collect(),
        _ => agents
            .slice(count as usize)?
            .iter()
            .map(|it| Agent::from_handle(*it))
            .collect::<Result<Vec<_>>>()?,
    };
    let gpus: GpuSet = agents.iter().filter_map(|agent| agent.gpu()).collect();
    // The ticket does not say which GPU the memory is on. HIP names its own last.
    let [pool, ..] =
        agents.iter().rfind(|agent| agent.gpu().is_some()).ok_or(Error::INVALID_ARGUMENT)?.pools();
    address.write_with(|| ipc::attach(*ticket.get()?, size, pool, gpus))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_ipc_memory_detach(address: u64) -> Result<()> {
    ipc::detach(address)
}
