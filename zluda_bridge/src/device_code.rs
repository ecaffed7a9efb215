//! Whether a ROCm library was built for the machine's GPUs. HIP ends the process at the first launch otherwise.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use hip_sys::hipError_t;

use crate::{Error, Result, hip};

/// How clang's record of a bundle of code objects starts: a magic number and a version. The
/// bundle's address follows.
const BUNDLE_RECORD: u64 = 0x1_4849_5046;

/// Whether the loaded library that contains `address` can launch its kernels. HIP 6.4 lets it only
/// if it has code for every GPU that HIP sees, used or not. HIP judges, by loading a part of it. If
/// its code is not stored as usual, the answer is yes.
pub fn has_code_for_every_gpu(address: *const c_void) -> Result<bool> {
    let Some(bundle) = first_bundle(address) else { return Ok(true) };
    let (hip, mut module, mut count, mut current) = (hip()?, null_mut(), 0, 0);
    // SAFETY: the bundle lives as long as its library, and nothing else knows the modules.
    let loaded = unsafe {
        hip.hipGetDeviceCount(&mut count)
            .and(hip.hipGetDevice(&mut current))
            .map_err(|_| Error::Failed)?;
        let loaded = (0..count).try_for_each(|device| {
            hip.hipSetDevice(device)?;
            hip.hipModuleLoadData(&mut module, bundle)?;
            hip.hipModuleUnload(module)
        });
        hip.hipSetDevice(current).map_err(|_| Error::Failed)?;
        let _ = hip.hipGetLastError();
        loaded
    };
    match loaded {
        Err(hip_sys::Error::Failed { status: hipError_t::hipErrorOutOfMemory, .. }) => {
            Err(Error::OutOfMemory)
        }
        loaded => Ok(loaded.is_ok()),
    }
}

struct Search {
    address: u64,
    bundle: Option<*const c_void>,
}

fn first_bundle(address: *const c_void) -> Option<*const c_void> {
    let mut search = Search { address: address as u64, bundle: None };
    // SAFETY: `search_object` takes this argument.
    unsafe { libc::dl_iterate_phdr(Some(search_object), (&raw mut search).cast()) };
    search.bundle
}

unsafe extern "C" fn search_object(
    info: *mut libc::dl_phdr_info,
    _: usize,
    search: *mut c_void,
) -> c_int {
    // SAFETY: the loader describes a loaded object, and passes on the argument from above.
    let (info, search, headers) = unsafe {
        let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
        (&*info, &mut *search.cast::<Search>(), headers)
    };
    let mut segments =
        headers.iter().filter(|header| header.p_type == libc::PT_LOAD).map(|header| {
            let start = info.dlpi_addr + header.p_vaddr;
            (start..start + header.p_filesz, header.p_flags & libc::PF_W != 0)
        });
    let contains = {
        let segments = segments.clone();
        move |address: &u64| segments.clone().any(|(range, _)| range.contains(address))
    };
    if !contains(&search.address) {
        return 0;
    }
    // SAFETY: these are aligned words of the object's segments.
    let read = |address: u64| unsafe { (address as *const u64).read_volatile() };
    // The record holds an address, so it is in a segment that the loader writes to.
    search.bundle = segments.find_map(|(range, is_writable)| {
        let words = (range.start.next_multiple_of(8)..range.end.saturating_sub(15)).step_by(8);
        let records = words.take_while(|_| is_writable).filter(|&at| read(at) == BUNDLE_RECORD);
        records.map(|at| read(at + 8)).find(&contains).map(|bundle| bundle as *const c_void)
    });
    1
}
