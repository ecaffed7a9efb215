//! The descriptor of a network.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::layers::dropout::Dropout;
use crate::layers::prelude::*;

#[derive(Clone, Copy)]
pub struct Clip {
    pub mode: cudnnRNNClipMode_t,
    pub nan: cudnnNanPropagation_t,
    pub limits: [f64; 2],
}

#[derive(Clone)]
pub struct Network {
    /// All have the same kernels here.
    pub algorithm: cudnnRNNAlgo_t,
    pub cell: cudnnRNNMode_t,
    pub bias: cudnnRNNBiasMode_t,
    pub direction: cudnnDirectionMode_t,
    pub input_mode: cudnnRNNInputMode_t,
    pub data_type: cudnnDataType_t,
    /// These two allow less precision, and do not demand it.
    pub precision: cudnnDataType_t,
    pub math: cudnnMathType_t,
    pub inputs: i64,
    pub hidden: i64,
    /// Of each direction. It is less than `hidden` where an LSTM has a projection.
    pub outputs: i64,
    /// 0 until it is set.
    pub layers: i64,
    pub dropout: Option<(Address, Arc<Mutex<Dropout>>)>,
    pub flags: u32,
    /// Of an LSTM's memory.
    pub clip: Clip,
}
object!(Network, DnnRnn);

impl Network {
    pub const UNSET: Self = Self {
        algorithm: CUDNN_RNN_ALGO_STANDARD,
        cell: CUDNN_RNN_RELU,
        bias: CUDNN_RNN_DOUBLE_BIAS,
        direction: CUDNN_UNIDIRECTIONAL,
        input_mode: CUDNN_LINEAR_INPUT,
        data_type: CUDNN_DATA_FLOAT,
        precision: CUDNN_DATA_FLOAT,
        math: CUDNN_DEFAULT_MATH,
        inputs: 0,
        hidden: 0,
        outputs: 0,
        layers: 0,
        dropout: None,
        flags: CUDNN_RNN_PADDED_IO_DISABLED,
        clip: Clip {
            mode: CUDNN_RNN_CLIP_NONE,
            nan: CUDNN_PROPAGATE_NAN,
            limits: [f64::NEG_INFINITY, f64::INFINITY],
        },
    };

    /// Gives the type of its data and weights, if its settings make a network.
    pub fn check(&self) -> Result<Element> {
        valid(
            self.algorithm.is_declared()
                && self.algorithm != CUDNN_RNN_ALGO_COUNT
                && self.math.is_declared(),
        )?;
        valid(self.cell.is_declared() && self.bias.is_declared() && self.direction.is_declared())?;
        valid(self.input_mode.is_declared() && self.flags <= CUDNN_RNN_PADDED_IO_ENABLED)?;
        valid(self.inputs > 0 && self.layers > 0 && (1..=self.hidden).contains(&self.outputs))?;
        valid(self.cell == CUDNN_LSTM || !self.projects())?;
        valid(self.input_mode == CUDNN_LINEAR_INPUT || self.inputs == self.hidden)?;
        let (data, precision) = (element(self.data_type)?, element(self.precision)?);
        valid(is_float(data) && [data, data.accumulator()].contains(&precision))?;
        let size = [self.layers, self.hidden, self.hidden.max(self.inputs)]
            .into_iter()
            .fold(1, i64::saturating_mul);
        supported(size < 1 << 40 && self.layers <= 1 << 16, "a recurrent network of this size")
            .map(|()| data)
    }

    pub fn with_dropout(self, descriptor: Address) -> Result<Self> {
        let find =
            || Ok::<_, Error>((descriptor, Live::<Dropout>::find(descriptor.pointer::<()>())?.0));
        Ok(Self { dropout: (!descriptor.is_null()).then(find).transpose()?, ..self })
    }

    /// As its descriptor is now, unless it would drop nothing.
    pub fn dropout(&self) -> Option<Dropout> {
        self.dropout
            .as_ref()
            .map(|it| *it.1.lock())
            .filter(|it| it.probability > 0.0 && self.layers > 1)
    }

    pub fn gates(&self) -> i64 {
        match self.cell {
            CUDNN_LSTM => 4,
            CUDNN_GRU => 3,
            _ => 1,
        }
    }

    /// The values of all gates.
    pub fn gate_width(&self) -> i64 {
        self.gates() * self.hidden
    }

    pub fn directions(&self) -> i64 {
        if self.direction == CUDNN_BIDIRECTIONAL { 2 } else { 1 }
    }

    /// cuDNN calls them pseudo-layers.
    pub fn units(&self) -> i64 {
        self.layers * self.directions()
    }

    pub fn output_width(&self) -> i64 {
        self.directions() * self.outputs
    }

    pub fn projects(&self) -> bool {
        self.outputs != self.hidden
    }
}

#[entry(cudnnCreateRNNDescriptor)]
fn create(out: OutPointer) -> Result {
    Network::UNSET.register(out)
}

#[entry(cudnnDestroyRNNDescriptor)]
fn destroy(descriptor: Address) -> Result {
    Network::destroy(descriptor)
}

#[entry(cudnnSetRNNDescriptor_v8)]
fn set(
    Live(it): Live<Network>,
    algorithm: cudnnRNNAlgo_t,
    cell: cudnnRNNMode_t,
    bias: cudnnRNNBiasMode_t,
    direction: cudnnDirectionMode_t,
    input_mode: cudnnRNNInputMode_t,
    data_type: cudnnDataType_t,
    precision: cudnnDataType_t,
    math: cudnnMathType_t,
    inputs: i32,
    hidden: i32,
    outputs: i32,
    layers: i32,
    dropout: Address,
    flags: u32,
) -> Result {
    let [inputs, hidden, outputs, layers] = [inputs, hidden, outputs, layers].map(i64::from);
    let network = Network {
        algorithm,
        cell,
        bias,
        direction,
        input_mode,
        data_type,
        precision,
        math,
        inputs,
        hidden,
        outputs,
        layers,
        flags,
        ..Network::UNSET
    };
    network.check()?;
    *it.lock() = network.with_dropout(dropout)?;
    Ok(())
}

#[entry(cudnnGetRNNDescriptor_v8)]
pub fn get(
    it: Network,
    algorithm: Option<Out<cudnnRNNAlgo_t>>,
    cell: Option<Out<cudnnRNNMode_t>>,
    bias: Option<Out<cudnnRNNBiasMode_t>>,
    direction: Option<Out<cudnnDirectionMode_t>>,
    input_mode: Option<Out<cudnnRNNInputMode_t>>,
    data_type: Option<Out<cudnnDataType_t>>,
    precision: Option<Out<cudnnDataType_t>>,
    math: Option<Out<cudnnMathType_t>>,
    inputs: Option<Out<i32>>,
    hidden: Option<Out<i32>>,
    outputs: Option<Out<i32>>,
    layers: Option<Out<i32>>,
    dropout: Option<Out<cudnnDropoutDescriptor_t>>,
    flags: Option<Out<u32>>,
) -> Result {
    give(algorithm, it.algorithm);
    give(cell, it.cell);
    give(bias, it.bias);
    give(direction, it.direction);
    give(input_mode, it.input_mode);
    give(data_type, it.data_type);
    give(precision, it.precision);
    give(math, it.math);
    for (out, size) in
        [(inputs, it.inputs), (hidden, it.hidden), (outputs, it.outputs), (layers, it.layers)]
    {
        give(out, size as i32);
    }
    give(dropout, it.dropout.map(|it| it.0).unwrap_or_default().pointer());
    give(flags, it.flags);
    Ok(())
}

#[entry(cudnnRNNSetClip_v8)]
pub fn set_clip(
    Live(it): Live<Network>,
    mode: cudnnRNNClipMode_t,
    nan: cudnnNanPropagation_t,
    lower: f64,
    upper: f64,
) -> Result {
    valid(mode.is_declared() && nan.is_declared() && lower <= upper)?;
    it.lock().clip = Clip { mode, nan, limits: [lower, upper] };
    Ok(())
}

#[entry(cudnnRNNSetClip_v9)]
fn set_clip_v9(it: Live<Network>, mode: cudnnRNNClipMode_t, lower: f64, upper: f64) -> Result {
    set_clip(it, mode, CUDNN_PROPAGATE_NAN, lower, upper)
}

#[entry(cudnnRNNGetClip_v8)]
pub fn clip(
    it: Network,
    mode: Option<Out<cudnnRNNClipMode_t>>,
    nan: Option<Out<cudnnNanPropagation_t>>,
    lower: Option<Out<f64>>,
    upper: Option<Out<f64>>,
) -> Result {
    give(mode, it.clip.mode);
    give(nan, it.clip.nan);
    give(lower, it.clip.limits[0]);
    give(upper, it.clip.limits[1]);
    Ok(())
}

#[entry(cudnnRNNGetClip_v9)]
fn clip_v9(
    it: Network,
    mode: Option<Out<cudnnRNNClipMode_t>>,
    lower: Option<Out<f64>>,
    upper: Option<Out<f64>>,
) -> Result {
    clip(it, mode, None, lower, upper)
}

/// Kernels are compiled when they are first needed.
#[entry(hint, cudnnBuildRNNDynamic)]
fn build(_: Handle, it: Network, batch: i32) -> Result {
    valid(it.layers > 0 && batch > 0)
}
