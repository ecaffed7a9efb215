//! Shared memory that does not fit on the chip.
//!
//! Each block borrows a window of global memory from the driver for as long as it runs. Shared
//! addresses keep their usual values, and are offsets in the window. Windows are aligned to their
//! size, so the low bits of a generic address are still the shared one.

use zluda_protocol::{Binding, SharedWindows};

use super::lease::Lease;
use super::symbols::Symbols;
use super::{special, stop};
use crate::llvm::{AddressSpace, Ir, Ordering, Scope, Value};

const OFFSET_MASK: u32 = SharedWindows::SIZE - 1;

/// A block's claim on a window.
pub struct WindowLease<'a>(Lease<'a>);

/// The start of the block's window.
#[derive(Clone, Copy)]
pub struct Window<'a>(Value<'a>);

impl<'a> WindowLease<'a> {
    pub fn new(ir: &'a Ir) -> Self {
        Self(Lease::new(ir, "zluda.window_lease"))
    }

    /// For the start of the kernel.
    pub fn take(&self, symbols: &Symbols<'a>) {
        self.0.take(|ir| {
            let count = count(symbols);
            let [number] = ir.repeat([special::block_in_grid(ir, 32)], |[previous]| {
                let number = (previous + 1) % count;
                let (free, taken) = (ir.u32(0), ir.u32(1));
                let found = lock(symbols, number).compare_and_swap(
                    free,
                    taken,
                    Ordering::Acquire,
                    Scope::Device,
                );
                // A block that has stopped keeps its window.
                ir.when(found.differs(free), || stop::poll(ir));
                ([number], found.differs(free))
            });
            number
        });
    }

    pub fn window(&self, symbols: &Symbols<'a>) -> Window<'a> {
        let start = self.0.number().to_unsigned(64) * SharedWindows::SIZE;
        Window(symbols.bound(&Binding::SharedWindows).advance(start))
    }

    /// For the end of each thread.
    pub fn leave(&self, symbols: &Symbols<'a>) {
        self.0.leave(|ir| {
            let lock = lock(symbols, self.0.number());
            lock.store(ir.u32(0), 4).atomic(Ordering::Release, Scope::Device);
        });
    }
}

fn count<'a>(symbols: &Symbols<'a>) -> Value<'a> {
    symbols.bound(&Binding::Multiprocessors).to_address(32) * SharedWindows::PER_MULTIPROCESSOR
}

fn lock<'a>(symbols: &Symbols<'a>, number: Value<'a>) -> Value<'a> {
    symbols.bound(&Binding::SharedWindows).advance(!number * 4)
}

impl<'a> Window<'a> {
    /// The global pointer for a shared or a generic address.
    pub fn at(self, address: Value<'a>) -> Value<'a> {
        self.0.advance(Self::offset(address).to_unsigned(64))
    }

    pub fn offset(address: Value<'a>) -> Value<'a> {
        address.to_unsigned(32) & OFFSET_MASK
    }

    pub fn holds(self, generic: Value<'a>) -> Value<'a> {
        let start = self.0.to_space(AddressSpace::Flat).to_address(64);
        (generic.to_address(64) - start).below(SharedWindows::SIZE)
    }
}
