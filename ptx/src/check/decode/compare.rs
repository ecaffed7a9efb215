//! Comparison and selection.

use super::{Decoder, Width};
use crate::Type::{self, *};
use crate::diagnostic::Result;
use crate::ir::{BoolOp, Comparison, Op, Relation};

const SELECTABLE: &[Type] = &[B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64];
const COMPARABLE: &[Type] =
    &[B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64, F16, F16x2, BF16, BF16x2];

/// Ordered so that each kind of type takes a run of them.
#[rustfmt::skip]
const RELATIONS: &[(&str, Relation)] = &[
    (".lo", Relation::Lt), (".ls", Relation::Le), (".hi", Relation::Gt), (".hs", Relation::Ge),
    (".eq", Relation::Eq), (".ne", Relation::Ne),
    (".lt", Relation::Lt), (".le", Relation::Le), (".gt", Relation::Gt), (".ge", Relation::Ge),
    (".equ", Relation::Equ), (".neu", Relation::Neu), (".ltu", Relation::Ltu),
    (".leu", Relation::Leu), (".gtu", Relation::Gtu), (".geu", Relation::Geu),
    (".num", Relation::Num), (".nan", Relation::Nan),
];

impl Decoder<'_, '_> {
    fn comparison(&mut self, ty: Type, ftz: bool) -> Result<Comparison> {
        let relation = self.form.one_of(match ty {
            _ if ty.is_bits() => &RELATIONS[4..6],
            _ if ty.is_unsigned() => &RELATIONS[..10],
            _ if ty.is_signed() => &RELATIONS[4..10],
            _ => &RELATIONS[4..],
        })?;
        let operators = [(".and", BoolOp::And), (".or", BoolOp::Or), (".xor", BoolOp::Xor)];
        let combine = match self.form.choice(&operators) {
            Some(op) => Some((op, self.last_operand()?.source(Pred)?)),
            None => None,
        };
        let [_, a, b] = self.operands()?;
        Ok(Comparison { relation, ftz, a: a.source(ty)?, b: b.source(ty)?, combine })
    }

    pub(super) fn setp(&mut self) -> Result<Op> {
        let ty = self.form.ty(COMPARABLE)?;
        let ftz = self.form.ftz(ty);
        let comparison = self.comparison(ty, ftz)?;
        let (p, q) = self.dest_pair(&self.arguments[0], Pred)?;
        if q.is_some() && matches!(ty, F16 | BF16) {
            return self.arguments[0].mismatch("one predicate");
        }
        Ok(Op::Setp { comparison, p, q })
    }

    pub(super) fn set(&mut self) -> Result<Op> {
        let result = self.form.ty(&[U16, U32, S16, S32, F32, F16, F16x2, BF16, BF16x2])?;
        let ty = self.form.ty(COMPARABLE)?;
        let allowed = match result {
            U32 | S32 => true,
            U16 | S16 => matches!(ty, F16 | BF16),
            F32 => SELECTABLE.contains(&ty),
            F16 => !ty.is_packed() && ty != BF16,
            BF16 => !ty.is_packed(),
            _ => ty == result,
        };
        if !allowed {
            return self.form.invalid(&format!("cannot give {result} from {ty}"));
        }
        let ftz = result != BF16 && self.form.ftz(ty);
        Ok(Op::Set { comparison: self.comparison(ty, ftz)?, dst: self.arguments[0].dest(result)? })
    }

    pub(super) fn select(&mut self) -> Result<Op> {
        let ty = self.form.ty(SELECTABLE)?;
        let [d, a, b, c] = self.operands()?;
        let (dst, a, b) =
            (d.dest(ty)?, a.any_source(ty, Width::Exact)?, b.any_source(ty, Width::Exact)?);
        Ok(Op::Select { dst, a, b, c: c.source(Pred)? })
    }

    pub(super) fn select_by_sign(&mut self) -> Result<Op> {
        let (ty, selector) = (self.form.ty(SELECTABLE)?, self.form.ty(&[S32, F32])?);
        let [d, a, b, c] = self.operands()?;
        let (dst, a, b) = (d.dest(ty)?, a.source(ty)?, b.source(ty)?);
        Ok(Op::SelectBySign { ftz: self.form.ftz(selector), dst, a, b, c: c.source(selector)? })
    }
}
