//! The functions of NCCL's device API that have no status to refuse with. They describe ranks of
//! which none can reach another's memory.

use zluda_common::panic_guard;

use crate::prelude::*;

const ALONE: ncclTeam_t = ncclTeam_t { nRanks: 1, rank: 0, stride: 1 };

/// An empty team if the communicator is not ready.
#[unsafe(no_mangle)]
pub extern "C" fn ncclTeamWorld(handle: ncclComm_t) -> ncclTeam_t {
    let place = panic_guard(None, || Some(Communicator::ready(handle).ok()?.1));
    let team = |Place { rank, ranks }| ncclTeam_t { nRanks: ranks, rank, stride: 1 };
    place.map(team).unwrap_or_default()
}

#[unsafe(no_mangle)]
pub extern "C" fn ncclTeamRail(handle: ncclComm_t) -> ncclTeam_t {
    ncclTeamWorld(handle)
}

#[unsafe(no_mangle)]
pub extern "C" fn ncclTeamLsa(_: ncclComm_t) -> ncclTeam_t {
    ALONE
}

#[unsafe(no_mangle)]
pub extern "C" fn ncclTeamCft(_: ncclComm_t) -> ncclTeam_t {
    ALONE
}

#[unsafe(no_mangle)]
pub extern "C" fn ncclTeamCftMultimem(_: ncclComm_t) -> ncclTeam_t {
    ALONE
}

#[unsafe(no_mangle)]
pub extern "C" fn ncclTeamRankToLsa(_: ncclComm_t, team: ncclTeam_t, rank: i32) -> i32 {
    rank.wrapping_sub(team.rank).wrapping_mul(team.stride)
}

#[unsafe(no_mangle)]
pub extern "C" fn ncclTeamRankToWorld(handle: ncclComm_t, team: ncclTeam_t, rank: i32) -> i32 {
    ncclTeamWorld(handle).rank.wrapping_add(ncclTeamRankToLsa(handle, team, rank))
}

/// An element takes a slot for each 8 bytes.
#[unsafe(no_mangle)]
pub extern "C" fn ncclLLA2ACalcSlots(elements: i32, size: i32) -> i32 {
    elements.wrapping_mul((size as u32).div_ceil(8) as i32)
}
