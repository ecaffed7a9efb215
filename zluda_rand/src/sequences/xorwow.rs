//! Marsaglia's XORWOW, with cuRAND's seeding. Its lanes are 2^67 steps apart.

use std::array;
use std::ops::{BitXor, Shl, Shr};
use std::sync::LazyLock;

use rocm_math_sys::rocrand::{ROCRAND_ORDERING_PSEUDO_DYNAMIC, rocrand_ordering};
use zluda_math::kernel::{Type, Value};

use super::lanes::{Recurrence, State};
use super::sampler::{Sampler, point};

const WEYL_STEP: u32 = 362_437;

/// The part of a state that each step changes linearly. The last word is a Weyl sequence.
type Bits = [u32; 5];

/// On the host or in a kernel.
fn step<W>([oldest, a, b, c, newest]: [W; 5]) -> [W; 5]
where
    W: Copy + BitXor<Output = W> + Shl<i64, Output = W> + Shr<i64, Output = W>,
{
    let mixed = oldest ^ (oldest >> 2);
    [a, b, c, newest, newest ^ (newest << 4) ^ mixed ^ (mixed << 1)]
}

/// Some number of steps, as what it makes of each single bit.
struct Jump([Bits; 160]);

/// Element `n` is 2^n steps.
static JUMPS: LazyLock<Vec<Jump>> = LazyLock::new(|| {
    let unit = |bit: usize| array::from_fn(|word| u32::from(word == bit / 32) << (bit % 32));
    let one = Jump(array::from_fn(|bit| step(unit(bit))));
    let double = |jump: &Jump| Some(Jump(jump.0.map(|bits| jump.apply(bits))));
    std::iter::successors(Some(one), double).take(68).collect()
});

impl Jump {
    fn apply(&self, bits: Bits) -> Bits {
        let mut sum = [0; 5];
        for (mut word, images) in bits.into_iter().zip(self.0.chunks(32)) {
            while word != 0 {
                let [a, b, c, d, e] = images[word.trailing_zeros() as usize];
                sum = [sum[0] ^ a, sum[1] ^ b, sum[2] ^ c, sum[3] ^ d, sum[4] ^ e];
                word &= word - 1;
            }
        }
        sum
    }
}

#[derive(Default)]
pub struct Xorwow;

impl Recurrence for Xorwow {
    const NAME: &str = "xorwow";
    const ROTATION: i64 = 5;

    /// Where the program leaves the order to us, there are enough to fill a large GPU.
    fn lanes(ordering: rocrand_ordering) -> usize {
        if ordering == ROCRAND_ORDERING_PSEUDO_DYNAMIC { 65_536 } else { 4096 }
    }

    /// The constants are those of `curand_init` in NVIDIA's device API.
    fn start(seed: u64, steps: u64) -> State {
        let low = (seed as u32 ^ 0xaad2_6b49).wrapping_mul(1_099_087_573);
        let high = ((seed >> 32) as u32 ^ 0xf7dc_efdd).wrapping_mul(2_591_861_531);
        let seeded = [
            low.wrapping_add(123_456_789),
            low ^ 362_436_069,
            high.wrapping_add(521_288_629),
            high ^ 88_675_123,
            low.wrapping_add(5_783_321),
        ];
        let powers = (0..64).filter(|power| steps >> power & 1 == 1);
        let [a, b, c, d, e] = powers.fold(seeded, |bits, power| JUMPS[power].apply(bits));
        let weyl = low.wrapping_add(high).wrapping_add(6_615_241);
        [a, b, c, d, e, weyl.wrapping_add(WEYL_STEP.wrapping_mul(steps as u32))]
    }

    fn next_lane([bits @ .., weyl]: State) -> State {
        let [a, b, c, d, e] = JUMPS[67].apply(bits);
        [a, b, c, d, e, weyl]
    }

    fn word([bits @ .., weyl]: &mut State) -> u32 {
        (*bits, *weyl) = (step(*bits), weyl.wrapping_add(WEYL_STEP));
        bits[4].wrapping_add(*weyl)
    }

    fn uniform(state: &mut State, sampler: &Sampler) -> f64 {
        sampler.centred(point(sampler.width, || u64::from(Self::word(state))))
    }

    fn word_on_gpu([bits @ .., weyl]: State<Value>) -> Value {
        bits.into_iter().zip(step(bits)).for_each(|(old, new)| old.set(new));
        weyl.set(weyl + i64::from(WEYL_STEP));
        bits[4] + weyl
    }

    fn uniform_on_gpu(state: State<Value>, sampler: &Sampler<Value>) -> Value {
        sampler.centred(point(sampler.width, || Self::word_on_gpu(state).to(Type::U64)))
    }
}
