//! Occupancy. Each of these compiles its kernel.

use std::sync::Arc;

use cuda_sys::*;
use zluda_common::{Out, entry};

use crate::core::function::Function;
use crate::error::{Error, Result, valid};

fn positive(value: i32) -> Result<u32> {
    valid(value > 0).map(|()| value as u32)
}

#[entry(cuOccupancyMaxActiveBlocksPerMultiprocessor)]
fn resident_blocks(out: Out<i32>, function: Arc<Function>, threads: i32, shared: usize) -> Result {
    out.write(function.resident_blocks(positive(threads)?, shared)? as i32)
}

/// The one flag concerns a caching mode that AMD GPUs do not have.
#[entry(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)]
fn resident_blocks_with_flags(
    out: Out<i32>,
    function: Arc<Function>,
    threads: i32,
    shared: usize,
    flags: u32,
) -> Result {
    valid(CUoccupancy_flags_enum(flags).is_declared())?;
    resident_blocks(out, function, threads, shared)
}

#[entry(cuOccupancyMaxPotentialBlockSize)]
unsafe fn best_block(
    grid_out: Out<i32>,
    block_out: Out<i32>,
    function: Arc<Function>,
    shared_for: CUoccupancyB2DSize,
    shared: usize,
    limit: i32,
) -> Result {
    let limit = if limit == 0 { u32::MAX } else { positive(limit)? };
    // SAFETY: the program vouches for its callback.
    let shared = |threads| shared_for.map_or(shared, |ask| unsafe { ask(threads as i32) });
    let (threads, blocks) = function.best_block(limit, shared)?;
    grid_out.set(blocks as i32);
    block_out.write(threads as i32)
}

#[entry(cuOccupancyMaxPotentialBlockSizeWithFlags)]
unsafe fn best_block_with_flags(
    grid_out: Out<i32>,
    block_out: Out<i32>,
    function: Arc<Function>,
    shared_for: CUoccupancyB2DSize,
    shared: usize,
    limit: i32,
    flags: u32,
) -> Result {
    valid(CUoccupancy_flags_enum(flags).is_declared())?;
    // SAFETY: the program vouches for its callback.
    unsafe { best_block(grid_out, block_out, function, shared_for, shared, limit) }
}

#[entry(cuOccupancyAvailableDynamicSMemPerBlock)]
fn available_shared_memory(
    out: Out<usize>,
    function: Arc<Function>,
    blocks: i32,
    threads: i32,
) -> Result {
    let available = function.shared_memory_for(positive(blocks)?, positive(threads)?)?;
    out.write(available.ok_or(Error::InvalidValue)?)
}
