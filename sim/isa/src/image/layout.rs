//! Where the texels of an untiled image lie, by the rules of AMD's address library.

use crate::Generation;

/// Each slice holds all its levels, from the smallest to the largest.
#[derive(Clone, Copy)]
pub struct LinearLayout {
    pub generation: Generation,
    pub texel_bytes: u32,
    pub width: u32,
    pub height: u32,
    pub levels: u32,
}

impl LinearLayout {
    /// Room is made for sizes that round up, though a level's own size rounds down.
    fn row_bytes(&self, level: u32) -> u64 {
        u64::from(self.width.div_ceil(1 << level) * self.texel_bytes)
    }

    pub fn pitch_alignment(&self) -> u64 {
        if self.generation == Generation::Rdna4 { 128 } else { 256 }
    }

    pub fn row_pitch(&self, level: u32) -> u64 {
        self.row_bytes(level).next_multiple_of(self.pitch_alignment())
    }

    /// RDNA 4 packs rows more tightly, but leaves a level as large as before.
    fn level_bytes(&self, level: u32) -> u64 {
        self.row_bytes(level).next_multiple_of(256) * u64::from(self.height.div_ceil(1 << level))
    }

    pub fn level_offset(&self, level: u32) -> u64 {
        (level + 1..self.levels).map(|smaller| self.level_bytes(smaller)).sum()
    }

    pub fn slice_pitch(&self) -> u64 {
        self.level_offset(0) + self.level_bytes(0)
    }
}
