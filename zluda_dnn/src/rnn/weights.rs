//! Where the weights lie in the weight space. Programs copy to these places without asking, and
//! store whole spaces, so they are cuDNN's: the matrices of all units, and then their biases.

use super::network::Network;
use crate::descriptors::{Description, TensorDescriptor};
use crate::layers::prelude::*;

/// A matrix without gaps. Its offset is in elements.
#[derive(Clone, Copy)]
pub struct Place {
    pub offset: i64,
    pub shape: [i64; 2],
}

/// Those of one unit. In each, the gates follow one another: down a matrix, and along a bias.
#[derive(Clone, Copy)]
pub struct Weights<T> {
    /// The first layer may skip it.
    pub input: Option<T>,
    pub recurrent: T,
    pub projection: Option<T>,
    /// For the input, and for the state.
    pub biases: [Option<T>; 2],
}

impl Weights<Place> {
    pub fn within(self, space: Strided) -> Weights<Strided> {
        let part =
            |Place { offset, shape }| space.slice(0, offset, shape[0] * shape[1]).reshaped(&shape);
        let Self { input, recurrent, projection, biases } = self;
        Weights {
            input: input.map(part),
            recurrent: part(recurrent),
            projection: projection.map(part),
            biases: biases.map(|it| it.map(part)),
        }
    }
}

impl Network {
    /// The places of each unit's weights, and the elements of the whole space.
    pub fn places(&self) -> (Vec<Weights<Place>>, i64) {
        let mut end = 0;
        let mut next = |shape: [i64; 2]| {
            end += shape[0] * shape[1];
            Place { offset: end - shape[0] * shape[1], shape }
        };
        let mut units = Vec::from_iter((0..self.units()).map(|unit| {
            let inputs = match (unit < self.directions(), self.input_mode) {
                (true, CUDNN_SKIP_INPUT) => None,
                (true, _) => Some(self.inputs),
                (false, _) => Some(self.output_width()),
            };
            Weights {
                input: inputs.map(|inputs| next([self.gate_width(), inputs])),
                recurrent: next([self.gate_width(), self.outputs]),
                projection: self.projects().then(|| next([self.outputs, self.hidden])),
                biases: [None; 2],
            }
        }));
        for unit in &mut units {
            unit.biases = [CUDNN_RNN_SINGLE_INP_BIAS, CUDNN_RNN_SINGLE_REC_BIAS].map(|single| {
                [single, CUDNN_RNN_DOUBLE_BIAS]
                    .contains(&self.bias)
                    .then(|| next([1, self.gate_width()]))
            });
        }
        (units, end)
    }

    pub fn weight_bytes(&self) -> Result<usize> {
        Ok(self.check()?.bytes() * self.places().1 as usize)
    }

    /// The matrix and the bias of one of a unit's linear layers: each gate's for the input, each
    /// gate's for the state, and last the projection.
    pub fn linear_layer(&self, unit: i32, number: i32) -> Result<[Option<Place>; 2]> {
        let (number, gates) = (i64::from(number), self.gates());
        valid((0..2 * gates + i64::from(self.cell == CUDNN_LSTM)).contains(&number))?;
        let unit = *self.places().0.get(unit as usize).ok_or(Error::InvalidValue)?;
        let (side, gate) = ((number / gates) as usize, number % gates);
        let Some(&matrix) = [unit.input, Some(unit.recurrent)].get(side) else {
            return Ok([unit.projection, None]);
        };
        let of_gate = |all: Place, columns| Place {
            offset: all.offset + gate * self.hidden * columns,
            shape: [self.hidden, columns],
        };
        Ok([matrix.map(|it| of_gate(it, it.shape[1])), unit.biases[side].map(|it| of_gate(it, 1))])
    }

    /// What is not there has no axes and a null address.
    pub fn describe(&self, place: Option<Place>, space: Address) -> Result<(Description, Address)> {
        let Some(Place { offset, shape: [rows, columns] }) = place else {
            let (data_type, format) = (self.data_type, CUDNN_TENSOR_NCHW);
            return Ok((
                Description { data_type, format, lengths: Vec::new(), strides: Vec::new() },
                Address(0),
            ));
        };
        let address = Address(space.0.wrapping_add(offset as u64 * self.check()?.bytes() as u64));
        Ok((
            Description::formatted(self.data_type, CUDNN_TENSOR_NCHW, &[1, rows, columns])?,
            address,
        ))
    }
}

#[entry(cudnnGetRNNWeightSpaceSize)]
fn size(_: Handle, network: Network, out: Out<usize>) -> Result {
    out.write(network.weight_bytes()?)
}

#[entry(cudnnGetRNNWeightParams)]
fn find(
    _: Handle,
    network: Network,
    unit: i32,
    size: usize,
    space: Address,
    number: i32,
    matrix: Address,
    matrix_data: Option<Out<*mut std::ffi::c_void>>,
    bias: Address,
    bias_data: Option<Out<*mut std::ffi::c_void>>,
) -> Result {
    valid(size >= network.weight_bytes()?)?;
    for (place, (descriptor, out)) in network
        .linear_layer(unit, number)?
        .into_iter()
        .zip([(matrix, matrix_data), (bias, bias_data)])
    {
        let (description, address) = network.describe(place, space)?;
        if !descriptor.is_null() {
            Live::<TensorDescriptor>::find(descriptor.pointer::<()>())?.0.lock().0 = description;
        }
        give(out, address.pointer());
    }
    Ok(())
}
