//! LAPACK's unblocked algorithms, with a block for each matrix.
//!
//! # Safety
//! Every matrix must be on the GPU. Where a function says so, its address may be null instead.

use zluda_gemm::Session;
use zluda_math::kernel::{
    Grid, Number, Type, Value, View, WARP, barrier, each, each_column, each_element, each_in_block,
    each_row, lane, thread, when,
};
use zluda_math::{Matrix, Result};

#[derive(Clone, Copy)]
pub struct Batch {
    pub matrix: Matrix,
    pub shape: [i64; 2],
    pub count: i64,
}

impl Batch {
    fn threads(&self) -> Grid {
        Grid::by_warps(self.shape, self.count)
    }
}

fn swap(matrix: View, [first, second]: [Value; 2], column: Value) {
    let (a, b) = (matrix.get(first, column), matrix.get(second, column));
    matrix.set(first, column, b);
    matrix.set(second, column, a);
}

/// Has one thread store a value, if there is a vector.
fn report(vector: Option<View>, index: Value, value: impl Into<Number>) {
    if let Some(vector) = vector {
        when(thread().equals(0), || vector.set(index, 0, value));
    }
}

/// `P A = L U`. Without `pivots` no rows are exchanged, and `info` may be null too.
pub unsafe fn factor(session: &Session, a: Batch, pivots: Matrix, info: Matrix) -> Result {
    let body = |(a, [pivots, info], n): (View, [Option<View>; 2], Value)| {
        let first_zero = Value::index(0);
        each(0, n, 1, |k| {
            // Each thread finds the pivot for itself.
            let (best, largest) = (Value::index(k), a.get(k, k).size());
            each(k + 1, if pivots.is_some() { n } else { k }, 1, |i| {
                let size = a.get(i, k).size();
                when(size.is_above(largest), || {
                    best.set(i);
                    largest.set(size);
                });
            });
            barrier();
            report(pivots, k, best + 1);
            when(best.is_above(k), || each_in_block((0, n), |j| swap(a, [k, best], j)));
            barrier();
            let pivot = a.get(k, k);
            when(pivot.is_zero() & first_zero.equals(0), || first_zero.set(k + 1));
            when(!pivot.is_zero(), || {
                each_in_block((k + 1, n), |i| a.set(i, k, a.get(i, k) / pivot))
            });
            barrier();
            each_element((k + 1, n), (k + 1, n), |i, j| {
                a.set(i, j, a.get(i, j) - a.get(i, k) * a.get(k, j));
            });
            barrier();
        });
        report(info, Value::index(0), first_zero);
    };
    let shape = a.threads().whole_members();
    // SAFETY: see the module's rule.
    unsafe {
        session.launch(
            "getrf",
            shape,
            (a.matrix, [pivots, info].map(Matrix::given), a.shape[0]),
            body,
        )
    }
}

/// Makes the exchanges of [`factor`] in `b`, or undoes them. `pivots` may be null.
pub unsafe fn permute(session: &Session, pivots: Matrix, forwards: bool, b: Batch) -> Result {
    if pivots.address == 0 {
        return Ok(());
    }
    let body = |([pivots, b], [n, columns, forwards]): ([View; 2], [Value; 3])| {
        each_row((0, columns), |j| {
            each(0, n, 1, |step| {
                let k = forwards.is_above(0).select(step, n - 1 - step);
                let other = pivots.get(k, 0).real.to(Type::I64) - 1;
                when(other.is_above(-1) & other.is_below(n), || swap(b, [k, other], j));
            });
        });
    };
    let [n, columns] = b.shape;
    let (shape, numbers) = (Grid::covering([columns, 1], b.count), [n, columns, forwards.into()]);
    // SAFETY: see the module's rule.
    unsafe { session.launch("laswp", shape, ([pivots, b.matrix], numbers), body) }
}

pub unsafe fn identity(session: &Session, c: Batch) -> Result {
    let body = |(c, [m, n]): (View, [Value; 2])| {
        each_element((0, m), (0, n), |i, j| c.set(i, j, i.equals(j).select(Value::index(1), 0)));
    };
    // SAFETY: see the module's rule.
    unsafe { session.launch("identity", c.threads(), (c.matrix, c.shape), body) }
}

/// Gives the place of the first zero on the diagonal, from 1, or else 0. `info` may be null.
pub unsafe fn find_zero(session: &Session, a: Batch, info: Matrix) -> Result {
    let body = |(a, info, n): (View, Option<View>, Value)| {
        let first = Value::index(0);
        each(0, n, 1, |k| when(a.get(k, k).is_zero() & first.equals(0), || first.set(k + 1)));
        report(info, Value::index(0), first);
    };
    let shape = Grid::covering([1, 1], a.count);
    // SAFETY: see the module's rule.
    unsafe { session.launch("find_zero", shape, (a.matrix, info.given(), a.shape[1]), body) }
}

/// `A = Q R` by Householder's reflections, which `c` undergoes too. `taus` may be null.
pub unsafe fn reflect(session: &Session, a: Batch, taus: Matrix, c: Batch) -> Result {
    let body = |([a, c], taus, [m, n, columns]): ([View; 2], Option<View>, [Value; 3])| {
        each(0, m.min(n), 1, |k| {
            let (head, (norm, is_needed)) = (a.get(k, k), measure(a, k, m));
            let beta = head.real.is_below(0).select(norm, -norm);
            let pivot = Number::from(beta).like(head);
            let tau = (pivot - head).map(|part| is_needed.select(part / beta, 0));
            barrier();
            report(taus, k, tau);
            when(is_needed, || {
                each_in_block((k + 1, m), |i| a.set(i, k, a.get(i, k) / (head - pivot)));
                when(thread().equals(0), || a.set(k, k, pivot));
            });
            barrier();
            for (target, range) in [(a, (k + 1, n)), (c, (Value::index(0), columns))] {
                when(is_needed, || each_in_block(range, |j| apply(a, k, m, tau, target, j)));
            }
            barrier();
        });
    };
    let ([m, n], shape) = (a.shape, a.threads().whole_members());
    // SAFETY: see the module's rule.
    unsafe {
        session.launch(
            "geqrf",
            shape,
            ([a.matrix, c.matrix], taus.given(), [m, n, c.shape[1]]),
            body,
        )
    }
}

/// Multiplies `c` by the adjoint of the Q that `a` and `taus` hold, with a warp for each column.
pub unsafe fn apply_reflections(session: &Session, a: Batch, taus: Matrix, c: Batch) -> Result {
    let body = |([a, taus, c], [m, n, columns]): ([View; 3], [Value; 3])| {
        each_column((0, columns), |j| {
            each(0, n, 1, |k| {
                // A row always falls to the same thread, which so sees its own earlier stores.
                let each_part = |body: &dyn Fn(Value, Number)| {
                    each(k / WARP * WARP + lane(), m, WARP, |i| {
                        let part = a.get(i, k);
                        when(i.equals(k), || part.set(Number::new(1.0, a.element)));
                        when(!i.is_below(k), || body(i, part));
                    });
                };
                let sum = Number::new(0.0, a.element);
                each_part(&|i, part| sum.set(sum + part.conjugate() * c.get(i, j)));
                let weight = sum.map(Value::sum_over_warp) * taus.get(k, 0).conjugate();
                each_part(&|i, part| c.set(i, j, c.get(i, j) - part * weight));
            });
        });
    };
    let parameters = ([a.matrix, taus, c.matrix], [a.shape[0], a.shape[1], c.shape[1]]);
    // SAFETY: see the module's rule.
    unsafe { session.launch("ormqr", c.threads().whole_columns(), parameters, body) }
}

/// The norm of column `k` from the diagonal down, and whether that is more than one real number.
fn measure(a: View, k: Value, m: Value) -> (Value, Value) {
    let head = a.get(k, k);
    let [rest, squares] = [0; 2].map(|zero| Value::new(zero, head.real.ty));
    head.imaginary.inspect(|part| rest.set(part.abs()));
    each(k + 1, m, 1, |i| rest.set(rest + a.get(i, k).size()));
    // Scaled by this, no square overflows.
    let scale = rest + head.real.abs();
    each(k, m, 1, |i| {
        for part in a.get(i, k).parts().map(|part| part / scale) {
            squares.set(squares + part * part);
        }
    });
    (scale * squares.sqrt(), !rest.equals(0))
}

/// Applies the reflection that is stored in column `k` of `a` to column `j` of `target`.
fn apply(a: View, k: Value, m: Value, tau: Number, target: View, j: Value) {
    let weight = target.get(k, j);
    each(k + 1, m, 1, |i| weight.set(weight + a.get(i, k).conjugate() * target.get(i, j)));
    weight.set(weight * tau.conjugate());
    target.set(k, j, target.get(k, j) - weight);
    each(k + 1, m, 1, |i| target.set(i, j, target.get(i, j) - a.get(i, k) * weight));
}
