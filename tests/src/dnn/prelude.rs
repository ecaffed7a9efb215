use std::ffi::*;
use std::time::Duration;

pub use cuda_math_sys::cudnn::*;
use zluda_devkit::rocm::Rocm;
use zluda_devkit::rocm_algebra::Algebra;

use crate::algebra::{Buffer, Number};
pub use crate::driver::prelude::*;

macro_rules! declare {
    ($($table:tt)*) => {
        crate::driver::math_library!(c"libcudnn.so.9" cudnnStatus_t $($table)*);
    };
}
cuda_math_sys::cudnn_functions!(declare);

pub const FLOATS: [cudnnDataType_t; 4] =
    [CUDNN_DATA_FLOAT, CUDNN_DATA_HALF, CUDNN_DATA_BFLOAT16, CUDNN_DATA_DOUBLE];
/// What lies in the gaps of a tensor, and must stay there.
const GAP: f64 = 77.0;

#[track_caller]
pub fn done(status: cudnnStatus_t) {
    assert_eq!(status, CUDNN_STATUS_SUCCESS);
}

/// The status is this one, or one of its refinements.
#[track_caller]
pub fn fails(status: cudnnStatus_t, category: cudnnStatus_t) {
    assert_eq!(status.0 / 1000 * 1000, category.0, "the status is {}", status.0);
}

/// What `call` writes through its pointer.
#[track_caller]
pub fn made<T>(call: impl FnOnce(*mut T) -> cudnnStatus_t) -> T {
    get(|out| {
        done(call(out));
        CUDA_SUCCESS
    })
}

pub fn with_handle(body: impl FnOnce(cudnnHandle_t)) {
    with_handle_in(Scenario::default(), body);
}

pub fn with_handle_in(scenario: Scenario, body: impl FnOnce(cudnnHandle_t)) {
    scenario.within(Duration::from_secs(1200)).in_context(|| unsafe {
        let handle = made(|out| cudnnCreate(out));
        body(handle);
        done(cudnnDestroy(handle));
    });
}

/// For work that multiplies matrices. It runs as on a machine without MIOpen.
pub fn with_products(scenario: Scenario, body: impl FnOnce(cudnnHandle_t)) {
    if zluda_devkit::nvidia::is_under_test() {
        return with_handle_in(scenario, body);
    }
    Algebra::Blas.require().unwrap();
    let miopen = Algebra::Convolution.folder(Rocm::get().unwrap().release).unwrap();
    with_handle_in(scenario.without_libraries_in(miopen), body);
}

/// An alpha or a beta for tensors of this type.
pub fn factor(kind: cudnnDataType_t, value: f64) -> *const c_void {
    let kind = if kind == CUDNN_DATA_DOUBLE { CUDA_R_64F } else { CUDA_R_32F };
    crate::algebra::scalar(kind, value.into(), false)
}

/// How far a result of this type may be from the exact one, relative to that or to 1.
pub fn tolerance(kind: cudnnDataType_t) -> f64 {
    match kind {
        CUDNN_DATA_DOUBLE => 1e-12,
        CUDNN_DATA_HALF => 2e-3,
        CUDNN_DATA_BFLOAT16 => 2e-2,
        _ => 2e-5,
    }
}

/// Every index within these lengths, with the last axis changing fastest.
pub fn indices(lengths: &[usize]) -> Vec<Vec<usize>> {
    let extend = |all: Vec<Vec<usize>>, length: &usize| {
        all.iter()
            .flat_map(|start| (0..*length).map(move |at| [start, &[at][..]].concat()))
            .collect()
    };
    lengths.iter().fold(vec![vec![]], extend)
}

pub fn ints(values: &[usize]) -> Vec<i32> {
    values.iter().map(|value| *value as i32).collect()
}

/// A tensor on the CPU, with the last axis innermost.
#[derive(Clone, Debug)]
pub struct Values {
    pub lengths: Vec<usize>,
    pub values: Vec<f64>,
}

impl Values {
    pub fn new(lengths: &[usize], mut value: impl FnMut(&[usize]) -> f64) -> Self {
        let values = indices(lengths).iter().map(|at| value(at)).collect();
        Self { lengths: lengths.into(), values }
    }

    /// Multiples of a quarter from -2 to 2, which every type of float holds exactly.
    pub fn random(lengths: &[usize]) -> Self {
        Self::new(lengths, |_| f64::from(fastrand::i8(-8..=8)) / 4.0)
    }

    /// Along an axis of length 1, any index will do.
    fn place(&self, at: &[usize]) -> usize {
        at.iter()
            .zip(&self.lengths)
            .fold(0, |place, (at, n)| place * n + if *n == 1 { 0 } else { *at })
    }
}

impl std::ops::Index<&[usize]> for Values {
    type Output = f64;
    fn index(&self, at: &[usize]) -> &f64 {
        &self.values[self.place(at)]
    }
}

impl std::ops::IndexMut<&[usize]> for Values {
    fn index_mut(&mut self, at: &[usize]) -> &mut f64 {
        let place = self.place(at);
        &mut self.values[place]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    ChannelsFirst,
    ChannelsLast,
    /// Channels first, with a gap after each axis.
    Padded,
}

impl Order {
    pub fn strides(self, lengths: &[usize]) -> Vec<usize> {
        let mut axes = Vec::from_iter((0..lengths.len()).rev());
        if self == Self::ChannelsLast {
            axes[..lengths.len() - 1].rotate_right(1);
        }
        let (mut strides, mut stride) = (vec![0; lengths.len()], 1);
        for axis in axes {
            strides[axis] = stride;
            stride *= lengths[axis] + usize::from(self == Self::Padded);
        }
        strides
    }
}

/// A tensor on the GPU, with its descriptor.
#[derive(Clone)]
pub struct Stored {
    pub kind: cudnnDataType_t,
    pub descriptor: cudnnTensorDescriptor_t,
    pub data: *mut c_void,
    pub lengths: Vec<usize>,
    pub strides: Vec<usize>,
    buffer: Buffer,
}

impl Stored {
    pub fn new(kind: cudnnDataType_t, order: Order, values: &Values) -> Self {
        let (lengths, strides) = (values.lengths.clone(), order.strides(&values.lengths));
        let mut memory = vec![Number::from(GAP); lengths[0] * strides[0] + 1];
        for (at, value) in indices(&lengths).iter().zip(&values.values) {
            memory[offset(at, &strides)] = value.into();
        }
        let element = match kind {
            CUDNN_DATA_HALF => CUDA_R_16F,
            CUDNN_DATA_BFLOAT16 => CUDA_R_16BF,
            CUDNN_DATA_DOUBLE => CUDA_R_64F,
            CUDNN_DATA_INT8 => CUDA_R_8I,
            CUDNN_DATA_INT32 => CUDA_R_32I,
            _ => CUDA_R_32F,
        };
        let (buffer, [sizes, steps]) =
            (Buffer::new(element, &memory), [&lengths, &strides].map(|it| ints(it)));
        let descriptor = made(|out| unsafe { cudnnCreateTensorDescriptor(out) });
        let rank = sizes.len() as i32;
        done(unsafe {
            cudnnSetTensorNdDescriptor(descriptor, kind, rank, sizes.as_ptr(), steps.as_ptr())
        });
        Self { kind, descriptor, data: buffer.pointer(), lengths, strides, buffer }
    }

    /// For a result. It starts as NaN.
    pub fn room(kind: cudnnDataType_t, order: Order, lengths: &[usize]) -> Self {
        Self::new(kind, order, &Values::new(lengths, |_| f64::NAN))
    }

    /// Also checks that nothing around its elements has changed.
    #[track_caller]
    pub fn read(&self) -> Values {
        let mut memory = self.buffer.read();
        let take = |at: &[usize]| std::mem::replace(&mut memory[offset(at, &self.strides)].re, GAP);
        let values = Values::new(&self.lengths, take);
        assert!(memory.iter().all(|value| value.re == GAP), "a gap was written to");
        values
    }

    #[track_caller]
    pub fn expect(&self, expected: &Values) {
        self.expect_within(expected, tolerance(self.kind));
    }

    #[track_caller]
    pub fn expect_within(&self, expected: &Values, tolerance: f64) {
        assert_eq!(self.lengths, expected.lengths);
        let [seen, expected] =
            [&self.read(), expected].map(|it| Vec::from_iter(it.values.iter().map(Number::from)));
        crate::algebra::assert_close(self.buffer.kind, &seen, &expected, tolerance);
    }
}

fn offset(at: &[usize], strides: &[usize]) -> usize {
    at.iter().zip(strides).map(|(at, stride)| at * stride).sum()
}
