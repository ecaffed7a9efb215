//! Where a program's atomics and data are.

use super::Generator;
use crate::grid::Span;
use crate::program::{Access, Array, Cells, Lock, LockKind, OBJECT_BYTES};

const MOST_SHARED_BYTES: u32 = 16 << 10;

/// The extent of an array: `each` elements for every group of `per`, for threads within a `span`.
#[derive(Clone, Copy)]
pub struct Extent {
    pub span: Span,
    pub per: Span,
    pub each: u32,
}

impl Generator {
    /// Reserves words of the output.
    pub fn totals(&mut self, count: u32) -> u32 {
        self.sizes.output_words += count;
        self.sizes.output_words - count
    }

    pub fn array(&mut self, extent: Extent, element_bytes: u32, may_be_shared: bool) -> Array {
        let bytes = extent.each * element_bytes;
        let in_block = bytes * self.grid.groups_in_block(extent.per);
        let fits = self.sizes.shared_bytes + in_block <= MOST_SHARED_BYTES;
        let is_shared = may_be_shared && extent.span < Span::Grid && fits && self.percent(55);
        let (end, bytes) = if is_shared {
            (&mut self.sizes.shared_bytes, in_block)
        } else {
            (&mut self.sizes.global_bytes, bytes * self.grid.groups(extent.per))
        };
        let offset = end.next_multiple_of(element_bytes.max(8));
        *end = (offset + bytes).next_multiple_of(8);
        Array { is_shared, offset }
    }

    fn crosses_warps(&self, span: Span) -> bool {
        span > Span::WARP && self.grid.block_size() > 32
    }

    /// The software GPU's check for races in shared memory takes only atomics in shared memory, and
    /// barriers, to order two warps. So there, and only there, a store is always an exchange.
    pub fn cells(&mut self, extent: Extent, least_bits: u32) -> Cells {
        let bits = self.weighted(&[(1, 8), (1, 16), (3, 32), (1, 64)]).max(least_bits);
        let array = self.array(extent, bits / 8, true);
        let access =
            self.weighted(&[(3, Access::Volatile), (2, Access::Functions), (3, Access::AtomicRef)]);
        // A narrow atomic reads its neighbours too.
        let touchers = if bits < 32 { Span::Block } else { extent.span };
        let is_watched = array.is_shared && self.crosses_warps(touchers);
        let stores_by_exchange = is_watched || access == Access::Functions;
        Cells { array, bits, span: extent.span, access, stores_by_exchange }
    }

    /// Plain words that these atomics guard.
    pub fn data(&mut self, extent: Extent, guard: Array) -> Array {
        self.array(extent, 4, guard.is_shared || !self.crosses_warps(extent.span))
    }

    pub fn lock(&mut self) -> Lock {
        let permits = self.rng.u32(2..=4);
        let kind = self.weighted(&[
            (4, LockKind::CompareAndSwap),
            (3, LockKind::Exchange),
            (2, LockKind::TestFirst),
            (3, LockKind::Ticket),
            (2, LockKind::Version),
            (2, LockKind::ReaderWriter),
            (2, LockKind::Semaphore(permits)),
            (1, LockKind::LibrarySemaphore(1)),
            (1, LockKind::LibrarySemaphore(permits)),
        ]);
        let span = self.weighted(&[
            (1, Span::Lanes(8)),
            (3, Span::WARP),
            (4, Span::Block),
            (4, Span::Grid),
        ]);
        let stripes = self.weighted(&[(5, 1), (2, 2), (1, 5)]);
        let extent = Extent { span, per: span, each: stripes };
        let mut cells = self.cells(extent, 8);
        if let LockKind::LibrarySemaphore(permits) = kind {
            // A binary semaphore is released by a store.
            cells.array =
                self.array(extent, OBJECT_BYTES, permits > 1 || !self.crosses_warps(span));
        }
        let data = self.data(Extent { each: 2 * stripes, ..extent }, cells.array);
        Lock { kind, cells, stripes, data, totals: self.totals(self.grid.groups(span) * stripes) }
    }
}
