//! The gradients of the data, and then those of the weights.

use zluda_math::Operation::{None as Plain, Transpose};

use super::cells::Retreat;
use super::forward::{Carried, Pass, States};
use super::multiply;
use super::tape::{Record, Tape};
use crate::compute::{Pointwise, Reduction};
use crate::layers::prelude::*;

impl Pass {
    /// The states' gradients are carried from the end to the start.
    pub fn backward(
        &self,
        session: &Session,
        [dy, dx]: [Strided; 2],
        dstates: [States; 2],
        tape: &Tape,
    ) -> Result {
        let network = &self.network;
        self.carry(session, self.compute(), dstates, |carried| {
            let mut doutput = self.packing.packed(session, dy)?;
            let room =
                self.rows(session, self.compute(), network.inputs.max(network.output_width()))?;
            for layer in (0..network.layers).rev() {
                for unit in self.units_of(layer) {
                    let (record, doutput) =
                        (tape.units[unit as usize], self.half_of(doutput, unit));
                    session.scoped(|| {
                        self.retreat(session, unit, doutput, carried.of_unit(unit), record)
                    })?;
                }
                let width = if layer == 0 { network.inputs } else { network.output_width() };
                doutput = room.reshaped(&[self.packing.row_count(), width]);
                for unit in self.units_of(layer) {
                    self.pass_down(session, unit, tape.units[unit as usize].dproducts[0], doutput)?;
                }
                if let Some(dropout) = self.dropout.filter(|_| layer > 0) {
                    dropout.apply(
                        session,
                        tape.links[layer as usize - 1].dropout_note,
                        doutput,
                        doutput,
                    )?;
                }
            }
            self.packing.rows.scatter(session, doutput, dx)
        })
    }

    /// Takes one unit back through all steps.
    fn retreat(
        &self,
        session: &Session,
        unit: i64,
        doutput: Strided,
        carried: Carried,
        record: Record,
    ) -> Result {
        let (network, weights) = (&self.network, self.weights[unit as usize]);
        let dunprojected = self.for_batch(session, self.compute(), network.hidden)?;
        for step in self.packing.steps(!self.is_reversed(unit)) {
            let (dstate, doutput) = (step.of_state(carried.hidden), step.of(doutput));
            let dmemory = carried.memory.map(|it| step.of_state(it));
            let mut retreat = Retreat { dhidden: dstate, doutput: Some(doutput), dmemory, record };
            if let Some((projection, [_, dprojected])) = weights.projection.zip(record.projected) {
                (retreat.dhidden, retreat.doutput) = (step.of_state(dunprojected), None);
                let total = step.of(dprojected);
                Pointwise::new(CUDNN_POINTWISE_ADD, self.compute()).run(
                    session,
                    &[dstate, doutput],
                    total,
                )?;
                multiply(session, [(total, Plain), (projection, Plain)], 0.0, retreat.dhidden)?;
            }
            retreat.run(session, network, step)?;
            let bypassed = f64::from(network.cell == CUDNN_GRU);
            multiply(
                session,
                [(step.of(record.dproducts[1]), Plain), (weights.recurrent, Plain)],
                bypassed,
                dstate,
            )?;
        }
        Ok(())
    }

    /// Gives a unit's part of the gradient of its layer's input. The second direction adds its own.
    fn pass_down(
        &self,
        session: &Session,
        unit: i64,
        dproduct: Strided,
        dinput: Strided,
    ) -> Result {
        let (network, beta) = (&self.network, f64::from(self.is_reversed(unit)));
        if let Some(matrix) = self.weights[unit as usize].input {
            return multiply(session, [(dproduct, Plain), (matrix, Plain)], beta, dinput);
        }
        let by_gates =
            |it: Strided, gates| it.reshaped(&[self.packing.row_count(), gates, network.hidden]);
        self.sum(beta).run(session, by_gates(dproduct, network.gates()), by_gates(dinput, 1), None)
    }

    fn sum(&self, beta: f64) -> Reduction {
        Reduction::sum(Blend { beta, ..Blend::replacing(self.compute()) })
    }

    /// Adds to this pass's weights, from a tape that has been through [`Self::backward`].
    pub fn add_weight_gradients(&self, session: &Session, x: Strided, tape: &Tape) -> Result {
        if self.packing.row_count() == 0 {
            return Ok(());
        }
        let inputs = [self.packing.packed(session, x)?]
            .into_iter()
            .chain(tape.links.iter().map(|it| it.values));
        for (input, unit) in inputs
            .zip(0..)
            .flat_map(|(input, layer)| self.units_of(layer).map(move |unit| (input, unit as usize)))
        {
            let (record, gradients) = (tape.units[unit], self.weights[unit]);
            let products = [
                gradients.input.zip(Some([input, record.dproducts[0]])),
                Some((gradients.recurrent, [record.previous, record.dproducts[1]])),
                gradients.projection.zip(record.projected),
            ];
            for (gradient, [operand, dproduct]) in products.into_iter().flatten() {
                multiply(session, [(dproduct, Transpose), (operand, Plain)], 1.0, gradient)?;
            }
            for (gradient, dproduct) in gradients.biases.into_iter().zip(record.dproducts) {
                gradient.map_or(Ok(()), |it| {
                    session.scoped(|| self.sum(1.0).run(session, dproduct, it, None))
                })?;
            }
        }
        Ok(())
    }
}
