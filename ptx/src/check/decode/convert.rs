//! `cvt` and `cvt.pack`.

use super::float::ROUNDINGS;
use super::{Decoder, Form, Width};
use crate::Type::{self, *};
use crate::diagnostic::Result;
use crate::ir::{ConvertMode, Op, Rounding};

const TYPES: &[Type] = &[
    U8, U16, U32, U64, S8, S16, S32, S64, F16, BF16, F32, F64, TF32, F16x2, BF16x2, E4m3x2, E5m2x2,
];
const INTEGRAL_ROUNDINGS: &[(&str, Rounding)] = &[
    (".rni", Rounding::Nearest),
    (".rzi", Rounding::Zero),
    (".rmi", Rounding::Down),
    (".rpi", Rounding::Up),
];

/// Whether every value of the integer type `from` is also one of `to`.
fn contains(to: Type, from: Type) -> bool {
    if to.is_signed() == from.is_signed() {
        to.bits() >= from.bits()
    } else {
        to.is_signed() && to.bits() > from.bits()
    }
}

impl Form<'_> {
    /// The modifiers of a conversion between integers and the ordinary scalar floats.
    fn scalar_mode(&mut self, to: Type, from: Type) -> Result<ConvertMode> {
        let (rounding, integral) = match (to.is_float(), from.is_float()) {
            (false, false) => (None, false),
            (false, true) => (Some(self.one_of(INTEGRAL_ROUNDINGS)?), true),
            (true, false) => (Some(self.one_of(ROUNDINGS)?), false),
            _ if to == from => {
                let rounding = self.choice(INTEGRAL_ROUNDINGS);
                (rounding, rounding.is_some())
            }
            _ if to.bits() < from.bits() => (Some(self.one_of(ROUNDINGS)?), false),
            _ if to.bits() == from.bits() => {
                (self.choice(ROUNDINGS).or(Some(Rounding::Nearest)), false)
            }
            _ => {
                // ptxas takes a rounding here, though the result is exact.
                if from == BF16 {
                    self.choice(ROUNDINGS);
                }
                (None, false)
            }
        };
        let can_saturate = match (to, from) {
            (BF16, _) | (_, BF16) => false,
            _ => to.is_float() || from.is_float() || !contains(to, from),
        };
        // Against the manual, NVIDIA's hardware keeps the subnormal operand of such a conversion.
        let ignores_ftz = matches!(to, F16 | BF16) && rounding != Some(Rounding::Nearest);
        Ok(ConvertMode {
            rounding,
            integral,
            ftz: (to == F32 || from == F32) && self.flag(".ftz") && !ignores_ftz,
            saturate: can_saturate && self.flag(".sat"),
            ..ConvertMode::default()
        })
    }

    /// The modifiers of the conversions that came with the tensor cores.
    fn narrow_mode(&mut self, to: Type, from: Type) -> Result<ConvertMode> {
        let mut mode = ConvertMode::default();
        let roundings = match (to, from) {
            (TF32, F32) if self.has(".rna") => &[(".rna", Rounding::NearestAway)],
            (F16 | BF16 | F16x2 | BF16x2 | TF32, F32) => &ROUNDINGS[..2],
            (E4m3x2 | E5m2x2, F32 | F16x2 | BF16x2) => {
                self.require(".satfinite")?;
                mode.saturate_finite = true;
                &ROUNDINGS[..1]
            }
            (F16x2, E4m3x2 | E5m2x2) => &ROUNDINGS[..1],
            _ => return self.invalid("is not a conversion that PTX has"),
        };
        mode.rounding = Some(self.one_of(roundings)?);
        mode.relu = mode.rounding != Some(Rounding::NearestAway) && self.flag(".relu");
        mode.saturate_finite |= from == F32 && self.flag(".satfinite");
        Ok(mode)
    }
}

impl Decoder<'_, '_> {
    pub(super) fn convert(&mut self) -> Result<Op> {
        let form = &mut self.form;
        let (to, from) = (form.ty(TYPES)?, form.ty(TYPES)?);
        let is_narrow = [to, from].iter().any(|ty| ty.is_packed() || *ty == TF32)
            || form.has(".relu")
            || form.has(".satfinite");
        let mode =
            if is_narrow { form.narrow_mode(to, from)? } else { form.scalar_mode(to, from)? };
        let width =
            |ty| if matches!(ty, BF16 | BF16x2 | TF32) { Width::Exact } else { Width::AtLeast };
        let b = if to.is_packed() && from == F32 {
            Some(self.last_operand()?.source_of_width(from, width(from))?)
        } else {
            None
        };
        let [d, a] = self.operands()?;
        Ok(Op::Convert {
            mode,
            dst: d.dest_of_width(to, width(to))?,
            a: a.any_source(from, width(from))?,
            b,
        })
    }

    pub(super) fn convert_pack(&mut self) -> Result<Op> {
        self.form.require(".sat")?;
        let (bits, signed) = self.form.one_of(&[
            (".u2", (2, false)),
            (".s2", (2, true)),
            (".u4", (4, false)),
            (".s4", (4, true)),
            (".u8", (8, false)),
            (".s8", (8, true)),
            (".u16", (16, false)),
            (".s16", (16, true)),
        ])?;
        let ty = self.form.ty(&[S32])?;
        let c = if bits < 16 {
            Some(self.last_operand()?.source(self.form.ty(&[B32])?)?)
        } else {
            None
        };
        let [d, a, b] = self.operands()?;
        Ok(Op::ConvertPack {
            bits,
            signed,
            dst: d.dest(U32)?,
            a: a.source(ty)?,
            b: b.source(ty)?,
            c,
        })
    }
}
