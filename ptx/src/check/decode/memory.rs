//! Loads, stores, asynchronous copies and cache hints.

use super::{Arg, ArgKind, Decoder, Width};
use crate::Space;
use crate::Type::{self, *};
use crate::diagnostic::{Result, invalid};
use crate::ir::{
    Access, Address, AsyncFill, Base, CacheOp, Dest, Op, Operand, Ordering, Scope, Value,
};

pub const SCOPES: &[(&str, Scope)] = &[
    (".cta", Scope::Cta),
    (".cluster", Scope::Cluster),
    (".gpu", Scope::Gpu),
    (".sys", Scope::System),
];
const STORABLE: &[Type] =
    &[B8, B16, B32, B64, B128, U8, U16, U32, U64, S8, S16, S32, S64, F32, F64];
const PREFETCH_SIZES: &[&str] = &[".L2::64B", ".L2::128B", ".L2::256B"];
const L1_PRIORITIES: &[&str] = &[
    ".L1::evict_normal",
    ".L1::evict_unchanged",
    ".L1::evict_first",
    ".L1::evict_last",
    ".L1::no_allocate",
];
const L2_PRIORITIES: &[&str] =
    &[".L2::evict_normal", ".L2::evict_first", ".L2::evict_last", ".L2::evict_unchanged"];

/// Ordered so that atomics take the first four, and stores all but the last two.
pub const SPACES: &[(&str, Space)] = &[
    (".global", Space::Global),
    (".shared", Space::Shared),
    (".shared::cta", Space::Shared),
    // A launch without clusters has one block in each.
    (".shared::cluster", Space::Shared),
    (".local", Space::Local),
    (".param", Space::Param),
    (".param::func", Space::Param),
    (".param::entry", Space::KernelParam),
    (".const", Space::Const),
];
pub const LOAD_CACHE_OPS: &[(&str, CacheOp)] = &[
    (".ca", CacheOp::AllLevels),
    (".cg", CacheOp::GlobalLevel),
    (".cs", CacheOp::Streaming),
    (".lu", CacheOp::LastUse),
    (".cv", CacheOp::FetchAgain),
];
pub const STORE_CACHE_OPS: &[(&str, CacheOp)] = &[
    (".wb", CacheOp::WriteBack),
    (".cg", CacheOp::GlobalLevel),
    (".cs", CacheOp::Streaming),
    (".wt", CacheOp::WriteThrough),
];

/// Checks an address against the space that its instruction names, and gives the space it is in.
pub(super) fn address(argument: &Arg, named: Space) -> Result<(Address, Space)> {
    let (base, home, offset) = match argument.kind {
        ArgKind::Memory { base, space, offset } => (base, space, offset),
        ArgKind::Variable { symbol, space, offset, indexed: true } => {
            (Base::Symbol(symbol), Some(space), offset)
        }
        ArgKind::Element(address, space) => (Base::Reg(address), Some(space), 0),
        _ => return argument.mismatch("an address in brackets"),
    };
    let space = match (named, home) {
        (_, None) => named,
        (Space::Param | Space::KernelParam, Some(home @ (Space::Param | Space::KernelParam))) => {
            home
        }
        (Space::Generic, Some(home)) if home != Space::KernelParam => home,
        (_, Some(home)) if home == named || (named, home) == (Space::Local, Space::Param) => home,
        (_, Some(home)) => {
            return invalid(
                argument.span,
                format!("a {named} access cannot reach a {home} variable"),
            );
        }
    };
    Ok((Address { base, offset }, space))
}

pub(super) fn writable_address(argument: &Arg, named: Space) -> Result<(Address, Space)> {
    match address(argument, named)? {
        (_, space @ (Space::Const | Space::KernelParam)) => {
            invalid(argument.span, format!("{space} memory cannot be written"))
        }
        found => Ok(found),
    }
}

impl Decoder<'_, '_> {
    pub(super) fn dests(&mut self, parts: &[Arg], ty: Type, width: Width) -> Result<Vec<Dest>> {
        parts.iter().map(|part| self.dest_or_sink(part, ty, width)).collect()
    }

    /// Takes `.L2::cache_hint` and its operand.
    pub(super) fn cache_policy(&mut self) -> Result<()> {
        if self.form.flag(".L2::cache_hint") {
            self.last_operand()?.source(B64)?;
        }
        Ok(())
    }

    /// The modifiers that `ld` and `st` share, apart from the type and the vector size.
    fn access(
        &mut self,
        spaces: &[(&str, Space)],
        synchronising: (&str, Ordering),
        cache_ops: &[(&str, CacheOp)],
    ) -> Result<Access> {
        let form = &mut self.form;
        let space = form.choice(spaces).unwrap_or(Space::Generic);
        let orderings = [
            (".weak", Ordering::Weak),
            (".volatile", Ordering::Volatile),
            (".relaxed", Ordering::Relaxed),
            synchronising,
        ];
        let mut ordering = form.choice(&orderings).unwrap_or(Ordering::Weak);
        let is_scoped = !matches!(ordering, Ordering::Weak | Ordering::Volatile);
        let scope = if is_scoped { form.one_of(SCOPES)? } else { Scope::System };
        if is_scoped && !matches!(space, Space::Generic | Space::Global | Space::Shared) {
            return form.invalid(&format!("cannot order accesses to {space} memory"));
        }
        let may_be_global = matches!(space, Space::Generic | Space::Global);
        let is_mmio = (ordering, scope) == (Ordering::Relaxed, Scope::System)
            && may_be_global
            && form.flag(".mmio");
        if is_mmio {
            ordering = Ordering::Volatile;
        }
        let cache = if ordering == Ordering::Weak { form.choice(cache_ops) } else { None };
        if may_be_global && !is_mmio && form.opcode == "ld" {
            form.any(PREFETCH_SIZES);
        }
        if may_be_global && ordering != Ordering::Volatile {
            form.any(L1_PRIORITIES);
            form.any(L2_PRIORITIES);
            self.cache_policy()?;
        }
        Ok(Access { space, ordering, scope, read_only: false, cache })
    }

    fn vector_type(&mut self) -> Result<(usize, Type)> {
        let lanes = self.form.choice(&[(".v2", 2), (".v4", 4), (".v8", 8)]).unwrap_or(1);
        let ty = self.form.ty(STORABLE)?;
        if lanes * ty.bits() as usize > 256 {
            return self.form.invalid("moves more than 256 bits");
        }
        Ok((lanes, ty))
    }

    pub(super) fn load(&mut self) -> Result<Op> {
        let names_func = self.form.has(".param::func");
        let may_skip_coherence = !self.form.has(".weak") && self.form.has(".nc");
        let mut access = if self.form.opcode == "ldu" {
            let space = self.form.choice(&SPACES[..1]).unwrap_or(Space::Generic);
            let (ordering, scope) = (Ordering::Weak, Scope::System);
            Access { space, ordering, scope, read_only: true, cache: None }
        } else {
            let cache_ops = &LOAD_CACHE_OPS[..if may_skip_coherence { 3 } else { 5 }];
            self.access(SPACES, (".acquire", Ordering::Acquire), cache_ops)?
        };
        if access.space == Space::Param && !names_func {
            access.space = self.context.param_space;
        }
        if may_skip_coherence && (access.space, access.ordering) == (Space::Global, Ordering::Weak)
        {
            access.read_only = self.form.flag(".nc");
        }
        if (access.space, access.ordering) == (Space::Const, Ordering::Volatile) {
            return self.form.invalid("cannot order accesses to .const memory");
        }
        let (lanes, ty) = self.vector_type()?;
        let [d, a] = self.operands()?;
        let dst = self.dests(d.elements(lanes)?, ty, Width::AtLeast)?;
        let (address, space) = address(a, access.space)?;
        Ok(Op::Load { access: Access { space, ..access }, dst, address })
    }

    pub(super) fn store(&mut self) -> Result<Op> {
        let access = self.access(&SPACES[..7], (".release", Ordering::Release), STORE_CACHE_OPS)?;
        let (lanes, ty) = self.vector_type()?;
        let [a, b] = self.operands()?;
        let (address, space) = writable_address(a, access.space)?;
        let values = b.elements(lanes)?;
        let access = Access { space, ..access };
        let is_given = |value: &Arg| !matches!(value.kind, ArgKind::Sink);
        if lanes * ty.bits() as usize == 256 && !values.iter().all(is_given) {
            for (value, index) in values.iter().zip(0..).filter(|(value, _)| is_given(value)) {
                let (address, value) = (address.element(index, ty), value.source(ty)?);
                self.context.earlier.push(Op::Store { access, address, values: vec![value] });
            }
            return Ok(Op::Hint);
        }
        let values = values.iter().map(|value| value.source_of_width(ty, Width::AtLeast));
        Ok(Op::Store { access, address, values: values.collect::<Result<_>>()? })
    }

    /// `st.bulk`
    pub(super) fn zero_fill(&mut self) -> Result<Op> {
        self.form.flag(".weak");
        let named = self.form.choice(&SPACES[1..3]).unwrap_or(Space::Generic);
        let [a, size, value] = self.operands()?;
        value.integer("0", |value| value == 0)?;
        let (address, space) = writable_address(a, named)?;
        let is_narrow = matches!(size.kind, ArgKind::Reg(_, ty) if ty.bits() == 32);
        Ok(Op::ZeroFill { space, address, size: size.source(if is_narrow { U32 } else { U64 })? })
    }

    /// `commit_group` or `wait_group`.
    pub(super) fn async_group(&mut self) -> Result<Op> {
        if self.form.flag(".commit_group") {
            return self.operands::<0>().map(|_| Op::AsyncCommit);
        }
        self.form.require(".wait_group")?;
        let pending =
            self.operands::<1>()?[0].integer("a number of groups", |count| count >> 32 == 0)?;
        Ok(Op::AsyncWait { pending: Some(pending as u32) })
    }

    pub(super) fn async_copy(&mut self) -> Result<Op> {
        self.form.require(".async")?;
        if self.form.flag(".bulk") {
            return self.bulk_copy();
        }
        if self.form.flag(".mbarrier") {
            return self.arrival_after_copies();
        }
        if self.form.has(".commit_group") || self.form.has(".wait_group") {
            return self.async_group();
        }
        if self.form.flag(".wait_all") {
            return self.operands::<0>().map(|_| Op::AsyncWait { pending: None });
        }
        let (wanted, sizes) = self.form.one_of::<(_, &[u64])>(&[
            (".ca", ("4, 8 or 16", &[4, 8, 16])),
            (".cg", ("16", &[16])),
        ])?;
        self.form.one_of(&SPACES[1..3])?;
        self.form.require(".global")?;
        self.form.any(PREFETCH_SIZES);
        self.cache_policy()?;
        let fill = match self.optional_operand(3) {
            None => AsyncFill::None,
            Some(ignore @ Arg { kind: ArgKind::Reg(_, Pred) | ArgKind::Not(_), .. }) => {
                AsyncFill::IgnoreSource(ignore.source(Pred)?)
            }
            Some(size) => AsyncFill::SourceSize(size.source(U32)?),
        };
        let [to, from, size] = self.operands()?;
        let (to, from) = (address(to, Space::Shared)?.0, address(from, Space::Global)?.0);
        Ok(Op::AsyncCopy {
            to,
            from,
            bytes: size.integer(wanted, |size| sizes.contains(&size))? as u8,
            fill,
        })
    }

    pub(super) fn cache_hint(&mut self) -> Result<Op> {
        let (spaces, levels): (&[_], &[_]) = match self.form.opcode {
            "prefetch" => {
                (&[SPACES[0], SPACES[4]], &[".L1", ".L2", ".L2::evict_last", ".L2::evict_normal"])
            }
            "prefetchu" => (&[], &[".L1"]),
            "applypriority" => (&SPACES[..1], &[".L2::evict_normal"]),
            _ => (&SPACES[..1], &[".L2"]),
        };
        if !self.form.any(levels) {
            return self.form.needs(levels);
        }
        if !self.form.opcode.starts_with("prefetch") {
            self.last_operand()?.integer("128", |size| size == 128)?;
        }
        address(&self.operands::<1>()?[0], self.form.choice(spaces).unwrap_or(Space::Generic))?;
        Ok(Op::Hint)
    }

    /// A policy is opaque, and only ever a hint to other instructions, so any value serves.
    pub(super) fn create_policy(&mut self) -> Result<Op> {
        let counts = [(".range", (4, 4)), (".fractional", (1, 2)), (".cvt", (2, 2))];
        let (fewest, most) = self.form.one_of(&counts)?;
        if !(fewest..=most).contains(&self.arguments.len()) {
            return self.form.invalid("has the wrong number of operands");
        }
        self.form.any(&[".global", ".L2"]);
        self.form.any(L2_PRIORITIES);
        self.form.any(L2_PRIORITIES);
        let ty = self.form.ty(&[B64])?;
        Ok(Op::Move {
            dst: self.arguments[0].dest(ty)?,
            a: Operand { ty, value: Value::Immediate(0) },
        })
    }
}
