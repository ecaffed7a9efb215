//! The descriptors of images and samplers, as AMD's runtime hands them to kernels.
//!
//! AMD's runtime tiles an image whose layout is opaque. Here every image is linear.

use crate::error::{Error, Result, ensure};
use hsa_sys::*;
use zluda_sim_isa::Generation::{self, Rdna2, Rdna4};
use zluda_sim_isa::LinearLayout;

pub const ALIGNMENT: u64 = 256;
pub const MAX_SIDE: usize = 16384;
pub const MAX_SLICES: usize = 8192;

pub struct Image {
    description: hsa_ext_image_descriptor_t,
    layout: LinearLayout,
    format: u32,
    swizzle: u32,
    row_pitch: u64,
    slices: u32,
}

impl Image {
    /// A pitch of zero leaves the choice to us.
    pub fn new(
        generation: Generation,
        description: &hsa_ext_image_descriptor_t,
        [row_pitch, slice_pitch]: [u64; 2],
    ) -> Result<Self> {
        let (format, swizzle, texel_bytes) =
            format(generation, description.format).ok_or(Error::IMAGE_FORMAT)?;
        let &hsa_ext_image_descriptor_t { geometry, width, height, depth, array_size, .. } =
            description;
        let (height, slices) = (height.max(1), depth.max(array_size).max(1));
        let is_buffer = geometry == HSA_EXT_IMAGE_GEOMETRY_1DB;
        let widest = if is_buffer { (u32::MAX / texel_bytes) as usize } else { MAX_SIDE };
        let fits = (1..=widest).contains(&width) && height <= MAX_SIDE && slices <= MAX_SLICES;
        ensure(fits, Error::IMAGE_SIZE)?;
        let [width, height, slices] = [width, height, slices].map(|size| size as u32);
        let layout = LinearLayout { generation, texel_bytes, width, height, levels: 1 };
        let natural = layout.row_pitch(0);
        let row_pitch = if row_pitch == 0 { natural } else { row_pitch };
        let image = Self { description: *description, layout, format, swizzle, row_pitch, slices };
        let can_widen = !image.has_slices()
            && row_pitch.is_multiple_of(layout.pitch_alignment())
            && (natural..=MAX_SIDE as u64 * u64::from(texel_bytes)).contains(&row_pitch);
        let suits =
            (row_pitch == natural || can_widen) && [0, image.slice_pitch()].contains(&slice_pitch);
        ensure(is_buffer || suits, Error::IMAGE_PITCH).map(|()| image)
    }

    fn has_slices(&self) -> bool {
        let geometry = self.description.geometry;
        [HSA_EXT_IMAGE_GEOMETRY_3D, HSA_EXT_IMAGE_GEOMETRY_1DA, HSA_EXT_IMAGE_GEOMETRY_2DA]
            .contains(&geometry)
    }

    fn slice_pitch(&self) -> u64 {
        self.layout.slice_pitch().max(self.row_pitch * u64::from(self.layout.height))
    }

    pub fn size(&self) -> u64 {
        self.slice_pitch() * u64::from(self.slices)
    }

    /// The hardware's descriptor, then what AMD's device library reads beside it.
    pub fn object(&self, address: u64) -> Result<[u32; 12]> {
        let LinearLayout { generation, texel_bytes, width, height, .. } = self.layout;
        let resource_level = u32::from(generation == Rdna2);
        let mut words = [0; 12];
        let hsa_ext_image_format_t { channel_type, channel_order } = self.description.format;
        words[8..11].copy_from_slice(&[channel_type, channel_order, width]);
        let kind = match self.description.geometry {
            HSA_EXT_IMAGE_GEOMETRY_1D => 8,
            HSA_EXT_IMAGE_GEOMETRY_2D => 9,
            HSA_EXT_IMAGE_GEOMETRY_3D => 10,
            HSA_EXT_IMAGE_GEOMETRY_1DA => 12,
            HSA_EXT_IMAGE_GEOMETRY_2DA => 13,
            HSA_EXT_IMAGE_GEOMETRY_1DB => {
                words[..4].copy_from_slice(&[
                    address as u32,
                    (address >> 32) as u32 | texel_bytes << 16,
                    // AMD's runtime counts bytes here, though the hardware compares indices.
                    width * texel_bytes,
                    self.swizzle | self.format << 12 | resource_level << 24,
                ]);
                return Ok(words);
            }
            _ => return Err(Error::IMAGE_FORMAT),
        };
        ensure(address.is_multiple_of(ALIGNMENT), Error::INVALID_ARGUMENT)?;
        let format = self.format << if generation == Rdna4 { 17 } else { 20 };
        words[..5].copy_from_slice(&[
            (address >> 8) as u32,
            (address >> 40) as u32 | format | (width - 1) << 30,
            (width - 1) >> 2 | (height - 1) << 14 | resource_level << 31,
            self.swizzle | kind << 28,
            if self.has_slices() { self.slices } else { self.row_pitch as u32 / texel_bytes } - 1,
        ]);
        Ok(words)
    }
}

/// The hardware's format, its `dst_sel` fields and the bytes of a texel, for the formats of HIP.
fn format(generation: Generation, format: hsa_ext_image_format_t) -> Option<(u32, u32, u32)> {
    let (column, selectors) = match hsa_ext_image_channel_order_t(format.channel_order) {
        HSA_EXT_IMAGE_CHANNEL_ORDER_R => (0, 0o1004),
        HSA_EXT_IMAGE_CHANNEL_ORDER_RG => (1, 0o1054),
        HSA_EXT_IMAGE_CHANNEL_ORDER_RGBA => (2, 0o7654),
        _ => return None,
    };
    // RDNA 3's codes for one, two and four channels.
    let (bytes, codes) = match hsa_ext_image_channel_type_t(format.channel_type) {
        HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT8 => (1, [1, 14, 42]),
        HSA_EXT_IMAGE_CHANNEL_TYPE_SNORM_INT8 => (1, [2, 15, 43]),
        HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8 => (1, [5, 18, 46]),
        HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT8 => (1, [6, 19, 47]),
        HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT16 => (2, [7, 23, 51]),
        HSA_EXT_IMAGE_CHANNEL_TYPE_SNORM_INT16 => (2, [8, 24, 52]),
        HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT16 => (2, [11, 27, 55]),
        HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT16 => (2, [12, 28, 56]),
        HSA_EXT_IMAGE_CHANNEL_TYPE_HALF_FLOAT => (2, [13, 29, 57]),
        HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT32 => (4, [20, 48, 61]),
        HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT32 => (4, [21, 49, 62]),
        HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT => (4, [22, 50, 63]),
        _ => return None,
    };
    let code = codes[column];
    let code = if generation == Rdna2 && code >= 42 { code + 14 } else { code };
    Some((code, selectors, bytes << column))
}

pub fn sampler_object(description: &hsa_ext_sampler_descriptor_v2_t) -> Result<[u32; 8]> {
    let mut edges = 0;
    for (axis, mode) in description.address_modes.into_iter().enumerate() {
        edges |= match hsa_ext_sampler_addressing_mode_t(mode) {
            HSA_EXT_SAMPLER_ADDRESSING_MODE_UNDEFINED | HSA_EXT_SAMPLER_ADDRESSING_MODE_REPEAT => 0,
            HSA_EXT_SAMPLER_ADDRESSING_MODE_MIRRORED_REPEAT => 1,
            HSA_EXT_SAMPLER_ADDRESSING_MODE_CLAMP_TO_EDGE => 2,
            HSA_EXT_SAMPLER_ADDRESSING_MODE_CLAMP_TO_BORDER => 6,
            _ => return Err(Error::INVALID_ARGUMENT),
        } << (3 * axis);
    }
    let filter = match hsa_ext_sampler_filter_mode_t(description.filter_mode) {
        HSA_EXT_SAMPLER_FILTER_MODE_NEAREST => 0,
        HSA_EXT_SAMPLER_FILTER_MODE_LINEAR => 1 << 20 | 1 << 22,
        _ => return Err(Error::INVALID_ARGUMENT),
    };
    let unnormalised =
        description.coordinate_mode == HSA_EXT_SAMPLER_COORDINATE_MODE_UNNORMALIZED.0;
    // The second word lifts the limit on the level, which an image of one level never meets.
    Ok([edges | u32::from(unnormalised) << 15, 0xff << 16, filter, 0, 0, 0, 0, 0])
}
