//! Recurrent networks on the CPU, from the equations in cuDNN's manual.

use crate::dnn::layers::case::*;

#[derive(Clone, Copy, Debug)]
pub struct Network {
    pub cell: cudnnRNNMode_t,
    pub bias: cudnnRNNBiasMode_t,
    pub skips_input: bool,
    pub directions: usize,
    pub layers: usize,
    pub inputs: usize,
    pub hidden: usize,
    pub outputs: usize,
    pub clip: Option<f64>,
}

/// Where a linear layer's matrix and bias start in the weight space.
pub type Linear = [Option<usize>; 2];

impl Network {
    pub fn gates(&self) -> usize {
        [1, 1, 4, 3][self.cell.0 as usize]
    }

    pub fn units(&self) -> usize {
        self.layers * self.directions
    }

    /// Those of each unit, and the size of the space.
    pub fn layout(&self) -> (Vec<Vec<Linear>>, usize) {
        let (gates, mut end) = (self.gates(), 0);
        let mut next = |size: usize| {
            end += size;
            (size > 0).then_some(end - size)
        };
        let mut units = Vec::from_iter((0..self.units()).map(|unit| {
            let first_inputs = if self.skips_input { 0 } else { self.inputs };
            let inputs =
                if unit < self.directions { first_inputs } else { self.directions * self.outputs };
            let mut widths = [vec![inputs; gates], vec![self.outputs; gates]].concat();
            widths.extend((self.outputs < self.hidden).then_some(self.outputs));
            Vec::from_iter(widths.into_iter().map(|width| [next(width * self.hidden), None]))
        }));
        for (number, linear) in
            units.iter_mut().flat_map(|unit| unit.iter_mut().take(2 * gates).enumerate())
        {
            let single =
                if number < gates { CUDNN_RNN_SINGLE_INP_BIAS } else { CUDNN_RNN_SINGLE_REC_BIAS };
            linear[1] = next(if [single, CUDNN_RNN_DOUBLE_BIAS].contains(&self.bias) {
                self.hidden
            } else {
                0
            });
        }
        (units, end)
    }

    /// Updates one sequence's state and memory.
    fn step(
        &self,
        linears: &[Linear],
        weights: &[f64],
        x: &[f64],
        h: &mut Vec<f64>,
        c: &mut [f64],
    ) {
        let row = |number: usize, row: usize, vector: &[f64]| {
            let [matrix, bias] = linears[number];
            let product = |start: usize| {
                vector.iter().zip(&weights[start + row * vector.len()..]).map(|(a, b)| a * b).sum()
            };
            matrix.map_or_else(|| vector[row], product)
                + bias.map_or(0.0, |start| weights[start + row])
        };
        let hidden = Vec::from_iter((0..self.hidden).map(|at| {
            let parts = |gate| [row(gate, at, x), row(self.gates() + gate, at, h)];
            let sum = |gate| parts(gate).iter().sum::<f64>();
            match self.cell {
                CUDNN_RNN_RELU => sum(0).max(0.0),
                CUDNN_RNN_TANH => sum(0).tanh(),
                CUDNN_LSTM => {
                    let limit = self.clip.unwrap_or(f64::INFINITY);
                    c[at] = (sigmoid(sum(1)) * c[at] + sigmoid(sum(0)) * sum(2).tanh())
                        .clamp(-limit, limit);
                    sigmoid(sum(3)) * c[at].tanh()
                }
                _ => {
                    let (update, [from_input, from_state]) = (sigmoid(sum(1)), parts(2));
                    (1.0 - update) * (from_input + sigmoid(sum(0)) * from_state).tanh()
                        + update * h[at]
                }
            }
        }));
        *h = if self.outputs < self.hidden {
            (0..self.outputs).map(|at| row(8, at, &hidden)).collect()
        } else {
            hidden
        };
    }

    /// From x, hx, cx and the weights to y, hy and cy. Steps come first in x and y, and y's padding is 0.
    pub fn run(&self, lengths: &[usize], [x, hx, cx, weights]: &[Values; 4]) -> [Values; 3] {
        let mut y =
            Values::new(&[x.lengths[0], lengths.len(), self.directions * self.outputs], |_| 0.0);
        let (mut hy, mut cy, layout) = (hx.clone(), cx.clone(), self.layout().0);
        let range = |all: &Values, first: usize, sequence: usize| {
            let start = (first * lengths.len() + sequence) * all.lengths[2];
            start..start + all.lengths[2]
        };
        for (sequence, &length) in lengths.iter().enumerate() {
            let mut rows =
                Vec::from_iter((0..length).map(|step| x.values[range(x, step, sequence)].to_vec()));
            for layer in 0..self.layers {
                let mut outputs = vec![Vec::new(); length];
                let units = layout.iter().enumerate().skip(layer * self.directions);
                for (unit, linears) in units.take(self.directions) {
                    let (mut h, c) = (
                        hx.values[range(hx, unit, sequence)].to_vec(),
                        &mut cy.values[range(cx, unit, sequence)],
                    );
                    for turn in 0..length {
                        let step =
                            if unit % self.directions == 1 { length - 1 - turn } else { turn };
                        self.step(linears, &weights.values, &rows[step], &mut h, c);
                        outputs[step].extend(&h);
                    }
                    hy.values[range(hx, unit, sequence)].copy_from_slice(&h);
                }
                rows = outputs;
            }
            for (step, row) in rows.iter().enumerate() {
                let place = range(&y, step, sequence);
                y.values[place].copy_from_slice(row);
            }
        }
        [y, hy, cy]
    }
}
