//! Splits machine code into fields. All that depends on a generation's bit layout is here.

mod image;
mod memory;
mod opcodes;
mod vector;

pub use image::Image;
pub use memory::{Buffer, DataShare, Flat, ScalarLoad, Segment};
pub use opcodes::Opcode;
pub use vector::{Dpp, Sdwa, Vector};

use crate::Generation;
use opcodes::Encoding;

pub const VCC: u8 = 106;
pub const TTMP: u8 = 108;
pub const NULL: u8 = 124;
pub const M0: u8 = 125;
pub const EXEC: u8 = 126;
pub const SCC: u8 = 253;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operand {
    /// Numbered as in RDNA 3.
    Sgpr(u8),
    Vgpr(u8),
    Integer(i32),
    /// The index of an inline float constant, whose bits depend on the operand's type.
    Float(u8),
    Literal(u32),
    Aperture(u64),
    #[default]
    Reserved,
}

#[derive(Debug)]
pub struct Scalar {
    pub dst: u8,
    pub src: [Operand; 2],
    pub immediate: u16,
}

#[derive(Debug)]
pub enum Fields {
    Scalar(Scalar),
    /// SOPK and SOPP, which carry a 16-bit immediate.
    Immediate(Scalar),
    ScalarLoad(ScalarLoad),
    Vector(Vector),
    /// The instruction's own opcode belongs to the first half.
    Dual(Vector, &'static Opcode, Vector),
    DataShare(DataShare),
    Flat(Flat),
    Buffer(Buffer),
    Image(Image),
}

#[derive(Debug)]
pub struct Instruction {
    pub opcode: &'static Opcode,
    pub fields: Fields,
    pub size: usize,
}

impl Instruction {
    /// As LLVM spells it, without a suffix for the encoding.
    pub fn mnemonic(&self) -> String {
        let own = self.opcode.mnemonic;
        match &self.fields {
            Fields::Flat(Flat { segment: Segment::Flat, .. }) => own.replace("global", "flat"),
            Fields::Flat(Flat { segment: Segment::Scratch, .. }) => {
                own.replace("global", "scratch")
            }
            Fields::Dual(_, second, _) => {
                format!("v_dual{} :: v_dual{}", &own[1..], &second.mnemonic[1..])
            }
            _ => own.into(),
        }
    }
}

/// Decodes the instruction at the start of `bytes`, unless it is unknown or cut short.
pub fn decode(generation: Generation, bytes: &[u8]) -> Option<Instruction> {
    let mut reader = Reader { generation, bytes, size: 0, literal: None };
    let (opcode, fields) = reader.instruction()?;
    Some(Instruction { opcode, fields, size: reader.size })
}

#[derive(Clone, Copy)]
struct Word(u32);

impl Word {
    /// The bits from `high` down to `low`, as the manuals write them.
    fn bits(self, high: u32, low: u32) -> u32 {
        (self.0 >> low) & (u32::MAX >> (31 - (high - low)))
    }

    fn byte(self, high: u32, low: u32) -> u8 {
        self.bits(high, low) as u8
    }

    fn signed(self, high: u32, low: u32) -> i32 {
        (self.0 << (31 - high)) as i32 >> (31 - (high - low))
    }

    fn bit(self, index: u32) -> bool {
        self.bits(index, index) != 0
    }
}

type Decoded = Option<(&'static Opcode, Fields)>;

struct Reader<'a> {
    generation: Generation,
    bytes: &'a [u8],
    size: usize,
    literal: Option<u32>,
}

impl Reader<'_> {
    fn word(&mut self) -> Option<Word> {
        let bytes = self.bytes.get(self.size..)?.first_chunk()?;
        self.size += 4;
        Some(Word(u32::from_le_bytes(*bytes)))
    }

    fn literal(&mut self) -> Option<Operand> {
        if self.literal.is_none() {
            self.literal = Some(self.word()?.0);
        }
        self.literal.map(Operand::Literal)
    }

    fn opcode(&self, encoding: Encoding, number: u32) -> Option<&'static Opcode> {
        opcodes::find(self.generation, encoding, number)
    }

    fn sgpr(&self, code: u32) -> u8 {
        match (self.generation, code as u8) {
            (Generation::Rdna2, NULL) => M0,
            (Generation::Rdna2, M0) => NULL,
            (_, code) => code,
        }
    }

    fn operand(&mut self, code: u32) -> Option<Operand> {
        const LIMIT: u64 = u32::MAX as u64;
        Some(match code {
            0..=127 | 253 => Operand::Sgpr(self.sgpr(code)),
            128..=192 => Operand::Integer(code as i32 - 128),
            193..=208 => Operand::Integer(192 - code as i32),
            235 => Operand::Aperture(crate::SHARED_APERTURE),
            236 => Operand::Aperture(crate::SHARED_APERTURE + LIMIT),
            237 => Operand::Aperture(crate::PRIVATE_APERTURE),
            238 => Operand::Aperture(crate::PRIVATE_APERTURE + LIMIT),
            240..=248 => Operand::Float(code as u8 - 240),
            255 => self.literal()?,
            256.. => Operand::Vgpr(code as u8),
            _ => Operand::Reserved,
        })
    }

    fn instruction(&mut self) -> Decoded {
        use Generation::{Rdna2, Rdna4};
        let first = self.word()?;
        match (first.bits(31, 26), self.generation) {
            (0..=0b011111, _) => self.short_vector(first),
            (0b100000..=0b101111, _) => self.scalar(first),
            (0b110101, _) => self.vop3(first),
            (0b110011, _) if first.bits(25, 24) == 0 => self.vop3p(first),
            (0b110010, generation) if generation != Rdna2 => self.dual(first),
            (0b111101, _) => self.scalar_load(first),
            (0b110110, _) => self.data_share(first),
            (0b111011, Rdna4) => self.long_flat(first),
            (0b110001, Rdna4) => self.long_buffer(first),
            (0b110100, Rdna4) => self.long_image(first, false),
            (0b111001, Rdna4) => self.long_image(first, true),
            (_, Rdna4) => None,
            (0b111100, _) => self.image(first),
            (0b110111, _) => self.flat(first),
            (0b111000, _) => self.buffer(first),
            _ => None,
        }
    }

    fn scalar(&mut self, word: Word) -> Decoded {
        let (encoding, number, sources) = match word.bits(29, 23) {
            0b1111111 => (Encoding::Sopp, word.bits(22, 16), 0),
            0b1111110 => (Encoding::Sopc, word.bits(22, 16), 2),
            0b1111101 => (Encoding::Sop1, word.bits(15, 8), 1),
            0b1100000.. => (Encoding::Sopk, word.bits(27, 23), 0),
            number => (Encoding::Sop2, number, 2),
        };
        let opcode = self.opcode(encoding, number)?;
        let mut src = [Operand::Reserved; 2];
        // The operand field of these two holds no operand.
        if !opcode.name.starts_with("sendmsg_rtn") && opcode.name != "getpc_b64" {
            for (index, operand) in (0..sources).zip(&mut src) {
                *operand = self.operand(word.bits(8 * index + 7, 8 * index))?;
            }
        }
        let dst = self.sgpr(word.bits(22, 16));
        match opcode.name.as_str() {
            "setreg_imm32_b32" => src[0] = self.literal()?,
            "fmaak_f32" | "fmamk_f32" => {
                let vector = Vector::with_constant(opcode, dst, src, self.literal()?);
                return Some((opcode, Fields::Vector(vector)));
            }
            _ => {}
        }
        let scalar = Scalar { dst, src, immediate: word.0 as u16 };
        Some((
            opcode,
            if sources == 0 { Fields::Immediate(scalar) } else { Fields::Scalar(scalar) },
        ))
    }
}
