//! Symmetric matrices that need not be definite, by Bunch and Kaufman's factorisation.

use std::convert::identity as same;

use zluda_gemm::structured::{Form, Structured};
use zluda_math::Matrix;
use zluda_math::kernel::{
    Fixed, Grid, Number, Type, Value, View, each, each_row, repeat_while, thread, when,
};

use crate::prelude::*;

/// `L D Lᵀ` or `U D Uᵀ`, which has no exchanges and a diagonal D if it has no pivots.
#[derive(Clone, Copy)]
struct Factors {
    a: Dense,
    is_upper: bool,
    pivots: Option<Dense>,
}

impl Factors {
    fn new(
        call: &Call,
        uplo: cublasFillMode_t,
        n: i64,
        a: Array,
        lda: i64,
        pivots: Array,
    ) -> Result<Self> {
        let (is_upper, a) = (call.fill(uplo)? == rocblas_fill_upper, call.square(n, a, lda)?);
        Ok(Self { a, is_upper, pivots: call.optional_vector(pivots, a.rows)? })
    }

    fn pivots(&self, session: &Session) -> Result<Dense> {
        self.pivots.map(Ok).unwrap_or_else(|| {
            let own = Dense::temporary(session, Element::I32, [self.a.rows, 1], 1)?;
            own.count_from(session, 1, 1).map(|()| own)
        })
    }

    /// LU has the same L and D. The upper form is the lower one with the indices reversed.
    #[rustfmt::skip]
    fn compute_without_pivots(&self, session: &Session, info: Dense) -> Result {
        let (a, last) = (self.a, i64::from(self.a.rows - 1));
        let reversed = Matrix { steps: [-1, -i64::from(a.leading)], ..a.matrix().at(last, last) };
        let matrix = if self.is_upper { reversed } else { a.matrix() };
        let half = Structured::triangle(matrix, true, Form::Symmetric);
        let lu = Dense::temporary(session, a.element(), [a.rows; 2], 1)?;
        // SAFETY: the matrix has been located, and the temporary has its shape.
        unsafe {
            a.copy_part(session, half, lu.matrix().into())?;
            rocsolver!(session[a.element()].rocsolver_zgetrf_npvt(
                a.rows, a.rows, lu.pointer(), lu.leading, info.pointer()
            ))?;
            a.copy_part(session, lu.matrix().into(), half)?;
        }
        self.find_zero(session, info)
    }

    /// Reports the first block of D, in the order of elimination, that is a single zero.
    fn find_zero(&self, session: &Session, info: Dense) -> Result {
        let matrices = [self.a, self.pivots(session)?, info].map(|it| it.matrix());
        let parameters = (matrices, i64::from(self.a.rows), Fixed(self.is_upper));
        let body = |([a, pivots, info], n, is_upper): ([View; 3], Value, bool)| {
            let found = Value::index(0);
            each(0, n, 1, |step| {
                let k = if is_upper { step } else { n - 1 - step };
                when(a.get(k, k).is_zero() & pivots.get(k, 0).real.is_above(0), || {
                    found.set(k + 1)
                });
            });
            when(thread().equals(0), || info.set(0, 0, found));
        };
        // SAFETY: the arrays have been located.
        unsafe { session.launch("sytrf_zero", Grid::covering([1, 1], 1), parameters, body) }
    }

    /// rocSOLVER has no such routine.
    fn solve(&self, session: &Session, b: Dense) -> Result {
        let matrices = [self.a, b, self.pivots(session)?].map(|it| it.matrix());
        let grid = Grid::covering([b.columns.into(), 1], 1);
        // SAFETY: the arrays have been located, and the kernel keeps the pivots within them.
        unsafe {
            session.launch("sytrs", grid, (matrices, b.shape(), Fixed(self.is_upper)), substitute)
        }
    }
}

#[rustfmt::skip]
#[entry(cusolverDnSsytrf, cusolverDnDsytrf, cusolverDnCsytrf, cusolverDnZsytrf)]
fn sytrf(
    handle: Handle, uplo: cublasFillMode_t, n: i32, a: Array, lda: i32, pivots: Array,
    _work: Address, _: i32, info: Array,
) -> Result {
    let call = handle.call("uplo n A lda", info)?;
    let factors = Factors::new(&call, uplo, n.into(), a, lda.into(), pivots)?;
    let (fill, a) = (call.fill(uplo)?, factors.a);
    call.submit(move |session, info| match factors.pivots {
        None => factors.compute_without_pivots(session, info),
        // SAFETY: the arrays have been located.
        Some(pivots) => unsafe {
            rocsolver!(session[a.element()].rocsolver_zsytrf(
                fill, n, a.pointer(), lda, pivots.pointer(), info.pointer()
            ))
        },
    })
}

#[rustfmt::skip]
#[entry(cusolverDnXsytrs)]
fn sytrs_64(
    handle: Handle, uplo: cublasFillMode_t, n: i64, nrhs: i64, of_a: Element, a: Address, lda: i64,
    pivots: Array, of_b: Element, b: Address, ldb: i64, _work: Address, _: usize,
    _host_work: Address, _: usize, info: Array,
) -> Result {
    let call = handle.call("uplo n nrhs dataTypeA A lda ipiv dataTypeB B ldb", info)?;
    let [a, b] = typed([(of_a, a), (of_b, b)], [same; 2])?;
    let factors = Factors::new(&call, uplo, n, a, lda, pivots)?;
    let b = call.right_sides(&factors.a, nrhs, b, ldb)?;
    call.submit(move |session, _| factors.solve(session, b))
}

#[rustfmt::skip]
#[entry(cusolverDnSsytri, cusolverDnDsytri, cusolverDnCsytri, cusolverDnZsytri)]
fn sytri(
    handle: Handle, uplo: cublasFillMode_t, n: i32, a: Array, lda: i32, pivots: Array,
    _work: Address, _: i32, info: Array,
) -> Result {
    let call = handle.call("uplo n A lda", info)?;
    let factors = Factors::new(&call, uplo, n.into(), a, lda.into(), pivots)?;
    call.submit(move |session, info| {
        let inverse = Dense::identity(session, a.element, n)?;
        factors.find_zero(session, info)?;
        factors.solve(session, inverse)?;
        let half = Structured::triangle(factors.a.matrix(), !factors.is_upper, Form::Plain);
        // SAFETY: the matrix has been located, and the inverse has its shape.
        unsafe { inverse.copy_part(session, inverse.matrix().into(), half) }
    })
}

/// Solves with `L D Lᵀ`, one right-hand side to a thread. The upper form is the same with all the
/// indices reversed. A negative pivot marks each row of a 2 by 2 block of D.
fn substitute(([a, b, pivots], [n, columns], is_upper): ([View; 3], [Value; 2], bool)) {
    let place = |index: Value| if is_upper { n - 1 - index } else { index };
    let factor = |row, column| a.get(place(row), place(column));
    let pivot = |k| pivots.get(place(k), 0).real.to(Type::I64);
    each_row((0, columns), |j| {
        let (get, set) = (|i| b.get(place(i), j), |i, value: Number| b.set(place(i), j, value));
        let exchange = |k: Value| {
            let other = place((pivot(k).abs() - 1).max(0).min(n - 1));
            let (first, second) = (get(k), get(other));
            set(k, second);
            set(other, first);
        };
        let k = Value::index(0);
        repeat_while(
            || k.is_below(n),
            || {
                let is_pair = pivot(k).is_below(0) & (k + 1).is_below(n);
                let last = is_pair.select(k + 1, k);
                exchange(last);
                each(k, last + 1, 1, |column| {
                    let known = get(column);
                    each(last + 1, n, 1, |i| set(i, get(i) - factor(i, column) * known));
                });
                when(!is_pair, || set(k, get(k) / factor(k, k)));
                when(is_pair, || {
                    // Dividing by the corner first keeps the determinant in range.
                    let [p, q, x, y] = [factor(k, k), factor(last, last), get(k), get(last)]
                        .map(|it| it / factor(last, k));
                    let determinant = p * q - Number::new(1.0, a.element);
                    set(k, (q * x - y) / determinant);
                    set(last, (p * y - x) / determinant);
                });
                k.set(last + 1);
            },
        );
        repeat_while(
            || k.is_above(0),
            || {
                let last = k - 1;
                let first = (pivot(last).is_below(0) & last.is_above(0)).select(last - 1, last);
                each(first, k, 1, |column| {
                    let sum = get(column);
                    each(k, n, 1, |i| sum.set(sum - factor(i, column) * get(i)));
                    set(column, sum);
                });
                exchange(last);
                k.set(first);
            },
        );
    });
}
