//! The values that an operation reads.

use super::*;

impl Address {
    /// What the offset is added to.
    pub fn base_value(self) -> Value {
        match self.base {
            Base::Reg(reg) => Value::Reg(reg),
            Base::Symbol(symbol) => Value::Address(symbol, 0),
            Base::Absolute => Value::Immediate(0),
        }
    }
}

impl Value {
    pub fn register(self) -> Option<Reg> {
        if let Self::Reg(reg) | Self::Not(reg) = self { Some(reg) } else { None }
    }
}

impl Instruction {
    /// Those of its operation, and its guard.
    pub fn for_each_source(&self, mut visit: impl FnMut(Value)) {
        self.guard.iter().for_each(|guard| visit(Value::Reg(guard.predicate)));
        self.op.for_each_source(visit);
    }
}

impl Op {
    /// An address counts as its base, and a `.param` argument as its address.
    pub fn for_each_source(&self, mut visit: impl FnMut(Value)) {
        Sources(&mut visit).of(self);
    }
}

struct Sources<'v>(&'v mut dyn FnMut(Value));

impl Sources<'_> {
    fn all<'o>(&mut self, operands: impl IntoIterator<Item = &'o Operand>) -> &mut Self {
        operands.into_iter().for_each(|operand| self.0(operand.value));
        self
    }

    fn at(&mut self, address: &Address) -> &mut Self {
        self.0(address.base_value());
        self
    }

    fn of(&mut self, op: &Op) -> &mut Self {
        match op {
            Op::IntUnary { a, .. }
            | Op::FloatUnary { a, .. }
            | Op::TestFloat { a, .. }
            | Op::Move { a, .. }
            | Op::Unpack { a, .. }
            | Op::ToGeneric { a, .. }
            | Op::FromGeneric { a, .. }
            | Op::IsSpace { a, .. }
            | Op::StackRestore { a }
            | Op::Alloca { size: a, .. }
            | Op::PendingArrivals { state: a, .. }
            | Op::Sleep { nanoseconds: a } => self.all([a]),
            Op::Carry { op: CarryOp::Mad { c, .. }, a, b, .. }
            | Op::IntTernary { a, b, c, .. }
            | Op::Fma { a, b, c, .. }
            | Op::Select { a, b, c, .. }
            | Op::SelectBySign { a, b, c, .. } => self.all([a, b, c]),
            Op::IntBinary { a, b, .. } | Op::FloatBinary { a, b, .. } | Op::Carry { a, b, .. } => {
                self.all([a, b])
            }
            Op::BitInsert { field, base, position, length, .. } => {
                self.all([field, base, position, length])
            }
            Op::Video(video) => self.all([&video.a, &video.b, &video.c]),
            Op::Setp { comparison, .. } | Op::Set { comparison, .. } => self
                .all([&comparison.a, &comparison.b])
                .all(comparison.combine.iter().map(|(_, c)| c)),
            Op::Convert { a, b, .. } => self.all([a]).all(b),
            Op::ConvertPack { a, b, c, .. } => self.all([a, b]).all(c),
            Op::MoveVector { a: parts, .. } | Op::Pack { parts, .. } => self.all(parts),
            Op::Load { address, .. } => self.at(address),
            Op::Store { address, values, .. } => self.at(address).all(values),
            Op::ZeroFill { address, size, .. } => self.at(address).all([size]),
            Op::Atomic { op, address, b, .. } => self.at(address).all([b]).atomic(op),
            Op::AsyncCopy { to, from, fill, .. } => self.at(to).at(from).all(match fill {
                AsyncFill::None => None,
                AsyncFill::SourceSize(a) | AsyncFill::IgnoreSource(a) => Some(a),
            }),
            Op::BulkCopy(copy) => {
                copy.mbarrier.iter().for_each(|address| _ = self.at(address));
                self.at(&copy.to.0).at(&copy.from.0).all([&copy.bytes]).all(&copy.mask)
            }
            Op::Barrier { op, id, threads, .. } => self.all([id]).all(threads).all(match op {
                BarrierOp::Reduce { predicate, .. } => Some(predicate),
                _ => None,
            }),
            Op::Mbarrier { op, address } => self.at(address).mbarrier(op),
            Op::Warp { op, members } => self.all(members).warp(op),
            Op::Matrix(op) => self.matrix(op),
            Op::Image { handle, op } => self.all([handle]).image(op),
            Op::Call(call) => self.call(call),
            Op::Fence { .. }
            | Op::AsyncCommit
            | Op::AsyncWait { .. }
            | Op::StackSave { .. }
            | Op::Breakpoint
            | Op::LaunchDependents
            | Op::WaitForPrerequisites
            | Op::Hint
            | Op::MissingHardware { .. }
            | Op::Unsupported { .. } => self,
        }
    }

    fn atomic(&mut self, op: &AtomicOp) -> &mut Self {
        if let AtomicOp::CompareAndSwap { new } = op { self.all([new]) } else { self }
    }

    fn mbarrier(&mut self, op: &MbarrierOp) -> &mut Self {
        match op {
            MbarrierOp::Init { count: a }
            | MbarrierOp::Expect { bytes: a }
            | MbarrierOp::Complete { bytes: a }
            | MbarrierOp::Test { phase: Phase::State(a) | Phase::Parity(a), .. } => self.all([a]),
            MbarrierOp::Arrive { count, bytes, .. } => self.all([count]).all(bytes),
            MbarrierOp::Invalidate | MbarrierOp::ArriveAfterCopies { .. } => self,
        }
    }

    fn warp(&mut self, op: &WarpOp) -> &mut Self {
        match op {
            WarpOp::Shuffle { a, b, c, .. } => self.all([a, b, c]),
            WarpOp::Vote { a, .. }
            | WarpOp::MatchAny { a, .. }
            | WarpOp::MatchAll { a, .. }
            | WarpOp::Reduce { a, .. } => self.all([a]),
            WarpOp::Sync | WarpOp::ActiveMask { .. } | WarpOp::Elect { .. } => self,
        }
    }

    fn matrix(&mut self, op: &MatrixOp) -> &mut Self {
        match op {
            MatrixOp::Multiply { a, b, c, sparsity, .. } => {
                self.all(a).all(b).all(c).all(sparsity.iter().map(|it| &it.metadata))
            }
            MatrixOp::Load { stored, .. } => self.at(&stored.address).all([&stored.stride]),
            MatrixOp::Store { stored, values } => {
                self.at(&stored.address).all([&stored.stride]).all(values)
            }
            MatrixOp::LoadBlocks { rows, .. } => self.at(&rows.address),
            MatrixOp::StoreBlocks { rows, values } => self.at(&rows.address).all(values),
            MatrixOp::Transpose { a, .. } => self.all([a]),
        }
    }

    fn image(&mut self, op: &ImageOp) -> &mut Self {
        match op {
            ImageOp::Sample { lookup, at, offset, .. } => {
                match lookup {
                    Lookup::Level(level) => self.all([level]),
                    Lookup::Gradients([x, y]) => self.all(x).all(y),
                    Lookup::Base | Lookup::Gather(_) => self,
                };
                self.location(at).all(offset)
            }
            ImageOp::Load { at, .. } => self.location(at),
            ImageOp::Store { at, values, .. } => self.location(at).all(values),
            ImageOp::Reduce { op, at, b, .. } => self.location(at).all([b]).atomic(op),
            ImageOp::Query { level, .. } => self.all(level),
            ImageOp::Is { .. } => self,
        }
    }

    fn location(&mut self, at: &Location) -> &mut Self {
        self.all(&at.coordinates).all(&at.layer)
    }

    fn call(&mut self, call: &Call) -> &mut Self {
        call.arguments.iter().for_each(|argument| self.0(argument.value()));
        if let Callee::Indirect { pointer, .. } = &call.callee { self.all([pointer]) } else { self }
    }
}

impl Argument {
    /// A `.param` variable counts as its address.
    pub fn value(self) -> Value {
        match self {
            Self::Value(operand) => operand.value,
            Self::Local(local) => Value::Address(Symbol::Local(local), 0),
        }
    }
}

impl Terminator {
    pub fn targets(&self) -> Vec<BlockId> {
        match self {
            Self::Jump(target) => vec![*target],
            Self::Branch { if_true, if_false, .. } => vec![*if_true, *if_false],
            Self::Switch { targets, .. } => targets.clone(),
            Self::Return | Self::Exit | Self::Trap => Vec::new(),
        }
    }

    /// What picks one of its targets.
    pub fn selector(&self) -> Option<Value> {
        match *self {
            Self::Branch { condition, .. } => Some(Value::Reg(condition)),
            Self::Switch { index, .. } => Some(index.value),
            Self::Jump(_) | Self::Return | Self::Exit | Self::Trap => None,
        }
    }
}
