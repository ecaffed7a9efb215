//! What rocSOLVER lacks and the CPU computes, always in double precision.

mod balance;
pub mod eigensystem;
mod schur;
pub mod sparse;
mod square;

use std::ops::{AddAssign, Div, Mul, SubAssign};

pub use num_complex::{Complex64, ComplexFloat};
pub use square::Square;

/// The real or the complex numbers.
pub trait Field:
    ComplexFloat<Real = f64>
    + From<f64>
    + Into<Complex64>
    + AddAssign
    + SubAssign
    + Mul<f64, Output = Self>
    + Div<f64, Output = Self>
    + Mul<Complex64, Output = Complex64>
{
    const IS_COMPLEX: bool;

    /// A real number drops the second.
    fn from_parts(parts: [f64; 2]) -> Self;

    fn parts(self) -> [f64; 2] {
        [self.re(), self.im()]
    }

    /// A division that squares nothing, and so overflows only if its result does.
    fn over(self, divisor: Self) -> Self {
        let size = divisor.abs();
        self * (divisor.conj() / size) / size
    }
}

impl Field for f64 {
    const IS_COMPLEX: bool = false;

    fn from_parts([real, _]: [f64; 2]) -> Self {
        real
    }
}

impl Field for Complex64 {
    const IS_COMPLEX: bool = true;

    fn from_parts([real, imaginary]: [f64; 2]) -> Self {
        Self::new(real, imaginary)
    }
}

/// The size of the largest.
fn largest<T: Field>(values: impl IntoIterator<Item = T>) -> f64 {
    values.into_iter().map(|it| it.re().abs().max(it.im().abs())).fold(0.0, f64::max)
}

/// Euclid's, scaled so that no square overflows or vanishes.
pub fn norm<T: Field>(values: impl Iterator<Item = T> + Clone) -> f64 {
    let scale = largest(values.clone()).clamp(f64::MIN_POSITIVE, f64::MAX);
    let parts = values.flat_map(|it| (it / scale).parts());
    scale * parts.map(|part| part * part).sum::<f64>().sqrt()
}

/// `xᴴ y`
fn dot<T: Field>(x: &[T], y: &[T]) -> T {
    x.iter().zip(y).fold(T::zero(), |sum, (x, y)| sum + x.conj() * *y)
}
