//! The encodings of memory instructions.

use super::{Decoded, Encoding, Fields, NULL, Operand, Reader, Word};
use crate::Generation::{Rdna2, Rdna4};

#[derive(Debug)]
pub struct ScalarLoad {
    pub dst: u8,
    pub base: u8,
    pub offset: i32,
    pub scalar_offset: u8,
    /// Bypasses the nearest cache, as a polling loop must.
    pub coherent: bool,
}

#[derive(Debug)]
pub struct DataShare {
    pub dst: u8,
    pub address: u8,
    pub data: [u8; 2],
    pub offset: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Segment {
    Flat,
    Scratch,
    Global,
}

#[derive(Debug)]
pub struct Flat {
    pub segment: Segment,
    pub dst: u8,
    pub data: u8,
    pub address: Option<u8>,
    pub scalar_address: Option<u8>,
    pub offset: i32,
    /// An atomic hands back the old value.
    pub returns: bool,
    pub coherent: bool,
}

#[derive(Debug)]
pub struct Buffer {
    pub data: u8,
    pub resource: u8,
    pub index: Option<u8>,
    pub vector_offset: Option<u8>,
    pub scalar_offset: Operand,
    pub offset: i32,
    pub returns: bool,
    pub coherent: bool,
}

fn segment(code: u32) -> Option<Segment> {
    [Segment::Flat, Segment::Scratch, Segment::Global].get(code as usize).copied()
}

/// The registers of a buffer instruction's index and offset.
fn buffer_address(first: u8, indexed: bool, offset: bool) -> (Option<u8>, Option<u8>) {
    (indexed.then_some(first), offset.then_some(first.wrapping_add(indexed.into())))
}

impl Reader<'_> {
    pub(super) fn scalar_load(&mut self, first: Word) -> Decoded {
        let second = self.word()?;
        let (number, offset, coherent) = match self.generation {
            Rdna4 => (first.bits(18, 13), second.signed(23, 0), first.bits(22, 21) != 0),
            Rdna2 => (first.bits(25, 18), second.signed(20, 0), first.bit(16)),
            _ => (first.bits(25, 18), second.signed(20, 0), first.bit(14)),
        };
        let load = ScalarLoad {
            dst: self.sgpr(first.bits(12, 6)),
            base: first.byte(5, 0) * 2,
            offset,
            scalar_offset: self.sgpr(second.bits(31, 25)),
            coherent,
        };
        Some((self.opcode(Encoding::Smem, number)?, Fields::ScalarLoad(load)))
    }

    pub(super) fn data_share(&mut self, first: Word) -> Decoded {
        let second = self.word()?;
        let opcode = self.opcode(Encoding::Ds, first.bits(25, 18))?;
        let global_data_share = first.bit(17);
        if global_data_share && !opcode.name.starts_with("gws") {
            return None;
        }
        let mut data = [second.byte(15, 8), second.byte(23, 16)];
        if self.generation == Rdna2 && opcode.name.starts_with("cmpstore") {
            data.reverse();
        }
        let (dst, address) = (second.byte(31, 24), second.byte(7, 0));
        Some((opcode, Fields::DataShare(DataShare { dst, address, data, offset: first.0 as u16 })))
    }

    pub(super) fn flat(&mut self, first: Word) -> Decoded {
        let second = self.word()?;
        let rdna2 = self.generation == Rdna2;
        let segment = segment(if rdna2 { first.bits(15, 14) } else { first.bits(17, 16) })?;
        let sign_bit = if rdna2 { 11 } else { 12 };
        let offset = match segment {
            Segment::Flat => first.bits(sign_bit - 1, 0) as i32,
            _ => first.signed(sign_bit, 0),
        };
        let scalar = self.sgpr(second.bits(22, 16));
        let has_address = match segment {
            Segment::Scratch if rdna2 => scalar == NULL,
            Segment::Scratch => second.bit(23),
            _ => true,
        };
        let loads_to_lds = rdna2 && first.bit(13);
        if loads_to_lds {
            return None;
        }
        let coherent = first.bit(if rdna2 { 16 } else { 14 });
        let flat = Flat {
            segment,
            dst: second.byte(31, 24),
            data: second.byte(15, 8),
            address: has_address.then_some(second.byte(7, 0)),
            scalar_address: (segment != Segment::Flat && scalar < NULL).then_some(scalar),
            offset,
            returns: coherent,
            coherent,
        };
        Some((self.opcode(Encoding::Global, first.bits(24, 18))?, Fields::Flat(flat)))
    }

    pub(super) fn long_flat(&mut self, first: Word) -> Decoded {
        let (second, third) = (self.word()?, self.word()?);
        let segment = segment(first.bits(25, 24))?;
        let scalar = first.byte(6, 0);
        let flat = Flat {
            segment,
            dst: second.byte(7, 0),
            data: second.byte(30, 23),
            address: (segment != Segment::Scratch || second.bit(17)).then_some(third.byte(7, 0)),
            scalar_address: (segment != Segment::Flat && scalar < NULL).then_some(scalar),
            offset: third.signed(31, 8),
            returns: second.bit(20),
            coherent: second.bits(19, 18) != 0,
        };
        Some((self.opcode(Encoding::Global, first.bits(21, 14))?, Fields::Flat(flat)))
    }

    pub(super) fn buffer(&mut self, first: Word) -> Decoded {
        let second = self.word()?;
        // Loads straight to LDS, and residency flags, are for graphics.
        let (indexed, offset, for_graphics) = match self.generation {
            Rdna2 => (first.bit(13), first.bit(12), first.bit(16) || second.bit(23)),
            _ => (second.bit(23), second.bit(22), second.bit(21)),
        };
        if for_graphics {
            return None;
        }
        let (index, vector_offset) = buffer_address(second.byte(7, 0), indexed, offset);
        let buffer = Buffer {
            data: second.byte(15, 8),
            resource: second.byte(20, 16) * 4,
            index,
            vector_offset,
            scalar_offset: self.operand(second.bits(31, 24))?,
            offset: first.bits(11, 0) as i32,
            returns: first.bit(14),
            coherent: first.bit(14),
        };
        Some((self.opcode(Encoding::Buffer, first.bits(25, 18))?, Fields::Buffer(buffer)))
    }

    pub(super) fn long_buffer(&mut self, first: Word) -> Decoded {
        let (second, third) = (self.word()?, self.word()?);
        if first.bit(22) {
            return None;
        }
        let (index, vector_offset) =
            buffer_address(third.byte(7, 0), second.bit(31), second.bit(30));
        let buffer = Buffer {
            data: second.byte(7, 0),
            resource: second.byte(15, 9),
            index,
            vector_offset,
            scalar_offset: Operand::Sgpr(first.byte(6, 0)),
            offset: third.bits(31, 8) as i32,
            returns: second.bit(20),
            coherent: second.bits(19, 18) != 0,
        };
        Some((self.opcode(Encoding::Buffer, first.bits(21, 14))?, Fields::Buffer(buffer)))
    }
}
