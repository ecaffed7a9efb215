//! Stacks that grow as a kernel runs: recursion, `alloca`, `stacksave` and `stackrestore`.
//!
//! Beyond its stack, a thread would silently overwrite another wave's. A function fills its frame
//! before any code of ours runs, so each check asks for a reserve: room for whatever can be called
//! before the next check.
//!
//! The hardware has one stack pointer for a wave, and PTX one for each thread. So each thread keeps
//! its own top, and the wave's pointer is only ever raised to cover them all, until the function
//! returns.

use ptx::ir::Dest;
use zluda_protocol::{Binding, Fault, StackNeed, Target};

use super::frame::Frame;
use super::symbols::slot_name;
use super::warp::WARP_SIZE;
use crate::link::Linked;
use crate::llvm::{AddressSpace, Function, Ir, Value};

/// Where an HSA dispatch packet has the size of a thread's stack.
const PRIVATE_SEGMENT_SIZE: i64 = 24;

/// What frames are aligned to.
const FRAME_ALIGN: u32 = 16;

/// A symbol for the most stack that one call can take before it is checked.
const LARGEST_CALL: &str = "zluda.largest_call";

/// The most that the wave's pointer can lie beyond the end of an allocation.
const ROUNDING: u32 = WARP_SIZE;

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

/// No frame reaches beyond this address.
fn top_of_frames(ir: &Ir, target: Target) -> Value<'_> {
    (wave_pointer(ir) + 1) * step(target)
}

fn make_dynamic(ir: &Ir) {
    // The size is 0, which LLVM cannot know.
    ir.make_frame_dynamic(wave_pointer(ir) >> 31);
}

/// A variable for the thread's top, in a function that has just been entered.
pub fn new_top(ir: &Ir, target: Target) -> Value<'_> {
    make_dynamic(ir);
    let top = ir.local(ir.int(32), 4);
    top.store(top_of_frames(ir, target), 4);
    top
}

/// Has the assembler define [`LARGEST_CALL`], if the stack is dynamic. The back end gives each function
/// a private symbol: the size of its frame, with the deepest of its calls that do not lead back to it.
pub fn measure_frames(ir: &mut Ir) {
    if !ir.has_variable(&slot_name(&Binding::StackReserve)) {
        return;
    }
    // Such a function would leave the saving of its registers to its caller, at every depth.
    ir.functions().into_iter().for_each(|function| function.unmark("norecurse"));
    let functions =
        ir.functions().into_iter().filter(|it| !it.is_kernel() && !it.blocks().is_empty());
    let size = |it: Function| format!(", \".L{}.private_seg_size\"", it.name().escape_ascii());
    ir.add_directive(&format!(
        ".set {LARGEST_CALL}, max(0{})",
        String::from_iter(functions.map(size))
    ));
}

pub fn stack_need(linked: &Linked) -> Option<StackNeed> {
    let &(_, bytes) = linked.numbers.iter().find(|(name, _)| name == LARGEST_CALL)?;
    Some(StackNeed { reserve: bytes + u64::from(ROUNDING) })
}

impl<'a> Frame<'a> {
    /// Calls a device function. Inlined into a recursive one, its variables and registers would be
    /// on the stack at every depth, where CUDA has them once.
    pub fn invoke(&self, callee: Function<'a>, arguments: &[Value<'a>]) -> Value<'a> {
        if self.context.unit.recursive.contains(&self.id) {
            callee.mark("noinline");
        }
        callee.call(arguments)
    }

    /// For the start of a function.
    pub fn guard_recursion(&self) {
        let recursive = &self.context.unit.recursive;
        if self.is_kernel() && !recursive.is_empty() {
            // The checks need their reserve even if LLVM removes the recursion.
            make_dynamic(self.ir);
        } else if recursive.contains(&self.id) {
            self.check_room(top_of_frames(self.ir, self.context.floats.target).to_unsigned(64));
        }
    }

    /// Ends the thread unless its stack has the reserve beyond `end`.
    fn check_room(&self, end: Value<'a>) {
        let ir = self.ir;
        let reserve = self.context.symbols.bound(&Binding::StackReserve).to_address(64);
        let packet = ir.intrinsic("llvm.amdgcn.dispatch.ptr", &[], &[]);
        let size = packet.offset(PRIVATE_SEGMENT_SIZE).load(ir.int(32), 4).invariant().value();
        let overflows = (end + reserve).above(size.to_unsigned(64));
        ir.when(overflows, || self.fault_and_continue_unreachably(Fault::StackOverflow));
    }

    /// It is 0 in a function that allocates nothing.
    pub fn top(&self) -> Value<'a> {
        self.stack_top.map_or(self.ir.u32(0), |top| top.load(self.ir.int(32), 4).value())
    }

    pub fn allocate_on_stack(&self, dst: Dest, size: Value<'a>, align: u32) {
        self.write(dst, self.allocate(size, align).to_unsigned(dst.ty.bits()));
    }

    /// Gives a local address.
    pub fn allocate(&self, size: Value<'a>, align: u32) -> Value<'a> {
        let ir = self.ir;
        let start = (self.top() + (align - 1)) & !(align - 1);
        let end = start.to_unsigned(64) + size.min(u32::MAX, false).to_unsigned(64);
        self.check_room(end);
        let end = end.to_unsigned(32);
        let step = step(self.context.floats.target);
        let unit = step.max(FRAME_ALIGN);
        let needed = ((end + (unit - 1)) & !(unit - 1)) / step;
        let needed = needed.apply("llvm.amdgcn.wave.reduce.umax", &[ir.u32(0)]);
        let raised = needed.max(wave_pointer(ir), false).to_pointer(AddressSpace::Private);
        raised.apply("llvm.stackrestore", &[]);
        self.restore_stack(end);
        start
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
