//! The kinds of argument that BLAS has, drawn at random.

use super::dense::{Dense, Number, Type, real};
use super::prelude::*;
use super::trial::{Operand, Trial};

#[derive(Clone, Copy, PartialEq)]
pub struct Op(pub cublasOperation_t);

impl Op {
    pub const ALL: [Self; 3] = [Self(CUBLAS_OP_N), Self(CUBLAS_OP_T), Self(CUBLAS_OP_C)];

    /// The shape that becomes this one.
    pub fn shape(self, [rows, columns]: [usize; 2]) -> [usize; 2] {
        if self.0 == CUBLAS_OP_N { [rows, columns] } else { [columns, rows] }
    }

    pub fn of(self, a: &Dense) -> Dense {
        if self.0 == CUBLAS_OP_N { a.clone() } else { a.transposed(self.0 == CUBLAS_OP_C) }
    }
}

/// Which part of a square matrix is stored, and how.
#[derive(Clone, Copy)]
pub struct Half {
    pub is_lower: bool,
    pub is_unit: bool,
    pub storage: Storage,
}

#[derive(Clone, Copy)]
pub enum Storage {
    Full,
    /// With this many diagonals beside the main one.
    Band(usize),
    Packed,
}

impl Trial {
    pub fn size(&mut self) -> usize {
        let size = self.pick(self.sizes);
        self.push(size, Some(-1));
        size
    }

    /// That of a vector in level 1, where no value is forbidden.
    pub fn length(&mut self) -> usize {
        let length = self.pick(&[1, 5, 131, 1031]);
        self.push(length, None);
        length
    }

    pub fn batch_count(&mut self) {
        if self.is("Batched") {
            self.push(self.count, Some(-1));
        }
    }

    pub fn op_among(&mut self, choices: &[Op]) -> Op {
        let op = self.pick(choices);
        self.push(op.0.0, Some(7));
        op
    }

    pub fn op(&mut self) -> Op {
        self.op_among(&Op::ALL)
    }

    /// An enum that has the values 0 and 1.
    fn is_first(&mut self, forbidden: i64) -> bool {
        let value = self.random.i64(0..2);
        self.push(value, Some(forbidden));
        value == 0
    }

    pub fn is_left(&mut self) -> bool {
        self.is_first(2)
    }

    /// The fill mode. The second letter of the routine's own name says how the half is stored.
    pub fn half(&mut self) -> Half {
        let is_packed =
            ["tpmv", "tpsv", "spmv", "spmm", "hpmv", "spr", "hpr"].iter().any(|name| self.is(name));
        let storage = if is_packed { Storage::Packed } else { Storage::Full };
        Half { is_lower: self.is_first(CUBLAS_FILL_MODE_FULL.0.into()), is_unit: false, storage }
    }

    pub fn diagonal(&mut self, half: Half) -> Half {
        Half { is_unit: !self.is_first(2), ..half }
    }

    pub fn bandwidth(&mut self) -> usize {
        let width = self.random.usize(..5);
        self.push(width, Some(-1));
        width
    }

    /// The number of diagonals, if the routine is for bands.
    pub fn band(&mut self, half: Half) -> Half {
        let is_band = self.is("bmv") || self.is("bsv");
        if is_band { Half { storage: Storage::Band(self.bandwidth()), ..half } } else { half }
    }

    /// Values that are where the pointer mode says.
    pub fn scalars(&mut self, element: Type, values: &[Number]) -> Operand {
        self.values(element, self.scalars_on_device, values)
    }

    /// Likewise, but the call changes them.
    pub fn results(&mut self, element: Type, values: &[Number]) -> Operand {
        self.waits |= !self.scalars_on_device;
        self.scalars(element, values)
    }

    /// One that is not zero.
    pub fn factor(&mut self, element: Type) -> Number {
        let value = self.number(element) + self.pick(&[-4.0, 4.0]);
        self.scalars(element, &[value]);
        value
    }

    pub fn alpha(&mut self) -> Number {
        self.factor(self.types.scalar)
    }

    /// Often zero, of either sign. rocBLAS mistakes -0, so it gets that only where we read it first.
    pub fn beta(&mut self, element: Type) -> Number {
        let mut value = self.number(element) * self.pick(&[0.0, 1.0, 1.0]);
        if self.scalars_on_device && !self.is("gemm") && !self.is("Gemm") {
            value += real(0.0);
        }
        self.scalars(element, &[value]);
        value
    }

    /// Expects `sum + beta * output`. With a beta of zero, the output starts with no valid number.
    pub fn expect_sum(&mut self, output: &mut Operand, sum: Dense, beta: Number) {
        let expected = sum + &output.value * beta;
        if beta == real(0.0) {
            let poison = output.like(|_, _, _| self.types.output.poison());
            self.assign(output, poison);
        }
        self.expect(output, &expected);
    }

    pub fn vector_among(
        &mut self,
        element: Type,
        n: usize,
        steps: &[i64],
        forbidden: Option<i64>,
    ) -> Operand {
        let step = self.pick(steps);
        let place =
            |i: usize, _| Some(step.unsigned_abs() as usize * if step < 0 { n - 1 - i } else { i });
        let length = (n - 1) * step.unsigned_abs() as usize + 1;
        self.array(element, [n, 1], length, Some((step, forbidden)), place)
    }

    /// One of level 1.
    pub fn any_vector(&mut self, n: usize) -> Operand {
        self.vector_among(self.types.input, n, &[1, 3, -1, -2], None)
    }

    pub fn forward_vector(&mut self, n: usize) -> Operand {
        self.vector_among(self.types.input, n, &[1, 3], None)
    }

    /// One of level 2.
    pub fn vector(&mut self, element: Type, n: usize) -> Operand {
        self.vector_among(element, n, &[1, 3, -1, -2], Some(0))
    }

    /// `row` gives the row of the storage, which has at least `height`.
    pub fn columns(
        &mut self,
        element: Type,
        shape: [usize; 2],
        height: usize,
        row: impl Fn(usize, usize) -> Option<usize>,
    ) -> Operand {
        let leading = height + self.pick(self.gaps);
        let step = Some((leading as i64, Some(height as i64 - 1)));
        let length = leading * (shape[1] - 1) + height;
        self.array(element, shape, length, step, |i, j| Some(row(i, j)? + j * leading))
    }

    pub fn general(&mut self, element: Type, shape: [usize; 2]) -> Operand {
        self.columns(element, shape, shape[0], |i, _| Some(i))
    }

    pub fn input(&mut self, shape: [usize; 2]) -> Operand {
        self.general(self.types.input, shape)
    }

    pub fn output(&mut self, shape: [usize; 2]) -> Operand {
        self.general(self.types.output, shape)
    }

    pub fn stored_half(&mut self, element: Type, half: Half, n: usize) -> Operand {
        let Half { is_lower, is_unit, storage } = half;
        let is_stored =
            move |i: usize, j: usize| if i == j { !is_unit } else { (i > j) == is_lower };
        match storage {
            Storage::Full => self.columns(element, [n, n], n, |i, j| is_stored(i, j).then_some(i)),
            Storage::Band(k) => self.columns(element, [n, n], k + 1, |i, j| {
                (is_stored(i, j) && i.abs_diff(j) <= k)
                    .then(|| if is_lower { i - j } else { k + i - j })
            }),
            Storage::Packed => self.array(element, [n, n], n * (n + 1) / 2, None, |i, j| {
                let before: usize = (0..j).map(|j| if is_lower { n - j } else { j + 1 }).sum();
                is_stored(i, j).then(|| before + if is_lower { i - j } else { i })
            }),
        }
    }

    pub fn is_hermitian(&self) -> bool {
        self.name.as_bytes()[1] == b'h'
    }

    /// Symmetric or Hermitian. What is stored as the imaginary part of a real diagonal is random.
    pub fn mirrored(&mut self, element: Type, half: Half, n: usize) -> Operand {
        let mut a = self.stored_half(element, half, n);
        let mirror = a.transposed(self.is_hermitian());
        a.value =
            a.like(|b, i, j| (a.at(b, i, j) + mirror.at(b, i, j)) / if i == j { 2.0 } else { 1.0 });
        a
    }

    /// Its diagonal dominates, so that solutions are accurate.
    pub fn triangular(&mut self, half: Half, n: usize) -> Operand {
        let mut a = self.stored_half(self.types.input, half, n);
        let value = a.like(|b, i, j| match (i == j, half.is_unit) {
            (true, true) => real(1.0),
            (true, false) => a.at(b, i, j) / 2.0 + 2.5,
            (false, _) => a.at(b, i, j) / 64.0,
        });
        self.assign(&mut a, value);
        a
    }
}
