//! A place in a sequence.

use std::ffi::c_void;
use std::sync::OnceLock;

use hip_sys::{hipMemcpyKind, hipStream_t};
use rocm_math_sys::rocrand::*;
use zluda_bridge::{Context, hip, open_rocm};
use zluda_common::rocm::ROCRAND;

use crate::distribution::Distribution;
use crate::error::Result;
use crate::kind::Kind;
use crate::own::sobol::Sobol;
use crate::own::xorwow::Xorwow;
use crate::pseudo::Pseudo;

pub fn rocrand() -> Result<&'static Rocrand> {
    static LIBRARY: OnceLock<Rocrand> = OnceLock::new();
    if let Some(library) = LIBRARY.get() {
        return Ok(library);
    }
    let library = open_rocm(&ROCRAND)?;
    // SAFETY: it is rocRAND, of the driver's release.
    Ok(LIBRARY.get_or_init(|| unsafe { Rocrand::new(library) }))
}

/// All that decides a sequence.
#[derive(Clone, Copy)]
pub struct Settings {
    pub kind: Kind,
    pub seed: u64,
    pub offset: u64,
    /// None is the default.
    pub ordering: Option<rocrand_ordering>,
    pub dimensions: u32,
}

#[derive(Clone, Copy)]
pub struct Request {
    pub distribution: Distribution,
    /// In the engine's own memory: the GPU's or the host's.
    pub address: u64,
    pub count: usize,
}

pub struct Engine {
    settings: Settings,
    /// Since the offset: 32-bit words of a pseudorandom sequence, or points of a quasirandom one.
    drawn: u64,
    source: Source,
}

enum Source {
    Pseudo(Pseudo),
    Sobol(Sobol),
    Xorwow(Xorwow),
}

impl Engine {
    /// A host generator has no context.
    pub fn new(settings: Settings, context: Option<Context>) -> Self {
        let source = match settings.kind {
            Kind::Xorwow => Source::Xorwow(Xorwow::new(context)),
            Kind::Pseudo(algorithm) => Source::Pseudo(Pseudo::new(algorithm, context)),
            Kind::Sobol(variant) => Source::Sobol(Sobol::new(variant, context)),
        };
        Self { settings, drawn: 0, source }
    }

    /// The settings that would go on from here.
    pub fn current(&self) -> Settings {
        Settings { offset: self.settings.offset.wrapping_add(self.drawn), ..self.settings }
    }

    pub fn restart(&mut self, settings: Settings) {
        (self.settings, self.drawn) = (settings, 0);
        match &mut self.source {
            Source::Pseudo(pseudo) => pseudo.restart(),
            Source::Xorwow(xorwow) => xorwow.restart(),
            Source::Sobol(_) => {}
        }
    }

    /// Sets up the starting state, and fulfils the request if there is one.
    ///
    /// # Safety
    /// The request's memory must be writable. For a device's engine, this must be submitted work
    /// and `stream` the one that it was given.
    pub unsafe fn run(&mut self, stream: hipStream_t, request: Option<Request>) -> Result {
        let current = self.current();
        let drawn = match &mut self.source {
            Source::Pseudo(pseudo) => {
                // SAFETY: the caller's promise.
                unsafe { pseudo.run(&self.settings, stream, request) }?;
                request.map_or(0, |request| request.bytes() / 4)
            }
            Source::Xorwow(xorwow) => {
                // SAFETY: the caller's promise.
                unsafe { xorwow.run(&self.settings, stream, request) }?;
                request.map_or(0, |request| request.bytes() / 4)
            }
            Source::Sobol(sobol) => {
                let Some(request) = request else { return Ok(()) };
                // SAFETY: the caller's promise.
                unsafe { sobol.run(&current, stream, request) }?;
                request.count / current.dimensions as usize
            }
        };
        self.drawn = self.drawn.wrapping_add(drawn as u64);
        Ok(())
    }
}

impl Request {
    pub fn bytes(&self) -> usize {
        self.count * self.distribution.width()
    }
}

/// Copies to the GPU after the stream's earlier work, and waits.
///
/// # Safety
/// The values must fit at `address`, and the stream must be alive.
pub unsafe fn upload<T>(address: u64, values: *const [T], stream: hipStream_t) -> Result {
    let (bytes, kind) = (values.len() * size_of::<T>(), hipMemcpyKind::hipMemcpyDefault);
    // SAFETY: the caller's promise.
    Ok(unsafe {
        hip()?.hipMemcpyWithStream(address as *mut c_void, values.cast(), bytes, kind, stream)
    }?)
}
