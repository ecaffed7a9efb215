//! Filling memory.

use cuda_sys::CUdeviceptr;
use zluda_common::{Argument, entry};

use crate::core::copy::Timing;
use crate::core::fill::{Pattern, Rows, fill};
use crate::core::stream::Queue;
use crate::error::{Error, Result};

/// Lets one function serve all three widths.
macro_rules! pattern_argument {
    ($($raw:ty => $variant:ident),*) => {$(
        impl Argument<$raw, Error> for Pattern {
            unsafe fn from_c(value: $raw) -> Result<Self> {
                Ok(Self::$variant(value))
            }
        }
    )*};
}

pattern_argument!(u8 => Byte, u16 => Half, u32 => Word);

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
    fill(&Queue::implicit()?, Rows { first, pitch, width, height }, pattern, Timing::Synchronous)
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
    fill(&queue, Rows { first, pitch, width, height }, pattern, Timing::Asynchronous)
}
