//! The graph API's normalisations.

use super::descriptor::Descriptor;
use super::operand::{Bindings, Operand};
use super::operation::Operation;
use super::schema::Attribute;
use crate::compute::normalization::{Backward, Forward, Running, Statistics};
use crate::compute::{Shape, shape};
use crate::prelude::*;

/// The attributes that both directions have, under names of their own.
struct Names {
    mode: Attribute,
    peers: Attribute,
    x: Attribute,
    scale: Attribute,
    mean: Attribute,
    inverse_deviation: Attribute,
    epsilon: Attribute,
}

#[derive(Clone, Copy)]
struct Normalization {
    mode: cudnnBackendNormMode_t,
    x: Operand,
    scale: Option<Operand>,
    mean: Option<Operand>,
    inverse_deviation: Option<Operand>,
    epsilon: Option<Operand>,
    /// The lengths of the statistics.
    groups: Shape,
}

impl Normalization {
    fn new(descriptor: &Descriptor, names: Names) -> Result<Self> {
        if !descriptor.parts(names.peers).is_empty() {
            return refuse("normalisation across several GPUs");
        }
        let (mode, x) =
            (cudnnBackendNormMode_t(descriptor.choice(names.mode)?), descriptor.operand(names.x)?);
        let [scale, mean, inverse_deviation, epsilon] =
            [names.scale, names.mean, names.inverse_deviation, names.epsilon]
                .map(|it| descriptor.optional_operand(it));
        let (scale, inverse_deviation, epsilon) = (scale?, inverse_deviation?, epsilon?);
        let mean = mean?.filter(|_| mode != CUDNN_RMS_NORM);
        let is_kept = |axis: usize| match (mode, scale) {
            (CUDNN_BATCH_NORM, _) => axis == 1,
            (CUDNN_INSTANCE_NORM | CUDNN_GROUP_NORM, _) => axis < 2,
            (CUDNN_ADA_LAYER_NORM, _) if axis == 0 => true,
            (_, Some(scale)) => scale.tensor.lengths().get(axis) == Some(&1),
            (_, None) => axis == 0,
        };
        let lengths = shape(x.tensor.lengths());
        let groups = match inverse_deviation {
            Some(given) => shape(given.tensor.lengths()),
            None if mode == CUDNN_GROUP_NORM => {
                return refuse("group normalisation without statistics");
            }
            None => std::array::from_fn(|axis| if is_kept(axis) { lengths[axis] } else { 1 }),
        };
        let this = Self { mode, x, scale, mean, inverse_deviation, epsilon, groups };
        valid([scale, inverse_deviation].iter().flatten().all(|it| it.tensor.fits(&x.tensor)))?;
        valid(this.are_statistics(&[mean]) && epsilon.is_none_or(|it| it.tensor.count() == 1))?;
        Ok(this)
    }

    fn are_statistics(&self, operands: &[Option<Operand>]) -> bool {
        operands.iter().flatten().all(|it| shape(it.tensor.lengths()) == self.groups)
    }

    /// Whether the program has tensors for all of them.
    fn has_statistics(&self) -> bool {
        self.inverse_deviation.is_some() && (self.mean.is_some() || self.mode == CUDNN_RMS_NORM)
    }

    /// With temporaries for those that it lacks.
    fn statistics(&self, queue: &Queue, bindings: &Bindings) -> Result<Statistics> {
        let x = bindings.strided(self.x);
        let place = |given: Option<Operand>| match given {
            Some(operand) => Ok(bindings.strided(operand)),
            None => x.temporary_like(queue, x.compute(), self.groups),
        };
        let mean = (self.mode != CUDNN_RMS_NORM).then(|| place(self.mean)).transpose()?;
        Ok(Statistics { mean, inverse_deviation: place(self.inverse_deviation)? })
    }
}

pub fn forward(descriptor: &Descriptor) -> Result<Operation> {
    let names = Names {
        mode: CUDNN_ATTR_OPERATION_NORM_FWD_MODE,
        peers: CUDNN_ATTR_OPERATION_NORM_FWD_PEER_STAT_DESCS,
        x: CUDNN_ATTR_OPERATION_NORM_FWD_XDESC,
        scale: CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC,
        mean: CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC,
        inverse_deviation: CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC,
        epsilon: CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC,
    };
    let this @ Normalization { x, scale, epsilon, .. } = Normalization::new(descriptor, names)?;
    let y = descriptor.operand(CUDNN_ATTR_OPERATION_NORM_FWD_YDESC)?;
    let bias = descriptor.optional_operand(CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC)?;
    valid(
        y.tensor.lengths() == x.tensor.lengths() && bias.is_none_or(|it| it.tensor.fits(&x.tensor)),
    )?;
    let is_training =
        descriptor.choice(CUDNN_ATTR_OPERATION_NORM_FWD_PHASE)? == CUDNN_NORM_FWD_TRAINING.0;
    let measures = is_training || this.mode != CUDNN_BATCH_NORM;
    valid(if measures { epsilon.is_some() } else { this.has_statistics() })?;
    let running = if is_training { running_operands(descriptor)? } else { None };
    valid(running.is_none_or(|[_, averages @ ..]| this.are_statistics(&averages.map(Some))))?;

    let (mut inputs, mut outputs) = (vec![Some(x), scale, bias, epsilon], vec![Some(y)]);
    if measures { &mut outputs } else { &mut inputs }.extend([this.mean, this.inverse_deviation]);
    inputs.extend([0, 1, 2].map(|at| running.map(|it| it[at])));
    outputs.extend([3, 4].map(|at| running.map(|it| it[at])));
    let [inputs, outputs] = [inputs, outputs].map(|list| list.into_iter().flatten());
    Ok(Operation::with(inputs, outputs, move |session, bindings, _| {
        let (statistics, [x, y]) =
            (this.statistics(session, bindings)?, [x, y].map(|it| bindings.strided(it)));
        if let Some(epsilon) = epsilon.filter(|_| measures) {
            let running = running.map(|[factor, averages @ ..]| {
                let [a, b, c, d] = averages.map(|it| bindings.strided(it));
                Running { factor: bindings.scalar(factor), previous: [a, b], next: [c, d] }
            });
            statistics.measure(session, x, bindings.scalar(epsilon), running)?;
        }
        let [scale, bias] = [scale, bias].map(|it| it.map(|it| bindings.strided(it)));
        Forward { scale, bias, ..Forward::new(x, statistics, y) }.run(session)
    }))
}

/// The factor, the previous mean and variance, and the next. There are all or none.
fn running_operands(descriptor: &Descriptor) -> Result<Option<[Operand; 5]>> {
    let names = [
        CUDNN_ATTR_OPERATION_NORM_FWD_EXP_AVG_FACTOR_DESC,
        CUDNN_ATTR_OPERATION_NORM_FWD_INPUT_RUNNING_MEAN_DESC,
        CUDNN_ATTR_OPERATION_NORM_FWD_INPUT_RUNNING_VAR_DESC,
        CUDNN_ATTR_OPERATION_NORM_FWD_OUTPUT_RUNNING_MEAN_DESC,
        CUDNN_ATTR_OPERATION_NORM_FWD_OUTPUT_RUNNING_VAR_DESC,
    ];
    if names[1..].iter().all(|name| descriptor.parts(*name).is_empty()) {
        return Ok(None);
    }
    let [a, b, c, d, e] = names.map(|name| descriptor.operand(name));
    Ok(Some([a?, b?, c?, d?, e?]))
}

pub fn backward(descriptor: &Descriptor) -> Result<Operation> {
    let names = Names {
        mode: CUDNN_ATTR_OPERATION_NORM_BWD_MODE,
        peers: CUDNN_ATTR_OPERATION_NORM_BWD_PEER_STAT_DESCS,
        x: CUDNN_ATTR_OPERATION_NORM_BWD_XDESC,
        scale: CUDNN_ATTR_OPERATION_NORM_BWD_SCALE_DESC,
        mean: CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC,
        inverse_deviation: CUDNN_ATTR_OPERATION_NORM_BWD_INV_VARIANCE_DESC,
        epsilon: CUDNN_ATTR_OPERATION_NORM_BWD_EPSILON_DESC,
    };
    let mut this = Normalization::new(descriptor, names)?;
    if this.has_statistics() {
        this.epsilon = None;
    } else {
        // They are measured again, and not into the program's tensors.
        (this.mean, this.inverse_deviation) = (None, None);
        valid(this.epsilon.is_some())?;
    }
    let Normalization { x, scale, mean, inverse_deviation, epsilon, .. } = this;
    let dy = descriptor.operand(CUDNN_ATTR_OPERATION_NORM_BWD_DYDESC)?;
    let dx = descriptor.operand(CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC)?;
    let dscale = descriptor.optional_operand(CUDNN_ATTR_OPERATION_NORM_BWD_DSCALE_DESC)?;
    let dbias = descriptor.optional_operand(CUDNN_ATTR_OPERATION_NORM_BWD_DBIAS_DESC)?;
    valid([dy, dx].iter().all(|it| it.tensor.lengths() == x.tensor.lengths()))?;
    let parameters =
        Vec::from_iter([scale, dscale, dbias].into_iter().flatten().map(|it| it.tensor));
    valid(
        parameters.iter().all(|it| it.fits(&x.tensor) && it.lengths() == parameters[0].lengths()),
    )?;

    let inputs = [Some(x), Some(dy), scale, mean, inverse_deviation, epsilon].into_iter().flatten();
    Ok(Operation::with(
        inputs,
        [Some(dx), dscale, dbias].into_iter().flatten(),
        move |session, bindings, _| {
            let (statistics, [x, dy, dx]) =
                (this.statistics(session, bindings)?, [x, dy, dx].map(|it| bindings.strided(it)));
            if let Some(epsilon) = epsilon {
                statistics.measure(session, x, bindings.scalar(epsilon), None)?;
            }
            let [scale, dscale, dbias] =
                [scale, dscale, dbias].map(|it| it.map(|it| bindings.strided(it)));
            Backward { scale, dscale, dbias, ..Backward::new(x, dy, statistics, dx) }.run(session)
        },
    ))
}
