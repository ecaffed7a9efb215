//! The kernels that are built into a ROCm library.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;

use hip_sys::{hipDeviceProp_tR0600, hipError_t};
use zluda_common::rocm::Major;

use crate::{Error, Result, hip};

/// How clang's record of a bundle of code objects starts: a magic number and a version. The
/// bundle's address follows.
const BUNDLE_RECORD: u64 = 0x1_4849_5046;
/// The same where the code has been moved to packs. The address is then that of a note on them.
const PACK_RECORD: u64 = 0x1_4b50_4948;

pub enum DeviceCode {
    Bundle(Bundle),
    /// From the note to the end of its segment.
    Packs(&'static [u8]),
}

impl DeviceCode {
    /// The first of the library that contains `address`, if it is stored in a known way.
    pub fn of(address: *const c_void) -> Option<Self> {
        let mut search = Search { address: address as u64, code: None };
        // SAFETY: `search_object` takes this argument.
        unsafe { libc::dl_iterate_phdr(Some(search_object), (&raw mut search).cast()) };
        search.code
    }
}

/// A bundle of code objects in a loaded library, and the rest of its segment.
pub struct Bundle(&'static [u8]);

impl Bundle {
    /// Whether it has code for HIP's current device. Unless its table tells, HIP judges by loading it.
    pub fn fits(&self) -> Result<bool> {
        let (hip, mut module, mut device) = (hip()?, null_mut(), 0);
        // SAFETY: the pointer is valid.
        unsafe { hip.hipGetDevice(&mut device) }.map_err(|_| Error::Faulted)?;
        if let Some(fits) = super::bundle_table::settles(self.0, &processor_of(device)?) {
            return Ok(fits);
        }
        // SAFETY: the bundle lives as long as its library, and nothing else knows the module.
        let loaded = unsafe {
            let loaded = hip.hipModuleLoadData(&mut module, self.0.as_ptr().cast());
            let _ = hip.hipGetLastError();
            loaded.and_then(|()| hip.hipModuleUnload(module))
        };
        match loaded {
            Err(hip_sys::Error::Failed { status: hipError_t::hipErrorOutOfMemory, .. }) => {
                Err(Error::OutOfMemory)
            }
            loaded => Ok(loaded.is_ok()),
        }
    }

    /// The processor of another of HIP's devices, for which it has no code, if that keeps it from
    /// the current one. HIP 6 loads it for all devices or none, and 7.2 stops at the first misfit.
    pub fn misfit_in_the_way(&self, release: Major) -> Result<Option<String>> {
        let (hip, mut count, mut current) = (hip()?, 0, 0);
        // SAFETY: the pointers are valid.
        unsafe { hip.hipGetDeviceCount(&mut count).and(hip.hipGetDevice(&mut current)) }
            .map_err(|_| Error::Faulted)?;
        // SAFETY: HIP checks the index.
        let select = |device| unsafe { hip.hipSetDevice(device) }.map_err(|_| Error::Faulted);
        let end = if release == Major::Six { count } else { current };
        for device in (0..end).filter(|device| *device != current) {
            let fits = select(device).and_then(|()| self.fits());
            select(current)?;
            if !fits? {
                return processor_of(device).map(Some);
            }
        }
        Ok(None)
    }
}

fn processor_of(device: c_int) -> Result<String> {
    let mut properties = Box::<hipDeviceProp_tR0600>::default();
    // SAFETY: the pointer is valid, and HIP leaves a C string in the field.
    let name = unsafe {
        hip()?.hipGetDevicePropertiesR0600(&mut *properties, device).map_err(|_| Error::Faulted)?;
        CStr::from_ptr(properties.gcnArchName.as_ptr())
    };
    Ok(name.to_string_lossy().into_owned())
}

struct Search {
    address: u64,
    code: Option<DeviceCode>,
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
    let end_of_segment = {
        let segments = segments.clone();
        move |address| {
            segments.clone().find(|(range, _)| range.contains(&address)).map(|it| it.0.end)
        }
    };
    if end_of_segment(search.address).is_none() {
        return 0;
    }
    // SAFETY: these are aligned words of the object's segments.
    let read = |address: u64| unsafe { (address as *const u64).read_volatile() };
    // The record holds an address, so it is in a segment that the loader writes to.
    search.code = segments.find_map(|(range, is_writable)| {
        let words = (range.start.next_multiple_of(8)..range.end.saturating_sub(15)).step_by(8);
        let is_record = |at: &u64| matches!(read(*at), BUNDLE_RECORD | PACK_RECORD);
        words.take_while(|_| is_writable).filter(is_record).find_map(|at| {
            let start = read(at + 8);
            let length = (end_of_segment(start)? - start) as usize;
            // SAFETY: this is part of a segment of a library that is never unloaded.
            let rest = unsafe { std::slice::from_raw_parts(start as _, length) };
            Some(match read(at) {
                BUNDLE_RECORD => DeviceCode::Bundle(Bundle(rest)),
                _ => DeviceCode::Packs(rest),
            })
        })
    });
    1
}
