//! Converts between texels in memory and in registers.

use super::{Checked, require};
use crate::float::F16;
use crate::{FaultKind, Generation};

/// Four channels as registers hold them: integers for integer formats, and otherwise floats.
pub type Texel = [u32; 4];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Number {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Float,
    Srgb,
}
use Number::*;

#[derive(Clone, Copy)]
pub struct Format {
    channels: usize,
    channel_bytes: usize,
    number: Number,
}

impl Format {
    pub fn new(generation: Generation, code: u32) -> Checked<Self> {
        const NUMBERS: [Number; 7] = [Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];
        let (bytes, halves, words) = (&NUMBERS[..6], &NUMBERS[..], &NUMBERS[4..]);
        let (wide, srgb) = if generation == Generation::Rdna2 { (56, 128) } else { (42, 64) };
        // The first code of each layout, its channels and their bytes, and the types that follow.
        let layouts = [
            (1, 1, 1, bytes),
            (7, 1, 2, halves),
            (14, 2, 1, bytes),
            (20, 1, 4, words),
            (23, 2, 2, halves),
            (wide, 4, 1, bytes),
            (wide + 6, 2, 4, words),
            (wide + 9, 4, 2, halves),
            (wide + 19, 4, 4, words),
            (srgb, 1, 1, &[Srgb]),
            (srgb + 1, 2, 1, &[Srgb]),
            (srgb + 2, 4, 1, &[Srgb]),
        ];
        let found = layouts.into_iter().find_map(|(first, channels, channel_bytes, numbers)| {
            let number = *numbers.get(code.checked_sub(first)? as usize)?;
            Some(Self { channels, channel_bytes, number })
        });
        let refusal = || FaultKind::Instruction(format!("data format {code} is not simulated"));
        found.ok_or_else(|| refusal().into())
    }

    pub fn bytes(self) -> u32 {
        (self.channels * self.channel_bytes) as u32
    }

    pub fn is_integer(self) -> bool {
        matches!(self.number, Uint | Sint)
    }

    pub fn one(self) -> u32 {
        if self.is_integer() { 1 } else { 1f32.to_bits() }
    }

    fn unsigned_max(self) -> u32 {
        u32::MAX >> (32 - 8 * self.channel_bytes)
    }

    /// # Safety
    /// A texel's bytes must be readable at `address`.
    #[inline]
    pub unsafe fn load(self, address: u64) -> Texel {
        let (max, spare) = (self.unsigned_max(), 32 - 8 * self.channel_bytes);
        let mut texel = [0; 4];
        for (channel, value) in texel.iter_mut().enumerate().take(self.channels) {
            let at = (address as usize + channel * self.channel_bytes) as *const u8;
            // SAFETY: the caller's promise.
            let bits = unsafe {
                match self.channel_bytes {
                    1 => at.read().into(),
                    2 => at.cast::<u16>().read_unaligned().into(),
                    _ => at.cast::<u32>().read_unaligned(),
                }
            };
            let signed = (bits << spare) as i32 >> spare;
            *value = match self.number {
                Uint => bits,
                Sint => signed as u32,
                Float if self.channel_bytes == 4 => bits,
                Float => F16(bits as u16).to_f32().to_bits(),
                Srgb if channel < 3 => from_srgb(bits as f32 / 255.0).to_bits(),
                Unorm | Srgb => (bits as f32 / max as f32).to_bits(),
                Snorm => (signed as f32 / (max / 2) as f32).max(-1.0).to_bits(),
                Uscaled => (bits as f32).to_bits(),
                Sscaled => (signed as f32).to_bits(),
            };
        }
        texel
    }

    /// # Safety
    /// A texel's bytes must be writable at `address`.
    pub unsafe fn store(self, address: u64, texel: Texel) -> Checked<()> {
        let is_writable = !matches!(self.number, Srgb | Uscaled | Sscaled);
        require(is_writable, "a store cannot convert to an sRGB or scaled format")?;
        let max = self.unsigned_max();
        let signed_max = (max / 2) as i32;
        for (channel, bits) in texel.into_iter().enumerate().take(self.channels) {
            let real = f32::from_bits(bits);
            let stored = match self.number {
                Uint => bits.min(max),
                Sint => (bits as i32).clamp(!signed_max, signed_max) as u32,
                Float if self.channel_bytes == 4 => bits,
                Float => F16::from_f32(real).0.into(),
                Unorm => (real.clamp(0.0, 1.0) * max as f32).round_ties_even() as u32,
                _ => (real.clamp(-1.0, 1.0) * signed_max as f32).round_ties_even() as i32 as u32,
            };
            let at = (address as usize + channel * self.channel_bytes) as *mut u8;
            // SAFETY: the caller's promise.
            unsafe {
                at.copy_from_nonoverlapping(stored.to_le_bytes().as_ptr(), self.channel_bytes)
            };
        }
        Ok(())
    }
}

fn from_srgb(value: f32) -> f32 {
    if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
}

/// A descriptor's `dst_sel` fields: which channel in memory, or which constant, each result is.
#[derive(Clone, Copy)]
pub struct Swizzle([u32; 4]);

impl Swizzle {
    const FIRST_CHANNEL: u32 = 4;

    /// From the fourth word of an image's or a buffer's descriptor.
    pub fn new(word: u32, format: Format) -> Checked<Self> {
        let selectors = [0, 3, 6, 9].map(|shift| word >> shift & 7);
        let channels = Self::FIRST_CHANNEL..Self::FIRST_CHANNEL + format.channels as u32;
        let exists = |selector: &u32| *selector < 2 || channels.contains(selector);
        require(selectors.iter().all(exists), "dst_sel names a channel that the format lacks")?;
        Ok(Self(selectors))
    }

    pub fn after_load(self, texel: Texel, format: Format) -> Texel {
        self.0.map(|selector| match selector {
            0 => 0,
            1 => format.one(),
            _ => texel[(selector - Self::FIRST_CHANNEL) as usize],
        })
    }

    pub fn before_store(self, texel: Texel) -> Texel {
        [0, 1, 2, 3].map(|channel| {
            let source = self.0.iter().position(|&from| from == Self::FIRST_CHANNEL + channel);
            source.map_or(0, |index| texel[index])
        })
    }
}
