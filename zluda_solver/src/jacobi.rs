//! The routines that find eigenvalues by Jacobi's method in cuSOLVER.
//!
//! Ours divide and conquer, as the others do. rocSOLVER's Jacobi kernel reports success when it has
//! not converged, and its waves race for shared memory.

use std::sync::Arc;

use zluda_math::kernel::{Fixed, Grid, each_row, when};
use zluda_math::{DeviceMemory, Live, Object, OutPointer, ensure, object};

use crate::eigenvalues::Problem;
use crate::prelude::*;

/// What tunes Jacobi's method has no use here, so this only remembers the last routine.
#[derive(Clone)]
pub struct Settings(pub History);
object!(Settings, JacobiSettings);

type Measure = dyn Fn(&Session) -> Result<f64> + Send + Sync;

#[derive(Clone)]
pub enum History {
    Unused,
    Batch,
    /// Few programs ask for the residual, so it is measured only then, from copies of the input.
    Single(Arc<Measure>),
}

impl History {
    pub fn single(measure: impl Fn(&Session) -> Result<f64> + Send + Sync + 'static) -> Self {
        Self::Single(Arc::new(measure))
    }
}

/// A copy of a matrix that outlasts the call.
#[derive(Clone)]
pub struct Kept {
    matrix: Dense,
    _memory: Arc<DeviceMemory>,
}

impl Kept {
    pub fn new(call: &Call, from: Dense) -> Result<Self> {
        let (leading, stride) = (from.rows.max(1), from.shape().iter().product());
        let bytes = stride as usize * from.element().bytes();
        let memory = DeviceMemory::new(call.context(), bytes.max(1))?;
        let values = Array { address: Address(memory.address()), ..from.values };
        let kept =
            Self { matrix: Dense { values, leading, stride, ..from }, _memory: memory.into() };
        let shared = kept.clone();
        call.submit_first(move |session| shared.matrix().fill_from(session, from)).map(|()| kept)
    }

    /// A closure that calls this captures the memory too.
    pub fn matrix(&self) -> Dense {
        self.matrix
    }
}

#[entry(cusolverDnCreateSyevjInfo, cusolverDnCreateGesvdjInfo)]
fn create(out: OutPointer) -> Result {
    Settings(History::Unused).register(out)
}

#[entry(cusolverDnXsyevjGetResidual, cusolverDnXgesvdjGetResidual)]
fn residual(handle: Handle, Settings(history): Settings, out: Out<f64>) -> Result {
    out.write(match history {
        History::Unused => 0.0,
        History::Batch => return Err(Error::NotSupported),
        History::Single(measure) => handle.sessions.run_now(handle.stream, |it| measure(it))?,
    })
}

/// Our methods make no sweeps.
#[entry(cusolverDnXsyevjGetSweeps, cusolverDnXgesvdjGetSweeps)]
fn sweeps(_: Handle, Settings(history): Settings, out: Out<i32>) -> Result {
    ensure(!matches!(history, History::Batch), Error::NotSupported).and_then(|()| out.write(0))
}

#[entry(cusolverDnDestroySyevjInfo, cusolverDnDestroyGesvdjInfo)]
fn destroy(settings: Address) -> Result {
    Settings::destroy(settings)
}

#[entry(hint, cusolverDnXsyevjSetTolerance, cusolverDnXgesvdjSetTolerance)]
fn set_tolerance(_: Settings, _tolerance: f64) -> Result {
    Ok(())
}

#[entry(
    hint,
    cusolverDnXsyevjSetMaxSweeps,
    cusolverDnXsyevjSetSortEig,
    cusolverDnXgesvdjSetMaxSweeps,
    cusolverDnXgesvdjSetSortEig
)]
fn set_limit_or_order(_: Settings, _: i32) -> Result {
    Ok(())
}

/// cuSOLVER's Jacobi routines report `order + 1` if they have not converged, and the order of a
/// minor of B that is not definite as it is. rocSOLVER's add `order` to that instead.
pub fn translate_info(session: &Session, info: Dense, order: i32, is_generalised: bool) -> Result {
    let parameters = (info.values, [info.rows, order].map(i64::from), Fixed(is_generalised));
    // SAFETY: the kernel stays within the vector.
    unsafe {
        session.launch(
            "jacobi_info",
            Grid::covering(info.shape(), 1),
            parameters,
            |(info, [count, order], is_generalised)| {
                each_row((0, count), |at| {
                    let value = info.get(at, 0).real.to(order.ty);
                    when(value.is_above(0), || info.set(at, 0, order + 1));
                    if is_generalised {
                        when(value.is_above(order), || info.set(at, 0, value - order));
                    }
                });
            },
        )
    }
}

fn submit(call: Call, problem: Problem) -> Result {
    call.submit(move |session, info| {
        problem.solve(session, info)?;
        translate_info(session, info, problem.a.rows, problem.pencil.is_some())
    })
}

fn submit_single(call: Call, problem: Problem, Live(settings): Live<Settings>) -> Result {
    let a = Kept::new(&call, problem.a)?;
    let b = problem.pencil.map(|(form, b)| Kept::new(&call, b).map(|b| (form, b))).transpose()?;
    submit(call, problem)?;
    settings.lock().0 = History::single(move |session| {
        let mut problem = problem;
        (problem.a, problem.pencil) = (a.matrix(), b.as_ref().map(|(form, b)| (*form, b.matrix())));
        problem.residual(session)
    });
    Ok(())
}

#[rustfmt::skip]
#[entry(cusolverDnSsyevj, cusolverDnDsyevj, cusolverDnCheevj, cusolverDnZheevj)]
fn syevj(
    handle: Handle, jobz: cusolverEigMode_t, uplo: cublasFillMode_t, n: i32, a: Array, lda: i32,
    w: Array, _work: Address, _: i32, info: Array, settings: Live<Settings>,
) -> Result {
    let call = handle.call("jobz uplo n A lda", info)?;
    let problem = Problem::new(&call, jobz, uplo, [n.into(), lda.into()], [a, w])?;
    submit_single(call, problem, settings)
}

#[rustfmt::skip]
#[entry(
    cusolverDnSsyevjBatched, cusolverDnDsyevjBatched, cusolverDnCheevjBatched,
    cusolverDnZheevjBatched
)]
fn syevj_batched(
    handle: Handle, jobz: cusolverEigMode_t, uplo: cublasFillMode_t, n: i32, a: Array, lda: i32,
    w: Array, _work: Address, _: i32, info: Array, Live(settings): Live<Settings>, count: i32,
) -> Result {
    let call = handle.call_on_batch("jobz uplo n A lda", info, count)?;
    let problem = Problem::new(&call, jobz, uplo, [n.into(), lda.into()], [a, w])?;
    settings.lock().0 = History::Batch;
    submit(call, problem)
}

#[rustfmt::skip]
#[entry(cusolverDnSsygvj, cusolverDnDsygvj, cusolverDnChegvj, cusolverDnZhegvj)]
fn sygvj(
    handle: Handle, itype: cusolverEigType_t, jobz: cusolverEigMode_t, uplo: cublasFillMode_t,
    n: i32, a: Array, lda: i32, b: Array, ldb: i32, w: Array, _work: Address, _: i32, info: Array,
    settings: Live<Settings>,
) -> Result {
    let call = handle.call("itype jobz uplo n A lda B ldb", info)?;
    let problem = Problem::new(&call, jobz, uplo, [n.into(), lda.into()], [a, w])?;
    let problem = problem.against(&call, itype, b, ldb.into())?;
    submit_single(call, problem, settings)
}
