//! Matrices and vectors that have been found on the GPU, or are temporaries.

use zluda_gemm::Gemm;
use zluda_gemm::structured::{Structured, is_within};
use zluda_math::kernel::{Grid, Value, each_element, each_row, when};
use zluda_math::{Matrix, Members, Operation, Scalar, ensure};

use crate::host::{Field, norm};
use crate::prelude::*;

/// A batch of matrices on the GPU, stored by columns. A vector is one with a single column.
#[derive(Clone, Copy)]
pub struct Dense {
    pub values: Array,
    pub rows: i32,
    pub columns: i32,
    pub leading: i32,
    pub stride: i64,
    pub count: i32,
}

impl Dense {
    pub fn temporary(
        session: &Session,
        element: Element,
        [rows, columns]: [i32; 2],
        count: i32,
    ) -> Result<Self> {
        let (leading, stride) = (rows.max(1), i64::from(rows) * i64::from(columns));
        let values = session.temporary_array(element, stride.saturating_mul(count.into()))?;
        Ok(Self { values, rows, columns, leading, stride, count })
    }

    pub fn element(&self) -> Element {
        self.values.element
    }

    pub fn pointer<T>(&self) -> *mut T {
        self.values.pointer()
    }

    pub fn shape(&self) -> [i64; 2] {
        [self.rows.into(), self.columns.into()]
    }

    /// The length of its diagonal.
    pub fn order(&self) -> i32 {
        self.rows.min(self.columns)
    }

    pub fn matrix(&self) -> Matrix {
        Matrix::new(
            self.element(),
            self.values.address.0,
            self.leading.into(),
            Members::Strided(self.stride),
        )
    }

    /// Takes its values from the top left of another, which must be at least as large.
    pub fn fill_from(&self, session: &Session, from: Dense) -> Result {
        self.fill_after(session, from, Operation::None)
    }

    /// Likewise, from what `operation` makes of the other.
    pub fn fill_after(&self, session: &Session, from: Dense, operation: Operation) -> Result {
        let [rows, columns] = operation.stored(from.shape());
        ensure(
            self.shape()[0] <= rows && self.shape()[1] <= columns && self.count <= from.count,
            Error::Internal,
        )?;
        let count = if self.order() == 0 { 0 } else { self.count.into() };
        // SAFETY: both have been located, or are temporaries, and the other is large enough.
        unsafe { session.copy(from.matrix().after(operation), self.matrix(), self.shape(), count) }
    }

    pub fn copied(self, session: &Session, element: Element) -> Result<Self> {
        let copy = Self::temporary(session, element, [self.rows, self.columns], self.count)?;
        copy.fill_from(session, self).map(|()| copy)
    }

    /// Copies the elements that `to` stores. Both are views of single matrices of this one's shape.
    ///
    /// # Safety
    /// Both must be on the GPU.
    pub unsafe fn copy_part(&self, session: &Session, from: Structured, to: Structured) -> Result {
        let (grid, parameters) = (Grid::covering(self.shape(), 1), ([from, to], self.shape()));
        // SAFETY: the caller's promise.
        unsafe {
            session.launch("copy_part", grid, parameters, |([from, to], [m, n])| {
                each_element((0, m), (0, n), |i, j| {
                    when(is_within(to.band, i, j), || to.set(i, j, from.get(i, j)));
                });
            })
        }
    }

    pub fn identity(session: &Session, element: Element, order: i32) -> Result<Self> {
        let it = Self::temporary(session, element, [order; 2], 1)?;
        let (grid, parameters) = (Grid::covering(it.shape(), 1), (it.matrix(), i64::from(order)));
        // SAFETY: the kernel stays within the matrix.
        unsafe {
            session.launch("identity", grid, parameters, |(it, n)| {
                each_element((0, n), (0, n), |i, j| {
                    it.set(i, j, i.equals(j).select(Value::index(1), 0))
                });
            })
        }
        .map(|()| it)
    }

    /// Fills a vector of integers with `first`, `first + step` and so on.
    pub fn count_from(&self, session: &Session, first: i64, step: i64) -> Result {
        let (grid, numbers) = (Grid::covering(self.shape(), 1), [self.rows.into(), first, step]);
        // SAFETY: the kernel stays within the vector.
        unsafe {
            session.launch(
                "sequence",
                grid,
                (self.values, numbers),
                |(vector, [length, first, step])| {
                    each_row((0, length), |at| vector.set(at, 0, first + at * step));
                },
            )
        }
    }

    /// What `operation` makes of it, times another whose size fits.
    pub fn times(self, session: &Session, operation: Operation, other: Self) -> Result<Self> {
        let ([m, k], element) = (operation.stored(self.shape()), self.element());
        ensure(k == other.rows.into() && self.count == other.count, Error::Internal)?;
        let product = Self::temporary(session, element, [m as i32, other.columns], self.count)?;
        let ([a, b, c], [alpha, beta]) = (
            [self, other, product].map(|it| it.matrix()),
            [1.0, 0.0].map(|it| Scalar::new(it, element)),
        );
        let (operations, n, count) =
            ([operation, Operation::None], other.columns.into(), self.count.into());
        if count > 0 {
            // SAFETY: all three are on the GPU, and their sizes fit.
            unsafe {
                session.multiply(&Gemm { operations, m, n, k, alpha, beta, a, b, c, count })
            }?;
        }
        Ok(product)
    }

    /// For each member, Frobenius's norm of `Uᴴ A V - diag(values)`, where this is A.
    pub fn residuals(self, session: &Session, [u, v]: [Self; 2], values: Self) -> Result<Vec<f64>> {
        let rank = values.rows as usize;
        if rank == 0 {
            return Ok(vec![0.0; self.count as usize]);
        }
        let image = self.times(session, Operation::None, v)?;
        let mut rest = u.times(session, Operation::ConjugateTranspose, image)?.download(session)?;
        for (at, value) in values.download(session)?.iter().enumerate() {
            rest[at * rank + at % rank][0] -= value[0];
        }
        Ok(rest.chunks(rank * rank).map(|it| norm(it.as_flattened().iter().copied())).collect())
    }

    /// Takes all its values from the host, by columns, once the stream has got here.
    pub fn upload(self, session: &Session, values: impl IntoIterator<Item: Field>) -> Result {
        let values = Vec::from_iter(values.into_iter().map(Field::parts));
        let packed = Self::temporary(session, Element::ComplexF64, [self.rows, self.columns], 1)?;
        ensure(values.len() as i64 == packed.stride, Error::Internal)?;
        // SAFETY: both have this many values.
        unsafe { session.transfer(packed.pointer(), values.as_ptr(), values.len()) }?;
        self.fill_from(session, packed)
    }

    /// The real and imaginary parts of its values, once the stream has got here.
    pub fn download(self, session: &Session) -> Result<Vec<[f64; 2]>> {
        let packed = self.copied(session, Element::ComplexF64)?;
        let mut values = vec![[0.0; 2]; packed.stride as usize * packed.count as usize];
        // SAFETY: both have this many values.
        unsafe { session.transfer(values.as_mut_ptr(), packed.pointer(), values.len()) }
            .map(|()| values)
    }
}
