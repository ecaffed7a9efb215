//! Arithmetic shifts among bytes that are put together.
//!
//! The back end traces each byte of an `or` to its source, to make one permutation of the whole. It
//! takes the bytes that an arithmetic shift brings in for zeros.

use crate::llvm::Opcode::{self, *};
use crate::llvm::{Ir, Value};

/// The back end follows a byte through six operations, and merges some before it does.
const DEEPEST: u32 = 8;

const MOVES_BYTES: [Opcode; 12] = [
    LLVMAnd,
    LLVMOr,
    LLVMShl,
    LLVMLShr,
    LLVMAShr,
    LLVMTrunc,
    LLVMZExt,
    LLVMSExt,
    LLVMBitCast,
    LLVMFreeze,
    LLVMInsertElement,
    LLVMExtractElement,
];

pub fn hide_sign_bytes(ir: &mut Ir) {
    for value in ir.instructions().filter(|it| may_shift_in_sign_bytes(*it)) {
        if matches!(value.width(), 16 | 32 | 64) && reaches_or(value, DEEPEST) {
            value.change_result(Value::opaque);
        }
    }
}

/// The back end makes such shifts of other operations too.
fn may_shift_in_sign_bytes(instruction: Value) -> bool {
    match instruction.opcode() {
        Some(LLVMAShr) => instruction.operand(1).as_integer().is_some_and(|bits| bits % 8 == 0),
        Some(LLVMSDiv) => instruction.operand(1).is_constant(),
        Some(LLVMSExt) => instruction.operand(0).width() > 1,
        _ => false,
    }
}

fn reaches_or(value: Value, depth: u32) -> bool {
    let moves_bytes = |user: Value| {
        user.opcode().is_some_and(|opcode| MOVES_BYTES.contains(&opcode))
            || user.call_of("llvm.bswap.").is_some()
    };
    value.users().into_iter().any(|user| {
        user.operands_of(LLVMOr).is_some_and(|[_, other]| !other.is_constant())
            || user.call_of("llvm.fsh").is_some()
            || depth > 0 && moves_bytes(user) && reaches_or(user, depth - 1)
    })
}
