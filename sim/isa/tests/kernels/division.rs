//! The steps of a correctly rounded division, alone and together.

use crate::floats::{module, run};
use crate::llvm::Random;

fn bits(value: f32) -> u64 {
    value.to_bits().into()
}

/// `v4` is the numerator and `v6` the denominator.
const SINGLE: &str = "
    v_div_scale_f32 v12, null, v6, v6, v4
    v_div_scale_f32 v14, vcc_lo, v4, v6, v4
    v_rcp_f32 v16, v12
    v_fma_f32 v18, -v12, v16, 1.0
    v_fma_f32 v16, v18, v16, v16
    v_mul_f32 v18, v14, v16
    v_fma_f32 v20, -v12, v18, v14
    v_fma_f32 v18, v20, v16, v18
    v_fma_f32 v20, -v12, v18, v14
    v_div_fmas_f32 v10, v20, v16, v18
    v_div_fixup_f32 v10, v10, v6, v4";

const DOUBLE: &str = "
    v_div_scale_f64 v[12:13], null, v[6:7], v[6:7], v[4:5]
    v_div_scale_f64 v[14:15], vcc_lo, v[4:5], v[6:7], v[4:5]
    v_rcp_f64 v[16:17], v[12:13]
    v_fma_f64 v[18:19], -v[12:13], v[16:17], 1.0
    v_fma_f64 v[16:17], v[16:17], v[18:19], v[16:17]
    v_fma_f64 v[18:19], -v[12:13], v[16:17], 1.0
    v_fma_f64 v[16:17], v[16:17], v[18:19], v[16:17]
    v_mul_f64 v[18:19], v[14:15], v[16:17]
    v_fma_f64 v[20:21], -v[12:13], v[18:19], v[14:15]
    v_div_fmas_f64 v[10:11], v[20:21], v[16:17], v[18:19]
    v_div_fixup_f64 v[10:11], v[10:11], v[6:7], v[4:5]";

#[test]
fn the_steps_give_what_cards_do() {
    let scale = "v_div_scale_f32 v10, vcc_lo, v4, v6, v8\nv_mov_b32 v11, vcc_lo";
    let fmas = "s_mov_b32 vcc_lo, 1\nv_div_fmas_f32 v10, v4, v6, v8";
    let module = module([scale.into(), format!("s_denorm_mode 12\n{scale}"), fmas.into()]);
    let step = |kernel, operands: [f32; 3]| {
        let result = run(&module, kernel, &[operands.map(bits)])[0];
        let value = f32::from_bits(result as u32);
        (Some(value).filter(|value| !value.is_nan()), result >> 32 == 1)
    };
    let (up, tiny, huge) = (2f32.powi(64), f32::MIN_POSITIVE, 2f32.powi(127));
    // The value to scale, the denominator and the numerator.
    assert_eq!(step(0, [2.0, 4.0, 2.0]), (Some(2.0), false));
    assert_eq!(step(0, [1.0, 0.0, 1.0]), (None, true));
    assert_eq!(step(0, [0.0, 1.0, 0.0]), (None, true));
    assert_eq!(step(0, [1.0, 1.0, f32::MAX]), (Some(up), true));
    assert_eq!(step(0, [tiny, 1.0, tiny]), (Some(tiny * up), true));
    assert_eq!(step(0, [1.0, huge, 1.0]), (Some(1.0), true));
    assert_eq!(step(1, [f32::from_bits(1), f32::from_bits(1), 1.0]), (None, true));
    assert_eq!(step(2, [2.0, 3.0, 1.0]).0, Some(7.0 / up));
    assert_eq!(step(2, [1.0, 1.0, 2.0]).0, Some(3.0 * up));
}

#[test]
fn doubles_follow_the_same_rules() {
    let flag = "v_div_scale_f64 v[12:13], vcc_lo, v[4:5], v[6:7], v[8:9]\nv_mov_b32 v10, vcc_lo";
    let fmas = "s_mov_b32 vcc_lo, 1\nv_div_fmas_f64 v[10:11], v[4:5], v[6:7], v[8:9]";
    let module = module([flag.into(), fmas.into()]);
    let step = |kernel, operands: [f64; 3]| run(&module, kernel, &[operands.map(f64::to_bits)])[0];
    let (up, tiny) = (2f64.powi(128), f64::MIN_POSITIVE);
    let flags = [[2.0, 4.0], [1.0, 0.0], [0.0, 1.0], [tiny, 1.0]].map(|[n, d]| step(0, [n, d, n]));
    assert_eq!(flags, [0, 1, 1, 1]);
    assert_eq!(f64::from_bits(step(1, [2.0, 3.0, 1.0])), 7.0 / up);
    assert_eq!(f64::from_bits(step(1, [1.0, 1.0, 2.0])), 3.0 * up);
}

/// Numerators and denominators with each pair of `exponents`, and fractions at the edges or random.
fn operands(exponents: &[u64], fraction_bits: u32, sign: u64) -> Vec<[u64; 3]> {
    let (mut random, full) = (Random(3), (1 << fraction_bits) - 1);
    let mut number = |exponent: u64| {
        let (any, choice) = (random.next(), random.next() as usize);
        let short = (any & full) >> (choice as u32 / 8 % fraction_bits);
        let fraction = [0, 1, full, full - 1, short, any & full, any & full, 0][choice % 8];
        random.next() & sign | exponent << fraction_bits | fraction
    };
    let pairs = exponents.iter().flat_map(|&n| exponents.iter().flat_map(move |&d| [(n, d); 4]));
    pairs.map(|(n, d)| [number(n), number(d), 0]).collect()
}

#[test]
fn together_they_round_correctly_at_every_exponent() {
    let module = module([SINGLE.into(), DOUBLE.into()]);
    let singles = operands(&Vec::from_iter(0..256), 23, 1 << 31);
    for (result, [n, d, _]) in run(&module, 0, &singles).into_iter().zip(singles) {
        let [result, n, d] = [result, n, d].map(|bits| f32::from_bits(bits as u32));
        let is_right = bits(result) == bits(n / d) || result.is_nan() && (n / d).is_nan();
        assert!(is_right, "{n:e} / {d:e} gave {result:e}");
    }
    // Around each exponent, and each difference of two, at which the scaling changes.
    let edges = [0..60, 250..260, 764..774, 965..1080, 1786..1796, 2040..2048];
    let doubles = operands(&Vec::from_iter(edges.into_iter().flatten()), 52, 1 << 63);
    for (result, [n, d, _]) in run(&module, 1, &doubles).into_iter().zip(doubles) {
        let [result, n, d] = [result, n, d].map(f64::from_bits);
        let is_right = result.to_bits() == (n / d).to_bits() || result.is_nan() && (n / d).is_nan();
        assert!(is_right, "{n:e} / {d:e} gave {result:e}");
    }
}
