//! Random choices.

use fastrand::Rng;

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// One of `choices`, each as likely as its weight says.
pub fn weighted<T: Copy>(rng: &mut Rng, choices: &[(u32, T)]) -> T {
    let mut rest = rng.u32(..choices.iter().map(|(weight, _)| weight).sum::<u32>());
    let is_chosen = |(weight, _): &&(u32, T)| rest.checked_sub(*weight).map(|r| rest = r).is_none();
    choices.iter().find(is_chosen).expect("the weights add up to more").1
}

pub fn percent(rng: &mut Rng, chance: u32) -> bool {
    rng.u32(..100) < chance
}
