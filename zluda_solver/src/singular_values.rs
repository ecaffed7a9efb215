//! Singular value decompositions.
//!
//! All of them use rocSOLVER's QR iteration. Its Jacobi routine squares the matrix, and so loses
//! the small singular values, which cuSOLVER's keeps.

use std::convert::identity as same;
use std::ffi::c_schar;

use zluda_math::{Live, Operation};

use crate::jacobi::{History, Kept, Settings, translate_info};
use crate::prelude::*;

/// The types of A, S, U and V.
const ROLES: [fn(Element) -> Element; 4] = [same, Element::real, same, same];

/// Gives LAPACK's results: U, and the adjoint of V.
fn lapack(
    session: &Session,
    jobs: [rocblas_svect; 2],
    [a, s, u, vh]: [Dense; 4],
    info: Dense,
) -> Result<Dense> {
    let rest = Dense::temporary(session, s.element(), [a.order(), 1], a.count)?;
    // SAFETY: the arrays have been located, with the shapes that these jobs need.
    unsafe {
        rocsolver!(session[a.element()].rocsolver_zgesvd_strided_batched(
            jobs[0],
            jobs[1],
            a.rows,
            a.columns,
            a.pointer(),
            a.leading,
            a.stride,
            s.pointer(),
            s.stride,
            u.pointer(),
            u.leading,
            u.stride,
            vh.pointer(),
            vh.leading,
            vh.stride,
            rest.pointer(),
            rest.stride,
            rocblas_outofplace,
            info.pointer(),
            a.count
        ))
    }
    .map(|()| rest)
}

/// How many vectors a job writes to their own array, of the `all` that there are.
fn vectors_of(job: rocblas_svect, all: i32, a: &Dense) -> i32 {
    [(rocblas_svect_all, all), (rocblas_svect_singular, a.order())]
        .iter()
        .find(|it| it.0 == job)
        .map_or(0, |it| it.1)
}

/// `rest` gets the superdiagonal that has not converged, unless it is null.
fn by_letters(
    call: Call,
    [jobu, jobvt]: [c_schar; 2],
    [m, n, lda, ldu, ldvt]: [i64; 5],
    [a, s, u, vh]: [Array; 4],
    rest: Option<Array>,
) -> Result {
    const JOBS: [(u8, rocblas_svect); 4] = [
        (b'A', rocblas_svect_all),
        (b'S', rocblas_svect_singular),
        (b'O', rocblas_svect_overwrite),
        (b'N', rocblas_svect_none),
    ];
    let job = |name, letter: c_schar| call.choice(name, (letter as u8).to_ascii_uppercase(), &JOBS);
    let jobs = [job("jobu", jobu)?, job("jobvt", jobvt)?];
    call.require("jobvt", jobs != [rocblas_svect_overwrite; 2])?;
    let a = call.general([m, n], a, lda)?;
    let (left, right) = (vectors_of(jobs[0], a.rows, &a), vectors_of(jobs[1], a.columns, &a));
    let u = call.matrix("ldu", u, [if left == 0 { 0 } else { a.rows }, left], ldu)?;
    let (vh, s) = (call.matrix("ldvt", vh, [right, a.columns], ldvt)?, call.vector(s, a.order())?);
    let rest = rest.map(|rest| call.vector(rest, a.order() - 1)).transpose()?;
    call.submit(move |session, info| {
        let unconverged = lapack(session, jobs, [a, s, u, vh], info)?;
        rest.map_or(Ok(()), |rest| rest.fill_from(session, unconverged))
    })
}

#[rustfmt::skip]
#[entry(cusolverDnSgesvd, cusolverDnDgesvd, cusolverDnCgesvd, cusolverDnZgesvd)]
fn gesvd(
    handle: Handle, jobu: c_schar, jobvt: c_schar, m: i32, n: i32, a: Array, lda: i32, s: Array,
    u: Array, ldu: i32, vh: Array, ldvt: i32, _work: Address, _: i32, rest: Array, info: Array,
) -> Result {
    let call = handle.call("jobu jobvt m n A lda S U ldu VT ldvt", info)?;
    let rest = (!rest.address.is_null()).then_some(rest);
    by_letters(call, [jobu, jobvt], [m, n, lda, ldu, ldvt].map(i64::from), [a, s, u, vh], rest)
}

#[rustfmt::skip]
#[entry(cusolverDnXgesvd)]
fn gesvd_64(
    handle: Handle, _: Address, jobu: c_schar, jobvt: c_schar, m: i64, n: i64, of_a: Element,
    a: Address, lda: i64, of_s: Element, s: Address, of_u: Element, u: Address, ldu: i64,
    of_v: Element, v: Address, ldv: i64, compute: Element, _work: Address, _: usize,
    _host_work: Address, _: usize, info: Array,
) -> Result {
    let names = "params jobu jobvt m n dataTypeA A lda dataTypeS S dataTypeU U ldu dataTypeVT VT ldvt";
    let call = handle.call(names, info)?;
    call.require("computeType", compute == of_a)?;
    let arrays = typed([(of_a, a), (of_s, s), (of_u, u), (of_v, v)], ROLES)?;
    by_letters(call, [jobu, jobvt], [m, n, lda, ldu, ldv], arrays, None)
}

/// The leading values and vectors, with V itself. A is left as it is.
#[derive(Clone, Copy)]
struct Decomposition {
    a: Dense,
    s: Dense,
    /// U and V. One that is not wanted has no columns.
    vectors: [Dense; 2],
}

impl Decomposition {
    /// With all the values, and as many vectors or else all of them.
    fn whole(
        call: &Call,
        jobz: cusolverEigMode_t,
        is_economic: bool,
        [m, n, lda, ldu, ldv]: [i64; 5],
        [a, s, u, v]: [Array; 4],
    ) -> Result<Self> {
        let (wants_vectors, a) = (call.wants_vectors(jobz)?, call.general([m, n], a, lda)?);
        let shape = |rows| {
            if wants_vectors { [rows, if is_economic { a.order() } else { rows }] } else { [0; 2] }
        };
        let vectors = [
            call.matrix("ldu", u, shape(a.rows), ldu)?,
            call.matrix("ldv", v, shape(a.columns), ldv)?,
        ];
        Ok(Self { a, s: call.vector(s, a.order())?, vectors })
    }

    fn compute(&self, session: &Session, info: Dense) -> Result {
        let Self { a, s, vectors: [u, v] } = *self;
        let jobs = [u, v].map(|it| match it.columns {
            0 => rocblas_svect_none,
            columns if columns <= a.order() => rocblas_svect_singular,
            _ => rocblas_svect_all,
        });
        let spare = |element, shape| Dense::temporary(session, element, shape, a.count);
        let all_u = spare(a.element(), [a.rows, vectors_of(jobs[0], a.rows, &a)])?;
        let all_vh = spare(a.element(), [vectors_of(jobs[1], a.columns, &a), a.columns])?;
        let all_s = spare(s.element(), [a.order(), 1])?;
        lapack(session, jobs, [a.copied(session, a.element())?, all_s, all_u, all_vh], info)?;
        s.fill_from(session, all_s)?;
        u.fill_from(session, all_u)?;
        v.fill_after(session, all_vh, Operation::ConjugateTranspose)
    }

    fn submit(self, call: Call) -> Result {
        call.submit(move |session, info| {
            self.compute(session, info)?;
            translate_info(session, info, self.a.order(), false)
        })
    }

    /// The leading values and both sets of vectors, in temporaries.
    fn of(session: &Session, a: Dense, rank: i32) -> Result<Self> {
        let spare = |element, shape| Dense::temporary(session, element, shape, a.count);
        let vectors = [spare(a.element(), [a.rows, rank])?, spare(a.element(), [a.columns, rank])?];
        Ok(Self { a, s: spare(a.element().real(), [rank, 1])?, vectors })
    }
}

#[rustfmt::skip]
#[entry(cusolverDnSgesvdj, cusolverDnDgesvdj, cusolverDnCgesvdj, cusolverDnZgesvdj)]
fn gesvdj(
    handle: Handle, jobz: cusolverEigMode_t, econ: i32, m: i32, n: i32, a: Array, lda: i32,
    s: Array, u: Array, ldu: i32, v: Array, ldv: i32, _work: Address, _: i32, info: Array,
    Live(settings): Live<Settings>,
) -> Result {
    let call = handle.call("jobz econ m n A lda S U ldu V ldv", info)?;
    let sizes = [m, n, lda, ldu, ldv].map(i64::from);
    let it = Decomposition::whole(&call, jobz, econ != 0, sizes, [a, s, u, v])?;
    let kept = Kept::new(&call, it.a)?;
    it.submit(call)?;
    settings.lock().0 = History::single(move |session| {
        let again = Decomposition::of(session, kept.matrix(), it.a.order())?;
        again.compute(session, Dense::temporary(session, Element::I32, [1, 1], 1)?)?;
        Ok(again.a.residuals(session, again.vectors, again.s)?[0])
    });
    Ok(())
}

#[rustfmt::skip]
#[entry(
    cusolverDnSgesvdjBatched, cusolverDnDgesvdjBatched, cusolverDnCgesvdjBatched,
    cusolverDnZgesvdjBatched
)]
fn gesvdj_batched(
    handle: Handle, jobz: cusolverEigMode_t, m: i32, n: i32, a: Array, lda: i32, s: Array,
    u: Array, ldu: i32, v: Array, ldv: i32, _work: Address, _: i32, info: Array,
    Live(settings): Live<Settings>, count: i32,
) -> Result {
    let call = handle.call_on_batch("jobz m n A lda S U ldu V ldv", info, count)?;
    let sizes = [m, n, lda, ldu, ldv].map(i64::from);
    settings.lock().0 = History::Batch;
    Decomposition::whole(&call, jobz, false, sizes, [a, s, u, v])?.submit(call)
}

/// The polar method may perturb A, and reports by how much. Ours does not.
#[rustfmt::skip]
#[entry(cusolverDnXgesvdp)]
fn gesvdp(
    handle: Handle, _: Address, jobz: cusolverEigMode_t, econ: i32, m: i64, n: i64, of_a: Element,
    a: Address, lda: i64, of_s: Element, s: Address, of_u: Element, u: Address, ldu: i64,
    of_v: Element, v: Address, ldv: i64, compute: Element, _work: Address, _: usize,
    _host_work: Address, _: usize, info: Array, perturbation: Option<Out<f64>>,
) -> Result {
    let names = "params jobz econ m n dataTypeA A lda dataTypeS S dataTypeU U ldu dataTypeV V ldv";
    let call = handle.call(names, info)?;
    call.require("computeType", compute == of_a)?;
    let arrays = typed([(of_a, a), (of_s, s), (of_u, u), (of_v, v)], ROLES)?;
    perturbation.inspect(|out| out.set(0.0));
    Decomposition::whole(&call, jobz, econ != 0, [m, n, lda, ldu, ldv], arrays)?.submit(call)
}

/// The randomised method approximates the leading `k` values. Ours are exact.
#[rustfmt::skip]
#[entry(cusolverDnXgesvdr)]
fn gesvdr(
    handle: Handle, _: Address, jobu: c_schar, jobv: c_schar, m: i64, n: i64, k: i64,
    _oversampling: i64, _iterations: i64, of_a: Element, a: Address, lda: i64, of_s: Element,
    s: Address, of_u: Element, u: Address, ldu: i64, of_v: Element, v: Address, ldv: i64,
    compute: Element, _work: Address, _: usize, _host_work: Address, _: usize, info: Array,
) -> Result {
    let names = "params jobu jobv m n k p niters dataTypeA A lda dataTypeS S dataTypeU U ldu \
        dataTypeV V ldv";
    let call = handle.call(names, info)?;
    call.require("computeType", compute == of_a)?;
    let [a, s, u, v] = typed([(of_a, a), (of_s, s), (of_u, u), (of_v, v)], ROLES)?;
    let (a, k) = (call.general([m, n], a, lda)?, call.size("k", k)?);
    call.require("k", k <= a.order())?;
    let shape = |name, job, rows| call.choice(name, job as u8, &[(b'S', [rows, k]), (b'N', [0; 2])]);
    let u = call.matrix("ldu", u, shape("jobu", jobu, a.rows)?, ldu)?;
    let v = call.matrix("ldv", v, shape("jobv", jobv, a.columns)?, ldv)?;
    Decomposition { a, s: call.vector(s, k)?, vectors: [u, v] }.submit(call)
}

#[rustfmt::skip]
#[entry(
    cusolverDnSgesvdaStridedBatched, cusolverDnDgesvdaStridedBatched,
    cusolverDnCgesvdaStridedBatched, cusolverDnZgesvdaStridedBatched
)]
unsafe fn gesvda(
    handle: Handle, jobz: cusolverEigMode_t, rank: i32, m: i32, n: i32, a: Array, lda: i32,
    a_stride: i64, s: Array, s_stride: i64, u: Array, ldu: i32, u_stride: i64, v: Array, ldv: i32,
    v_stride: i64, _work: Address, _: i32, info: Array, residuals: *mut f64, count: i32,
) -> Result {
    let names = "jobz rank m n A lda strideA S strideS U ldu strideU V ldv strideV";
    let call = handle.call_on_batch(names, info, count)?;
    let (wants_vectors, m, n) = (call.wants_vectors(jobz)?, call.size("m", m)?, call.size("n", n)?);
    call.require("rank", (1..=m.min(n)).contains(&rank))?;
    let shape = |rows| if wants_vectors { [rows, rank] } else { [0; 2] };
    let mut it = Decomposition {
        a: call.strided("lda", a, [m, n], lda.into(), a_stride)?,
        s: call.strided("strideS", s, [rank, 1], rank.into(), s_stride)?,
        vectors: [
            call.strided("ldu", u, shape(m), ldu.into(), u_stride)?,
            call.strided("ldv", v, shape(n), ldv.into(), v_stride)?,
        ],
    };
    if residuals.is_null() {
        return it.submit(call);
    }
    let norms = call.run_now(|session, info| {
        if !wants_vectors {
            it.vectors = Decomposition::of(session, it.a, rank)?.vectors;
        }
        it.compute(session, info)?;
        translate_info(session, info, m.min(n), false)?;
        it.a.residuals(session, it.vectors, it.s)
    })?;
    // SAFETY: the program vouches for a place for each member.
    unsafe { residuals.copy_from(norms.as_ptr(), norms.len()) };
    Ok(())
}
