//! Saturating conversions to 32-bit integers, as one instruction each.
//!
//! The hardware's conversions saturate and turn NaN into zero, but LLVM does not know that, and adds
//! seven instructions to each. So it gets a plain conversion, which it takes to be never out of
//! range. It must then see neither the operand, which it could fold, nor where the result comes
//! from: it would take a conversion there and back for a rounding.

use crate::llvm::Ir;

pub fn use_hardware_saturation(ir: &mut Ir) {
    for (name, is_signed) in [("llvm.fptosi.sat.i32.", true), ("llvm.fptoui.sat.i32.", false)] {
        ir.replace_calls(name, |operands| {
            let value = Some(operands[0]).filter(|value| value.width() >= 32)?;
            Some(value.opaque().float_to_int_in_range(32, is_signed).opaque())
        });
    }
}
