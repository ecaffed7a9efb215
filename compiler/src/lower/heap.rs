//! `malloc` and `free`, over the memory that `zluda_protocol::Heap` describes.
//!
//! An allocation is a run of granules, the first of which holds their number. A thread claims a run
//! by setting its bits, and takes them back if another got one first. So no thread ever waits.

use std::mem::offset_of;

use zluda_protocol::{Binding, Heap};

use super::bits::{leading_zeros, shift_left, trailing_zeros};
use super::symbols::Symbols;
use crate::llvm::AtomicOp::*;
use crate::llvm::{self, AddressSpace, Ir, Ordering, Scope, Value};

/// `(size) -> address`
pub fn malloc_type(ir: &Ir) -> llvm::Type<'_> {
    ir.int(64).function(&[ir.int(64)])
}

/// `(address) -> whether it was null or an allocation`
pub fn free_type(ir: &Ir) -> llvm::Type<'_> {
    ir.int(1).function(&[ir.int(64)])
}

pub fn define_malloc<'a>(ir: &'a Ir, symbols: &Symbols<'a>, function: llvm::Function<'a>) {
    let (arena, size) = (Arena::enter(symbols, function), function.parameters()[0]);
    let zero = ir.int(64).constant(0);
    let count = size / Heap::GRANULE + (size % Heap::GRANULE).min(1, false) + 1;
    let allocate = || {
        // Threads that come together start at different places, and in an empty heap all succeed.
        let hint = arena.move_cursor(LLVMAtomicRMWBinOpAdd, count);
        let first = arena.claim_from(hint, count);
        let first =
            ir.choose(arena.holds(first, count), || first, || arena.claim_from(zero, count));
        let finish = || {
            arena.move_cursor(LLVMAtomicRMWBinOpUMax, first + count);
            arena.header(first).store(count, 8);
            arena.start + (first + 1) * Heap::GRANULE
        };
        ir.choose(arena.holds(first, count), finish, || zero)
    };
    ir.ret(Some(ir.choose(arena.holds(zero, count), allocate, || zero)));
}

pub fn define_free<'a>(ir: &'a Ir, symbols: &Symbols<'a>, function: llvm::Function<'a>) {
    let (arena, address) = (Arena::enter(symbols, function), function.parameters()[0]);
    let first = (address - arena.start) / Heap::GRANULE - 1;
    let release = || {
        let count = arena.header(first).load(ir.int(64), 8).value();
        let is_allocation = (count - 1).below(arena.granules - first);
        ir.when(is_allocation, || {
            // Freeing it again is then noticed, unless it has been reused.
            arena.header(first).store(ir.int(64).constant(0), 8);
            arena.release(first, first + count);
            arena.move_cursor(LLVMAtomicRMWBinOpUMin, first);
        });
        is_allocation
    };
    let is_inside = first.below(arena.granules) & (address % Heap::GRANULE).equals(0);
    ir.ret(Some(ir.choose(is_inside, release, || address.equals(0))));
}

struct Arena<'a> {
    ir: &'a Ir,
    cursor: Value<'a>,
    bitmap: Value<'a>,
    start: Value<'a>,
    granules: Value<'a>,
}

/// The part of a run that lies in one word of the bitmap.
struct Piece<'a> {
    word: Value<'a>,
    mask: Value<'a>,
    /// The granule of the word's lowest bit.
    base: Value<'a>,
    /// The granule after the piece.
    end: Value<'a>,
}

impl<'a> Arena<'a> {
    fn enter(symbols: &Symbols<'a>, function: llvm::Function<'a>) -> Self {
        function.new_block().enter();
        let heap = symbols.bound(&Binding::Heap);
        let field = |offset: usize| heap.offset(offset as i64).load(heap.ir().int(64), 8).value();
        Self {
            ir: heap.ir(),
            cursor: heap.offset(offset_of!(Heap, cursor) as i64),
            bitmap: field(offset_of!(Heap, bitmap)).to_pointer(AddressSpace::Global),
            start: field(offset_of!(Heap, start)),
            granules: field(offset_of!(Heap, granules)),
        }
    }

    fn header(&self, granule: Value<'a>) -> Value<'a> {
        (self.start + granule * Heap::GRANULE).to_pointer(AddressSpace::Global)
    }

    fn holds(&self, first: Value<'a>, count: Value<'a>) -> Value<'a> {
        self.granules.at_least(first + count)
    }

    fn move_cursor(&self, op: llvm::AtomicOp, operand: Value<'a>) -> Value<'a> {
        self.cursor.atomic(op, operand, Ordering::Relaxed, Scope::Device)
    }

    /// The first piece of the run from `first` to `end`, which is not empty.
    fn piece(&self, first: Value<'a>, end: Value<'a>) -> Piece<'a> {
        let base = first & !63_u64;
        let end = end.min(base + 64, false);
        let from = |granule: Value<'a>| {
            shift_left(self.ir.int(64).constant(u64::MAX), (granule - base).to_unsigned(32))
        };
        Piece { word: self.bitmap.advance(base / 8), mask: from(first) & !from(end), base, end }
    }

    /// Claims the first free run from `first` on. If there is none, gives one past the heap's end.
    fn claim_from(&self, first: Value<'a>, count: Value<'a>) -> Value<'a> {
        let ir = self.ir;
        let [first] = ir.repeat([first], |[first]| {
            let fits = self.holds(first, count);
            let next = ir.choose(fits, || self.next_candidate(first, first + count), || first);
            let is_free = fits & next.equals(first);
            let claimed =
                ir.choose(is_free, || self.claim(first, first + count), || ir.bool(false));
            ([next], fits & !claimed)
        });
        first
    }

    /// `first` if the run is free, and otherwise the next place where one may start.
    fn next_candidate(&self, first: Value<'a>, end: Value<'a>) -> Value<'a> {
        let [_, candidate] = self.ir.repeat([first, first], |[at, _]| {
            let piece = self.piece(at, end);
            let used = piece.word.load(self.ir.int(64), 8).atomic(Ordering::Relaxed, Scope::Device);
            let clashes = used.value() & piece.mask;
            let last_clash = (self.ir.u32(63) - leading_zeros(clashes | 1)).to_unsigned(64);
            let in_use = trailing_zeros(!(used.value() >> last_clash)).to_unsigned(64);
            let is_free = clashes.equals(0);
            let candidate = is_free.select(first, piece.base + last_clash + in_use);
            ([piece.end, candidate], is_free & piece.end.below(end))
        });
        candidate
    }

    /// Sets all the bits of a run or none, and tells which.
    fn claim(&self, first: Value<'a>, end: Value<'a>) -> Value<'a> {
        let ir = self.ir;
        let [reached] = ir.repeat([first], |[at]| {
            let Piece { word, mask, end: next, .. } = self.piece(at, end);
            let used = word.load(ir.int(64), 8).atomic(Ordering::Relaxed, Scope::Device).value();
            let is_free = (used & mask).equals(0);
            let set = || word.compare_and_swap(used, used | mask, Ordering::Acquire, Scope::Device);
            let at = (is_free & ir.choose(is_free, set, || used).equals(used)).select(next, at);
            ([at], is_free & at.below(end))
        });
        ir.when(reached.above(first) & reached.below(end), || self.release(first, reached));
        reached.equals(end)
    }

    fn release(&self, first: Value<'a>, end: Value<'a>) {
        self.ir.repeat([first], |[at]| {
            let piece = self.piece(at, end);
            // Addition is native on all memory, and the bits are known to be set.
            piece.word.atomic(LLVMAtomicRMWBinOpAdd, -piece.mask, Ordering::Release, Scope::Device);
            ([piece.end], piece.end.below(end))
        });
    }
}
