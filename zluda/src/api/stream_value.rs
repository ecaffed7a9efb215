//! Making a stream write a word of memory, or wait for one.

use cuda_sys::*;
use zluda_common::entry;

use super::arguments::array;
use crate::core::stream::Queue;
use crate::core::stream_value::{self, Condition, Word};
use crate::error::{Error, Result, valid};

/// The manual's limit.
const LARGEST_BATCH: u32 = 255;

#[entry(
    cuStreamWriteValue32,
    cuStreamWriteValue32_v2,
    cuStreamWriteValue64,
    cuStreamWriteValue64_v2
)]
fn write(queue: Queue, address: CUdeviceptr, value: Word, flags: u32) -> Result {
    write_in(&queue, address, value, flags)
}

#[entry(cuStreamWaitValue32, cuStreamWaitValue32_v2, cuStreamWaitValue64, cuStreamWaitValue64_v2)]
fn wait(queue: Queue, address: CUdeviceptr, value: Word, flags: u32) -> Result {
    wait_in(&queue, address, value, flags)
}

/// The one flag lets the driver leave out a barrier.
fn write_in(queue: &Queue, address: u64, value: Word, flags: u32) -> Result {
    valid(CUstreamWriteValue_flags_enum(flags).is_declared())?;
    stream_value::write(queue, address, value)
}

fn wait_in(queue: &Queue, address: u64, value: Word, flags: u32) -> Result {
    let condition = match CUstreamWaitValue_flags_enum(flags & !CU_STREAM_WAIT_VALUE_FLUSH.0) {
        CU_STREAM_WAIT_VALUE_GEQ => Condition::AtLeast,
        CU_STREAM_WAIT_VALUE_EQ => Condition::Equal,
        CU_STREAM_WAIT_VALUE_AND => Condition::SharesABit,
        CU_STREAM_WAIT_VALUE_NOR => Condition::SharesAClearBit,
        _ => return Err(Error::InvalidValue),
    };
    if flags & CU_STREAM_WAIT_VALUE_FLUSH.0 != 0 {
        return Err(Error::unsupported("flushing remote writes"));
    }
    stream_value::wait(queue, address, value, condition)
}

#[entry(cuStreamBatchMemOp, cuStreamBatchMemOp_v2)]
unsafe fn batch(
    queue: Queue,
    count: u32,
    list: *mut CUstreamBatchMemOpParams,
    flags: u32,
) -> Result {
    valid(count <= LARGEST_BATCH && flags == 0)?;
    // SAFETY: the program vouches for its array. Each member of the union starts with the
    // operation, and a write is laid out like a wait.
    unsafe {
        array(list, count as usize)?.iter().try_for_each(|entry| {
            let wait = &entry.waitValue;
            let narrow = || Word::Narrow(wait.__bindgen_anon_1.value);
            let wide = || Word::Wide(wait.__bindgen_anon_1.value64);
            match entry.operation {
                CU_STREAM_MEM_OP_WAIT_VALUE_32 => {
                    wait_in(&queue, wait.address, narrow(), wait.flags)
                }
                CU_STREAM_MEM_OP_WAIT_VALUE_64 => wait_in(&queue, wait.address, wide(), wait.flags),
                CU_STREAM_MEM_OP_WRITE_VALUE_32 => {
                    write_in(&queue, wait.address, narrow(), wait.flags)
                }
                CU_STREAM_MEM_OP_WRITE_VALUE_64 => {
                    write_in(&queue, wait.address, wide(), wait.flags)
                }
                other if other.is_declared() => {
                    Err(Error::unsupported(format_args!("the stream memory operation {}", other.0)))
                }
                _ => Err(Error::InvalidValue),
            }
        })
    }
}
