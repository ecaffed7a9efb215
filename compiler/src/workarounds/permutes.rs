//! Right shifts among bytes that are put together.
//!
//! The back end traces each byte of an `or` to its source, to make one permutation of the whole. It
//! takes the bytes that an arithmetic shift brings in for zeros. Behind a second shift, it takes
//! those that any shift brings in from beyond the operand. Only a vector of small elements gives it
//! such a pair of shifts, as the optimiser has merged the others.

use crate::llvm::Opcode::{self, *};
use crate::llvm::{Ir, Value};

/// The back end follows a byte through six operations, and merges some before it does.
const DEEPEST: u32 = 8;

pub const MOVES_BYTES: [Opcode; 12] = [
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

pub fn hide_shifted_bytes(ir: &mut Ir) {
    for value in ir.instructions() {
        let is_at_risk = if may_shift_in_sign_bytes(value) {
            reaches(value, |user| joins_bytes(user) || splits_bytes(user), DEEPEST)
        } else {
            shifts_bytes(value, LLVMLShr) && reaches(value, splits_bytes, DEEPEST)
        };
        if is_at_risk && matches!(value.width(), 16 | 32 | 64) {
            value.change_result(Value::opaque);
        }
    }
}

fn shifts_bytes(instruction: Value, shift: Opcode) -> bool {
    let amount = instruction.operands_of(shift).and_then(|[_, amount]| amount.as_integer());
    amount.is_some_and(|bits| bits % 8 == 0)
}

/// The back end makes such shifts of other operations too.
pub fn may_shift_in_sign_bytes(instruction: Value) -> bool {
    match instruction.opcode() {
        Some(LLVMSDiv) => instruction.operand(1).is_constant(),
        Some(LLVMSExt) => instruction.operand(0).width() > 1,
        _ => shifts_bytes(instruction, LLVMAShr),
    }
}

fn joins_bytes(instruction: Value) -> bool {
    instruction.operands_of(LLVMOr).is_some_and(|[_, other]| !other.is_constant())
        || instruction.call_of("llvm.fsh").is_some()
}

fn splits_bytes(instruction: Value) -> bool {
    instruction
        .operands_of(LLVMBitCast)
        .is_some_and(|[whole]| instruction.width() < whole.width() && instruction.width() <= 16)
}

fn reaches(value: Value, wanted: fn(Value) -> bool, depth: u32) -> bool {
    let moves_bytes = |user: Value| {
        user.opcode().is_some_and(|opcode| MOVES_BYTES.contains(&opcode))
            || user.call_of("llvm.bswap.").is_some()
    };
    (value.users().into_iter()).any(|user| {
        wanted(user) || depth > 0 && moves_bytes(user) && reaches(user, wanted, depth - 1)
    })
}
