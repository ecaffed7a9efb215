//! The encodings of vector arithmetic.

use super::{Decoded, Encoding, Fields, Opcode, Operand, Reader, VCC, Word};
use crate::Generation;

/// Where the first source comes from in other lanes.
#[derive(Clone, Copy, Debug)]
pub enum Dpp {
    Rows { control: u32, row_mask: u8, bank_mask: u8, zero_invalid: bool, fetch_inactive: bool },
    Eights { selectors: u32, fetch_inactive: bool },
}

/// RDNA 2's choice of a byte (0 to 3), a half (4, 5) or all (6) of each operand.
#[derive(Clone, Copy, Debug)]
pub struct Sdwa {
    pub src: [u8; 2],
    pub sign_extend: [bool; 2],
    pub dst: u8,
    /// The other bits of the destination: 0 zeros, 1 the sign above, 2 kept.
    pub unused: u8,
}

/// Modifiers have a bit for each source.
#[derive(Clone, Copy, Debug, Default)]
pub struct Vector {
    pub dst: u8,
    /// Receives a comparison or a carry.
    pub flag_dst: u8,
    /// Supplies a carry or a selection.
    pub flag_src: Operand,
    pub src: [Operand; 3],
    pub neg: u8,
    /// In packed instructions, negates the high half.
    pub abs: u8,
    /// Picks high halves. Bit 3 is the destination's.
    pub opsel: u8,
    pub opsel_hi: u8,
    pub clamp: bool,
    pub omod: u8,
    /// The top bit of a 16-bit operand's register number picks its half.
    pub halves_in_numbers: bool,
    pub dpp: Option<Dpp>,
    pub sdwa: Option<Sdwa>,
}

impl Vector {
    fn short(dst: u8, src: [Operand; 3]) -> Self {
        Self { dst, src, flag_dst: VCC, flag_src: Operand::Sgpr(VCC), ..Self::default() }
    }

    pub(super) fn with_constant(
        opcode: &Opcode,
        dst: u8,
        [a, b]: [Operand; 2],
        k: Operand,
    ) -> Self {
        Self::short(dst, if opcode.name.starts_with("fmamk") { [a, k, b] } else { [a, b, k] })
    }
}

const DPP8: u32 = 233;
const DPP8_FETCH_INACTIVE: u32 = 234;
const SDWA: u32 = 249;
const DPP16: u32 = 250;

impl Reader<'_> {
    /// Reads the first source, and the DPP word if it asks for one.
    fn first_source(&mut self, code: u32, vector: &mut Vector, short: bool) -> Option<()> {
        if !matches!(code, DPP8 | DPP8_FETCH_INACTIVE | DPP16) {
            vector.src[0] = self.operand(code)?;
            return Some(());
        }
        let word = self.word()?;
        vector.src[0] = Operand::Vgpr(word.byte(7, 0));
        vector.dpp = Some(if code == DPP16 {
            if short {
                vector.neg = word.byte(20, 20) | word.byte(22, 22) << 1;
                vector.abs = word.byte(21, 21) | word.byte(23, 23) << 1;
            }
            Dpp::Rows {
                control: word.bits(16, 8),
                fetch_inactive: word.bit(18),
                zero_invalid: word.bit(19),
                bank_mask: word.byte(27, 24),
                row_mask: word.byte(31, 28),
            }
        } else {
            Dpp::Eights { selectors: word.bits(31, 8), fetch_inactive: code != DPP8 }
        });
        Some(())
    }

    pub(super) fn short_vector(&mut self, word: Word) -> Decoded {
        let (encoding, number) = match word.bits(30, 25) {
            0b111111 => (Encoding::Vop1, word.bits(16, 9)),
            0b111110 => (Encoding::Vopc, word.bits(24, 17)),
            number => (Encoding::Vop2, number),
        };
        let opcode = self.opcode(encoding, number)?;
        let second = Operand::Vgpr(word.byte(16, 9));
        let mut vector =
            Vector::short(word.byte(24, 17), [Operand::Reserved, second, Operand::Reserved]);
        if self.generation == Generation::Rdna2 && word.bits(8, 0) == SDWA {
            self.sdwa(word, &mut vector, matches!(encoding, Encoding::Vopc))?;
        } else {
            self.first_source(word.bits(8, 0), &mut vector, true)?;
        }
        let mut vector = self.finish_short(opcode, vector)?;
        vector.halves_in_numbers = self.generation != Generation::Rdna2;
        Some((opcode, Fields::Vector(vector)))
    }

    fn finish_short(&mut self, opcode: &Opcode, mut vector: Vector) -> Option<Vector> {
        if opcode.name.starts_with("fmamk") || opcode.name.starts_with("fmaak") {
            let [a, b, _] = vector.src;
            return Some(Vector::with_constant(opcode, vector.dst, [a, b], self.literal()?));
        }
        if opcode.name == "readfirstlane_b32" {
            vector.dst = self.sgpr(vector.dst.into());
        }
        Some(vector)
    }

    fn sdwa(&mut self, first: Word, vector: &mut Vector, compare: bool) -> Option<()> {
        let word = self.word()?;
        let code = |number: u32, scalar: bool| if scalar { number } else { number + 256 };
        vector.src[0] = self.operand(code(word.bits(7, 0), word.bit(23)))?;
        vector.src[1] = self.operand(code(first.bits(16, 9), word.bit(31)))?;
        vector.neg = word.byte(20, 20) | word.byte(28, 28) << 1;
        vector.abs = word.byte(21, 21) | word.byte(29, 29) << 1;
        let mut sdwa = Sdwa {
            src: [word.byte(18, 16), word.byte(26, 24)],
            sign_extend: [word.bit(19), word.bit(27)],
            dst: 6,
            unused: 0,
        };
        if !compare {
            (sdwa.dst, sdwa.unused) = (word.byte(10, 8), word.byte(12, 11));
            (vector.clamp, vector.omod) = (word.bit(13), word.byte(15, 14));
        } else if word.bit(15) {
            vector.flag_dst = self.sgpr(word.bits(14, 8));
        }
        vector.sdwa = Some(sdwa);
        Some(())
    }

    /// The fields that VOP3 and VOP3P share.
    fn long_vector(&mut self, first: Word) -> Option<(Vector, Word)> {
        let second = self.word()?;
        let mut vector = Vector {
            dst: first.byte(7, 0),
            abs: first.byte(10, 8),
            clamp: first.bit(15),
            neg: second.byte(31, 29),
            ..Vector::default()
        };
        self.first_source(second.bits(8, 0), &mut vector, false)?;
        vector.src[1] = self.operand(second.bits(17, 9))?;
        vector.src[2] = self.operand(second.bits(26, 18))?;
        Some((vector, second))
    }

    pub(super) fn vop3(&mut self, first: Word) -> Decoded {
        let opcode = match first.bits(25, 16) {
            number @ 0..256 => self.opcode(Encoding::Vopc, number),
            number @ 256..320 => self.opcode(Encoding::Vop2, number - 256),
            number @ 384..512 => self.opcode(Encoding::Vop1, number - 384),
            number => self.opcode(Encoding::Vop3, number),
        }?;
        let name = opcode.name.as_str();
        let (mut vector, second) = self.long_vector(first)?;
        vector.omod = second.byte(28, 27);
        vector.flag_src =
            if name.starts_with("div_fmas") { Operand::Sgpr(VCC) } else { vector.src[2] };
        let has_scalar_dst = name.contains("_co_")
            || name.starts_with("div_scale")
            || matches!(name, "mad_u64_u32" | "mad_i64_i32");
        if has_scalar_dst {
            (vector.flag_dst, vector.abs) = (self.sgpr(first.bits(14, 8)), 0);
        } else {
            (vector.flag_dst, vector.opsel) = (self.sgpr(first.bits(7, 0)), first.byte(14, 11));
        }
        if name.starts_with("read") {
            vector.dst = vector.flag_dst;
        }
        Some((opcode, Fields::Vector(vector)))
    }

    pub(super) fn vop3p(&mut self, first: Word) -> Decoded {
        let opcode = self.opcode(Encoding::Vop3p, first.bits(22, 16))?;
        let (mut vector, second) = self.long_vector(first)?;
        vector.opsel = first.byte(13, 11);
        vector.opsel_hi = second.byte(28, 27) | first.byte(14, 14) << 2;
        Some((opcode, Fields::Vector(vector)))
    }

    pub(super) fn dual(&mut self, first: Word) -> Decoded {
        let second = self.word()?;
        let x_dst = second.byte(31, 24);
        let y_dst = second.byte(23, 17) << 1 | !x_dst & 1;
        let (x_opcode, x) = self.dual_half(first.bits(25, 22), x_dst, first)?;
        let (y_opcode, y) = self.dual_half(first.bits(21, 17), y_dst, second)?;
        Some((x_opcode, Fields::Dual(x, y_opcode, y)))
    }

    fn dual_half(&mut self, number: u32, dst: u8, word: Word) -> Option<(&'static Opcode, Vector)> {
        static DOT2_BF16: std::sync::LazyLock<Opcode> = std::sync::LazyLock::new(|| Opcode {
            mnemonic: "v_dot2acc_f32_bf16",
            name: "dot2acc_f32_bf16".into(),
        });
        let rdna4 = self.generation == Generation::Rdna4;
        let vop2 = |number| self.opcode(Encoding::Vop2, number);
        // Each half is the VOP1 or VOP2 instruction of the same name.
        let opcode = match number {
            0 => vop2(43),
            1 => vop2(45),
            2 => vop2(44),
            3 => vop2(8),
            4..=6 => vop2(number - 1),
            7 => vop2(7),
            8 => self.opcode(Encoding::Vop1, 1),
            9 => vop2(1),
            10 => vop2(if rdna4 { 22 } else { 16 }),
            11 => vop2(if rdna4 { 21 } else { 15 }),
            12 => super::opcodes::find(Generation::Rdna3, Encoding::Vop2, 2),
            13 => Some(&*DOT2_BF16),
            16 => vop2(37),
            17 => vop2(24),
            18 => vop2(27),
            _ => None,
        }?;
        let src =
            [self.operand(word.bits(8, 0))?, Operand::Vgpr(word.byte(16, 9)), Operand::Reserved];
        Some((opcode, self.finish_short(opcode, Vector::short(dst, src))?))
    }
}
