//! Sparse QR and Cholesky factorisations. Each finds its factor's pattern as it goes.

use std::iter::zip;
use std::mem::take;

use super::{Field, dot, norm};

/// Columns in ascending order, and their values.
type Row<T> = Vec<(usize, T)>;

/// A square matrix.
pub struct Sparse<T>(Vec<Row<T>>);

impl<T: Field> Sparse<T> {
    /// Entries in the same place are added.
    pub fn new(order: usize, entries: impl Iterator<Item = ([usize; 2], T)>) -> Self {
        let mut rows = vec![Row::new(); order];
        entries.for_each(|([row, column], value)| rows[row].push((column, value)));
        for row in &mut rows {
            row.sort_by_key(|entry| entry.0);
            row.dedup_by(|next, kept| (next.0 == kept.0).then(|| kept.1 += next.1).is_some());
        }
        Self(rows)
    }

    fn order(&self) -> usize {
        self.0.len()
    }

    fn entries(&self) -> impl Iterator<Item = ([usize; 2], T)> + Clone {
        zip(0.., &self.0).flat_map(|(i, row)| row.iter().map(move |&(j, value)| ([i, j], value)))
    }

    fn times(&self, x: &[T]) -> Vec<T> {
        self.0.iter().map(|row| row_times(row, x)).collect()
    }

    /// A new place for each index, by approximate minimum degree in the graph of these edges.
    fn places(&self, reorder: bool, edges: impl Iterator<Item = [usize; 2]>) -> Vec<usize> {
        let ordered = reorder.then(|| {
            let graph = Sparse::new(self.order(), edges.map(|edge| (edge, 0.0)));
            let ends = Vec::from_iter(graph.entries().map(|([_, end], _)| end));
            let mut starts = vec![0];
            graph.0.iter().for_each(|row| starts.push(starts[starts.len() - 1] + row.len()));
            amd::order(self.order(), &starts, &ends, &amd::Control::default()).ok()
        });
        ordered.flatten().map_or_else(|| (0..self.order()).collect(), |(_, places, _)| places)
    }

    /// `A P = Q R`, by George and Heath's method: rotations merge each row of A into R.
    pub fn qr(&self, reorder: bool) -> Factors<T> {
        let pairs = self.0.iter().flat_map(|row| {
            (0..row.len()).flat_map(move |at| row[at..].iter().map(move |it| [row[at].0, it.0]))
        });
        let places = self.places(reorder, pairs);
        let moved = self.entries().map(|([i, j], value)| ([i, places[j]], value));
        let mut rows = Vec::from_iter(zip(0.., Self::new(self.order(), moved).0));
        rows.sort_by_key(|(_, row)| row.first().map(|entry| entry.0));

        let (mut r, mut q) = (vec![Row::new(); self.order()], Vec::new());
        for (source, mut row) in rows {
            let mut rotations = Vec::new();
            while let Some(start) = row.iter().position(|entry| !entry.1.is_zero()) {
                let (target, value) = row[start];
                let pivot = r[target].first().map_or(T::zero(), |entry: &(usize, T)| entry.1);
                let length = pivot.abs().hypot(value.abs());
                let rotation = Rotation { target, cos: pivot / length, sin: value / length };
                let is_last = r[target].is_empty();
                (r[target], row) = rotation.merge(&r[target], &row[start..]);
                rotations.push(rotation);
                if is_last {
                    break;
                }
                row[0].1 = T::zero();
            }
            q.push((source, rotations));
        }
        Factors { places, r, q: Some(q) }
    }

    /// `Pᵀ A P = Rᴴ R`, from A's lower triangle. R ends at the first pivot that is not positive.
    pub fn cholesky(&self, reorder: bool) -> Factors<T> {
        let (n, lower) = (self.order(), || self.entries().filter(|([i, j], _)| i >= j));
        let places = self.places(reorder, lower().map(|entry| entry.0));
        let upper = lower().map(|(at, value)| match at.map(|index| places[index]) {
            [i, j] if i <= j => ([i, j], value),
            [i, j] => ([j, i], value.conj()),
        });
        let mut r = Self::new(n, upper).0;
        // For each column, the finished rows whose next entry is in it, and that entry's position.
        let mut waiting = vec![Vec::<[usize; 2]>::new(); n];
        let mut sums = vec![None; n];
        for k in 0..n {
            let (mut columns, mut above) = (Vec::new(), take(&mut waiting[k]));
            let mut add = |column: usize, term: T| {
                *sums[column].get_or_insert_with(|| {
                    columns.push(column);
                    T::zero()
                }) += term;
            };
            add(k, T::zero());
            r[k].iter().for_each(|&(column, value)| add(column, value));
            for &[row, position] in &above {
                let weight = -r[row][position].1.conj();
                r[row][position..].iter().for_each(|&(column, value)| add(column, weight * value));
            }
            let square = sums[k].map_or(0.0, T::re);
            if square.is_nan() || square <= 0.0 {
                r[k..].fill(Row::new());
                break;
            }
            sums[k] = Some(T::one() * square);
            columns.sort_unstable();
            let entry = |column: usize| Some((column, sums[column].take()? / square.sqrt()));
            r[k] = columns.into_iter().filter_map(entry).collect();
            above.push([k, 0]);
            for [row, position] in above {
                r[row].get(position + 1).inspect(|it| waiting[it.0].push([row, position + 1]));
            }
        }
        Factors { places, r, q: None }
    }

    /// The eigenvalue nearest to `shift` and its vector, by inverse iteration from `x`. It stops
    /// once `A x - mu x` is shorter than the tolerance.
    pub fn nearest_eigenpair(
        &self,
        shift: T,
        mut x: Vec<T>,
        most_steps: usize,
        tolerance: f64,
    ) -> (T, Vec<T>) {
        let diagonal = (0..self.order()).map(|at| ([at, at], -shift));
        let mut factors = Self::new(self.order(), self.entries().chain(diagonal)).qr(true);
        // A shift that is an eigenvalue leaves a pivot of zero.
        let size = norm(self.entries().map(|entry| entry.1)).max(1e-100);
        for (at, row) in factors.r.iter_mut().enumerate().filter(|(_, row)| row.is_empty()) {
            row.push((at, T::one() * (f64::EPSILON * size)));
        }
        let mut value = shift;
        for _ in 0..most_steps {
            x = factors.solve(&x);
            let length = norm(x.iter().copied());
            x.iter_mut().for_each(|it| *it = *it / length);
            let image = self.times(&x);
            value = dot(&x, &image);
            if norm(zip(&image, &x).map(|(image, x)| *image - value * *x)) < tolerance {
                break;
            }
        }
        (value, x)
    }
}

fn row_times<T: Field>(row: &[(usize, T)], x: &[T]) -> T {
    row.iter().fold(T::zero(), |sum, &(column, value)| sum + value * x[column])
}

/// Givens's, between a row of R and one that is being merged into it.
struct Rotation<T> {
    target: usize,
    cos: T,
    sin: T,
}

impl<T: Field> Rotation<T> {
    fn apply(&self, x: T, y: T) -> (T, T) {
        (self.cos.conj() * x + self.sin.conj() * y, self.cos * y - self.sin * x)
    }

    /// Both results have the columns of both rows.
    fn merge(&self, mut x: &[(usize, T)], mut y: &[(usize, T)]) -> (Row<T>, Row<T>) {
        let room = || Row::with_capacity(x.len().max(y.len()));
        let (mut first, mut second) = (room(), room());
        while let Some(column) = x.first().into_iter().chain(y.first()).map(|it| it.0).min() {
            let next = |row: &mut &[(usize, T)]| match **row {
                [(at, value), ..] if at == column => {
                    *row = &row[1..];
                    value
                }
                _ => T::zero(),
            };
            let (upper, lower) = self.apply(next(&mut x), next(&mut y));
            first.push((column, upper));
            second.push((column, lower));
        }
        (first, second)
    }
}

/// A row of A, and the rotations that merged it into R.
type Merger<T> = (usize, Vec<Rotation<T>>);

pub struct Factors<T> {
    /// Where each column of A has gone.
    places: Vec<usize>,
    /// Each row starts on the diagonal, or is empty if its pivot is zero.
    r: Vec<Row<T>>,
    /// Without it, the other factor is R's adjoint.
    q: Option<Vec<Merger<T>>>,
}

impl<T: Field> Factors<T> {
    /// The column of A that has the first pivot no larger than the tolerance.
    pub fn singularity(&self, tolerance: f64) -> Option<usize> {
        let is_small = |row: &Row<T>| row.first().is_none_or(|pivot| pivot.1.abs() <= tolerance);
        let first = self.r.iter().position(is_small)?;
        self.places.iter().position(|place| *place == first)
    }

    /// A pivot of zero gives NaN.
    pub fn solve(&self, b: &[T]) -> Vec<T> {
        let mut x = vec![T::zero(); b.len()];
        let split = |k: usize| {
            self.r[k].split_first().map_or((T::zero(), &[][..]), |(pivot, rest)| (pivot.1, rest))
        };
        if let Some(q) = &self.q {
            for (source, rotations) in q {
                let mut rest = b[*source];
                rotations.iter().for_each(|it| (x[it.target], rest) = it.apply(x[it.target], rest));
            }
        } else {
            zip(&self.places, b).for_each(|(place, value)| x[*place] = *value);
            for k in 0..b.len() {
                let (pivot, rest) = split(k);
                let known = x[k].over(pivot);
                x[k] = known;
                rest.iter().for_each(|&(column, value)| x[column] -= value.conj() * known);
            }
        }
        for k in (0..b.len()).rev() {
            let (pivot, rest) = split(k);
            x[k] = (x[k] - row_times(rest, &x)).over(pivot);
        }
        self.places.iter().map(|place| x[*place]).collect()
    }
}
