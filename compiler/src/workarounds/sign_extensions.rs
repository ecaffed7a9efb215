//! Sign extensions under a mask, on RDNA 1 and 2.
//!
//! An instruction there can take a byte or a half of its operand, extended with zeros or with the
//! sign. The back end folds first a mask into that and then an earlier sign extension, which wins.

use super::permutes::{MOVES_BYTES, may_shift_in_sign_bytes};
use crate::llvm::Opcode::{LLVMPHI, LLVMSExt};
use crate::llvm::{Ir, Value};

pub fn hide_from_masks(ir: &mut Ir) {
    if ir.target().number() >= 1100 {
        return;
    }
    let may_mask =
        |user: &Value| user.opcode().is_some_and(|it| it == LLVMPHI || MOVES_BYTES.contains(&it));
    for value in ir.instructions().filter(|it| may_shift_in_sign_bytes(*it)) {
        if value.operands_of(LLVMSExt).is_none_or(|[narrow]| narrow.width() <= 16)
            && matches!(value.width(), 16 | 32 | 64)
            && value.users().iter().any(may_mask)
        {
            value.change_result(Value::opaque);
        }
    }
}
