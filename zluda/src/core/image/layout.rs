//! Where the hardware expects the texels of an untiled image, as AMD's address library has it.

use zluda_jit::protocol::Target;

const ALIGNMENT: usize = 256;

/// Slices follow one another, and each holds all its levels, from the smallest to the largest.
#[derive(Clone, Copy)]
pub struct Layout {
    pub target: Target,
    pub texel_bytes: usize,
    pub width: usize,
    pub height: usize,
    pub levels: u32,
}

impl Layout {
    /// A level's size rounds down, but its room rounds up.
    fn room(&self, level: u32) -> (usize, usize) {
        (self.width.div_ceil(1 << level) * self.texel_bytes, self.height.div_ceil(1 << level))
    }

    /// RDNA 4 packs rows closer than it allows for in the size of a level.
    pub fn row_pitch(&self, level: u32) -> usize {
        let alignment = if self.target.number() >= 1200 { ALIGNMENT / 2 } else { ALIGNMENT };
        self.room(level).0.next_multiple_of(alignment)
    }

    fn bytes_from(&self, first_level: u32) -> usize {
        let rooms = (first_level..self.levels).map(|level| self.room(level));
        rooms.map(|(row, rows)| row.next_multiple_of(ALIGNMENT) * rows).sum()
    }

    pub fn level_offset(&self, level: u32) -> usize {
        self.bytes_from(level + 1)
    }

    pub fn slice_pitch(&self) -> usize {
        self.bytes_from(0)
    }
}
