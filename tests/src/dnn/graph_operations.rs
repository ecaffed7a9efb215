//! The graph API's products, pointwise operations, reductions and normalisations.

use super::backend::*;
use super::prelude::*;

const HALF: cudnnDataType_t = CUDNN_DATA_HALF;
const FLOAT: cudnnDataType_t = CUDNN_DATA_FLOAT;
const EPSILON: f64 = 0.125;

fn random(kind: cudnnDataType_t, order: Order, lengths: &[usize]) -> (Values, Stored) {
    let values = Values::random(lengths);
    let stored = Stored::new(kind, order, &values);
    (values, stored)
}

/// Sums along the axes on which `kept` is 1.
fn sums(lengths: &[usize], kept: &[usize], term: impl Fn(&[usize]) -> f64) -> Values {
    let mut sums = Values::new(kept, |_| 0.0);
    indices(lengths).iter().for_each(|at| sums[&at[..]] += term(at));
    sums
}

/// Gives the exact product, and a tensor that can hold it.
fn multiply(
    graph: &mut Graph,
    order: Order,
    batches: [usize; 2],
    c: impl FnOnce(&mut Graph, &Stored) -> Descriptor,
) -> Values {
    let (a, left) = random(HALF, Order::ChannelsFirst, &[batches[0], 16, 24]);
    let (b, right) = random(HALF, order, &[batches[1], 24, 8]);
    let product = Values::new(&[batches[0].max(batches[1]), 16, 8], |at| {
        (0..24).map(|l| a[&[at[0], at[1], l][..]] * b[&[at[0], l, at[2]][..]]).sum()
    });
    let settings = Descriptor::new(CUDNN_BACKEND_MATMUL_DESCRIPTOR).set(
        CUDNN_ATTR_MATMUL_COMP_TYPE,
        CUDNN_TYPE_DATA_TYPE,
        &[FLOAT],
    );
    let parts = [
        (CUDNN_ATTR_OPERATION_MATMUL_DESC, settings.finalized()),
        (CUDNN_ATTR_OPERATION_MATMUL_ADESC, graph.tensor(&left)),
        (CUDNN_ATTR_OPERATION_MATMUL_BDESC, graph.tensor(&right)),
        (
            CUDNN_ATTR_OPERATION_MATMUL_CDESC,
            c(graph, &Stored::room(FLOAT, Order::ChannelsFirst, &product.lengths)),
        ),
    ];
    graph.add(Descriptor::new(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR).parts(&parts));
    product
}

/// A graph that starts with a product, its virtual result, and that result's values.
fn after_product(handle: cudnnHandle_t) -> (Graph, Descriptor, Values) {
    let (mut graph, mut result) = (Graph::new(handle), None);
    let product = multiply(&mut graph, Order::ChannelsLast, [2, 2], |graph, like| {
        *result.insert(graph.between(FLOAT, like))
    });
    (graph, result.unwrap(), product)
}

fn matrices_are_multiplied_in_batches_that_may_repeat(handle: cudnnHandle_t) {
    for (order, batches) in [(Order::ChannelsFirst, [3, 1]), (Order::ChannelsLast, [2, 2])] {
        let (mut graph, c) =
            (Graph::new(handle), Stored::room(HALF, Order::ChannelsFirst, &[batches[0], 16, 8]));
        let product = multiply(&mut graph, order, batches, |graph, _| graph.tensor(&c));
        graph.run();
        c.expect(&product);
    }
}

fn pointwise_operations_compare_select_and_clip(handle: cudnnHandle_t) {
    let (mut graph, x, product) = after_product(handle);
    let y = Stored::room(FLOAT, Order::ChannelsFirst, &product.lengths);
    let (row, stored_row) = random(FLOAT, Order::ChannelsFirst, &[1, 1, 8]);
    let [scaled, columns, chosen] = [(); 3].map(|()| graph.between(FLOAT, &y));
    let is_above = graph.between(CUDNN_DATA_BOOLEAN, &y);
    let (half, limits, result) = (graph.value(3, 0.5), graph.tensor(&stored_row), graph.tensor(&y));
    graph.apply(pointwise(CUDNN_POINTWISE_MUL), &[x, half], scaled);
    graph.apply(
        pointwise(CUDNN_POINTWISE_GEN_INDEX).integers(CUDNN_ATTR_POINTWISE_AXIS, &[2]),
        &[scaled],
        columns,
    );
    graph.apply(pointwise(CUDNN_POINTWISE_CMP_GT), &[scaled, limits], is_above);
    graph.apply(pointwise(CUDNN_POINTWISE_BINARY_SELECT), &[columns, scaled, is_above], chosen);
    let leaky = pointwise(CUDNN_POINTWISE_RELU_FWD)
        .set(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, CUDNN_TYPE_DOUBLE, &[5.0])
        .set(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, CUDNN_TYPE_DOUBLE, &[0.25]);
    graph.apply(leaky, &[chosen], result);
    graph.run();
    y.expect(&Values::new(&product.lengths, |at| {
        let chosen = if product[at] / 2.0 > row[at] { at[2] as f64 } else { product[at] / 2.0 };
        if chosen < 0.0 { chosen / 4.0 } else { chosen.min(5.0) }
    }));
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

unsafe extern "C" {
    safe fn erf(x: f64) -> f64;
}

type Function = fn(f64, f64) -> f64;

/// A backward mode has x and then dy.
const FUNCTIONS: [(cudnnPointwiseMode_t, Function); 41] = [
    (CUDNN_POINTWISE_ADD, |a, b| a + b),
    (CUDNN_POINTWISE_ADD_SQUARE, |a, b| a + b * b),
    (CUDNN_POINTWISE_SUB, |a, b| a - b),
    (CUDNN_POINTWISE_MUL, |a, b| a * b),
    (CUDNN_POINTWISE_DIV, |a, b| a / b),
    (CUDNN_POINTWISE_MOD, |a, b| a % b),
    (CUDNN_POINTWISE_MIN, f64::min),
    (CUDNN_POINTWISE_MAX, f64::max),
    (CUDNN_POINTWISE_POW, f64::powf),
    (CUDNN_POINTWISE_ATAN2, f64::atan2),
    (CUDNN_POINTWISE_ABS, |x, _| x.abs()),
    (CUDNN_POINTWISE_CEIL, |x, _| x.ceil()),
    (CUDNN_POINTWISE_FLOOR, |x, _| x.floor()),
    (CUDNN_POINTWISE_NEG, |x, _| -x),
    (CUDNN_POINTWISE_IDENTITY, |x, _| x),
    (CUDNN_POINTWISE_EXP, |x, _| x.exp()),
    (CUDNN_POINTWISE_LOG, |x, _| x.ln()),
    (CUDNN_POINTWISE_SQRT, |x, _| x.sqrt()),
    (CUDNN_POINTWISE_RSQRT, |x, _| x.sqrt().recip()),
    (CUDNN_POINTWISE_RECIPROCAL, |x, _| x.recip()),
    (CUDNN_POINTWISE_SIN, |x, _| x.sin()),
    (CUDNN_POINTWISE_COS, |x, _| x.cos()),
    (CUDNN_POINTWISE_TAN, |x, _| x.tan()),
    (CUDNN_POINTWISE_ERF, |x, _| erf(x)),
    (CUDNN_POINTWISE_RELU_FWD, |x, _| x.max(0.0)),
    (CUDNN_POINTWISE_TANH_FWD, |x, _| x.tanh()),
    (CUDNN_POINTWISE_SIGMOID_FWD, |x, _| sigmoid(x)),
    (CUDNN_POINTWISE_ELU_FWD, |x, _| if x > 0.0 { x } else { x.exp_m1() }),
    (CUDNN_POINTWISE_GELU_FWD, |x, _| x * (1.0 + erf(x / 2_f64.sqrt())) / 2.0),
    (CUDNN_POINTWISE_SOFTPLUS_FWD, |x, _| x.exp().ln_1p()),
    (CUDNN_POINTWISE_SWISH_FWD, |x, _| x * sigmoid(x)),
    (CUDNN_POINTWISE_GELU_APPROX_TANH_FWD, |x, _| {
        x * sigmoid(1.5957691216 * (x + 0.044715 * x.powi(3)))
    }),
    (CUDNN_POINTWISE_RELU_BWD, |x, dy| dy * slope(CUDNN_POINTWISE_RELU_FWD, x)),
    (CUDNN_POINTWISE_TANH_BWD, |x, dy| dy * slope(CUDNN_POINTWISE_TANH_FWD, x)),
    (CUDNN_POINTWISE_SIGMOID_BWD, |x, dy| dy * slope(CUDNN_POINTWISE_SIGMOID_FWD, x)),
    (CUDNN_POINTWISE_ELU_BWD, |x, dy| dy * slope(CUDNN_POINTWISE_ELU_FWD, x)),
    (CUDNN_POINTWISE_GELU_BWD, |x, dy| dy * slope(CUDNN_POINTWISE_GELU_FWD, x)),
    (CUDNN_POINTWISE_SOFTPLUS_BWD, |x, dy| dy * slope(CUDNN_POINTWISE_SOFTPLUS_FWD, x)),
    (CUDNN_POINTWISE_SWISH_BWD, |x, dy| dy * slope(CUDNN_POINTWISE_SWISH_FWD, x)),
    (CUDNN_POINTWISE_GELU_APPROX_TANH_BWD, |x, dy| {
        dy * slope(CUDNN_POINTWISE_GELU_APPROX_TANH_FWD, x)
    }),
    (CUDNN_POINTWISE_CMP_LE, |a, b| f64::from(a <= b)),
];

fn slope(mode: cudnnPointwiseMode_t, x: f64) -> f64 {
    let function = FUNCTIONS.iter().find(|row| row.0 == mode).unwrap().1;
    (function(x + 1e-6, 0.0) - function(x - 1e-6, 0.0)) / 2e-6
}

#[test]
#[ignore = "run by `cargo xtask accept dnn`"]
fn each_pointwise_function_is_right() {
    with_handle(|handle| {
        for (index, (mode, expected)) in FUNCTIONS.into_iter().enumerate() {
            println!("{mode:?}");
            let lengths = [2, 8, 4, 8];
            let is_positive = [
                CUDNN_POINTWISE_POW,
                CUDNN_POINTWISE_LOG,
                CUDNN_POINTWISE_SQRT,
                CUDNN_POINTWISE_RSQRT,
            ]
            .contains(&mode);
            let [mut a, b] = [(); 2]
                .map(|()| Values::new(&lengths, |_| f64::from(fastrand::i8(-8..8)) / 4.0 + 0.125));
            a.values.iter_mut().filter(|_| is_positive).for_each(|it| *it = it.abs());
            let (mut graph, y) =
                (Graph::new(handle), Stored::room(FLOAT, Order::ChannelsLast, &lengths));
            let is_backward = (32..40).contains(&index);
            let inputs = [&a, &b].into_iter().take(1 + usize::from(!(10..32).contains(&index)));
            let inputs = Vec::from_iter(
                inputs.map(|it| graph.tensor(&Stored::new(FLOAT, Order::ChannelsLast, it))),
            );
            let result = graph.tensor(&y);
            if is_backward {
                graph.add(Descriptor::new(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR).parts(&[
                    (CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, pointwise(mode).finalized()),
                    (CUDNN_ATTR_OPERATION_POINTWISE_XDESC, inputs[0]),
                    (CUDNN_ATTR_OPERATION_POINTWISE_DYDESC, inputs[1]),
                    (CUDNN_ATTR_OPERATION_POINTWISE_DXDESC, result),
                ]));
            } else {
                graph.apply(pointwise(mode), &inputs, result);
            }
            graph.run();
            y.expect_within(&Values::new(&lengths, |at| expected(a[at], b[at])), 1e-3);
        }
    });
}

fn a_product_is_reduced(handle: cudnnHandle_t) {
    let (mut graph, x, product) = after_product(handle);
    let y = Stored::room(FLOAT, Order::ChannelsFirst, &[2, 16, 1]);
    let reduction = Descriptor::new(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
        .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &[FLOAT])
        .set(
            CUDNN_ATTR_REDUCTION_OPERATOR,
            CUDNN_TYPE_REDUCTION_OPERATOR_TYPE,
            &[CUDNN_REDUCE_TENSOR_ADD],
        );
    let parts = [
        (CUDNN_ATTR_OPERATION_REDUCTION_DESC, reduction.finalized()),
        (CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x),
        (CUDNN_ATTR_OPERATION_REDUCTION_YDESC, graph.tensor(&y)),
    ];
    graph.add(Descriptor::new(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR).parts(&parts));
    graph.run();
    y.expect(&sums(&product.lengths, &y.lengths, |at| product[at]));
}

/// Trains, infers and goes backward. The lengths are those of x, the statistics and the scale.
fn check_normalization(
    handle: cudnnHandle_t,
    mode: cudnnBackendNormMode_t,
    [lengths, groups, scales]: [[usize; 4]; 3],
) {
    println!("{mode:?}");
    let (order, has_mean, is_batch) =
        (Order::ChannelsLast, mode != CUDNN_RMS_NORM, mode == CUDNN_BATCH_NORM);
    let [(x, stored_x), (dy, stored_dy)] = [(); 2].map(|()| random(HALF, order, &lengths));
    let [(scale, stored_scale), (bias, stored_bias)] =
        [(); 2].map(|()| random(FLOAT, order, &scales));
    let count = (x.values.len() / groups.iter().product::<usize>()) as f64;
    let average = |term: &dyn Fn(&[usize]) -> f64| sums(&lengths, &groups, |at| term(at) / count);
    let mean = average(&|at| if has_mean { x[at] } else { 0.0 });
    let variance = average(&|at| (x[at] - mean[at]).powi(2));
    let inverse = Values::new(&groups, |at| (variance[at] + EPSILON).sqrt().recip());
    let standard = Values::new(&lengths, |at| (x[at] - mean[at]) * inverse[at]);
    let [saved_mean, saved_inverse] = [(); 2].map(|()| Stored::room(FLOAT, order, &groups));
    let add = |graph: &mut Graph, operation: Descriptor, tensors: &[(Attribute, &Stored)]| {
        let used = tensors.iter().filter(|it| has_mean || it.1.data != saved_mean.data);
        let parts = Vec::from_iter(used.map(|(name, stored)| (*name, graph.tensor(stored))));
        graph.add(operation.parts(&parts));
        graph.run();
    };

    for phase in [CUDNN_NORM_FWD_TRAINING, CUDNN_NORM_FWD_INFERENCE] {
        let (mut graph, y, is_training) = (
            Graph::new(handle),
            Stored::room(HALF, order, &lengths),
            phase == CUDNN_NORM_FWD_TRAINING,
        );
        let operation = Descriptor::new(CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR)
            .set(CUDNN_ATTR_OPERATION_NORM_FWD_MODE, CUDNN_TYPE_NORM_MODE, &[mode])
            .set(CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, CUDNN_TYPE_NORM_FWD_PHASE, &[phase]);
        let mut tensors = vec![
            (CUDNN_ATTR_OPERATION_NORM_FWD_XDESC, &stored_x),
            (CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC, &stored_scale),
            (CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC, &stored_bias),
            (CUDNN_ATTR_OPERATION_NORM_FWD_YDESC, &y),
        ];
        if is_training || is_batch {
            tensors.push((CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC, &saved_mean));
            tensors.push((CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC, &saved_inverse));
        }
        if is_training || !is_batch {
            operation
                .parts(&[(CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC, graph.value(4, EPSILON))]);
        }
        let [old_mean, old_variance, new_mean, new_variance] =
            [(); 4].map(|()| random(FLOAT, order, &groups));
        if is_training && is_batch {
            operation.parts(&[(
                CUDNN_ATTR_OPERATION_NORM_FWD_EXP_AVG_FACTOR_DESC,
                graph.value(4, 0.25),
            )]);
            tensors.extend([
                (CUDNN_ATTR_OPERATION_NORM_FWD_INPUT_RUNNING_MEAN_DESC, &old_mean.1),
                (CUDNN_ATTR_OPERATION_NORM_FWD_INPUT_RUNNING_VAR_DESC, &old_variance.1),
                (CUDNN_ATTR_OPERATION_NORM_FWD_OUTPUT_RUNNING_MEAN_DESC, &new_mean.1),
                (CUDNN_ATTR_OPERATION_NORM_FWD_OUTPUT_RUNNING_VAR_DESC, &new_variance.1),
            ]);
        }
        add(&mut graph, operation, &tensors);
        y.expect(&Values::new(&lengths, |at| standard[at] * scale[at] + bias[at]));
        saved_inverse.expect(&inverse);
        if is_training && is_batch {
            new_mean.1.expect(&Values::new(&groups, |at| 0.75 * old_mean.0[at] + mean[at] / 4.0));
            let unbiased = |at: &[usize]| variance[at] * count / (count - 1.0);
            new_variance
                .1
                .expect(&Values::new(&groups, |at| 0.75 * old_variance.0[at] + unbiased(at) / 4.0));
        }
    }

    let (dx, [dscale, dbias]) = (
        Stored::room(HALF, order, &lengths),
        [(); 2].map(|()| Stored::room(FLOAT, order, &scales)),
    );
    let operation = Descriptor::new(CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR).set(
        CUDNN_ATTR_OPERATION_NORM_BWD_MODE,
        CUDNN_TYPE_NORM_MODE,
        &[mode],
    );
    let tensors = [
        (CUDNN_ATTR_OPERATION_NORM_BWD_XDESC, &stored_x),
        (CUDNN_ATTR_OPERATION_NORM_BWD_DYDESC, &stored_dy),
        (CUDNN_ATTR_OPERATION_NORM_BWD_SCALE_DESC, &stored_scale),
        (CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC, &saved_mean),
        (CUDNN_ATTR_OPERATION_NORM_BWD_INV_VARIANCE_DESC, &saved_inverse),
        (CUDNN_ATTR_OPERATION_NORM_BWD_DSCALE_DESC, &dscale),
        (CUDNN_ATTR_OPERATION_NORM_BWD_DBIAS_DESC, &dbias),
        (CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC, &dx),
    ];
    add(&mut Graph::new(handle), operation, &tensors);
    let shift = average(&|at| if has_mean { dy[at] * scale[at] } else { 0.0 });
    let stretch = average(&|at| dy[at] * scale[at] * standard[at]);
    dx.expect(&Values::new(&lengths, |at| {
        (dy[at] * scale[at] - shift[at] - standard[at] * stretch[at]) * inverse[at]
    }));
    dscale.expect_within(&sums(&lengths, &scales, |at| dy[at] * standard[at]), 1e-4);
    dbias.expect(&sums(&lengths, &scales, |at| dy[at]));
}

const LAYERS: [[usize; 4]; 3] = [[6, 64, 1, 1], [6, 1, 1, 1], [1, 64, 1, 1]];
const IMAGES: [usize; 4] = [3, 8, 4, 5];
const CHANNELS: [usize; 4] = [1, 8, 1, 1];

#[test]
fn layers_are_normalized() {
    with_handle(|handle| check_normalization(handle, CUDNN_LAYER_NORM, LAYERS));
}

#[test]
#[ignore = "run by `cargo xtask accept dnn`"]
fn batches_instances_and_root_mean_squares_are_normalized() {
    with_handle(|handle| {
        check_normalization(handle, CUDNN_RMS_NORM, LAYERS);
        check_normalization(handle, CUDNN_BATCH_NORM, [IMAGES, CHANNELS, CHANNELS]);
        check_normalization(handle, CUDNN_INSTANCE_NORM, [IMAGES, [3, 8, 1, 1], CHANNELS]);
    });
}

/// One process has them all, as starting rocBLAS takes seconds.
#[test]
fn graphs_multiply_and_go_on_from_there() {
    with_products(Scenario::default(), |handle| {
        matrices_are_multiplied_in_batches_that_may_repeat(handle);
        pointwise_operations_compare_select_and_clip(handle);
        a_product_is_reduced(handle);
    });
}
