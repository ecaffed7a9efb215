//! `alloca`, `stacksave` and `stackrestore`.
//!
//! The hardware has one stack pointer for a wave, and PTX one for each thread. So each thread keeps
//! its own top, and the wave's pointer is only ever raised to cover them all, until the function
//! returns.

use ptx::ir::Dest;
use zluda_protocol::{Fault, Target};

use super::frame::Frame;
use super::warp::WARP_SIZE;
use crate::llvm::{AddressSpace, Ir, Value};

/// Where an HSA dispatch packet has the size of a thread's stack.
const PRIVATE_SEGMENT_SIZE: i64 = 24;

/// What frames are aligned to.
const FRAME_ALIGN: u32 = 16;

/// The wave's stack pointer, over 32.
fn wave_pointer(ir: &Ir) -> Value<'_> {
    ir.intrinsic("llvm.stacksave", &[ir.pointer(AddressSpace::Private)], &[]).to_address(32)
}

/// How many of a thread's bytes one step of [`wave_pointer`] is. The register counts a whole wave's
/// bytes before RDNA 3, and one thread's since. LLVM scales it as if it always did the first,
/// except in the address that its own `alloca` gives, so that is of no use.
fn step(target: Target) -> u32 {
    if target.number() < 1100 { 1 } else { WARP_SIZE }
}

/// A variable for the thread's top, in a function that has just been entered.
pub fn new_top(ir: &Ir, target: Target) -> Value<'_> {
    // The size is 0, which LLVM cannot know.
    ir.make_frame_dynamic(wave_pointer(ir) >> 31);
    let top = ir.local(ir.int(32), 4);
    top.store((wave_pointer(ir) + 1) * step(target), 4);
    top
}

impl<'a> Frame<'a> {
    /// It is 0 in a function that allocates nothing.
    fn top(&self) -> Value<'a> {
        self.stack_top.map_or(self.ir.u32(0), |top| top.load(self.ir.int(32), 4).value())
    }

    pub fn allocate_on_stack(&self, dst: Dest, size: Value<'a>, align: u32) {
        let ir = self.ir;
        let start = (self.top() + (align - 1)) & !(align - 1);
        let end = start.to_unsigned(64) + size.min(u32::MAX, false).to_unsigned(64);
        // Beyond its stack, a thread would silently overwrite another wave's.
        let packet = ir.intrinsic("llvm.amdgcn.dispatch.ptr", &[], &[]);
        let limit = packet.offset(PRIVATE_SEGMENT_SIZE).load(ir.int(32), 4).invariant().value();
        let overflows = end.above(limit.to_unsigned(64));
        ir.when(overflows, || self.fault_and_continue_unreachably(Fault::StackOverflow));
        let end = end.to_unsigned(32);
        let step = step(self.context.floats.target);
        let unit = step.max(FRAME_ALIGN);
        let needed = ((end + (unit - 1)) & !(unit - 1)) / step;
        let needed = needed.apply("llvm.amdgcn.wave.reduce.umax", &[ir.u32(0)]);
        let raised = needed.max(wave_pointer(ir), false).to_pointer(AddressSpace::Private);
        raised.apply("llvm.stackrestore", &[]);
        self.restore_stack(end);
        self.write(dst, start.to_unsigned(dst.ty.bits()));
    }

    pub fn save_stack(&self, dst: Dest) {
        self.write(dst, self.top().to_unsigned(dst.ty.bits()));
    }

    pub fn restore_stack(&self, address: Value<'a>) {
        if let Some(top) = self.stack_top {
            top.store(address.to_unsigned(32), 4);
        }
    }
}
