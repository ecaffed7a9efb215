//! Ours beside NVIDIA's library, whose host generators need no GPU of NVIDIA's.

use zluda_devkit::cuda_math::wheel_libraries;

use super::prelude::{self as ours, *};

const WHEEL: &str = "nvidia-curand==10.4.5.76";

mod theirs {
    use std::ffi::*;

    use cuda_math_sys::curand::*;

    macro_rules! declare {
        ($($table:tt)*) => { crate::driver::math_library!(c"./theirs.so" curandStatus_t $($table)*); };
    }
    cuda_math_sys::curand_functions!(declare);
}

/// What the expression gives with our functions, and with theirs, as `$library`.
macro_rules! with_both {
    ($library:ident => $body:expr) => {
        (
            {
                use self::ours as $library;
                $body
            },
            {
                use self::theirs as $library;
                $body
            },
        )
    };
}

fn compare(body: impl FnOnce()) {
    let folder = wheel_libraries(&[WHEEL]).unwrap();
    Scenario::ours().in_context(|| {
        std::os::unix::fs::symlink(folder.join("lib/stubs/libcurand.so"), "theirs.so").unwrap();
        body();
    });
}

#[test]
#[ignore = "downloads NVIDIA's library"]
fn statuses_are_the_same() {
    compare(|| unsafe {
        for kind in curandRngType::VALUES.iter().skip(1).map(|(kind, _)| *kind) {
            let (mut room, mut it) = ([0_u64; 4], null_mut());
            let to = room.as_mut_ptr();
            let (our, their) = with_both!(library => {
                let mut seen = vec![library::curandCreateGeneratorHost(&mut it, kind)];
                // It takes minutes to start.
                if kind != CURAND_RNG_PSEUDO_MT19937 {
                    seen.push(library::curandGenerate(it, to.cast(), 3));
                    seen.push(library::curandGenerateLongLong(it, to, 3));
                    seen.push(library::curandGenerateNormal(it, to.cast(), 3, 0.0, 1.0));
                    seen.push(library::curandGenerateLogNormalDouble(it, to.cast(), 3, 0.0, 1.0));
                    for lambda in [-1.0, 0.0, 5.0, 400_000.0, 400_001.0] {
                        seen.push(library::curandGeneratePoisson(it, to.cast(), 3, lambda));
                    }
                    for method in [CURAND_CHOOSE_BEST, CURAND_M2] {
                        seen.push(library::curandGeneratePoissonMethod(it, to.cast(), 2, 5.0, method));
                    }
                }
                seen.push(library::curandSetPseudoRandomGeneratorSeed(it, 1));
                seen.push(library::curandSetGeneratorOffset(it, 1));
                for ordering in [100, 101, 102, 103, 104, 201, 5].map(curandOrdering) {
                    seen.push(library::curandSetGeneratorOrdering(it, ordering));
                }
                for dimensions in [0, 1, 20_000, 20_001] {
                    seen.push(library::curandSetQuasiRandomGeneratorDimensions(it, dimensions));
                }
                seen
            });
            assert_eq!(our, their, "{kind:?}");
        }
    });
}

#[test]
#[ignore = "downloads NVIDIA's library"]
fn plain_sobol_sequences_are_the_same() {
    const COUNT: usize = 20_000 * 2;
    compare(|| unsafe {
        for kind in [CURAND_RNG_QUASI_SOBOL32, CURAND_RNG_QUASI_SOBOL64] {
            let (our, their) = with_both!(library => {
                let (mut it, mut bits) = (null_mut(), vec![0_u64; COUNT]);
                let (mut singles, mut doubles) = ([(); 2].map(|()| vec![0.0; COUNT]), [(); 2].map(|()| vec![0.0; COUNT]));
                done(library::curandCreateGeneratorHost(&mut it, kind));
                done(library::curandSetQuasiRandomGeneratorDimensions(it, 20_000));
                done(library::curandSetGeneratorOffset(it, 0x1234_5678_9abc_def1));
                done(match is_wide(kind) {
                    true => library::curandGenerateLongLong(it, bits.as_mut_ptr(), COUNT),
                    false => library::curandGenerate(it, bits.as_mut_ptr().cast(), COUNT),
                });
                done(library::curandGenerateUniform(it, singles[0].as_mut_ptr(), COUNT));
                done(library::curandGenerateUniformDouble(it, doubles[0].as_mut_ptr(), COUNT));
                done(library::curandGenerateNormal(it, singles[1].as_mut_ptr(), COUNT, 0.0, 1.0));
                done(library::curandGenerateNormalDouble(it, doubles[1].as_mut_ptr(), COUNT, 0.0, 1.0));
                (bits, singles, doubles)
            });
            assert!(our.0 == their.0, "{kind:?}");
            assert!(our.1[0] == their.1[0], "{kind:?}");
            assert!(our.2[0] == their.2[0], "{kind:?}");
            let single =
                our.1[1].iter().zip(&their.1[1]).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
            let double =
                our.2[1].iter().zip(&their.2[1]).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
            assert!(single < 2e-6 && double < 1e-14, "{kind:?}: {single} {double}");
        }
    });
}

#[test]
#[ignore = "downloads NVIDIA's library"]
fn xorwow_sequences_are_the_same() {
    compare_sequences(XORWOW);
}

#[test]
#[ignore = "downloads NVIDIA's library"]
fn mrg32k3a_sequences_are_the_same() {
    compare_sequences(MRG32K3A);
}

#[test]
#[ignore = "downloads NVIDIA's library"]
fn philox_sequences_are_the_same() {
    compare_sequences(PHILOX);
}

fn compare_sequences(kind: curandRngType_t) {
    compare(|| unsafe {
        for (side, seed, offset, count) in [
            (Side::Host, 1, 3, 300_002),
            (Side::Device, 0, 0, 300_002),
            (Side::Device, u64::MAX - 5, 1 << 50 | 4001, 10_002),
            (Side::Device, 7, 262_133, 2),
        ] {
            let (our, mut their) = (Generator::new(kind, side), null_mut());
            done(theirs::curandCreateGeneratorHost(&mut their, kind));
            macro_rules! agree {
                ($function:ident($($argument:expr),*)) => {
                    done(ours::$function(our.raw, $($argument),*));
                    done(theirs::$function(their, $($argument),*));
                };
                ($function:ident($($argument:expr),*) within $tolerance:expr) => {
                    let values = our.draw(count, |g, to, n| ours::$function(g, to, n, $($argument),*));
                    let mut expected = values.clone();
                    done(theirs::$function(their, expected.as_mut_ptr(), count, $($argument),*));
                    for (i, (a, b)) in values.into_iter().zip(expected).enumerate() {
                        let (a, b, name) = (f64::from(a), f64::from(b), stringify!($function));
                        let close = (a - b).abs() <= $tolerance * b.abs().max(1.0);
                        assert!(close, "{name}, {side:?}, offset {offset}: {a} for {b} at {i}");
                    }
                };
            }
            agree!(curandSetPseudoRandomGeneratorSeed(seed));
            agree!(curandSetGeneratorOffset(offset));
            agree!(curandGenerate() within 0.0);
            agree!(curandGenerateUniform() within 0.0);
            agree!(curandGenerateNormal(1.0, 2.0) within 1e-5);
            agree!(curandGenerateUniformDouble() within 0.0);
            agree!(curandGenerateNormalDouble(1.0, 2.0) within 1e-14);
            agree!(curandGenerateLogNormal(1.0, 0.5) within 1e-5);
            agree!(curandGenerateLogNormalDouble(1.0, 0.5) within 1e-14);
            agree!(curandGenerate() within 0.0);
            // What starts the sequence again, and where.
            for ordering in [101, 100, 100, 103].map(curandOrdering) {
                agree!(curandSetGeneratorOrdering(ordering));
                agree!(curandGenerateUniformDouble() within 0.0);
            }
            agree!(curandGenerateSeeds());
            agree!(curandGenerateNormal(1.0, 2.0) within 1e-5);
            agree!(curandSetPseudoRandomGeneratorSeed(seed ^ 1 << 40));
            agree!(curandGenerate() within 0.0);
        }
    });
}
