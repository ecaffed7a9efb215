//! `%smid`, by which programs index memory that they have sized by occupancy.
//!
//! The hardware's own numbers have gaps, and it may hold more blocks than the occupancy query says.
//! So each block takes a seat in the driver's count of each multiprocessor's blocks. Blocks are
//! admitted in order, and only as many as have seats: one that waits for an earlier block never
//! keeps that block out.

use std::mem::offset_of;

use ptx::ir::Special;
use zluda_protocol::{Binding, Seating};

use super::lease::Lease;
use super::{Context, special, stop};
use crate::llvm::AtomicOp::{LLVMAtomicRMWBinOpAdd, LLVMAtomicRMWBinOpSub};
use crate::llvm::{AddressSpace, Ir, Ordering, Scope, Value};
use crate::unit::Unit;

/// A block's place on a multiprocessor.
pub struct Seat<'a>(Lease<'a>);

pub fn is_needed(unit: &Unit) -> bool {
    unit.reads(|special| special == Special::SmId)
}

impl<'a> Seat<'a> {
    pub fn of(ir: &'a Ir, unit: &Unit) -> Option<Self> {
        is_needed(unit).then(|| Self(Lease::new(ir, "zluda.seat")))
    }

    pub fn multiprocessor(&self) -> Value<'a> {
        self.0.number()
    }

    /// For the start of the kernel.
    pub fn take(&self, context: &Context<'a>) {
        self.0.take(|ir| {
            let (launch, block) = (Launch::new(context), special::block_in_grid(ir, 64));
            let count = launch.multiprocessors;
            launch.await_admission(block, (count * launch.blocks_each).to_unsigned(64));
            let first = block.to_unsigned(32) % count;
            let [_, found] = ir.repeat([first, first], |[number, _]| {
                let next = (number + 1).or_when((number + 1).equals(count), 0);
                let is_full = !launch.try_to_sit(number);
                // A block that has stopped keeps its seat.
                ir.when(is_full, || stop::poll(ir));
                ([next, number], is_full)
            });
            found
        });
    }

    /// For the end of each thread.
    pub fn leave(&self, context: &Context<'a>) {
        self.0.leave(|ir| {
            let launch = Launch::new(context);
            let (order, among) = (Ordering::Release, Scope::Device);
            let seated = launch.seated(self.multiprocessor());
            seated.atomic(LLVMAtomicRMWBinOpSub, ir.u32(1), order, among);
            let [zero, one] = [0, 1].map(|number| ir.int(64).constant(number));
            let ended = launch.ended_blocks.atomic(LLVMAtomicRMWBinOpAdd, one, order, among) + 1;
            ir.when(ended.equals(special::blocks_in_grid(ir)), || {
                launch.ended_blocks.store(zero, 8).atomic(Ordering::Relaxed, among);
            });
        });
    }
}

/// The launch's [`Seating`], and the counts that go with it.
struct Launch<'a> {
    ended_blocks: Value<'a>,
    seated_blocks: Value<'a>,
    blocks_each: Value<'a>,
    multiprocessors: Value<'a>,
}

impl<'a> Launch<'a> {
    fn new(context: &Context<'a>) -> Self {
        let Context { ir, unit, shared, .. } = *context;
        let start = Seating::offset_after(super::argument::bytes_before_seating(unit, shared));
        let argument = context.functions[&unit.kernel].parameters()[0];
        let field = |offset: usize| {
            argument.offset((start + offset) as i64).load(ir.int(64), 8).invariant().value()
        };
        let blocks_each = field(offset_of!(Seating, blocks_each)).to_unsigned(32);
        let multiprocessors = context.symbols.bound(&Binding::Multiprocessors).to_address(32);
        let row = (blocks_each - 1) * multiprocessors * 4;
        Self {
            ended_blocks: field(offset_of!(Seating, ended_blocks)).to_pointer(AddressSpace::Global),
            seated_blocks: context.symbols.bound(&Binding::SeatedBlocks).advance(row),
            blocks_each,
            multiprocessors,
        }
    }

    fn await_admission(&self, block: Value<'a>, seats: Value<'a>) {
        let ir = block.ir();
        ir.repeat([], |[]| {
            let ended = self.ended_blocks.load(block.ty(), 8);
            let ended = ended.atomic(Ordering::Relaxed, Scope::Device).value();
            let must_wait = block.at_least(ended + seats);
            ir.when(must_wait, || {
                stop::poll(ir);
                ir.intrinsic("llvm.amdgcn.s.sleep", &[], &[ir.u32(4)]);
            });
            ([], must_wait)
        });
    }

    fn try_to_sit(&self, multiprocessor: Value<'a>) -> Value<'a> {
        let (ir, seated) = (multiprocessor.ir(), self.seated(multiprocessor));
        let seen = seated.load(ir.int(32), 4).atomic(Ordering::Relaxed, Scope::Device).value();
        let sit = || {
            seated.compare_and_swap(seen, seen + 1, Ordering::Acquire, Scope::Device).equals(seen)
        };
        ir.choose(seen.below(self.blocks_each), sit, || ir.bool(false))
    }

    fn seated(&self, multiprocessor: Value<'a>) -> Value<'a> {
        self.seated_blocks.advance(multiprocessor * 4)
    }
}
