//! Eigenvalues and right eigenvectors of a general matrix.

use super::balance::Balance;
use super::schur::Schur;
use super::{Complex64, Field, Square, largest, norm};

/// The matrix is scaled so that its largest element is within this factor of 1.
const RANGE: f64 = 1e60;
/// An eigenvector is scaled down rather than grow beyond this.
const MOST_GROWTH: f64 = 1e30;

pub struct Eigensystem<T> {
    /// NaN stands for each that was not found.
    pub values: Vec<Complex64>,
    /// Of length 1, with the largest element real. A conjugate pair of a real matrix has the real
    /// and the imaginary part of its first vector. There are none unless all values were found.
    pub vectors: Option<Square<T>>,
    pub unconverged: usize,
}

impl<T: Field> Eigensystem<T> {
    pub fn new(mut a: Square<T>, wants_vectors: bool) -> Self {
        let (n, unknown) = (a.order, Complex64::new(f64::NAN, f64::NAN));
        if !a.values.iter().all(|it| it.is_finite()) {
            return Self { values: vec![unknown; n], vectors: None, unconverged: n };
        }
        let balance = Balance::apply(&mut a);
        let size = largest(a.values.iter().copied()).max(f64::MIN_POSITIVE);
        let factor = (size.clamp(1.0 / RANGE, RANGE) / size).log2().round().exp2();
        a.values.iter_mut().for_each(|it| *it = *it * factor);

        let schur = Schur::new(a, wants_vectors);
        let unconverged = schur.unconverged;
        let value = |at| if at < unconverged { unknown } else { schur.eigenvalue(at) / factor };
        let vectors = schur.z.as_ref().filter(|_| unconverged == 0).map(|z| {
            let mut values = Vec::with_capacity(n * n);
            for at in (0..n).filter(|&at| at == 0 || !schur.is_pair(at - 1)) {
                let mut vector = vec![Complex64::ZERO; n];
                for (column, weight) in schur.vector_of_t(at, size * factor).iter().enumerate() {
                    vector.iter_mut().zip(z.column(column)).for_each(|(it, z)| *it += *z * *weight);
                }
                let vector = normalised::<T>(balance.undo(&vector));
                values.extend(vector.iter().map(|it| T::from_parts(it.parts())));
                if schur.is_pair(at) {
                    values.extend(vector.iter().map(|it| T::one() * it.im));
                }
            }
            Square { order: n, values }
        });
        Self { values: (0..n).map(value).collect(), vectors, unconverged }
    }
}

/// As in LAPACK, the largest element becomes positive for a complex matrix, and keeps the sign of
/// its real part for a real one.
fn normalised<T: Field>(mut vector: Vec<Complex64>) -> Vec<Complex64> {
    let length = norm(vector.iter().copied());
    vector.iter_mut().for_each(|it| *it /= length);
    let size = |at: &usize| vector[*at].norm_sqr();
    let peak = (0..vector.len()).rev().max_by(|i, j| size(i).total_cmp(&size(j))).unwrap_or(0);
    let sign = if T::IS_COMPLEX { 1.0 } else { vector[peak].re.signum() };
    let phase = vector[peak].conj() / vector[peak].norm() * sign;
    vector.iter_mut().for_each(|it| *it *= phase);
    vector[peak].im = 0.0;
    vector
}

impl<T: Field> Schur<T> {
    /// By back substitution, without the zeros at its end. `size` is that of the matrix.
    fn vector_of_t(&self, at: usize, size: f64) -> Vec<Complex64> {
        let value = self.eigenvalue(at);
        // A repeated eigenvalue would divide by zero, so it is perturbed by a rounding error.
        let least = (f64::EPSILON * value.l1_norm()).max(1e-200 * size);
        let raised = |pivot: Complex64| if pivot.l1_norm() < least { least.into() } else { pivot };
        let mut x = vec![Complex64::ZERO; at];
        match self.is_pair(at).then(|| self.t.block(at).map(T::re)) {
            None => x.push(Complex64::ONE),
            Some([_, b, c, _]) if b.abs() >= c.abs() => {
                x.extend([Complex64::ONE, Complex64::I * value.im / b]);
            }
            Some([_, _, c, _]) => x.extend([(-value.im / c).into(), Complex64::I]),
        }
        let mut known = at..x.len();
        while let end @ 1.. = known.start {
            for column in known {
                let weight = x[column];
                x[..end].iter_mut().zip(self.t.column(column)).for_each(|(x, t)| *x -= *t * weight);
            }
            known = end - 1 - usize::from(end > 1 && self.is_pair(end - 2))..end;
            let (first, sides) = (known.start, largest(x[known.clone()].iter().copied()));
            let shifted =
                |i, j| self.t[[i, j]].into() - if i == j { value } else { Complex64::ZERO };
            let mut make_room = |pivot: Complex64| {
                let factor = pivot.l1_norm() * MOST_GROWTH / sides;
                if factor < 1.0 {
                    x.iter_mut().for_each(|it| *it *= factor);
                }
            };
            if known.len() == 1 {
                let pivot = raised(shifted(first, first));
                make_room(pivot);
                x[first] = x[first].over(pivot);
                continue;
            }
            // Complete pivoting: the largest element is at i and j, and p and q are the others.
            let places = known.clone().flat_map(|i| known.clone().map(move |j| [i, j]));
            let size = |[i, j]: [usize; 2]| shifted(i, j).l1_norm();
            let [i, j] = places.max_by(|a, b| size(*a).total_cmp(&size(*b))).unwrap_or_default();
            let ([p, q], pivot) = ([i, j].map(|it| 2 * first + 1 - it), raised(shifted(i, j)));
            let multiplier = shifted(p, j).over(pivot);
            let last = raised(shifted(p, q) - multiplier * shifted(i, q));
            make_room(last);
            let second = (x[p] - multiplier * x[i]).over(last);
            (x[j], x[q]) = ((x[i] - shifted(i, q) * second).over(pivot), second);
        }
        x
    }
}
