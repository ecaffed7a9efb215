//! The instructions of the manual that the IR cannot express.

use super::Form;

#[rustfmt::skip]
const OPCODES: &[&str] = &[
    "wgmma", "tcgen05",
    "tex", "tld4", "txq", "istypep", "suld", "sust", "sured", "suq",
    "mbarrier", "multimem", "tensormap", "mapa", "getctarank", "clusterlaunchcontrol",
    "vadd", "vsub", "vabsdiff", "vmin", "vmax", "vshl", "vshr", "vmad", "vset",
    "vadd2", "vsub2", "vavrg2", "vabsdiff2", "vmin2", "vmax2", "vset2",
    "vadd4", "vsub4", "vavrg4", "vabsdiff4", "vmin4", "vmax4", "vset4",
];

#[rustfmt::skip]
const CONVERSIONS: &[&str] = &[
    ".rs", ".e2m1x2", ".e2m3x2", ".e3m2x2", ".ue8m0x2", ".s2f6x2",
    ".e2m1x4", ".e2m3x4", ".e3m2x4", ".e4m3x4", ".e5m2x4",
];

#[rustfmt::skip]
const FENCES: &[&str] = &[
    ".proxy", ".mbarrier_init", ".sync_restrict::shared::cta", ".sync_restrict::shared::cluster",
];

impl Form<'_> {
    /// Whether the instruction becomes `Op::Unsupported` without being decoded.
    pub fn is_opaque(&self) -> bool {
        let markers: &[&str] = match self.opcode {
            "mov" | "setp" | "mul" | "mad" | "and" | "shl" | "shr" => return false,
            "ld" | "cvta" | "isspacep" => &[".shared::cluster"],
            "st" => &[".shared::cluster", ".async", ".bulk"],
            "atom" | "red" => &[".shared::cluster", ".async", ".v2", ".v4", ".v8"],
            "cp" => &[".bulk", ".mbarrier"],
            "barrier" => &[".cluster"],
            "prefetch" => &[".tensormap"],
            "redux" => &[".f32"],
            "mma" => &[".kind::f8f6f4", ".block_scale"],
            // PTX 6.5 removed `.satfinite` on floats, and the manual no longer says what it did.
            "wmma" => return self.has(".satfinite") && !self.has(".s32"),
            "ldmatrix" | "stmatrix" => &[".m16n16", ".m8n16", ".m16n8"],
            "cvt" => CONVERSIONS,
            "fence" | "membar" => FENCES,
            // Two types make these mixed-precision.
            "add" | "sub" | "fma" => return self.has(".oob") || self.types().count() == 2,
            "lop3" => &[".and", ".or"],
            opcode => return OPCODES.contains(&opcode),
        };
        self.remaining().iter().any(|modifier| markers.contains(modifier))
    }
}
