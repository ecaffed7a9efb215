//! Scalar arithmetic.

use super::operands::{Value, dwords};
use super::{Builder, Lowered};
use crate::decode::{EXEC, M0, Operand, SCC, Scalar, Vector};
use crate::exec::{Op, Source, system};
use crate::semantics::{self, Type};

impl Builder {
    pub(super) fn scalar(&mut self, name: &str, fields: &Scalar) -> Lowered {
        if let Some(lowered) = self.scalar_control(name, fields) {
            return lowered;
        }
        self.counters.salu += 1;
        let Scalar { dst, src: [a, b], .. } = *fields;
        if let Some((stem, width)) = name.split_once("_saveexec") {
            return self.modify_exec(&format!("{stem}{width}"), dst, a, true);
        }
        if let Some((stem, width)) = name.split_once("_wrexec") {
            return self.modify_exec(&format!("{stem}{width}"), dst, a, false);
        }
        match name {
            "cmov_b32" => self.arithmetic("cselect_b32", dst, [a, Operand::Sgpr(dst)]),
            "cmov_b64" => self.arithmetic("cselect_b64", dst, [a, Operand::Sgpr(dst)]),
            _ if name.starts_with("bitset") => self.arithmetic(name, dst, [a, Operand::Sgpr(dst)]),
            _ if name.starts_with("movrel") => self.move_relative(name, dst, a),
            _ if name.contains("_f32") || name.contains("_f16") => self.uniform_float(
                name,
                &Vector { dst, src: [a, b, Operand::Reserved], ..Vector::default() },
            ),
            _ => self.arithmetic(name, dst, [a, b]),
        }
    }

    pub(super) fn immediate(&mut self, name: &str, fields: &Scalar) -> Lowered {
        if let Some(lowered) = self.immediate_control(name, fields) {
            return lowered;
        }
        self.counters.salu += 1;
        let (dst, old) = (fields.dst, Operand::Sgpr(fields.dst));
        let signed = Operand::Integer((fields.immediate as i16).into());
        match name {
            "movk_i32" => self.arithmetic("mov_b32", dst, [signed, old]),
            "cmovk_i32" => self.arithmetic("cselect_b32", dst, [signed, old]),
            "addk_i32" => self.arithmetic("add_i32", dst, [old, signed]),
            "mulk_i32" => self.arithmetic("mul_i32", dst, [old, signed]),
            _ => {
                let predicate = name.strip_prefix("cmpk_")?;
                let unsigned = Operand::Integer(fields.immediate.into());
                let constant = if predicate.ends_with("u32") { unsigned } else { signed };
                self.arithmetic(&format!("cmp_{predicate}"), dst, [old, constant])
            }
        }
    }

    fn arithmetic(&mut self, name: &str, dst: u8, [a, b]: [Operand; 2]) -> Lowered {
        let operation = semantics::scalar::find(name)?;
        let [a_type, b_type, _] = operation.signature.sources;
        let sources = [self.uniform(a, a_type)?, self.uniform(b, b_type)?];
        let dst = match operation.signature.result {
            Type::None => 0,
            result => self.sgprs_out(dst, dwords(result))?,
        };
        self.emit_scalar(&operation, sources, dst);
        Some(())
    }

    /// Combines `operand` into EXEC, and gives `dst` the old or the new mask.
    fn modify_exec(&mut self, name: &str, dst: u8, operand: Operand, saves_old: bool) -> Lowered {
        let operation = semantics::scalar::find(name)?;
        let width = operation.signature.result;
        let copy = if width.is_wide() { "mov_b64" } else { "mov_b32" };
        let exec = Value::slots(EXEC, width.is_wide());
        let mut value = self.uniform(operand, width)?;
        let dst = self.sgprs_out(dst, dwords(width))?;
        if saves_old {
            if value.low == Source::slot(dst) {
                value = self.scalar_result(copy, [value, Value::ZERO]);
            }
            self.scalar_to(dst, copy, [exec, Value::ZERO]);
        }
        self.emit_scalar(&operation, [value, exec], EXEC);
        if !saves_old {
            self.scalar_to(dst, copy, [exec, Value::ZERO]);
        }
        Some(())
    }

    /// The amounts by which M0 displaces the source and the destination of a `movrel` form.
    pub(super) fn relative_offsets(&mut self, name: &str, mask: u32) -> Lowered<[Source; 2]> {
        let m0 = Source::slot(self.sgprs(M0, 1)?).into();
        let index = self.scalar_field(m0, 0, mask);
        Some(match name.rsplit_once('_')?.0 {
            "movrels" => [index, Source::ZERO],
            "movreld" => [Source::ZERO, index],
            "movrelsd" => [index, index],
            _ => [0, 16].map(|shift| self.scalar_field(m0, shift, 0x3ff)),
        })
    }

    fn move_relative(&mut self, name: &str, dst: u8, operand: Operand) -> Lowered {
        let width = if name.ends_with("b64") { Type::B64 } else { Type::B32 };
        let [from, to] = self.relative_offsets(name, if width.is_wide() { !1 } else { !0 })?;
        let value = self.uniform(operand, width)?;
        let dst = self.sgprs_out(dst, dwords(width))?;
        for (part, source) in (0..dwords(width)).zip([value.low, value.high]) {
            let (dst, low) = ((dst + part).into(), [source, from, to]);
            self.ops.push(Op { dst, low, ..Op::new(system::move_scalar_relative) });
        }
        Some(())
    }

    /// Scalar float arithmetic is the vector instruction of the same name, done in lane 0.
    pub(super) fn uniform_float(&mut self, name: &str, fields: &Vector) -> Lowered {
        let mut fields = *fields;
        self.exec = self.scalar_result("mov_b32", [1.into(), Value::ZERO]).low.index as u8;
        if let Some(predicate) = name.strip_prefix("cmp_") {
            return self.compare_into(predicate, &fields, SCC);
        }
        let name = match name {
            "cvt_hi_f32_f16" => {
                fields.opsel = 1;
                "cvt_f32_f16"
            }
            "fmac_f32" | "fmac_f16" => {
                fields.src[2] = Operand::Sgpr(fields.dst);
                if name == "fmac_f32" { "fma_f32" } else { "fma_f16" }
            }
            "fmaak_f32" | "fmamk_f32" => "fma_f32",
            _ => name,
        };
        let result = self.evaluate(&semantics::vector(name)?, &fields)?;
        let dst = self.sgprs_out(fields.dst, 1)?;
        self.read_lane(dst, [result.low; 2], Source::ZERO);
        Some(())
    }
}
