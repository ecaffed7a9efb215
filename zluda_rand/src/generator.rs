//! The program's generators.

use std::ffi::c_void;
use std::sync::Arc;

use parking_lot::Mutex;
use zluda_common::{HandleKind, HandleTable};
use zluda_math::{Context, Error, Queue, Result, Stream, ensure, valid};

use crate::distribution::Distribution;
use crate::engine::{Engine, Request, Settings};
use crate::generator_type::GeneratorType;
use crate::rocrand::ROCRAND;

pub static GENERATORS: HandleTable<Generator> = HandleTable::new(HandleKind::CurandGenerator);

pub struct Generator {
    pub kind: GeneratorType,
    /// None for a host generator.
    context: Option<Context>,
    state: Mutex<State>,
}

struct State {
    stream: Stream,
    engine: Arc<Mutex<Engine>>,
}

impl Generator {
    pub fn new(kind: GeneratorType, context: Option<Context>) -> Result<Self> {
        if kind.needs_rocrand() {
            ROCRAND.get()?;
        }
        let settings =
            Settings { kind, seed: 0, offset: 0, ordering: kind.default_ordering(), dimensions: 1 };
        let engine = Arc::new(Mutex::new(Engine::new(settings)));
        let state = Mutex::new(State { stream: Stream::default(), engine });
        Ok(Self { kind, context, state })
    }

    pub fn is_on_host(&self) -> bool {
        self.context.is_none()
    }

    pub fn set_stream(&self, stream: Stream) {
        self.state.lock().stream = stream;
    }

    /// As in cuRAND, a generator with an offset does not go back to the start unless `edit` says so.
    pub fn change(&self, edit: impl FnOnce(&mut Settings)) {
        let engine = &mut self.state.lock().engine;
        let mut settings = engine.lock().current();
        edit(&mut settings);
        match Arc::get_mut(engine) {
            Some(engine) => engine.get_mut().restart(settings),
            // A graph goes on with the sequence that it was captured with.
            None => *engine = Arc::new(Mutex::new(Engine::new(settings))),
        }
    }

    pub fn settings(&self) -> Settings {
        self.state.lock().engine.lock().current()
    }

    pub fn prepare(&self) -> Result {
        self.change(|_| ());
        // SAFETY: nothing is written.
        unsafe { self.submit(None) }
    }

    /// # Safety
    /// A host generator must be able to write `count` values at `to`.
    pub unsafe fn generate(
        &self,
        distribution: Distribution,
        to: *mut c_void,
        count: usize,
    ) -> Result {
        distribution.check(self.kind, count)?;
        let dimensions = self.settings().dimensions as usize;
        ensure(count.is_multiple_of(dimensions), Error::InvalidSize)?;
        if count == 0 {
            return Ok(());
        }
        let bytes = count.checked_mul(distribution.width()).ok_or(Error::InvalidValue)?;
        valid(!to.is_null() && to.addr().is_multiple_of(distribution.width()))?;
        let address = self.context.map_or(Ok(to as u64), |context| context.locate(to, bytes))?;
        // SAFETY: the driver knows the range, or else the caller vouches for it.
        unsafe { self.submit(Some(Request { distribution, address, count })) }
    }

    /// # Safety
    /// The request's memory must be writable.
    unsafe fn submit(&self, request: Option<Request>) -> Result {
        let (stream, engine) = {
            let state = self.state.lock();
            (state.stream, state.engine.clone())
        };
        // SAFETY: the caller's promise.
        let work = move |queue: Option<&Queue>| unsafe { engine.lock().run(queue, request) };
        match self.context {
            Some(context) => context.submit(stream, move |queue| work(Some(queue))),
            None if !self.kind.needs_rocrand() => work(None),
            // rocRAND's host generators call HIP too.
            None => Context::current().and_then(|_| work(None)),
        }
    }
}
