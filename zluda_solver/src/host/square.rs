//! Dense square matrices, and the reflections and rotations that act on them.

use std::ops::{Index, IndexMut, Range};

use super::{Field, dot, norm};

pub struct Square<T> {
    pub order: usize,
    /// By columns.
    pub values: Vec<T>,
}

impl<T> Index<[usize; 2]> for Square<T> {
    type Output = T;

    fn index(&self, [row, column]: [usize; 2]) -> &T {
        &self.values[row + column * self.order]
    }
}

impl<T> IndexMut<[usize; 2]> for Square<T> {
    fn index_mut(&mut self, [row, column]: [usize; 2]) -> &mut T {
        &mut self.values[row + column * self.order]
    }
}

impl<T: Field> Square<T> {
    pub fn identity(order: usize) -> Self {
        let value = |at| if at % (order + 1) == 0 { T::one() } else { T::zero() };
        Self { order, values: (0..order * order).map(value).collect() }
    }

    pub fn column(&self, column: usize) -> &[T] {
        &self.values[column * self.order..][..self.order]
    }

    pub fn column_mut(&mut self, column: usize) -> &mut [T] {
        &mut self.values[column * self.order..][..self.order]
    }

    /// The block of 2 by 2 that starts here on the diagonal, by rows.
    pub fn block(&self, at: usize) -> [T; 4] {
        [[0, 0], [0, 1], [1, 0], [1, 1]].map(|[i, j]| self[[at + i, at + j]])
    }

    /// Rotates each of these pairs of elements.
    pub fn rotate(&mut self, pairs: impl Iterator<Item = [[usize; 2]; 2]>, [cos, sin]: [f64; 2]) {
        for [first, second] in pairs {
            let (x, y) = (self[first], self[second]);
            (self[first], self[second]) = (x * cos + y * sin, y * cos - x * sin);
        }
    }
}

/// Householder's `I - tau v vᴴ`, which acts on the indices from `first`.
pub struct Reflection<'a, T> {
    first: usize,
    vector: &'a [T],
    tau: T,
}

impl<'a, T: Field> Reflection<'a, T> {
    /// The one whose adjoint leaves only the head of `x`, and what that becomes. The signs are
    /// LAPACK's. There is none if the rest is zero already.
    pub fn clearing(first: usize, x: &'a mut [T]) -> Option<(Self, T)> {
        let head = x[0];
        x[1..].iter().find(|it| !it.is_zero())?;
        // Subnormal numbers have too few digits to make it unitary.
        let scale = norm(x.iter().copied());
        x.iter_mut().for_each(|it| *it = *it / scale);
        let beta = -norm(x.iter().copied()).copysign(head.re());
        let divisor = x[0] - T::from_parts([beta, 0.0]);
        x.iter_mut().for_each(|it| *it = *it / divisor);
        x[0] = T::one();
        Some((Self { first, vector: x, tau: -divisor / beta }, T::one() * (beta * scale)))
    }

    /// Multiplies these columns by its adjoint, from the left.
    pub fn mix_rows(&self, matrix: &mut Square<T>, columns: Range<usize>) {
        for column in columns {
            let part = &mut matrix.column_mut(column)[self.first..];
            let weight = self.tau.conj() * dot(self.vector, part);
            part.iter_mut().zip(self.vector).for_each(|(it, v)| *it -= weight * *v);
        }
    }

    /// Multiplies these rows by it, from the right.
    pub fn mix_columns(&self, matrix: &mut Square<T>, rows: Range<usize>) {
        let mut sums = vec![T::zero(); rows.len()];
        for (column, v) in (self.first..).zip(self.vector) {
            let part = &matrix.column(column)[rows.clone()];
            sums.iter_mut().zip(part).for_each(|(sum, it)| *sum += *it * *v);
        }
        for (column, v) in (self.first..).zip(self.vector) {
            let (part, weight) =
                (&mut matrix.column_mut(column)[rows.clone()], self.tau * v.conj());
            part.iter_mut().zip(&sums).for_each(|(it, sum)| *it -= *sum * weight);
        }
    }
}
