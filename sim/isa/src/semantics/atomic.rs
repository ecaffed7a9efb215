//! What each atomic makes of the value in memory.

use crate::float::{self, F16, Float, Mode, Nans};

/// The new value, from the old one and two operands. Narrow ones are zero-extended.
pub type Update = fn(u64, u64, u64, Mode) -> u64;

#[derive(Clone, Copy, Debug)]
pub struct Atomic {
    pub update: Update,
    pub operands: u8,
    /// PCIe has only integer add, swap and compare-and-swap.
    pub crosses_pcie: bool,
    pub is_sum: bool,
}

/// The atomic with this operation and type, such as `min` and `i32`.
pub fn find(operation: &str, type_name: &str) -> Option<Atomic> {
    let update: Update = match (operation, type_name) {
        ("pk_add", "f16") => |old, a, _, _| {
            let sum = |at: u32| F16::of_bits(old >> at).add_nearest(F16::of_bits(a >> at)).bits();
            sum(0) | sum(16) << 16
        },
        ("pk_add", "bf16") => |old, a, _, _| {
            let widen = |bits: u64| float::bf16_to_f32(bits as u16);
            let sum = |at: u32| u64::from(float::bf16_from_f32(widen(old >> at) + widen(a >> at)));
            sum(0) | sum(16) << 16
        },
        (_, "f32") => floating::<f32>(operation)?,
        (_, "f64") => floating::<f64>(operation)?,
        ("swap" | "storexchg", _) => |_, a, _, _| a,
        ("cmpswap" | "cmpstore", _) => {
            |old, new, expected, _| if old == expected { new } else { old }
        }
        ("add", _) => |old, a, _, _| old.wrapping_add(a),
        ("sub", _) => |old, a, _, _| old.wrapping_sub(a),
        ("rsub", _) => |old, a, _, _| a.wrapping_sub(old),
        ("csub", _) => |old, a, _, _| old.saturating_sub(a),
        ("cond_sub", _) => |old, a, _, _| old.checked_sub(a).unwrap_or(old),
        ("wrap", _) => |old, a, b, _| old.checked_sub(a).unwrap_or(old + b),
        ("inc", _) => |old, limit, _, _| if old >= limit { 0 } else { old + 1 },
        ("dec", _) => |old, limit, _, _| if old == 0 || old > limit { limit } else { old - 1 },
        ("min", "i32") => |old, a, _, _| (old as i32).min(a as i32) as u64,
        ("max", "i32") => |old, a, _, _| (old as i32).max(a as i32) as u64,
        ("min", "i64") => |old, a, _, _| (old as i64).min(a as i64) as u64,
        ("max", "i64") => |old, a, _, _| (old as i64).max(a as i64) as u64,
        ("min", _) => |old, a, _, _| old.min(a),
        ("max", _) => |old, a, _, _| old.max(a),
        ("and", _) => |old, a, _, _| old & a,
        ("or", _) => |old, a, _, _| old | a,
        ("xor", _) => |old, a, _, _| old ^ a,
        ("mskor", _) => |old, mask, bits, _| old & !mask | bits,
        _ => return None,
    };
    let two_operands = matches!(operation, "cmpswap" | "cmpstore" | "mskor" | "wrap");
    let integer = !type_name.contains('f');
    Some(Atomic {
        update,
        operands: 1 + u8::from(two_operands),
        crosses_pcie: integer && matches!(operation, "add" | "swap" | "cmpswap"),
        is_sum: operation == "add",
    })
}

fn operand<T: Float>(bits: u64, mode: Mode) -> T {
    if mode.flushes_inputs(T::SINGLE) { T::of_bits(bits).flushed() } else { T::of_bits(bits) }
}

/// Denormals are flushed for the comparison only.
fn extreme<T: Float>(old: u64, new: u64, maximum: bool, nans: Nans, mode: Mode) -> u64 {
    let (a, b) = (operand::<T>(old, mode), operand::<T>(new, mode));
    match float::extreme(a, b, maximum, nans, Mode::PLAIN).bits() {
        bits if bits == a.bits() => old,
        bits if bits == b.bits() => new,
        bits => bits,
    }
}

fn floating<T: Float>(operation: &str) -> Option<Update> {
    Some(match operation {
        "add" => |old, a, _, mode| {
            let sum = operand::<T>(old, mode).add_nearest(operand(a, mode));
            if mode.flushes_outputs(T::SINGLE) { sum.flushed() } else { sum }.bits()
        },
        "min" => |old, a, _, mode| extreme::<T>(old, a, false, Nans::Signal, mode),
        "max" => |old, a, _, mode| extreme::<T>(old, a, true, Nans::Signal, mode),
        "min_num" => |old, a, _, mode| extreme::<T>(old, a, false, Nans::Ignore, mode),
        "max_num" => |old, a, _, mode| extreme::<T>(old, a, true, Nans::Ignore, mode),
        "cmpswap" | "cmpstore" => |old, new, expected, mode| {
            let equal = operand::<T>(old, mode) == operand(expected, mode);
            operand::<T>(if equal { new } else { old }, mode).bits()
        },
        _ => return None,
    })
}
