//! `suld`, `sust` and `sured`.
//!
//! PTX addresses a surface by bytes, whatever its texels are, and AMD's image instructions cannot.
//! Arrays are linear, so these are ordinary accesses to global memory.

use std::mem::offset_of;

use ptx::ir::{AtomicOp, Bounds, CacheOp, Dest, Location, Operand};
use zluda_protocol::{Fault, ImageRecord};

use super::Record;
use super::texture::dimension;
use crate::llvm::AtomicOp::*;
use crate::llvm::{AddressSpace, Ordering, Scope, Value};
use crate::lower::Result;
use crate::lower::frame::Frame;

/// An element, a row and a slice, and whether the surface has them.
struct Place<'a> {
    at: [Value<'a>; 3],
    is_inside: Value<'a>,
}

impl<'a> Frame<'a> {
    /// A row has `width` elements, and `x` counts `1 << shift` to each.
    fn place(
        &self,
        record: Record<'a>,
        location: &Location,
        bounds: Bounds,
        (width, shift): (Value<'a>, u32),
    ) -> Result<Place<'a>> {
        let mut at = [self.ir.u32(0); 3];
        at[..location.coordinates.len()].copy_from_slice(&self.read_all(&location.coordinates)?);
        at[0] = at[0].signed_shr(shift);
        if let Some(layer) = location.layer {
            at[2] = self.read(layer)?.min(i32::MAX, false);
        }
        let [height, slices] = [offset_of!(ImageRecord, height), offset_of!(ImageRecord, slices)];
        let sizes = [width, record.word(height), record.word(slices)];
        let mut is_inside = self.ir.bool(true);
        let is_given = [true, location.coordinates.len() > 1, dimension(location) != "2d"];
        for axis in (0..3).filter(|&axis| is_given[axis]) {
            if bounds == Bounds::Clamp {
                at[axis] = at[axis].min(sizes[axis] - 1, true).max(0, true);
            }
            // Even a clamped coordinate is outside a surface that is not bound.
            is_inside = is_inside & at[axis].below(sizes[axis]);
        }
        if bounds == Bounds::Trap {
            self.ir.when(!is_inside, || self.fault_and_continue_unreachably(Fault::Trap));
        }
        Ok(Place { at, is_inside })
    }

    /// A pointer to an element of `bytes`, and whether it may be used.
    fn element(
        &self,
        record: Record<'a>,
        location: &Location,
        bounds: Bounds,
        (bytes, scaled): (u32, bool),
    ) -> Result<(Value<'a>, Value<'a>)> {
        let width = record.word(offset_of!(ImageRecord, row_bytes)) >> bytes.ilog2();
        let shift = if scaled { 0 } else { bytes.ilog2() };
        let Place { at: [x, y, z], is_inside } =
            self.place(record, location, bounds, (width, shift))?;
        let wide = |offset| record.field(offset, self.ir.int(64));
        // A slice has at most 2^14 rows of 2^18 bytes.
        let in_slice = y * record.word(offset_of!(ImageRecord, row_pitch)) + x * bytes;
        let slice = z.to_unsigned(64) * wide(offset_of!(ImageRecord, slice_pitch));
        let first = wide(offset_of!(ImageRecord, address)).to_pointer(AddressSpace::Global);
        Ok((first.advance(slice).advance(in_slice.to_unsigned(64)), is_inside))
    }

    pub(super) fn load_surface(
        &self,
        record: Record<'a>,
        at: &Location,
        bounds: Bounds,
        cache: Option<CacheOp>,
        dst: &[Dest],
    ) -> Result {
        let element = self.ir.int(dst[0].ty.bits());
        let ty = if dst.len() == 1 { element } else { element.vector(dst.len() as u32) };
        let bytes = ty.total_width() / 8;
        let (pointer, is_inside) = self.element(record, at, bounds, (bytes, false))?;
        let load = || match (cache, pointer.load(ty, bytes)) {
            (Some(CacheOp::GlobalLevel | CacheOp::FetchAgain), load) => load.volatile().value(),
            (_, load) => load.value(),
        };
        self.write_all(dst, self.ir.choose(is_inside, load, || ty.constant(0)).elements());
        Ok(())
    }

    pub(super) fn store_bytes(
        &self,
        record: Record<'a>,
        at: &Location,
        bounds: Bounds,
        values: &[Operand],
    ) -> Result {
        let value = self.read_vector(values)?;
        let bytes = value.ty().total_width() / 8;
        let (pointer, is_inside) = self.element(record, at, bounds, (bytes, false))?;
        self.ir.when(is_inside, || pointer.store(value, bytes));
        Ok(())
    }

    /// The hardware converts to the surface's format, and drops what lies outside.
    pub(super) fn store_texel(
        &self,
        record: Record<'a>,
        location: &Location,
        bounds: Bounds,
        values: &[Operand],
    ) -> Result {
        let (ir, zero, image) = (self.ir, self.ir.u32(0), record.image());
        let width = record.word(offset_of!(ImageRecord, width));
        let place = self.place(record, location, bounds, (width, 0))?;
        let mut channels = self.read_all(values)?;
        channels.resize(4, zero);
        let texel = ir.vector(&channels).to_float_bits();
        let at = &place.at[..location.coordinates.len().max(2)];
        let arguments = [&[texel, ir.u32(0xf)], at, &[image, zero, zero]].concat();
        let name = format!("llvm.amdgcn.image.store.{}", dimension(location));
        ir.intrinsic(&name, &[texel.ty(), zero.ty(), image.ty()], &arguments);
        Ok(())
    }

    pub(super) fn reduce_surface(
        &self,
        record: Record<'a>,
        at: &Location,
        bounds: Bounds,
        (op, scaled): (AtomicOp, bool),
        b: Operand,
    ) -> Result {
        let (ir, operand) = (self.ir, self.read(b)?);
        let (pointer, is_inside) = self.element(record, at, bounds, (b.ty.bytes(), scaled))?;
        let modify = |op| pointer.atomic(op, operand, Ordering::Relaxed, Scope::Device);
        let is_signed = match scaled {
            true => record.word(offset_of!(ImageRecord, is_signed)).differs(0),
            false => ir.bool(b.ty.is_signed()),
        };
        let by_sign =
            |signed, unsigned| ir.choose(is_signed, || modify(signed), || modify(unsigned));
        ir.when(is_inside, || match op {
            AtomicOp::Min => by_sign(LLVMAtomicRMWBinOpMin, LLVMAtomicRMWBinOpUMin),
            AtomicOp::Max => by_sign(LLVMAtomicRMWBinOpMax, LLVMAtomicRMWBinOpUMax),
            AtomicOp::And => modify(LLVMAtomicRMWBinOpAnd),
            AtomicOp::Or => modify(LLVMAtomicRMWBinOpOr),
            _ => modify(LLVMAtomicRMWBinOpAdd),
        });
        Ok(())
    }
}
