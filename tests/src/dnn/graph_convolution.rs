//! The graph API's descriptors, engines and plans, with convolutions for their work.

use super::backend::*;
use super::convolution_cases::*;
use super::prelude::*;

/// The tensors are x, w and y.
fn convolve(graph: &mut Graph, case: &Case, direction: Direction, [x, w, y]: [Descriptor; 3]) {
    let convolution = Descriptor::new(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
        .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &[case.compute_type()])
        .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, &[case.mode])
        .integers(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, &[case.strides.len()])
        .integers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, &case.padding[0])
        .integers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, &case.padding[1])
        .integers(CUDNN_ATTR_CONVOLUTION_DILATIONS, &case.dilations)
        .integers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, &case.strides)
        .finalized();
    // Each direction numbers its attributes in a row, from alpha.
    let (kind, alpha) = match direction {
        Direction::Forward => (
            CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
        ),
        Direction::BackwardData => (
            CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
        ),
        Direction::BackwardFilter => (
            CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
        ),
    };
    let (name, operation) =
        (|place| cudnnBackendAttributeName_t(alpha.0 + place), Descriptor::new(kind));
    for (place, value) in (0..).zip(case.factors) {
        match case.kind {
            CUDNN_DATA_DOUBLE => operation.set(name(place), CUDNN_TYPE_DOUBLE, &[value]),
            _ => operation.set(name(place), CUDNN_TYPE_FLOAT, &[value as f32]),
        };
    }
    let parts = (2..).map(name).zip([convolution, w, x, y]);
    graph.add(operation.parts(&Vec::from_iter(parts)));
}

fn graph_of(
    handle: cudnnHandle_t,
    case: &Case,
    direction: Direction,
    stored: &[Stored; 3],
) -> Graph {
    let mut graph = Graph::new(handle);
    let tensors = stored.each_ref().map(|it| graph.tensor(it));
    convolve(&mut graph, case, direction, tensors);
    graph
}

fn check(handle: cudnnHandle_t, case: &Case, mode: cudnnBackendHeurMode_t) {
    for direction in DIRECTIONS {
        let (values, stored) = case.tensors();
        let graph = graph_of(handle, case, direction, &stored);
        done(graph.execute(graph.plan(mode)));
        case.check(direction, &values, &stored);
    }
}

fn a_graph_convolves_in_every_direction(handle: cudnnHandle_t) {
    let case = Case::new(&[2, 8, 6, 5], &[8, 8, 3, 3]).padded(&[1, 1]).strided(&[2, 1]);
    check(handle, &case.clone().blended(), CUDNN_HEUR_MODE_INSTANT);
    let uneven = Case { padding: [vec![0, 1], vec![2, 0]], ..case };
    check(handle, &uneven.stored(CUDNN_DATA_HALF, Order::ChannelsLast), CUDNN_HEUR_MODE_FALLBACK);
}

fn a_convolution_is_followed_by_a_sum_a_bias_and_relu(handle: cudnnHandle_t) {
    let case = Case::new(&[2, 8, 4, 5], &[8, 8, 3, 3]).stored(CUDNN_DATA_HALF, Order::ChannelsLast);
    let ((values, [x, w, z]), mut graph) = (case.tensors(), Graph::new(handle));
    let bias = Values::random(&[1, 8, 1, 1]);
    let (b, y) =
        (Stored::new(case.kind, case.order, &bias), Stored::room(case.kind, case.order, &case.y()));
    let [convolved, added, biased] = [(); 3].map(|()| graph.between(CUDNN_DATA_FLOAT, &y));
    let [x, w, z, b, result] = [&x, &w, &z, &b, &y].map(|it| graph.tensor(it));
    // The order of the list is not that of the work.
    graph.apply(pointwise(CUDNN_POINTWISE_RELU_FWD), &[biased], result);
    convolve(&mut graph, &case, Direction::Forward, [x, w, convolved]);
    graph.apply(pointwise(CUDNN_POINTWISE_ADD), &[added, b], biased);
    let sum = Descriptor::new(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR).parts(&[
        (CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, pointwise(CUDNN_POINTWISE_ADD).finalized()),
        (CUDNN_ATTR_OPERATION_POINTWISE_XDESC, convolved),
        (CUDNN_ATTR_OPERATION_POINTWISE_BDESC, z),
        (CUDNN_ATTR_OPERATION_POINTWISE_YDESC, added),
    ]);
    graph.add(sum.set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, CUDNN_TYPE_FLOAT, &[0.5_f32]));
    graph.run();
    let sums = Case { factors: [1.0, 0.5], ..case }.expected(Direction::Forward, &values);
    y.expect(&Values::new(&sums.lengths, |at| (sums[at] + bias[at]).max(0.0)));
}

fn a_plan_is_made_from_an_engine_and_outlives_a_trip_through_json(handle: cudnnHandle_t) {
    unsafe {
        let case = Case::new(&[2, 3, 5, 5], &[4, 3, 3, 3]);
        let (values, stored) = case.tensors();
        let mut graph = graph_of(handle, &case, Direction::Forward, &stored);
        let described = graph.described().finalized();
        assert!(
            described.get(
                CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT,
                CUDNN_TYPE_INT64,
                vec![0_i64]
            )[0] > 0
        );
        let engine = Descriptor::new(CUDNN_BACKEND_ENGINE_DESCRIPTOR)
            .parts(&[(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, described)])
            .integers(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, &[0])
            .finalized();
        let configuration = Descriptor::new(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)
            .parts(&[(CUDNN_ATTR_ENGINECFG_ENGINE, engine)])
            .finalized();
        let room = vec![Descriptor::new(CUDNN_BACKEND_ENGINE_DESCRIPTOR).0];
        let copy = Descriptor(
            configuration.get(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, room)[0],
        );
        assert_eq!(copy.get(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, vec![7_i64]), [0]);
        let notes = copy.get_all(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, || 0);
        assert!(!notes.contains(&CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC.0));

        let plan = graph
            .new_plan()
            .parts(&[(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration)])
            .finalized();
        let json =
            plan.get_all(CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, || 0_u8);
        for descriptor in [plan, configuration, copy, engine, described] {
            done(cudnnBackendDestroyDescriptor(descriptor.0));
        }
        let plan = graph
            .new_plan()
            .set(CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, &json)
            .finalized();
        done(graph.execute(plan));
        case.check(Direction::Forward, &values, &stored);
        graph.forget_data();
        fails(graph.execute(plan), CUDNN_STATUS_BAD_PARAM);
    }
}

#[test]
fn a_descriptor_is_set_then_finalized_then_read() {
    with_handle(|handle| unsafe {
        let (lengths, id) = (CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_ATTR_TENSOR_UNIQUE_ID);
        let tensor = Descriptor::new(CUDNN_BACKEND_TENSOR_DESCRIPTOR).integers(lengths, &[2, 3, 4]);
        let early =
            cudnnBackendGetAttribute(tensor.0, lengths, CUDNN_TYPE_INT64, 0, ignored(), null_mut());
        assert_eq!(early, CUDNN_STATUS_NOT_INITIALIZED);
        fails(tensor.try_set(id, CUDNN_TYPE_INT32, &[1_i32]), CUDNN_STATUS_BAD_PARAM);
        fails(
            tensor.try_set(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, &[1_i64]),
            CUDNN_STATUS_BAD_PARAM,
        );
        fails(tensor.try_finalize(), CUDNN_STATUS_BAD_PARAM);
        let operation = Descriptor::new(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR);
        let unfinished = operation.try_set(
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
            CUDNN_TYPE_BACKEND_DESCRIPTOR,
            &[tensor.0],
        );
        fails(unfinished, CUDNN_STATUS_BAD_PARAM);
        fails(operation.try_finalize(), CUDNN_STATUS_BAD_PARAM);

        let tensor = Graph::new(handle).tensor(&Stored::room(
            CUDNN_DATA_HALF,
            Order::ChannelsLast,
            &[2, 3, 4],
        ));
        assert_eq!(
            tensor.get(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, vec![0_i64; 8]),
            [12, 1, 3]
        );
        assert_eq!(
            tensor.get(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, vec![true]),
            [false]
        );
        fails(tensor.try_set(id, CUDNN_TYPE_INT64, &[1_i64]), CUDNN_STATUS_BAD_PARAM);
        done(cudnnBackendInitialize(tensor.0));
        tensor.integers(id, &[1]);
    });
}

/// One process has them all, as starting rocBLAS takes seconds.
#[test]
fn graphs_convolve() {
    with_products(Scenario::default(), |handle| {
        a_graph_convolves_in_every_direction(handle);
        a_convolution_is_followed_by_a_sum_a_bias_and_relu(handle);
        a_plan_is_made_from_an_engine_and_outlives_a_trip_through_json(handle);
    });
}
