//! Checking the arguments of a pass, and the entry points that cuDNN 8 and 9 share.

use super::data::Sequences;
use super::forward::{Pass, States};
use super::network::Network;
use super::packing::Packing;
use super::tape::Tape;
use crate::layers::prelude::*;

/// An address, and the bytes there.
pub type Space = (Address, usize);
/// The hidden states and the memories. A descriptor is only looked at if its data is not null.
pub type GivenStates = [(Address, Address); 2];

pub struct Call {
    handle: Handle,
    pass: Pass,
    /// The input's and the output's.
    sequences: [Sequences; 2],
}

impl Call {
    pub fn new(
        handle: Handle,
        network: Network,
        sequences: [Sequences; 2],
        (weights, size): Space,
    ) -> Result<Self> {
        let (data, [x, y]) = (network.check()?, &sequences);
        valid([x.data_type, y.data_type] == [network.data_type; 2] && x.batch() > 0)?;
        valid([x.width, y.width] == [network.inputs, network.output_width()])?;
        valid(
            (x.layout, x.steps, &x.lengths) == (y.layout, y.steps, &y.lengths)
                && size >= network.weight_bytes()?,
        )?;
        let (places, count) = network.places();
        let space = handle.packed(data, weights, &[count])?;
        zluda_gemm::require_products(handle.context())?;
        let weights = places.into_iter().map(|it| it.within(space)).collect();
        let pass = Pass {
            data,
            batch: x.batch(),
            packing: Packing::new(&handle, x)?,
            weights,
            dropout: network.dropout(),
            network,
        };
        Ok(Self { handle, pass, sequences })
    }

    /// The rows of the input (0) or the output (1).
    fn rows(&self, side: usize, data: Address) -> Result<Strided> {
        let sequences = &self.sequences[side];
        self.handle.packed(self.pass.data, data, &[sequences.rows().max(1), sequences.width])
    }

    fn states(&self, given: GivenStates) -> Result<States> {
        let Pass { network, batch, data: element, .. } = &self.pass;
        let state = |(descriptor, data): (Address, Address), width| {
            // SAFETY: a descriptor is only looked up.
            let tensor: Tensor = unsafe {
                zluda_common::Argument::from_c(descriptor.pointer::<cudnnTensorStruct>())
            }?;
            let state = self.handle.strided(tensor, data)?;
            valid(
                state.lengths() == crate::compute::shape(&[network.units(), *batch, width])
                    && tensor.element == *element,
            )
            .map(|()| state)
        };
        let has_memory = network.cell == CUDNN_LSTM && !given[1].1.is_null();
        Ok([
            (!given[0].1.is_null()).then(|| state(given[0], network.outputs)).transpose()?,
            has_memory.then(|| state(given[1], network.hidden)).transpose()?,
        ])
    }

    fn tape(&self, reserve: Space) -> Result<Tape> {
        Tape::locate(&self.handle, &self.pass.network, self.pass.packing.row_count(), reserve)
    }

    /// It trains if it has a reserve space.
    pub fn forward(
        self,
        [x, y]: [Address; 2],
        [first, last]: [GivenStates; 2],
        reserve: Option<Space>,
    ) -> Result {
        let (rows, states) =
            ([self.rows(0, x)?, self.rows(1, y)?], [self.states(first)?, self.states(last)?]);
        let (tape, padding) =
            (reserve.map(|it| self.tape(it)).transpose()?, self.sequences[1].padding);
        valid(tape.is_none() || self.pass.dropout.is_none_or(|it| it.can_draw()))?;
        let pass = self.pass;
        self.handle.submit(move |session| {
            pass.packing.pad(session, rows[1], padding)?;
            pass.forward(session, rows, states, tape.as_ref())
        })
    }

    /// The gradients of the last states lead to those of the first.
    pub fn backward(
        self,
        [dy, dx]: [Address; 2],
        [dlast, dfirst]: [GivenStates; 2],
        reserve: Space,
    ) -> Result {
        let (rows, dstates) =
            ([self.rows(1, dy)?, self.rows(0, dx)?], [self.states(dlast)?, self.states(dfirst)?]);
        let (tape, padding, pass) = (self.tape(reserve)?, self.sequences[0].padding, self.pass);
        self.handle.submit(move |session| {
            pass.packing.pad(session, rows[1], padding)?;
            pass.backward(session, rows, dstates, &tape)
        })
    }

    /// Its weights are their gradients.
    pub fn add_weight_gradients(
        self,
        x: Address,
        reserve: Space,
        cleared: Option<Strided>,
    ) -> Result {
        let (x, tape, pass) = (self.rows(0, x)?, self.tape(reserve)?, self.pass);
        self.handle.submit(move |session| {
            cleared.map_or(Ok(()), |space| fill(session, space, 0.0))?;
            pass.add_weight_gradients(session, x, &tape)
        })
    }
}

fn trains(mode: cudnnForwardMode_t) -> Result<bool> {
    valid(mode.is_declared()).map(|()| mode == CUDNN_FWD_MODE_TRAINING)
}

#[entry(cudnnGetRNNTempSpaceSizes)]
fn space_sizes(
    _: Handle,
    network: Network,
    mode: cudnnForwardMode_t,
    x: Sequences,
    workspace: Option<Out<usize>>,
    reserve: Option<Out<usize>>,
) -> Result {
    valid(x.batch() > 0)?;
    // Programs ask once, for their longest sequences.
    let size = Tape::size(&network, x.steps * x.batch())?;
    give(reserve, if trains(mode)? { size } else { 0 });
    give(workspace, 0);
    Ok(())
}

/// The descriptors have the lengths too, so their copy on the GPU is not needed.
#[entry(cudnnRNNForward)]
fn forward(
    handle: Handle,
    network: Network,
    mode: cudnnForwardMode_t,
    _lengths: Address,
    x: Sequences,
    x_data: Address,
    y: Sequences,
    y_data: Address,
    h: Address,
    hx: Address,
    hy: Address,
    c: Address,
    cx: Address,
    cy: Address,
    weights_size: usize,
    weights: Address,
    _workspace_size: usize,
    _workspace: Address,
    reserve_size: usize,
    reserve: Address,
) -> Result {
    let (states, reserve) = (
        [[(h, hx), (c, cx)], [(h, hy), (c, cy)]],
        trains(mode)?.then_some((reserve, reserve_size)),
    );
    Call::new(handle, network, [x, y], (weights, weights_size))?.forward(
        [x_data, y_data],
        states,
        reserve,
    )
}

#[entry(cudnnRNNBackwardData_v8)]
fn backward(
    handle: Handle,
    network: Network,
    _lengths: Address,
    y: Sequences,
    _y_data: Address,
    dy: Address,
    x: Sequences,
    dx: Address,
    h: Address,
    _hx: Address,
    dhy: Address,
    dhx: Address,
    c: Address,
    _cx: Address,
    dcy: Address,
    dcx: Address,
    weights_size: usize,
    weights: Address,
    _workspace_size: usize,
    _workspace: Address,
    reserve_size: usize,
    reserve: Address,
) -> Result {
    let dstates = [[(h, dhy), (c, dcy)], [(h, dhx), (c, dcx)]];
    Call::new(handle, network, [x, y], (weights, weights_size))?.backward(
        [dy, dx],
        dstates,
        (reserve, reserve_size),
    )
}

#[entry(cudnnRNNBackwardWeights_v8)]
fn backward_weights(
    handle: Handle,
    network: Network,
    mode: cudnnWgradMode_t,
    _lengths: Address,
    x: Sequences,
    x_data: Address,
    _h: Address,
    _hx: Address,
    y: Sequences,
    _y_data: Address,
    gradients_size: usize,
    gradients: Address,
    _workspace_size: usize,
    _workspace: Address,
    reserve_size: usize,
    reserve: Address,
) -> Result {
    valid(mode.is_declared())?;
    let space = handle.packed(network.check()?, gradients, &[network.places().1])?;
    Call::new(handle, network, [x, y], (gradients, gradients_size))?.add_weight_gradients(
        x_data,
        (reserve, reserve_size),
        (mode == CUDNN_WGRAD_MODE_SET).then_some(space),
    )
}
