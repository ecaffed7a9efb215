//! Where the kernel's files are: under `/`, or in the tree that the software GPU publishes.

use super::sysfs::Folder;
use crate::error::{Error, Result};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use std::ffi::{CStr, OsStr, c_char};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use zluda_common::{install, settings};

/// Brings the software GPU's tree up to date, and returns its folder or null.
type Publish = unsafe extern "C" fn() -> *const c_char;

#[derive(Clone)]
pub struct Root {
    path: PathBuf,
    publish: Option<Publish>,
}

impl Root {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), publish: None }
    }

    pub fn from_settings() -> Result<Self> {
        if settings::software_gpus().is_none() {
            return Ok(Self::at("/"));
        }
        Self::of_software_gpu().map_err(|cause| {
            let cause = cause.source().unwrap_or(&*cause);
            log::error!("ZLUDA_SIM is set, but the software GPU cannot be used: {cause}");
            Error::DriverNotLoaded
        })
    }

    fn of_software_gpu() -> std::result::Result<Self, Box<dyn std::error::Error>> {
        let folder = install::folder().ok_or("the install cannot be located")?;
        let file = folder.join("sim/libhsa-runtime64.so.1");
        // SAFETY: the library is our own, stays loaded, and returns null or a C string.
        unsafe {
            let library = ManuallyDrop::new(Library::open(Some(file), RTLD_NOW | RTLD_LOCAL)?);
            let publish = *library.get::<Publish>("zluda_sim_sysfs_root")?;
            let path = CStr::from_ptr(publish().as_ref().ok_or("it published no devices")?);
            Ok(Self { path: OsStr::from_bytes(path.to_bytes()).into(), publish: Some(publish) })
        }
    }

    pub(super) fn folder(&self, path: &str) -> Folder {
        Folder::new(self.path.join(path))
    }

    /// Call before reading what changes. The kernel's files are always current; a copy is not.
    pub(super) fn refresh(&self) {
        if let Some(publish) = self.publish {
            // SAFETY: the function has no preconditions, and its library is never unloaded.
            unsafe { publish() };
        }
    }
}
