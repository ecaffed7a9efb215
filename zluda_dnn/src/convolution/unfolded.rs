//! Convolution as matrix products. The windows of x are unfolded into a matrix, with a row for each
//! position of y and a column for each channel and tap.

use std::array::from_fn;

use zluda_math::kernel::{Value, when};
use zluda_math::{Matrix, Members};

use super::windows::{Indexed, IndexedView, Side, Windows, WindowsView};
use super::{Direction, Problem, has_channels_last, positions};
use crate::compute::{Blend, Blender, Reduction};
use crate::prelude::*;
use crate::product::{multiply, produce, staged, transfer};
use crate::tensor::{axis_order, packed_strides};

/// A problem whose matrix would be larger is taken in parts.
const MOST_BYTES: i64 = 128 << 20;
/// From this many positions on, an image fills a product of its own, and y needs no copy.
const LARGE_IMAGE: i64 = 256;
/// A thread folds this many channels at once, which share its loops.
const FOLDED_AT_ONCE: usize = 4;

/// # Safety
/// The tensors must be on the GPU.
pub unsafe fn run(session: &Session, problem: &Problem, blend: Blend) -> Result {
    let (work, parts, w) = (Work::new(session, problem, blend), parts(problem), problem.tensors[1]);
    let adding = Blend { beta: 1.0, ..blend };
    // SAFETY: the caller's promise, and the temporaries have room for what is written to them.
    unsafe {
        if problem.direction == Direction::BackwardFilter {
            if let [(whole, _)] = &parts[..] {
                return work.backward_filter(whole, w, blend);
            }
            let sums = work.packed(&w, blend.compute)?.temporary(session)?;
            for (index, (part, _)) in parts.iter().enumerate() {
                let blend = Blend { alpha: 1.0, beta: f64::from(index > 0), ..blend };
                session.scoped(|| work.backward_filter(part, sums, blend))?;
            }
            return transfer(session, sums, w, blend);
        }
        let w = staged(session, w, work.packed(&w, work.element)?)?;
        parts.iter().try_for_each(|(part, is_first)| {
            session.scoped(|| match problem.direction {
                Direction::Forward => work.forward(part, w, blend),
                _ => work.backward_data(part, w, if *is_first { blend } else { adding }),
            })
        })
    }
}

/// Divides y. Each part comes with whether it is the first to meet its images of x.
fn parts(problem: &Problem) -> Vec<(Problem, bool)> {
    let [_, w, y] = problem.tensors;
    let columns = (w.count() / w.lengths()[0] * problem.groups()).max(y.lengths()[1]);
    let most_rows = (MOST_BYTES / problem.element().accumulator().bytes() as i64 / columns).max(1);
    let mut axes = [0].into_iter().chain(2..y.rank());
    let Some(axis) = axes.find(|axis| y.lengths()[*axis] > 1 && positions(&y) > most_rows) else {
        return vec![(problem.clone(), true)];
    };
    let length = y.lengths()[axis];
    let step = (most_rows / (positions(&y) / length)).max(1);
    let parts_from = |start: i64| {
        let (mut part, length) = (problem.clone(), step.min(length - start));
        part.tensors[2] = y.narrowed(axis, start, length);
        match axis.checked_sub(2) {
            Some(space) => part.slides[space].padding[0] -= start * part.slides[space].stride,
            None => part.tensors[0] = part.tensors[0].narrowed(0, start, length),
        }
        parts(&part)
            .into_iter()
            .map(move |(part, is_first)| (part, is_first && (axis == 0 || start == 0)))
    };
    (0..length).step_by(step as usize).flat_map(parts_from).collect()
}

/// How the matrices are stored, and what the members of their batch are.
#[derive(Clone, Copy, PartialEq)]
enum Arrangement {
    /// By rows, in one member.
    ChannelsLast,
    /// By columns, with a member for each image.
    Images,
    /// By columns that run through all images, with a member for each group.
    Groups,
}

struct Work<'a> {
    session: &'a Session,
    /// Of the products' factors, and of their results.
    element: Element,
    products: Element,
    arrangement: Arrangement,
}

impl<'a> Work<'a> {
    fn new(session: &'a Session, problem: &Problem, blend: Blend) -> Self {
        let [x, _, y] = &problem.tensors;
        // Each image's share of the filter's gradient must not outgrow its unfolded matrix.
        let outputs =
            if problem.direction == Direction::BackwardFilter { y.lengths()[1] } else { 0 };
        let is_large = positions(y) / y.lengths()[0] >= LARGE_IMAGE.max(outputs);
        let arrangement = match problem.groups() {
            1 if has_channels_last(x) => Arrangement::ChannelsLast,
            1 if is_large => Arrangement::Images,
            _ => Arrangement::Groups,
        };
        Self {
            session,
            element: problem.element(),
            products: problem.raw_element(blend),
            arrangement,
        }
    }

    fn channels_last(&self) -> bool {
        self.arrangement == Arrangement::ChannelsLast
    }

    fn packed(&self, w: &Tensor, element: Element) -> Result<Tensor> {
        let order = axis_order(w.rank(), self.channels_last());
        Tensor::new(element, w.lengths(), &packed_strides(w.lengths(), order))
    }

    /// A tensor with the positions of y that is a batch of matrices.
    fn by_positions(&self, y: &Tensor, channels: i64, element: Element) -> Result<Tensor> {
        let mut lengths = y.lengths().to_vec();
        lengths[1] = channels;
        let order = match self.arrangement {
            Arrangement::Groups => Vec::from_iter((2..y.rank()).rev().chain([0, 1])),
            _ => axis_order(y.rank(), self.channels_last()),
        };
        Tensor::new(element, &lengths, &packed_strides(&lengths, order))
    }

    /// The images that are members of their own.
    fn images(&self, part: &Problem) -> i64 {
        if self.arrangement == Arrangement::Images { part.tensors[2].lengths()[0] } else { 1 }
    }

    /// Of such a tensor.
    fn matrix(&self, part: &Problem, tensor: &Tensor) -> Matrix {
        let (rows, columns) = (self.sizes(part)[0], tensor.lengths()[1] / part.groups());
        let steps = if self.channels_last() { [columns, 1] } else { [1, rows] };
        Matrix { steps, ..Matrix::dense(tensor.element, tensor.address.0, [rows, columns]) }
    }

    /// Packed weights, with a column for each output channel.
    fn weights(&self, part: &Problem, w: &Tensor) -> Matrix {
        let [_, columns, outputs] = self.sizes(part);
        let matrix = Matrix::dense(w.element, w.address.0, [columns, outputs]);
        let is_shared = self.images(part) > 1 && part.direction != Direction::BackwardFilter;
        if is_shared { Matrix { members: Members::Strided(0), ..matrix } } else { matrix }
    }

    /// A member's positions, columns of the unfolded matrix, and output channels.
    fn sizes(&self, part: &Problem) -> [i64; 3] {
        let [_, w, y] = &part.tensors;
        [
            positions(y) / self.images(part),
            w.count() / w.lengths()[0],
            w.lengths()[0] / part.groups(),
        ]
    }

    unsafe fn multiply(&self, part: &Problem, matrices: [Matrix; 3], sizes: [i64; 3]) -> Result {
        // SAFETY: the caller vouches for the matrices.
        unsafe { multiply(self.session, matrices, sizes, part.groups() * self.images(part)) }
    }

    fn unfolded_shape(&self, part: &Problem, element: Element) -> Result<Tensor> {
        self.by_positions(&part.tensors[2], self.sizes(part)[1] * part.groups(), element)
    }

    /// The unfolded matrix by image, channel of x, place in y, and tap.
    fn by_taps(&self, part: &Problem, unfolded: &Tensor) -> Indexed {
        let [x, w, _] = &part.tensors;
        let (mut strides, taps) = (unfolded.strides().to_vec(), &w.lengths()[2..]);
        let tap_stride = strides[1] * if self.channels_last() { x.lengths()[1] } else { 1 };
        strides[1] *= if self.channels_last() { 1 } else { taps.iter().product() };
        strides
            .extend(packed_strides(taps, (0..taps.len()).rev()).iter().map(|it| it * tap_stride));
        Indexed(unfolded.array(), strides).ending_in_taps(part)
    }

    /// Whether x is its own unfolded matrix.
    fn is_unfolded(part: &Problem, shape: &Tensor) -> bool {
        let is_unmoved = part.slides.iter().all(|it| it.padding[0] == 0 && it.stride == 1);
        is_unmoved && part.tensors[0].is_stored_like(shape)
    }

    unsafe fn unfold(&self, part: &Problem) -> Result<Matrix> {
        let (x, shape) = (part.tensors[0], self.unfolded_shape(part, self.element)?);
        if Self::is_unfolded(part, &shape) {
            return Ok(self.matrix(part, &x));
        }
        let unfolded = shape.temporary(self.session)?;
        let windows = Windows::new(part, Side::Output, x.lengths()[1], self.channels_last())
            .unrolling_few_channels();
        let (grid, arrays) = (windows.grid(), [x.into(), self.by_taps(part, &unfolded)]);
        // SAFETY: the kernel stays within both.
        unsafe { self.session.launch("unfold", grid, (windows, arrays), unfold) }?;
        Ok(self.matrix(part, &unfolded))
    }

    unsafe fn gradient(&self, part: &Problem) -> Result<Matrix> {
        let dy = part.tensors[2];
        let shape = self.by_positions(&dy, dy.lengths()[1], self.element)?;
        // SAFETY: the caller vouches for dy.
        Ok(self.matrix(part, &unsafe { staged(self.session, dy, shape) }?))
    }

    unsafe fn forward(&self, part: &Problem, w: Tensor, blend: Blend) -> Result {
        let (y, [rows, columns, outputs]) = (part.tensors[2], self.sizes(part));
        let shape = self.by_positions(&y, y.lengths()[1], self.products)?;
        // SAFETY: the matrices have these shapes.
        unsafe {
            produce(self.session, y, shape, blend, |sums| {
                let matrices =
                    [self.unfold(part)?, self.weights(part, &w), self.matrix(part, &sums)];
                self.multiply(part, matrices, [rows, outputs, columns])
            })
        }
    }

    unsafe fn backward_data(&self, part: &Problem, w: Tensor, blend: Blend) -> Result {
        let (dx, shape) = (part.tensors[0], self.unfolded_shape(part, self.products)?);
        let channels = dx.lengths()[1];
        // SAFETY: the matrices have these shapes, and the kernel stays within both arrays.
        unsafe {
            let multiply = |unfolded: Tensor| {
                let w = self.weights(part, &w).transposed();
                self.multiply(
                    part,
                    [self.gradient(part)?, w, self.matrix(part, &unfolded)],
                    self.sizes(part),
                )
            };
            if Self::is_unfolded(part, &shape) {
                return produce(self.session, dx, shape, blend, multiply);
            }
            let unfolded = shape.temporary(self.session)?;
            multiply(unfolded)?;
            let bundles = (channels - 1) / FOLDED_AT_ONCE as i64 + 1;
            let windows = Windows::new(part, Side::Input, bundles, self.channels_last());
            let (grid, arrays) = (windows.grid(), [dx.into(), self.by_taps(part, &unfolded)]);
            self.session.launch("fold", grid, (windows, arrays, channels, blend), fold)
        }
    }

    unsafe fn backward_filter(&self, part: &Problem, dw: Tensor, blend: Blend) -> Result {
        let ([rows, columns, outputs], images) = (self.sizes(part), self.images(part));
        let shape = self.packed(&dw, self.products)?;
        // SAFETY: the matrices have these shapes.
        unsafe {
            let multiply = |sums: Tensor| {
                let factors = [self.unfold(part)?.transposed(), self.gradient(part)?];
                self.multiply(
                    part,
                    [factors[0], factors[1], self.weights(part, &sums)],
                    [columns, outputs, rows],
                )
            };
            if images == 1 {
                return produce(self.session, dw, shape, blend, multiply);
            }
            let (lengths, strides) =
                ([dw.lengths(), &[images]].concat(), [shape.strides(), &[dw.count()]].concat());
            let shares = Tensor::new(self.products, &lengths, &strides)?.temporary(self.session)?;
            multiply(shares)?;
            Reduction::sum(blend).run(self.session, shares.strided(), dw.strided(), None)
        }
    }
}

fn unfold((windows, [x, unfolded]): (WindowsView, [IndexedView; 2])) {
    windows.each_position(|image, place| {
        windows.each_tap(place, |taps, source, is_within| {
            // Padding reads the first element, which spares the inner loop a branch.
            let source = Vec::from_iter(source.iter().map(|at| is_within.select(*at, 0)));
            windows.each_channel(|channel| {
                let value = x.at([image, channel], &source).read(unfolded.element().into());
                unfolded
                    .at([image, channel], &[place, taps].concat())
                    .write(is_within.select(value, 0));
            });
        });
    });
}

fn fold(
    (windows, [dx, unfolded], channels, blend): (WindowsView, [IndexedView; 2], Value, Blender),
) {
    windows.each_position(|image, place| {
        let readers = windows.readers(place);
        windows.each_channel(|bundle| {
            let own: [_; FOLDED_AT_ONCE] = from_fn(|at| bundle * FOLDED_AT_ONCE as i64 + at as i64);
            let sums = own.map(|_| Value::new(0, blend.ty));
            windows.each_reader(&readers, |taps, reader| {
                for (channel, sum) in own.into_iter().zip(sums) {
                    let term =
                        unfolded.at([image, channel.min(channels - 1)], &[reader, taps].concat());
                    sum.set(sum + term.read(sum.ty));
                }
            });
            for (channel, sum) in own.into_iter().zip(sums) {
                when(channel.is_below(channels), || {
                    blend.store(dx.at([image, channel], place), sum)
                });
            }
        });
    });
}
