//! The settings of a new communicator.

use std::ffi::{CStr, CString, c_char};
use std::ptr::null;

use crate::prelude::*;

const MAGIC: u32 = 0xcafe_beef;
const UNDEFINED: i32 = i32::MIN;
/// The later policies are for hardware of NVIDIA's.
const LAST_KNOWN_POLICY: i32 = 1;

/// A copy of the program's, which a group may outlive.
pub struct Config {
    raw: ncclConfig_t,
    _names: [Option<CString>; 2],
}

// SAFETY: its pointers lead to its own strings.
unsafe impl Send for Config {}
// SAFETY: as above.
unsafe impl Sync for Config {}

impl Default for Config {
    fn default() -> Self {
        let raw = ncclConfig_t {
            size: size_of::<ncclConfig_t>(),
            magic: MAGIC,
            version: NCCL_VERSION_CODE,
            blocking: UNDEFINED,
            cgaClusterSize: UNDEFINED,
            minCTAs: UNDEFINED,
            maxCTAs: UNDEFINED,
            netName: null(),
            splitShare: UNDEFINED,
            trafficClass: UNDEFINED,
            commName: null(),
            collnetEnable: UNDEFINED,
            CTAPolicy: UNDEFINED,
            shrinkShare: UNDEFINED,
            nvlsCTAs: UNDEFINED,
        };
        Self { raw, _names: [None, None] }
    }
}

/// Overwrites as much of `ours` as the program's release has. Each such struct starts with its size.
///
/// # Safety
/// `theirs` must be valid for that size, and `T` must be plain data.
pub unsafe fn read_versioned<T>(theirs: *const T, mut ours: T) -> T {
    // SAFETY: the caller vouches for both.
    unsafe {
        let size = theirs.cast::<usize>().read().min(size_of::<T>());
        (&raw mut ours).cast::<u8>().copy_from_nonoverlapping(theirs.cast(), size);
    }
    ours
}

pub fn check_magic(magic: u32) -> Result {
    valid(magic == MAGIC, "the configuration did not start from its initialiser")
}

impl Config {
    /// The fields that releases after 2.27 add only tune NVIDIA's library, and are left out.
    ///
    /// # Safety
    /// `theirs` must be null or valid.
    pub unsafe fn read(theirs: *const ncclConfig_t) -> Result<Option<Self>> {
        if theirs.is_null() {
            return Ok(None);
        }
        // SAFETY: the caller vouches for it.
        let mut raw =
            unsafe { read_versioned(theirs, ncclConfig_t { magic: 0, ..Self::default().raw }) };
        check_magic(raw.magic)?;
        valid([UNDEFINED, 0, 1].contains(&raw.blocking), "blocking must be 0 or 1")?;
        (raw.size, raw.version) = (size_of_val(&raw), raw.version.min(NCCL_VERSION_CODE));
        if raw.CTAPolicy > LAST_KNOWN_POLICY {
            raw.CTAPolicy = UNDEFINED;
        }
        let keep = |name: &mut *const c_char| {
            // SAFETY: a name is null or a C string.
            let copy = (!name.is_null()).then(|| unsafe { CStr::from_ptr(*name) }.to_owned())?;
            *name = copy.as_ptr();
            Some(copy)
        };
        let names = [keep(&mut raw.netName), keep(&mut raw.commName)];
        Ok(Some(Self { raw, _names: names }))
    }

    /// The variable overrides the program's choice, in RCCL as in NCCL.
    pub fn is_blocking(&self) -> bool {
        match std::env::var("NCCL_COMM_BLOCKING").as_deref() {
            Ok("0") => false,
            Ok("1") => true,
            _ => self.raw.blocking != 0,
        }
    }

    /// RCCL only reads it.
    pub fn pointer(&self) -> *mut ncclConfig_t {
        (&raw const self.raw).cast_mut()
    }
}
