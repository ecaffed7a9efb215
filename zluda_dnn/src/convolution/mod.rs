//! Convolutions, which both of cuDNN's interfaces describe as a [`Problem`].

mod algorithms;
mod calls;
mod descriptor;
mod direct;
pub mod miopen;
mod unfolded;
mod windows;

use crate::compute::Blend;
use crate::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Forward,
    BackwardData,
    BackwardFilter,
}

impl Direction {
    /// The place of the result among x, w and y.
    pub fn result(self) -> usize {
        match self {
            Self::BackwardData => 0,
            Self::BackwardFilter => 1,
            Self::Forward => 2,
        }
    }
}

/// How the filter moves along one axis of space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slide {
    /// Before and after the input.
    pub padding: [i64; 2],
    pub stride: i64,
    pub dilation: i64,
}

impl Slide {
    /// Kernels count along an axis in 32 bits.
    const MOST: i64 = i32::MAX as i64;

    pub fn new(padding: [i64; 2], stride: i64, dilation: i64) -> Result<Self> {
        valid(padding[0] >= 0 && padding[1] >= 0 && stride > 0 && dilation > 0)?;
        let largest = stride.max(dilation).max(padding[0]).max(padding[1]);
        ensure(largest <= Self::MOST, Error::NotSupported)?;
        Ok(Self { padding, stride, dilation })
    }

    pub fn output_length(&self, input: i64, taps: i64) -> Result<i64> {
        let padded = input + self.padding[0] + self.padding[1];
        ensure(padded + self.stride <= Self::MOST && taps <= Self::MOST, Error::NotSupported)?;
        let room = padded - ((taps - 1) * self.dilation + 1);
        valid(room >= 0).map(|()| room / self.stride + 1)
    }
}

/// A way to run a problem. Each gives the same result on every run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// MIOpen's choice where it has one, and otherwise as [`Self::Own`].
    Best,
    /// Our kernels and matrix products.
    Own,
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub direction: Direction,
    /// x, w and y, or their gradients.
    pub tensors: [Tensor; 3],
    pub slides: Vec<Slide>,
    /// Whether it is a true convolution, and not a cross-correlation.
    pub is_mirrored: bool,
}

impl Problem {
    /// The number of groups follows from the channels of x and w.
    pub fn new(
        direction: Direction,
        tensors: [Tensor; 3],
        slides: &[Slide],
        mode: cudnnConvolutionMode_t,
    ) -> Result<Self> {
        let [x, w, y] = &tensors;
        valid(output_lengths(x, w, slides)? == y.lengths())?;
        let is_mirrored = mode == CUDNN_CONVOLUTION;
        let problem = Self { direction, tensors, slides: slides.into(), is_mirrored };
        valid(x.lengths()[1] % w.lengths()[1] == 0 && w.lengths()[0] % problem.groups() == 0)?;
        let fits = |it: &Tensor| positions(it).max(it.lengths()[1]) <= Slide::MOST / 2;
        if slides.len() > 3 || !tensors.iter().all(fits) {
            return refuse("a convolution with over 3 axes of space, or 2^30 positions,");
        }
        Ok(problem)
    }

    pub fn groups(&self) -> i64 {
        self.tensors[0].lengths()[1] / self.tensors[1].lengths()[1]
    }

    pub fn result(&self) -> Tensor {
        self.tensors[self.direction.result()]
    }

    /// The type in which the two inputs are multiplied.
    fn element(&self) -> Element {
        let result = self.direction.result();
        let [a, b] = [1, 2].map(|step| self.tensors[(result + step) % 3].element);
        crate::product::input_element([a, b, self.result().element])
    }

    /// The type of its sums.
    pub fn compute(&self) -> Element {
        self.element().accumulator()
    }

    /// The type in which a product may be left until it is blended. That of 16-bit inputs is much
    /// faster than a wider one, but would lose range or digits if it were then scaled or widened.
    fn raw_element(&self, blend: Blend) -> Element {
        let is_kept = blend.alpha == 1.0 && self.result().element == self.element();
        if is_kept { self.element() } else { self.compute() }
    }

    /// Blends the convolution into the result.
    ///
    /// # Safety
    /// The tensors must be on the GPU.
    pub unsafe fn run(&self, session: &Session, engine: Engine, blend: Blend) -> Result {
        // SAFETY: the caller's promise.
        session.scoped(|| unsafe {
            if engine == Engine::Best && miopen::try_run(session, self, blend)? {
                Ok(())
            } else if direct::suits(self) {
                direct::run(session, self, blend)
            } else {
                unfolded::run(session, self, blend)
            }
        })
    }
}

fn output_lengths(x: &Tensor, w: &Tensor, slides: &[Slide]) -> Result<Vec<i64>> {
    valid(!slides.is_empty() && x.rank() == slides.len() + 2 && w.rank() == x.rank())?;
    let space = slides.iter().zip(2..);
    let space =
        space.map(|(slide, axis)| slide.output_length(x.lengths()[axis], w.lengths()[axis]));
    [Ok(x.lengths()[0]), Ok(w.lengths()[0])].into_iter().chain(space).collect()
}

/// The places in space of the whole batch.
fn positions(tensor: &Tensor) -> i64 {
    tensor.count() / tensor.lengths()[1]
}

fn has_channels_last(tensor: &Tensor) -> bool {
    tensor.lengths()[1] > 1 && tensor.strides()[1] == 1
}
