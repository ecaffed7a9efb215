//! Sequences as NVIDIA's library gives them.

use super::prelude::*;

/// Enough for each lane of each generator to have a turn.
const COUNT: usize = 300_002;

/// A digest of the values that must be exact, and the last normal value in each precision.
fn draw_all(it: Generator) -> (u64, [f64; 2]) {
    let mut digest = 0_u64;
    let mut add = |bits: u64| digest = (digest ^ bits).wrapping_mul(0x100_0000_01b3).rotate_left(5);
    let normals = unsafe {
        done(curandSetPseudoRandomGeneratorSeed(it.raw, 0x123_4567_89ab));
        done(curandSetGeneratorOffset(it.raw, 1 << 40 | 1001));
        let singles = it.draw(COUNT, |g, to, n| curandGenerateUniform(g, to, n));
        singles.into_iter().for_each(|value| add(value.to_bits().into()));
        let doubles = it.draw(1001, |g, to, n| curandGenerateUniformDouble(g, to, n));
        doubles.into_iter().for_each(|value| add(value.to_bits()));
        [
            it.draw(10, |g, to, n| curandGenerateNormal(g, to, n, 0.0, 1.0))[9].into(),
            it.draw(10, |g, to, n| curandGenerateNormalDouble(g, to, n, 0.0, 1.0))[9],
        ]
    };
    it.words(COUNT).into_iter().for_each(|word| add(word.into()));
    done(unsafe { curandSetPseudoRandomGeneratorSeed(it.raw, 5) });
    it.words(3).into_iter().for_each(|word| add(word.into()));
    (digest, normals)
}

#[test]
fn xorwow_mrg32k3a_and_philox_give_nvidias_numbers() {
    use {CURAND_ORDERING_PSEUDO_DEFAULT as DEFAULT, CURAND_ORDERING_PSEUDO_LEGACY as LEGACY};
    in_context(|| {
        for (kind, ordering, digest, [single, double]) in [
            (XORWOW, DEFAULT, 0x028b_736f_f3a1_d348, [2.3841705, -1.998503711529654]),
            (MRG32K3A, DEFAULT, 0x3b44_72d3_6719_593e, [1.3848668, 0.048397038221063]),
            (MRG32K3A, LEGACY, 0x9821_80e7_5e98_24ff, [-0.1921259, -0.937315989763818]),
            (PHILOX, DEFAULT, 0x5ac4_2458_df0b_4777, [-2.0883510, -0.447325067861267]),
        ] {
            for side in [Side::Device, Side::Host] {
                let it = Generator::new(kind, side);
                done(unsafe { curandSetGeneratorOrdering(it.raw, ordering) });
                let seen @ (_, normals) = draw_all(it);
                let is_close =
                    (normals[0] - single).abs() < 1e-5 && (normals[1] - double).abs() < 1e-14;
                assert!(seen.0 == digest && is_close, "{kind:?} {ordering:?} {side:?}: {seen:x?}");
            }
        }
    });
}
