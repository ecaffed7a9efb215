//! Vector comparisons: a few predicates, with operands swapped or the result inverted.

use super::{Argument, VectorOp, common};
use crate::float::{self, F16, Float};

/// The operation for a name such as `nge_f32`, and whether it takes its operands swapped.
pub fn find(name: &str) -> Option<(VectorOp, bool)> {
    let (predicate, type_name) = name.split_once('_')?;
    let is_float = type_name.starts_with('f');
    let (base, swapped, inverts_flag) = match predicate {
        "gt" => ("lt", true, false),
        "ge" if !is_float => ("lt", false, true),
        "le" if !is_float => ("lt", true, true),
        "ge" => ("le", true, false),
        "ne" | "neq" => ("eq", false, true),
        "nlt" => ("lt", false, true),
        "ngt" => ("lt", true, true),
        "nle" => ("le", false, true),
        "nge" => ("le", true, true),
        "nlg" => ("lg", false, true),
        "o" => ("u", false, true),
        "t" => ("f", false, true),
        _ => (predicate, false, false),
    };
    let operation = match type_name {
        "i16" => ordered::<i16>(base),
        "u16" => ordered::<u16>(base),
        "i32" => ordered::<i32>(base),
        "u32" => ordered::<u32>(base),
        "i64" => ordered::<i64>(base),
        "u64" => ordered::<u64>(base),
        "f16" if base == "class" => Some(common(|a: F16, mask: u16| in_class(a, mask.into()))),
        "f16" => partially_ordered::<F16>(base),
        "f32" => partially_ordered::<f32>(base),
        "f64" => partially_ordered::<f64>(base),
        _ => None,
    }?;
    let flushes = [base != "class"; 2];
    Some((VectorOp { inverts_flag, flushes, ..operation }, swapped))
}

#[inline(always)]
fn in_class<T: Float>(value: T, mask: u32) -> bool {
    mask >> float::class(value) & 1 == 1
}

fn ordered<T: Argument + PartialOrd>(predicate: &str) -> Option<VectorOp> {
    Some(match predicate {
        "lt" => common(|a: T, b: T| a < b),
        "eq" => common(|a: T, b: T| a == b),
        "f" => super::rare(|_: T, _: T| false),
        _ => return None,
    })
}

fn partially_ordered<T: Argument + Float>(predicate: &str) -> Option<VectorOp> {
    Some(match predicate {
        "le" => common(|a: T, b: T| a <= b),
        "lg" => common(|a: T, b: T| a.lt(&b) | a.gt(&b)),
        "u" => common(|a: T, b: T| a.nan() | b.nan()),
        "class" => common(in_class::<T>),
        _ => return ordered::<T>(predicate),
    })
}
