//! The state between `nvmlInit` and `nvmlShutdown`, and device handles.

use crate::amdgpu::{self, Gpu, Root};
use crate::error::{Error, Result};
use nvml_sys::nvmlDevice_t;
use parking_lot::Mutex;
use std::sync::Arc;
use zluda_common::Argument;

struct Session {
    users: usize,
    gpus: Arc<[Gpu]>,
}

static SESSION: Mutex<Option<Session>> = Mutex::new(None);

/// Counts one more user. The first finds the GPUs under the root that `open_root` gives.
pub fn start(open_root: impl FnOnce() -> Result<Root>, needs_gpu: bool) -> Result {
    let mut session = SESSION.lock();
    if let Some(session) = session.as_mut() {
        session.users += 1;
        return Ok(());
    }
    let gpus = match amdgpu::discover(&open_root()?) {
        Some(gpus) if !gpus.is_empty() => gpus,
        _ if !needs_gpu => Vec::new(),
        Some(_) => {
            log::warn!("NVML found no AMD GPU of the RDNA family that this process may use");
            return Err(Error::GpuNotFound);
        }
        None => {
            log::warn!("NVML found no AMD GPU: the amdgpu kernel driver is not loaded");
            return Err(Error::DriverNotLoaded);
        }
    };
    *session = Some(Session { users: 1, gpus: gpus.into() });
    Ok(())
}

pub fn stop() -> Result {
    let mut session = SESSION.lock();
    session.as_mut().ok_or(Error::Uninitialized)?.users -= 1;
    session.take_if(|session| session.users == 0);
    Ok(())
}

pub fn gpus() -> Result<Arc<[Gpu]>> {
    SESSION.lock().as_ref().map(|session| session.gpus.clone()).ok_or(Error::Uninitialized)
}

/// A handle is this number plus the device's index, so it outlasts a shutdown, as programs expect.
const FIRST_HANDLE: usize = 0x4e56_4d4c_0000;

pub fn handle(index: usize) -> nvmlDevice_t {
    std::ptr::without_provenance_mut(FIRST_HANDLE + index)
}

/// A checked device handle. It stays usable if another thread shuts NVML down meanwhile.
pub struct Device {
    gpus: Arc<[Gpu]>,
    pub index: usize,
}

impl Device {
    /// Turns a reading that the card could not give into the reason why.
    pub fn reading<T>(&self, value: Option<T>) -> Result<T> {
        value.ok_or_else(|| if self.is_present() { Error::NotSupported } else { Error::GpuIsLost })
    }
}

impl std::ops::Deref for Device {
    type Target = Gpu;

    fn deref(&self) -> &Gpu {
        &self.gpus[self.index]
    }
}

impl Argument<nvmlDevice_t, Error> for Device {
    unsafe fn from_c(handle: nvmlDevice_t) -> Result<Self> {
        let (gpus, index) = (gpus()?, handle.addr().wrapping_sub(FIRST_HANDLE));
        gpus.get(index).ok_or(Error::InvalidArgument)?;
        Ok(Self { gpus, index })
    }
}
