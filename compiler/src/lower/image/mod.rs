//! Textures and surfaces. A handle leads to the driver's [`ImageRecord`].
//!
//! Descriptors must be in scalar registers. Where a warp's threads have different handles, LLVM
//! loops over them.

mod surface;
mod texture;

use std::mem::offset_of;

use ptx::Opaque;
use ptx::ir::{ImageOp, Operand, Query};
use zluda_protocol::{ImageKind, ImageRecord};

use super::Result;
use super::frame::Frame;
use crate::llvm::{AddressSpace, Type, Value};

/// `None` for a sampler, of which the driver makes none.
pub fn kind(opaque: Opaque) -> Option<ImageKind> {
    match opaque {
        Opaque::Texture => Some(ImageKind::Texture),
        Opaque::Surface => Some(ImageKind::Surface),
        Opaque::Sampler => None,
    }
}

/// A pointer to an [`ImageRecord`].
#[derive(Clone, Copy)]
struct Record<'a>(Value<'a>);

impl<'a> Record<'a> {
    fn of(handle: Value<'a>) -> Self {
        Self((handle & ((1_u64 << ImageKind::TAG_SHIFT) - 1)).to_pointer(AddressSpace::Constant))
    }

    fn field(self, offset: usize, ty: Type<'a>) -> Value<'a> {
        self.0.offset(offset as i64).load(ty, ty.total_width() / 8).invariant().value()
    }

    fn word(self, offset: usize) -> Value<'a> {
        self.field(offset, self.0.ir().int(32))
    }

    fn words(self, offset: usize, count: u32) -> Value<'a> {
        self.field(offset, self.0.ir().int(32).vector(count))
    }

    fn image(self) -> Value<'a> {
        self.words(offset_of!(ImageRecord, image), 8)
    }

    fn answer(self, query: Query) -> Value<'a> {
        self.word(match query {
            Query::Width => offset_of!(ImageRecord, width),
            Query::Height => offset_of!(ImageRecord, height),
            Query::Depth => offset_of!(ImageRecord, depth),
            Query::ChannelType => offset_of!(ImageRecord, channel_type),
            Query::ChannelOrder => offset_of!(ImageRecord, channel_order),
            Query::Layers => offset_of!(ImageRecord, layers),
            Query::Levels => offset_of!(ImageRecord, levels),
            Query::Normalised => offset_of!(ImageRecord, normalised),
            Query::Filter => offset_of!(ImageRecord, filter),
            Query::AddressMode(axis) => {
                offset_of!(ImageRecord, address_modes) + 4 * usize::from(axis)
            }
            // Only graphics make multisampled textures, and a surface is always an array.
            Query::Samples | Query::LinearLayout => return self.0.ir().u32(0),
        })
    }
}

impl Frame<'_> {
    pub fn image(&self, handle: Operand, op: &ImageOp) -> Result {
        let handle = self.read(handle)?;
        let record = Record::of(handle);
        match *op {
            ImageOp::Sample { ref lookup, ref dst, resident, ref at, ref offset } => {
                self.write_texel(dst, self.texel(record, lookup, at, offset)?);
                if let Some(resident) = resident {
                    // No array is sparse.
                    self.write(resident, self.ir.bool(true));
                }
            }
            ImageOp::Load { ref dst, ref at, bounds, cache } => {
                self.load_surface(record, at, bounds, cache, dst)?
            }
            ImageOp::Store { formatted: false, ref at, bounds, ref values } => {
                self.store_bytes(record, at, bounds, values)?
            }
            ImageOp::Store { formatted: true, ref at, bounds, ref values } => {
                self.store_texel(record, at, bounds, values)?
            }
            ImageOp::Reduce { op, scaled, ref at, bounds, b } => {
                self.reduce_surface(record, at, bounds, (op, scaled), b)?
            }
            ImageOp::Query { query, dst, level: None } => self.write(dst, record.answer(query)),
            ImageOp::Query { query, dst, level: Some(level) } => {
                let size = record.answer(query) >> self.read(level)?.min(31, false);
                self.write(dst, size.max(1, false));
            }
            ImageOp::Is { kind: wanted, dst } => {
                let is = |kind| (handle >> ImageKind::TAG_SHIFT).equals(kind as u64);
                self.write(dst, kind(wanted).map_or(self.ir.bool(false), is));
            }
        }
        Ok(())
    }
}
