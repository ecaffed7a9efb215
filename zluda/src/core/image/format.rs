//! What a texel holds.

use cuda_sys::*;

use crate::error::{Error, Result, valid};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Number {
    Unsigned,
    Signed,
    Float,
    /// These three are read as fractions.
    Unorm,
    Snorm,
    Srgb,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Format {
    pub number: Number,
    pub channel_bytes: u32,
    pub channels: u32,
}

/// In the order of `CUresourceViewFormat`, where each has one, two and four channels.
const PLAIN: [(CUarray_format, Number, u32); 8] = [
    (CU_AD_FORMAT_UNSIGNED_INT8, Number::Unsigned, 1),
    (CU_AD_FORMAT_SIGNED_INT8, Number::Signed, 1),
    (CU_AD_FORMAT_UNSIGNED_INT16, Number::Unsigned, 2),
    (CU_AD_FORMAT_SIGNED_INT16, Number::Signed, 2),
    (CU_AD_FORMAT_UNSIGNED_INT32, Number::Unsigned, 4),
    (CU_AD_FORMAT_SIGNED_INT32, Number::Signed, 4),
    (CU_AD_FORMAT_HALF, Number::Float, 2),
    (CU_AD_FORMAT_FLOAT, Number::Float, 4),
];

/// Each has one channel, and is followed by the formats with two and four.
const NORMALISED: [(CUarray_format, Number, u32); 4] = [
    (CU_AD_FORMAT_UNORM_INT8X1, Number::Unorm, 1),
    (CU_AD_FORMAT_UNORM_INT16X1, Number::Unorm, 2),
    (CU_AD_FORMAT_SNORM_INT8X1, Number::Snorm, 1),
    (CU_AD_FORMAT_SNORM_INT16X1, Number::Snorm, 2),
];

impl Format {
    pub fn new(code: CUarray_format, channels: u32) -> Result<Self> {
        let plain = PLAIN.iter().find(|row| row.0 == code);
        let normalised = NORMALISED.iter().find(|row| (row.0.0..row.0.0 + 3).contains(&code.0));
        let Some(&(first, number, channel_bytes)) = plain.or(normalised) else {
            let known = CUarray_format::VALUES.iter().find(|row| row.0 == code);
            return Err(match known {
                Some((_, name)) if code != CU_AD_FORMAT_MAX => {
                    Error::unsupported(name.trim_end_matches('\0'))
                }
                _ => Error::InvalidValue,
            });
        };
        valid(matches!(channels, 1 | 2 | 4))?;
        valid(plain.is_some() || channels == 1 << (code.0 - first.0))?;
        Ok(Self { number, channel_bytes, channels })
    }

    /// `None` if the view keeps its array's format.
    pub fn of_view(code: CUresourceViewFormat) -> Result<Option<Self>> {
        let Some(index) = code.0.checked_sub(CU_RES_VIEW_FORMAT_UINT_1X8.0) else {
            return Ok(None);
        };
        valid(code.0 <= CU_RES_VIEW_FORMAT_UNSIGNED_BC7.0)?;
        let row = PLAIN.get(index as usize / 3);
        let row = row.ok_or_else(|| Error::unsupported("a block-compressed view"))?;
        Self::new(row.0, 1 << (index % 3)).map(Some)
    }

    pub fn bytes(self) -> usize {
        (self.channel_bytes * self.channels) as usize
    }

    pub fn is_integer(self) -> bool {
        matches!(self.number, Number::Unsigned | Number::Signed)
    }

    /// What a texture with these `CU_TRSF` flags takes the texels for.
    pub fn read_with(self, flags: u32) -> Self {
        let promotes = flags & CU_TRSF_READ_AS_INTEGER == 0 && self.channel_bytes < 4;
        let number = match self.number {
            Number::Unsigned if promotes => Number::Unorm,
            Number::Signed if promotes => Number::Snorm,
            number => number,
        };
        let is_srgb =
            flags & CU_TRSF_SRGB != 0 && (number, self.channel_bytes) == (Number::Unorm, 1);
        Self { number: if is_srgb { Number::Srgb } else { number }, ..self }
    }

    /// OpenCL's channel type and order, which are the only ones that PTX defines.
    pub fn opencl(self) -> (u32, u32) {
        let first = match self.number {
            Number::Snorm => 0x10d0,
            Number::Unorm | Number::Srgb => 0x10d2,
            Number::Signed => 0x10d7,
            Number::Unsigned => 0x10da,
            Number::Float => 0x10dc,
        };
        (
            first + self.channel_bytes.ilog2(),
            [0x10b0, 0x10b2, 0x10b5][self.channels.ilog2() as usize],
        )
    }
}
