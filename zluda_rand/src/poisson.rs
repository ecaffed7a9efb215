//! The Poisson distribution's probabilities.

/// Outcomes that are this much rarer than the commonest are left out.
const NEGLIGIBLE: f64 = 1e-17;

/// The first outcome that matters, and how likely it and those after it are, relative to the mode.
pub fn weights(lambda: f64) -> (u32, Vec<f64>) {
    fn tail(ratios: impl Iterator<Item = f64>) -> impl Iterator<Item = f64> {
        ratios.scan(1.0, |weight, ratio| {
            *weight *= ratio;
            (*weight > NEGLIGIBLE).then_some(*weight)
        })
    }
    let mode = lambda as u32;
    let mut weights: Vec<_> = tail((1..=mode).rev().map(|k| f64::from(k) / lambda)).collect();
    let first = mode - weights.len() as u32;
    weights.reverse();
    weights.push(1.0);
    weights.extend(tail((mode + 1..).map(|k| lambda / f64::from(k))));
    (first, weights)
}
