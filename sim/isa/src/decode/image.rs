//! The encodings of image instructions.

use super::{Decoded, Encoding, Fields, Reader, Word};
use crate::Generation::Rdna2;

#[derive(Debug)]
pub struct Image {
    pub data: u8,
    /// The first registers of the address. Any further ones follow the last of these.
    pub address: Vec<u8>,
    pub resource: u8,
    pub sampler: u8,
    pub dimension: u8,
    pub channels: u8,
    pub unnormalised: bool,
    /// Coordinates have 16 bits.
    pub narrow_address: bool,
    pub coherent: bool,
    /// Has 16-bit data, a 128-bit resource or a residency result.
    pub for_graphics: bool,
}

impl Image {
    pub fn address_register(&self, index: usize) -> Option<u8> {
        let named = index.min(self.address.len() - 1);
        self.address[named].checked_add((index - named) as u8)
    }
}

impl Reader<'_> {
    pub(super) fn image(&mut self, first: Word) -> Decoded {
        let second = self.word()?;
        let rdna2 = self.generation == Rdna2;
        let mut address = vec![second.byte(7, 0)];
        for _ in 0..if rdna2 { first.bits(2, 1) } else { first.bits(0, 0) } {
            address.extend(self.word()?.0.to_le_bytes());
        }
        let (number, for_graphics) = match rdna2 {
            true => (
                first.bits(24, 18) | first.bits(0, 0) << 7,
                first.bits(17, 15) != 0 || second.bit(31),
            ),
            false => {
                (first.bits(25, 18), first.bit(15) || first.bit(17) || second.bits(22, 21) != 0)
            }
        };
        let image = Image {
            data: second.byte(15, 8),
            address,
            resource: second.byte(20, 16) * 4,
            sampler: if rdna2 { second.byte(25, 21) } else { second.byte(30, 26) } * 4,
            dimension: if rdna2 { first.byte(5, 3) } else { first.byte(4, 2) },
            channels: first.byte(11, 8),
            unnormalised: first.bit(if rdna2 { 12 } else { 7 }),
            narrow_address: if rdna2 { second.bit(30) } else { first.bit(16) },
            coherent: first.bit(if rdna2 { 13 } else { 14 }),
            for_graphics,
        };
        Some((self.opcode(Encoding::Image, number)?, Fields::Image(image)))
    }

    /// RDNA 4 has one encoding for instructions with a sampler, and one for those without.
    pub(super) fn long_image(&mut self, first: Word, samples: bool) -> Decoded {
        let (second, third) = (self.word()?, self.word()?);
        let mut address = third.0.to_le_bytes().to_vec();
        address.extend((!samples).then_some(second.byte(31, 24)));
        let residency = if samples { first.bit(3) || second.bit(8) } else { second.bit(23) };
        let image = Image {
            data: second.byte(7, 0),
            address,
            resource: second.byte(15, 9),
            sampler: second.byte(29, 23),
            dimension: first.byte(2, 0),
            channels: first.byte(25, 22),
            unnormalised: samples && first.bit(13),
            narrow_address: first.bit(6),
            coherent: second.bits(19, 18) != 0,
            for_graphics: residency || first.bits(5, 4) != 0,
        };
        let encoding = if samples { Encoding::Sample } else { Encoding::Image };
        Some((self.opcode(encoding, first.bits(21, 14))?, Fields::Image(image)))
    }
}
