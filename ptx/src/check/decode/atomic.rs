//! `atom` and `red`.

use super::memory::{SCOPES, SPACES, writable_address};
use super::{ArgKind, Decoder, Width};
use crate::Space;
use crate::Type::{self, *};
use crate::diagnostic::Result;
use crate::ir::{Access, Address, AtomicOp, Op, Ordering, Scope};

const BITS: &[Type] = &[B32, B64];
const ORDERED: &[Type] = &[U32, U64, S32, S64];
const HALVES: &[Type] = &[F16, F16x2, BF16, BF16x2];

type Operations = [(&'static str, (AtomicOp, &'static [Type]))];

/// `red` does not take the last.
const SCALAR_OPERATIONS: &Operations = &[
    (".add", (AtomicOp::Add, &[U32, U64, S32, F32, F64, F16, F16x2, BF16, BF16x2])),
    (".and", (AtomicOp::And, BITS)),
    (".or", (AtomicOp::Or, BITS)),
    (".xor", (AtomicOp::Xor, BITS)),
    (".inc", (AtomicOp::Inc, &[U32])),
    (".dec", (AtomicOp::Dec, &[U32])),
    (".min", (AtomicOp::Min, ORDERED)),
    (".max", (AtomicOp::Max, ORDERED)),
    (".exch", (AtomicOp::Exchange, &[B32, B64, B128])),
];
const VECTOR_OPERATIONS: &Operations = &[
    (".add", (AtomicOp::Add, &[F32, F16, F16x2, BF16, BF16x2])),
    (".min", (AtomicOp::Min, HALVES)),
    (".max", (AtomicOp::Max, HALVES)),
];
/// `red` does not take the last two.
const ORDERINGS: &[(&str, Ordering)] = &[
    (".relaxed", Ordering::Relaxed),
    (".release", Ordering::Release),
    (".acquire", Ordering::Acquire),
    (".acq_rel", Ordering::AcquireRelease),
];

impl Decoder<'_, '_> {
    pub(super) fn atomic(&mut self) -> Result<Op> {
        let returns = self.form.opcode == "atom";
        let lanes = self.form.choice(&[(".v2", 2), (".v4", 4), (".v8", 8)]);
        let (op, ty) = self.atomic_operation(returns, lanes.is_some())?;
        let b = self.last_operand()?;
        let (access, address) = self.atomic_access(returns, lanes.is_some())?;
        let d = if returns { Some(self.last_operand()?) } else { None };
        self.operands::<0>()?;
        let d = d.filter(|d| !matches!(d.kind, ArgKind::Sink));
        let Some(lanes) = lanes else {
            let dst = d.map(|d| d.dest(ty)).transpose()?;
            return Ok(Op::Atomic { op, access, dst, address, b: b.source(ty)? });
        };
        if lanes * ty.bits() as usize > 128 {
            return self.form.invalid("changes more than 128 bits");
        }
        // Only each element is atomic. The old values are written last, as one may replace a source.
        let mut old = Vec::new();
        for (b, index) in b.elements(lanes)?.iter().zip(0..) {
            let (address, b) = (address.element(index, ty), b.source(ty)?);
            old.push(self.compute(ty, |dst| Op::Atomic { op, access, dst: Some(dst), address, b }));
        }
        let Some(d) = d else { return Ok(Op::Hint) };
        Ok(Op::MoveVector { dst: self.dests(d.elements(lanes)?, ty, Width::Exact)?, a: old })
    }

    /// Takes the operands after `b`.
    fn atomic_operation(&mut self, returns: bool, is_vector: bool) -> Result<(AtomicOp, Type)> {
        if returns && !is_vector && self.form.flag(".cas") {
            let ty = self.form.ty(&[B16, B32, B64, B128])?;
            return Ok((AtomicOp::CompareAndSwap { new: self.last_operand()?.source(ty)? }, ty));
        }
        self.cache_policy()?;
        let scalar = &SCALAR_OPERATIONS[..SCALAR_OPERATIONS.len() - usize::from(!returns)];
        let (op, types) = self.form.one_of(if is_vector { VECTOR_OPERATIONS } else { scalar })?;
        let ty = self.form.ty(types)?;
        if HALVES.contains(&ty) {
            self.form.require(".noftz")?;
        }
        Ok((op, ty))
    }

    /// Takes the address, which is the last operand.
    fn atomic_access(&mut self, returns: bool, is_vector: bool) -> Result<(Access, Address)> {
        let form = &mut self.form;
        let ordering = form.choice(&ORDERINGS[..if returns { 4 } else { 2 }]);
        let scope = form.choice(SCOPES).unwrap_or(Scope::Gpu);
        let named = form.choice(&SPACES[..if is_vector { 1 } else { 4 }]).unwrap_or(Space::Generic);
        let (address, space) = writable_address(self.last_operand()?, named)?;
        if matches!(space, Space::Local | Space::Param) {
            return self.form.invalid(&format!("cannot reach {space} memory"));
        }
        let ordering = ordering.unwrap_or(Ordering::Relaxed);
        Ok((Access { space, ordering, scope, read_only: false, cache: None }, address))
    }
}
