//! What kernels know of a texture or a surface.

/// A handle is the device address of an [`ImageRecord`], with one of these in its top byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum ImageKind {
    Texture = 1,
    Surface = 2,
}

impl ImageKind {
    pub const TAG_SHIFT: u32 = 56;

    /// What a handle adds to the address of its record.
    pub fn tag(self) -> u64 {
        (self as u64) << Self::TAG_SHIFT
    }
}

/// It does not change while a kernel runs. A `.texref` or `.surfref` variable is one of these, and
/// is all zeros until it is bound: it then reads as zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(32))]
pub struct ImageRecord {
    /// The hardware's descriptors. A line of texels is described as a plane with one row.
    pub image: [u32; 8],
    pub sampler: [u32; 4],
    /// Linear memory, or else the image's first row.
    pub buffer: [u32; 4],

    /// Where the bytes of the first level are. Surfaces are reached through these.
    pub address: u64,
    pub slice_pitch: u64,
    pub row_pitch: u32,
    pub row_bytes: u32,
    pub height: u32,
    /// The depth, or the number of layers or faces.
    pub slices: u32,

    /// The answers to PTX's queries.
    pub width: u32,
    pub depth: u32,
    pub layers: u32,
    pub levels: u32,
    pub channel_type: u32,
    pub channel_order: u32,
    pub normalised: u32,
    pub filter: u32,
    pub address_modes: [u32; 3],
    pub is_signed: u32,
}

impl ImageRecord {
    /// The bit of a sampler's first word that makes point sampling exact. A gather must clear it.
    pub const TRUNCATE_COORDINATES: u32 = 1 << 27;
}
