//! Convolutions to try, and what the CPU makes of them.

use super::prelude::*;
use crate::algebra::pick;

/// The place of the result among x, w and y.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    BackwardData,
    BackwardFilter,
    Forward,
}

pub const DIRECTIONS: [Direction; 3] =
    [Direction::Forward, Direction::BackwardData, Direction::BackwardFilter];

#[derive(Clone, Debug)]
pub struct Case {
    pub kind: cudnnDataType_t,
    pub order: Order,
    pub x: Vec<usize>,
    pub w: Vec<usize>,
    /// Before and after each axis.
    pub padding: [Vec<usize>; 2],
    pub strides: Vec<usize>,
    pub dilations: Vec<usize>,
    pub mode: cudnnConvolutionMode_t,
    pub factors: [f64; 2],
}

impl Case {
    /// A cross-correlation of floats, with no padding.
    pub fn new(x: &[usize], w: &[usize]) -> Self {
        let each = |value| vec![value; x.len() - 2];
        Self {
            kind: CUDNN_DATA_FLOAT,
            order: Order::ChannelsFirst,
            x: x.into(),
            w: w.into(),
            padding: [each(0), each(0)],
            strides: each(1),
            dilations: each(1),
            mode: CUDNN_CROSS_CORRELATION,
            factors: [1.0, 0.0],
        }
    }

    pub fn padded(self, padding: &[usize]) -> Self {
        Self { padding: [padding.into(), padding.into()], ..self }
    }

    pub fn strided(self, strides: &[usize]) -> Self {
        Self { strides: strides.into(), ..self }
    }

    pub fn dilated(self, dilations: &[usize]) -> Self {
        Self { dilations: dilations.into(), ..self }
    }

    pub fn stored(self, kind: cudnnDataType_t, order: Order) -> Self {
        Self { kind, order, ..self }
    }

    pub fn mirrored(self) -> Self {
        Self { mode: CUDNN_CONVOLUTION, ..self }
    }

    pub fn blended(self) -> Self {
        Self { factors: [0.5, -2.0], ..self }
    }

    /// With this many axes of space.
    pub fn random(axes: usize) -> Self {
        let each = |range: std::ops::Range<usize>| {
            Vec::from_iter((0..axes).map(|_| fastrand::usize(range.clone())))
        };
        let (groups, [inputs, outputs]) =
            (pick(&[1, 1, 2, 3]), [(); 2].map(|()| pick(&[1, 2, 5, 8])));
        let x = [vec![pick(&[1, 2, 3]), groups * inputs], each(5..if axes == 3 { 7 } else { 12 })]
            .concat();
        let case = Self::new(&x, &[vec![groups * outputs, inputs], each(1..4)].concat());
        let case = case.padded(&each(0..3)).strided(&each(1..4)).dilated(&each(1..3));
        let case = case.stored(
            pick(&FLOATS),
            pick(&[Order::ChannelsFirst, Order::ChannelsLast, Order::Padded]),
        );
        let case = if fastrand::bool() { case.mirrored() } else { case };
        if fastrand::bool() { case.blended() } else { case }
    }

    pub fn groups(&self) -> usize {
        self.x[1] / self.w[1]
    }

    pub fn compute_type(&self) -> cudnnDataType_t {
        match self.kind {
            CUDNN_DATA_DOUBLE => CUDNN_DATA_DOUBLE,
            CUDNN_DATA_INT8 => CUDNN_DATA_INT32,
            _ => CUDNN_DATA_FLOAT,
        }
    }

    pub fn y(&self) -> Vec<usize> {
        let length = |axis: usize| {
            let padded = self.x[2 + axis] + self.padding[0][axis] + self.padding[1][axis];
            (padded - (self.w[2 + axis] - 1) * self.dilations[axis] - 1) / self.strides[axis] + 1
        };
        [self.x[0], self.w[0]].into_iter().chain((0..self.strides.len()).map(length)).collect()
    }

    /// Random x, w and y. A filter's descriptor cannot have gaps.
    pub fn tensors(&self) -> ([Values; 3], [Stored; 3]) {
        let values = [&self.x, &self.w, &self.y()].map(|lengths| Values::random(lengths));
        let filter = if self.order == Order::Padded { Order::ChannelsFirst } else { self.order };
        let orders = [self.order, filter, self.order];
        let stored = [0, 1, 2].map(|at| Stored::new(self.kind, orders[at], &values[at]));
        (values, stored)
    }

    pub fn expected(&self, direction: Direction, tensors: &[Values; 3]) -> Values {
        let (result, [alpha, beta]) = (direction as usize, self.factors);
        let mut sums = Values::new(&tensors[result].lengths, |at| beta * tensors[result][at]);
        let taps = indices(&self.w[2..]);
        for output in indices(&self.y()) {
            let first = output[1] / (self.w[0] / self.groups()) * self.w[1];
            for tap in &taps {
                let Some(source) = self.source(&output[2..], tap) else { continue };
                let mut places = [
                    [&[output[0], 0], &source[..]].concat(),
                    [&[output[1], 0], &tap[..]].concat(),
                    output.clone(),
                ];
                for channel in 0..self.w[1] {
                    (places[0][1], places[1][1]) = (first + channel, channel);
                    let [a, b] = [1, 2]
                        .map(|step| (result + step) % 3)
                        .map(|it| tensors[it][&places[it][..]]);
                    sums[&places[result][..]] += alpha * a * b;
                }
            }
        }
        sums
    }

    /// The place in x that a tap reads, unless that is padding.
    fn source(&self, output: &[usize], tap: &[usize]) -> Option<Vec<usize>> {
        let along = |axis: usize| {
            let tap = if self.mode == CUDNN_CONVOLUTION {
                self.w[2 + axis] - 1 - tap[axis]
            } else {
                tap[axis]
            };
            let padded = output[axis] * self.strides[axis] + tap * self.dilations[axis];
            padded.checked_sub(self.padding[0][axis]).filter(|at| *at < self.x[2 + axis])
        };
        (0..tap.len()).map(along).collect()
    }

    /// Winograd's transforms round their terms, whose sizes are not the result's.
    #[track_caller]
    pub fn check(&self, direction: Direction, values: &[Values; 3], stored: &[Stored; 3]) {
        println!("{direction:?} of {self:?}");
        stored[direction as usize]
            .expect_within(&self.expected(direction, values), 4.0 * tolerance(self.kind));
    }
}
