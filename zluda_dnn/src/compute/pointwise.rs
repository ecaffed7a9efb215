//! The operations on single elements that the graph API names.

use cuda_math_sys::cudnn::*;
use zluda_math::kernel::{Fixed, Type, Value};
use zluda_math::{Element, Queue, Result, Scalar, valid};

use super::activation::Activator;
use super::functions::*;
use super::{Activation, Blend, Curve, Strided, map};

/// `output = mode(scales[0] a, scales[1] b, c) + beta output`.
#[derive(Clone, Copy)]
pub struct Pointwise {
    pub mode: cudnnPointwiseMode_t,
    /// With `I32`, quotients are whole.
    pub compute: Element,
    pub scales: [f64; 2],
    pub beta: f64,
    /// For the minimum, the maximum and ReLU.
    pub propagates_nan: bool,
    /// As in [`Activation`].
    pub coefficient: f64,
    pub clips: [f64; 2],
    /// The one whose coordinates `GEN_INDEX` gives.
    pub axis: usize,
}

/// Each with its forward and its backward mode.
const CURVES: [(Curve, [cudnnPointwiseMode_t; 2]); 8] = [
    (Curve::Relu, [CUDNN_POINTWISE_RELU_FWD, CUDNN_POINTWISE_RELU_BWD]),
    (Curve::Tanh, [CUDNN_POINTWISE_TANH_FWD, CUDNN_POINTWISE_TANH_BWD]),
    (Curve::Sigmoid, [CUDNN_POINTWISE_SIGMOID_FWD, CUDNN_POINTWISE_SIGMOID_BWD]),
    (Curve::Elu, [CUDNN_POINTWISE_ELU_FWD, CUDNN_POINTWISE_ELU_BWD]),
    (Curve::Gelu, [CUDNN_POINTWISE_GELU_FWD, CUDNN_POINTWISE_GELU_BWD]),
    (Curve::Softplus, [CUDNN_POINTWISE_SOFTPLUS_FWD, CUDNN_POINTWISE_SOFTPLUS_BWD]),
    (Curve::Swish, [CUDNN_POINTWISE_SWISH_FWD, CUDNN_POINTWISE_SWISH_BWD]),
    (
        Curve::GeluByTanh,
        [CUDNN_POINTWISE_GELU_APPROX_TANH_FWD, CUDNN_POINTWISE_GELU_APPROX_TANH_BWD],
    ),
];

impl Pointwise {
    /// With cuDNN's defaults.
    pub fn new(mode: cudnnPointwiseMode_t, compute: Element) -> Self {
        let coefficient = if CURVES[0].1.contains(&mode) { 0.0 } else { 1.0 };
        let (scales, clips) = ([1.0; 2], [0.0, f64::INFINITY]);
        Self {
            mode,
            compute,
            scales,
            beta: 0.0,
            propagates_nan: false,
            coefficient,
            clips,
            axis: 0,
        }
    }

    /// How many inputs it takes.
    pub fn arity(&self) -> usize {
        match self.mode {
            CUDNN_POINTWISE_BINARY_SELECT => 3,
            CUDNN_POINTWISE_ADD
            | CUDNN_POINTWISE_ADD_SQUARE
            | CUDNN_POINTWISE_DIV
            | CUDNN_POINTWISE_MAX
            | CUDNN_POINTWISE_MIN
            | CUDNN_POINTWISE_MOD
            | CUDNN_POINTWISE_MUL
            | CUDNN_POINTWISE_POW
            | CUDNN_POINTWISE_SUB
            | CUDNN_POINTWISE_ATAN2
            | CUDNN_POINTWISE_CMP_EQ
            | CUDNN_POINTWISE_CMP_NEQ
            | CUDNN_POINTWISE_CMP_GT
            | CUDNN_POINTWISE_CMP_GE
            | CUDNN_POINTWISE_CMP_LT
            | CUDNN_POINTWISE_CMP_LE
            | CUDNN_POINTWISE_LOGICAL_AND
            | CUDNN_POINTWISE_LOGICAL_OR => 2,
            mode => 1 + usize::from(CURVES.iter().any(|curve| curve.1[1] == mode)),
        }
    }

    /// A backward mode takes dy and then x. `BINARY_SELECT` takes its condition last.
    pub fn run(&self, queue: &Queue, inputs: &[Strided], output: Strided) -> Result {
        let Self { mode, coefficient, clips, propagates_nan, .. } = *self;
        valid(
            mode.is_declared()
                && inputs.len() == self.arity()
                && self.axis < output.lengths().len(),
        )?;
        // Double precision holds every integer of 32 bits.
        let is_whole = self.compute == Element::I32;
        let compute =
            if is_whole || self.compute == Element::F64 { Element::F64 } else { Element::F32 };
        let curve =
            CURVES.iter().find(|it| it.1.contains(&mode)).map_or(Curve::Identity, |it| it.0);
        let a = if mode == CUDNN_POINTWISE_GEN_INDEX {
            output.coordinate(self.axis)
        } else {
            inputs[0]
        };
        let parameters = (
            Fixed((mode.0, propagates_nan, is_whole)),
            self.scales.map(|it| Scalar::new(it, compute)),
            Activation { curve, coefficient, clips, propagates_nan, compute },
            Blend { alpha: 1.0, beta: self.beta, compute },
        );
        let tensors = ([output, a], [1, 2].map(|at| inputs.get(at).copied()));
        map(queue, "pointwise", tensors, parameters, |([output, a], [b, c]), parameters| {
            let ((mode, propagates_nan, is_whole), scales, activator, blend) = parameters;
            let (mode, ty) = (cudnnPointwiseMode_t(mode), blend.ty);
            let a = if mode == CUDNN_POINTWISE_GEN_INDEX { a.offset.to(ty) } else { a.read(ty) };
            let a = a * scales[0].real;
            let result = match (b.map(|b| b.read(ty) * scales[1].real), c) {
                (None, _) => unary(mode, a, activator),
                (Some(b), None) => binary(mode, a, b, activator, propagates_nan),
                (Some(b), Some(c)) => c.read(ty).equals(0).select(b, a),
            };
            blend.store(output, if is_whole { rounded(result, 'z') } else { result });
        })
    }
}

fn truth(flag: Value, ty: Type) -> Value {
    flag.select(Value::new(1, ty), 0)
}

fn unary(mode: cudnnPointwiseMode_t, x: Value, activator: Activator) -> Value {
    match mode {
        CUDNN_POINTWISE_ABS => x.abs(),
        CUDNN_POINTWISE_CEIL => rounded(x, 'p'),
        CUDNN_POINTWISE_FLOOR => rounded(x, 'm'),
        CUDNN_POINTWISE_NEG => -x,
        CUDNN_POINTWISE_EXP => x.exp(),
        CUDNN_POINTWISE_LOG => ln(x),
        CUDNN_POINTWISE_SQRT => x.sqrt(),
        CUDNN_POINTWISE_RSQRT => inverse_sqrt(x),
        CUDNN_POINTWISE_RECIPROCAL => reciprocal(x),
        CUDNN_POINTWISE_SIN => sin_cos(x)[0],
        CUDNN_POINTWISE_COS => sin_cos(x)[1],
        CUDNN_POINTWISE_TAN => {
            let [sine, cosine] = sin_cos(x);
            sine / cosine
        }
        CUDNN_POINTWISE_ERF => erf(x),
        CUDNN_POINTWISE_LOGICAL_NOT => truth(x.equals(0), x.ty),
        _ => activator.value(x),
    }
}

fn binary(
    mode: cudnnPointwiseMode_t,
    a: Value,
    b: Value,
    activator: Activator,
    propagates_nan: bool,
) -> Value {
    let extreme = |it| if propagates_nan { with_nan_of(a, with_nan_of(b, it)) } else { it };
    match mode {
        CUDNN_POINTWISE_ADD => a + b,
        CUDNN_POINTWISE_ADD_SQUARE => b.mul_add(b, a),
        CUDNN_POINTWISE_SUB => a - b,
        CUDNN_POINTWISE_MUL => a * b,
        CUDNN_POINTWISE_DIV => a / b,
        CUDNN_POINTWISE_MOD => remainder(a, b),
        CUDNN_POINTWISE_POW => power(a, b),
        CUDNN_POINTWISE_ATAN2 => atan2(a, b),
        CUDNN_POINTWISE_MIN => extreme(a.min(b)),
        CUDNN_POINTWISE_MAX => extreme(a.max(b)),
        CUDNN_POINTWISE_CMP_EQ => truth(a.equals(b), a.ty),
        CUDNN_POINTWISE_CMP_NEQ => truth(!a.equals(b), a.ty),
        CUDNN_POINTWISE_CMP_GT => truth(a.is_above(b), a.ty),
        CUDNN_POINTWISE_CMP_GE => truth(a.is_above(b) | a.equals(b), a.ty),
        CUDNN_POINTWISE_CMP_LT => truth(a.is_below(b), a.ty),
        CUDNN_POINTWISE_CMP_LE => truth(a.is_below(b) | a.equals(b), a.ty),
        CUDNN_POINTWISE_LOGICAL_AND => truth(!(a.equals(0) | b.equals(0)), a.ty),
        CUDNN_POINTWISE_LOGICAL_OR => truth(!(a.equals(0) & b.equals(0)), a.ty),
        _ => activator.backward(a, b, activator.value(b)),
    }
}
