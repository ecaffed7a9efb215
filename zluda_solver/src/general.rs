//! Eigenvalues of general matrices. rocSOLVER has no such routine, so the CPU finds them.

use std::convert::identity as same;

use crate::host::eigensystem::Eigensystem;
use crate::host::{Complex64, Field, Square};
use crate::prelude::*;

fn solve<T: Field>(session: &Session, [a, w, info]: [Dense; 3], vr: Option<Dense>) -> Result {
    let values = a.download(session)?.into_iter().map(T::from_parts).collect();
    let found = Eigensystem::new(Square { order: a.rows as usize, values }, vr.is_some());
    let values = found.values.iter();
    match w.element().is_complex() {
        true => w.upload(session, values.copied()),
        false => w.upload(session, values.clone().map(|it| it.re).chain(values.map(|it| it.im))),
    }?;
    if let Some((vr, vectors)) = vr.zip(found.vectors) {
        vr.upload(session, vectors.values)?;
    }
    info.count_from(session, found.unconverged as i64, 0)
}

/// A real W holds the real parts, and then the imaginary ones.
#[rustfmt::skip]
#[entry(cusolverDnXgeev)]
fn geev(
    handle: Handle, _: Address, jobvl: cusolverEigMode_t, jobvr: cusolverEigMode_t, n: i64,
    of_a: Element, a: Address, lda: i64, of_w: Element, w: Address, _of_vl: cudaDataType,
    _vl: Address, _ldvl: i64, of_vr: Element, vr: Address, ldvr: i64, compute: Element,
    _work: Address, _: usize, _host_work: Address, _: usize, info: Array,
) -> Result {
    let names = "params jobvl jobvr n dataTypeA A lda dataTypeW W dataTypeVL VL ldvl dataTypeVR \
        VR ldvr computeType";
    let call = handle.call(names, info)?;
    call.require("jobvl", jobvl == CUSOLVER_EIG_MODE_NOVECTOR)?;
    call.require("jobvr", jobvr.is_declared())?;
    call.require("computeType", compute == of_a)?;
    call.require("dataTypeW", of_w == of_a || of_w.real() == of_a)?;
    let wants_vectors = jobvr == CUSOLVER_EIG_MODE_VECTOR;
    let [a, vr] = typed([(of_a, a), (of_vr, if wants_vectors { vr } else { Address(0) })], [same; 2])?;
    let a = call.square(n, a, lda)?;
    let parts = if of_w.is_complex() { 1 } else { 2 };
    let w = call.matrix("", Array::new(of_w, w)?, [a.rows, parts], a.rows.max(1))?;
    let vr = wants_vectors.then(|| call.matrix("ldvr", vr, [a.rows; 2], ldvr)).transpose()?;
    call.run_now(|session, info| match of_a.is_complex() {
        true => solve::<Complex64>(session, [a, w, info], vr),
        false => solve::<f64>(session, [a, w, info], vr),
    })
}
