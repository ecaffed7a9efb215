//! Every distribution of every generator, on the device and on the host.

use super::prelude::*;

const COUNT: usize = 8192;
const MEAN: f64 = 0.75;
const SPREAD: f64 = 1.5;

/// `cdf` must make the values uniform, and pseudorandom ones unrelated to their neighbours.
#[track_caller]
fn check<T: Into<f64>>(kind: curandRngType_t, values: Vec<T>, cdf: impl Fn(f64) -> f64) {
    let mut values: Vec<_> = values.into_iter().map(|value| cdf(value.into())).collect();
    let count = values.len() as f64;
    assert!(values.iter().all(|value| (0.0..=1.0).contains(value)));
    for lag in [1, 2, 256].into_iter().filter(|_| !SOBOL.contains(&kind)) {
        let products = values.iter().zip(&values[lag..]).map(|(a, b)| (a - 0.5) * (b - 0.5));
        let deviations = products.sum::<f64>() * 12.0 / count.sqrt();
        assert!(deviations.abs() < 4.0, "{deviations} at lag {lag}");
    }
    values.sort_unstable_by_key(|value| value.to_bits());
    let gaps = values.iter().enumerate().map(|(i, value)| (value - (i as f64 + 0.5) / count).abs());
    let distance = (gaps.fold(0.0, f64::max) + 0.5 / count) * count.sqrt();
    // A quasirandom sample is far more even than a random one.
    let limit = if SOBOL.contains(&kind) { 0.05 } else { KOLMOGOROV_LIMIT };
    assert!(distance < limit, "{distance}");
}

fn check_bits(values: Vec<u64>, bits: u32) {
    for bit in 0..bits {
        let ones = values.iter().filter(|value| *value >> bit & 1 == 1).count() as f64;
        let deviations = (ones - COUNT as f64 / 2.0) / (COUNT as f64 / 4.0).sqrt();
        assert!(deviations.abs() < 4.5, "bit {bit}: {deviations}");
    }
}

unsafe fn check_all(kind: curandRngType_t, side: Side) {
    println!("{kind:?} on the {side:?}");
    let it = Generator::new(kind, side);
    let uniform = |x: f64| if x > 0.0 { x } else { f64::NAN };
    let normal = |x: f64| normal_cdf((x - MEAN) / SPREAD);
    let log_normal = |x: f64| normal(x.ln());
    let (mean, spread) = (MEAN as f32, SPREAD as f32);
    unsafe {
        if is_wide(kind) {
            let values = it.draw(COUNT, |g, to, n| curandGenerateLongLong(g, to, n));
            check(kind, values.iter().map(|x| *x as f64).collect(), |x| x / 2.0_f64.powi(64));
        } else {
            let values = it.words(COUNT);
            if !SOBOL.contains(&kind) {
                check_bits(values.iter().map(|x| u64::from(*x)).collect(), 32);
            }
            check(kind, values, |x| x / 2.0_f64.powi(32));
        }
        check(kind, it.draw(COUNT, |g, to, n| curandGenerateUniform(g, to, n)), uniform);
        check(kind, it.draw(COUNT, |g, to, n| curandGenerateUniformDouble(g, to, n)), uniform);
        check(
            kind,
            it.draw(COUNT, |g, to, n| curandGenerateNormal(g, to, n, mean, spread)),
            normal,
        );
        let values = it.draw(COUNT, |g, to, n| curandGenerateNormalDouble(g, to, n, MEAN, SPREAD));
        check(kind, values, normal);
        let values = it.draw(COUNT, |g, to, n| curandGenerateLogNormal(g, to, n, mean, spread));
        check(kind, values, log_normal);
        let values =
            it.draw(COUNT, |g, to, n| curandGenerateLogNormalDouble(g, to, n, MEAN, SPREAD));
        check(kind, values, log_normal);
        for lambda in [0.01, 20.0, 1500.0, 400_000.0] {
            check_poisson(
                it.draw(COUNT, |g, to, n| curandGeneratePoisson(g, to, n, lambda)),
                lambda,
            );
        }
        done(curandDestroyGenerator(it.raw));
    }
}

fn on(kinds: &[curandRngType_t], sides: &[Side]) {
    in_context(|| {
        for kind in kinds {
            sides.iter().for_each(|side| unsafe { check_all(*kind, *side) });
        }
    });
}

const BOTH: &[Side] = &[Side::Device, Side::Host];

#[test]
fn philox_and_mtgp32() {
    on(&[PHILOX, MTGP32], BOTH);
}

#[test]
fn sobol() {
    on(&SOBOL, BOTH);
}

#[test]
fn xorwow() {
    on(&[CURAND_RNG_PSEUDO_DEFAULT], BOTH);
}

#[test]
fn mrg32k3a() {
    on(&[MRG32K3A], BOTH);
}

#[test]
#[ignore = "its starting state is slow to compute"]
fn mt19937_on_the_host() {
    on(&[CURAND_RNG_PSEUDO_MT19937], &[Side::Host]);
}
