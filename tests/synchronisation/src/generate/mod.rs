//! Draws a program. Which threads reach a statement is not known here, so [`crate::model`] later
//! drops the statements that turn out not to be allowed.

mod control;
mod memory;
mod waits;

use fastrand::Rng;
use zluda_campaign::random::{percent, pick, weighted};

use crate::grid::{Grid, Span};
use crate::program::{Action, Body, Lock, Program, Site, Sizes, Statement};

const SHAPES: [(u32, [u32; 3]); 12] = [
    (6, [32, 1, 1]),
    (3, [64, 1, 1]),
    (3, [48, 1, 1]),
    (2, [7, 1, 1]),
    (1, [96, 1, 1]),
    (2, [1, 32, 1]),
    (3, [16, 2, 1]),
    (2, [5, 3, 4]),
    (1, [64, 2, 1]),
    (2, [32, 2, 1]),
    (1, [8, 2, 2]),
    (1, [1, 1, 40]),
];
/// Few enough for a byte to count them.
const MOST_THREADS: u32 = 192;
const MOST_KEPT: u32 = 150;
const MOST_NESTING: u32 = 4;

struct Generator {
    rng: Rng,
    grid: Grid,
    locks: Vec<Lock>,
    sizes: Sizes,
    sites: u32,
    numbered_barriers: u32,
    has_kept: bool,
}

/// What the statements around a place allow there.
#[derive(Clone, Copy)]
struct Place {
    /// How far away the threads that it may wait for are. Less than the grid if it holds a lock.
    reach: Span,
    /// The locks before this one may not be taken.
    first_lock: usize,
    loops: usize,
    nesting: u32,
    may_break: bool,
    is_aligned: bool,
}

impl Place {
    fn holds_lock(self) -> bool {
        self.first_lock > 0
    }

    fn inside(self) -> Self {
        Self { nesting: self.nesting + 1, ..self }
    }
}

pub fn program(mut rng: Rng) -> Program {
    let block = weighted(&mut rng, &SHAPES);
    let blocks = weighted(&mut rng, &[(5, 1), (3, 2), (1, 3), (1, 4)]);
    let grid = Grid { block, blocks: blocks.min(MOST_THREADS / block.iter().product::<u32>()) };
    // The first word of global memory, and that of shared memory, are for the blocks' tickets.
    let sizes = Sizes { global_bytes: 4, shared_bytes: 4, output_words: grid.threads() };
    let mut generator = Generator {
        rng: rng.fork(),
        grid,
        locks: Vec::new(),
        sizes,
        sites: 0,
        numbered_barriers: 0,
        has_kept: false,
    };
    generator.locks = (0..rng.u32(1..=3)).map(|_| generator.lock()).collect();
    // Small programs matter: in a large one, care that is taken for one wait covers the others too.
    let body = generator.phases(pick(&mut rng, &[1, 1, 1, 2, 2, 2, 3, 3, 4, 6]));
    Program {
        grid,
        takes_tickets: grid.blocks > 1 && percent(&mut rng, 35),
        parameter: rng.u32(..6),
        noise: (0..grid.threads() + MOST_KEPT).map(|_| rng.u32(..)).collect(),
        locks: generator.locks,
        body,
        sizes: generator.sizes,
        spelling: rng.u64(..),
    }
}

impl Generator {
    fn percent(&mut self, chance: u32) -> bool {
        percent(&mut self.rng, chance)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        pick(&mut self.rng, choices)
    }

    fn weighted<T: Copy>(&mut self, choices: &[(u32, T)]) -> T {
        weighted(&mut self.rng, choices)
    }

    fn statement(
        &mut self,
        place: Place,
        action: impl FnOnce(&mut Self, Site) -> Action,
    ) -> Statement {
        self.sites += 1;
        let site = Site { number: self.sites, loops: place.loops };
        Statement { site, action: action(self, site) }
    }

    /// Shares out a number of waits at random.
    fn shares(&mut self, waits: u32, parts: usize) -> Vec<u32> {
        let mut shares = vec![0; parts];
        (0..waits).for_each(|_| shares[self.rng.usize(..parts)] += 1);
        shares
    }

    fn phases(&mut self, waits: u32) -> Body {
        let place = Place {
            reach: Span::Grid,
            first_lock: 0,
            loops: 0,
            nesting: 0,
            may_break: false,
            is_aligned: true,
        };
        let (count, mut body) = (self.weighted(&[(5, 1), (3, 2), (1, 3)]), Body::new());
        for (phase, waits) in self.shares(waits, count).into_iter().enumerate() {
            if phase > 0 {
                body.push(self.statement(place, |it, site| it.block_barrier(site, place)));
            }
            body.extend(self.body(place, waits));
        }
        body
    }

    /// Statements that have about this many waits between them.
    fn body(&mut self, place: Place, mut waits: u32) -> Body {
        let mut body = Body::new();
        loop {
            if self.percent(50) {
                body.push(self.statement(place, |it, _| Action::Mix(it.quantity(place))));
            }
            if !place.holds_lock() && self.percent(if place.may_break { 15 } else { 7 }) {
                body.push(self.statement(place, |it, _| it.leave(place)));
            }
            if waits == 0 {
                return body;
            }
            let share = self.rng.u32(1..=waits);
            waits -= share;
            let may_nest = place.nesting < MOST_NESTING;
            body.push(self.statement(place, |it, site| {
                if may_nest && it.percent(if share > 1 { 75 } else { 45 }) {
                    it.control(site, place.inside(), share)
                } else if place.first_lock < it.locks.len()
                    && it.percent(if share > 1 { 90 } else { 36 })
                {
                    it.critical(place.inside(), share - 1)
                } else {
                    it.wait_for_others(site, place)
                }
            }));
        }
    }
}
