//! A place in a sequence.

use rocm_math_sys::rocrand::*;
use zluda_math::{Queue, Result};

use crate::distribution::Distribution;
use crate::generator_type::GeneratorType;
use crate::sequences::lanes::Lanes;
use crate::sequences::mrg32k3a::Mrg32k3a;
use crate::sequences::philox::Philox;
use crate::sequences::sobol::Sobol;
use crate::sequences::xorwow::Xorwow;
use crate::twister::Twister;

/// All that decides a sequence.
#[derive(Clone, Copy)]
pub struct Settings {
    pub kind: GeneratorType,
    pub seed: u64,
    pub offset: u64,
    pub ordering: rocrand_ordering,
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
    /// Since the offset: the items of lanes, Philox's values, or Sobol's points.
    drawn: u64,
    source: Source,
}

enum Source {
    Xorwow(Lanes<Xorwow>),
    Mrg32k3a(Lanes<Mrg32k3a>),
    Philox(Philox),
    Twister(Twister),
    Sobol(Sobol),
}

impl Engine {
    pub fn new(settings: Settings) -> Self {
        let source = match settings.kind {
            GeneratorType::Xorwow => Source::Xorwow(Lanes::default()),
            GeneratorType::Mrg32k3a => Source::Mrg32k3a(Lanes::default()),
            GeneratorType::Philox => Source::Philox(Philox::default()),
            GeneratorType::Twister(algorithm) => Source::Twister(Twister::new(algorithm)),
            GeneratorType::Sobol(variant) => Source::Sobol(Sobol::new(variant)),
        };
        Self { settings, drawn: 0, source }
    }

    /// The settings that cuRAND would start again with.
    pub fn current(&self) -> Settings {
        let offset = match self.source {
            Source::Philox(_) => Philox::resumed(self.settings.offset, self.drawn),
            _ => self.settings.offset.wrapping_add(self.drawn),
        };
        Settings { offset, ..self.settings }
    }

    pub fn restart(&mut self, settings: Settings) {
        (self.settings, self.drawn) = (settings, 0);
        match &mut self.source {
            Source::Xorwow(lanes) => lanes.restart(),
            Source::Mrg32k3a(lanes) => lanes.restart(),
            Source::Philox(philox) => philox.restart(),
            Source::Twister(twister) => twister.restart(),
            Source::Sobol(_) => {}
        }
    }

    /// Sets up the starting state, and fulfils the request if there is one. A host generator has
    /// no queue.
    ///
    /// # Safety
    /// The request's memory must be writable.
    pub unsafe fn run(&mut self, queue: Option<&Queue>, request: Option<Request>) -> Result {
        let (settings, current) = (&self.settings, self.current());
        // SAFETY: the caller's promise.
        let drawn = unsafe {
            match (&mut self.source, request) {
                (Source::Xorwow(lanes), _) => lanes.run(settings, queue, request),
                (Source::Mrg32k3a(lanes), _) => lanes.run(settings, queue, request),
                (Source::Twister(twister), _) => twister.run(settings, queue, request).map(|()| 0),
                (Source::Philox(philox), Some(request)) => {
                    let place = settings.offset.wrapping_add(self.drawn);
                    philox.run(settings.seed, place, queue, request).map(|()| request.count)
                }
                (Source::Sobol(sobol), Some(request)) => {
                    let points = request.count / settings.dimensions as usize;
                    sobol.run(&current, queue, request).map(|()| points)
                }
                (Source::Philox(_) | Source::Sobol(_), None) => Ok(0),
            }
        }?;
        self.drawn = self.drawn.wrapping_add(drawn as u64);
        Ok(())
    }
}

impl Request {
    pub fn bytes(&self) -> usize {
        self.count * self.distribution.width()
    }
}
