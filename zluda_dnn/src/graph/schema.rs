//! The attributes that each kind of descriptor has, and how their values cross the C interface.

use std::ffi::c_void;
use std::ops::RangeInclusive;

use super::descriptor::Values;
use crate::prelude::*;
use crate::status::refuse_value;
use crate::tensor::MOST_AXES;

pub type Kind = cudnnBackendDescriptorType_t;
pub type Attribute = cudnnBackendAttributeName_t;
pub type Type = cudnnBackendAttributeType_t;

const ONE: RangeInclusive<i64> = 1..=1;
const AXES: RangeInclusive<i64> = 1..=MOST_AXES as i64;
const LIST: RangeInclusive<i64> = 0..=1 << 16;
const TEXT: RangeInclusive<i64> = 0..=1 << 26;
/// No count fits, so the attribute cannot be set.
#[allow(clippy::reversed_empty_ranges)]
const RESULT: RangeInclusive<i64> = 1..=0;

pub struct Rule {
    pub value_type: Type,
    pub counts: RangeInclusive<i64>,
    /// What an attribute with one value has until it is set.
    pub default: Option<i64>,
}

/// A row has a type, the counts of values, any default, and the attributes that they are for.
macro_rules! schema {
    ($($($kind:ident)|+ { $($type:ident $counts:ident $(= $default:expr)?, $($attribute:ident)|+;)* })*) => {
        const KINDS: &[Kind] = &[$($($kind),+),*];

        fn find(kind: Kind, attribute: Attribute) -> Option<Rule> {
            match kind {
                $($($kind)|+ => match attribute {
                    $($($attribute)|+ => Some(Rule {
                        value_type: $type,
                        counts: $counts,
                        default: None$(.or(Some($default)))?,
                    }),)*
                    _ => None,
                },)*
                _ => None,
            }
        }
    };
}

pub const fn real(value: f64) -> i64 {
    value.to_bits() as i64
}

const PART: Type = CUDNN_TYPE_BACKEND_DESCRIPTOR;
const INTEGER: Type = CUDNN_TYPE_INT64;
const FLAG: Type = CUDNN_TYPE_BOOLEAN;
/// A float is taken too.
const REAL: Type = CUDNN_TYPE_DOUBLE;

schema! {
    CUDNN_BACKEND_TENSOR_DESCRIPTOR {
        CUDNN_TYPE_DATA_TYPE ONE, CUDNN_ATTR_TENSOR_DATA_TYPE;
        INTEGER AXES, CUDNN_ATTR_TENSOR_DIMENSIONS | CUDNN_ATTR_TENSOR_STRIDES;
        INTEGER ONE, CUDNN_ATTR_TENSOR_UNIQUE_ID | CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT;
        INTEGER ONE = 1, CUDNN_ATTR_TENSOR_VECTOR_COUNT;
        INTEGER ONE = -1, CUDNN_ATTR_TENSOR_VECTORIZED_DIMENSION;
        FLAG ONE = 0, CUDNN_ATTR_TENSOR_IS_VIRTUAL | CUDNN_ATTR_TENSOR_IS_BY_VALUE;
        CUDNN_TYPE_TENSOR_REORDERING_MODE ONE = 0, CUDNN_ATTR_TENSOR_REORDERING_MODE;
    }
    CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR {
        CUDNN_TYPE_DATA_TYPE ONE, CUDNN_ATTR_CONVOLUTION_COMP_TYPE;
        CUDNN_TYPE_CONVOLUTION_MODE ONE, CUDNN_ATTR_CONVOLUTION_CONV_MODE;
        INTEGER ONE, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS;
        INTEGER AXES, CUDNN_ATTR_CONVOLUTION_DILATIONS | CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES
            | CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS | CUDNN_ATTR_CONVOLUTION_POST_PADDINGS;
    }
    CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR {
        REAL ONE = real(1.0), CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA;
        REAL ONE = real(0.0), CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA;
        PART ONE, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC
            | CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X
            | CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W
            | CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y;
    }
    CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR {
        REAL ONE = real(1.0), CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA;
        REAL ONE = real(0.0), CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA;
        PART ONE, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC
            | CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX
            | CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W
            | CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY;
    }
    CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR {
        REAL ONE = real(1.0), CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA;
        REAL ONE = real(0.0), CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA;
        PART ONE, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC
            | CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X
            | CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW
            | CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY;
    }
    CUDNN_BACKEND_MATMUL_DESCRIPTOR {
        CUDNN_TYPE_DATA_TYPE ONE, CUDNN_ATTR_MATMUL_COMP_TYPE;
        REAL ONE = real(0.0), CUDNN_ATTR_MATMUL_PADDING_VALUE;
    }
    CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR {
        PART ONE, CUDNN_ATTR_OPERATION_MATMUL_DESC | CUDNN_ATTR_OPERATION_MATMUL_ADESC
            | CUDNN_ATTR_OPERATION_MATMUL_BDESC | CUDNN_ATTR_OPERATION_MATMUL_CDESC;
    }
    CUDNN_BACKEND_POINTWISE_DESCRIPTOR {
        CUDNN_TYPE_POINTWISE_MODE ONE, CUDNN_ATTR_POINTWISE_MODE;
        CUDNN_TYPE_DATA_TYPE ONE, CUDNN_ATTR_POINTWISE_MATH_PREC;
        CUDNN_TYPE_NAN_PROPOGATION ONE = 0, CUDNN_ATTR_POINTWISE_NAN_PROPAGATION;
        REAL ONE = real(0.0), CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP
            | CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE;
        REAL ONE = real(f64::MAX), CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP;
        REAL ONE = real(1.0), CUDNN_ATTR_POINTWISE_ELU_ALPHA | CUDNN_ATTR_POINTWISE_SOFTPLUS_BETA
            | CUDNN_ATTR_POINTWISE_SWISH_BETA;
        INTEGER ONE = -1, CUDNN_ATTR_POINTWISE_AXIS;
    }
    CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR {
        REAL ONE = real(1.0), CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1
            | CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2;
        PART ONE, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR
            | CUDNN_ATTR_OPERATION_POINTWISE_XDESC | CUDNN_ATTR_OPERATION_POINTWISE_BDESC
            | CUDNN_ATTR_OPERATION_POINTWISE_TDESC | CUDNN_ATTR_OPERATION_POINTWISE_YDESC
            | CUDNN_ATTR_OPERATION_POINTWISE_DXDESC | CUDNN_ATTR_OPERATION_POINTWISE_DYDESC;
    }
    CUDNN_BACKEND_REDUCTION_DESCRIPTOR {
        CUDNN_TYPE_REDUCTION_OPERATOR_TYPE ONE, CUDNN_ATTR_REDUCTION_OPERATOR;
        CUDNN_TYPE_DATA_TYPE ONE, CUDNN_ATTR_REDUCTION_COMP_TYPE;
        FLAG ONE = 0, CUDNN_ATTR_REDUCTION_IS_DETERMINISTIC;
    }
    CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR {
        PART ONE, CUDNN_ATTR_OPERATION_REDUCTION_DESC | CUDNN_ATTR_OPERATION_REDUCTION_XDESC
            | CUDNN_ATTR_OPERATION_REDUCTION_YDESC;
    }
    CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR {
        CUDNN_TYPE_NORM_MODE ONE, CUDNN_ATTR_OPERATION_NORM_FWD_MODE;
        CUDNN_TYPE_NORM_FWD_PHASE ONE, CUDNN_ATTR_OPERATION_NORM_FWD_PHASE;
        PART ONE, CUDNN_ATTR_OPERATION_NORM_FWD_XDESC | CUDNN_ATTR_OPERATION_NORM_FWD_YDESC
            | CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC
            | CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC
            | CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC | CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC
            | CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC
            | CUDNN_ATTR_OPERATION_NORM_FWD_EXP_AVG_FACTOR_DESC
            | CUDNN_ATTR_OPERATION_NORM_FWD_INPUT_RUNNING_MEAN_DESC
            | CUDNN_ATTR_OPERATION_NORM_FWD_INPUT_RUNNING_VAR_DESC
            | CUDNN_ATTR_OPERATION_NORM_FWD_OUTPUT_RUNNING_MEAN_DESC
            | CUDNN_ATTR_OPERATION_NORM_FWD_OUTPUT_RUNNING_VAR_DESC;
        PART LIST, CUDNN_ATTR_OPERATION_NORM_FWD_PEER_STAT_DESCS;
    }
    CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR {
        CUDNN_TYPE_NORM_MODE ONE, CUDNN_ATTR_OPERATION_NORM_BWD_MODE;
        PART ONE, CUDNN_ATTR_OPERATION_NORM_BWD_XDESC | CUDNN_ATTR_OPERATION_NORM_BWD_DYDESC
            | CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC
            | CUDNN_ATTR_OPERATION_NORM_BWD_INV_VARIANCE_DESC
            | CUDNN_ATTR_OPERATION_NORM_BWD_SCALE_DESC | CUDNN_ATTR_OPERATION_NORM_BWD_EPSILON_DESC
            | CUDNN_ATTR_OPERATION_NORM_BWD_DSCALE_DESC | CUDNN_ATTR_OPERATION_NORM_BWD_DBIAS_DESC
            | CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC;
        PART LIST, CUDNN_ATTR_OPERATION_NORM_BWD_PEER_STAT_DESCS;
    }
    CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR {
        CUDNN_TYPE_HANDLE ONE, CUDNN_ATTR_OPERATIONGRAPH_HANDLE;
        PART LIST, CUDNN_ATTR_OPERATIONGRAPH_OPS;
        FLAG ONE = 0, CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED;
        INTEGER RESULT, CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT;
    }
    CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR {
        CUDNN_TYPE_HEUR_MODE ONE = 0, CUDNN_ATTR_ENGINEHEUR_MODE;
        CUDNN_TYPE_INT32 ONE = 0, CUDNN_ATTR_ENGINEHEUR_SM_COUNT_TARGET;
        PART ONE, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH | CUDNN_ATTR_ENGINEHEUR_DEVICEPROP;
        PART RESULT, CUDNN_ATTR_ENGINEHEUR_RESULTS;
    }
    CUDNN_BACKEND_ENGINE_DESCRIPTOR {
        INTEGER ONE, CUDNN_ATTR_ENGINE_GLOBAL_INDEX;
        CUDNN_TYPE_INT32 ONE = 0, CUDNN_ATTR_ENGINE_SM_COUNT_TARGET;
        PART ONE, CUDNN_ATTR_ENGINE_OPERATION_GRAPH | CUDNN_ATTR_ENGINE_DEVICEPROP;
        PART RESULT, CUDNN_ATTR_ENGINE_KNOB_INFO | CUDNN_ATTR_ENGINE_LAYOUT_INFO;
        CUDNN_TYPE_NUMERICAL_NOTE RESULT, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE;
        CUDNN_TYPE_BEHAVIOR_NOTE RESULT, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE;
    }
    CUDNN_BACKEND_ENGINECFG_DESCRIPTOR {
        PART ONE, CUDNN_ATTR_ENGINECFG_ENGINE;
        PART LIST, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES;
        PART RESULT, CUDNN_ATTR_ENGINECFG_INTERMEDIATE_INFO;
        INTEGER RESULT = 0, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE;
        CUDNN_TYPE_INT32 RESULT = 0, CUDNN_ATTR_ENGINECFG_SHARED_MEMORY_USED;
    }
    CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR {
        CUDNN_TYPE_KNOB_TYPE ONE, CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE;
        INTEGER ONE, CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE;
    }
    // Programs make these as room for answers, of which there are none.
    CUDNN_BACKEND_KNOB_INFO_DESCRIPTOR | CUDNN_BACKEND_LAYOUT_INFO_DESCRIPTOR
        | CUDNN_BACKEND_INTERMEDIATE_INFO_DESCRIPTOR {}
    CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR {
        CUDNN_TYPE_HANDLE ONE, CUDNN_ATTR_EXECUTION_PLAN_HANDLE;
        PART ONE, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG | CUDNN_ATTR_EXECUTION_PLAN_KERNEL_CACHE
            | CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP;
        CUDNN_TYPE_CHAR TEXT, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;
        INTEGER RESULT = 0, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE;
        INTEGER RESULT, CUDNN_ATTR_EXECUTION_PLAN_COMPUTED_INTERMEDIATE_UIDS
            | CUDNN_ATTR_EXECUTION_PLAN_RUN_ONLY_INTERMEDIATE_UIDS;
    }
    // These two only spare NVIDIA's library some compiling.
    CUDNN_BACKEND_KERNEL_CACHE_DESCRIPTOR {
        PART ONE, CUDNN_ATTR_KERNEL_CACHE_OPERATION_GRAPH;
        CUDNN_TYPE_CHAR TEXT, CUDNN_ATTR_KERNEL_CACHE_JSON_REPRESENTATION;
    }
    CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR {
        CUDNN_TYPE_INT32 ONE = 0, CUDNN_ATTR_DEVICEPROP_DEVICE_ID;
        CUDNN_TYPE_HANDLE ONE, CUDNN_ATTR_DEVICEPROP_HANDLE;
        CUDNN_TYPE_CHAR TEXT, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION;
    }
    CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR {
        INTEGER LIST, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS;
        CUDNN_TYPE_VOID_PTR LIST, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS;
        CUDNN_TYPE_VOID_PTR ONE = 0, CUDNN_ATTR_VARIANT_PACK_WORKSPACE;
    }
}

/// Attributes of those kinds that ask for what no operation here does.
const UNSUPPORTED: [Attribute; 9] = [
    CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC,
    CUDNN_ATTR_OPERATION_MATMUL_IRREGULARLY_STRIDED_BATCH_COUNT,
    CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC,
    CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC,
    CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC,
    CUDNN_ATTR_VARIANT_PACK_INTERMEDIATES,
    CUDNN_ATTR_VARIANT_PACK_OVERRIDE_UNIQUE_IDS,
    CUDNN_ATTR_VARIANT_PACK_OVERRIDE_SHAPES,
    CUDNN_ATTR_VARIANT_PACK_OVERRIDE_STRIDES,
];

pub fn check_kind(kind: Kind) -> Result {
    if KINDS.contains(&kind) { Ok(()) } else { refuse_value(Kind::VALUES, kind) }
}

/// For an attribute whose values the program has in this type.
pub fn rule(kind: Kind, attribute: Attribute, given: Type) -> Result<Rule> {
    if UNSUPPORTED.contains(&attribute) {
        return refuse_value(Attribute::VALUES, attribute);
    }
    let given = if given == CUDNN_TYPE_FLOAT { REAL } else { given };
    find(kind, attribute).filter(|rule| rule.value_type == given).ok_or(Error::InvalidValue)
}

pub fn default(kind: Kind, attribute: Attribute) -> Option<i64> {
    find(kind, attribute)?.default
}

impl Rule {
    pub fn check(&self, values: &Values) -> Result {
        let is_declared = |&word: &i64| match self.value_type {
            CUDNN_TYPE_HANDLE => Live::<Handle>::find(word as *const ()).is_ok(),
            CUDNN_TYPE_DATA_TYPE => cudnnDataType_t(word as u32).is_declared(),
            CUDNN_TYPE_CONVOLUTION_MODE => cudnnConvolutionMode_t(word as u32).is_declared(),
            CUDNN_TYPE_POINTWISE_MODE => cudnnPointwiseMode_t(word as u32).is_declared(),
            CUDNN_TYPE_REDUCTION_OPERATOR_TYPE => cudnnReduceTensorOp_t(word as u32).is_declared(),
            CUDNN_TYPE_NORM_MODE => cudnnBackendNormMode_t(word as u32).is_declared(),
            CUDNN_TYPE_NORM_FWD_PHASE => cudnnBackendNormFwdPhase_t(word as u32).is_declared(),
            CUDNN_TYPE_HEUR_MODE => (0..CUDNN_HEUR_MODES_COUNT.0.into()).contains(&word),
            _ => true,
        };
        valid(match values {
            Values::Words(words) => words.iter().all(is_declared),
            Values::Descriptors(parts) => parts.iter().all(|part| part.is_finalized()),
        })
    }
}

/// An element of an array as a word. That of a float has the bits of a double.
///
/// # Safety
/// The array must have that element, in this type.
pub unsafe fn read(value_type: Type, array: *const c_void, at: usize) -> i64 {
    // SAFETY: the caller's promise.
    unsafe {
        match value_type {
            FLAG | CUDNN_TYPE_CHAR => array.cast::<u8>().add(at).read().into(),
            CUDNN_TYPE_FLOAT => real(array.cast::<f32>().add(at).read_unaligned().into()),
            INTEGER | REAL | CUDNN_TYPE_HANDLE | CUDNN_TYPE_VOID_PTR => {
                array.cast::<i64>().add(at).read_unaligned()
            }
            _ => array.cast::<i32>().add(at).read_unaligned().into(),
        }
    }
}

/// The reverse of [`read`].
///
/// # Safety
/// Likewise.
pub unsafe fn write(value_type: Type, array: *mut c_void, at: usize, word: i64) {
    // SAFETY: the caller's promise.
    unsafe {
        match value_type {
            FLAG | CUDNN_TYPE_CHAR => array.cast::<u8>().add(at).write(word as u8),
            CUDNN_TYPE_FLOAT => {
                array.cast::<f32>().add(at).write_unaligned(f64::from_bits(word as u64) as f32)
            }
            INTEGER | REAL | CUDNN_TYPE_HANDLE | CUDNN_TYPE_VOID_PTR => {
                array.cast::<i64>().add(at).write_unaligned(word)
            }
            _ => array.cast::<i32>().add(at).write_unaligned(word as i32),
        }
    }
}
