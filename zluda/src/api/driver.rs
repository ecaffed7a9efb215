//! Starting the driver, finding its functions, and naming its errors.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use cuda_sys::*;
use zluda_common::identity::CUDA_VERSION;
use zluda_common::{Lookup, Out, entry};

use super::arguments::set_if_wanted;
use crate::core::current;
use crate::core::driver::Driver;
use crate::error::{Error, Result, ensure, valid};
use crate::exports::LOOKUPS;

#[entry(cuInit, before_init)]
fn init(flags: u32) -> Result {
    valid(flags == 0)?;
    Driver::start()
}

#[entry(cuDriverGetVersion, before_init)]
fn version(out: Out<i32>) -> Result {
    out.write(CUDA_VERSION)
}

/// The runtime of CUDA 11 must be told of a missing function by the status.
#[entry(cuGetProcAddress, before_init)]
fn find_or_fail(name: &CStr, out: Out<*mut c_void>, version: i32, flags: u64) -> Result {
    let (address, _) = look_up(name, version, flags)?;
    out.set(address);
    ensure(!address.is_null(), Error::NotFound)
}

#[entry(cuGetProcAddress_v2, before_init)]
fn find(
    name: &CStr,
    out: Out<*mut c_void>,
    version: i32,
    flags: u64,
    outcome_out: Option<Out<CUdriverProcAddressQueryResult>>,
) -> Result {
    let (address, outcome) = look_up(name, version, flags)?;
    set_if_wanted(outcome_out, outcome);
    out.write(address)
}

/// The newest variant that `version` knows. Of two as new, a per-thread one if that is wanted.
fn look_up(
    name: &CStr,
    version: i32,
    flags: u64,
) -> Result<(*mut c_void, CUdriverProcAddressQueryResult)> {
    static BY_NAME: LazyLock<Vec<&Lookup>> = LazyLock::new(|| {
        let mut rows: Vec<_> = LOOKUPS.iter().collect();
        rows.sort_by_key(|row| row.name);
        rows
    });
    let per_thread = match u32::try_from(flags).map(CUdriverProcAddress_flags_enum) {
        Ok(CU_GET_PROC_ADDRESS_DEFAULT | CU_GET_PROC_ADDRESS_LEGACY_STREAM) => false,
        Ok(CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) => true,
        _ => return Err(Error::InvalidValue),
    };
    let name = name.to_bytes();
    let rest = &BY_NAME[BY_NAME.partition_point(|row| row.name.as_bytes() < name)..];
    let variants = &rest[..rest.partition_point(|row| row.name.as_bytes() == name)];
    let eligible =
        variants.iter().filter(|row| row.version <= version && (per_thread || !row.per_thread));
    Ok(match eligible.max_by_key(|row| (row.version, row.per_thread)) {
        Some(row) => (row.address.cast_mut(), CU_GET_PROC_ADDRESS_SUCCESS),
        None if variants.is_empty() => (null_mut(), CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND),
        None => (null_mut(), CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT),
    })
}

#[entry(cuGetErrorName, before_init)]
fn error_name(status: CUresult, out: Out<*const c_char>) -> Result {
    let name = CUresult::VALUES.iter().find(|(value, _)| *value == status);
    out.set(name.map_or(null(), |(_, name)| name.as_ptr().cast()));
    valid(name.is_some())
}

#[entry(cuGetErrorString, before_init)]
fn error_string(status: CUresult, out: Out<*const c_char>) -> Result {
    static TEXTS: LazyLock<HashMap<CUresult, CString>> = LazyLock::new(|| {
        let text = |status, name| CString::new(describe(status, name)).unwrap_or_default();
        CUresult::VALUES.iter().map(|&(status, name)| (status, text(status, name))).collect()
    });
    let text = TEXTS.get(&status);
    out.set(text.map_or(null(), |text| text.as_ptr()));
    valid(text.is_some())
}

/// The status's name in plain words, unless that would say too little.
fn describe(status: CUresult, name: &str) -> String {
    let text = match status {
        CUDA_SUCCESS => "no error",
        CUDA_ERROR_INVALID_VALUE => "invalid argument",
        CUDA_ERROR_NOT_INITIALIZED => "the driver is not initialized",
        CUDA_ERROR_DEINITIALIZED => "driver shutting down",
        CUDA_ERROR_NO_DEVICE => "no usable GPU was found",
        CUDA_ERROR_INVALID_IMAGE => "the GPU code is damaged",
        CUDA_ERROR_NO_BINARY_FOR_GPU => "the GPU code holds no PTX",
        CUDA_ERROR_INVALID_PTX => "invalid PTX",
        CUDA_ERROR_JIT_COMPILER_NOT_FOUND => "the PTX compiler cannot be started",
        CUDA_ERROR_NOT_FOUND => "named symbol not found",
        CUDA_ERROR_NOT_READY => "the work has not finished",
        CUDA_ERROR_ASSERT => "an assertion failed in a kernel",
        CUDA_ERROR_LAUNCH_FAILED => "a kernel failed while running",
        CUDA_ERROR_NOT_SUPPORTED => "operation not supported",
        CUDA_ERROR_UNKNOWN => "unknown error",
        _ => {
            let words = name.trim_start_matches("CUDA_ERROR_").trim_end_matches('\0');
            return words.replace('_', " ").to_lowercase();
        }
    };
    text.to_owned()
}

/// These mark a range for NVIDIA's profiler, and do nothing without it.
#[entry(cuProfilerStart, cuProfilerStop, hint)]
fn mark_profile() -> Result {
    current::entered().map(drop)
}
