//! The statements in which threads wait for each other.

use super::memory::Extent;
use super::{Generator, Place};
use crate::expression::Operator;
use crate::grid::Span;
use crate::program::{
    Action, Cells, Collective, Critical, CriticalStyle, LockKind, Means, Meeting, Members,
    OBJECT_BYTES, Operation, Patience, Pattern, Queue, Relay, RelayStyle, Site, Turns, Via, Wait,
};

/// Barrier 0 is that of `__syncthreads`.
const NUMBERED_BARRIERS: u32 = 15;

impl Generator {
    fn span(&mut self, reach: Span) -> Span {
        let tile = Span::Lanes(self.pick(&[2, 4, 8, 16]));
        self.weighted(&[(2, tile), (4, Span::WARP), (3, Span::Block), (2, Span::Grid)]).min(reach)
    }

    fn members(&mut self, span: Span, place: Place) -> Members {
        // A lane that will exit may first be waiting for the lock.
        let names_absent = !place.holds_lock() && self.percent(60);
        Members { span, names_absent, is_aligned: place.is_aligned && self.percent(80) }
    }

    fn wait(&mut self) -> Wait {
        let patience = self.weighted(&[
            (7, Patience::Spins),
            (2, Patience::BacksOff),
            (2, Patience::CountsTries),
            (1, Patience::WatchesClock),
            (1, Patience::WatchesTimer),
            (3, Patience::Blocks),
        ]);
        Wait { patience, is_called: self.percent(12) }
    }

    fn pattern(&mut self) -> Pattern {
        let [row, rows, _] = self.grid.block.map(|size| size as usize);
        let distance = self.pick(&[1, 1, 1, 3, if rows > 1 { row } else { 16 }]);
        self.weighted(&[
            (3, Pattern::Previous(distance)),
            (3, Pattern::Next(distance)),
            (1, Pattern::First),
            (1, Pattern::Last),
            (1, Pattern::Parent),
            (1, Pattern::Zigzag),
        ])
    }

    pub fn critical(&mut self, place: Place, waits: u32) -> Action {
        let number = self.rng.usize(place.first_lock..self.locks.len());
        let lock = self.locks[number];
        let is_alone = self.percent(if waits > 0 { 40 } else { 80 });
        let span = if is_alone { Span::THREAD } else { self.span(place.reach.min(Span::Block)) };
        let (span, holder) =
            (span.min(lock.cells.span), self.grid.group(span.min(lock.cells.span)));
        let reads = match lock.kind {
            LockKind::ReaderWriter => {
                holder.clone().with(Operator::Remainder, 3).with(Operator::Unequal, 1)
            }
            _ => 0.into(),
        };
        let style = match self.rng.u32(..10) {
            0..2 if span == Span::THREAD => CriticalStyle::Guarded,
            2 if span == Span::THREAD => CriticalStyle::Fused,
            3 if span == Span::THREAD => {
                let level = self.below(place, 2);
                CriticalStyle::Recursive {
                    depth: self.below(place, 3).with(Operator::Add, 1),
                    level,
                }
            }
            4..7 => CriticalStyle::Sequence { acquire: self.via(place), release: self.via(place) },
            _ => CriticalStyle::Sequence { acquire: Via::Inline, release: Via::Inline },
        };
        let inside = Place { reach: span, first_lock: number + 1, may_break: false, ..place };
        Action::Critical(Critical {
            lock: number,
            holders: self.members(span, inside),
            stripe: holder.with(Operator::Remainder, lock.stripes),
            reads,
            wait: self.wait(),
            style,
            body: self.body(inside, waits),
        })
    }

    /// A statement that has no others inside it.
    pub fn wait_for_others(&mut self, site: Site, place: Place) -> Action {
        let span = self.span(place.reach);
        let for_threads = Extent { span, per: Span::THREAD, each: site.most_runs() };
        let for_groups = Extent { per: span, ..for_threads };
        match self.rng.u32(if span == Span::THREAD { 14..21 } else { 0..21 }) {
            0..5 => self.relay(for_threads, place),
            5..7 => {
                let counters = self.cells(for_groups, 8);
                let (data, wait) = (self.data(for_groups, counters.array), self.wait());
                Action::Turns(Turns { counters, data, is_descending: self.percent(50), wait })
            }
            7..9 => self.queue(for_groups, place),
            9..14 => {
                let means = self.means(site, for_groups);
                self.meeting(site, span, place, means)
            }
            14..20 => self.collective(place),
            _ => Action::Aggregate { total: self.totals(1) },
        }
    }

    fn relay(&mut self, extent: Extent, place: Place) -> Action {
        let flags = self.cells(extent, 8);
        let style = self.weighted(&[
            (4, RelayStyle::Sequence),
            (1, RelayStyle::Sides { waiters_first: true }),
            (1, RelayStyle::Sides { waiters_first: false }),
            (if place.holds_lock() { 0 } else { 2 }, RelayStyle::SourcesExit),
            (1, RelayStyle::Fused),
        ]);
        let data = self.data(extent, flags.array);
        Action::Relay(Relay { flags, data, pattern: self.pattern(), wait: self.wait(), style })
    }

    fn queue(&mut self, rings: Extent, place: Place) -> Action {
        let capacity = self.pick(&[1, 2, 5, 8]);
        let slots = Extent { each: rings.each * capacity, ..rings };
        // Threads can be more laps apart than a byte can tell.
        let laps = self.cells(slots, 16);
        Action::Queue(Queue {
            laps,
            data: self.data(slots, laps.array),
            tickets: self.array(Extent { each: rings.each * 2, ..rings }, 4, true),
            capacity,
            produces: self.condition(place),
            items_each: self.rng.u32(1..=2),
            wait: self.wait(),
            total: self.totals(1),
        })
    }

    fn means(&mut self, site: Site, extent: Extent) -> Means {
        // In a loop, the warps of two iterations would meet each other.
        let has_number = site.loops == 0 && self.numbered_barriers < NUMBERED_BARRIERS;
        let kinds = match extent.span {
            Span::Lanes(_) => 13,
            Span::Block => 22,
            Span::Grid => 1,
        };
        match self.rng.u32(..kinds) {
            0..3 => Means::Counter(self.cells(extent, 8), self.wait()),
            3 => Means::Latch(self.array(extent, OBJECT_BYTES, true)),
            4 | 5 => Means::Barrier(self.array(extent, OBJECT_BYTES, true)),
            6 | 7 => Means::CooperativeGroup,
            13..17 => Means::Counting,
            17.. if has_number => {
                self.numbered_barriers += 1;
                Means::Numbered(self.numbered_barriers)
            }
            _ => Means::Intrinsic,
        }
    }

    fn meeting(&mut self, site: Site, span: Span, place: Place, means: Means) -> Action {
        let extent = Extent { span, per: Span::THREAD, each: site.most_runs() };
        let data = match means {
            Means::Counter(Cells { array, .. }, _)
            | Means::Latch(array)
            | Means::Barrier(array) => self.data(extent, array),
            _ => self.array(extent, 4, true),
        };
        Action::Meeting(Meeting {
            members: self.members(span, place),
            means,
            data,
            pattern: self.pattern(),
        })
    }

    pub fn block_barrier(&mut self, site: Site, place: Place) -> Action {
        self.meeting(site, Span::Block, place, Means::Intrinsic)
    }

    fn collective(&mut self, place: Place) -> Action {
        let span = self.span(place.reach.min(Span::WARP));
        let lanes =
            if let Span::Lanes(lanes) = span { lanes } else { unreachable!("it is within a warp") };
        let (distance, pattern) = (self.pick(&[1, 1, 3, 4, 16]) % lanes, self.pattern());
        let operation = self.weighted(&[
            (3, Operation::Shuffle(pattern)),
            (2, Operation::ShuffleXor(distance)),
            (1, Operation::ShuffleUp(distance)),
            (1, Operation::ShuffleDown(distance)),
            (3, Operation::Ballot),
            (1, Operation::Any),
            (1, Operation::All),
            (1, Operation::MatchAny),
            (1, Operation::MatchAll),
            (1, Operation::Sum),
            (1, Operation::Minimum),
        ]);
        let uses_tile = lanes > 1 && self.percent(25);
        Action::Collective(Collective { members: self.members(span, place), operation, uses_tile })
    }
}
