//! Notices when lockstep has kept apart two threads that were meant to meet.
//!
//! An operation that names an absent thread goes on without it. That is right if the thread was on
//! its way to the exit. It was wrong if the two come to an operation together later, or if each
//! has gone on without the other.

use std::cell::Cell;

use zluda_protocol::Fault;

use super::{active_lanes, ballot, fold_lanes, lane};
use crate::llvm::{Block, Ir, Value};
use crate::lower::Context;

/// A thread's words, by their offsets. Each has a bit for each lane.
#[derive(Clone, Copy)]
enum Word {
    /// Absent since the last aligned barrier.
    Missed = 0,
    /// Absent before that.
    MissedEarlier = 4,
    /// Absent once, and present later.
    Late = 8,
}

pub struct Watch<'a> {
    /// Passed to every device function.
    pub words: Value<'a>,
    /// Saves counting the same threads twice in a row.
    last_counted: Cell<Option<(Block<'a>, Value<'a>)>>,
}

impl<'a> Watch<'a> {
    pub fn start(ir: &'a Ir) -> Self {
        let watch = Self::resume(ir.local(ir.int(32).array(3), 4));
        [Word::Missed, Word::MissedEarlier, Word::Late]
            .into_iter()
            .for_each(|it| watch.set(it, ir.u32(0)));
        watch
    }

    pub fn resume(words: Value<'a>) -> Self {
        Self { words, last_counted: Cell::new(None) }
    }

    fn get(&self, word: Word) -> Value<'a> {
        self.words.offset(word as i64).load(self.words.ir().int(32), 4).value()
    }

    fn set(&self, word: Word, value: Value<'a>) {
        self.words.offset(word as i64).store(value, 4);
    }

    /// An operation among the `named` threads is about to run.
    pub fn count_in(&self, named: Value<'a>) {
        let ir = named.ir();
        let this = (ir.current_block(), named);
        if self
            .last_counted
            .replace(Some(this))
            .is_some_and(|last| last.0 == this.0 && last.1 == named)
        {
            return;
        }
        let (active, missed) = (active_lanes(ir), self.get(Word::Missed));
        self.set(Word::Late, self.get(Word::Late) | missed & active & named);
        self.set(Word::Missed, missed | named & !active);
    }

    /// Programs often name the whole warp in a branch that only some threads take, while the rest
    /// wait at a barrier. Nobody was to be met there.
    pub fn start_afresh(&self) {
        self.set(Word::MissedEarlier, self.get(Word::MissedEarlier) | self.get(Word::Missed));
        self.set(Word::Missed, self.words.ir().u32(0));
        self.last_counted.set(None);
    }

    /// All of the warp's threads must be here, at the end of the kernel.
    pub fn report(&self, context: &Context<'a>) {
        let ir = context.ir;
        let missed = (self.get(Word::Missed) | self.get(Word::MissedEarlier)) & active_lanes(ir);
        ir.when(ballot(missed.differs(0)).differs(0), || {
            let own_bit = ir.u32(1) << lane(ir);
            let missed_by = fold_lanes(missed, ir.u32(0), |lanes, their_bit, theirs| {
                lanes | (theirs & own_bit).differs(0).select(their_bit, 0)
            });
            ir.when((self.get(Word::Late) | missed & missed_by).differs(0), || {
                let kernel = &context.unit.module[context.unit.kernel];
                context.record_fault(Fault::ThreadsMissedEachOther, &kernel.name);
            });
        });
    }
}
