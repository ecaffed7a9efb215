//! Parlett and Reinsch's balancing: an exact similarity that makes eigenvalues more accurate.

use std::ops::Range;

use super::{Complex64, Field, Square, largest, norm};

/// No element or factor is scaled beyond this.
const LIMIT: f64 = 1e290;

pub struct Balance {
    /// Where each index came from.
    origins: Vec<usize>,
    /// The powers of two that multiplied the columns, and divided the rows.
    factors: Vec<f64>,
}

impl Balance {
    pub fn apply<T: Field>(a: &mut Square<T>) -> Self {
        let mut this = Self { origins: (0..a.order).collect(), factors: vec![1.0; a.order] };
        let coupled = this.isolate(a);
        while coupled.clone().filter(|&at| this.equalise(a, at, coupled.clone())).count() > 0 {}
        this
    }

    /// Moves eigenvalues that can be read from the diagonal to its ends, and gives what is between.
    fn isolate<T: Field>(&mut self, a: &mut Square<T>) -> Range<usize> {
        let mut rest = 0..a.order;
        while let Some(i) =
            rest.clone().rfind(|&i| rest.clone().all(|j| i == j || a[[i, j]].is_zero()))
        {
            rest.end -= 1;
            self.exchange(a, i, rest.end);
        }
        while let Some(j) =
            rest.clone().find(|&j| rest.clone().all(|i| i == j || a[[i, j]].is_zero()))
        {
            self.exchange(a, j, rest.start);
            rest.start += 1;
        }
        rest
    }

    fn exchange<T>(&mut self, a: &mut Square<T>, i: usize, j: usize) {
        let n = a.order;
        (0..n).for_each(|row| a.values.swap(row + i * n, row + j * n));
        (0..n).for_each(|column| a.values.swap(i + column * n, j + column * n));
        self.origins.swap(i, j);
    }

    /// Brings the norms of a row and its column together, and says whether that was worth it.
    fn equalise<T: Field>(&mut self, a: &mut Square<T>, at: usize, coupled: Range<usize>) -> bool {
        let column = |range: Range<usize>| a.column(at)[range].iter().copied();
        let row = |range: Range<usize>| range.map(|j| a[[at, j]]);
        let (down, across) = (norm(column(coupled.clone())), norm(row(coupled)));
        let factor = ((across.log2() - down.log2()) / 2.0).round().exp2();
        let total = self.factors[at] * factor;
        let scaled =
            [largest(column(0..a.order)) * factor, largest(row(0..a.order)) / factor, total];
        let is_worthwhile = down * factor + across / factor < 0.95 * (down + across)
            && scaled.iter().all(|it| (1.0 / LIMIT..LIMIT).contains(it));
        if is_worthwhile {
            self.factors[at] = total;
            for other in (0..a.order).filter(|other| *other != at) {
                a[[other, at]] = a[[other, at]] * factor;
                a[[at, other]] = a[[at, other]] / factor;
            }
        }
        is_worthwhile
    }

    /// The first matrix's eigenvector, for one of the balanced matrix's.
    pub fn undo(&self, vector: &[Complex64]) -> Vec<Complex64> {
        let (mut original, size) = (vector.to_vec(), largest(vector.iter().copied()));
        for ((value, origin), factor) in vector.iter().zip(&self.origins).zip(&self.factors) {
            original[*origin] = value / size * factor;
        }
        original
    }
}
