//! The two Mersenne Twisters, from rocRAND.

use std::ptr::null_mut;

use rocm_math_sys::rocrand::*;
use zluda_math::rocm::Owned;
use zluda_math::{Context, DeviceMemory, Element, Error, Matrix, Queue, Result, hip};

use crate::distribution::Distribution;
use crate::engine::{Request, Settings};
use crate::generator_type::Algorithm;
use crate::rocrand::{NoWaiting, ROCRAND};
use crate::sequences::Table;

pub struct Twister {
    algorithm: Algorithm,
    /// Made at the first use after each change of the settings.
    raw: Option<Raw>,
    table: Table,
}

impl Twister {
    pub fn new(algorithm: Algorithm) -> Self {
        Self { algorithm, raw: None, table: Table::default() }
    }

    pub fn restart(&mut self) {
        // rocRAND would replace its states at once, under work that is still queued.
        self.raw = None;
    }

    /// # Safety
    /// As for [`crate::engine::Engine::run`].
    pub unsafe fn run(
        &mut self,
        settings: &Settings,
        queue: Option<&Queue>,
        request: Option<Request>,
    ) -> Result {
        let (rocrand, hip) = (ROCRAND.get()?, hip()?);
        let raw = match &mut self.raw {
            Some(raw) => raw,
            none => none.insert(Raw::new(self.algorithm, settings, queue.map(|it| it.context))?),
        };
        let _no_waiting = NoWaiting::begin(raw.context, raw.is_on_gpu);
        // SAFETY: the generator is alive, and the caller vouches for the memory.
        unsafe {
            // rocRAND would take an error that an earlier call left behind for its launch's.
            let _ = hip.hipGetLastError();
            if let Some(queue) = queue.filter(|_| raw.is_on_gpu) {
                rocrand.rocrand_set_stream(raw.generator.raw, queue.stream())?;
            }
            let Some(request) = request else {
                return Ok(rocrand.rocrand_initialize_generator(raw.generator.raw)?);
            };
            // rocRAND would use a new lambda's table too early, unless we waited for the stream.
            if let Distribution::Poisson(_) = request.distribution {
                raw.draw(Request { distribution: Distribution::Bits32, ..request }, queue)?;
                return self.table.sample_in_place(request, queue);
            }
            raw.draw(request, queue)
        }
    }
}

/// A build of rocRAND has code for some GPUs only.
fn rocrand_can_launch(context: &Context) -> Result<bool> {
    let verdict = ROCRAND.verdict(context)?.inspect_err(|obstacle| {
        log::warn!("the CPU makes the random numbers, because this rocRAND {obstacle}");
    });
    Ok(verdict.is_ok())
}

struct Raw {
    generator: Owned<rocrand_generator_base_type>,
    context: Context,
    is_on_gpu: bool,
}

impl Raw {
    fn new(algorithm: Algorithm, settings: &Settings, wanted: Option<Context>) -> Result<Self> {
        let is_on_gpu = wanted.map_or(Ok(false), |context| rocrand_can_launch(&context))?;
        let (rocrand, kind, mut raw) = (ROCRAND.get()?, algorithm.rocrand(), null_mut());
        // Even a host generator calls HIP.
        let context = wanted.map_or_else(Context::current, Ok)?;
        let _no_waiting = NoWaiting::begin(context, is_on_gpu);
        // SAFETY: the pointer is valid.
        let generator = unsafe {
            match is_on_gpu {
                true => rocrand.rocrand_create_generator(&mut raw, kind),
                false => rocrand.rocrand_create_generator_host_blocking(&mut raw, kind),
            }?;
            Owned::new(raw, |raw| _ = ROCRAND.get().map(|it| it.rocrand_destroy_generator(raw)))
        };
        let generator = generator.reaped(&context);
        let ordering = match settings.ordering {
            ROCRAND_ORDERING_PSEUDO_DYNAMIC if !is_on_gpu => ROCRAND_ORDERING_PSEUDO_DEFAULT,
            ordering => ordering,
        };
        // SAFETY: the generator is alive.
        unsafe {
            rocrand.rocrand_set_seed(raw, settings.seed)?;
            rocrand.rocrand_set_ordering(raw, ordering)?;
        }
        Ok(Self { generator, context, is_on_gpu })
    }

    /// # Safety
    /// The request's memory must be writable: on the GPU if there is a queue.
    unsafe fn draw(&self, request: Request, queue: Option<&Queue>) -> Result {
        let (Request { distribution, address, count }, rocrand) = (request, ROCRAND.get()?);
        // SAFETY: the generator is alive, and each place has room.
        unsafe {
            let Some(queue) = queue.filter(|_| !self.is_on_gpu) else {
                return distribution.draw(rocrand, self.generator.raw, address as _, count);
            };
            let (mut room, words) = (Vec::<u128>::new(), request.bytes() / 4);
            room.try_reserve(words / 4 + 2).map_err(|_| Error::OutOfMemory)?;
            // The sequence depends on how its destination is aligned.
            let staged = room.as_mut_ptr().cast::<u32>().byte_add(address as usize % 16);
            distribution.draw(rocrand, self.generator.raw, staged.cast(), count)?;
            // A copy straight from the host would wait for the stream.
            let copy =
                DeviceMemory::with(&queue.context, std::slice::from_raw_parts(staged, words))?;
            let shape = [words as i64, 1];
            let [from, to] =
                [copy.address(), address].map(|at| Matrix::dense(Element::I32, at, shape));
            queue.copy(from, to, shape, 1)
        }
    }
}
