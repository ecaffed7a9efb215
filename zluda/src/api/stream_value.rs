//! Making a stream write a word of memory, or wait for one.

use cuda_sys::*;
use zluda_common::entry;

use super::arguments::array;
use crate::core::stream::Queue;
use crate::core::stream_value::{Batch, Word};
use crate::error::{Result, valid};

/// The manual's limit.
const LARGEST_BATCH: u32 = 255;

#[entry(
    cuStreamWriteValue32,
    cuStreamWriteValue32_v2,
    cuStreamWriteValue64,
    cuStreamWriteValue64_v2
)]
fn write(queue: Queue, address: CUdeviceptr, value: Word, flags: u32) -> Result {
    single(
        [CU_STREAM_MEM_OP_WRITE_VALUE_32, CU_STREAM_MEM_OP_WRITE_VALUE_64],
        address,
        value,
        flags,
    )?
    .submit(&queue)
}

#[entry(cuStreamWaitValue32, cuStreamWaitValue32_v2, cuStreamWaitValue64, cuStreamWaitValue64_v2)]
fn wait(queue: Queue, address: CUdeviceptr, value: Word, flags: u32) -> Result {
    single([CU_STREAM_MEM_OP_WAIT_VALUE_32, CU_STREAM_MEM_OP_WAIT_VALUE_64], address, value, flags)?
        .submit(&queue)
}

fn single(
    [narrow, wide]: [CUstreamBatchMemOpType; 2],
    address: u64,
    value: Word,
    flags: u32,
) -> Result<Batch> {
    let mut entry = CUstreamBatchMemOpParams::default();
    (entry.waitValue.operation, entry.waitValue.__bindgen_anon_1.value64) = match value {
        Word::Narrow(value) => (narrow, value.into()),
        Word::Wide(value) => (wide, value),
    };
    (entry.waitValue.address, entry.waitValue.flags) = (address, flags);
    Batch::new(&[entry])
}

/// # Safety
/// The array must be null or have `count` entries.
pub unsafe fn checked_batch(
    count: u32,
    list: *const CUstreamBatchMemOpParams,
    flags: u32,
) -> Result<Batch> {
    valid(count <= LARGEST_BATCH && flags == 0)?;
    // SAFETY: the caller vouches for the array.
    Batch::new(unsafe { array(list, count as usize) }?)
}

#[entry(cuStreamBatchMemOp, cuStreamBatchMemOp_v2)]
unsafe fn batch(
    queue: Queue,
    count: u32,
    list: *mut CUstreamBatchMemOpParams,
    flags: u32,
) -> Result {
    // SAFETY: the program vouches for its array.
    unsafe { checked_batch(count, list, flags) }?.submit(&queue)
}
