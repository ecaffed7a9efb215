//! L'Ecuyer's MRG32k3a, with cuRAND's seeding. Its lanes are 2^76 steps apart.

use std::array;
use std::sync::LazyLock;

use rocm_math_sys::rocrand::{ROCRAND_ORDERING_PSEUDO_LEGACY, rocrand_ordering};
use zluda_math::kernel::{Type, Value};

use super::lanes::{Recurrence, State};
use super::sampler::Sampler;

/// One for each of the two components, which have half of a state each, the oldest word first.
const MODULI: [u64; 2] = [4_294_967_087, 4_294_944_443];
/// A component's next word is the sum of its words times these.
const FACTORS: [[i64; 3]; 2] = [[-810_728, 1_403_580, 0], [-1_370_589, 0, 527_612]];
/// An output is from 1 to the first modulus. These scale it as NVIDIA's device API does.
const TO_UNIFORM: f64 = 2.328_306_549_837_829e-10;
const TO_WORD: f64 = 1.000_000_048_662;

/// Some number of steps, as what it makes of a 1 in each word of both components.
struct Jump([State; 3]);

/// Element `n` is 2^n steps.
static JUMPS: LazyLock<Vec<Jump>> = LazyLock::new(|| {
    let one = Jump([0, 1, 2].map(|word| step(array::from_fn(|at| u32::from(at % 3 == word)))));
    let double = |jump: &Jump| Some(Jump(jump.0.map(|state| jump.apply(state))));
    std::iter::successors(Some(one), double).take(77).collect()
});

impl Jump {
    fn apply(&self, state: State) -> State {
        let word = |at: usize| {
            let (modulus, component) = (MODULI[at / 3], &state[at / 3 * 3..]);
            let term = |k: usize| u64::from(self.0[k][at]) * u64::from(component[k]) % modulus;
            ((term(0) + term(1) + term(2)) % modulus) as u32
        };
        [word(0), word(1), word(2), word(3), word(4), word(5)]
    }
}

fn step(state: State) -> State {
    let [first, second] = [0, 1].map(|half| {
        let terms = FACTORS[half].iter().zip(&state[3 * half..]).map(|(a, b)| a * i64::from(*b));
        terms.sum::<i64>().rem_euclid(MODULI[half] as i64) as u32
    });
    [state[1], state[2], first, state[4], state[5], second]
}

fn output(state: &mut State) -> f64 {
    *state = step(*state);
    let difference = f64::from(state[2]) - f64::from(state[5]);
    if difference > 0.0 { difference } else { difference + MODULI[0] as f64 }
}

fn output_on_gpu(state: State<Value>) -> Value {
    for (half, words) in state.chunks(3).enumerate() {
        let modulus = MODULI[half] as i64;
        let term = |(factor, word): (i64, &Value)| {
            (if factor < 0 { !*word + (modulus + 1) } else { *word }).to(Type::U64) * factor.abs()
        };
        let terms = FACTORS[half].into_iter().zip(words).filter(|(factor, _)| *factor != 0);
        let sum = terms.map(term).fold(Value::new(0, Type::U64), |sum, term| sum + term);
        // 2^32 is a little more than the modulus, so the upper word folds into the lower. One fold
        // brings the first component below twice its modulus, and two the second.
        let fold = |sum: Value| (sum >> 32) * ((1 << 32) - modulus) + (sum & 0xffff_ffff);
        let sum = (0..=half).fold(sum, |sum, _| fold(sum));
        let low = sum.to(Type::U32);
        let newest = sum.is_below(modulus).select(low, low - modulus);
        words.iter().zip([words[1], words[2], newest]).for_each(|(old, new)| old.set(new));
    }
    let difference = state[2] - state[5];
    state[2].is_above(state[5]).select(difference, difference + MODULI[0] as i64).to(Type::F64)
}

#[derive(Default)]
pub struct Mrg32k3a;

impl Recurrence for Mrg32k3a {
    const NAME: &str = "mrg32k3a";
    const ROTATION: i64 = 3;

    fn lanes(ordering: rocrand_ordering) -> usize {
        if ordering == ROCRAND_ORDERING_PSEUDO_LEGACY { 4096 } else { 81_920 }
    }

    /// The constants are those of `curand_init` in NVIDIA's device API.
    fn start(seed: u64, steps: u64) -> State {
        let mixed = seed ^ 0xaaaa_aaaa_5555_5555;
        let halves = if seed == 0 { [1, 1] } else { [mixed & 0xffff_ffff, mixed >> 32] };
        let seeded = array::from_fn(|at| (halves[at % 2] * 12_345 % MODULI[at / 3]) as u32);
        let powers = (0..64).filter(|power| steps >> power & 1 == 1);
        powers.fold(seeded, |state, power| JUMPS[power].apply(state))
    }

    fn next_lane(state: State) -> State {
        JUMPS[76].apply(state)
    }

    fn word(state: &mut State) -> u32 {
        (output(state) * TO_WORD) as u32
    }

    fn uniform(state: &mut State, _: &Sampler) -> f64 {
        output(state) * TO_UNIFORM
    }

    fn word_on_gpu(state: State<Value>) -> Value {
        (output_on_gpu(state) * TO_WORD).unary("cvt.rzi.f64").to(Type::U32)
    }

    fn uniform_on_gpu(state: State<Value>, sampler: &Sampler<Value>) -> Value {
        (output_on_gpu(state) * TO_UNIFORM).to(sampler.real())
    }
}
