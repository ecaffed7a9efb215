//! Filling memory.

use cuda_sys::CUdeviceptr;
use zluda_common::entry;

use crate::core::memory::copy::Timing;
use crate::core::memory::fill::{Fill, Pattern};
use crate::core::stream::Queue;
use crate::error::Result;

#[entry(cuMemsetD8_v2, cuMemsetD16_v2, cuMemsetD32_v2)]
fn linear(first: CUdeviceptr, pattern: Pattern, count: usize) -> Result {
    rows(first, 0, pattern, count, 1)
}

#[entry(cuMemsetD8Async, cuMemsetD16Async, cuMemsetD32Async)]
fn linear_async(first: CUdeviceptr, pattern: Pattern, count: usize, queue: Queue) -> Result {
    rows_async(first, 0, pattern, count, 1, queue)
}

#[entry(cuMemsetD2D8_v2, cuMemsetD2D16_v2, cuMemsetD2D32_v2)]
fn rows(first: CUdeviceptr, pitch: usize, pattern: Pattern, width: usize, height: usize) -> Result {
    Fill { pattern, first, pitch, width, height }.submit(&Queue::implicit()?, Timing::Synchronous)
}

#[entry(cuMemsetD2D8Async, cuMemsetD2D16Async, cuMemsetD2D32Async)]
fn rows_async(
    first: CUdeviceptr,
    pitch: usize,
    pattern: Pattern,
    width: usize,
    height: usize,
    queue: Queue,
) -> Result {
    Fill { pattern, first, pitch, width, height }.submit(&queue, Timing::Asynchronous)
}
