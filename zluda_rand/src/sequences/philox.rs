//! Philox4x32-10 of Salmon and others, in cuRAND's order.
//!
//! The lanes take turns to make a group of four values. That takes one block of four words, or two
//! for doubles. A block is a function of the seed, the lane, and the count of the lane's earlier ones.

use std::ops::BitXor;

use zluda_math::kernel::{Grid, Type, Value, View, each_row, repeat_while, when};
use zluda_math::{Address, Array, Element, Queue, Result};

use super::sampler::{Sampler, point};
use super::{Mirrored, Table, store};
use crate::engine::Request;

const LANES: u64 = 65_536;
const GROUP: u64 = 4;
const MULTIPLIERS: [u32; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];

/// On the host or in a kernel.
trait Word: Copy + BitXor<Output = Self> {
    fn plus(self, term: u32) -> Self;

    /// The lower word of the product, and the upper.
    fn times(self, factor: u32) -> [Self; 2];
}

fn halves(number: u64) -> [u32; 2] {
    [number as u32, (number >> 32) as u32]
}

fn halves_on_gpu(number: Value) -> [Value; 2] {
    [number, number >> 32].map(|half| half.to(Type::U32))
}

impl Word for u32 {
    fn plus(self, term: u32) -> Self {
        self.wrapping_add(term)
    }

    fn times(self, factor: u32) -> [Self; 2] {
        halves(u64::from(self) * u64::from(factor))
    }
}

impl Word for Value {
    fn plus(self, term: u32) -> Self {
        self + i64::from(term)
    }

    fn times(self, factor: u32) -> [Self; 2] {
        halves_on_gpu(self.to(Type::U64) * i64::from(factor))
    }
}

fn block<W: Word>(mut key: [W; 2], [[a, b], [c, d]]: [[W; 2]; 2]) -> [W; 4] {
    (0..10).fold([a, b, c, d], |[a, b, c, d], _| {
        let ([a_low, a_high], [c_low, c_high]) = (a.times(MULTIPLIERS[0]), c.times(MULTIPLIERS[1]));
        let next = [c_high ^ b ^ key[0], c_low, a_high ^ d ^ key[1], a_low];
        key = [0, 1].map(|at| key[at].plus(KEY_STEPS[at]));
        next
    })
}

#[derive(Default)]
pub struct Philox {
    /// The groups of doubles that each lane has finished. Empty until there are doubles, and a
    /// device's generator advances only the copy on the GPU.
    extra_blocks: Mirrored<u64>,
    table: Table,
}

impl Philox {
    pub fn restart(&mut self) {
        self.extra_blocks = Mirrored::default();
    }

    /// The offset at which cuRAND starts again after a change: it counts only the finished groups.
    pub fn resumed(offset: u64, drawn: u64) -> u64 {
        offset.wrapping_add((offset % GROUP + drawn) / GROUP)
    }

    /// Writes the values from the one at `place` on.
    ///
    /// # Safety
    /// As for [`crate::engine::Engine::run`].
    pub unsafe fn run(
        &mut self,
        seed: u64,
        place: u64,
        queue: Option<&Queue>,
        Request { distribution, address, count }: Request,
    ) -> Result {
        let sampler = Sampler::new(distribution, true);
        self.table.prepare(distribution);
        if sampler.width == 8 && self.extra_blocks.values.is_empty() {
            self.extra_blocks = Mirrored::new(vec![0; LANES as usize]);
        }
        let (first_group, skipped) = (place / GROUP, place % GROUP);
        let end = skipped + count as u64;
        let groups = end.div_ceil(GROUP);
        if let Some(queue) = queue {
            let start = Address(address - skipped * sampler.width as u64);
            let out = Array { element: sampler.element(), address: start };
            let extra = Some(Address(self.extra_blocks.on_gpu(queue)?)).filter(|it| !it.is_null());
            let extra = extra.map(|address| Array { element: Element::I64, address });
            let threads = groups.min(LANES);
            let numbers = [seed, first_group, skipped, end, threads].map(u64::cast_signed);
            let parameters = (out, extra, numbers, sampler, self.table.on_gpu(queue)?);
            let grid = Grid::covering([threads as i64, 1], 1);
            // SAFETY: the caller vouches for the values after the skipped ones.
            return unsafe { queue.launch("philox", grid, parameters, kernel) };
        }
        for (group, first) in (first_group..).zip((0..end).step_by(GROUP as usize)) {
            let (lane, mut none) = (group % LANES, 0);
            let extra = self.extra_blocks.values.get_mut(lane as usize).unwrap_or(&mut none);
            let counters = (group / LANES + *extra..).map(|count| [count, lane].map(halves));
            let mut words = counters.flat_map(|counter| block(halves(seed), counter));
            let mut word = || u64::from(words.next().expect("the counters have no end"));
            let points = [(); 4].map(|()| point(sampler.width, &mut word));
            let values = match sampler.is_normal() {
                true => pairwise(points.map(|it| sampler.centred(it)), |it| sampler.pair(it)),
                false => points.map(|point| sampler.apply(point, &self.table.numbers.values)),
            };
            for (at, bits) in (first..end).zip(values).filter(|(at, _)| *at >= skipped) {
                // SAFETY: the caller vouches for `count` values.
                unsafe { store(address, (at - skipped) as usize, sampler.width, bits) };
            }
            *extra += u64::from(sampler.width == 8 && first + GROUP <= end);
        }
        Ok(())
    }
}

fn pairwise<T, U>([a, b, c, d]: [T; 4], pair: impl Fn([T; 2]) -> [U; 2]) -> [U; 4] {
    let [[a, b], [c, d]] = [[a, b], [c, d]].map(pair);
    [a, b, c, d]
}

type Parameters = (View, Option<View>, [Value; 5], Sampler<Value>, (View, Value));

/// `out` starts with the first group, and only its values from `skipped` to `end` are written.
fn kernel(parameters: Parameters) {
    let (out, extra_blocks, [seed, first_group, skipped, end, threads], sampler, table) =
        parameters;
    let (lanes, size, blocks) = (LANES as i64, GROUP as i64, sampler.width as i64 / 4);
    each_row((0, threads), |thread| {
        let group = first_group + thread;
        let (lane, count) = (group & (lanes - 1), group >> i64::from(LANES.ilog2()));
        let extra = extra_blocks.map_or(Value::index(0), |view| view.get(lane, 0).real);
        count.set(count + extra);
        let values = || {
            let counters = (0..).map(|next: i64| [count + next, lane].map(halves_on_gpu));
            let mut words = counters.flat_map(|counter| block(halves_on_gpu(seed), counter));
            let mut word = || words.next().expect("the counters have no end").to(Type::U64);
            let points = [(); 4].map(|()| point(sampler.width, &mut word));
            match sampler.is_normal() {
                true => pairwise(points.map(|it| sampler.centred(it)), |it| sampler.pair(it)),
                false => points.map(|point| sampler.apply(point, table)),
            }
        };
        let first = thread * size;
        let advance = || {
            count.set(count + blocks);
            extra.set(extra + (blocks - 1));
            first.set(first + lanes * size);
        };
        let part_of_group = || {
            for (at, value) in (0..).map(|at| first + at).zip(values()) {
                when(!at.is_below(skipped) & at.is_below(end), || out.set(at, 0, value));
            }
        };
        let is_finished = || first.is_below(end - (size - 1));
        when(first.is_below(skipped) & is_finished(), || {
            part_of_group();
            advance();
        });
        repeat_while(is_finished, || {
            (0..).zip(values()).for_each(|(at, value)| out.set(first + at, 0, value));
            advance();
        });
        when(first.is_below(end), part_of_group);
        if let Some(view) = extra_blocks.filter(|_| blocks > 1) {
            view.set(lane, 0, extra);
        }
    });
}
