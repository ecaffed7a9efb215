pub use std::ffi::c_void;

pub use crate::dnn::prelude::*;

pub const FLOAT: cudnnDataType_t = CUDNN_DATA_FLOAT;
pub const HALF: cudnnDataType_t = CUDNN_DATA_HALF;
pub const DOUBLE: cudnnDataType_t = CUDNN_DATA_DOUBLE;
pub const KEEPS_NAN: cudnnNanPropagation_t = CUDNN_PROPAGATE_NAN;
pub const DROPS_NAN: cudnnNanPropagation_t = CUDNN_NOT_PROPAGATE_NAN;
pub const BAD: cudnnStatus_t = CUDNN_STATUS_BAD_PARAM;
pub use Order::{ChannelsFirst, ChannelsLast, Padded};

/// How far a gradient from differences may be from the true one.
const DIFFERENCE_ERROR: f64 = 1e-6;

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub h: cudnnHandle_t,
    pub kind: cudnnDataType_t,
    pub order: Order,
    /// Alpha and beta.
    pub factors: [f64; 2],
}

/// A tensor that a call blends its result into.
pub struct Blended {
    stored: Stored,
    old: Values,
    factors: [f64; 2],
}

impl std::ops::Deref for Blended {
    type Target = Stored;
    fn deref(&self) -> &Stored {
        &self.stored
    }
}

impl Blended {
    #[track_caller]
    pub fn expect(&self, result: &Values) {
        self.expect_within(result, tolerance(self.kind));
    }

    /// A gradient may rest on a result that was rounded.
    #[track_caller]
    pub fn expect_gradient(&self, gradient: &Values) {
        self.expect_within(gradient, (4.0 * tolerance(self.kind)).max(DIFFERENCE_ERROR));
    }

    #[track_caller]
    pub fn expect_within(&self, result: &Values, tolerance: f64) {
        let [alpha, beta] = self.factors;
        let blended =
            |at: &[usize]| alpha * result[at] + if beta == 0.0 { 0.0 } else { beta * self.old[at] };
        self.stored.expect_within(&Values::new(&result.lengths, blended), tolerance);
    }
}

impl Case {
    pub fn new(h: cudnnHandle_t, kind: cudnnDataType_t, order: Order) -> Self {
        Self { h, kind, order, factors: [1.0, 0.0] }
    }

    pub fn blending(self) -> Self {
        Self { factors: [-0.5, 2.0], ..self }
    }

    /// Every type and layout, with and without blending.
    pub fn all(h: cudnnHandle_t) -> impl Iterator<Item = Self> {
        let of_kind = move |kind| {
            [ChannelsFirst, ChannelsLast, Padded].map(|order| Self::new(h, kind, order))
        };
        FLOATS.into_iter().flat_map(of_kind).flat_map(|case| [case, case.blending()])
    }

    /// For statistics and the like.
    pub fn in_full_precision(self) -> Self {
        Self {
            kind: if self.kind == DOUBLE { DOUBLE } else { FLOAT },
            order: ChannelsFirst,
            ..self
        }
    }

    pub fn scalars(self) -> [*const c_void; 2] {
        self.factors.map(|it| factor(self.kind, it))
    }

    pub fn store(self, values: &Values) -> Stored {
        Stored::new(self.kind, self.order, values)
    }

    pub fn random(self, lengths: &[usize]) -> (Values, Stored) {
        let values = Values::random(lengths);
        (values.clone(), self.store(&values))
    }

    /// It starts as NaN if beta is 0.
    pub fn result(self, lengths: &[usize]) -> Blended {
        let old =
            map(&Values::random(lengths), |it| if self.factors[1] == 0.0 { f64::NAN } else { it });
        Blended { stored: self.store(&old), old, factors: self.factors }
    }

    /// A row of given values, as channels.
    pub fn row(self, values: &[f64]) -> Stored {
        self.store(&shaped(&[1, values.len(), 1, 1], values))
    }
}

/// With the same random values in every run.
pub fn with_layers(body: impl FnOnce(cudnnHandle_t)) {
    with_handle(|h| {
        fastrand::seed(1);
        body(h)
    });
}

/// Whether the call ran. NVIDIA's library refuses some types and layouts that ours takes.
#[track_caller]
pub fn ran(status: cudnnStatus_t) -> bool {
    let is_refused = zluda_devkit::nvidia::is_under_test()
        && status.0 / 1000 * 1000 == CUDNN_STATUS_NOT_SUPPORTED.0;
    if !is_refused {
        done(status);
    }
    !is_refused
}

/// Memory of the size that `ask` gives.
#[track_caller]
pub fn space(ask: impl FnOnce(*mut usize) -> cudnnStatus_t) -> (*mut c_void, usize) {
    let size = made(ask);
    (if size == 0 { null_mut() } else { allocate(size) as _ }, size)
}

pub fn shaped(lengths: &[usize], values: &[f64]) -> Values {
    assert_eq!(lengths.iter().product::<usize>(), values.len());
    Values { lengths: lengths.into(), values: values.into() }
}

pub fn map(values: &Values, change: impl Fn(f64) -> f64) -> Values {
    Values {
        lengths: values.lengths.clone(),
        values: values.values.iter().copied().map(change).collect(),
    }
}

pub fn dot(a: &Values, b: &Values) -> f64 {
    a.values.iter().zip(&b.values).map(|(a, b)| a * b).sum()
}

/// The elements of `x` that each element of a smaller tensor stands for, in order.
pub fn groups(x: &Values, lengths: &[usize]) -> Vec<Vec<f64>> {
    let mut number = -1.0;
    let numbers = Values::new(lengths, |_| {
        number += 1.0;
        number
    });
    let mut groups = vec![Vec::new(); numbers.values.len()];
    indices(&x.lengths).iter().for_each(|at| groups[numbers[at] as usize].push(x[at]));
    groups
}

pub fn reduced(x: &Values, lengths: &[usize], reduce: impl Fn(&[f64]) -> f64) -> Values {
    shaped(lengths, &Vec::from_iter(groups(x, lengths).iter().map(|it| reduce(it))))
}

/// Of a loss, by central differences.
pub fn gradient(x: &Values, loss: impl Fn(&Values) -> f64) -> Values {
    const STEP: f64 = 1.0 / 65536.0;
    let mut moved = x.clone();
    Values::new(&x.lengths, |at| {
        let [above, below, _] = [STEP, -STEP, 0.0].map(|step| {
            moved[at] = x[at] + step;
            if step == 0.0 { 0.0 } else { loss(&moved) }
        });
        (above - below) / (2.0 * STEP)
    })
}

pub fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// Captures the calls, and gives what launches their graph and waits for it.
pub unsafe fn captured(h: cudnnHandle_t, calls: impl FnOnce()) -> impl Fn() {
    let stream = stream();
    unsafe {
        done(cudnnSetStream(h, stream));
        cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED).ok();
        calls();
        let graph = get(|out| cuStreamEndCapture(stream, out));
        let executable = get(|out| cuGraphInstantiateWithFlags(out, graph, 0));
        done(cudnnSetStream(h, null_mut()));
        move || {
            cuGraphLaunch(executable, stream).ok();
            cuStreamSynchronize(stream).ok();
        }
    }
}
