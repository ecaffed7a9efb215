//! One instruction in another float mode than its wave's.
//!
//! LLVM may move plain arithmetic across a change of mode, and aborts on most constrained
//! operations for this target. So the switch, the operation and the switch back are one piece of
//! assembly.

use ptx::ir::Rounding;
use zluda_protocol::Target;

use super::per_element;
use crate::llvm::Value;

/// For `s_denorm_mode`. The other widths keep their subnormals in both.
const KEEP_F32: u32 = 0b1111;
const FLUSH_F32: u32 = 0b1100;

#[derive(Clone, Copy)]
pub struct Switch {
    pub target: Target,
    pub rounding: Rounding,
    /// Whether the wave flushes `f32` subnormals, and this instruction must not.
    pub keeps_subnormals: bool,
}

impl Switch {
    pub fn is_needed(self) -> bool {
        self.rounding != Rounding::Nearest || self.keeps_subnormals
    }

    /// Runs `v_{mnemonic}`.
    pub fn run<'a, const N: usize>(self, mnemonic: &str, operands: [Value<'a>; N]) -> Value<'a> {
        let width = operands[0].width();
        let sources: String = (1..=N).map(|index| format!(", ${index}")).collect();
        let mut text = format!("v_{mnemonic}_f{width} $0{sources}");
        let rounding = match self.rounding {
            Rounding::Nearest => 0,
            Rounding::Up => 1,
            Rounding::Down => 2,
            Rounding::Zero => 3,
            Rounding::NearestAway => unreachable!("only conversions to tf32 round ties away"),
        };
        if rounding != 0 {
            let mode = rounding << if width == 32 { 0 } else { 2 };
            text = format!("s_round_mode {mode}\n{text}\ns_round_mode 0");
        }
        if self.keeps_subnormals {
            text = format!("s_denorm_mode {KEEP_F32}\n{text}\ns_denorm_mode {FLUSH_F32}");
        }
        // LLVM does not look for hazards in assembly.
        let wait = match self.target.number() {
            // That mode must not change right after a float atomic.
            ..1100 if self.keeps_subnormals => "s_nop 2\n",
            // The result of a transcendental or matrix instruction must not be read too early.
            1100..1200 => "s_waitcnt_depctr 0xfff\n",
            _ => "",
        };
        let (text, constraints) = (format!("{wait}{text}"), format!("=v{}", ",v".repeat(N)));
        per_element(operands, |operands| {
            operands[0].ir().assembly(&text, &constraints, operands[0].ty(), &operands)
        })
    }
}
