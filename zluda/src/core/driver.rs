//! Starting HIP, and the life of the driver as a whole.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering};

use hip_sys::{Hip, hipError_t};
use zluda_common::identity::ComputeCapability;
use zluda_common::logger::FOR_REPORTS;
use zluda_common::rocm::{self, Major};
use zluda_common::{install, panic_guard, settings};
use zluda_jit::{Config, Jit};

use super::device::Device;
use super::hsa::Hsa;
use super::visibility::{self, Narrowed};
use super::{bad_access, comgr, connections, environment, exit, stranded};
use crate::error::{Error, Result, ensure};

pub struct Driver {
    pub devices: Vec<Device>,
    pub release: Major,
    pub jit: Jit,
    pub capability: ComputeCapability,
    pub launch_blocking: bool,
    pub offers_virtual_memory: bool,
}

static HIP: OnceLock<Hip> = OnceLock::new();
static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();

static PHASE: AtomicU8 = AtomicU8::new(Phase::Stopped as u8);

#[derive(Clone, Copy)]
enum Phase {
    Stopped,
    Running,
    /// HIP's threads and queues do not survive `fork`.
    Forked,
    /// HIP's own destructors are about to run.
    Exiting,
}

impl Phase {
    fn enter(self) {
        PHASE.store(self as u8, Ordering::Release);
    }

    fn is_current(self) -> bool {
        PHASE.load(Ordering::Acquire) == self as u8
    }
}

/// HIP, for code that runs only once the driver has started.
#[inline(always)]
pub fn hip() -> &'static Hip {
    HIP.get().expect("HIP is opened before anything uses it")
}

impl Driver {
    /// Starts the driver. The outcome of the first call stands.
    pub fn start() -> Result {
        super::logs::start();
        DRIVER.get_or_init(Self::new).as_ref().map_err(|error| *error)?;
        Self::check_running().inspect(|()| super::quirks::apply())
    }

    #[inline(always)]
    pub fn get() -> Result<&'static Self> {
        DRIVER.get().and_then(|driver| driver.as_ref().ok()).ok_or(Error::NotInitialized)
    }

    #[inline(always)]
    pub fn check_running() -> Result {
        if Phase::Running.is_current() {
            return Ok(());
        }
        std::hint::cold_path();
        Err(if Phase::Exiting.is_current() { Error::Deinitialized } else { Error::NotInitialized })
    }

    pub fn device(&self, ordinal: i32) -> Result<&Device> {
        let index = usize::try_from(ordinal).ok();
        index.and_then(|index| self.devices.get(index)).ok_or(Error::InvalidDevice)
    }

    fn new() -> Result<Self> {
        let filter = settings::visible_devices();
        // This is how users ask a program to use its CPU code, so it needs no ROCm.
        ensure(!filter.as_deref().is_some_and(visibility::hides_all), Error::NoDevice)?;
        let program_has_hip_6 = rocm::loaded_hip(Major::Six).is_some();
        let release = open_hip().map_err(no_device)?;
        if release == Major::Six && !program_has_hip_6 {
            stranded::prepare();
        }
        let start = || {
            connections::with_independent_streams(|| {
                comgr::without_cache(|| start_devices(release, filter))
            })
        };
        let devices = match rocm::needs_wsl_variable() {
            true => environment::with(rocm::WSL_VARIABLE, Some("1"), start),
            false => start(),
        }?;
        let folder =
            install::folder().ok_or_else(|| no_device("libcuda cannot find its folder"))?;
        let capability = settings::compute_capability();
        for device in &devices {
            log::info!(target: FOR_REPORTS, "device {device}, shown with compute capability {capability}");
        }

        extern "C" fn on_exit() {
            let was_running = Phase::Running.is_current();
            Phase::Exiting.enter();
            if Driver::get().is_ok_and(|driver| driver.release == Major::Six) {
                panic_guard((), exit::reset_hips_thread_data);
            }
            if was_running {
                panic_guard((), exit::settle);
            }
        }
        extern "C" fn in_child() {
            Phase::Forked.enter();
        }
        // SAFETY: this library is never unloaded, and `in_child` only stores to an atomic. Exit
        // handlers run last to first, so ours comes before those that HIP has registered.
        unsafe {
            libc::atexit(on_exit);
            libc::pthread_atfork(None, None, Some(in_child));
        }
        bad_access::watch();
        Phase::Running.enter();
        Ok(Self {
            devices,
            release,
            jit: Jit::new(Config::from_env(folder)),
            capability,
            launch_blocking: settings::launch_blocking(),
            offers_virtual_memory: settings::offers_virtual_memory(),
        })
    }
}

pub(super) fn no_device(cause: impl std::fmt::Display) -> Error {
    log::error!("no GPU is available: {cause}");
    Error::NoDevice
}

fn open_hip() -> std::result::Result<Major, String> {
    let (installation, _) = rocm::open_hip().map_err(|missing| missing.to_string())?;
    rocm::check_temporary_folder().map_err(|missing| missing.to_string())?;
    let soname = rocm::HIP.soname(installation.major);
    // SAFETY: this is HIP 6 or 7, and it is loaded already.
    let opened = unsafe { Hip::open(soname.as_ref()) }.map_err(|error| error.to_string())?;
    HIP.get_or_init(|| opened);
    log::info!(target: FOR_REPORTS, "version {}, using {}", env!("CARGO_PKG_VERSION"), installation.hip_path.display());
    open_large_libraries_early(&installation);
    Ok(installation.major)
}

/// Once HIP 7 has started, it unpacks all the code of each library that is loaded, which for these
/// takes seconds. It unpacks that of an earlier library piece by piece, as kernels are used.
fn open_large_libraries_early(installation: &rocm::Installation) {
    let mapped = install::mapped_code();
    for (ours, component) in [
        ("libcusparse.so", rocm::ROCSPARSE),
        ("libcusolver.so", rocm::ROCSOLVER),
        ("libnccl.so", rocm::RCCL),
    ] {
        if installation.major == Major::Seven && mapped.iter().any(|file| file.ends_with(ours)) {
            // If it is missing, our library says so when it is used.
            std::mem::forget(installation.open(&component));
        }
    }
}

fn start_devices(release: Major, filter: Option<String>) -> Result<Vec<Device>> {
    // HIP would heed its own variable, and not the list that we give it.
    let hsa = if settings::hip_filters_devices() { None } else { Hsa::start() };
    let gpus = hsa.as_ref().and_then(Hsa::gpus);
    let narrowed = gpus.and_then(|gpus| Narrowed::new(&gpus, filter.as_deref(), release));
    // HIP reads the variable once, as it starts, and would apply it to its own order and UUIDs.
    let for_hip = narrowed.as_ref().map(|narrowed| narrowed.for_hip.as_str());
    let count = environment::with("CUDA_VISIBLE_DEVICES", for_hip, start_hip).map_err(no_device)?;
    Device::list(count, narrowed.map(|narrowed| narrowed.filter).or(filter).as_deref())
}

/// Returns the number of HIP's devices, or what is missing.
fn start_hip() -> std::result::Result<i32, String> {
    let (hip, mut count) = (hip(), 0);
    // SAFETY: the pointer is valid.
    match unsafe { hip.hipInit(0).and_then(|()| hip.hipGetDeviceCount(&mut count)) } {
        Ok(()) if count > 0 => Ok(count),
        Ok(()) | Err(hip_sys::Error::Failed { status: hipError_t::hipErrorNoDevice, .. }) => {
            Err(why_hip_has_no_device())
        }
        Err(error) => Err(format!("{error}; {}", why_hip_has_no_device())),
    }
}

fn why_hip_has_no_device() -> String {
    if let Some(processors) = settings::software_gpus() {
        return format!("the software GPU did not start with ZLUDA_SIM={processors}");
    }
    // SAFETY: the path is a C string.
    let accessible = |mode| unsafe { libc::access(c"/dev/kfd".as_ptr(), mode) } == 0;
    let cause = if rocm::is_wsl("/".as_ref()) {
        rocm::WSL_REMEDY
    } else if !accessible(libc::F_OK) {
        "/dev/kfd is missing, so there is no AMD GPU or its amdgpu driver is not loaded"
    } else if !accessible(libc::R_OK | libc::W_OK) {
        "this user may not open /dev/kfd; join the group that owns it (usually render)"
    } else {
        "ROCm finds no GPU that it supports"
    };
    format!("{cause} (`zluda doctor` says more)")
}
