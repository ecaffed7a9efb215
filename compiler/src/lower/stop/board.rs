//! What a wave writes on the context's [`StopBoard`] as it stops, and how others read it.

use ptx::ir::Axis;
use zluda_protocol::{Binding, StopBoard};

use super::flow::{Calls, closure};
use crate::llvm::AtomicOp::LLVMAtomicRMWBinOpXchg;
use crate::llvm::{Function, Ir, Ordering, Scope, Value};
use crate::lower::{special, symbols};

/// What a hint on the chip holds once its block has stopped. Nothing clears it beforehand, as that
/// would take a barrier: a block that finds this there by chance only reads the board for nothing.
const HINT: u32 = 0x9d5c_70b3;

/// Shared memory is given out in multiples of this.
const SHARED_UNIT: usize = 512;
/// With up to this much shared memory each, sixteen blocks fit on a multiprocessor. That fills it
/// if they have 128 threads.
const LITTLE_SHARED: usize = 7 << 10;
/// The back end aligns a variable to no more than this of its own accord.
const SHARED_ALIGN: usize = 16;

/// An odd number with well-mixed bits.
const MIXER: u32 = 0x9e37_79b9;

/// What tells a wave cheaply that its block has not stopped.
#[derive(Clone, Copy)]
enum Hint<'a> {
    /// A word of shared memory.
    OnChip(Value<'a>),
    /// The flag of the whole context, where such a word could cost the kernel a resident block.
    Context {
        /// An intrinsic that gives an address among the launch's arguments.
        arguments: &'static str,
    },
}

pub struct Board<'a> {
    ir: &'a Ir,
    /// Present if the kernel checks after barriers.
    hint: Option<Hint<'a>>,
}

impl<'a> Board<'a> {
    /// `users` are the kernel's instructions that will stop, poll or check.
    pub fn new(ir: &'a Ir, calls: &Calls<'a>, checks: bool, users: &[Value<'a>]) -> Self {
        let hint = || {
            if has_room_on_chip(ir, &calls.functions) {
                Hint::OnChip(ir.static_shared("zluda.stop_hint", 4, 4))
            } else if users.iter().all(|it| it.block().function().is_kernel()) {
                Hint::Context { arguments: "llvm.amdgcn.kernarg.segment.ptr" }
            } else {
                // Only this one reaches a function, but working it out costs two instructions.
                Hint::Context { arguments: "llvm.amdgcn.implicitarg.ptr" }
            }
        };
        Self { ir, hint: checks.then(hint) }
    }

    /// The function for a thread that has faulted.
    pub fn define_stop(&self) -> Function<'a> {
        self.define(|| {
            self.flag().store(self.ir.u32(1), 4).volatile();
            self.end_wave();
        })
    }

    /// The function for a thread that waits.
    pub fn define_poll(&self) -> Function<'a> {
        self.define(|| {
            self.ir.when(read(self.flag(), 32, Scope::Device).differs(0), || self.end_wave());
        })
    }

    /// The function for after a barrier.
    pub fn define_check(&self) -> Option<Function<'a>> {
        let (ir, hint) = (self.ir, self.hint?);
        Some(self.define(|| {
            let may_have_stopped = match hint {
                Hint::OnChip(word) => read(word, 32, Scope::WorkGroup).equals(HINT),
                Hint::Context { .. } => read(self.flag(), 32, Scope::WorkGroup).differs(0),
            };
            ir.when(may_have_stopped, || {
                let has_stopped = read(self.own_mark(hint), 8, Scope::WorkGroup).differs(0);
                ir.when(has_stopped, || ir.end_wave());
            });
        }))
    }

    fn define(&self, body: impl FnOnce()) -> Function<'a> {
        let function = self.ir.internal_function("zluda.board", self.ir.void().function(&[]));
        ["alwaysinline", "convergent", "nounwind"].into_iter().for_each(|it| function.mark(it));
        function.new_block().enter();
        body();
        self.ir.ret(None);
        function
    }

    /// Ends the wave once its block can tell. The stores are volatile because the back end takes
    /// any atomic store for one that later loads depend on.
    fn end_wave(&self) {
        let ir = self.ir;
        if let Some(hint) = self.hint {
            self.own_mark(hint).store(ir.int(8).constant(1), 1).volatile();
            match hint {
                Hint::OnChip(word) => {
                    let (order, among) = (Ordering::Relaxed, Scope::WorkGroup);
                    word.atomic(LLVMAtomicRMWBinOpXchg, ir.u32(HINT), order, among);
                }
                // A wave that has only read the flag writes it too, past its block's caches.
                Hint::Context { .. } => _ = self.flag().store(ir.u32(1), 4).volatile(),
            }
        }
        ir.fence(Ordering::Release, Scope::Device);
        ir.end_wave();
    }

    fn flag(&self) -> Value<'a> {
        symbols::bound(self.ir, &Binding::StopBoard)
    }

    fn own_mark(&self, hint: Hint) -> Value<'a> {
        let ir = self.ir;
        // Launches that run together have their arguments in different places.
        let launch = match hint {
            Hint::OnChip(_) => ir.u32(0),
            Hint::Context { arguments } => ir.intrinsic(arguments, &[], &[]).to_address(32),
        };
        let [x, y, z] = [Axis::X, Axis::Y, Axis::Z].map(|it| special::index(ir, "workgroup", it));
        let row = [y, z].into_iter().fold(launch * MIXER, |mixed, it| (mixed + it) * MIXER);
        let place = ((row >> (u32::BITS - StopBoard::MARKS.ilog2())) + x) & (StopBoard::MARKS - 1);
        self.flag().advance(place + StopBoard::MARKS_OFFSET)
    }
}

fn read(place: Value<'_>, bits: u32, among: Scope) -> Value<'_> {
    place.load(place.ir().int(bits), bits / 8).atomic(Ordering::Relaxed, among).value()
}

/// Whether one more word of shared memory is sure to leave the kernel's occupancy alone.
fn has_room_on_chip<'a>(ir: &'a Ir, functions: &[Function<'a>]) -> bool {
    let is_used = |variable: Value<'a>| {
        let through_constants =
            |it: Value<'a>| if it.is_constant() { it.users() } else { Vec::new() };
        let users = closure([variable], through_constants).into_iter();
        users.filter(|it| !it.is_constant()).any(|it| functions.contains(&it.block().function()))
    };
    let used = ir.shared_variables().into_iter().filter(|(variable, _)| is_used(*variable));
    let sizes = used.map(|(_, size)| size.map(|size| size.next_multiple_of(SHARED_ALIGN)));
    sizes.sum::<Option<usize>>().is_some_and(|size| size < LITTLE_SHARED || size % SHARED_UNIT != 0)
}
