//! Checking a routine's arguments, and reporting through its `info`.

use zluda_common::Argument;
use zluda_gemm::rocblas::ROCBLAS;
use zluda_gemm::rocsolver::ROCSOLVER;
use zluda_math::{Context, refuse};

use crate::prelude::*;

/// For a status that the other libraries have no counterpart of.
pub fn status(status: cusolverStatus_t) -> Error {
    Error::Own(status.0 as u8)
}

/// The real and the imaginary part of an argument of any of the four types.
pub struct Number(pub [f64; 2]);

macro_rules! numbers {
    ($($type:ty: $parts:expr;)*) => {$(
        impl Argument<$type, Error> for Number {
            unsafe fn from_c(raw: $type) -> Result<Self> {
                Ok(Self($parts(raw).map(f64::from)))
            }
        }
    )*};
}

numbers! {
    f32: |it| [it, 0.0];
    f64: |it| [it, 0.0];
    cuComplex: |it: cuComplex| [it.x, it.y];
    cuDoubleComplex: |it: cuDoubleComplex| [it.x, it.y];
}

/// The arrays of a 64-bit function, which must have the types that their `roles` give for the first.
pub fn typed<const N: usize>(
    arrays: [(Element, Address); N],
    roles: [fn(Element) -> Element; N],
) -> Result<[Array; N]> {
    use Element::*;
    let main = arrays[0].0;
    valid(matches!(main, F32 | F64 | ComplexF32 | ComplexF64))?;
    for ((element, address), role) in arrays.into_iter().zip(roles) {
        valid(address.is_null() || element == role(main))?;
        Array::new(element, address)?;
    }
    Ok(std::array::from_fn(|at| Array { element: roles[at](main), address: arrays[at].1 }))
}

/// A routine in the making.
pub struct Call {
    handle: Handle,
    /// The manual's names for its parameters, after the handle and as far as any is checked.
    names: &'static str,
    /// On the GPU, with a value for each member. The program may leave it out.
    info: Option<Dense>,
    /// The members of each of its batches.
    pub count: i32,
}

impl Handle {
    pub fn call(self, names: &'static str, info: Array) -> Result<Call> {
        self.call_on_batch(names, info, 1)
    }

    pub fn call_without_info(self) -> Result<Call> {
        self.call("", Array { element: Element::I32, address: Address(0) })
    }

    pub fn call_on_batch(
        self,
        names: &'static str,
        info: Array,
        count: impl Into<i64>,
    ) -> Result<Call> {
        let mut call = Call { handle: self, names, info: None, count: 1 };
        let count = call.size("batchSize", count)?;
        call.info = call.optional_vector(info, count)?;
        Ok(Call { count, ..call })
    }
}

impl Call {
    pub fn context(&self) -> &Context {
        &self.handle.sessions.context
    }

    /// Unless the condition holds, `info` gets the negated position of this parameter.
    pub fn require(&self, name: &str, condition: bool) -> Result {
        if condition {
            return Ok(());
        }
        let position = self.names.split(' ').position(|it| it == name);
        if let Some((info, position)) = self.info.filter(|info| info.rows > 0).zip(position) {
            let report = move |session: &Session| {
                Dense { rows: 1, ..info }.count_from(session, -1 - position as i64, 0)
            };
            self.submit_first(report)?;
        }
        Err(Error::InvalidValue)
    }

    pub fn size(&self, name: &str, size: impl Into<i64>) -> Result<i32> {
        let size = size.into();
        self.require(name, size >= 0)?;
        size.try_into()
            .or_else(|_| refuse(format_args!("cuSOLVER: {name} = {size}, beyond 32 bits,")))
    }

    /// rocSOLVER's value for one of cuSOLVER's.
    pub fn choice<C: PartialEq, R: Copy>(
        &self,
        name: &str,
        value: C,
        pairs: &[(C, R)],
    ) -> Result<R> {
        let found = pairs.iter().find(|pair| pair.0 == value);
        self.require(name, found.is_some())?;
        found.map(|pair| pair.1).ok_or(Error::Internal)
    }

    pub fn fill(&self, uplo: cublasFillMode_t) -> Result<rocblas_fill> {
        let pairs = [
            (CUBLAS_FILL_MODE_LOWER, rocblas_fill_lower),
            (CUBLAS_FILL_MODE_UPPER, rocblas_fill_upper),
        ];
        self.choice("uplo", uplo, &pairs)
    }

    pub fn side(&self, side: cublasSideMode_t) -> Result<rocblas_side> {
        self.choice(
            "side",
            side,
            &[(CUBLAS_SIDE_LEFT, rocblas_side_left), (CUBLAS_SIDE_RIGHT, rocblas_side_right)],
        )
    }

    /// An orthogonal matrix can be transposed, and a unitary one conjugated as well.
    pub fn adjoint(&self, trans: cublasOperation_t, element: Element) -> Result<rocblas_operation> {
        let adjoint = match element.is_complex() {
            true => (CUBLAS_OP_C, rocblas_operation_conjugate_transpose),
            false => (CUBLAS_OP_T, rocblas_operation_transpose),
        };
        self.choice("trans", trans, &[(CUBLAS_OP_N, rocblas_operation_none), adjoint])
    }

    pub fn wants_vectors(&self, jobz: cusolverEigMode_t) -> Result<bool> {
        self.choice(
            "jobz",
            jobz,
            &[(CUSOLVER_EIG_MODE_NOVECTOR, false), (CUSOLVER_EIG_MODE_VECTOR, true)],
        )
    }

    /// `name` is that of its leading dimension. The members of a batch follow each other.
    pub fn matrix(
        &self,
        name: &str,
        values: Array,
        shape: [i32; 2],
        leading: impl Into<i64>,
    ) -> Result<Dense> {
        let leading = leading.into();
        self.strided(name, values, shape, leading, leading.saturating_mul(shape[1].into()))
    }

    pub fn strided(
        &self,
        name: &str,
        values: Array,
        [rows, columns]: [i32; 2],
        leading: i64,
        stride: i64,
    ) -> Result<Dense> {
        self.require(name, leading >= rows.max(1).into() && stride >= 0)?;
        let it = Dense {
            values,
            rows,
            columns,
            leading: self.size(name, leading)?,
            stride,
            count: self.count,
        };
        let located = it.matrix().located(self.context(), it.shape(), self.count.into())?;
        Ok(Dense { values: Array { address: Address(located.address), ..values }, ..it })
    }

    /// The parameters `n`, `A` and `lda`.
    pub fn square(&self, n: impl Into<i64>, a: Array, lda: impl Into<i64>) -> Result<Dense> {
        self.matrix("lda", a, [self.size("n", n)?; 2], lda)
    }

    /// The parameters `m`, `n`, `A` and `lda`.
    pub fn general(
        &self,
        [m, n]: [impl Into<i64>; 2],
        a: Array,
        lda: impl Into<i64>,
    ) -> Result<Dense> {
        self.matrix("lda", a, [self.size("m", m)?, self.size("n", n)?], lda)
    }

    /// The parameters `nrhs`, `B` and `ldb`, for a system with this matrix.
    pub fn right_sides(
        &self,
        a: &Dense,
        nrhs: impl Into<i64>,
        b: Array,
        ldb: impl Into<i64>,
    ) -> Result<Dense> {
        self.matrix("ldb", b, [a.rows, self.size("nrhs", nrhs)?], ldb)
    }

    pub fn vector(&self, values: Array, length: i32) -> Result<Dense> {
        self.strided("", values, [length.max(0), 1], length.max(1).into(), length.max(0).into())
    }

    pub fn optional_vector(&self, values: Array, length: i32) -> Result<Option<Dense>> {
        (!values.address.is_null()).then(|| self.vector(values, length)).transpose()
    }

    /// Queues work, or adds it to the graph that is being captured. It gets `info`, cleared.
    pub fn submit(
        self,
        work: impl Fn(&Session, Dense) -> Result + Send + Sync + 'static,
    ) -> Result {
        let start = self.prepare()?;
        self.handle
            .sessions
            .submit(self.handle.stream, move |session| work(session, start(session)?))
    }

    /// Queues work that comes before the routine's own.
    pub fn submit_first(
        &self,
        work: impl Fn(&Session) -> Result + Send + Sync + 'static,
    ) -> Result {
        self.handle.sessions.submit(self.handle.stream, work)
    }

    /// As [`Self::submit`], for work that gives the host a result. A graph cannot hold that.
    pub fn run_now<T>(self, work: impl FnOnce(&Session, Dense) -> Result<T>) -> Result<T> {
        let start = self.prepare()?;
        self.handle.sessions.run_now(self.handle.stream, |session| work(session, start(session)?))
    }

    fn prepare(&self) -> Result<impl Fn(&Session) -> Result<Dense> + use<>> {
        ROCBLAS.require(self.context(), "cuSOLVER")?;
        ROCSOLVER.require(self.context(), "cuSOLVER")?;
        let (given, count) = (self.info, self.count);
        Ok(move |session: &Session| {
            let info =
                given.map_or_else(|| Dense::temporary(session, Element::I32, [count, 1], 1), Ok)?;
            info.count_from(session, 0, 0).map(|()| info)
        })
    }
}
