//! Lets the threads of a warp take turns, for a kernel in which they wait for each other.
//!
//! The kernel becomes one loop. In each round, every thread that can run goes from where it paused
//! to its next pause. Between rounds the whole wave is active, and carries out each meeting whose
//! members have all come or ended.

use std::cell::RefCell;

use super::exchange::Exchange;
use super::{ballot, bits};
use crate::llvm::{Block, Ir, Type, Value};
use crate::lower::Context;
use crate::lower::barrier::BlockBarrier;
use crate::lower::frame::reinterpret;

// A thread's status. After these comes one for each kind of meeting that it can wait for.
const ENDED: u32 = 0;
const READY: u32 = 1;
const FIRST_WAITING: u32 = 2;

/// What threads wait for each other to do.
#[derive(Clone, Copy, PartialEq)]
pub enum Meeting {
    Exchange(Exchange),
    Barrier {
        barrier: BlockBarrier,
        aligned: bool,
    },
    /// Only to go on together from this point.
    Together(Point),
}

impl Meeting {
    /// Gives a word and a predicate.
    pub fn perform<'a>(
        self,
        context: &Context<'a>,
        operands: &[Value<'a>],
        named: Value<'a>,
    ) -> [Value<'a>; 2] {
        let word = match self {
            Self::Exchange(exchange) => return exchange.perform(operands, named),
            Self::Barrier { barrier, .. } => barrier.perform(context, operands),
            Self::Together(_) => context.ir.u32(0),
        };
        [word, context.ir.bool(false)]
    }
}

/// A place from which a thread can go on.
#[derive(Clone, Copy, PartialEq)]
pub struct Point(pub u32);

/// A thread's variable.
#[derive(Clone, Copy)]
struct Slot<'a>(Value<'a>, Type<'a>);

impl<'a> Slot<'a> {
    /// The first value is only there to be defined.
    fn new(ir: &'a Ir, bits: u32) -> Self {
        let slot = Self(ir.local(ir.int(bits), 1), ir.int(bits));
        slot.set(ir.u32(0));
        slot
    }

    fn get(self) -> Value<'a> {
        self.0.load(self.1, 1).value()
    }

    fn set(self, value: Value<'a>) {
        self.0.store(reinterpret(value, self.1, false), 1);
    }
}

pub struct Scheduler<'a> {
    ir: &'a Ir,
    round: Block<'a>,
    end_of_round: Block<'a>,
    status: Slot<'a>,
    point: Slot<'a>,
    named: Slot<'a>,
    operands: [Slot<'a>; 3],
    results: [Slot<'a>; 2],
    points: RefCell<Vec<Block<'a>>>,
    /// Each with the types of its operands.
    meetings: RefCell<Vec<(Meeting, Vec<Type<'a>>)>>,
}

impl<'a> Scheduler<'a> {
    /// The builder must be in the kernel's first block.
    pub fn new(ir: &'a Ir) -> Self {
        Self {
            ir,
            round: ir.new_block(),
            end_of_round: ir.new_block(),
            status: Slot::new(ir, 32),
            point: Slot::new(ir, 32),
            named: Slot::new(ir, 32),
            operands: [64, 32, 32].map(|bits| Slot::new(ir, bits)),
            results: [32, 1].map(|bits| Slot::new(ir, bits)),
            points: RefCell::default(),
            meetings: RefCell::default(),
        }
    }

    /// Ends the kernel's first block. The builder goes on inside the loop.
    pub fn start(&self) {
        let point = self.new_point();
        self.status.set(self.ir.u32(READY));
        self.point.set(self.ir.u32(point.0));
        self.ir.jump(self.round);
        self.enter(point);
    }

    pub fn new_point(&self) -> Point {
        let mut points = self.points.borrow_mut();
        points.push(self.ir.new_block());
        Point(points.len() as u32 - 1)
    }

    /// Moves the builder there.
    pub fn enter(&self, point: Point) {
        self.points.borrow()[point.0 as usize].enter();
    }

    /// Ends the thread's turn. Its next one starts at the point with this number.
    pub fn go_to(&self, point: Value<'a>) {
        self.pause(READY, point);
    }

    fn pause(&self, status: u32, point: Value<'a>) {
        self.status.set(self.ir.u32(status));
        self.point.set(point);
        self.ir.jump(self.end_of_round);
    }

    pub fn end_thread(&self) {
        self.pause(ENDED, self.ir.u32(0));
    }

    /// Lets the other threads have a turn.
    pub fn give_way(&self) {
        let point = self.new_point();
        self.go_to(self.ir.u32(point.0));
        self.enter(point);
    }

    pub fn gather(&self) {
        let next = Point(self.points.borrow().len() as u32);
        self.meet(Meeting::Together(next), &[], self.ir.u32(u32::MAX));
    }

    pub fn meet(
        &self,
        mut meeting: Meeting,
        operands: &[Value<'a>],
        named: Value<'a>,
    ) -> [Value<'a>; 2] {
        if let Meeting::Barrier { aligned, .. } = &mut meeting {
            *aligned = false;
        }
        let mut meetings = self.meetings.borrow_mut();
        let number =
            meetings.iter().position(|(known, _)| *known == meeting).unwrap_or_else(|| {
                meetings.push((meeting, operands.iter().map(|operand| operand.ty()).collect()));
                meetings.len() - 1
            });
        self.operands.iter().zip(operands).for_each(|(slot, operand)| slot.set(*operand));
        self.named.set(named);
        let point = self.new_point();
        self.pause(FIRST_WAITING + number as u32, self.ir.u32(point.0));
        self.enter(point);
        self.results.map(Slot::get)
    }

    /// Builds the loop, and leaves the builder after it, where all threads have ended.
    pub fn finish(&self, context: &Context<'a>) {
        let ir = self.ir;
        let (run, done) = (ir.new_block(), ir.new_block());
        let alive = || ballot(self.status.get().differs(ENDED));
        self.end_of_round.enter();
        ir.branch(alive().equals(0), done, self.round);

        self.round.enter();
        ir.when(self.may_meet(alive()), || self.hold_meetings(context));
        // It keeps LLVM from sending threads straight on from their meetings.
        ir.intrinsic("llvm.amdgcn.wave.barrier", &[], &[]);
        ir.branch(self.status.get().equals(READY), run, self.end_of_round);

        run.enter();
        let points: Vec<_> = (0..).zip(self.points.borrow().iter().copied()).collect();
        ir.switch(self.point.get(), &points[1..], points[0].1);
        done.enter();
    }

    /// Whether this thread's wait is over.
    fn may_meet(&self, alive: Value<'a>) -> Value<'a> {
        let (ir, status, named) = (self.ir, self.status.get(), self.named.get());
        let is_waiting = status.at_least(FIRST_WAITING);
        let each_group = || {
            let [_, is_complete] =
                ir.repeat([ballot(is_waiting), ir.bool(false)], |[pending, is_complete]| {
                    let first = bits::trailing_zeros(pending);
                    let as_first =
                        |own: Value<'a>| own.equals(own.apply("llvm.amdgcn.readlane", &[first]));
                    let belongs = as_first(status) & as_first(named);
                    let group = ballot(belongs);
                    let is_complete = is_complete | belongs & (named & alive & !group).equals(0);
                    ([pending & !group, is_complete], (pending & !group).differs(0))
                });
            is_complete
        };
        let is_complete = ir.choose(ballot(is_waiting).differs(0), each_group, || ir.bool(false));

        // If nobody can go on, the program has named threads that will not come. PTX leaves that
        // undefined, and lockstep would go on without them. Those at a barrier go last.
        let is_stuck = ballot(is_complete | status.equals(READY)).equals(0);
        let mut at_barrier = ir.bool(false);
        for (number, (meeting, _)) in (FIRST_WAITING..).zip(&*self.meetings.borrow()) {
            if let Meeting::Barrier { .. } = meeting {
                at_barrier = at_barrier | status.equals(number);
            }
        }
        let goes_first = is_waiting & !at_barrier;
        is_complete | is_stuck & (goes_first | is_waiting & ballot(goes_first).equals(0))
    }

    fn hold_meetings(&self, context: &Context<'a>) {
        let (ir, status) = (self.ir, self.status.get());
        for (number, (meeting, types)) in (FIRST_WAITING..).zip(&*self.meetings.borrow()) {
            if let Meeting::Together(_) = meeting {
                continue;
            }
            ir.when(status.equals(number), || {
                let read = |(slot, &ty): (&Slot<'a>, _)| reinterpret(slot.get(), ty, false);
                let operands: Vec<_> = self.operands.iter().zip(types).map(read).collect();
                let results = meeting.perform(context, &operands, self.named.get());
                self.results.iter().zip(results).for_each(|(slot, result)| slot.set(result));
            });
        }
        self.status.set(ir.u32(READY));
    }
}
