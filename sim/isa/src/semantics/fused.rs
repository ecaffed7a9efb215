//! Sums and products with their negations and flushing built in. These are common enough that the
//! separate operations for those modifiers would cost much.

use super::{Argument, Outcome, VectorOp, common};
use crate::float::{Float, Mode};

/// The operation `name` with the sources in the bit mask `neg` negated, if it has a fused form.
pub fn find(name: &str, neg: u8, mode: Mode) -> Option<VectorOp> {
    let (stem, type_name) = name.split_once('_').filter(|_| mode.is_plain())?;
    let single = type_name == "f32";
    let operation = match (type_name, mode.flushes_inputs(single), mode.flushes_outputs(single)) {
        ("f32", false, false) => signed::<f32, false>(stem, neg),
        ("f32", true, true) => signed::<f32, true>(stem, neg),
        ("f64", false, false) => signed::<f64, false>(stem, neg),
        _ => None,
    }?;
    Some(VectorOp { flushes: [false; 2], ..operation })
}

fn signed<T: Float + Argument + Outcome, const FLUSH: bool>(
    stem: &str,
    neg: u8,
) -> Option<VectorOp> {
    let [a, b, c] = [1, 2, 4].map(|bit| neg & bit != 0);
    let signs = match stem {
        "add" => (a, b),
        "sub" => (a, !b),
        "mul" => (a != b, false),
        "fma" => (a != b, c),
        _ => return None,
    };
    Some(match (stem, signs) {
        ("mul", (false, _)) => product::<T, FLUSH, false>(),
        ("mul", (true, _)) => product::<T, FLUSH, true>(),
        (_, (false, false)) => sum::<T, FLUSH, false, false>(stem),
        (_, (false, true)) => sum::<T, FLUSH, false, true>(stem),
        (_, (true, false)) => sum::<T, FLUSH, true, false>(stem),
        (_, (true, true)) => sum::<T, FLUSH, true, true>(stem),
    })
}

#[inline(always)]
fn modified<T: Float>(value: T, flush: bool, negate: bool) -> T {
    let value = if flush { value.flushed() } else { value };
    if negate { value.negated() } else { value }
}

fn product<T: Float + Argument + Outcome, const FLUSH: bool, const NEGATE: bool>() -> VectorOp {
    common(|a: T, b: T| {
        modified(modified(a, FLUSH, NEGATE).mul_nearest(modified(b, FLUSH, false)), FLUSH, false)
    })
}

/// `FIRST` and `SECOND` negate the two terms.
fn sum<T: Float + Argument + Outcome, const FLUSH: bool, const FIRST: bool, const SECOND: bool>(
    stem: &str,
) -> VectorOp {
    if stem == "fma" {
        common(|a: T, b: T, c: T| {
            let (a, b, c) =
                (modified(a, FLUSH, FIRST), modified(b, FLUSH, false), modified(c, FLUSH, SECOND));
            modified(a.fma_nearest(b, c), FLUSH, false)
        })
    } else {
        common(|a: T, b: T| {
            modified(
                modified(a, FLUSH, FIRST).add_nearest(modified(b, FLUSH, SECOND)),
                FLUSH,
                false,
            )
        })
    }
}
