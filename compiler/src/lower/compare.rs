//! `setp`, `set` and the condition of `slct`.

use ptx::Type;
use ptx::ir::{BoolOp, Comparison, Dest, Operand, Relation};

use super::Result;
use super::frame::{Frame, llvm_type};
use crate::llvm::FloatPredicate::{self, *};
use crate::llvm::IntPredicate::{self, *};
use crate::llvm::Value;

impl<'a> Frame<'a> {
    pub fn set_predicates(&self, comparison: Comparison, p: Dest, q: Option<Dest>) -> Result {
        let holds = self.relate(comparison)?;
        let second = holds.get(1).copied().unwrap_or_else(|| !holds[0]);
        let (first, second) =
            (self.combine(comparison, holds[0])?, self.combine(comparison, second)?);
        self.write(p, first);
        if let Some(q) = q {
            self.write(q, second);
        }
        Ok(())
    }

    pub fn set_value(&self, comparison: Comparison, dst: Dest) -> Result {
        let holds = self.relate(comparison)?;
        let truth = match dst.ty.element() {
            Type::BF16 => self.ir.int(16).constant(0x3f80),
            float if float.is_float() => llvm_type(self.ir, float).real(1.0).to_bits(),
            _ => self.ir.int(dst.ty.bits() / holds.len() as u32).constant(u64::MAX),
        };
        let value = |holds| Ok(self.combine(comparison, holds)?.select(truth, 0));
        let values = holds.into_iter().map(value).collect::<Result<Vec<_>>>()?;
        self.write(dst, if let [only] = values[..] { only } else { self.ir.vector(&values) });
        Ok(())
    }

    pub fn is_at_least_zero(&self, operand: Operand, ftz: bool) -> Result<Value<'a>> {
        let value = self.read(operand)?;
        Ok(if operand.ty.is_float() {
            self.context.floats.input(value, operand.ty, ftz).at_least(0.0)
        } else {
            !value.is_negative()
        })
    }

    /// Whether the relation holds, for each element.
    fn relate(&self, comparison: Comparison) -> Result<Vec<Value<'a>>> {
        let Comparison { relation, ftz, a, b, .. } = comparison;
        let ty = a.ty.element();
        let (a, b) = (self.read(a)?, self.read(b)?);
        let holds = if ty.is_float() {
            let [a, b] = [a, b].map(|value| self.context.floats.input(value, ty, ftz));
            a.compare_float(float_predicate(relation), b)
        } else {
            a.compare_int(int_predicate(relation, ty.is_signed()), b)
        };
        Ok(holds.elements())
    }

    fn combine(&self, comparison: Comparison, holds: Value<'a>) -> Result<Value<'a>> {
        let Some((op, other)) = comparison.combine else { return Ok(holds) };
        let other = self.read(other)?;
        Ok(match op {
            BoolOp::And => holds & other,
            BoolOp::Or => holds | other,
            BoolOp::Xor => holds ^ other,
        })
    }
}

pub fn int_predicate(relation: Relation, signed: bool) -> IntPredicate {
    match (relation, signed) {
        (Relation::Eq, _) => LLVMIntEQ,
        (Relation::Ne, _) => LLVMIntNE,
        (Relation::Lt, true) => LLVMIntSLT,
        (Relation::Le, true) => LLVMIntSLE,
        (Relation::Gt, true) => LLVMIntSGT,
        (Relation::Ge, true) => LLVMIntSGE,
        (Relation::Lt, false) => LLVMIntULT,
        (Relation::Le, false) => LLVMIntULE,
        (Relation::Gt, false) => LLVMIntUGT,
        (Relation::Ge, false) => LLVMIntUGE,
        _ => unreachable!("{relation:?} compares floats"),
    }
}

fn float_predicate(relation: Relation) -> FloatPredicate {
    match relation {
        Relation::Eq => LLVMRealOEQ,
        Relation::Ne => LLVMRealONE,
        Relation::Lt => LLVMRealOLT,
        Relation::Le => LLVMRealOLE,
        Relation::Gt => LLVMRealOGT,
        Relation::Ge => LLVMRealOGE,
        Relation::Equ => LLVMRealUEQ,
        Relation::Neu => LLVMRealUNE,
        Relation::Ltu => LLVMRealULT,
        Relation::Leu => LLVMRealULE,
        Relation::Gtu => LLVMRealUGT,
        Relation::Geu => LLVMRealUGE,
        Relation::Num => LLVMRealORD,
        Relation::Nan => LLVMRealUNO,
    }
}
