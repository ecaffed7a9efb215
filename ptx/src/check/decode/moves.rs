//! `mov`, and the instructions that compute addresses without touching memory.

use super::{Arg, ArgKind, Decoder, Width};
use crate::Space;
use crate::Type::{self, *};
use crate::diagnostic::Result;
use crate::ir::{Op, Operand};

/// There is no vector of the first.
const MOVABLE: &[Type] = &[Pred, B16, B32, B64, B128, U16, U32, U64, S16, S32, S64, F32, F64];
const WINDOWS: &[(&str, Space)] = &[
    (".global", Space::Global),
    (".const", Space::Const),
    (".local", Space::Local),
    (".shared", Space::Shared),
    (".shared::cta", Space::Shared),
    (".shared::cluster", Space::Shared),
    (".param", Space::KernelParam),
    (".param::entry", Space::KernelParam),
];

/// The type of each part when `whole` is cut into the elements of `vector`.
fn part_type(whole: Type, vector: &Arg, count: usize) -> Result<Type> {
    let part = [B8, B16, B32, B64, B128]
        .into_iter()
        .find(|part| part.bits() as usize * count == whole.bits() as usize);
    match part {
        Some(part) if whole.is_bits() && count <= 4 => Ok(part),
        _ => vector.mismatch(format_args!("a {whole} value")),
    }
}

impl Decoder<'_, '_> {
    pub(super) fn mov(&mut self) -> Result<Op> {
        let lanes = self.form.choice(&[(".v2", 2), (".v4", 4)]);
        let ty = self.form.ty(&MOVABLE[usize::from(lanes.is_some())..])?;
        let [d, a] = self.operands()?;
        let sources = |parts: &[Arg], ty| -> Result<Vec<_>> {
            parts.iter().map(|part| part.any_source(ty, Width::Exact)).collect()
        };
        Ok(match (lanes, &d.kind, &a.kind) {
            (Some(lanes), ..) => Op::MoveVector {
                dst: self.dests(d.elements(lanes)?, ty, Width::Exact)?,
                a: sources(a.elements(lanes)?, ty)?,
            },
            (None, ArgKind::Vector(parts), _) => Op::Unpack {
                parts: self.dests(parts, part_type(ty, d, parts.len())?, Width::Exact)?,
                a: a.source(ty)?,
            },
            (None, _, ArgKind::Vector(parts)) => Op::Pack {
                dst: d.dest(ty)?,
                parts: sources(parts, part_type(ty, a, parts.len())?)?,
            },
            _ => Op::Move { dst: d.dest(ty)?, a: a.any_source(ty, Width::Exact)? },
        })
    }

    pub(super) fn convert_address(&mut self) -> Result<Op> {
        let (to_space, space) = (self.form.flag(".to"), self.form.one_of(WINDOWS)?);
        let ty = self.form.ty(&[U32, U64])?;
        let [d, a] = self.operands()?;
        let dst = d.dest(ty)?;
        Ok(match a.kind {
            _ if to_space => Op::FromGeneric { space, dst, a: a.source(ty)? },
            ArgKind::Variable { space: home, .. } | ArgKind::Element(_, home) => {
                if home != space && (home, space) != (Space::Param, Space::Local) {
                    return self.form.invalid(&format!("cannot take a {home} variable"));
                }
                Op::ToGeneric { space, dst, a: a.any_source(ty, Width::Exact)? }
            }
            _ => Op::ToGeneric { space, dst, a: a.source(ty)? },
        })
    }

    pub(super) fn is_space(&mut self) -> Result<Op> {
        let space = self.form.one_of(WINDOWS)?;
        let [p, a] = self.operands()?;
        let is_narrow = matches!(a.kind, ArgKind::Reg(_, ty) if ty.bits() == 32);
        Ok(Op::IsSpace {
            space,
            dst: p.dest(Pred)?,
            a: a.source(if is_narrow { U32 } else { U64 })?,
        })
    }

    /// `mapa` and `getctarank`. A launch without clusters has one block in each, whose rank is 0.
    pub(super) fn cluster_address(&mut self) -> Result<Op> {
        self.form.flag(".shared::cluster");
        let (ty, maps) = (self.form.ty(&[U32, U64])?, self.form.opcode == "mapa");
        if maps {
            self.last_operand()?.source(U32)?;
        }
        let [d, a] = self.operands()?;
        let a = a.any_source(ty, Width::Exact)?;
        Ok(match maps {
            true => Op::Move { dst: d.dest(ty)?, a },
            false => Op::Move { dst: d.dest(U32)?, a: Operand::immediate(0, U32) },
        })
    }

    pub(super) fn stack(&mut self) -> Result<Op> {
        let ty = self.form.ty(&[U32, U64])?;
        Ok(match self.form.opcode {
            "stacksave" => Op::StackSave { dst: self.operands::<1>()?[0].dest(ty)? },
            "stackrestore" => Op::StackRestore { a: self.operands::<1>()?[0].source(ty)? },
            _ => {
                let allowed = |align: u64| align.is_power_of_two() && align <= 1 << 23;
                let align =
                    self.optional_operand(2).map(|align| align.integer("an alignment", allowed));
                let align = align.transpose()?.unwrap_or(0).max(8) as u32;
                let [d, size] = self.operands()?;
                Op::Alloca { dst: d.dest(ty)?, size: size.source(ty)?, align }
            }
        })
    }
}
