//! Barriers for some of a block's warps, built from atomics on shared memory.
//!
//! A barrier is a word that says which warps wait, how many have arrived, and their tally. The
//! warp that completes it clears the word, and wakes each waiting warp through that warp's mailbox.
//! So the barrier is free for other warps at once, however slowly these wake.

use std::cell::RefCell;

use ptx::ir::{self, Op, Operand};

use super::cluster::ClusterBarrier;
use super::synchronise_block;
use crate::llvm::AtomicOp::{LLVMAtomicRMWBinOpAdd, LLVMAtomicRMWBinOpXchg};
use crate::llvm::{Ir, Ordering, Scope, Value};
use crate::lower::warp::{self, WARP_SIZE};
use crate::lower::{bits, special, stop};
use crate::unit::Unit;

const BARRIERS: u32 = 16;
pub const MAX_WARPS: u32 = 32;

// Offsets in shared memory.
const MAILBOXES: u32 = 8 * BARRIERS;
const ENDED_WARPS: u32 = MAILBOXES + 4 * MAX_WARPS;
const SIZE: u32 = ENDED_WARPS + 4;

// Positions in a barrier's word, above a bit for each warp.
const ARRIVED: u32 = 32;
const TALLY: u32 = 48;

pub struct CountedBarriers<'a> {
    memory: Value<'a>,
    /// A bit for each barrier that some instruction may give a thread count.
    numbers: u32,
    cluster: Option<ClusterBarrier<'a>>,
    /// Where warps sleep while they wait.
    naps: RefCell<Vec<Value<'a>>>,
}

/// A bit for each barrier that the operand may name.
fn numbers(id: Operand) -> u32 {
    if let ir::Value::Immediate(id) = id.value { 1 << id } else { (1 << BARRIERS) - 1 }
}

impl<'a> CountedBarriers<'a> {
    pub fn of(ir: &'a Ir, unit: &Unit) -> Option<Self> {
        let counted = |instruction: &ir::Instruction| match instruction.op {
            Op::Barrier { id, threads: Some(_), .. } => Some(numbers(id)),
            _ => None,
        };
        let instructions = unit.bodies.values().flat_map(|body| body.instructions());
        let cluster = ClusterBarrier::of(ir, unit);
        let numbers = instructions.filter_map(counted).reduce(|a, b| a | b);
        let numbers = numbers.or(cluster.as_ref().map(|_| 0))?;
        let memory = ir.static_shared("zluda.counted_barriers", SIZE.into(), 8);
        Some(Self { memory, numbers, cluster, naps: RefCell::default() })
    }

    pub fn include(&self, id: Operand) -> bool {
        self.numbers & numbers(id) != 0
    }

    /// For the start of the kernel.
    pub fn reset(&self) {
        let ir = self.memory.ir();
        ir.when(special::thread_in_block(ir).equals(0), || {
            self.memory.store(ir.int(32).vector(SIZE / 4).constant(0), 8);
            self.cluster.iter().for_each(ClusterBarrier::reset);
        });
        synchronise_block(ir);
    }

    /// For the end of the kernel, where a barrier for all threads stops waiting for this warp.
    pub fn leave(&self) {
        let ir = self.memory.ir();
        let ended = self.memory.offset(ENDED_WARPS.into());
        ir.when(warp::is_leader(ir), || {
            self.cluster.iter().for_each(ClusterBarrier::leave);
            ended.atomic(LLVMAtomicRMWBinOpAdd, ir.u32(1), Ordering::Release, Scope::WorkGroup)
        });
    }

    /// For a finished unit in which a warp may stop, and so never arrive.
    pub fn poll_while_waiting(&self) {
        for nap in self.naps.take() {
            nap.build_before();
            stop::poll(nap.ir());
        }
    }

    pub fn cluster_half(&self, waits: bool) {
        let cluster = self.cluster.as_ref().expect("the unit has such an instruction");
        if waits { cluster.wait(|| self.nap()) } else { cluster.arrive() }
    }

    fn nap(&self) {
        let ir = self.memory.ir();
        self.naps.borrow_mut().push(ir.intrinsic("llvm.amdgcn.s.sleep", &[], &[ir.u32(1)]));
    }

    /// Gives the sum of every warp's `tally`, if this one `waits`.
    pub fn arrive(
        &self,
        id: Value<'a>,
        threads: Value<'a>,
        tally: Value<'a>,
        waits: bool,
    ) -> Value<'a> {
        let ir = self.memory.ir();
        let for_the_warp = || {
            let number = special::thread_in_block(ir) / WARP_SIZE;
            let own_bit = ir.int(64).constant(waits.into()) << number.to_unsigned(64);
            let word = self.memory.advance((id & (BARRIERS - 1)) * 8);
            let arrival =
                own_bit | ir.int(64).constant(1 << ARRIVED) | tally.to_unsigned(64) << TALLY;
            self.settle(word, threads, arrival, ir.int(64).constant(0));
            if waits { self.wait(word, threads, number, own_bit) } else { ir.u32(0) }
        };
        ir.fence(Ordering::Release, Scope::WorkGroup);
        let sum = ir.choose(warp::is_leader(ir), for_the_warp, || ir.u32(0));
        let sum = sum.apply("llvm.amdgcn.readfirstlane", &[]);
        ir.fence(Ordering::Acquire, Scope::WorkGroup);
        sum
    }

    fn wait(
        &self,
        word: Value<'a>,
        threads: Value<'a>,
        number: Value<'a>,
        own_bit: Value<'a>,
    ) -> Value<'a> {
        let ir = self.memory.ir();
        let [mail] = ir.repeat([ir.u32(0)], |_| {
            let mail = self.swap_mail(number, ir.u32(0));
            ir.when(mail.equals(0), || {
                self.nap();
                // The warps that are missing may have ended.
                ir.when(threads.equals(0), || {
                    self.settle(word, threads, ir.int(64).constant(0), own_bit)
                });
            });
            ([mail], mail.equals(0))
        });
        mail - 1
    }

    /// Adds `arrival` to the word, and completes the barrier if it is full and the warps in
    /// `still_waiting` are.
    fn settle(
        &self,
        word: Value<'a>,
        threads: Value<'a>,
        arrival: Value<'a>,
        still_waiting: Value<'a>,
    ) {
        let ir = self.memory.ir();
        let read = |place: Value<'a>, bits| {
            place.load(ir.int(bits), bits / 8).atomic(Ordering::Acquire, Scope::WorkGroup).value()
        };
        let warps = |threads: Value<'a>| (threads + (WARP_SIZE - 1)) / WARP_SIZE;
        let living = || {
            warps(special::threads_in_block(ir)) - read(self.memory.offset(ENDED_WARPS.into()), 32)
        };
        let expected = ir.choose(threads.equals(0), living, || warps(threads));
        let none = ir.int(64).constant(0);
        let [_, completed] = ir.repeat([read(word, 64), none], |[old, _]| {
            let new = old + arrival;
            let is_full = (new >> ARRIVED).to_unsigned(16).to_unsigned(32).at_least(expected)
                & (new & still_waiting).equals(still_waiting);
            let kept = new.or_when(is_full, 0);
            let found =
                word.compare_and_swap(old, kept, Ordering::AcquireRelease, Scope::WorkGroup);
            ([found, is_full.select(new, 0)], found.differs(old))
        });
        let (waiting, mail) = (completed.to_unsigned(32), (completed >> TALLY).to_unsigned(32) + 1);
        ir.when(waiting.differs(0), || {
            ir.repeat([waiting], |[waiting]| {
                self.swap_mail(bits::trailing_zeros(waiting), mail);
                let rest = waiting & (waiting - 1);
                ([rest], rest.differs(0))
            })
        });
    }

    /// A mailbox holds one more than the tally, or zero.
    fn swap_mail(&self, warp: Value<'a>, mail: Value<'a>) -> Value<'a> {
        let mailbox = self.memory.advance(warp * 4 + MAILBOXES);
        mailbox.atomic(LLVMAtomicRMWBinOpXchg, mail, Ordering::AcquireRelease, Scope::WorkGroup)
    }
}
