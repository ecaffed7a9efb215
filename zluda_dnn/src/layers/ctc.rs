//! The loss of connectionist temporal classification, and its gradient. Label 0 is the blank.
//!
//! The gradient is that of the softmax's input, even where the program has applied the softmax.
//!
//! A path goes through a sequence's states: its labels, with a blank before, between and after them.

use zluda_math::kernel::{Grid, View, barrier, each_in_block, each_tile, thread};

use super::prelude::*;
use super::softmax::Softmax;

const DEFAULT_LONGEST_LABELS: i32 = 256;

#[derive(Clone, Copy)]
struct CtcLoss {
    compute: cudnnDataType_t,
    normalization: cudnnLossNormalizationMode_t,
    /// What becomes of the gradient of a sequence that is too short for its labels.
    impossible: cudnnCTCGradMode_t,
    longest_labels: i32,
}
object!(CtcLoss, DnnCtcLoss);

/// Arrays of 32-bit integers on the GPU.
#[derive(Clone, Copy)]
struct Targets {
    /// Those of all sequences, one after another.
    labels: Strided,
    label_counts: Strided,
    step_counts: Strided,
    longest_labels: i64,
}

/// One sequence, in a kernel.
#[derive(Clone, Copy)]
struct Sequence {
    labels: View,
    first_label: Value,
    label_count: Value,
    steps: Value,
}

impl Sequence {
    /// What is on the GPU cannot be checked before, so it is kept within bounds.
    fn label(self, number: Value, alphabet: Value) -> Value {
        self.labels.get(self.first_label + number, 0).real.to(Type::I64).max(0).min(alphabet - 1)
    }

    fn symbol(self, state: Value, alphabet: Value) -> Value {
        let symbol = Value::index(0);
        when((state & 1).equals(1), || symbol.set(self.label(state >> 1, alphabet)));
        symbol
    }
}

/// The logarithm of the sum of the exponentials.
fn log_sum(a: Value, b: Value) -> Value {
    let sum = a.max(b) + ln((-(a - b).abs()).exp() + 1);
    (a.equals(b) & a.equals(f64::NEG_INFINITY)).select(a, sum)
}

/// Fills `paths[direction, sequence, step, state]` with the logarithm of the probability of all paths
/// to there: from the start including that step, and from the end excluding it. `notes` gets each
/// sequence's first label, its number of labels and its steps, and `costs` its loss.
fn trace(
    queue: &Queue,
    logs: Strided,
    targets: Targets,
    [paths, notes, costs]: [Strided; 3],
) -> Result {
    let sizes = [logs.lengths()[0], logs.lengths()[1], logs.lengths()[2], paths.lengths()[3]];
    let arrays =
        [logs, targets.labels, targets.label_counts, targets.step_counts, paths, notes, costs]
            .map(|it| it.start());
    let threads = Grid::covering([sizes[3], 1], 1).threads;
    let grid = Grid { count: 1, blocks: [sizes[1].min(1 << 15), paths.lengths()[0]], threads };
    // SAFETY: `logs` and `paths` have no gaps, and the kernel keeps its indices within the sizes.
    unsafe {
        queue.launch(
            "ctc_paths",
            grid,
            (arrays, sizes, paths.lengths()[0]),
            |(arrays, sizes, directions)| {
                let (
                    [logs, labels, label_counts, step_counts, paths, notes, costs],
                    [most_steps, batch, alphabet, most_states],
                ) = (arrays, sizes);
                let integer = |array: View, at| array.get(at, 0).real.to(Type::I64).max(0);
                each_tile(0, batch, 1, |member| {
                    let first_label = Value::index(0);
                    each(0, member, 1, |earlier| {
                        first_label.set(first_label + integer(label_counts, earlier))
                    });
                    let label_count = integer(label_counts, member);
                    let steps = integer(step_counts, member).min(most_steps);
                    let (fits, is_possible) =
                        (!label_count.is_above(most_states >> 1), !label_count.is_above(steps));
                    let label_count = label_count.min(most_states >> 1);
                    let (sequence, states) =
                        (Sequence { labels, first_label, label_count, steps }, label_count * 2 + 1);
                    let never = Value::new(f64::NEG_INFINITY, logs.element.into());
                    let emitted = |step, state| {
                        logs.get(
                            (step * batch + member) * alphabet + sequence.symbol(state, alphabet),
                            0,
                        )
                        .real
                    };
                    each_tile(1, directions, 1, |direction| {
                        // The backward pass is the forward one with the steps and the states reversed.
                        let is_forward = direction.equals(0);
                        let turned =
                            |at: Value, count: Value| is_forward.select(at, count - 1 - at);
                        let place = |step, state| {
                            ((direction * batch + member) * most_steps + step) * most_states + state
                        };
                        each(0, sequence.steps, 1, |turn| {
                            each_in_block((0, states), |rank| {
                                let (step, state) =
                                    (turned(turn, sequence.steps), turned(rank, states));
                                let total = (turn.equals(0) & rank.is_below(2))
                                    .select(constant(0.0, never), never);
                                for back in 0..3 {
                                    when(turn.is_above(0) & !rank.is_below(back), || {
                                        let (before, from) = (
                                            turned(turn - 1, sequence.steps),
                                            turned(rank - back, states),
                                        );
                                        let term = paths.get(place(before, from), 0).real;
                                        when(!is_forward, || {
                                            term.set(term + emitted(before, from))
                                        });
                                        let is_repeat = sequence
                                            .symbol(state, alphabet)
                                            .equals(sequence.symbol(from, alphabet));
                                        total.set(log_sum(
                                            total,
                                            if back == 2 {
                                                is_repeat.select(never, term)
                                            } else {
                                                term
                                            },
                                        ));
                                    });
                                }
                                when(is_forward, || total.set(total + emitted(step, state)));
                                paths.set(place(step, state), 0, total);
                            });
                            barrier();
                        });
                        when(is_forward & thread().equals(0), || {
                            let total =
                                (steps.equals(0) & is_possible).select(constant(0.0, never), never);
                            when(steps.is_above(0) & fits, || {
                                each((states - 2).max(0), states, 1, |state| {
                                    total.set(log_sum(
                                        total,
                                        paths.get(place(steps - 1, state), 0).real,
                                    ))
                                });
                            });
                            // The descriptor promised fewer labels.
                            costs.set(member, 0, (fits | !is_possible).select(-total, f64::NAN));
                            for (at, note) in (0..).zip([first_label, sequence.label_count, steps])
                            {
                                notes.set(member * 3 + at, 0, note);
                            }
                        });
                    });
                });
            },
        )
    }
}

impl CtcLoss {
    fn compute(
        &self,
        queue: &Queue,
        inputs: Strided,
        targets: Targets,
        costs: Strided,
        gradients: Option<Strided>,
    ) -> Result {
        let ([steps, batch, alphabet], compute) =
            ([0, 1, 2].map(|axis| inputs.lengths()[axis]), inputs.compute());
        let (logs, blend) = (
            Strided::temporary(queue, compute, &[steps, batch, alphabet])?,
            Blend::replacing(compute),
        );
        let is_normalized = self.normalization == CUDNN_LOSS_NORMALIZATION_NONE;
        if is_normalized {
            map(
                queue,
                "ctc_logarithms",
                ([logs, inputs], []),
                blend,
                |([log, input], []), blend| log.write(ln(input.read(blend.ty))),
            )?;
        } else {
            Softmax { groups: logs.first_along([2]).lengths(), is_logarithmic: true, blend }
                .forward(queue, inputs, logs)?;
        }
        let states = 2 * targets.longest_labels + 1;
        let paths = Strided::temporary(
            queue,
            compute,
            &[1 + i64::from(gradients.is_some()), batch, steps, states],
        )?;
        let (notes, losses) = (
            Strided::temporary(queue, Element::I64, &[1, batch, 3])?,
            Strided::temporary(queue, compute, &[1, batch])?,
        );
        trace(queue, logs, targets, [paths, notes, losses])?;
        map(queue, "ctc_costs", ([costs, losses], []), blend, |([cost, loss], []), blend| {
            let loss = loss.read(blend.ty);
            cost.write((!loss.equals(f64::INFINITY)).select(loss, 0));
        })?;

        let Some(gradients) = gradients else { return Ok(()) };
        let [from_start, from_end] = [0, 1]
            .map(|at| paths.slice(0, at, 1).restrided(&[steps, batch], &[states, steps * states]));
        let tensors = [
            gradients,
            logs,
            losses,
            notes.first_along([2]),
            from_start,
            from_end,
            logs.coordinate(0),
            logs.coordinate(2),
        ];
        let skips = self.impossible == CUDNN_CTC_SKIP_OOB_GRADIENTS;
        let parameters = (targets.labels.start(), alphabet, Fixed(skips), blend);
        map(
            queue,
            "ctc_gradients",
            (tensors, []),
            parameters,
            |(cells, []), (labels, alphabet, skips, blend)| {
                let ([gradient, log, loss, notes, from_start, from_end, step, symbol], ty) =
                    (cells, blend.ty);
                let [first_label, label_count, steps] =
                    [0, 1, 2].map(|at| notes.after(at).read(Type::I64));
                let (sequence, loss) =
                    (Sequence { labels, first_label, label_count, steps }, loss.read(ty));
                let (is_possible, result) = (!loss.equals(f64::INFINITY), Value::new(0, ty));
                when(is_possible & step.offset.is_below(steps), || {
                    let (share, probability) = (Value::new(0, ty), log.read(ty).exp());
                    each(symbol.offset.min(1), label_count * 2 + 1, 2, |state| {
                        when(sequence.symbol(state, alphabet).equals(symbol.offset), || {
                            share.set(
                                share
                                    + (from_start.after(state).read(ty)
                                        + from_end.after(state).read(ty)
                                        + loss)
                                        .exp(),
                            )
                        })
                    });
                    result.set(probability - share);
                });
                if skips {
                    when(is_possible, || gradient.write(result))
                } else {
                    gradient.write(result)
                }
            },
        )
    }
}

fn check_tensors(
    algorithm: cudnnCTCLossAlgo_t,
    inputs: Tensor,
    gradients: Option<Tensor>,
) -> Result {
    valid(algorithm.is_declared() && inputs.rank() == 3)?;
    valid(
        gradients.is_none_or(|it| it.lengths() == inputs.lengths() && it.element == inputs.element),
    )?;
    supported([Element::F32, Element::F64].contains(&inputs.element), "CTC loss in this type")
}

/// The inputs, the costs and the gradients.
fn located(
    handle: &Handle,
    (inputs, data): (Tensor, Address),
    costs: Address,
    gradients: (Option<Tensor>, Address),
) -> Result<(Strided, Strided, Option<Strided>)> {
    valid(gradients.0.is_some() || gradients.1.is_null())?;
    let costs = handle.packed(inputs.element, costs, &[1, inputs.lengths()[1]])?;
    Ok((
        handle.strided(inputs, data)?,
        costs,
        handle.optional(gradients.0.unwrap_or(inputs), gradients.1)?,
    ))
}

/// The numbers of labels, the numbers of steps and the labels, from the host.
///
/// # Safety
/// The arrays must be null, or have a count for each sequence and all the labels.
unsafe fn read_targets(
    inputs: Tensor,
    [labels, label_counts, step_counts]: [*const i32; 3],
) -> Result<[Vec<i64>; 3]> {
    let [steps, batch, alphabet] = [0, 1, 2].map(|axis| inputs.lengths()[axis]);
    let read = |array, count: i64, most: i64| {
        if count == 0 {
            return Ok(Vec::new());
        }
        // SAFETY: the caller's promise.
        let values = unsafe { integers(array, count as usize) }?;
        valid(values.iter().all(|it| (0..=most).contains(it))).map(|()| values)
    };
    let (label_counts, step_counts) =
        (read(label_counts, batch, i64::MAX)?, read(step_counts, batch, steps)?);
    let labels = read(labels, label_counts.iter().sum(), alphabet - 1)?;
    Ok([label_counts, step_counts, labels])
}

#[entry(cudnnCreateCTCLossDescriptor)]
fn create(out: OutPointer) -> Result {
    let (compute, normalization) = (CUDNN_DATA_FLOAT, CUDNN_LOSS_NORMALIZATION_NONE);
    CtcLoss {
        compute,
        normalization,
        impossible: CUDNN_CTC_ZERO_OOB_GRADIENTS,
        longest_labels: DEFAULT_LONGEST_LABELS,
    }
    .register(out)
}

#[entry(cudnnDestroyCTCLossDescriptor)]
fn destroy(descriptor: Address) -> Result {
    CtcLoss::destroy(descriptor)
}

#[entry(cudnnSetCTCLossDescriptor_v9)]
fn set_v9(
    Live(it): Live<CtcLoss>,
    compute: cudnnDataType_t,
    normalization: cudnnLossNormalizationMode_t,
    impossible: cudnnCTCGradMode_t,
    longest_labels: i32,
) -> Result {
    valid(
        compute.is_declared()
            && normalization.is_declared()
            && impossible.is_declared()
            && longest_labels >= 0,
    )?;
    *it.lock() = CtcLoss { compute, normalization, impossible, longest_labels };
    Ok(())
}

/// The older option has the newer one's values.
#[entry(cudnnSetCTCLossDescriptor_v8)]
fn set_v8(
    it: Live<CtcLoss>,
    compute: cudnnDataType_t,
    normalization: cudnnLossNormalizationMode_t,
    nan: cudnnNanPropagation_t,
    longest_labels: i32,
) -> Result {
    set_v9(it, compute, normalization, cudnnCTCGradMode_t(nan.0), longest_labels)
}

#[entry(cudnnSetCTCLossDescriptorEx)]
fn set_ex(
    it: Live<CtcLoss>,
    compute: cudnnDataType_t,
    normalization: cudnnLossNormalizationMode_t,
    nan: cudnnNanPropagation_t,
) -> Result {
    set_v8(it, compute, normalization, nan, DEFAULT_LONGEST_LABELS)
}

#[entry(cudnnSetCTCLossDescriptor)]
fn set(it: Live<CtcLoss>, compute: cudnnDataType_t) -> Result {
    set_ex(it, compute, CUDNN_LOSS_NORMALIZATION_NONE, CUDNN_NOT_PROPAGATE_NAN)
}

#[entry(cudnnGetCTCLossDescriptor_v9)]
fn get_v9(
    it: CtcLoss,
    compute: Option<Out<cudnnDataType_t>>,
    normalization: Option<Out<cudnnLossNormalizationMode_t>>,
    impossible: Option<Out<cudnnCTCGradMode_t>>,
    longest_labels: Option<Out<i32>>,
) -> Result {
    give(compute, it.compute);
    give(normalization, it.normalization);
    give(impossible, it.impossible);
    give(longest_labels, it.longest_labels);
    Ok(())
}

#[entry(cudnnGetCTCLossDescriptor_v8)]
fn get_v8(
    it: CtcLoss,
    compute: Option<Out<cudnnDataType_t>>,
    normalization: Option<Out<cudnnLossNormalizationMode_t>>,
    nan: Option<Out<cudnnNanPropagation_t>>,
    longest_labels: Option<Out<i32>>,
) -> Result {
    give(nan, cudnnNanPropagation_t(it.impossible.0));
    get_v9(it, compute, normalization, None, longest_labels)
}

#[entry(cudnnGetCTCLossDescriptorEx)]
fn get_ex(
    it: CtcLoss,
    compute: Option<Out<cudnnDataType_t>>,
    normalization: Option<Out<cudnnLossNormalizationMode_t>>,
    nan: Option<Out<cudnnNanPropagation_t>>,
) -> Result {
    get_v8(it, compute, normalization, nan, None)
}

#[entry(cudnnGetCTCLossDescriptor)]
fn get(it: CtcLoss, compute: Out<cudnnDataType_t>) -> Result {
    compute.write(it.compute)
}

#[entry(cudnnGetCTCLossWorkspaceSize)]
unsafe fn workspace_size(
    _: Handle,
    inputs: Tensor,
    gradients: Option<Tensor>,
    labels: *const i32,
    label_counts: *const i32,
    step_counts: *const i32,
    algorithm: cudnnCTCLossAlgo_t,
    _: CtcLoss,
    out: Out<usize>,
) -> Result {
    check_tensors(algorithm, inputs, gradients)?;
    // SAFETY: the caller vouches for the arrays.
    unsafe { read_targets(inputs, [labels, label_counts, step_counts]) }.and_then(|_| out.write(0))
}

#[entry(cudnnGetCTCLossWorkspaceSize_v8)]
fn workspace_size_v8(
    _: Handle,
    algorithm: cudnnCTCLossAlgo_t,
    _: CtcLoss,
    inputs: Tensor,
    gradients: Option<Tensor>,
    out: Out<usize>,
) -> Result {
    check_tensors(algorithm, inputs, gradients).and_then(|()| out.write(0))
}

#[entry(cudnnCTCLoss)]
unsafe fn loss(
    handle: Handle,
    inputs: Tensor,
    data: Address,
    labels: *const i32,
    label_counts: *const i32,
    step_counts: *const i32,
    costs: Address,
    gradients: Option<Tensor>,
    gradient_data: Address,
    algorithm: cudnnCTCLossAlgo_t,
    it: CtcLoss,
    _workspace: Address,
    _workspace_size: usize,
) -> Result {
    check_tensors(algorithm, inputs, gradients)?;
    // SAFETY: the caller vouches for the arrays.
    let lists = unsafe { read_targets(inputs, [labels, label_counts, step_counts]) }?;
    let (batch, longest_labels) =
        (inputs.lengths()[1], lists[0].iter().copied().max().unwrap_or(0));
    let (inputs, costs, gradients) =
        located(&handle, (inputs, data), costs, (gradients, gradient_data))?;
    // With one more, as there may be no labels.
    let table = Table::new(&handle, lists.concat().into_iter().chain([0]))?;
    handle.submit(move |queue| {
        let [label_counts, step_counts, labels] =
            [0, 1, 2].map(|list| table.values().slice(0, list * batch, 1));
        it.compute(
            queue,
            inputs,
            Targets { labels, label_counts, step_counts, longest_labels },
            costs,
            gradients,
        )
    })
}

#[entry(cudnnCTCLoss_v8)]
fn loss_v8(
    handle: Handle,
    algorithm: cudnnCTCLossAlgo_t,
    it: CtcLoss,
    inputs: Tensor,
    data: Address,
    labels: Address,
    label_counts: Address,
    step_counts: Address,
    costs: Address,
    gradients: Option<Tensor>,
    gradient_data: Address,
    _workspace_size: usize,
    _workspace: Address,
) -> Result {
    check_tensors(algorithm, inputs, gradients)?;
    let ([steps, batch], integers) = ([0, 1].map(|axis| inputs.lengths()[axis]), |data, count| {
        handle.packed(Element::I32, data, &[count])
    });
    let targets = Targets {
        labels: integers(labels, 1)?,
        label_counts: integers(label_counts, batch)?,
        step_counts: integers(step_counts, batch)?,
        // A path takes a step for each label.
        longest_labels: steps.min(it.longest_labels.into()),
    };
    let (inputs, costs, gradients) =
        located(&handle, (inputs, data), costs, (gradients, gradient_data))?;
    handle.submit(move |queue| it.compute(queue, inputs, targets, costs, gradients))
}
