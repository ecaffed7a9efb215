//! The solvers that may factor in a lower precision, and then refine the solution.
//!
//! Ours work in the full precision, and so need no iteration.

use std::sync::Arc;

use parking_lot::Mutex;
use zluda_math::{Live, Object, Operation, OutPointer, ensure, object};

use crate::call::status;
use crate::prelude::*;

/// `A X = B`, exactly or by least squares. A and B are left as they are.
#[derive(Clone, Copy)]
struct System {
    a: Dense,
    b: Dense,
    x: Dense,
}

impl System {
    fn new(
        call: &Call,
        [m, n, nrhs]: [i32; 3],
        [a, b, x]: [Array; 3],
        [lda, ldb, ldx]: [i32; 3],
    ) -> Result<Self> {
        let (n, nrhs) = (call.size("n", n)?, call.size("nrhs", nrhs)?);
        call.require("n", n <= call.size("m", m)?)?;
        let a = call.general([m, n], a, lda)?;
        Ok(Self {
            a,
            b: call.right_sides(&a, nrhs, b, ldb)?,
            x: call.matrix("ldx", x, [n, nrhs], ldx)?,
        })
    }

    #[rustfmt::skip]
    fn by_lu(&self, session: &Session, pivots: Dense, info: Dense) -> Result {
        let (lu, x) = (self.a.copied(session, self.a.element())?, self.x);
        x.fill_from(session, self.b)?;
        // SAFETY: the arrays have been located.
        unsafe {
            rocsolver!(session[lu.element()].rocsolver_zgesv(
                x.rows, x.columns, lu.pointer(), lu.leading, pivots.pointer(), x.pointer(),
                x.leading, info.pointer()
            ))
        }
    }

    #[rustfmt::skip]
    fn by_qr(&self, session: &Session, info: Dense) -> Result {
        let element = self.a.element();
        let (a, b) = (self.a.copied(session, element)?, self.b.copied(session, element)?);
        // SAFETY: the copies have these shapes.
        unsafe {
            rocsolver!(session[element].rocsolver_zgels(
                rocblas_operation_none, a.rows, a.columns, b.columns, a.pointer(), a.leading,
                b.pointer(), b.leading, info.pointer()
            ))
        }?;
        self.x.fill_from(session, b)
    }

    /// The largest element of `B - A X`.
    fn residual(&self, session: &Session) -> Result<f64> {
        let product = self.a.times(session, Operation::None, self.x)?.download(session)?;
        let pairs = product.into_iter().zip(self.b.download(session)?);
        Ok(pairs
            .map(|(x, y)| (x[0] - y[0]).hypot(x[1] - y[1]))
            .max_by(f64::total_cmp)
            .unwrap_or(0.0))
    }
}

#[rustfmt::skip]
#[entry(
    cusolverDnSSgesv, cusolverDnSHgesv, cusolverDnSBgesv, cusolverDnSXgesv, cusolverDnDDgesv,
    cusolverDnDSgesv, cusolverDnDHgesv, cusolverDnDBgesv, cusolverDnDXgesv, cusolverDnCCgesv,
    cusolverDnCKgesv, cusolverDnCEgesv, cusolverDnCYgesv, cusolverDnZZgesv, cusolverDnZCgesv,
    cusolverDnZKgesv, cusolverDnZEgesv, cusolverDnZYgesv
)]
fn gesv(
    handle: Handle, n: i32, nrhs: i32, a: Array, lda: i32, pivots: Array, b: Array, ldb: i32,
    x: Array, ldx: i32, _work: Address, _: usize, iterations: Out<i32>, info: Array,
) -> Result {
    let call = handle.call("n nrhs A lda ipiv B ldb X ldx", info)?;
    let system = System::new(&call, [n, n, nrhs], [a, b, x], [lda, ldb, ldx])?;
    let pivots = call.vector(pivots, n)?;
    iterations.set(0);
    call.submit(move |session, info| system.by_lu(session, pivots, info))
}

#[rustfmt::skip]
#[entry(
    cusolverDnSSgels, cusolverDnSHgels, cusolverDnSBgels, cusolverDnSXgels, cusolverDnDDgels,
    cusolverDnDSgels, cusolverDnDHgels, cusolverDnDBgels, cusolverDnDXgels, cusolverDnCCgels,
    cusolverDnCKgels, cusolverDnCEgels, cusolverDnCYgels, cusolverDnZZgels, cusolverDnZCgels,
    cusolverDnZKgels, cusolverDnZEgels, cusolverDnZYgels
)]
fn gels(
    handle: Handle, m: i32, n: i32, nrhs: i32, a: Array, lda: i32, b: Array, ldb: i32, x: Array,
    ldx: i32, _work: Address, _: usize, iterations: Out<i32>, info: Array,
) -> Result {
    let call = handle.call("m n nrhs A lda B ldb X ldx", info)?;
    let system = System::new(&call, [m, n, nrhs], [a, b, x], [lda, ldb, ldx])?;
    iterations.set(0);
    call.submit(move |session, info| system.by_qr(session, info))
}

/// The settings of the expert forms, as far as they are checked or read back.
#[derive(Clone)]
pub struct Settings {
    main: Option<cusolverPrecType_t>,
    lowest: Option<cusolverPrecType_t>,
    method: cusolverIRSRefinement_t,
    most_iterations: i32,
}
object!(Settings, RefinementSettings);

/// What an expert form reports.
#[derive(Clone, Default)]
struct Report {
    most_iterations: i32,
    /// If it was asked for: a column of iterations so far and one of residuals, in the real type.
    history: Option<Vec<u64>>,
}
object!(Report, RefinementReport);

impl Settings {
    pub fn find(raw: cusolverDnIRSParams_t) -> Result<Arc<Mutex<Self>>> {
        Live::find(raw).map(|it| it.0).or(Err(status(CUSOLVER_STATUS_IRS_PARAMS_NOT_INITIALIZED)))
    }

    /// The type of the arrays, if the settings fit each other.
    fn element(&self) -> Result<Element> {
        const REAL: [cusolverPrecType_t; 5] =
            [CUSOLVER_R_64F, CUSOLVER_R_32F, CUSOLVER_R_16F, CUSOLVER_R_16BF, CUSOLVER_R_TF32];
        const COMPLEX: [cusolverPrecType_t; 5] =
            [CUSOLVER_C_64F, CUSOLVER_C_32F, CUSOLVER_C_16F, CUSOLVER_C_16BF, CUSOLVER_C_TF32];
        let choices = [
            (Element::F64, &REAL[..]),
            (Element::F32, &REAL[1..]),
            (Element::ComplexF64, &COMPLEX[..]),
            (Element::ComplexF32, &COMPLEX[1..]),
        ];
        let (element, _) = choices
            .into_iter()
            .find(|(_, all)| {
                self.main == Some(all[0]) && self.lowest.is_some_and(|it| all.contains(&it))
            })
            .ok_or(status(CUSOLVER_STATUS_IRS_PARAMS_INVALID_PREC))?;
        let methods = CUSOLVER_IRS_REFINE_NONE.0..=CUSOLVER_IRS_REFINE_GMRES_NOPCOND.0;
        ensure(
            methods.contains(&self.method.0),
            status(CUSOLVER_STATUS_IRS_PARAMS_INVALID_REFINE),
        )?;
        ensure(self.most_iterations >= 0, status(CUSOLVER_STATUS_IRS_PARAMS_INVALID_MAXITER))?;
        Ok(element)
    }
}

impl Report {
    fn find(raw: cusolverDnIRSInfos_t) -> Result<Arc<Mutex<Self>>> {
        Live::find(raw).map(|it| it.0).or(Err(status(CUSOLVER_STATUS_IRS_INFOS_NOT_INITIALIZED)))
    }
}

#[entry(cusolverDnIRSParamsCreate)]
fn create_settings(out: OutPointer) -> Result {
    let method = CUSOLVER_IRS_REFINE_NOT_SET;
    Settings { main: None, lowest: None, method, most_iterations: 50 }.register(out)
}

#[entry(cusolverDnIRSParamsDestroy)]
fn destroy_settings(raw: cusolverDnIRSParams_t) -> Result {
    Settings::find(raw).and_then(|_| Settings::destroy(Address(raw as u64)))
}

#[entry(cusolverDnIRSParamsSetSolverMainPrecision)]
fn set_main_precision(raw: cusolverDnIRSParams_t, precision: cusolverPrecType_t) -> Result {
    Settings::find(raw).map(|it| it.lock().main = Some(precision))
}

#[entry(cusolverDnIRSParamsSetSolverLowestPrecision)]
fn set_lowest_precision(raw: cusolverDnIRSParams_t, precision: cusolverPrecType_t) -> Result {
    Settings::find(raw).map(|it| it.lock().lowest = Some(precision))
}

#[entry(cusolverDnIRSParamsSetSolverPrecisions)]
fn set_precisions(
    raw: cusolverDnIRSParams_t,
    main: cusolverPrecType_t,
    lowest: cusolverPrecType_t,
) -> Result {
    set_main_precision(raw, main).and_then(|()| set_lowest_precision(raw, lowest))
}

#[entry(hint, cusolverDnIRSParamsSetRefinementSolver)]
fn set_method(raw: cusolverDnIRSParams_t, method: cusolverIRSRefinement_t) -> Result {
    Settings::find(raw).map(|it| it.lock().method = method)
}

#[entry(cusolverDnIRSParamsSetMaxIters)]
fn set_most_iterations(raw: cusolverDnIRSParams_t, most: i32) -> Result {
    Settings::find(raw).map(|it| it.lock().most_iterations = most)
}

#[entry(cusolverDnIRSParamsGetMaxIters)]
fn most_iterations(raw: cusolverDnIRSParams_t, out: Out<i32>) -> Result {
    out.write(Settings::find(raw)?.lock().most_iterations)
}

#[entry(hint, cusolverDnIRSParamsSetMaxItersInner)]
fn set_most_inner_iterations(raw: cusolverDnIRSParams_t, _: i32) -> Result {
    Settings::find(raw).map(drop)
}

#[entry(hint, cusolverDnIRSParamsSetTol, cusolverDnIRSParamsSetTolInner)]
fn set_tolerance(raw: cusolverDnIRSParams_t, _: f64) -> Result {
    Settings::find(raw).map(drop)
}

#[entry(hint, cusolverDnIRSParamsEnableFallback, cusolverDnIRSParamsDisableFallback)]
fn set_fallback(raw: cusolverDnIRSParams_t) -> Result {
    Settings::find(raw).map(drop)
}

#[entry(cusolverDnIRSInfosCreate)]
fn create_report(out: OutPointer) -> Result {
    Report::default().register(out)
}

#[entry(cusolverDnIRSInfosDestroy)]
fn destroy_report(raw: cusolverDnIRSInfos_t) -> Result {
    Report::find(raw).and_then(|_| Report::destroy(Address(raw as u64)))
}

#[entry(cusolverDnIRSInfosGetNiters, cusolverDnIRSInfosGetOuterNiters)]
fn iterations(raw: cusolverDnIRSInfos_t, out: Out<i32>) -> Result {
    Report::find(raw).and_then(|_| out.write(0))
}

#[entry(cusolverDnIRSInfosGetMaxIters)]
fn allowed_iterations(raw: cusolverDnIRSInfos_t, out: Out<i32>) -> Result {
    out.write(Report::find(raw)?.lock().most_iterations)
}

#[entry(cusolverDnIRSInfosRequestResidual)]
fn request_history(raw: cusolverDnIRSInfos_t) -> Result {
    Report::find(raw).map(|it| _ = it.lock().history.get_or_insert_default())
}

#[entry(cusolverDnIRSInfosGetResidualHistory)]
fn history(raw: cusolverDnIRSInfos_t, out: OutPointer) -> Result {
    let report = Report::find(raw)?;
    let start = report.lock().history.as_ref().filter(|it| !it.is_empty()).map(|it| it.as_ptr());
    out.write(Address(start.ok_or(Error::InvalidValue)? as u64))
}

/// What `IRSXgesv` and `IRSXgels` share.
fn expert(
    call: Call,
    (settings, report): (cusolverDnIRSParams_t, cusolverDnIRSInfos_t),
    sizes: [i32; 3],
    addresses: [Address; 3],
    leading: [i32; 3],
    solve: fn(&System, &Session, Dense) -> Result,
) -> Result {
    let (settings, report) = (Settings::find(settings)?.lock().clone(), Report::find(report)?);
    let element = settings.element()?;
    let [a, b, x] = addresses.map(|address| Array::new(element, address));
    let (system, mut report) = (System::new(&call, sizes, [a?, b?, x?], leading)?, report.lock());
    report.most_iterations = settings.most_iterations;
    let Some(history) = &mut report.history else {
        return call.submit(move |session, info| solve(&system, session, info));
    };
    let residual = call.run_now(|session, info| {
        solve(&system, session, info).and_then(|()| system.residual(session))
    })?;
    let (rows, real) = (settings.most_iterations as usize + 1, element.real());
    *history = vec![0; 2 * rows];
    let offset = rows * real.bytes();
    history[offset / 8] = real.encode([residual, 0.0])[0] << (offset % 8 * 8);
    Ok(())
}

#[rustfmt::skip]
#[entry(cusolverDnIRSXgesv)]
fn expert_gesv(
    handle: Handle, settings: cusolverDnIRSParams_t, report: cusolverDnIRSInfos_t, n: i32,
    nrhs: i32, a: Address, lda: i32, b: Address, ldb: i32, x: Address, ldx: i32, _work: Address,
    _: usize, iterations: Out<i32>, info: Array,
) -> Result {
    let call = handle.call("params infos n nrhs A lda B ldb X ldx", info)?;
    let solve = |it: &System, session: &Session, info| {
        it.by_lu(session, Dense::temporary(session, Element::I32, [it.a.rows, 1], 1)?, info)
    };
    expert(call, (settings, report), [n, n, nrhs], [a, b, x], [lda, ldb, ldx], solve)?;
    iterations.write(0)
}

#[rustfmt::skip]
#[entry(cusolverDnIRSXgels)]
fn expert_gels(
    handle: Handle, settings: cusolverDnIRSParams_t, report: cusolverDnIRSInfos_t, m: i32, n: i32,
    nrhs: i32, a: Address, lda: i32, b: Address, ldb: i32, x: Address, ldx: i32, _work: Address,
    _: usize, iterations: Out<i32>, info: Array,
) -> Result {
    let call = handle.call("params infos m n nrhs A lda B ldb X ldx", info)?;
    expert(call, (settings, report), [m, n, nrhs], [a, b, x], [lda, ldb, ldx], System::by_qr)?;
    iterations.write(0)
}
