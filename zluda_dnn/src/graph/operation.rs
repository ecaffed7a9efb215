//! One operation of a graph, from its descriptor.

use super::descriptor::Descriptor;
use super::operand::{Bindings, Operand};
use super::schema::Attribute;
use super::{matmul, normalization};
use crate::compute::{Blend, Pointwise, Reduction};
use crate::convolution::{Direction, Engine, Problem, Slide};
use crate::prelude::*;

type Work = dyn Fn(&Session, &Bindings, Engine) -> Result + Send + Sync;

pub struct Operation {
    pub inputs: Vec<Operand>,
    pub outputs: Vec<Operand>,
    pub convolves: bool,
    pub run: Box<Work>,
}

impl Operation {
    pub fn new(descriptor: &Descriptor) -> Result<Self> {
        match descriptor.kind() {
            CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR => {
                convolve(descriptor, Direction::Forward)
            }
            CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR => {
                convolve(descriptor, Direction::BackwardData)
            }
            CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR => {
                convolve(descriptor, Direction::BackwardFilter)
            }
            CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR => matmul::operation(descriptor),
            CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR => apply(descriptor),
            CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR => reduce(descriptor),
            CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR => normalization::forward(descriptor),
            CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR => normalization::backward(descriptor),
            _ => Err(Error::InvalidValue),
        }
    }

    /// `run` may use only these operands.
    pub fn with(
        inputs: impl IntoIterator<Item = Operand>,
        outputs: impl IntoIterator<Item = Operand>,
        run: impl Fn(&Session, &Bindings, Engine) -> Result + Send + Sync + 'static,
    ) -> Self {
        let (inputs, outputs) = (Vec::from_iter(inputs), Vec::from_iter(outputs));
        Self { inputs, outputs, convolves: false, run: Box::new(run) }
    }
}

/// Of a convolution's descriptor.
pub fn geometry(descriptor: &Descriptor) -> Result<(Vec<Slide>, cudnnConvolutionMode_t)> {
    descriptor.word(CUDNN_ATTR_CONVOLUTION_COMP_TYPE)?;
    let count = descriptor.word(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS)? as usize;
    let lists @ [before, after, strides, dilations] = [
        CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS,
        CUDNN_ATTR_CONVOLUTION_POST_PADDINGS,
        CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES,
        CUDNN_ATTR_CONVOLUTION_DILATIONS,
    ]
    .map(|attribute| descriptor.words(attribute));
    valid(count > 0 && lists.iter().all(|list| list.len() >= count))?;
    let slides =
        (0..count).map(|it| Slide::new([before[it], after[it]], strides[it], dilations[it]));
    let mode = cudnnConvolutionMode_t(descriptor.choice(CUDNN_ATTR_CONVOLUTION_CONV_MODE)?);
    Ok((slides.collect::<Result<_>>()?, mode))
}

/// The convolution's descriptor, alpha and beta, and x, w and y.
fn attributes_of(direction: Direction) -> [Attribute; 6] {
    match direction {
        Direction::Forward => [
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
        ],
        Direction::BackwardData => [
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
        ],
        Direction::BackwardFilter => [
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
        ],
    }
}

fn convolve(descriptor: &Descriptor, direction: Direction) -> Result<Operation> {
    let [convolution, alpha, beta, x, w, y] = attributes_of(direction);
    let (slides, mode) = geometry(descriptor.part(convolution)?)?;
    let operands = [descriptor.operand(x)?, descriptor.operand(w)?, descriptor.operand(y)?];
    let problem = Problem::new(direction, operands.map(|it| it.tensor), &slides, mode)?;
    let blend = Blend {
        alpha: descriptor.real(alpha)?,
        beta: descriptor.real(beta)?,
        compute: problem.compute(),
    };
    let mut inputs = operands.to_vec();
    let output = inputs.remove(direction.result());
    let run = move |session: &Session, bindings: &Bindings, engine| {
        let problem =
            Problem { tensors: operands.map(|it| bindings.tensor(it)), ..problem.clone() };
        // SAFETY: what is bound is on the GPU.
        unsafe { problem.run(session, engine, blend) }
    };
    Ok(Operation { convolves: true, ..Operation::with(inputs, [output], run) })
}

/// Arithmetic is never narrower than single precision.
fn compute_element(descriptor: &Descriptor, attribute: Attribute) -> Result<Element> {
    Ok(match cudnnDataType_t(descriptor.choice(attribute)?) {
        CUDNN_DATA_DOUBLE => Element::F64,
        CUDNN_DATA_INT32 | CUDNN_DATA_INT64 => Element::I32,
        _ => Element::F32,
    })
}

/// Of a pointwise descriptor.
pub fn pointwise(descriptor: &Descriptor) -> Result<Pointwise> {
    let mode = cudnnPointwiseMode_t(descriptor.choice(CUDNN_ATTR_POINTWISE_MODE)?);
    let coefficient = descriptor.real(match mode {
        CUDNN_POINTWISE_RELU_FWD | CUDNN_POINTWISE_RELU_BWD => {
            CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE
        }
        CUDNN_POINTWISE_ELU_FWD | CUDNN_POINTWISE_ELU_BWD => CUDNN_ATTR_POINTWISE_ELU_ALPHA,
        CUDNN_POINTWISE_SWISH_FWD | CUDNN_POINTWISE_SWISH_BWD => CUDNN_ATTR_POINTWISE_SWISH_BETA,
        _ => CUDNN_ATTR_POINTWISE_SOFTPLUS_BETA,
    })?;
    let axis = if mode == CUDNN_POINTWISE_GEN_INDEX {
        descriptor.word(CUDNN_ATTR_POINTWISE_AXIS)?
    } else {
        0
    };
    Ok(Pointwise {
        coefficient,
        clips: [
            descriptor.real(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP)?,
            descriptor.real(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP)?,
        ],
        propagates_nan: descriptor.choice(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION)?
            == CUDNN_PROPAGATE_NAN.0,
        axis: axis.try_into().map_err(|_| Error::InvalidValue)?,
        ..Pointwise::new(mode, compute_element(descriptor, CUDNN_ATTR_POINTWISE_MATH_PREC)?)
    })
}

fn apply(descriptor: &Descriptor) -> Result<Operation> {
    let mut function = pointwise(descriptor.part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR)?)?;
    function.scales = [
        descriptor.real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1)?,
        descriptor.real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2)?,
    ];
    let x = CUDNN_ATTR_OPERATION_POINTWISE_XDESC;
    let is_backward =
        (CUDNN_POINTWISE_RELU_BWD.0..CUDNN_POINTWISE_CMP_EQ.0).contains(&function.mode.0);
    let (inputs, output) = match is_backward {
        true => {
            (vec![CUDNN_ATTR_OPERATION_POINTWISE_DYDESC, x], CUDNN_ATTR_OPERATION_POINTWISE_DXDESC)
        }
        false => (
            vec![x, CUDNN_ATTR_OPERATION_POINTWISE_BDESC, CUDNN_ATTR_OPERATION_POINTWISE_TDESC],
            CUDNN_ATTR_OPERATION_POINTWISE_YDESC,
        ),
    };
    let inputs = inputs.into_iter().take(function.arity()).map(|it| descriptor.operand(it));
    let (inputs, output) = (inputs.collect::<Result<Vec<_>>>()?, descriptor.operand(output)?);
    valid(
        function.axis < output.tensor.rank()
            && inputs.iter().all(|it| it.tensor.fits(&output.tensor)),
    )?;
    Ok(Operation::with(inputs.clone(), [output], move |session, bindings, _| {
        let inputs = Vec::from_iter(inputs.iter().map(|it| bindings.strided(*it)));
        function.run(session, &inputs, bindings.strided(output))
    }))
}

/// Of a reduction's descriptor.
pub fn reduction(descriptor: &Descriptor) -> Result<Reduction> {
    let is_single = compute_element(descriptor, CUDNN_ATTR_REDUCTION_COMP_TYPE)? == Element::F32;
    let blend = Blend::replacing(if is_single { Element::F32 } else { Element::F64 });
    let operation = cudnnReduceTensorOp_t(descriptor.choice(CUDNN_ATTR_REDUCTION_OPERATOR)?);
    Ok(Reduction { operation, propagates_nan: false, blend })
}

fn reduce(descriptor: &Descriptor) -> Result<Operation> {
    let reduction = reduction(descriptor.part(CUDNN_ATTR_OPERATION_REDUCTION_DESC)?)?;
    let x = descriptor.operand(CUDNN_ATTR_OPERATION_REDUCTION_XDESC)?;
    let y = descriptor.operand(CUDNN_ATTR_OPERATION_REDUCTION_YDESC)?;
    valid(y.tensor.fits(&x.tensor))?;
    Ok(Operation::with([x], [y], move |session, bindings, _| {
        reduction.run(session, bindings.strided(x), bindings.strided(y), None)
    }))
}
