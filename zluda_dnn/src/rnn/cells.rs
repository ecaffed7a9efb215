//! The arithmetic of one step, after its products. A thread has one hidden value and all its gates.
//!
//! An LSTM's gates are input, forget, new and output. A GRU's are reset, update and new.

use super::network::Network;
use super::packing::Step;
use super::tape::Record;
use crate::layers::prelude::*;

/// The kind of cell, the type of arithmetic and whether clipping keeps NaNs; the distance between
/// gates; and the limits of the memory.
type Settings = (Fixed<(u32, Element, bool)>, i64, Option<[Scalar; 2]>);

fn settings(network: &Network, compute: Element) -> Settings {
    let limits = network.clip.limits.map(|it| Scalar::new(it, compute));
    let clips = network.cell == CUDNN_LSTM && network.clip.mode == CUDNN_RNN_CLIP_MINMAX;
    (
        Fixed((network.cell.0, compute, propagates(network.clip.nan))),
        network.hidden,
        clips.then_some(limits),
    )
}

fn clipped(memory: Value, limits: Option<[Number; 2]>, propagates_nan: bool) -> Value {
    let Some([lower, upper]) = limits else { return memory };
    let clipped = memory.max(lower.real).min(upper.real);
    if propagates_nan { with_nan_of(memory, clipped) } else { clipped }
}

fn first_gate(network: &Network, all: Strided) -> Strided {
    all.slice(1, 0, network.hidden)
}

/// Each matrix but the record's has the step's rows.
pub struct Advance {
    /// The products with the input and with the state. A skipped input serves for every gate.
    pub products: [Strided; 2],
    pub biases: [Option<Strided>; 2],
    /// The state, or what is to be projected to it.
    pub hidden: Strided,
    pub memory: Option<Strided>,
    /// Gets a copy of the state.
    pub output: Option<Strided>,
    pub record: Option<Record>,
}

impl Advance {
    pub fn run(&self, queue: &Queue, network: &Network, step: Step) -> Result {
        let [from_input, from_state] = self.products.map(|it| first_gate(network, it));
        let [input_bias, state_bias] = self.biases.map(|it| it.map(|it| first_gate(network, it)));
        let saved = |part: &dyn Fn(Record) -> Option<Strided>| {
            self.record.and_then(part).map(|it| step.of(it))
        };
        let optional = [
            input_bias,
            state_bias,
            self.memory,
            self.output,
            saved(&|it| Some(first_gate(network, it.gates))),
            saved(&|it| it.memory),
            saved(&|it| it.projected.is_none().then_some(it.previous)),
        ];
        let input_step =
            if self.products[0].lengths()[1] == network.hidden { 0 } else { network.hidden };
        let parameters = (settings(network, from_state.compute()), input_step);
        map(
            queue,
            "rnn_cell",
            ([self.hidden, from_input, from_state], optional),
            parameters,
            |cells, parameters| {
                let (
                    [hidden, from_input, from_state],
                    [
                        input_bias,
                        state_bias,
                        memory,
                        output,
                        saved_gates,
                        saved_memory,
                        saved_previous,
                    ],
                ) = cells;
                let (((cell, compute, propagates_nan), gate_step, limits), input_step) = parameters;
                let ty = Type::from(compute);
                let biased = |product: Cell, bias: Option<Cell>, gate: i64| {
                    let product = product.read(ty);
                    bias.map_or(product, |bias| product + bias.after(gate_step * gate).read(ty))
                };
                let of_input = |gate| biased(from_input.after(input_step * gate), input_bias, gate);
                let of_state = |gate| biased(from_state.after(gate_step * gate), state_bias, gate);
                let sum = |gate| of_input(gate) + of_state(gate);
                saved_previous.inspect(|it| it.write(hidden.read(ty)));
                let (gates, remembered, state) = match (cudnnRNNMode_t(cell), memory) {
                    (_, Some(memory)) => {
                        let gates =
                            vec![sigmoid(sum(0)), sigmoid(sum(1)), tanh(sum(2)), sigmoid(sum(3))];
                        let before = memory.read(ty);
                        let after = clipped(
                            gates[1].mul_add(before, gates[0] * gates[2]),
                            limits,
                            propagates_nan,
                        );
                        memory.write(after);
                        let state = gates[3] * tanh(after);
                        (gates, Some(before), state)
                    }
                    (CUDNN_GRU, _) => {
                        let (reset, update, recalled) =
                            (sigmoid(sum(0)), sigmoid(sum(1)), of_state(2));
                        let new = tanh(reset.mul_add(recalled, of_input(2)));
                        (
                            vec![reset, update, new],
                            Some(recalled),
                            update.mul_add(hidden.read(ty) - new, new),
                        )
                    }
                    (cell, _) => {
                        let sum = sum(0);
                        let state = if cell == CUDNN_RNN_TANH {
                            tanh(sum)
                        } else {
                            with_nan_of(sum, sum.max(0))
                        };
                        (vec![state], None, state)
                    }
                };
                for (gate, value) in (0..).zip(gates) {
                    saved_gates.inspect(|it| it.after(gate_step * gate).write(value));
                }
                saved_memory.zip(remembered).inspect(|(it, value)| it.write(*value));
                [Some(hidden), output].into_iter().flatten().for_each(|it| it.write(state));
            },
        )
    }
}

/// Finds the gradients of a step's products. A GRU also leaves in `dhidden` what bypasses them.
pub struct Retreat {
    /// Of [`Advance::hidden`], from later steps.
    pub dhidden: Strided,
    pub doutput: Option<Strided>,
    pub dmemory: Option<Strided>,
    pub record: Record,
}

impl Retreat {
    pub fn run(&self, queue: &Queue, network: &Network, step: Step) -> Result {
        let Record { gates, previous, memory, dproducts, .. } = self.record;
        let [gates, dinput, dstate] =
            [gates, dproducts[0], dproducts[1]].map(|it| step.of(first_gate(network, it)));
        let previous = (network.cell == CUDNN_GRU).then(|| step.of(previous));
        let tensors = (
            [self.dhidden, gates, dinput, dstate],
            [self.doutput, self.dmemory, memory.map(|it| step.of(it)), previous],
        );
        map(
            queue,
            "rnn_cell_backward",
            tensors,
            settings(network, gates.compute()),
            |cells, settings| {
                let ([dhidden, gates, dinput, dstate], [doutput, dmemory, memory, previous]) =
                    cells;
                let ((cell, compute, propagates_nan), gate_step, limits) = settings;
                let ty = Type::from(compute);
                let gate = |gate: i64| gates.after(gate_step * gate).read(ty);
                let store = |to: Cell, values: &[Value]| {
                    (0..).zip(values).for_each(|(gate, it)| to.after(gate_step * gate).write(*it))
                };
                let [sigmoid_slope, tanh_slope]: [fn(Value) -> Value; 2] =
                    [|y| y * (-y + 1), |y| (-y).mul_add(y, 1)];
                let dh = doutput.into_iter().fold(dhidden.read(ty), |sum, it| sum + it.read(ty));
                match (memory.map(|it| it.read(ty)), dmemory, previous) {
                    (Some(before), Some(dmemory), _) => {
                        let [input, forget, new, output] = [0, 1, 2, 3].map(gate);
                        let unclipped = forget.mul_add(before, input * new);
                        let after = clipped(unclipped, limits, propagates_nan);
                        let shown = tanh(after);
                        let dafter = (dh * output).mul_add(tanh_slope(shown), dmemory.read(ty));
                        let dc = if limits.is_some() {
                            after.equals(unclipped).select(dafter, 0)
                        } else {
                            dafter
                        };
                        dmemory.write(dc * forget);
                        let sides =
                            [(dc * new, input), (dc * before, forget), (dh * shown, output)];
                        let [dinput_gate, dforget, doutput] =
                            sides.map(|(d, gate)| d * sigmoid_slope(gate));
                        store(
                            dinput,
                            &[dinput_gate, dforget, dc * input * tanh_slope(new), doutput],
                        );
                    }
                    (Some(recalled), _, Some(previous)) => {
                        let [reset, update, new] = [0, 1, 2].map(gate);
                        let dnew = dh * (-update + 1) * tanh_slope(new);
                        let dreset = dnew * recalled * sigmoid_slope(reset);
                        let dupdate = dh * (previous.read(ty) - new) * sigmoid_slope(update);
                        store(dinput, &[dreset, dupdate, dnew]);
                        store(dstate, &[dreset, dupdate, dnew * reset]);
                        dhidden.write(dh * update);
                    }
                    _ if cell == CUDNN_RNN_TANH.0 => dinput.write(dh * tanh_slope(gate(0))),
                    _ => dinput.write(gate(0).is_above(0).select(dh, 0)),
                }
            },
        )
    }
}
