//! The forward pass, and what all passes have.

use zluda_math::Operation::{None as Plain, Transpose};

use super::cells::Advance;
use super::network::Network;
use super::packing::Packing;
use super::tape::{Record, Tape};
use super::weights::Weights;
use super::{convert, multiply};
use crate::layers::dropout::Dropout;
use crate::layers::prelude::*;

pub struct Pass {
    pub network: Network,
    pub data: Element,
    pub batch: i64,
    pub packing: Packing,
    /// Or their gradients.
    pub weights: Vec<Weights<Strided>>,
    pub dropout: Option<Dropout>,
}

/// The program's hidden states, and an LSTM's memories. One that is left out is zero, or not wanted.
pub type States = [Option<Strided>; 2];

/// Ours, for all units. Each is a matrix for each unit, with a row for each sequence.
#[derive(Clone, Copy)]
pub struct Carried {
    pub hidden: Strided,
    pub memory: Option<Strided>,
}

impl Carried {
    pub fn of_unit(self, unit: i64) -> Self {
        let matrix = |all: Strided| all.slice(0, unit, 1).reshaped(&all.lengths()[1..]);
        Self { hidden: matrix(self.hidden), memory: self.memory.map(matrix) }
    }
}

impl Pass {
    pub fn compute(&self) -> Element {
        self.data.accumulator()
    }

    /// With the packed rows.
    pub fn rows(&self, queue: &Queue, element: Element, width: i64) -> Result<Strided> {
        Strided::temporary(queue, element, &[self.packing.row_count(), width])
    }

    /// With a row for each sequence.
    pub fn for_batch(&self, queue: &Queue, element: Element, width: i64) -> Result<Strided> {
        Strided::temporary(queue, element, &[self.batch, width])
    }

    /// One unit's part of its layer's output.
    pub fn half_of(&self, output: Strided, unit: i64) -> Strided {
        output.slice(
            1,
            unit % self.network.directions() * self.network.outputs,
            self.network.outputs,
        )
    }

    pub fn units_of(&self, layer: i64) -> std::ops::Range<i64> {
        layer * self.network.directions()..(layer + 1) * self.network.directions()
    }

    pub fn is_reversed(&self, unit: i64) -> bool {
        unit % self.network.directions() == 1
    }

    /// Carries states from `first` to `last` through `work`, which is left out if there are no rows.
    pub fn carry(
        &self,
        queue: &Queue,
        hidden: Element,
        [first, last]: [States; 2],
        work: impl FnOnce(Carried) -> Result,
    ) -> Result {
        let (network, order) = (&self.network, &self.packing.sequences);
        let start = |element, width, given: Option<Strided>| {
            let ours = Strided::temporary(queue, element, &[network.units(), self.batch, width])?;
            given
                .map_or_else(|| fill(queue, ours, 0.0), |given| order.gather(queue, given, ours))
                .map(|()| ours)
        };
        let memory = (network.cell == CUDNN_LSTM)
            .then(|| start(self.compute(), network.hidden, first[1]))
            .transpose()?;
        let hidden = start(hidden, network.outputs, first[0])?;
        if self.packing.row_count() > 0 {
            work(Carried { hidden, memory })?;
        }
        let mut wanted = [Some(hidden).zip(last[0]), memory.zip(last[1])].into_iter().flatten();
        wanted.try_for_each(|(ours, theirs)| order.scatter(queue, ours, theirs))
    }

    /// Only training has a tape, and dropout.
    pub fn forward(
        &self,
        session: &Session,
        [x, y]: [Strided; 2],
        states: [States; 2],
        tape: Option<&Tape>,
    ) -> Result {
        let (network, packing) = (&self.network, &self.packing);
        self.carry(session, self.data, states, |carried| {
            let mut input = packing.packed(session, x)?;
            // Inference passes its rows back and forth between two temporaries.
            let mut spares = [None; 2];
            for layer in 0..network.layers {
                let link = tape.and_then(|tape| tape.links.get(layer as usize));
                let last = packing.rows.in_place(y).filter(|_| layer + 1 == network.layers);
                let spare = &mut spares[layer as usize % 2];
                let output = match link.map(|it| it.values).or(last).or(*spare) {
                    Some(output) => output,
                    None => *spare.insert(self.rows(session, self.data, network.output_width())?),
                };
                for unit in self.units_of(layer) {
                    let (record, rows) = (
                        tape.map(|it| it.units[unit as usize]),
                        [input, self.half_of(output, unit)],
                    );
                    session.scoped(|| {
                        self.advance(session, unit, rows, carried.of_unit(unit), record)
                    })?;
                }
                if let Some((dropout, link)) = self.dropout.zip(link) {
                    dropout.draw(session, output.count(), link.dropout_note)?;
                    dropout.apply(session, link.dropout_note, output, output)?;
                }
                input = output;
            }
            if packing.rows.in_place(y).is_some() {
                Ok(())
            } else {
                packing.rows.scatter(session, input, y)
            }
        })
    }

    /// Takes one unit through all steps.
    fn advance(
        &self,
        session: &Session,
        unit: i64,
        [input, output]: [Strided; 2],
        carried: Carried,
        record: Option<Record>,
    ) -> Result {
        let (network, weights) = (&self.network, self.weights[unit as usize]);
        let mut from_input = input;
        if let Some(matrix) = weights.input {
            from_input = self.rows(session, self.compute(), network.gate_width())?;
            multiply(session, [(input, Plain), (matrix, Transpose)], 0.0, from_input)?;
        }
        let from_state = self.for_batch(session, self.compute(), network.gate_width())?;
        let unprojected = self.for_batch(session, self.data, network.hidden)?;
        for step in self.packing.steps(self.is_reversed(unit)) {
            let (state, output) = (step.of_state(carried.hidden), step.of(output));
            let products = [step.of(from_input), step.of_state(from_state)];
            multiply(session, [(state, Plain), (weights.recurrent, Transpose)], 0.0, products[1])?;
            let memory = carried.memory.map(|it| step.of_state(it));
            let advance = Advance {
                products,
                biases: weights.biases,
                hidden: state,
                memory,
                output: Some(output),
                record,
            };
            let Some(projection) = weights.projection else {
                advance.run(session, network, step)?;
                continue;
            };
            let hidden = record
                .and_then(|it| it.projected)
                .map_or(step.of_state(unprojected), |it| step.of(it[0]));
            record.map_or(Ok(()), |it| convert(session, state, step.of(it.previous)))?;
            Advance { hidden, output: None, ..advance }.run(session, network, step)?;
            multiply(session, [(hidden, Plain), (projection, Transpose)], 0.0, state)?;
            convert(session, state, output)?;
        }
        Ok(())
    }
}
