//! Pseudorandom sequences, from rocRAND's generators.

use std::ptr::{null_mut, slice_from_raw_parts};

use hip_sys::hipStream_t;
use rocm_math_sys::rocrand::*;
use zluda_bridge::{Context, hip, verdict};
use zluda_common::rocm::ROCRAND;

use crate::distribution::Distribution;
use crate::engine::{Request, Settings, rocrand, upload};
use crate::error::{Error, Result};
use crate::kind::Algorithm;

pub struct Pseudo {
    algorithm: Algorithm,
    /// Where the results go: None is the host.
    context: Option<Context>,
    /// Made at the first use.
    raw: Option<Raw>,
    /// Whether `raw` has the settings.
    started: bool,
    lambda: Option<f64>,
}

impl Pseudo {
    pub fn new(algorithm: Algorithm, context: Option<Context>) -> Self {
        Self { algorithm, context, raw: None, started: false, lambda: None }
    }

    pub fn restart(&mut self) {
        self.started = false;
    }

    /// # Safety
    /// As for [`crate::engine::Engine::run`].
    pub unsafe fn run(
        &mut self,
        settings: &Settings,
        stream: hipStream_t,
        request: Option<Request>,
    ) -> Result {
        let (rocrand, hip) = (rocrand()?, hip()?);
        let raw = match &mut self.raw {
            Some(raw) => raw,
            none => none.insert(Raw::new(self.algorithm, self.context)?),
        };
        // SAFETY: the generator is alive, and the caller vouches for the stream and the memory.
        unsafe {
            // rocRAND would take an error that an earlier call left behind for its launch's.
            let _ = hip.hipGetLastError();
            if raw.gpu.is_some() {
                rocrand.rocrand_set_stream(raw.generator, stream)?;
            }
            if !self.started {
                raw.configure(settings)?;
                self.started = true;
            }
            let Some(request @ Request { distribution, address, count }) = request else {
                return Ok(rocrand.rocrand_initialize_generator(raw.generator)?);
            };
            // rocRAND learns of its new table only when the stream gets there. Until then it
            // would use that table for the lambda before.
            if let (Distribution::Poisson(lambda), Some(_)) = (distribution, raw.gpu)
                && self.lambda.replace(lambda).is_some_and(|last| last != lambda)
            {
                hip.hipStreamSynchronize(stream)?;
            }
            if raw.gpu.is_some() || self.context.is_none() {
                return distribution.draw(rocrand, raw.generator, address as _, count);
            }
            let mut room = Vec::<u128>::new();
            room.try_reserve(request.bytes() / 16 + 2).map_err(|_| Error::AllocationFailed)?;
            // The sequence depends on how its destination is aligned.
            let staged = room.as_mut_ptr().cast::<u8>().add(address as usize % 16);
            distribution.draw(rocrand, raw.generator, staged.cast(), count)?;
            upload(address, slice_from_raw_parts(staged, request.bytes()), stream)
        }
    }
}

/// A build of rocRAND has code for some GPUs only.
fn rocrand_can_launch(context: &Context) -> Result<bool> {
    let verdict = verdict(&ROCRAND, context)?.inspect_err(|obstacle| {
        log::warn!("the CPU makes the random numbers, because this rocRAND {obstacle}");
    });
    Ok(verdict.is_ok())
}

struct Raw {
    generator: rocrand_generator,
    /// None if it computes on the host.
    gpu: Option<Context>,
}

// SAFETY: rocRAND's generators belong to no thread.
unsafe impl Send for Raw {}

impl Raw {
    fn new(algorithm: Algorithm, wanted: Option<Context>) -> Result<Self> {
        let gpu = match wanted {
            Some(context) if rocrand_can_launch(&context)? => wanted,
            _ => None,
        };
        let kind = algorithm.rocrand();
        let (rocrand, mut generator) = (rocrand()?, null_mut());
        // SAFETY: the pointer is valid.
        unsafe {
            match gpu {
                Some(_) => rocrand.rocrand_create_generator(&mut generator, kind),
                None => rocrand.rocrand_create_generator_host_blocking(&mut generator, kind),
            }
        }?;
        Ok(Self { generator, gpu })
    }

    /// Goes to the start of the sequence.
    fn configure(&mut self, settings: &Settings) -> Result {
        let (rocrand, generator) = (rocrand()?, self.generator);
        let ordering = settings.ordering.map(|ordering| match ordering {
            ROCRAND_ORDERING_PSEUDO_DYNAMIC if self.gpu.is_none() => {
                ROCRAND_ORDERING_PSEUDO_DEFAULT
            }
            ordering => ordering,
        });
        // SAFETY: the generator is alive.
        unsafe {
            rocrand.rocrand_set_seed(generator, settings.seed)?;
            if settings.kind.has_offset() {
                rocrand.rocrand_set_offset(generator, settings.offset)?;
            }
            if let Some(ordering) = ordering {
                rocrand.rocrand_set_ordering(generator, ordering)?;
            }
        }
        Ok(())
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        // Even a host generator calls HIP here, and aborts if HIP has shut down.
        let usable = self.gpu.map_or_else(|| Context::current().map(drop), |gpu| gpu.bind());
        if let (Ok(()), Ok(rocrand)) = (usable, rocrand()) {
            // SAFETY: nothing uses the generator after this, and freeing waits for its kernels.
            let _ = unsafe { rocrand.rocrand_destroy_generator(self.generator) };
        }
    }
}
