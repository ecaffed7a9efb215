//! Kernels for groups with so few channels that matrix products would be nearly empty.

use zluda_math::kernel::{Grid, Type, Value, WARP, each, each_column, lane, when};

use super::windows::{Indexed, IndexedView, Side, Windows, WindowsView, divide, unflatten};
use super::{Direction, Problem, has_channels_last};
use crate::compute::{Blend, Blender, Cell};
use crate::prelude::*;

/// The pairs of an input and an output channel in one group.
const MOST_PAIRS: i64 = 16;

/// The geometry; x, w and y; a group's inputs and outputs; and alpha and beta.
type Operands = (WindowsView, [IndexedView; 3], [Value; 2], Blender);

fn group_channels(problem: &Problem) -> [i64; 2] {
    let filter = problem.tensors[1].lengths();
    [filter[1], filter[0] / problem.groups()]
}

pub fn suits(problem: &Problem) -> bool {
    let [inputs, outputs] = group_channels(problem);
    problem.groups() > 1 && inputs * outputs <= MOST_PAIRS && problem.tensors[1].count() < 1 << 30
}

/// # Safety
/// The tensors must be on the GPU.
pub unsafe fn run(queue: &Queue, problem: &Problem, blend: Blend) -> Result {
    let ([x, w, y], result) = (problem.tensors, problem.result());
    let shared =
        |side| Windows::new(problem, side, result.lengths()[1], has_channels_last(&result));
    let (name, windows, kernel): (_, _, fn(Operands)) = match problem.direction {
        Direction::Forward => ("convolve", shared(Side::Output), forward),
        Direction::BackwardData => ("convolve_back", shared(Side::Input), backward_data),
        Direction::BackwardFilter => (
            "convolve_filter",
            Windows::new(problem, Side::Output, w.count(), false),
            backward_filter,
        ),
    };
    let grid = match problem.direction {
        Direction::BackwardFilter => Grid::by_warps([WARP, w.count()], 1),
        _ => windows.grid(),
    };
    let tensors = [x.into(), Indexed::from(w).ending_in_taps(problem), y.into()];
    // SAFETY: the kernels stay within the tensors.
    unsafe { queue.launch(name, grid, (windows, tensors, group_channels(problem), blend), kernel) }
}

fn add_product(sum: Value, a: Cell, b: Cell) {
    sum.set(a.read(sum.ty).mul_add(b.read(sum.ty), sum));
}

fn forward((windows, [x, w, y], channels, blend): Operands) {
    let [inputs, outputs] = channels.map(|count| count.to(Type::I32));
    windows.each_position(|image, place| {
        windows.each_channel(|k| {
            let (first, sum) =
                (divide(k.to(Type::I32), outputs).0 * inputs, Value::new(0, blend.ty));
            windows.each_tap(place, |taps, source, is_within| {
                when(is_within, || {
                    each(0, inputs, 1, |c| {
                        add_product(sum, x.at([image, first + c], source), w.at([k, c], taps));
                    });
                });
            });
            blend.store(y.at([image, k], place), sum);
        });
    });
}

fn backward_data((windows, [x, w, y], channels, blend): Operands) {
    let [inputs, outputs] = channels.map(|count| count.to(Type::I32));
    windows.each_position(|image, place| {
        let readers = windows.readers(place);
        windows.each_channel(|channel| {
            let ((group, c), sum) =
                (divide(channel.to(Type::I32), inputs), Value::new(0, blend.ty));
            windows.each_reader(&readers, |taps, reader| {
                each(group * outputs, (group + 1) * outputs, 1, |k| {
                    add_product(sum, y.at([image, k], reader), w.at([k, c], taps));
                });
            });
            blend.store(x.at([image, channel], place), sum);
        });
    });
}

/// A warp makes each weight.
fn backward_filter((windows, [x, w, y], channels, blend): Operands) {
    let [inputs, outputs] = channels.map(|count| count.to(Type::I32));
    let [positions, weights] = windows.counts;
    each_column((0, weights.to(Type::I32)), |weight| {
        let (pair, taps) = unflatten(weight, windows.axes.iter().map(|axis| axis.taps).collect());
        let (k, c) = divide(pair, inputs);
        let (channel, sum) = (divide(k, outputs).0 * inputs + c, Value::new(0, blend.ty));
        each(lane().to(Type::I32), positions, WARP, |position| {
            let (image, place) = windows.locate(position);
            let sources = (0..taps.len()).map(|it| windows.axes[it].source(place[it], taps[it]));
            let (source, checks): (Vec<_>, Vec<_>) = sources.unzip();
            when(checks.into_iter().reduce(|a, b| a & b).expect("there is an axis"), || {
                add_product(sum, x.at([image, channel], &source), y.at([image, k], &place));
            });
        });
        let sum = sum.sum_over_warp();
        when(lane().equals(0), || blend.store(w.at([k, c], &taps), sum));
    });
}
