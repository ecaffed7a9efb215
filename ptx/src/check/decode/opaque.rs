//! The instructions of the manual that the IR cannot express.

use super::Form;
use crate::Type;

#[rustfmt::skip]
const OPCODES: &[&str] = &[
    "wgmma", "tcgen05",
    "multimem", "tensormap",
];

#[rustfmt::skip]
const CONVERSIONS: &[&str] = &[
    ".rs", ".e2m1x2", ".e2m3x2", ".e3m2x2", ".ue8m0x2", ".s2f6x2",
    ".e2m1x4", ".e2m3x4", ".e3m2x4", ".e4m3x4", ".e5m2x4",
];

impl Form<'_> {
    /// Whether the instruction becomes `Op::MissingHardware` without being decoded.
    pub fn needs_missing_hardware(&self) -> bool {
        self.has_any(match self.opcode {
            "mov" | "ld" | "setp" | "add" | "mul" | "mad" | "and" | "shl" | "shr" => return false,
            "st" | "red" => &[".async"],
            "cp" => &[".tensor", ".reduce", ".multicast::cluster"],
            "prefetch" => &[".tensormap"],
            "redux" => &[".f32"],
            "mma" => &[".kind::f8f6f4", ".block_scale"],
            "ldmatrix" | "stmatrix" => &[".m16n16", ".m8n16", ".m16n8"],
            "cvt" => CONVERSIONS,
            "fence" => &[".tensormap::generic"],
            opcode => return OPCODES.contains(&opcode),
        })
    }

    /// Whether the instruction becomes `Op::Unsupported` without being decoded.
    pub fn is_opaque(&self) -> bool {
        self.has_any(match self.opcode {
            "tex" => &[".2dms", ".a2dms"],
            // PTX 6.5 removed `.satfinite` on floats, and the manual no longer says what it did.
            "wmma" => return self.has(".satfinite") && !self.has(".s32"),
            // Apart from `.oob`, the manual lacks these, though ptxas takes them.
            "fma" if matches!(self.peek_type(), Some(Type::BF16 | Type::BF16x2)) => {
                &[".oob", ".rz", ".rm", ".rp"]
            }
            "fma" => &[".oob"],
            "rcp" => return self.has(".f64") && self.has(".ftz") && !self.has(".approx"),
            "addc" | "subc" | "madc" => &[".u16", ".s16", ".sat"],
            _ => return false,
        })
    }

    fn has_any(&self, markers: &[&str]) -> bool {
        self.remaining().iter().any(|modifier| markers.contains(modifier))
    }
}
