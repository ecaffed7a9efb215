//! Activation functions and their derivatives.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};
use std::hash::Hash;

use zluda_math::kernel::{Packed, Parameter, Value};
use zluda_math::{Element, Scalar};

use super::functions::*;

/// √(2/π), and the weight of the cube in GELU's approximation.
const GELU_SCALE: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
const GELU_CUBE: f64 = 0.044715;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Curve {
    Identity,
    Relu,
    Sigmoid,
    Tanh,
    Elu,
    Swish,
    Softplus,
    Gelu,
    GeluByTanh,
}

#[derive(Clone, Copy)]
pub struct Activation {
    pub curve: Curve,
    /// ELU's alpha, the beta of swish and softplus, or ReLU's slope below its lower clip.
    pub coefficient: f64,
    /// These two are for ReLU.
    pub clips: [f64; 2],
    pub propagates_nan: bool,
    pub compute: Element,
}

impl Activation {
    fn scalars(&self) -> [Scalar; 3] {
        [self.coefficient, self.clips[0], self.clips[1]].map(|it| Scalar::new(it, self.compute))
    }

    /// Whether its slope is 0 or 1 everywhere.
    pub fn is_gate(&self) -> bool {
        self.curve == Curve::Identity || self.curve == Curve::Relu && self.coefficient == 0.0
    }
}

#[derive(Clone, Copy)]
pub struct Activator {
    pub curve: Curve,
    propagates_nan: bool,
    coefficient: Value,
    clips: [Value; 2],
}

impl Parameter for Activation {
    type InKernel = Activator;

    fn pack(&self, packed: &mut Packed) {
        (self.curve, self.curve == Curve::Relu && self.propagates_nan).hash(packed);
        self.scalars().pack(packed);
    }

    fn declare(&self) -> Activator {
        let [coefficient, lower, upper] = self.scalars().declare().map(|it| it.real);
        Activator {
            curve: self.curve,
            propagates_nan: self.propagates_nan,
            coefficient,
            clips: [lower, upper],
        }
    }
}

impl Activator {
    pub fn value(self, x: Value) -> Value {
        let Self { coefficient, clips: [lower, upper], .. } = self;
        match self.curve {
            Curve::Identity => x,
            Curve::Relu => {
                let is_leaking = x.is_below(lower) & !coefficient.equals(0);
                let y = is_leaking
                    .select((x - lower).mul_add(coefficient, lower), x.max(lower).min(upper));
                if self.propagates_nan { with_nan_of(x, y) } else { y }
            }
            Curve::Sigmoid => sigmoid(x),
            Curve::Tanh => tanh(x),
            Curve::Elu => x.is_above(0).select(x, exp_minus_one(x) * coefficient),
            Curve::Swish => x * sigmoid(x * coefficient),
            Curve::Softplus => {
                let scaled = x * coefficient;
                (scaled.max(0) + ln_one_plus((-scaled.abs()).exp())) / coefficient
            }
            Curve::Gelu => x * normal_distribution(x),
            Curve::GeluByTanh => x * sigmoid(gelu_argument(x)),
        }
    }

    /// The gradient at `x`, from that at its value `y`. A closed gate also stops what is not finite.
    pub fn backward(self, dy: Value, x: Value, y: Value) -> Value {
        let slope = self.slope(x, y);
        if self.curve == Curve::Relu {
            slope.equals(0).select(slope, dy * slope)
        } else {
            dy * slope
        }
    }

    /// `y` is the value at `x`.
    pub fn slope(self, x: Value, y: Value) -> Value {
        let (Self { coefficient, clips: [lower, upper], .. }, one) = (self, constant(1.0, x));
        // Of `x sigmoid(argument)`, whose argument grows at this rate.
        let gated = |argument: Value, rate: Value| {
            let gate = sigmoid(argument);
            gate * (x * rate).mul_add(one - gate, 1)
        };
        match self.curve {
            Curve::Identity => one,
            Curve::Relu => {
                let is_clipped = !x.is_below(upper) & upper.is_below(f64::INFINITY);
                x.is_above(lower).select((!is_clipped).select(one, 0), coefficient)
            }
            Curve::Sigmoid => y * (one - y),
            Curve::Tanh => one - y * y,
            Curve::Elu => x.is_above(0).select(one, y + coefficient),
            Curve::Swish => gated(x * coefficient, coefficient),
            Curve::Softplus => sigmoid(x * coefficient),
            Curve::Gelu => normal_distribution(x) + x * (x * x * -0.5).exp() * (GELU_SCALE / 2.0),
            Curve::GeluByTanh => {
                gated(gelu_argument(x), (x * x).mul_add(3.0 * GELU_CUBE, 1) * (2.0 * GELU_SCALE))
            }
        }
    }
}

fn normal_distribution(x: Value) -> Value {
    erf(x * FRAC_1_SQRT_2).mul_add(0.5, 0.5)
}

/// Doubled, as `(1 + tanh u) / 2` is `sigmoid(2u)`.
fn gelu_argument(x: Value) -> Value {
    x * (x * x).mul_add(GELU_CUBE, 1) * (2.0 * GELU_SCALE)
}
