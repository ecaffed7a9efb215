//! Rounding modes, denormal modes and the approximate instructions.

use crate::harness::{Module, Setup, kernels};
use crate::llvm::Random;
use std::f64::consts::TAU;

/// Runs `body` on operands in `v[4:5]`, `v[6:7]` and `v[8:9]`, for a result in `v[10:11]`.
pub fn module(bodies: impl IntoIterator<Item = String>) -> Module {
    let wrap = |body| {
        format!(
            "v_lshl_add_u32 v0, s2, 6, v0\nv_lshlrev_b32 v0, 5, v0\nglobal_load_b128 v[4:7], v0, s[0:1]
            global_load_b128 v[8:11], v0, s[0:1] offset:16\ns_waitcnt 0
            {body}\nglobal_store_b64 v0, v[10:11], s[0:1] offset:24"
        )
    };
    kernels("gfx1100", false, &bodies.into_iter().map(wrap).collect::<Vec<_>>())
}

/// Both interpreters' results, which must be the same.
pub fn run(module: &Module, index: usize, operands: &[[u64; 3]]) -> Vec<u64> {
    let [fast, portable] = Setup::new(operands.len() as u32, 64).both_ways().map(|setup| {
        let mut memory: Vec<_> = operands.iter().map(|&[a, b, c]| [a, b, c, 0]).collect();
        module.run(&format!("k{index}"), setup, &mut memory).unwrap();
        memory.iter().map(|record| record[3]).collect::<Vec<_>>()
    });
    assert!(fast == portable, "the interpreters differ on kernel {index}");
    fast
}

fn single(bits: u64) -> f64 {
    f32::from_bits(bits as u32).into()
}

/// Given the nearest value and the sign of what it leaves out, the value in rounding mode `mode`.
fn directed<T: Copy + PartialOrd + Default>(
    nearest: T,
    error: f64,
    mode: usize,
    [up, down]: [fn(T) -> T; 2],
) -> T {
    let positive = nearest > T::default();
    match mode {
        1 if error > 0.0 => up(nearest),
        2 if error < 0.0 => down(nearest),
        3 if error > 0.0 && !positive => up(nearest),
        3 if error < 0.0 && positive => down(nearest),
        _ => nearest,
    }
}

fn sum_error(a: f64, b: f64) -> f64 {
    let sum = a + b;
    (a - (sum - (sum - a))) + (b - (sum - a))
}

#[test]
fn every_rounding_mode_rounds_its_way() {
    let bodies = [
        "v_fma_f32 v10, v4, v6, v8",
        "v_mul_f32 v10, v4, v6",
        "v_cvt_f32_i32 v10, v4",
        "v_add_f64 v[10:11], v[4:5], v[6:7]",
        "v_mul_f64 v[10:11], v[4:5], v[6:7]",
    ];
    let module = module(
        (0..4).flat_map(|mode| bodies.map(|body| format!("s_round_mode {}\n{body}", mode * 5))),
    );
    let mut random = Random(1);
    // Each is a moderate number as a double, and its low half is one as a single.
    let mut operand = || random.next() & 0x81ff_ffff_87ff_ffff | 0x3e00_0000_3800_0000;
    let operands: Vec<_> = (0..2000).map(|_| [operand(), operand(), operand()]).collect();
    for mode in 0..4 {
        let to_single = |high: f64, low: f64| {
            let nearest = high as f32;
            let result = directed(
                nearest,
                (high - f64::from(nearest)) + low,
                mode,
                [f32::next_up, f32::next_down],
            );
            u64::from(result.to_bits())
        };
        let to_double = |nearest, error| {
            directed(nearest, error, mode, [f64::next_up, f64::next_down]).to_bits()
        };
        let results: Vec<_> = (0..bodies.len())
            .map(|index| run(&module, mode * bodies.len() + index, &operands))
            .collect();
        for (item, &[a, b, c]) in operands.iter().enumerate() {
            let (product, x, y) = (single(a) * single(b), f64::from_bits(a), f64::from_bits(b));
            let expected = [
                to_single(product + single(c), sum_error(product, single(c))),
                to_single(product, 0.0),
                to_single((a as i32).into(), 0.0),
                to_double(x + y, sum_error(x, y)),
                to_double(x * y, x.mul_add(y, -(x * y))),
            ];
            for (index, expected) in expected.into_iter().enumerate() {
                assert_eq!(
                    results[index][item], expected,
                    "{} in mode {mode} on {a:x} {b:x} {c:x}",
                    bodies[index]
                );
            }
        }
    }
}

#[test]
fn edges_follow_the_mode() {
    const ONE: u64 = 0x3f80_0000;
    const HALF: u64 = 0x3f00_0000;
    const LARGEST: u64 = 0x7f7f_ffff;
    #[rustfmt::skip]
    let cases: &[(&str, [u64; 3], u64)] = &[
        ("s_round_mode 3\nv_add_f32 v10, v4, v6", [LARGEST, LARGEST, 0], LARGEST),
        ("s_round_mode 1\nv_add_f32 v10, v4, v6", [LARGEST, 1, 0], 0x7f80_0000),
        ("s_round_mode 2\nv_sub_f32 v10, v4, v6", [ONE, ONE, 0], 0x8000_0000),
        ("s_round_mode 1\nv_mul_f32 v10, v4, v6", [1, 1, 0], 1),
        ("s_round_mode 12\nv_add_f32 v10, v4, v6", [ONE, 0x33c0_0000, 0], ONE + 1),
        ("s_round_mode 12\nv_cvt_f16_f32 v10.l, v4", [0x477f_ffff, 0, 0], 0x7bff),
        ("s_round_mode 4\nv_fma_f16 v10.l, v4.l, v6.l, v8.l", [1, 1, 0x3c00], 0x3c01),
        ("s_denorm_mode 12\nv_mul_f32 v10, v4, v6", [0x8040_0000, 0x4100_0000, 0], 0x8000_0000),
        ("s_denorm_mode 13\nv_mul_f32 v10, v4, v6", [0x0040_0000, 0x4000_0000, 0], 0x0080_0000),
        ("s_denorm_mode 13\nv_mul_f32 v10, v4, v6", [0x0080_0000, HALF, 0], 0),
        ("s_denorm_mode 14\nv_mul_f32 v10, v4, v6", [0x0080_0000, HALF, 0], 0x0040_0000),
        ("s_denorm_mode 12\nv_fma_f32 v10, -v4, v6, v8", [0x0080_0000, HALF, 0x0080_0000], 0),
        ("s_denorm_mode 12\nv_fma_f32 v10, -v4, |v6|, -v8", [ONE, 0xbf00_0000, 0x8000_0001], 0xbf00_0000),
        ("s_denorm_mode 12\nv_cmp_eq_f32 vcc_lo, 0, v4\nv_mov_b32 v10, vcc_lo", [5, 0, 0], 1),
        ("s_denorm_mode 12\nv_cmp_class_f32 vcc_lo, v4, v6\nv_mov_b32 v10, vcc_lo", [5, 128, 0], 1),
        ("s_denorm_mode 3\nv_add_f64 v[10:11], v[4:5], v[6:7]", [5, 6, 0], 0),
        ("v_max_f32 v10, v4, v6", [0x7f80_0001, ONE, 0], 0x7fc0_0001),
        ("v_max_f32 v10, v4, v6", [0x7fc0_0001, ONE, 0], ONE),
        ("v_min_f32 v10, v4, v6", [0, 0x8000_0000, 0], 0x8000_0000),
        ("v_fract_f32 v10, v4", [0x8000_0001, 0, 0], ONE - 1),
        ("v_mul_f32_e64 v10, v4, v6 mul:2", [ONE, ONE, 0], ONE),
        ("v_rcp_f32 v10, v4", [0x0040_0000, 0, 0], 0x7f80_0000),
        ("v_rcp_f32 v10, v4", [0x7f00_0000, 0, 0], 0),
        ("v_sqrt_f32 v10, v4", [0x8000_0001, 0, 0], 0x8000_0000),
        ("v_log_f32 v10, v4", [1, 0, 0], 0xff80_0000),
        ("v_log_f32 v10, v4", [0x4100_0000, 0, 0], 0x4040_0000),
        ("v_exp_f32 v10, v4", [0xc2fe_0000, 0, 0], 0),
        ("v_exp_f32 v10, v4", [0x7f80_0000, 0, 0], 0x7f80_0000),
        ("v_sin_f32 v10, v4", [0xff7f_ffff, 0, 0], 0),
        ("v_sin_f32 v10, v4", [0x3e80_0000, 0, 0], ONE),
        ("v_cos_f32 v10, v4", [HALF, 0, 0], 0xbf80_0000),
        ("v_trig_preop_f64 v[10:11], v[4:5], v6", [0, 0, 0], 0x3fe4_5f30_6dc9_c882),
        ("v_trig_preop_f64 v[10:11], v[4:5], v6", [0, 1, 0], 0x3c94_a7f0_9d5f_47d4),
    ];
    let module = module(cases.iter().map(|case| case.0.to_owned()));
    for (index, (body, operands, expected)) in cases.iter().enumerate() {
        assert_eq!(run(&module, index, &[*operands]), [*expected], "{body} on {operands:x?}");
    }
}

#[test]
fn approximations_use_their_allowance_and_no_more() {
    type Exact = fn(f64) -> f64;
    let functions: [(&str, Exact); 7] = [
        ("rcp", f64::recip),
        ("sqrt", f64::sqrt),
        ("rsq", |x| x.sqrt().recip()),
        ("exp", f64::exp2),
        ("log", f64::log2),
        ("sin", |x| (x * TAU).sin()),
        ("cos", |x| (x * TAU).cos()),
    ];
    let singles = functions.iter().map(|(name, _)| format!("v_{name}_f32 v10, v4"));
    let doubles = functions[..3].iter().map(|(name, _)| format!("v_{name}_f64 v[10:11], v[4:5]"));
    let module = module(singles.chain(doubles));
    let mut random = Random(2);
    let values: Vec<f64> =
        (0..5000).map(|_| (random.next() >> 11) as f64 / (1u64 << 49) as f64).collect();
    for (index, (name, exact)) in functions.iter().enumerate() {
        let operands: Vec<_> =
            values.iter().map(|&value| [(value as f32).to_bits().into(), 0, 0]).collect();
        let errors =
            run(&module, index, &operands).into_iter().zip(&operands).map(|(result, operand)| {
                let exact = exact(single(operand[0]));
                (single(result) - exact).abs()
                    / f64::from((exact.abs() as f32).next_up() - exact.abs() as f32)
            });
        let worst = errors.fold(0.0, f64::max);
        assert!((0.55..0.7).contains(&worst), "v_{name}_f32 is {worst} ULP off");
    }
    for (index, (name, exact)) in functions[..3].iter().enumerate() {
        let operands: Vec<_> = values.iter().map(|value| [value.to_bits(), 0, 0]).collect();
        let results = run(&module, functions.len() + index, &operands);
        let worst = results
            .iter()
            .zip(&values)
            .map(|(result, &value)| result.abs_diff(exact(value).to_bits()))
            .max();
        assert!((1 << 27..1 << 29).contains(&worst.unwrap()), "v_{name}_f64 is {worst:?} ULP off");
    }
}
