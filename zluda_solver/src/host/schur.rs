//! Schur's form `A = Z T Zᴴ`, by reduction to Hessenberg's form and Francis's QR iteration.
//!
//! A real T keeps a block of 2 by 2 for each conjugate pair. The shifts and the test for deflation
//! are those that LAPACK uses, so the eigenvalues usually come in its order.

use std::ops::Range;

use super::square::Reflection;
use super::{Complex64, Field, Square};

/// After this many sweeps without a new eigenvalue, an odd shift breaks any cycle.
const PATIENCE: usize = 10;

pub struct Schur<T> {
    pub t: Square<T>,
    /// Without it, only the blocks on T's diagonal are kept right.
    pub z: Option<Square<T>>,
    /// The number of leading eigenvalues that were not found.
    pub unconverged: usize,
}

impl<T: Field> Schur<T> {
    pub fn new(a: Square<T>, wants_z: bool) -> Self {
        let n = a.order;
        let mut this = Self { t: a, z: wants_z.then(|| Square::identity(n)), unconverged: n };
        (2..n).for_each(|at| this.clear_below(at - 2, n, 0..n, n));
        let mut sweeps = 0;
        while this.unconverged > 0 && sweeps < 30 * n.max(10) {
            let active = this.deflate();
            match active.len() {
                1 => {}
                2 if !T::IS_COMPLEX => this.standardise(active.start),
                _ => {
                    sweeps += 1;
                    this.sweep(active.clone(), this.shift(active, sweeps));
                    continue;
                }
            }
            (this.unconverged, sweeps) = (active.start, 0);
        }
        this
    }

    /// Whether a conjugate pair starts here.
    pub fn is_pair(&self, at: usize) -> bool {
        at + 1 < self.t.order && !self.t[[at + 1, at]].is_zero()
    }

    /// Of a pair, the first has the positive imaginary part.
    pub fn eigenvalue(&self, at: usize) -> Complex64 {
        let spread = |first| {
            let [_, b, c, _] = self.t.block(first);
            Complex64::I * (b.abs().sqrt() * c.abs().sqrt())
        };
        let diagonal: Complex64 = self.t[[at, at]].into();
        match at {
            _ if self.is_pair(at) => diagonal + spread(at),
            1.. if self.is_pair(at - 1) => diagonal - spread(at - 1),
            _ => diagonal,
        }
    }

    /// A similarity on the `active` block, whose rows from `height` on are zero where it acts.
    fn reflect(&mut self, by: &Reflection<T>, from: usize, active: Range<usize>, height: usize) {
        let kept = if self.z.is_some() { 0..self.t.order } else { active };
        by.mix_rows(&mut self.t, from..kept.end);
        by.mix_columns(&mut self.t, kept.start..height);
        self.z.iter_mut().for_each(|z| by.mix_columns(z, 0..z.order));
    }

    /// Makes zeros of a column, from under the subdiagonal to `end`.
    fn clear_below(&mut self, column: usize, end: usize, active: Range<usize>, height: usize) {
        let first = column + 1;
        let mut vector = self.t.column(column)[first..end].to_vec();
        if let Some((reflection, head)) = Reflection::clearing(first, &mut vector) {
            self.t.column_mut(column)[first..end].fill(T::zero());
            self.t[[first, column]] = head;
            self.reflect(&reflection, first, active, height);
        }
    }

    /// Gives the last block that is unconverged and has no zero on its subdiagonal.
    fn deflate(&mut self) -> Range<usize> {
        let start = (1..self.unconverged).rfind(|&row| self.is_negligible(row));
        start.inspect(|&row| self.t[[row, row - 1]] = T::zero()).unwrap_or(0)..self.unconverged
    }

    /// Ahues and Tisseur's test of a row's element on the subdiagonal.
    fn is_negligible(&self, row: usize) -> bool {
        let tiny = f64::MIN_POSITIVE * self.t.order as f64 / f64::EPSILON;
        let block = self.t.block(row - 1);
        let ([a, b, c, d], gap) = (block.map(|it| it.l1_norm()), (block[0] - block[3]).l1_norm());
        let neighbours = [row - 1, row + 1].into_iter().filter(|it| (1..self.t.order).contains(it));
        let scale = match a + d {
            0.0 => neighbours.map(|row| self.t[[row, row - 1]].l1_norm()).sum(),
            sum => sum,
        };
        let sum = b.max(c) + d.max(gap);
        let allowed = f64::EPSILON * d.min(gap) * (d.max(gap) / sum);
        c <= tiny || c <= f64::EPSILON * scale && b.min(c) * (b.max(c) / sum) <= allowed.max(tiny)
    }

    /// Usually Wilkinson's: the eigenvalue of the last 2 by 2 that is nearer to the last element.
    fn shift(&self, active: Range<usize>, sweeps: usize) -> Complex64 {
        if sweeps.is_multiple_of(PATIENCE) {
            let (corner, rows) = match sweeps.is_multiple_of(2 * PATIENCE) {
                true => (active.end - 1, [active.end - 2, active.end - 1]),
                false => (active.start, [active.start + 1, active.start + 2]),
            };
            let rows = rows.into_iter().filter(|row| (active.start + 1..active.end).contains(row));
            let size: f64 = rows.map(|row| self.t[[row, row - 1]].l1_norm()).sum();
            return self.t[[corner, corner]].into()
                + Complex64::new(0.75, 0.4375_f64.sqrt()) * size;
        }
        let [a, b, c, d]: [Complex64; 4] = self.t.block(active.end - 2).map(T::into);
        let (mean, half_gap) = (b.sqrt() * c.sqrt(), (a - d) / 2.0);
        if mean == Complex64::ZERO {
            return d;
        }
        let scale = mean.l1_norm().max(half_gap.l1_norm());
        let root = ((half_gap / scale).powu(2) + (mean / scale).powu(2)).sqrt();
        let root = root * scale.copysign((half_gap / scale * root.conj()).re);
        d - mean * mean.over(half_gap + root)
    }

    /// One step of QR, which chases a bulge down the block. A real matrix takes the shift together
    /// with its conjugate.
    fn sweep(&mut self, active: Range<usize>, shift: Complex64) {
        let Range { start, end } = active;
        let [a, b, c, d] = self.t.block(start);
        let mut bulge = if T::IS_COMPLEX {
            vec![a - T::from_parts(shift.parts()), c]
        } else {
            let [gap, other_gap] = [a, d].map(|it| it.re() - shift.re);
            let scale = gap.abs() + shift.im.abs() + c.abs();
            let (c, square) = (c / scale, gap * (gap / scale) + shift.im * (shift.im / scale));
            vec![
                c * b + T::one() * square,
                c * (gap + other_gap),
                c * self.t[[start + 2, start + 1]],
            ]
        };
        let width = bulge.len();
        if let Some((reflection, _)) = Reflection::clearing(start, &mut bulge) {
            self.reflect(&reflection, start, active.clone(), end.min(start + width + 1));
        }
        for row in start + 1..end - 1 {
            let [bottom, height] = [0, 1].map(|more| end.min(row + width + more));
            self.clear_below(row - 1, bottom, active.clone(), height);
        }
    }

    /// Makes a real block of 2 by 2 triangular, or else gives it a diagonal of equal elements.
    fn standardise(&mut self, at: usize) {
        // Scaled, so that only its sign and `scale` times it have a meaning.
        let discriminant = |[a, b, c, d]: [f64; 4]| {
            let (half_gap, larger) = ((a - d) / 2.0, b.abs().max(c.abs()));
            let scale = half_gap.abs().max(larger);
            let smaller = b.abs().min(c.abs()) * b.signum() * c.signum();
            (half_gap / scale * half_gap + larger / scale * smaller, scale)
        };
        let block @ [a, b, c, d] = self.t.block(at).map(T::re);
        let (value, scale) = discriminant(block);
        if b != 0.0 && a != d && value < 4.0 * f64::EPSILON * scale {
            let length = (b + c).hypot(a - d);
            let cos = ((1.0 + (b + c).abs() / length) / 2.0).sqrt();
            self.rotate(at, [cos, (d - a) / (2.0 * length * cos) * (b + c).signum()]);
            let mean = (self.t[[at, at]] + self.t[[at + 1, at + 1]]) / 2.0;
            (self.t[[at, at]], self.t[[at + 1, at + 1]]) = (mean, mean);
        }
        let block @ [a, b, c, d] = self.t.block(at).map(T::re);
        let (value, scale) = discriminant(block);
        if c == 0.0 || b != 0.0 && value < 0.0 {
            return;
        }
        let (step, second) = if b == 0.0 {
            self.rotate(at, [0.0, 1.0]);
            (0.0, a)
        } else {
            let step = (a - d) / 2.0 + (scale.sqrt() * value.sqrt()).copysign(a - d);
            self.rotate(at, [step, c].map(|it| it / step.hypot(c)));
            (step, d - b / step * c)
        };
        for ([i, j], value) in [([0, 0], d + step), ([1, 0], 0.0), ([1, 1], second)] {
            self.t[[at + i, at + j]] = T::one() * value;
        }
    }

    fn rotate(&mut self, at: usize, angle: [f64; 2]) {
        let (n, columns) = (self.t.order, |row| [[row, at], [row, at + 1]]);
        self.t.rotate((at..n).map(|column| [[at, column], [at + 1, column]]), angle);
        self.t.rotate((0..at + 2).map(columns), angle);
        self.z.iter_mut().for_each(|z| z.rotate((0..n).map(columns), angle));
    }
}
