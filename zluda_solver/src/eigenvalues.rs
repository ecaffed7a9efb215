//! Eigenvalues of symmetric and Hermitian matrices, alone or against a definite one.

use std::convert::identity as same;

use zluda_gemm::structured::{Form, Structured};
use zluda_math::Operation;

use crate::call::Number;
use crate::prelude::*;

#[derive(Clone, Copy)]
pub struct Problem {
    vectors: rocblas_evect,
    fill: rocblas_fill,
    pub a: Dense,
    values: Dense,
    /// The form of a generalised problem, and its B.
    pub pencil: Option<(rocblas_eform, Dense)>,
}

impl Problem {
    pub fn new(
        call: &Call,
        jobz: cusolverEigMode_t,
        uplo: cublasFillMode_t,
        [n, lda]: [i64; 2],
        [a, w]: [Array; 2],
    ) -> Result<Self> {
        let vectors =
            if call.wants_vectors(jobz)? { rocblas_evect_original } else { rocblas_evect_none };
        let (fill, a) = (call.fill(uplo)?, call.square(n, a, lda)?);
        Ok(Self { vectors, fill, a, values: call.vector(w, a.rows)?, pencil: None })
    }

    pub fn against(
        self,
        call: &Call,
        itype: cusolverEigType_t,
        b: Array,
        ldb: i64,
    ) -> Result<Self> {
        const FORMS: [(cusolverEigType_t, rocblas_eform); 3] = [
            (CUSOLVER_EIG_TYPE_1, rocblas_eform_ax),
            (CUSOLVER_EIG_TYPE_2, rocblas_eform_abx),
            (CUSOLVER_EIG_TYPE_3, rocblas_eform_bax),
        ];
        let form = call.choice("itype", itype, &FORMS)?;
        Ok(Self { pencil: Some((form, call.matrix("ldb", b, [self.a.rows; 2], ldb)?)), ..self })
    }

    /// By divide and conquer.
    pub fn solve(&self, session: &Session, info: Dense) -> Result {
        let Self { vectors, fill, a, values, pencil } = *self;
        let spare = Dense::temporary(session, values.element(), [a.rows, 1], a.count)?;
        let (n, w, e, info) = (a.rows, values.pointer(), spare.pointer(), info.pointer());
        // SAFETY: the arrays have been located. A generalised problem is never a batch.
        unsafe {
            match pencil {
                None => rocsolver!(session[a.element()].rocsolver_zheevd_strided_batched(
                    vectors,
                    fill,
                    n,
                    a.pointer(),
                    a.leading,
                    a.stride,
                    w,
                    values.stride,
                    e,
                    spare.stride,
                    info,
                    a.count
                )),
                Some((form, b)) => rocsolver!(session[a.element()].rocsolver_zhegvd(
                    form,
                    vectors,
                    fill,
                    n,
                    a.pointer(),
                    a.leading,
                    b.pointer(),
                    b.leading,
                    w,
                    e,
                    info
                )),
            }
        }
    }

    /// Solves it again on copies, with vectors, and measures how far they are from making it diagonal.
    pub fn residual(&self, session: &Session) -> Result<f64> {
        let Self { a, fill, .. } = *self;
        let whole = |half: Dense| {
            let whole = Dense::temporary(session, a.element(), [a.rows; 2], 1)?;
            let from =
                Structured::triangle(half.matrix(), fill == rocblas_fill_lower, Form::Hermitian);
            // SAFETY: both are on the GPU.
            unsafe { whole.copy_part(session, from, whole.matrix().into()) }.map(|()| whole)
        };
        let again = Self {
            vectors: rocblas_evect_original,
            fill,
            a: whole(a)?,
            values: Dense::temporary(session, a.element().real(), [a.rows, 1], 1)?,
            pencil: self.pencil.map(|(form, b)| whole(b).map(|b| (form, b))).transpose()?,
        };
        again.solve(session, Dense::temporary(session, Element::I32, [1, 1], 1)?)?;
        let basis = match self.pencil {
            Some((form, b)) if form == rocblas_eform_abx => {
                whole(b)?.times(session, Operation::None, again.a)?
            }
            _ => again.a,
        };
        Ok(whole(a)?.residuals(session, [basis; 2], again.values)?[0])
    }

    fn submit(self, call: Call) -> Result {
        call.submit(move |session, info| self.solve(session, info))
    }

    /// Finds them all, moves the wanted ones to the front, and gives their number. Those wanted
    /// are above `vl` and up to `vu`, or from the `il`th to the `iu`th.
    fn select(
        self,
        call: Call,
        range: cusolverEigRange_t,
        [vl, vu]: [f64; 2],
        [il, iu]: [i64; 2],
    ) -> Result<i32> {
        let (Self { a, values, .. }, n) = (self, i64::from(self.a.rows));
        call.require("range", range.is_declared())?;
        call.require("vu", range != CUSOLVER_EIG_RANGE_V || n == 0 || vl < vu)?;
        call.require("il", range != CUSOLVER_EIG_RANGE_I || (1..=n.max(1)).contains(&il))?;
        call.require("iu", range != CUSOLVER_EIG_RANGE_I || (il.min(n)..=n).contains(&iu))?;
        call.run_now(|session, info| {
            self.solve(session, info)?;
            let [first, end] = match range {
                CUSOLVER_EIG_RANGE_I => [il - 1, iu],
                CUSOLVER_EIG_RANGE_V => {
                    let all = values.download(session)?;
                    [vl, vu]
                        .map(|bound| all.iter().filter(|value| value[0] <= bound).count() as i64)
                }
                _ => [0, n],
            };
            let found = (end - first) as i32;
            let shift = |wanted: Dense, step: i32| {
                let from = Dense { values: wanted.values.skip(first * i64::from(step)), ..wanted };
                wanted.fill_from(session, from.copied(session, wanted.element())?)
            };
            shift(Dense { rows: found, ..values }, 1)?;
            if self.vectors == rocblas_evect_original {
                shift(Dense { columns: found, ..a }, a.leading)?;
            }
            Ok(found)
        })
    }
}

/// The bounds of a 64-bit function, which may be null unless the range has them.
///
/// # Safety
/// Each must be null, or lead to a value of this type on the host.
unsafe fn bounds(
    range: cusolverEigRange_t,
    element: Element,
    [vl, vu]: [Address; 2],
) -> Result<[f64; 2]> {
    if range != CUSOLVER_EIG_RANGE_V {
        return Ok([0.0; 2]);
    }
    valid(!vl.is_null() && !vu.is_null())?;
    // SAFETY: the caller's promise.
    Ok([vl, vu].map(|bound| unsafe { element.read(bound.pointer()) }[0]))
}

#[rustfmt::skip]
#[entry(cusolverDnSsyevd, cusolverDnDsyevd, cusolverDnCheevd, cusolverDnZheevd)]
fn syevd(
    handle: Handle, jobz: cusolverEigMode_t, uplo: cublasFillMode_t, n: i32, a: Array, lda: i32,
    w: Array, _work: Address, _: i32, info: Array,
) -> Result {
    let call = handle.call("jobz uplo n A lda", info)?;
    Problem::new(&call, jobz, uplo, [n.into(), lda.into()], [a, w])?.submit(call)
}

#[rustfmt::skip]
#[entry(cusolverDnXsyevd)]
fn syevd_64(
    handle: Handle, options: Address, jobz: cusolverEigMode_t, uplo: cublasFillMode_t, n: i64,
    of_a: Element, a: Address, lda: i64, of_w: Element, w: Address, compute: Element,
    work: Address, _: usize, _host_work: Address, _: usize, info: Array,
) -> Result {
    syev_batched(handle, options, jobz, uplo, n, of_a, a, lda, of_w, w, compute, work, 0, work, 0, info, 1)
}

#[rustfmt::skip]
#[entry(cusolverDnXsyevBatched)]
fn syev_batched(
    handle: Handle, _: Address, jobz: cusolverEigMode_t, uplo: cublasFillMode_t, n: i64,
    of_a: Element, a: Address, lda: i64, of_w: Element, w: Address, compute: Element,
    _work: Address, _: usize, _host_work: Address, _: usize, info: Array, count: i64,
) -> Result {
    let names = "params jobz uplo n dataTypeA A lda dataTypeW W computeType";
    let call = handle.call_on_batch(names, info, count)?;
    call.require("computeType", compute == of_a)?;
    let arrays = typed([(of_a, a), (of_w, w)], [same, Element::real])?;
    Problem::new(&call, jobz, uplo, [n, lda], arrays)?.submit(call)
}

#[rustfmt::skip]
#[entry(cusolverDnSsygvd, cusolverDnDsygvd, cusolverDnChegvd, cusolverDnZhegvd)]
fn sygvd(
    handle: Handle, itype: cusolverEigType_t, jobz: cusolverEigMode_t, uplo: cublasFillMode_t,
    n: i32, a: Array, lda: i32, b: Array, ldb: i32, w: Array, _work: Address, _: i32, info: Array,
) -> Result {
    let call = handle.call("itype jobz uplo n A lda B ldb", info)?;
    let problem = Problem::new(&call, jobz, uplo, [n.into(), lda.into()], [a, w])?;
    problem.against(&call, itype, b, ldb.into())?.submit(call)
}

#[rustfmt::skip]
#[entry(cusolverDnXsygvd)]
fn sygvd_64(
    handle: Handle, _: Address, itype: cusolverEigType_t, jobz: cusolverEigMode_t,
    uplo: cublasFillMode_t, n: i64, of_a: Element, a: Address, lda: i64, of_b: Element, b: Address,
    ldb: i64, of_w: Element, w: Address, compute: Element, _work: Address, _: usize,
    _host_work: Address, _: usize, info: Array,
) -> Result {
    let names = "params itype jobz uplo n dataTypeA A lda dataTypeB B ldb dataTypeW W computeType";
    let call = handle.call(names, info)?;
    call.require("computeType", compute == of_a)?;
    let [a, b, w] = typed([(of_a, a), (of_b, b), (of_w, w)], [same, same, Element::real])?;
    Problem::new(&call, jobz, uplo, [n, lda], [a, w])?.against(&call, itype, b, ldb)?.submit(call)
}

#[rustfmt::skip]
#[entry(cusolverDnSsyevdx, cusolverDnDsyevdx, cusolverDnCheevdx, cusolverDnZheevdx)]
fn syevdx(
    handle: Handle, jobz: cusolverEigMode_t, range: cusolverEigRange_t, uplo: cublasFillMode_t,
    n: i32, a: Array, lda: i32, vl: Number, vu: Number, il: i32, iu: i32, found: Out<i32>, w: Array,
    _work: Address, _: i32, info: Array,
) -> Result {
    let call = handle.call("jobz range uplo n A lda vl vu il iu", info)?;
    let problem = Problem::new(&call, jobz, uplo, [n.into(), lda.into()], [a, w])?;
    found.write(problem.select(call, range, [vl.0[0], vu.0[0]], [il.into(), iu.into()])?)
}

#[rustfmt::skip]
#[entry(cusolverDnXsyevdx)]
unsafe fn syevdx_64(
    handle: Handle, _: Address, jobz: cusolverEigMode_t, range: cusolverEigRange_t,
    uplo: cublasFillMode_t, n: i64, of_a: Element, a: Address, lda: i64, vl: Address, vu: Address,
    il: i64, iu: i64, found: Out<i64>, of_w: Element, w: Address, compute: Element, _work: Address,
    _: usize, _host_work: Address, _: usize, info: Array,
) -> Result {
    let call = handle.call("params jobz range uplo n dataTypeA A lda vl vu il iu", info)?;
    call.require("computeType", compute == of_a)?;
    let [a, w] = typed([(of_a, a), (of_w, w)], [same, Element::real])?;
    // SAFETY: the program vouches for the bounds.
    let bounds = unsafe { bounds(range, w.element, [vl, vu]) }?;
    let problem = Problem::new(&call, jobz, uplo, [n, lda], [a, w])?;
    found.write(problem.select(call, range, bounds, [il, iu])?.into())
}

#[rustfmt::skip]
#[entry(cusolverDnSsygvdx, cusolverDnDsygvdx, cusolverDnChegvdx, cusolverDnZhegvdx)]
fn sygvdx(
    handle: Handle, itype: cusolverEigType_t, jobz: cusolverEigMode_t, range: cusolverEigRange_t,
    uplo: cublasFillMode_t, n: i32, a: Array, lda: i32, b: Array, ldb: i32, vl: Number, vu: Number,
    il: i32, iu: i32, found: Out<i32>, w: Array, _work: Address, _: i32, info: Array,
) -> Result {
    let call = handle.call("itype jobz range uplo n A lda B ldb vl vu il iu", info)?;
    let problem = Problem::new(&call, jobz, uplo, [n.into(), lda.into()], [a, w])?;
    let problem = problem.against(&call, itype, b, ldb.into())?;
    found.write(problem.select(call, range, [vl.0[0], vu.0[0]], [il.into(), iu.into()])?)
}

#[rustfmt::skip]
#[entry(cusolverDnXsygvdx)]
unsafe fn sygvdx_64(
    handle: Handle, _: Address, itype: cusolverEigType_t, jobz: cusolverEigMode_t,
    range: cusolverEigRange_t, uplo: cublasFillMode_t, n: i64, of_a: Element, a: Address, lda: i64,
    of_b: Element, b: Address, ldb: i64, vl: Address, vu: Address, il: i64, iu: i64,
    found: Out<i64>, of_w: Element, w: Address, compute: Element, _work: Address, _: usize,
    _host_work: Address, _: usize, info: Array,
) -> Result {
    let names = "params itype jobz range uplo n dataTypeA A lda dataTypeB B ldb vl vu il iu";
    let call = handle.call(names, info)?;
    call.require("computeType", compute == of_a)?;
    let [a, b, w] = typed([(of_a, a), (of_b, b), (of_w, w)], [same, same, Element::real])?;
    // SAFETY: the program vouches for the bounds.
    let bounds = unsafe { bounds(range, w.element, [vl, vu]) }?;
    let problem = Problem::new(&call, jobz, uplo, [n, lda], [a, w])?.against(&call, itype, b, ldb)?;
    found.write(problem.select(call, range, bounds, [il, iu])?.into())
}
