//! rocFFT and its plans.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Once, OnceLock};

use hip_sys::hipStream_t;
use parking_lot::Mutex;
use rocm_math_sys::rocfft::*;
use zluda_bridge::Context;
use zluda_common::rocm::ROCFFT;

use crate::error::{Error, Result, ensure};
use crate::kernel_cache::KernelCache;
use crate::layout::{Axis, Layout};
use crate::transform::{Domain, Precision, Route, Transform};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Inverse,
}

pub struct Library {
    functions: Rocfft,
    /// Held while a plan is made, so that the cache is read and written in between.
    cache: Mutex<KernelCache>,
}

/// Set once rocFFT's own destructors are about to run.
static EXITING: AtomicBool = AtomicBool::new(false);

impl Library {
    pub fn get() -> Result<&'static Self> {
        static LIBRARY: OnceLock<Result<Library>> = OnceLock::new();
        LIBRARY.get_or_init(Self::open).as_ref().map_err(|error| *error)
    }

    fn open() -> Result<Self> {
        // SAFETY: this is rocFFT, of ROCm 6 or 7.
        let functions = unsafe { Rocfft::new(zluda_bridge::open_rocm(&ROCFFT)?) };
        // SAFETY: there are no arguments.
        unsafe { functions.rocfft_setup() }.map_err(|error| Error::SetupFailed.explained(error))?;
        let cache = Mutex::new(KernelCache::load(&functions));
        Ok(Self { functions, cache })
    }
}

/// A compiled transform in one direction, placement and layout.
pub struct Plan {
    library: &'static Library,
    context: Context,
    raw: rocfft_plan,
    pub work_size: usize,
}

// SAFETY: rocFFT lets any thread run or destroy a plan.
unsafe impl Send for Plan {}
// SAFETY: as above. Running a plan does not change it.
unsafe impl Sync for Plan {}

/// Runs a clean-up when it is dropped.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// The strides and the distance. rocFFT checks even those of an axis with one element.
fn strides(layout: &Layout) -> (Vec<usize>, usize) {
    let long = layout.axes.iter().filter(|axis| axis.length > 1);
    let beyond = long.map(|axis| axis.length * axis.stride).max().unwrap_or(1);
    let stride = |axis: &Axis| if axis.stride == 0 { beyond } else { axis.stride };
    let mut strides: Vec<_> = layout.axes.iter().map(stride).collect();
    let distance = strides.pop().unwrap_or(beyond);
    (strides, distance)
}

impl Plan {
    pub fn new(
        context: &Context,
        transform: &Transform,
        route: &Route,
        direction: Direction,
    ) -> Result<Self> {
        let library = Library::get()?;
        context.bind()?;
        ensure(!EXITING.load(Ordering::Relaxed), Error::SetupFailed)?;
        let create = || create(&library.functions, transform, route, direction);
        let raw = library.cache.lock().keep_kernels_of(&library.functions, create);
        watch_for_exit();
        let raw = raw.map_err(|error| {
            log::error!(
                "rocFFT cannot plan {:?} of {:?}: {error}",
                transform.kind,
                transform.lengths
            );
            Error::Internal
        })?;
        let mut plan = Self { library, context: *context, raw, work_size: 0 };
        // SAFETY: the plan is alive and the pointer is valid.
        unsafe { library.functions.rocfft_plan_get_work_buffer_size(raw, &mut plan.work_size) }
            .map_err(|error| Error::Internal.explained(error))?;
        Ok(plan)
    }

    /// # Safety
    /// The stream must be alive, and the addresses must be of arrays of the sizes that were planned.
    pub unsafe fn execute(&self, stream: hipStream_t, [input, output, work]: [u64; 3]) -> Result {
        ensure(!EXITING.load(Ordering::Relaxed), Error::ExecFailed)?;
        let (rocfft, mut info) = (&self.library.functions, null_mut());
        let [mut input, mut output, work] = [input, output, work].map(|at| at as *mut c_void);
        // SAFETY: the caller vouches for the arguments, and `info` lives until the end.
        let mut execute = || unsafe {
            rocfft.rocfft_execution_info_create(&mut info)?;
            let _destroy = Finally(|| _ = rocfft.rocfft_execution_info_destroy(info));
            rocfft.rocfft_execution_info_set_stream(info, stream.cast())?;
            if self.work_size > 0 {
                rocfft.rocfft_execution_info_set_work_buffer(info, work, self.work_size)?;
            }
            rocfft.rocfft_execute(self.raw, &mut input, &mut output, info)
        };
        execute().map_err(|error| Error::ExecFailed.explained(error))
    }
}

fn create(
    rocfft: &Rocfft,
    transform: &Transform,
    route: &Route,
    direction: Direction,
) -> std::result::Result<rocfft_plan, rocm_math_sys::Error<rocfft_status>> {
    let complex = rocfft_array_type_complex_interleaved;
    let (real, spectrum) = (rocfft_array_type_real, rocfft_array_type_hermitian_interleaved);
    let (kind, from, to) = match (transform.kind.domain, direction) {
        (Domain::RealToComplex, _) => (rocfft_transform_type_real_forward, real, spectrum),
        (Domain::ComplexToReal, _) => (rocfft_transform_type_real_inverse, spectrum, real),
        (_, Direction::Forward) => (rocfft_transform_type_complex_forward, complex, complex),
        (_, Direction::Inverse) => (rocfft_transform_type_complex_inverse, complex, complex),
    };
    let precision = match transform.kind.precision {
        Precision::Half => rocfft_precision_half,
        Precision::Single => rocfft_precision_single,
        Precision::Double => rocfft_precision_double,
    };
    let placement =
        if route.in_place { rocfft_placement_inplace } else { rocfft_placement_notinplace };
    let (lengths, rank) = (&transform.lengths, transform.lengths.len() - 1);
    let (input, output) = (strides(route.input.inner()), strides(route.output.inner()));
    let (mut layout, mut plan) = (null_mut(), null_mut());
    // SAFETY: each array has `rank` numbers, and the description lives until the end.
    unsafe {
        rocfft.rocfft_plan_description_create(&mut layout)?;
        let _destroy = Finally(|| _ = rocfft.rocfft_plan_description_destroy(layout));
        rocfft.rocfft_plan_description_set_data_layout(
            layout,
            from,
            to,
            null(),
            null(),
            rank,
            input.0.as_ptr(),
            input.1,
            rank,
            output.0.as_ptr(),
            output.1,
        )?;
        let (lengths, batch) = (lengths.as_ptr(), lengths[rank]);
        rocfft.rocfft_plan_create(
            &mut plan, placement, kind, precision, rank, lengths, batch, layout,
        )?;
    }
    Ok(plan)
}

/// Exit handlers run last to first, and rocFFT registers its own while it makes its first plan.
fn watch_for_exit() {
    extern "C" fn on_exit() {
        EXITING.store(true, Ordering::Relaxed);
    }
    static REGISTER: Once = Once::new();
    // SAFETY: this library is never unloaded.
    REGISTER.call_once(|| unsafe {
        libc::atexit(on_exit);
    });
}

impl Drop for Plan {
    fn drop(&mut self) {
        if EXITING.load(Ordering::Relaxed) || self.context.bind().is_err() {
            return;
        }
        // SAFETY: nothing else holds the plan. It frees its tables with `hipFree`, which first waits
        // for the device.
        if let Err(error) = unsafe { self.library.functions.rocfft_plan_destroy(self.raw) } {
            log::debug!("{error}");
        }
    }
}
