//! The calls that only cuDNN 8 has. Their networks take the input's width and type from each call.

use std::ffi::c_void;

use zluda_common::Argument;

use super::calls::Call;
use super::data::Sequences;
use super::network::{self, Network};
use super::tape::Tape;
use crate::descriptors::{Description, FilterDescriptor, TensorDescriptor};
use crate::layers::prelude::*;

/// An array with a descriptor for each step, whose first axis is the batch that is left.
#[derive(Clone, Copy)]
struct Steps(*const cudnnTensorDescriptor_t);

impl Argument<*const cudnnTensorDescriptor_t, Error> for Steps {
    unsafe fn from_c(raw: *const cudnnTensorDescriptor_t) -> Result<Self> {
        valid(!raw.is_null()).map(|()| Self(raw))
    }
}

impl Steps {
    /// `count` must be the program's.
    fn sequences(self, count: i32) -> Result<Sequences> {
        let step = |at| -> Result<Description> {
            // SAFETY: the program vouched for the array.
            Ok(Live::<TensorDescriptor>::find(unsafe { self.0.add(at).read_unaligned() })?
                .0
                .lock()
                .0
                .clone())
        };
        let steps = (0..count.max(0) as usize).map(step).collect::<Result<Vec<_>>>()?;
        let first = steps.first().ok_or(Error::InvalidValue)?;
        let (data_type, width) = (first.data_type, width(first)?);
        for step in &steps {
            let tensor = step.tensor()?;
            valid(tensor.is_laid_out_like(&Tensor::packed(tensor.element, tensor.lengths())?))?;
            valid(step.data_type == data_type && step.lengths[1..] == first.lengths[1..])?;
        }
        valid(steps.is_sorted_by(|a, b| a.lengths[0] >= b.lengths[0]))?;
        let lengths = (0..first.lengths[0])
            .map(|sequence| steps.partition_point(|it| it.lengths[0] > sequence) as i64)
            .collect();
        let layout = CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED;
        Sequences { data_type, layout, steps: count.into(), width, lengths, padding: None }
            .checked()
    }
}

fn width(step: &Description) -> Result<i64> {
    valid(step.lengths.len() > 1).map(|()| step.lengths[1..].iter().product())
}

impl Network {
    fn taking(self, inputs: i64, data_type: cudnnDataType_t) -> Self {
        Self { inputs, data_type, ..self }
    }
}

fn call(
    handle: Handle,
    network: Network,
    sequences: [Sequences; 2],
    weights: Tensor,
    data: Address,
) -> Result<Call> {
    let network = network.taking(sequences[0].width, sequences[0].data_type);
    valid(weights.element == network.check()?)?;
    Call::new(handle, network, sequences, (data, weights.span()))
}

/// Keeps a change if the network is still one.
fn change(Live(it): Live<Network>, change: impl FnOnce(&mut Network)) -> Result {
    let mut network = it.lock().clone();
    change(&mut network);
    network.clone().taking(network.hidden, network.precision).check().map(|_| *it.lock() = network)
}

#[entry(cudnnSetRNNDescriptor_v6)]
fn set(
    _: Handle,
    it: Live<Network>,
    hidden: i32,
    layers: i32,
    dropout: Address,
    input_mode: cudnnRNNInputMode_t,
    direction: cudnnDirectionMode_t,
    cell: cudnnRNNMode_t,
    algorithm: cudnnRNNAlgo_t,
    precision: cudnnDataType_t,
) -> Result {
    let (hidden, layers, rest) =
        (hidden.into(), layers.into(), Network::UNSET.with_dropout(dropout)?);
    change(it, |it| {
        *it = Network {
            hidden,
            outputs: hidden,
            layers,
            input_mode,
            direction,
            cell,
            algorithm,
            precision,
            ..rest
        }
    })
}

#[entry(cudnnGetRNNDescriptor_v6)]
fn get(
    _: Handle,
    it: Network,
    hidden: Option<Out<i32>>,
    layers: Option<Out<i32>>,
    dropout: Option<Out<cudnnDropoutDescriptor_t>>,
    input_mode: Option<Out<cudnnRNNInputMode_t>>,
    direction: Option<Out<cudnnDirectionMode_t>>,
    cell: Option<Out<cudnnRNNMode_t>>,
    algorithm: Option<Out<cudnnRNNAlgo_t>>,
    precision: Option<Out<cudnnDataType_t>>,
) -> Result {
    network::get(
        it, algorithm, cell, None, direction, input_mode, None, precision, None, None, hidden,
        None, layers, dropout, None,
    )
}

#[entry(cudnnRNNSetClip)]
fn set_clip(
    _: Handle,
    it: Live<Network>,
    mode: cudnnRNNClipMode_t,
    nan: cudnnNanPropagation_t,
    lower: f64,
    upper: f64,
) -> Result {
    network::set_clip(it, mode, nan, lower, upper)
}

#[entry(cudnnRNNGetClip)]
fn clip(
    _: Handle,
    it: Network,
    mode: Option<Out<cudnnRNNClipMode_t>>,
    nan: Option<Out<cudnnNanPropagation_t>>,
    lower: Option<Out<f64>>,
    upper: Option<Out<f64>>,
) -> Result {
    network::clip(it, mode, nan, lower, upper)
}

/// The second projection is one that cuDNN never got.
#[entry(cudnnSetRNNProjectionLayers)]
fn set_projection(_: Handle, it: Live<Network>, outputs: i32, second: i32) -> Result {
    valid(second == 0).and_then(|()| change(it, |it| it.outputs = outputs.into()))
}

#[entry(cudnnGetRNNProjectionLayers)]
fn projection(_: Handle, it: Network, outputs: Out<i32>, second: Out<i32>) -> Result {
    second.set(0);
    outputs.write(it.outputs as i32)
}

#[entry(hint, cudnnSetRNNMatrixMathType)]
fn set_math(Live(it): Live<Network>, math: cudnnMathType_t) -> Result {
    valid(math.is_declared()).map(|()| it.lock().math = math)
}

#[entry(cudnnGetRNNMatrixMathType)]
fn math(it: Network, out: Out<cudnnMathType_t>) -> Result {
    out.write(it.math)
}

#[entry(cudnnSetRNNBiasMode)]
fn set_bias(Live(it): Live<Network>, bias: cudnnRNNBiasMode_t) -> Result {
    valid(bias.is_declared()).map(|()| it.lock().bias = bias)
}

#[entry(cudnnGetRNNBiasMode)]
fn bias(it: Network, out: Out<cudnnRNNBiasMode_t>) -> Result {
    out.write(it.bias)
}

#[entry(cudnnSetRNNPaddingMode)]
fn set_padding(Live(it): Live<Network>, flags: u32) -> Result {
    valid(flags <= CUDNN_RNN_PADDED_IO_ENABLED).map(|()| it.lock().flags = flags)
}

#[entry(cudnnGetRNNPaddingMode)]
fn padding(it: Network, out: Out<u32>) -> Result {
    out.write(it.flags)
}

/// It holds a kernel of NVIDIA's, and here nothing.
#[derive(Clone)]
struct Plan;
object!(Plan, DnnRnnPlan);

#[entry(cudnnCreatePersistentRNNPlan)]
fn create_plan(_: Network, batch: i32, data_type: cudnnDataType_t, out: OutPointer) -> Result {
    valid(batch > 0 && is_float(element(data_type)?)).and_then(|()| Plan.register(out))
}

#[entry(cudnnDestroyPersistentRNNPlan)]
fn destroy_plan(plan: Address) -> Result {
    Plan::destroy(plan)
}

#[entry(hint, cudnnSetPersistentRNNPlan)]
fn set_plan(_: Network, _: Plan) -> Result {
    Ok(())
}

#[entry(cudnnGetRNNWorkspaceSize)]
fn workspace_size(_: Handle, _: Network, count: i32, x: Steps, out: Out<usize>) -> Result {
    x.sequences(count).and_then(|_| out.write(0))
}

#[entry(cudnnGetRNNTrainingReserveSize)]
fn reserve_size(_: Handle, network: Network, count: i32, x: Steps, out: Out<usize>) -> Result {
    let x = x.sequences(count)?;
    out.write(Tape::size(&network.taking(x.width, x.data_type), x.steps * x.batch())?)
}

#[entry(cudnnGetRNNParamsSize)]
fn weights_size(
    _: Handle,
    network: Network,
    TensorDescriptor(x): TensorDescriptor,
    out: Out<usize>,
    data_type: cudnnDataType_t,
) -> Result {
    out.write(network.taking(width(&x)?, data_type).weight_bytes()?)
}

/// The matrix (0) or the bias (1) of a linear layer.
fn find(
    network: Network,
    x: &Description,
    weights: Address,
    [unit, number]: [i32; 2],
    part: usize,
    Live(filter): Live<FilterDescriptor>,
    out: Out<*mut c_void>,
) -> Result {
    let network = network.taking(width(x)?, x.data_type);
    network.check()?;
    let (description, address) =
        network.describe(network.linear_layer(unit, number)?[part], weights)?;
    filter.lock().0 = description;
    out.write(address.pointer())
}

#[entry(cudnnGetRNNLinLayerMatrixParams)]
fn find_matrix(
    _: Handle,
    network: Network,
    unit: i32,
    x: TensorDescriptor,
    _: Tensor,
    weights: Address,
    number: i32,
    filter: Live<FilterDescriptor>,
    out: Out<*mut c_void>,
) -> Result {
    find(network, &x.0, weights, [unit, number], 0, filter, out)
}

#[entry(cudnnGetRNNLinLayerBiasParams)]
fn find_bias(
    _: Handle,
    network: Network,
    unit: i32,
    x: TensorDescriptor,
    _: Tensor,
    weights: Address,
    number: i32,
    filter: Live<FilterDescriptor>,
    out: Out<*mut c_void>,
) -> Result {
    find(network, &x.0, weights, [unit, number], 1, filter, out)
}

#[entry(cudnnRNNForwardInference)]
fn infer(
    handle: Handle,
    network: Network,
    count: i32,
    x: Steps,
    x_data: Address,
    hx: Address,
    hx_data: Address,
    cx: Address,
    cx_data: Address,
    w: Tensor,
    w_data: Address,
    y: Steps,
    y_data: Address,
    hy: Address,
    hy_data: Address,
    cy: Address,
    cy_data: Address,
    _workspace: Address,
    _workspace_size: usize,
) -> Result {
    let states = [[(hx, hx_data), (cx, cx_data)], [(hy, hy_data), (cy, cy_data)]];
    call(handle, network, [x.sequences(count)?, y.sequences(count)?], w, w_data)?.forward(
        [x_data, y_data],
        states,
        None,
    )
}

#[entry(cudnnRNNForwardTraining)]
fn train(
    handle: Handle,
    network: Network,
    count: i32,
    x: Steps,
    x_data: Address,
    hx: Address,
    hx_data: Address,
    cx: Address,
    cx_data: Address,
    w: Tensor,
    w_data: Address,
    y: Steps,
    y_data: Address,
    hy: Address,
    hy_data: Address,
    cy: Address,
    cy_data: Address,
    _workspace: Address,
    _workspace_size: usize,
    reserve: Address,
    size: usize,
) -> Result {
    let states = [[(hx, hx_data), (cx, cx_data)], [(hy, hy_data), (cy, cy_data)]];
    call(handle, network, [x.sequences(count)?, y.sequences(count)?], w, w_data)?.forward(
        [x_data, y_data],
        states,
        Some((reserve, size)),
    )
}

/// The calls with `Ex` have parameters for attention, which cuDNN never got.
#[entry(cudnnRNNForwardInferenceEx)]
fn infer_ex(
    handle: Handle,
    network: Network,
    x: Sequences,
    x_data: Address,
    hx: Address,
    hx_data: Address,
    cx: Address,
    cx_data: Address,
    w: Tensor,
    w_data: Address,
    y: Sequences,
    y_data: Address,
    hy: Address,
    hy_data: Address,
    cy: Address,
    cy_data: Address,
    _: Address,
    _: Address,
    _: Address,
    _: Address,
    _: Address,
    _: Address,
    _: Address,
    _: Address,
    _workspace: Address,
    _workspace_size: usize,
) -> Result {
    let states = [[(hx, hx_data), (cx, cx_data)], [(hy, hy_data), (cy, cy_data)]];
    call(handle, network, [x, y], w, w_data)?.forward([x_data, y_data], states, None)
}

#[entry(cudnnRNNForwardTrainingEx)]
fn train_ex(
    handle: Handle,
    network: Network,
    x: Sequences,
    x_data: Address,
    hx: Address,
    hx_data: Address,
    cx: Address,
    cx_data: Address,
    w: Tensor,
    w_data: Address,
    y: Sequences,
    y_data: Address,
    hy: Address,
    hy_data: Address,
    cy: Address,
    cy_data: Address,
    _: Address,
    _: Address,
    _: Address,
    _: Address,
    _: Address,
    _: Address,
    _: Address,
    _: Address,
    _workspace: Address,
    _workspace_size: usize,
    reserve: Address,
    size: usize,
) -> Result {
    let states = [[(hx, hx_data), (cx, cx_data)], [(hy, hy_data), (cy, cy_data)]];
    call(handle, network, [x, y], w, w_data)?.forward(
        [x_data, y_data],
        states,
        Some((reserve, size)),
    )
}

#[entry(cudnnRNNBackwardData)]
fn backward(
    handle: Handle,
    network: Network,
    count: i32,
    _y: Address,
    _y_data: Address,
    dy: Steps,
    dy_data: Address,
    dhy: Address,
    dhy_data: Address,
    dcy: Address,
    dcy_data: Address,
    w: Tensor,
    w_data: Address,
    _hx: Address,
    _hx_data: Address,
    _cx: Address,
    _cx_data: Address,
    dx: Steps,
    dx_data: Address,
    dhx: Address,
    dhx_data: Address,
    dcx: Address,
    dcx_data: Address,
    _workspace: Address,
    _workspace_size: usize,
    reserve: Address,
    size: usize,
) -> Result {
    let dstates = [[(dhy, dhy_data), (dcy, dcy_data)], [(dhx, dhx_data), (dcx, dcx_data)]];
    call(handle, network, [dx.sequences(count)?, dy.sequences(count)?], w, w_data)?.backward(
        [dy_data, dx_data],
        dstates,
        (reserve, size),
    )
}

#[entry(cudnnRNNBackwardDataEx)]
fn backward_ex(
    handle: Handle,
    network: Network,
    _y: Address,
    _y_data: Address,
    dy: Sequences,
    dy_data: Address,
    _: Address,
    _: Address,
    dhy: Address,
    dhy_data: Address,
    dcy: Address,
    dcy_data: Address,
    w: Tensor,
    w_data: Address,
    _hx: Address,
    _hx_data: Address,
    _cx: Address,
    _cx_data: Address,
    dx: Sequences,
    dx_data: Address,
    dhx: Address,
    dhx_data: Address,
    dcx: Address,
    dcx_data: Address,
    _: Address,
    _: Address,
    _workspace: Address,
    _workspace_size: usize,
    reserve: Address,
    size: usize,
) -> Result {
    let dstates = [[(dhy, dhy_data), (dcy, dcy_data)], [(dhx, dhx_data), (dcx, dcx_data)]];
    call(handle, network, [dx, dy], w, w_data)?.backward(
        [dy_data, dx_data],
        dstates,
        (reserve, size),
    )
}

#[entry(cudnnRNNBackwardWeights)]
fn backward_weights(
    handle: Handle,
    network: Network,
    count: i32,
    x: Steps,
    x_data: Address,
    _hx: Address,
    _hx_data: Address,
    y: Steps,
    _y_data: Address,
    _workspace: Address,
    _workspace_size: usize,
    dw: Tensor,
    dw_data: Address,
    reserve: Address,
    size: usize,
) -> Result {
    call(handle, network, [x.sequences(count)?, y.sequences(count)?], dw, dw_data)?
        .add_weight_gradients(x_data, (reserve, size), None)
}

#[entry(cudnnRNNBackwardWeightsEx)]
fn backward_weights_ex(
    handle: Handle,
    network: Network,
    x: Sequences,
    x_data: Address,
    _hx: Address,
    _hx_data: Address,
    y: Sequences,
    _y_data: Address,
    _workspace: Address,
    _workspace_size: usize,
    dw: Tensor,
    dw_data: Address,
    reserve: Address,
    size: usize,
) -> Result {
    call(handle, network, [x, y], dw, dw_data)?.add_weight_gradients(x_data, (reserve, size), None)
}
