//! cuRAND's order for the generators that step from state to state. The lanes are stretches of one
//! sequence, far apart, and take turns to make an item: one value, or a pair of normal ones.

use std::marker::PhantomData;

use rocm_math_sys::rocrand::rocrand_ordering;
use zluda_math::kernel::{Grid, Type, Value, View, each, each_row};
use zluda_math::{Address, Array, Element, Matrix, Queue, Result};

use super::sampler::{Rule, Sampler};
use super::{Mirrored, Table, store};
use crate::engine::{Request, Settings};

pub type State<Word = u32> = [Word; 6];

pub trait Recurrence {
    const NAME: &str;
    /// After this many steps the words are back in their registers, which spares moving them.
    const ROTATION: i64;

    fn lanes(ordering: rocrand_ordering) -> usize;

    /// The first lane's state after this many steps.
    fn start(seed: u64, steps: u64) -> State;

    fn next_lane(state: State) -> State;

    fn word(state: &mut State) -> u32;

    fn uniform(state: &mut State, sampler: &Sampler) -> f64;

    fn word_on_gpu(state: State<Value>) -> Value;

    fn uniform_on_gpu(state: State<Value>, sampler: &Sampler<Value>) -> Value;
}

#[derive(Default)]
pub struct Lanes<R> {
    /// Empty until it is started. A device's generator advances only the copy on the GPU.
    states: Mirrored<State>,
    next_lane: usize,
    table: Table,
    recurrence: PhantomData<R>,
}

impl<R: Recurrence> Lanes<R> {
    pub fn restart(&mut self) {
        self.states.values.clear();
    }

    /// Gives each lane its state once the offset's words have been drawn from them in turn.
    fn start(&mut self, Settings { seed, offset, ordering, .. }: Settings) {
        let lanes = R::lanes(ordering);
        let first = R::start(seed, offset / lanes as u64);
        let states = std::iter::successors(Some(first), |state| Some(R::next_lane(*state)));
        self.states = Mirrored::new(states.take(lanes).collect());
        self.next_lane = (offset % lanes as u64) as usize;
        self.states.values[..self.next_lane].iter_mut().for_each(|state| _ = R::word(state));
    }

    /// Gives the number of items.
    ///
    /// # Safety
    /// As for [`crate::engine::Engine::run`].
    pub unsafe fn run(
        &mut self,
        settings: &Settings,
        queue: Option<&Queue>,
        request: Option<Request>,
    ) -> Result<usize> {
        if self.states.values.is_empty() {
            self.start(*settings);
        }
        let Some(Request { distribution, address, count }) = request else { return Ok(0) };
        let (sampler, lanes) = (Sampler::new(distribution, true), self.states.values.len());
        self.table.prepare(distribution);
        let items = if sampler.is_normal() { count / 2 } else { count };
        if let Some(queue) = queue {
            let states = Matrix::dense(Element::I32, self.states.on_gpu(queue)?, [6, lanes as i64]);
            let out = Array { element: sampler.element(), address: Address(address) };
            let numbers = [items, self.next_lane, lanes].map(|number| number as i64);
            let parameters = (out, states, numbers, sampler, self.table.on_gpu(queue)?);
            let grid = Grid::covering([lanes.min(items) as i64, 1], 1);
            // SAFETY: the caller vouches for the memory, and there is a state for each lane.
            unsafe { queue.launch(R::NAME, grid, parameters, kernel::<R>) }?;
        }
        // SAFETY: the caller vouches for `count` values.
        let put = |at, bits| unsafe { store(address, at, sampler.width, bits) };
        for item in (0..items).take_while(|_| queue.is_none()) {
            let state = &mut self.states.values[(self.next_lane + item) % lanes];
            match sampler.rule {
                Rule::Uniform => put(item, sampler.bits(R::uniform(state, &sampler))),
                Rule::Bits | Rule::Poisson => {
                    let point = u64::from(R::word(state)) << 32;
                    put(item, sampler.apply(point, &self.table.numbers.values));
                }
                Rule::Normal | Rule::LogNormal => {
                    let pair = sampler.pair([(); 2].map(|()| R::uniform(state, &sampler)));
                    (2 * item..).zip(pair).for_each(|(at, bits)| put(at, bits));
                }
            }
        }
        self.next_lane = (self.next_lane + items) % lanes;
        Ok(items)
    }
}

/// Thread `n` makes the items `n`, `n + lanes`... from the state of lane `first_lane + n`.
fn kernel<R: Recurrence>(parameters: (View, View, [Value; 3], Sampler<Value>, (View, Value))) {
    let (out, states, [items, first_lane, lanes], sampler, table) = parameters;
    each_row((0, lanes.min(items)), |thread| {
        let lane = thread + first_lane;
        let lane = lane.is_below(lanes).select(lane, lane - lanes);
        let state = [0, 1, 2, 3, 4, 5].map(|at| states.get(at, lane).real.to(Type::U32));
        let uniform = || R::uniform_on_gpu(state, &sampler);
        let make = |item: Value| match sampler.rule {
            Rule::Uniform => out.set(item, 0, uniform()),
            Rule::Bits | Rule::Poisson => {
                out.set(item, 0, sampler.apply(R::word_on_gpu(state).to(Type::U64) << 32, table));
            }
            Rule::Normal | Rule::LogNormal => (0..)
                .zip(sampler.pair([uniform(), uniform()]))
                .for_each(|(at, value)| out.set(item * 2 + at, 0, value)),
        };
        let next = Value::index(thread);
        // These take so long that the moves do not matter.
        let is_slow = sampler.rule == Rule::Poisson || sampler.is_normal() && sampler.width == 8;
        if !is_slow {
            each(thread, items - lanes * (R::ROTATION - 1), lanes * R::ROTATION, |first| {
                (0..R::ROTATION).for_each(|turn| make(first + lanes * turn));
                next.set(first + lanes * R::ROTATION);
            });
        }
        each(next, items, lanes, make);
        (0..).zip(state).for_each(|(at, word)| states.set(at, lane, word));
    });
}
