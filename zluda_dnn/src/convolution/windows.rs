//! For kernels: which places of x, w and y meet in a convolution.

use zluda_math::kernel::{
    Fixed, Grid, Packed, Parameter, Type, Value, View, each, each_column, each_row, when,
};

use super::{Problem, positions};
use crate::compute::Cell;
use crate::prelude::*;

/// A thread takes several channels, which outweighs finding its place in space.
const CHANNELS_OF_A_THREAD: i64 = 8;
/// Up to this many, as in the first layer of a network, cost less without a loop.
const FEW_CHANNELS: i64 = 4;

/// A kernel's parameter: an array with a stride for each index, which may be negative.
pub struct Indexed(pub Array, pub Vec<i64>);

impl From<Tensor> for Indexed {
    fn from(tensor: Tensor) -> Self {
        Self(tensor.array(), tensor.strides().into())
    }
}

impl Indexed {
    /// Its last indices are the filter's taps, which a mirrored problem counts from the other end.
    pub fn ending_in_taps(mut self, problem: &Problem) -> Self {
        let taps = problem.tensors[1].lengths()[2..].iter().filter(|_| problem.is_mirrored);
        for (stride, taps) in self.1.iter_mut().rev().zip(taps.rev()) {
            (self.0, *stride) = (self.0.skip((taps - 1) * *stride), -*stride);
        }
        self
    }
}

pub struct IndexedView(View, Vec<Value>);

impl Parameter for Indexed {
    type InKernel = IndexedView;

    fn pack(&self, packed: &mut Packed) {
        self.0.pack(packed);
        self.1.pack(packed);
    }

    fn declare(&self) -> IndexedView {
        IndexedView(self.0.declare(), self.1.declare())
    }
}

impl IndexedView {
    pub fn element(&self) -> Element {
        self.0.element
    }

    pub fn at(&self, [outer, channel]: [Value; 2], rest: &[Value]) -> Cell {
        let terms = [outer, channel].into_iter().chain(rest.iter().copied()).zip(&self.1);
        let mut terms = Vec::from_iter(terms.map(|(index, stride)| index.to(Type::I64) * *stride));
        // The innermost loop is over the channels, so their term is added last.
        terms[1..].rotate_left(1);
        Cell::new(self.0, terms.into_iter().fold(Value::index(0), |sum, it| sum + it))
    }
}

/// Which tensor's places the threads share.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub enum Side {
    Input,
    Output,
}

/// A kernel's parameter: the geometry of a problem.
pub struct Windows {
    side: Side,
    channels_last: bool,
    is_dilated: bool,
    /// The number of channels, if each thread takes them all without a loop.
    unrolled: Option<i64>,
    /// The positions and the channels to share.
    counts: [i64; 2],
    axes: Vec<[i64; 6]>,
}

impl Windows {
    pub fn new(problem: &Problem, side: Side, channels: i64, channels_last: bool) -> Self {
        let [x, w, y] = &problem.tensors;
        let axes = problem.slides.iter().zip(2..).map(|(slide, axis)| {
            let [input, taps, output] = [x, w, y].map(|tensor| tensor.lengths()[axis]);
            [input, taps, output, slide.padding[0], slide.stride, slide.dilation]
        });
        let counts = [positions(if side == Side::Input { x } else { y }), channels];
        let is_dilated = problem.slides.iter().any(|slide| slide.dilation > 1);
        Self { side, channels_last, is_dilated, unrolled: None, counts, axes: axes.collect() }
    }

    pub fn unrolling_few_channels(self) -> Self {
        let unrolled = Some(self.counts[1]).filter(|count| *count <= FEW_CHANNELS);
        Self { unrolled, channels_last: self.channels_last && unrolled.is_none(), ..self }
    }

    pub fn grid(&self) -> Grid {
        let [positions, channels] = self.counts;
        let threads = (channels - 1) / CHANNELS_OF_A_THREAD + 1;
        match self.channels_last {
            true => Grid::covering([threads, positions], 1),
            false => Grid::covering([positions, threads], 1),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Axis {
    pub input: Value,
    pub taps: Value,
    pub output: Value,
    padding: Value,
    stride: Value,
    dilation: Value,
}

impl Axis {
    /// The place in x that a tap reads for an output, and whether that is within x.
    pub fn source(&self, output: Value, tap: Value) -> (Value, Value) {
        let at = output * self.stride + tap * self.dilation - self.padding;
        (at, at.bits_as(Type::U32).is_below(self.input.bits_as(Type::U32)))
    }
}

pub struct WindowsView {
    side: Side,
    channels_last: bool,
    unrolled: Option<i64>,
    pub counts: [Value; 2],
    pub axes: Vec<Axis>,
}

impl Parameter for Windows {
    type InKernel = WindowsView;

    fn pack(&self, packed: &mut Packed) {
        (Fixed((self.side, self.channels_last, self.is_dilated, self.unrolled)), self.counts)
            .pack(packed);
        self.axes.pack(packed);
    }

    fn declare(&self) -> WindowsView {
        let [positions, channels] = self.counts.declare();
        // The compiler steps addresses along with an index only if that has 64 bits too.
        let counts = [positions.to(Type::I32), channels];
        let axes = self.axes.declare().into_iter().map(|values| {
            let [input, taps, output, padding, stride, dilation] =
                values.map(|it| it.to(Type::I32));
            let dilation = if self.is_dilated { dilation } else { Value::new(1, Type::I32) };
            Axis { input, taps, output, padding, stride, dilation }
        });
        let Self { side, channels_last, unrolled, .. } = *self;
        WindowsView { side, channels_last, unrolled, counts, axes: axes.collect() }
    }
}

/// The quotient and the remainder of numbers that are not negative.
pub fn divide(number: Value, divisor: Value) -> (Value, Value) {
    let quotient = (number.bits_as(Type::U32) / divisor.bits_as(Type::U32)).bits_as(Type::I32);
    (quotient, number - quotient * divisor)
}

/// Splits a flat index by these lengths, the last of which changes fastest. Also gives what is left.
pub fn unflatten(mut index: Value, lengths: Vec<Value>) -> (Value, Vec<Value>) {
    let mut parts = lengths;
    for part in parts.iter_mut().rev() {
        (index, *part) = divide(index, *part);
    }
    (index, parts)
}

/// Gets the taps along each axis, and the places that they join this one to.
type Meeting<'a> = &'a mut dyn FnMut(&[Value], &[Value]);
/// Likewise, and whether those are within x.
type Reading<'a> = &'a mut dyn FnMut(&[Value], &[Value], Value);

impl WindowsView {
    /// The image and the place in space of a position.
    pub fn locate(&self, position: Value) -> (Value, Vec<Value>) {
        let length = |axis: &Axis| if self.side == Side::Input { axis.input } else { axis.output };
        unflatten(position, self.axes.iter().map(length).collect())
    }

    pub fn each_position(&self, body: impl FnOnce(Value, &[Value])) {
        let body = |position| {
            let (image, place) = self.locate(position);
            body(image, &place);
        };
        let range = (0, self.counts[0]);
        if self.channels_last { each_column(range, body) } else { each_row(range, body) }
    }

    pub fn each_channel(&self, body: impl FnMut(Value)) {
        if let Some(count) = self.unrolled {
            return (0..count).map(Value::index).for_each(body);
        }
        let range = (0, self.counts[1]);
        if self.channels_last { each_row(range, body) } else { each_column(range, body) }
    }

    /// Goes over all taps of an output. `body` also learns whether the place is within x.
    pub fn each_tap(&self, output: &[Value], mut body: impl FnMut(&[Value], &[Value], Value)) {
        let all = Value::index(0).equals(0);
        self.taps_from(output, [Vec::new(), Vec::new()], all, &mut body);
    }

    fn taps_from(
        &self,
        output: &[Value],
        [mut taps, mut places]: [Vec<Value>; 2],
        is_within: Value,
        body: Reading,
    ) {
        let Some(axis) = self.axes.get(taps.len()) else { return body(&taps, &places, is_within) };
        each(0, axis.taps, 1, |tap| {
            let (at, is_here) = axis.source(output[taps.len()], tap);
            taps.push(tap);
            places.push(at);
            self.taps_from(output, [taps, places], is_within & is_here, body);
        });
    }

    /// For each axis, the outputs whose windows cover an input.
    pub fn readers(&self, input: &[Value]) -> Vec<Readers> {
        let along = |(axis, input): (&Axis, &Value)| {
            let padded = *input + axis.padding;
            let steps_to = |end: Value| divide((end + axis.stride).max(0), axis.stride).0;
            let first = steps_to(padded - (axis.taps - 1) * axis.dilation - 1);
            Readers { padded, first, end: steps_to(padded).min(axis.output) }
        };
        self.axes.iter().zip(input).map(along).collect()
    }

    /// Goes over those of them that have a tap on it.
    pub fn each_reader(&self, readers: &[Readers], mut body: impl FnMut(&[Value], &[Value])) {
        self.readers_from(readers, [Vec::new(), Vec::new()], &mut body);
    }

    fn readers_from(
        &self,
        readers: &[Readers],
        [mut taps, mut places]: [Vec<Value>; 2],
        body: Meeting,
    ) {
        let Some(axis) = self.axes.get(taps.len()) else { return body(&taps, &places) };
        let Readers { padded, first, end } = readers[taps.len()];
        each(first, end, 1, |output| {
            let (tap, rest) = divide(padded - output * axis.stride, axis.dilation);
            taps.push(tap);
            places.push(output);
            when(rest.equals(0), || self.readers_from(readers, [taps, places], body));
        });
    }
}

#[derive(Clone, Copy)]
pub struct Readers {
    /// The input's place, counting the padding.
    padded: Value,
    first: Value,
    end: Value,
}
