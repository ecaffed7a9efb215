//! Calls the C entry points on sysfs trees written here.

mod machine;

use crate::exports::*;
use machine::{DISCRETE, GIB, INTEGRATED, MIB, Machine};
use nvml_sys::*;
use std::ffi::{CStr, CString, c_char, c_uint};
use std::ptr::null_mut;

type Answer<T> = Result<T, nvmlReturn_t>;

/// Calls a function whose last parameter receives the answer, which may start from a given value.
macro_rules! ask {
    ($function:ident($($argument:expr),*)) => {
        ask!($function($($argument),*) from Default::default())
    };
    ($function:ident($($argument:expr),*) from $initial:expr) => {{
        let mut out = $initial;
        status!($function($($argument,)* &mut out)).map(|()| out)
    }};
}

macro_rules! status {
    ($call:expr) => {
        // SAFETY: each pointer in these tests is valid or null.
        match unsafe { $call } {
            NVML_SUCCESS => Ok(()),
            status => Err(status),
        }
    };
}

fn device(index: c_uint) -> nvmlDevice_t {
    ask!(nvmlDeviceGetHandleByIndex_v2(index)).unwrap()
}

fn string(field: &[c_char]) -> String {
    let bytes: Vec<_> = field.iter().map(|&character| character as u8).collect();
    CStr::from_bytes_until_nul(&bytes).unwrap().to_str().unwrap().to_owned()
}

type TextQuery = unsafe extern "C" fn(nvmlDevice_t, *mut c_char, c_uint) -> nvmlReturn_t;

fn text(query: TextQuery, device: nvmlDevice_t) -> Answer<String> {
    let mut buffer = [1; 96];
    status!(query(device, buffer.as_mut_ptr(), 96)).map(|()| string(&buffer))
}

fn memory(device: nvmlDevice_t) -> Answer<[u64; 3]> {
    ask!(nvmlDeviceGetMemoryInfo(device)).map(|m: nvmlMemory_t| [m.total, m.used, m.free])
}

fn load(device: nvmlDevice_t) -> Answer<(u32, u32)> {
    ask!(nvmlDeviceGetUtilizationRates(device)).map(|u: nvmlUtilization_t| (u.gpu, u.memory))
}

type ListQuery =
    unsafe extern "C" fn(nvmlDevice_t, *mut c_uint, *mut nvmlProcessInfo_t) -> nvmlReturn_t;

fn processes(query: ListQuery, device: nvmlDevice_t) -> Vec<(u32, u64)> {
    let (mut list, mut count) = ([nvmlProcessInfo_t::default(); 8], 8);
    status!(query(device, &mut count, list.as_mut_ptr())).unwrap();
    list[..count as usize].iter().map(|process| (process.pid, process.usedGpuMemory)).collect()
}

mod devices;
mod readings;
