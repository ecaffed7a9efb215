//! ROCm's libraries: opening them, whether they can run, and their objects.

mod bundle_table;
mod device_code;
mod kernel_files;
mod kernel_packs;
mod status;
mod verdict;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use zluda_common::rocm::{Component, Major, Missing};

pub use verdict::{Obstacle, Verdict, verdict};

use crate::driver::{check_running, installation, unavailable};
use crate::{Context, Error, Result};

/// Opens a library of the driver's release, starting the driver if need be.
pub fn find(component: &Component) -> Result<std::result::Result<libloading::Library, Missing>> {
    // A library's initialisers would call a HIP that has been destroyed.
    check_running()?;
    Ok(installation()?.open(component))
}

/// The release that the driver uses, which is started if need be.
pub fn release() -> Result<Major> {
    Ok(installation()?.major)
}

/// One of ROCm's libraries, as the functions `T`. It is opened when it is first needed.
pub struct Library<T> {
    component: &'static Component,
    load: unsafe fn(libloading::Library) -> T,
    /// None within if it is not installed.
    loaded: OnceLock<Option<T>>,
    /// A bit for each ordinal on which it is known to run.
    devices: AtomicU64,
}

impl<T> Library<T> {
    /// # Safety
    /// `load` must accept that component, from ROCm 6 or 7.
    pub const unsafe fn new(
        component: &'static Component,
        load: unsafe fn(libloading::Library) -> T,
    ) -> Self {
        Self { component, load, loaded: OnceLock::new(), devices: AtomicU64::new(0) }
    }

    /// If it is missing, the log names its package.
    #[inline(always)]
    pub fn get(&self) -> Result<&T> {
        self.loaded.get().map_or_else(|| self.open(), Ok)?.as_ref().ok_or(Error::Unavailable)
    }

    #[cold]
    fn open(&self) -> Result<&Option<T>> {
        let library = find(self.component)?.map_err(unavailable).ok();
        // SAFETY: `new` was promised this.
        Ok(self.loaded.get_or_init(|| library.map(|library| unsafe { (self.load)(library) })))
    }

    /// For a library that is optional. Unlike the other questions, this one logs nothing.
    pub fn is_installed(&self) -> bool {
        if self.loaded.get().is_none()
            && let Ok(library) = find(self.component)
        {
            // SAFETY: `new` was promised this.
            self.loaded.get_or_init(|| library.ok().map(|it| unsafe { (self.load)(it) }));
        }
        matches!(self.loaded.get(), Some(Some(_)))
    }

    /// An error means that it is missing, or that nothing was learned.
    #[inline(always)]
    pub fn verdict(&self, context: &Context) -> Result<Verdict> {
        let device = 1_u64.unbounded_shl(context.ordinal as u32);
        if self.devices.load(Ordering::Relaxed) & device != 0 {
            return Ok(Ok(()));
        }
        std::hint::cold_path();
        let verdict = self.get().and_then(|_| verdict(self.component, context))?;
        Ok(verdict.inspect(|()| _ = self.devices.fetch_or(device, Ordering::Relaxed)))
    }

    #[inline(always)]
    pub fn can_run(&self, context: &Context) -> bool {
        matches!(self.verdict(context), Ok(Ok(())))
    }

    /// Unless it can run, logs why `what` cannot.
    pub fn require(&self, context: &Context, what: &str) -> Result {
        self.verdict(context)?.map_err(|obstacle| {
            log::error!("{what} cannot run, because this {} {obstacle}", self.component.name);
            Error::NoCode
        })
    }
}

/// One of a library's objects, from [`owned!`](crate::owned).
pub struct Owned<T: 'static> {
    pub raw: *mut T,
    destroy: fn(*mut T),
    home: Option<Context>,
    destroy_waits: bool,
}

// SAFETY: ROCm's objects belong to no thread.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: only the pointer is shared, and each use of that is unsafe.
unsafe impl<T> Sync for Owned<T> {}

impl<T> Owned<T> {
    pub fn new(raw: *mut T, destroy: fn(*mut T)) -> Self {
        Self { raw, destroy, home: None, destroy_waits: false }
    }

    /// For one that outlasts the call. It is destroyed with the context's device bound, and is
    /// leaked if HIP has shut down by then.
    pub fn outlasting(mut self, context: &Context) -> Self {
        self.home = Some(*context);
        self
    }

    /// Likewise, for one whose destructor waits for the whole device, as `hipFree` does. Dropping
    /// it [does not wait](Context::drop_without_waiting).
    pub fn reaped(mut self, context: &Context) -> Self {
        self.destroy_waits = true;
        self.outlasting(context)
    }
}

impl<T: 'static> Drop for Owned<T> {
    fn drop(&mut self) {
        if let Some(context) = self.home.filter(|_| self.destroy_waits) {
            context.drop_without_waiting(Self::new(self.raw, self.destroy).outlasting(&context));
        } else if self.home.is_none_or(|context| context.bind().is_ok()) {
            (self.destroy)(self.raw);
        }
    }
}

/// Makes an [`Owned`] with a function of a static [`Library`] that takes its place first. This is
/// unsafe: the other arguments must be valid, and `destroy` must be the function for that object.
#[macro_export]
macro_rules! owned {
    ($library:ident.$create:ident($($argument:expr),* $(,)?), $destroy:ident) => {{
        let mut raw = ::std::ptr::null_mut();
        $library.get()?.$create(&mut raw, $($argument),*)?;
        $crate::rocm::Owned::new(raw, |raw| _ = $library.get().map(|it| it.$destroy(raw)))
    }};
}
