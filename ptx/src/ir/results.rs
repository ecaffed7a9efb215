//! The registers that an operation writes.

use super::*;

impl Op {
    pub fn for_each_result(&self, mut visit: impl FnMut(Reg)) {
        let mut all = |dests: &[Dest]| dests.iter().for_each(|dest| visit(dest.reg));
        match self {
            Self::IntUnary { dst, .. }
            | Self::IntBinary { dst, .. }
            | Self::IntTernary { dst, .. }
            | Self::BitInsert { dst, .. }
            | Self::Carry { dst, .. }
            | Self::FloatUnary { dst, .. }
            | Self::FloatBinary { dst, .. }
            | Self::Fma { dst, .. }
            | Self::TestFloat { dst, .. }
            | Self::Set { dst, .. }
            | Self::Select { dst, .. }
            | Self::SelectBySign { dst, .. }
            | Self::Convert { dst, .. }
            | Self::ConvertPack { dst, .. }
            | Self::Move { dst, .. }
            | Self::Pack { dst, .. }
            | Self::ToGeneric { dst, .. }
            | Self::FromGeneric { dst, .. }
            | Self::IsSpace { dst, .. }
            | Self::Alloca { dst, .. }
            | Self::StackSave { dst }
            | Self::PendingArrivals { dst, .. }
            | Self::Mbarrier { op: MbarrierOp::Test { dst, .. }, .. }
            | Self::Mbarrier { op: MbarrierOp::Arrive { state: dst, .. }, .. }
            | Self::Barrier { op: BarrierOp::Reduce { dst, .. }, .. } => all(&[*dst]),
            Self::MoveVector { dst, .. }
            | Self::Unpack { parts: dst, .. }
            | Self::Load { dst, .. } => all(dst),
            Self::Atomic { dst, .. } => all(dst.as_slice()),
            Self::Setp { p, q, .. } => [&[*p], q.as_slice()].into_iter().for_each(all),
            Self::Warp { op, .. } => op.results().into_iter().flatten().for_each(|dst| all(&[dst])),
            Self::Video(video) => all(&[video.dst]),
            Self::Matrix(op) => all(op.results()),
            Self::Image { op, .. } => op.results().into_iter().for_each(all),
            Self::Call(call) => {
                for result in &call.results {
                    if let ParamStorage::Reg(reg) = result {
                        visit(*reg);
                    }
                }
            }
            Self::Store { .. }
            | Self::ZeroFill { .. }
            | Self::Fence { .. }
            | Self::AsyncCopy { .. }
            | Self::AsyncCommit
            | Self::AsyncWait { .. }
            | Self::BulkCopy(_)
            | Self::StackRestore { .. }
            | Self::Barrier { .. }
            | Self::Mbarrier { .. }
            | Self::Sleep { .. }
            | Self::Breakpoint
            | Self::LaunchDependents
            | Self::WaitForPrerequisites
            | Self::Hint
            | Self::MissingHardware { .. }
            | Self::Unsupported { .. } => {}
        }
    }
}

impl WarpOp {
    /// Its word and its predicate, as far as it has them.
    pub fn results(self) -> [Option<Dest>; 2] {
        match self {
            Self::Sync => [None, None],
            Self::Vote { dst, .. } if dst.ty == Type::Pred => [None, Some(dst)],
            Self::ActiveMask { dst }
            | Self::Vote { dst, .. }
            | Self::MatchAny { dst, .. }
            | Self::Reduce { dst, .. } => [Some(dst), None],
            Self::Shuffle { dst, in_range: predicate, .. }
            | Self::MatchAll { dst, all_equal: predicate, .. } => [Some(dst), predicate],
            Self::Elect { lane, elected } => [Some(lane), Some(elected)],
        }
    }
}

impl ImageOp {
    fn results(&self) -> [&[Dest]; 2] {
        match self {
            Self::Sample { dst, resident, .. } => [dst, resident.as_slice()],
            Self::Load { dst, .. } => [dst, &[]],
            Self::Query { dst, .. } | Self::Is { dst, .. } => [std::slice::from_ref(dst), &[]],
            Self::Store { .. } | Self::Reduce { .. } => [&[], &[]],
        }
    }
}

impl MatrixOp {
    fn results(&self) -> &[Dest] {
        match self {
            Self::Multiply { d: dst, .. }
            | Self::Load { dst, .. }
            | Self::LoadBlocks { dst, .. } => dst,
            Self::Transpose { dst, .. } => std::slice::from_ref(dst),
            Self::Store { .. } | Self::StoreBlocks { .. } => &[],
        }
    }
}
