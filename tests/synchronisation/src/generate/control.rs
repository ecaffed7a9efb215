//! Branches, loops and calls, and what they depend on.

use super::{Generator, MOST_KEPT, Place};
use crate::expression::{Expression, Operator, Variable};
use crate::grid::Span;
use crate::program::{Action, Branch, Leave, LoopStyle, MOST_TRIPS, Members, Site, Via};

impl Generator {
    /// A number that may differ between any threads, or only between some, with a bound for it.
    fn bounded_quantity(&mut self, place: Place) -> (Expression, u32) {
        let (grid, [x, y, z]) = (self.grid, self.grid.block);
        let counter = Variable::Counter(self.rng.usize(..place.loops.max(1)));
        let (variable, bound) = self.weighted(&[
            (4, (Variable::Thread, grid.block_size())),
            (3, (Variable::Lane, grid.block_size().min(32))),
            (if x > 1 { 3 } else { 1 }, (Variable::Index(0), x)),
            (if y > 1 { 6 } else { 0 }, (Variable::Index(1), y)),
            (if z > 1 { 4 } else { 0 }, (Variable::Index(2), z)),
            (
                if grid.block_size() > 32 { 3 } else { 0 },
                (Variable::Warp, grid.groups_in_block(Span::WARP)),
            ),
            (if grid.blocks > 1 { 2 } else { 0 }, (Variable::Block, grid.blocks)),
            (3, (Variable::Parameter, 6)),
            (if place.loops > 0 { 2 } else { 0 }, (counter, MOST_TRIPS)),
            (3, (Variable::Value, 8)),
            (2, (Variable::Global, 8)),
        ]);
        let quantity = Expression::from(variable);
        match variable {
            Variable::Value => (quantity.with(Operator::Remainder, bound), bound),
            Variable::Global => {
                (Expression::Input(quantity.into()).with(Operator::Remainder, bound), bound)
            }
            _ if bound > 8 && self.percent(25) => {
                (quantity.with(Operator::Divide, 8), bound.div_ceil(8))
            }
            _ if place.loops > 0 && self.percent(25) => {
                (quantity.with(Operator::Add, counter), bound)
            }
            _ => (quantity, bound),
        }
    }

    pub fn quantity(&mut self, place: Place) -> Expression {
        self.bounded_quantity(place).0
    }

    pub fn below(&mut self, place: Place, limit: u32) -> Expression {
        self.quantity(place).with(Operator::Remainder, limit)
    }

    /// 0 or 1.
    pub fn condition(&mut self, place: Place) -> Expression {
        use Operator::{AtLeast, Equal, Less, Remainder, Unequal};
        let (quantity, bound) = self.bounded_quantity(place);
        let (random, comparison) = (self.rng.u32(1..bound.max(2)), self.pick(&[Less, AtLeast]));
        match self.rng.u32(..10) {
            0..2 => quantity.with(Remainder, 2),
            2 => quantity.with(Remainder, 3).with(Unequal, 0),
            3..5 => quantity.with(self.pick(&[Equal, Unequal]), self.pick(&[0, 0, random])),
            _ => quantity.with(comparison, self.pick(&[bound.div_ceil(2), random])),
        }
    }

    pub fn leave(&mut self, place: Place) -> Action {
        let ways = [Leave::Exit, Leave::Break, Leave::Continue];
        let how = self.pick(if place.may_break { &ways } else { &ways[..1] });
        Action::Leave { how, condition: self.condition(place) }
    }

    pub fn via(&mut self, place: Place) -> Via {
        match self.rng.u32(..10) {
            0..5 => Via::Function,
            5 => Via::Pointer(0.into()),
            6 => Via::Pointer(self.condition(place)),
            _ => Via::Recursion(self.below(place, 4)),
        }
    }

    pub fn control(&mut self, site: Site, place: Place, waits: u32) -> Action {
        match self.rng.u32(..20) {
            0..5 if site.loops < 2 => self.repeat(place, waits),
            5..8 => {
                let via = self.via(place);
                let is_aligned = place.is_aligned && matches!(via, Via::Function);
                let body = self.body(Place { is_aligned, may_break: false, ..place }, waits);
                Action::Call { via, body }
            }
            8 if !std::mem::replace(&mut self.has_kept, true) => {
                Action::Keep { count: self.rng.u32(50..=MOST_KEPT), body: self.body(place, waits) }
            }
            _ => self.branch(place, waits),
        }
    }

    fn repeat(&mut self, place: Place, waits: u32) -> Action {
        let trips = match self.rng.u32(..4) {
            0 => self.rng.u32(2..=MOST_TRIPS).into(),
            1 => Expression::from(Variable::Parameter)
                .with(Operator::Remainder, 2)
                .with(Operator::Add, 2),
            2 => self.below(place, MOST_TRIPS).with(Operator::Add, 1),
            _ => self.below(place, MOST_TRIPS + 1),
        };
        let shift = self.below(place, 3);
        let style = match self.rng.u32(..10) {
            0..2 => LoopStyle::Delayed(shift),
            2..4 => LoopStyle::Chunked(shift),
            4 => LoopStyle::Recursive(shift),
            _ => LoopStyle::Plain { is_unrolled: self.percent(30) },
        };
        let inside = Place {
            loops: place.loops + 1,
            may_break: matches!(style, LoopStyle::Plain { .. } | LoopStyle::Delayed(_)),
            is_aligned: place.is_aligned && matches!(style, LoopStyle::Plain { .. }),
            ..place
        };
        Action::Loop { trips, style, body: self.body(inside, waits) }
    }

    fn branch(&mut self, place: Place, waits: u32) -> Action {
        let count = self.weighted(&[(5, 2), (1, 3)]);
        let selector = if count == 2 { self.condition(place) } else { self.below(place, 3) };
        let meetings = if self.percent(45) { self.rng.u32(1..=waits.min(2)) } else { 0 };
        let parts = meetings as usize + 1;
        let shares = self.shares(waits - meetings, count * parts);
        let arm = |shares: &[u32]| shares.iter().map(|&waits| self.body(place, waits)).collect();
        let arms = shares.chunks(parts).map(arm).collect();
        let copied = Place { is_aligned: false, ..place };
        let meeting = |_| self.statement(copied, |it, site| it.wait_for_others(site, copied));
        let meetings = (0..meetings).map(meeting).collect();
        let voters =
            Members { span: place.reach.min(Span::WARP), names_absent: false, is_aligned: false };
        let ballot = (count == 2 && self.percent(30)).then_some(voters);
        Action::Branch(Branch { selector, arms, meetings, ballot })
    }
}
