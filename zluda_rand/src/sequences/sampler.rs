//! From a point's bits to a value of a distribution.

use std::f64::consts::TAU;
use std::ops::{BitXor, Shl};

use crate::distribution::Distribution::{self, *};
use crate::poisson;

#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Rule {
    Bits,
    Uniform,
    Normal,
    LogNormal,
    Poisson,
}

#[derive(Clone, Copy)]
pub struct Sampler<Real = f64> {
    pub rule: Rule,
    pub width: usize,
    /// The low bits of a point that are not used.
    pub dropped_bits: u32,
    /// A normal distribution's standard deviation.
    pub scale: Real,
    /// A normal distribution's mean; a uniform one's least value, in steps.
    pub shift: Real,
}

/// Wichura's algorithm AS 241 for the normal quantile: a numerator and a denominator for the centre,
/// the near tail and the far tail, each from the highest power down.
#[allow(clippy::excessive_precision)]
#[rustfmt::skip]
pub const QUANTILE: [[f64; 8]; 6] = [
    [2.5090809287301226727e3, 3.3430575583588128105e4, 6.7265770927008700853e4, 4.5921953931549871457e4,
     1.3731693765509461125e4, 1.9715909503065514427e3, 1.3314166789178437745e2, 3.3871328727963666080],
    [5.2264952788528545610e3, 2.8729085735721942674e4, 3.9307895800092710610e4, 2.1213794301586595867e4,
     5.3941960214247511077e3, 6.8718700749205790830e2, 4.2313330701600911252e1, 1.0],
    [7.74545014278341407640e-4, 2.27238449892691845833e-2, 2.41780725177450611770e-1, 1.27045825245236838258,
     3.64784832476320460504, 5.76949722146069140550, 4.63033784615654529590, 1.42343711074968357734],
    [1.05075007164441684324e-9, 5.47593808499534494600e-4, 1.51986665636164571966e-2, 1.48103976427480074590e-1,
     6.89767334985100004550e-1, 1.67638483018380384940, 2.05319162663775882187, 1.0],
    [2.01033439929228813265e-7, 2.71155556874348757815e-5, 1.24266094738807843860e-3, 2.65321895265761230930e-2,
     2.96560571828504891230e-1, 1.78482653991729133580, 5.46378491116411436990, 6.65790464350110377720],
    [2.04426310338993978564e-15, 1.42151175831644588870e-7, 1.84631831751005468180e-5, 7.86869131145613259100e-4,
     1.48753612908506148525e-2, 1.36929880922735805310e-1, 5.99832206555887937690e-1, 1.0],
];

/// The first outcome, and then the cumulative probabilities from there.
pub fn poisson_table(lambda: f64) -> Vec<f64> {
    let (first, weights) = poisson::weights(lambda);
    let total: f64 = weights.iter().sum();
    let cumulative = weights.iter().scan(0.0, |sum, weight| {
        *sum += weight;
        Some(*sum / total)
    });
    [first.into()].into_iter().chain(cumulative).collect()
}

/// 32 random bits for a value of 4 bytes, and 53 for one of 8, at the top of 64.
pub fn point<W>(width: usize, mut word: impl FnMut() -> W) -> W
where
    W: BitXor<Output = W> + Shl<i64, Output = W>,
{
    if width == 8 { (word() << 11) ^ (word() << 32) } else { word() << 32 }
}

impl<Real> Sampler<Real> {
    pub fn is_normal(&self) -> bool {
        matches!(self.rule, Rule::Normal | Rule::LogNormal)
    }

    pub fn step(&self) -> f64 {
        0.5_f64.powi(64 - self.dropped_bits as i32)
    }
}

impl Sampler {
    /// The bits that are used, and the uniform values' half step, are as in NVIDIA's device API.
    pub fn new(distribution: Distribution, wide: bool) -> Self {
        let (rule, scale, shift) = match distribution {
            Bits32 | Bits64 => (Rule::Bits, 0.0, 0.0),
            Uniform64 if !wide => (Rule::Uniform, 0.0, 1.0),
            Uniform32 | Uniform64 => (Rule::Uniform, 0.0, 0.5),
            Normal32(mean, deviation) => (Rule::Normal, deviation.into(), mean.into()),
            Normal64(mean, deviation) => (Rule::Normal, deviation, mean),
            LogNormal32(mean, deviation) => (Rule::LogNormal, deviation.into(), mean.into()),
            LogNormal64(mean, deviation) => (Rule::LogNormal, deviation, mean),
            Poisson(_) => (Rule::Poisson, 0.0, 0.5),
        };
        let width = distribution.width();
        let dropped_bits = match (distribution, wide && width == 8) {
            (Bits64, _) => 0,
            (_, true) => 11,
            (_, false) => 32,
        };
        Self { rule, width, dropped_bits, scale, shift }
    }

    /// A uniform value in the middle of the point's step, whatever the distribution.
    pub fn centred(&self, point: u64) -> f64 {
        Self { shift: 0.5, ..*self }.uniform(point)
    }

    /// The bits of two normal values from two uniform ones, by Box and Muller's transform.
    pub fn pair(&self, [first, second]: [f64; 2]) -> [u64; 2] {
        let first = if self.width == 4 { f64::from(first as f32) } else { first };
        let (radius, (sine, cosine)) = ((-2.0 * first.ln()).sqrt(), (TAU * second).sin_cos());
        [sine, cosine].map(|side| self.bits(self.normal(radius * side)))
    }

    fn uniform(&self, point: u64) -> f64 {
        let steps = point >> self.dropped_bits;
        let is_single = self.width == 4 && self.rule != Rule::Poisson;
        (if is_single { f64::from(steps as f32) } else { steps as f64 } + self.shift) * self.step()
    }

    fn normal(&self, standard: f64) -> f64 {
        let normal = self.shift + self.scale * standard;
        if self.rule == Rule::LogNormal { normal.exp() } else { normal }
    }

    pub fn bits(&self, value: f64) -> u64 {
        if self.width == 4 { (value as f32).to_bits().into() } else { value.to_bits() }
    }

    /// The bits of one value, through the inverse of the cumulative distribution function.
    pub fn apply(&self, point: u64, table: &[f64]) -> u64 {
        match self.rule {
            Rule::Bits => point >> self.dropped_bits,
            Rule::Uniform => self.bits(self.uniform(point)),
            Rule::Normal | Rule::LogNormal => {
                // The upper half mirrors the lower, where small probabilities are exact.
                let (lower, sign) = if point >> 63 == 0 { (point, -1.0) } else { (!point, 1.0) };
                let tail = ((lower >> self.dropped_bits) as f64 + 0.5) * self.step();
                self.bits(self.normal(sign * upper_quantile(tail)))
            }
            Rule::Poisson => {
                let (sums, uniform) = (&table[1..table.len() - 1], self.uniform(point));
                table[0] as u64 + sums.partition_point(|sum| *sum < uniform) as u64
            }
        }
    }
}

/// The value that a standard normal variable exceeds with the probability `tail`, up to one half.
fn upper_quantile(tail: f64) -> f64 {
    let centre = 0.5 - tail;
    let (part, x, factor) = match (-tail.ln()).sqrt() {
        _ if centre <= 0.425 => (0, 0.180625 - centre * centre, centre),
        depth if depth <= 5.0 => (2, depth - 1.6, 1.0),
        depth => (4, depth - 5.0, 1.0),
    };
    let polynomial = |terms: [f64; 8]| terms.into_iter().fold(0.0, |sum, term| sum * x + term);
    factor * polynomial(QUANTILE[part]) / polynomial(QUANTILE[part + 1])
}
