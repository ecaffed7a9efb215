//! The instructions that do not end a block.

use super::*;
use crate::{FunctionId, Signature};

/// An operation. Operands are named as in the PTX manual, and each carries its own type: in
/// `mul.wide.s32`, `a.ty` is `.s32` and `dst.ty` is `.s64`.
///
/// All sources are read before any destination is written.
#[derive(Clone, Debug, PartialEq)]
#[rustfmt::skip]
pub enum Op {
    IntUnary { op: IntUnary, dst: Dest, a: Operand },
    IntBinary { op: IntBinary, dst: Dest, a: Operand, b: Operand },
    IntTernary { op: IntTernary, dst: Dest, a: Operand, b: Operand, c: Operand },
    /// `bfi`: `base` with the low `length` bits of `field` put at `position`.
    BitInsert { dst: Dest, field: Operand, base: Operand, position: Operand, length: Operand },
    /// `add.cc`, `addc`, `sub.cc`, `subc`, `mad.cc` and `madc`, which share one carry flag per
    /// thread. A subtraction's flag means "no borrow". The flag does not survive a call.
    Carry { op: CarryOp, carry_in: bool, carry_out: bool, dst: Dest, a: Operand, b: Operand },
    Video(Box<Video>),

    FloatUnary { op: FloatUnary, mode: FloatMode, dst: Dest, a: Operand },
    FloatBinary { op: FloatBinary, mode: FloatMode, dst: Dest, a: Operand, b: Operand },
    /// `fma`, and `mad` on floats: `a * b + c`, rounded once.
    Fma { mode: FloatMode, dst: Dest, a: Operand, b: Operand, c: Operand },
    /// `testp`
    TestFloat { class: FloatClass, dst: Dest, a: Operand },

    /// `p` gets the comparison and `q` its complement, each then combined. For a packed type, `p`
    /// gets the comparison of element 0 and `q` that of element 1.
    Setp { comparison: Comparison, p: Dest, q: Option<Dest> },
    /// False is 0. True is 1.0 in a float type and all ones otherwise. Packed sources give a result
    /// in each half of `dst`.
    Set { comparison: Comparison, dst: Dest },
    /// `selp`: `c ? a : b`.
    Select { dst: Dest, a: Operand, b: Operand, c: Operand },
    /// `slct`: `c >= 0 ? a : b`, where `c` is `.s32` or `.f32`.
    SelectBySign { ftz: bool, dst: Dest, a: Operand, b: Operand, c: Operand },

    /// `cvt` from `a.ty` to `dst.ty`. With `b`, `dst` is a pair: `a` goes to its upper half and `b`
    /// to its lower. A packed `a` is converted element by element.
    Convert { mode: ConvertMode, dst: Dest, a: Operand, b: Option<Operand> },
    /// `cvt.pack.sat`: clamps two `.s32` values to `bits` (2, 4, 8 or 16) each. `b` is lowest, then
    /// `a`, then the low bits of `c`, which is absent for 16.
    ConvertPack { bits: u8, signed: bool, dst: Dest, a: Operand, b: Operand, c: Option<Operand> },

    Move { dst: Dest, a: Operand },
    /// `mov` of a whole vector, element by element.
    MoveVector { dst: Vec<Dest>, a: Vec<Operand> },
    /// `mov d, {a, b, ...}`: the first part is lowest.
    Pack { dst: Dest, parts: Vec<Operand> },
    /// `mov {a, b, ...}, d`: the first part is lowest.
    Unpack { parts: Vec<Dest>, a: Operand },

    /// `ld` and `ldu`, of 1, 2, 4 or 8 elements of one type. The address is aligned to their total.
    Load { access: Access, dst: Vec<Dest>, address: Address },
    /// `st`, likewise.
    Store { access: Access, address: Address, values: Vec<Operand> },
    /// `st.bulk`: zeroes `size` bytes, a multiple of 8.
    ZeroFill { space: Space, address: Address, size: Operand },
    /// `atom`, or `red` if there is no `dst`. The type is `b.ty`. A vector has one for each element.
    Atomic { op: AtomicOp, access: Access, dst: Option<Dest>, address: Address, b: Operand },
    /// `cvta`: from an address in `space` to a generic one.
    ToGeneric { space: Space, dst: Dest, a: Operand },
    /// `cvta.to`: from a generic address to one in `space`.
    FromGeneric { space: Space, dst: Dest, a: Operand },
    /// `isspacep`
    IsSpace { space: Space, dst: Dest, a: Operand },
    /// `membar` and `fence`. The ordering is never weak, volatile or relaxed.
    Fence { ordering: Ordering, scope: Scope },
    /// `cp.async` from global to shared memory.
    AsyncCopy { to: Address, from: Address, bytes: u8, fill: AsyncFill },
    /// `cp.async.commit_group`
    AsyncCommit,
    /// `cp.async.wait_group`, with the number of groups that may stay pending, or `wait_all`.
    AsyncWait { pending: Option<u32> },
    /// `cp.async.bulk` without a tensor map.
    BulkCopy(Box<BulkCopy>),
    /// Gives a local address.
    Alloca { dst: Dest, size: Operand, align: u32 },
    StackSave { dst: Dest },
    StackRestore { a: Operand },

    /// `bar` and `barrier`. Without `threads`, the whole block takes part. `aligned` promises that
    /// all threads of a warp execute this same instruction.
    Barrier { op: BarrierOp, aligned: bool, id: Operand, threads: Option<Operand> },
    /// An operation on the object at a shared address, or at a generic one in shared memory.
    Mbarrier { op: MbarrierOp, address: Address },
    /// `mbarrier.pending_count`
    PendingArrivals { dst: Dest, state: Operand },
    /// An operation among a warp's threads. `members` is the member mask; the old `shfl` and `vote`
    /// have none, and neither has `activemask`.
    Warp { op: WarpOp, members: Option<Operand> },
    /// An operation on matrices, by all 32 threads of a warp.
    Matrix(Box<MatrixOp>),

    /// A texture or surface instruction. `handle` is a `.u64`, or the address of a reference.
    Image { handle: Operand, op: Box<ImageOp> },

    Call(Box<Call>),
    /// `nanosleep`
    Sleep { nanoseconds: Operand },
    /// `brkpt`
    Breakpoint,
    /// `griddepcontrol.launch_dependents`
    LaunchDependents,
    /// `griddepcontrol.wait`
    WaitForPrerequisites,
    /// An instruction that can affect only speed: `prefetch`, `prefetchu`, `applypriority`,
    /// `discard`, `pmevent` and `setmaxnreg`. (`createpolicy` is a move of zero.)
    Hint,
    /// A legal instruction that the IR cannot express. `what` is the instruction, or the special
    /// register or other operand that is to blame.
    Unsupported { what: String },
    /// The same, where it takes a part of NVIDIA's newer GPUs. Programs ask whether the device has
    /// that part, and many then branch around the instruction.
    MissingHardware { what: String },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub callee: Callee,
    /// One for each of the callee's parameters, of the same size. (An array of unknown size takes
    /// any size, and an argument of none if it was omitted.)
    pub arguments: Vec<Argument>,
    /// One for each of the callee's results, of the same size.
    pub results: Vec<ParamStorage>,
    /// `.uni`: the program promises that all active threads make the same call.
    pub uniform: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Callee {
    /// A device function, which may be only declared.
    Direct(FunctionId),
    Indirect {
        /// The address of a function.
        pointer: Operand,
        signature: Signature,
        /// The possible callees, if the call lists them.
        targets: Option<Vec<FunctionId>>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    Value(Operand),
    /// The contents of a `.param` variable.
    Local(LocalId),
}
