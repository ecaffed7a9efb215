//! The copies that exist for arrays. Those of rows and slices take arrays as well.
//!
//! Every `unsafe` here rests on the program's word that its pageable memory is as large as it says.

#![allow(clippy::undocumented_unsafe_blocks)]

use std::ffi::{c_ulonglong, c_void};

use cuda_sys::*;
use zluda_common::{Out, entry};

use crate::api::arguments::{array, set_if_wanted};
use crate::api::copy::copy_in_order;
use crate::core::image::array::Array;
use crate::core::memory::copy::Pointer::{self, Device, Host, Unified};
use crate::core::memory::copy::Timing::{Asynchronous, Synchronous};
use crate::core::memory::copy::{Extent, Side, Transfer};
use crate::core::stream::Queue;
use crate::error::{Error, Result, valid};

/// Each end is a place and a number of bytes beyond it.
fn along_row(to: (Pointer, usize), from: (Pointer, usize), length: usize) -> Transfer {
    let mut transfer = Transfer::linear(to.0, from.0, length);
    (transfer.to.origin[0], transfer.from.origin[0]) = (to.1, from.1);
    transfer
}

fn within(array: CUarray, offset: usize) -> (Pointer, usize) {
    (Pointer::Array(array.into()), offset)
}

unsafe fn copy_now(to: (Pointer, usize), from: (Pointer, usize), length: usize) -> Result {
    unsafe { along_row(to, from, length).submit(&Queue::implicit()?, Synchronous) }
}

#[entry(cuMemcpyHtoA_v2)]
unsafe fn upload(to: CUarray, offset: usize, from: *const c_void, length: usize) -> Result {
    unsafe { copy_now(within(to, offset), (Host(from as u64), 0), length) }
}

#[entry(cuMemcpyAtoH_v2)]
unsafe fn download(to: *mut c_void, from: CUarray, offset: usize, length: usize) -> Result {
    unsafe { copy_now((Host(to as u64), 0), within(from, offset), length) }
}

#[entry(cuMemcpyDtoA_v2)]
fn from_device(to: CUarray, offset: usize, from: CUdeviceptr, length: usize) -> Result {
    unsafe { copy_now(within(to, offset), (Device(from), 0), length) }
}

#[entry(cuMemcpyAtoD_v2)]
fn to_device(to: CUdeviceptr, from: CUarray, offset: usize, length: usize) -> Result {
    unsafe { copy_now((Device(to), 0), within(from, offset), length) }
}

#[entry(cuMemcpyAtoA_v2)]
fn between(to: CUarray, to_offset: usize, from: CUarray, offset: usize, length: usize) -> Result {
    unsafe { copy_now(within(to, to_offset), within(from, offset), length) }
}

#[entry(cuMemcpyHtoAAsync_v2)]
unsafe fn upload_async(
    to: CUarray,
    offset: usize,
    from: *const c_void,
    length: usize,
    queue: Queue,
) -> Result {
    let transfer = along_row(within(to, offset), (Host(from as u64), 0), length);
    unsafe { transfer.submit(&queue, Asynchronous) }
}

#[entry(cuMemcpyAtoHAsync_v2)]
unsafe fn download_async(
    to: *mut c_void,
    from: CUarray,
    offset: usize,
    length: usize,
    queue: Queue,
) -> Result {
    let transfer = along_row((Host(to as u64), 0), within(from, offset), length);
    unsafe { transfer.submit(&queue, Asynchronous) }
}

/// An operation of a batch counts in the texels of its arrays, or in bytes if it has none.
fn transfer(operation: &CUDA_MEMCPY3D_BATCH_OP) -> Result<Transfer> {
    let CUextent3D { width, height, depth } = operation.extent;
    let mut texel = None;
    for operand in [&operation.dst, &operation.src] {
        if operand.type_ == CU_MEMCPY_OPERAND_TYPE_ARRAY {
            let bytes = Array::get(unsafe { operand.op.array.array })?.view().format.bytes();
            valid(*texel.get_or_insert(bytes) == bytes)?;
        }
    }
    let bytes = |texels: usize| texels.checked_mul(texel.unwrap_or(1)).ok_or(Error::InvalidValue);
    let side = |operand: &CUmemcpy3DOperand| match operand.type_ {
        CU_MEMCPY_OPERAND_TYPE_POINTER => {
            let memory = unsafe { operand.op.ptr };
            let given = |size, least| match size {
                0 => Ok(least),
                _ => valid(size >= least).map(|()| size),
            };
            Ok(Side {
                base: Unified(memory.ptr),
                pitch: bytes(given(memory.rowLength, width)?)?,
                rows_per_slice: given(memory.layerHeight, height)?,
                origin: [0; 3],
            })
        }
        CU_MEMCPY_OPERAND_TYPE_ARRAY => {
            let (array, at) = unsafe { (operand.op.array.array, operand.op.array.offset) };
            let (base, origin) = (Pointer::Array(array.into()), [bytes(at.x)?, at.y, at.z]);
            Ok(Side { base, pitch: 0, rows_per_slice: 0, origin })
        }
        _ => Err(Error::InvalidValue),
    };
    valid(width > 0 && height > 0 && depth > 0)?;
    let extent = Extent { width: bytes(width)?, height, depth };
    let transfer = Transfer { to: side(&operation.dst)?, from: side(&operation.src)?, extent };
    transfer.check().map(|()| transfer)
}

#[entry(cuMemcpy3DWithAttributesAsync)]
unsafe fn single(
    operation: *mut CUDA_MEMCPY3D_BATCH_OP,
    flags: c_ulonglong,
    queue: Queue,
) -> Result {
    unsafe { batch(1, operation, flags, queue) }
}

#[entry(cuMemcpy3DBatchAsync_v2)]
unsafe fn batch(
    count: usize,
    operations: *mut CUDA_MEMCPY3D_BATCH_OP,
    flags: c_ulonglong,
    queue: Queue,
) -> Result {
    unsafe { batch_with_culprit(count, operations, None, flags, queue) }
}

#[entry(cuMemcpy3DBatchAsync)]
unsafe fn batch_with_culprit(
    count: usize,
    operations: *mut CUDA_MEMCPY3D_BATCH_OP,
    culprit: Option<Out<usize>>,
    flags: c_ulonglong,
    queue: Queue,
) -> Result {
    // This says that no one copy is to blame, which the manual allows.
    set_if_wanted(culprit, usize::MAX);
    valid(count > 0 && flags == 0)?;
    let operations = unsafe { array(operations, count) }?;
    let transfers = operations.iter().map(transfer).collect::<Result<Vec<_>>>()?;
    operations.iter().zip(transfers).try_for_each(|(operation, transfer)| unsafe {
        copy_in_order(&queue, transfer, operation.srcAccessOrder)
    })
}
