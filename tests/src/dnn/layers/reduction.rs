use super::case::*;

const MINIMUM: cudnnReduceTensorOp_t = CUDNN_REDUCE_TENSOR_MIN;
const MAXIMUM: cudnnReduceTensorOp_t = CUDNN_REDUCE_TENSOR_MAX;
const MAGNITUDE: cudnnReduceTensorOp_t = CUDNN_REDUCE_TENSOR_AMAX;

/// The result, and the place of the first element that is it.
fn reference(operation: cudnnReduceTensorOp_t, group: &[f64]) -> (f64, usize) {
    let all = || group.iter().copied();
    let result = match operation {
        CUDNN_REDUCE_TENSOR_ADD => all().sum(),
        CUDNN_REDUCE_TENSOR_MUL => all().product(),
        CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS => all().filter(|it| *it != 0.0).product(),
        CUDNN_REDUCE_TENSOR_AVG => all().sum::<f64>() / group.len() as f64,
        CUDNN_REDUCE_TENSOR_NORM1 => all().map(f64::abs).sum(),
        CUDNN_REDUCE_TENSOR_NORM2 => all().map(|it| it * it).sum::<f64>().sqrt(),
        MINIMUM => all().fold(f64::MAX, f64::min),
        MAXIMUM => all().fold(f64::MIN, f64::max),
        _ => all().map(f64::abs).fold(0.0, f64::max),
    };
    (
        result,
        all()
            .position(|it| if operation == MAGNITUDE { it.abs() } else { it } == result)
            .unwrap_or(0),
    )
}

/// Gives the indices of an extreme.
unsafe fn reduce(
    case: Case,
    operation: cudnnReduceTensorOp_t,
    nan: cudnnNanPropagation_t,
    x: &Stored,
    y: &Stored,
) -> Vec<u32> {
    let (has_indices, [alpha, beta]) =
        ([MINIMUM, MAXIMUM, MAGNITUDE].contains(&operation), case.scalars());
    let (compute, indices) =
        (case.in_full_precision().kind, cudnnReduceTensorIndices_t(has_indices.into()));
    unsafe {
        let it = made(|out| cudnnCreateReduceTensorDescriptor(out));
        done(cudnnSetReduceTensorDescriptor(
            it,
            operation,
            compute,
            nan,
            indices,
            CUDNN_32BIT_INDICES,
        ));
        let mut seen = (
            CUDNN_REDUCE_TENSOR_AVG,
            HALF,
            KEEPS_NAN,
            CUDNN_REDUCE_TENSOR_NO_INDICES,
            CUDNN_8BIT_INDICES,
        );
        done(cudnnGetReduceTensorDescriptor(
            it,
            &mut seen.0,
            &mut seen.1,
            &mut seen.2,
            &mut seen.3,
            &mut seen.4,
        ));
        assert_eq!(seen, (operation, compute, nan, indices, CUDNN_32BIT_INDICES));
        let (places, room) =
            space(|out| cudnnGetReductionIndicesSize(case.h, it, x.descriptor, y.descriptor, out));
        let (workspace, size) = space(|out| {
            cudnnGetReductionWorkspaceSize(case.h, it, x.descriptor, y.descriptor, out)
        });
        done(cudnnReduceTensor(
            case.h,
            it,
            places,
            room,
            workspace,
            size,
            alpha,
            x.descriptor,
            x.data,
            beta,
            y.descriptor,
            y.data,
        ));
        done(cudnnDestroyReduceTensorDescriptor(it));
        if has_indices { read(places as _, y.lengths.iter().product()) } else { Vec::new() }
    }
}

unsafe fn check(case: Case, operation: cudnnReduceTensorOp_t, lengths: &[usize], kept: &[usize]) {
    println!("{case:?} {operation:?} {lengths:?} {kept:?}");
    let ((values, x), y) = (case.random(lengths), case.result(kept));
    let places = unsafe { reduce(case, operation, DROPS_NAN, &x, &y) };
    y.expect(&reduced(&values, kept, |group| reference(operation, group).0));
    for (place, group) in places.into_iter().zip(groups(&values, kept)) {
        assert_eq!(place as usize, reference(operation, &group).1);
    }
}

#[test]
fn reduces_any_axes() {
    with_layers(|h| unsafe {
        let case = Case::new(h, FLOAT, ChannelsFirst);
        for (number, kept) in (0..9).zip([[3, 1, 1, 4], [1, 5, 2, 1]].iter().cycle()) {
            let kind = FLOATS[number as usize % 4];
            check(
                Case { kind, ..case.blending() },
                cudnnReduceTensorOp_t(number),
                &[3, 5, 2, 4],
                kept,
            );
        }
        // Several blocks share each group.
        check(case, CUDNN_REDUCE_TENSOR_ADD, &[1, 3, 100, 90], &[1, 3, 1, 1]);
        check(case, MAXIMUM, &[1, 300, 1, 70], &[1, 1, 1, 70]);

        let (x, y) = (case.row(&[1.0, f64::NAN, 5.0, 2.0]), case.result(&[1; 4]));
        assert_eq!(reduce(case, MAXIMUM, DROPS_NAN, &x, &y), [2]);
        y.expect(&shaped(&[1; 4], &[5.0]));
        reduce(case, MAXIMUM, KEEPS_NAN, &x, &y);
        y.expect(&shaped(&[1; 4], &[f64::NAN]));
    });
}

#[test]
#[ignore = "run by `cargo xtask accept dnn`"]
fn in_every_type_and_layout() {
    with_layers(|h| unsafe {
        for (number, case) in Case::all(h).enumerate() {
            let kept = [[3, 1, 1, 4], [1, 5, 2, 1], [3, 5, 1, 4], [3, 1, 2, 4], [1, 5, 1, 4]]
                [number / 2 % 5];
            (0..9).for_each(|operation| {
                check(case, cudnnReduceTensorOp_t(operation), &[3, 5, 2, 4], &kept)
            });
        }
        check(
            Case::new(h, DOUBLE, ChannelsLast),
            CUDNN_REDUCE_TENSOR_NORM2,
            &[7, 33, 31, 29],
            &[1; 4],
        );
    });
}
