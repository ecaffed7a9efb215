use super::case::*;

const LENGTHS: [usize; 4] = [2, 3, 4, 5];

unsafe fn operate(case: Case, operation: cudnnOpTensorOp_t, b_lengths: &[usize]) {
    println!("{case:?} {operation:?}");
    let (a_values, (b_values, b)) =
        (map(&Values::random(&LENGTHS), f64::abs), case.random(b_lengths));
    // Alpha belongs to the operands.
    let (a, c) =
        (case.store(&a_values), Case { factors: [1.0, case.factors[1]], ..case }.result(&LENGTHS));
    let ([first, second], compute) =
        ([2.0, -0.5].map(|it| factor(case.kind, it)), case.in_full_precision().kind);
    unsafe {
        let it = made(|out| cudnnCreateOpTensorDescriptor(out));
        done(cudnnSetOpTensorDescriptor(it, operation, compute, KEEPS_NAN));
        let (mut kind, mut nan) = (HALF, DROPS_NAN);
        assert_eq!(made(|out| cudnnGetOpTensorDescriptor(it, out, &mut kind, &mut nan)), operation);
        assert_eq!((kind, nan), (compute, KEEPS_NAN));
        done(cudnnOpTensor(
            case.h,
            it,
            first,
            a.descriptor,
            a.data,
            second,
            b.descriptor,
            b.data,
            case.scalars()[1],
            c.descriptor,
            c.data,
        ));
        done(cudnnDestroyOpTensorDescriptor(it));
    }
    c.expect(&Values::new(&LENGTHS, |at| {
        let [a, b] = [2.0 * a_values[at], -0.5 * b_values[at]];
        [a + b, a * b, a.min(b), a.max(b), a.sqrt(), 1.0 - a][operation.0 as usize]
    }));
}

unsafe fn add_scale_and_set(case: Case) {
    let ((bias, a), c, [alpha, beta]) =
        (case.random(&[1, 3, 1, 1]), case.result(&LENGTHS), case.scalars());
    unsafe {
        done(cudnnAddTensor(case.h, alpha, a.descriptor, a.data, beta, c.descriptor, c.data));
        c.expect(&Values::new(&LENGTHS, |at| bias[at]));
        let (values, y) = case.random(&LENGTHS);
        done(cudnnScaleTensor(case.h, y.descriptor, y.data, factor(case.kind, -1.5)));
        y.expect(&map(&values, |it| it * -1.5));
        // The value has the tensor's own type.
        let value: [u64; 1] = read(case.row(&[-0.75; 4]).data as _, 1).try_into().unwrap();
        done(cudnnSetTensor(case.h, y.descriptor, y.data, value.as_ptr().cast()));
        y.expect(&map(&values, |_| -0.75));
    }
}

unsafe fn transform(from: Case, to: Case) {
    let ((values, x), y, [alpha, beta]) =
        (from.random(&LENGTHS), to.result(&LENGTHS), to.scalars());
    if ran(unsafe {
        cudnnTransformTensor(to.h, alpha, x.descriptor, x.data, beta, y.descriptor, y.data)
    }) {
        y.expect(&values);
    }
}

unsafe fn pad(case: Case) {
    let (h, padded, [alpha, beta]) = (case.h, [2, 4, 5, 7], case.scalars());
    let ((values, x), y) =
        (case.random(&LENGTHS), Case { order: ChannelsLast, ..case }.result(&padded));
    let (format, direction, padding) =
        (CUDNN_TENSOR_NHWC, CUDNN_TRANSFORM_FOLD, [[0, 0, 1, 1], [0, 1, 0, 1]]);
    let expected = Values::new(&padded, |at| {
        let from = [0, 1, 2, 3].map(|axis| at[axis].wrapping_sub(padding[0][axis] as usize));
        if from.iter().zip(LENGTHS).all(|(at, length)| *at < length) { values[&from] } else { 0.0 }
    });
    unsafe {
        let (it, result) = (
            made(|out| cudnnCreateTensorTransformDescriptor(out)),
            made(|out| cudnnCreateTensorDescriptor(out)),
        );
        done(cudnnSetTensorTransformDescriptor(
            it,
            4,
            format,
            padding[0].as_ptr(),
            padding[1].as_ptr(),
            [1; 2].as_ptr(),
            direction,
        ));
        let (mut seen, mut way) = ([[9; 4]; 2], CUDNN_TRANSFORM_UNFOLD);
        let [before, after] = seen.each_mut().map(|it| it.as_mut_ptr());
        assert_eq!(
            made(|out| cudnnGetTensorTransformDescriptor(
                it,
                4,
                out,
                before,
                after,
                [0; 2].as_mut_ptr(),
                &mut way
            )),
            format
        );
        assert_eq!((seen, way), (padding, direction));
        assert_eq!(
            made(|out| cudnnInitTransformDest(it, x.descriptor, result, out)),
            4 * expected.values.len()
        );
        done(cudnnTransformTensorEx(h, it, alpha, x.descriptor, x.data, beta, result, y.data));
        y.expect(&expected);

        let [from, to] =
            [(CUDNN_TENSOR_NCHW, LENGTHS), (format, padded)].map(|(format, lengths)| {
                let filter = made(|out| cudnnCreateFilterDescriptor(out));
                done(cudnnSetFilterNdDescriptor(filter, FLOAT, format, 4, ints(&lengths).as_ptr()));
                filter
            });
        let y = Case { order: ChannelsLast, ..case }.result(&padded);
        done(cudnnTransformFilter(h, it, alpha, from, x.data, beta, to, y.data));
        y.expect(&expected);
        done(cudnnDestroyTensorTransformDescriptor(it));
    }
}

#[test]
fn combines_sets_and_transforms() {
    with_layers(|h| unsafe {
        for (operation, case) in Case::all(h).skip(3).step_by(4).enumerate() {
            operate(
                case,
                cudnnOpTensorOp_t(operation as u32),
                if operation < 2 { &[1, 3, 1, 5] } else { &LENGTHS },
            );
        }
        add_scale_and_set(Case::new(h, HALF, ChannelsLast).blending());
        pad(Case::new(h, FLOAT, ChannelsFirst));
        let case = Case::new(h, FLOAT, Padded);
        transform(case, Case::new(h, HALF, ChannelsLast).blending());

        let (x, y, [one, zero]) = (case.row(&[0.0; 2]), case.row(&[0.0; 4]), case.scalars());
        let [from, to] =
            [16_777_217.0, 0.0].map(|it| Case { kind: CUDNN_DATA_INT32, ..case }.row(&[it]));
        if ran(cudnnTransformTensor(
            h,
            one,
            from.descriptor,
            from.data,
            zero,
            to.descriptor,
            to.data,
        )) {
            assert_eq!(to.read().values, [16_777_217.0]);
        }
        fails(cudnnAddTensor(h, one, x.descriptor, x.data, zero, y.descriptor, y.data), BAD);
        fails(cudnnTransformTensor(h, one, x.descriptor, x.data, zero, y.descriptor, y.data), BAD);
    });
}

#[test]
#[ignore = "run by `cargo xtask accept dnn`"]
fn in_every_type_and_layout() {
    with_layers(|h| unsafe {
        for case in Case::all(h) {
            (0..6).for_each(|operation| operate(case, cudnnOpTensorOp_t(operation), &LENGTHS));
            add_scale_and_set(case);
            transform(Case { order: ChannelsLast, ..case }, case);
        }
    });
}

#[test]
#[ignore = "run by `cargo xtask accept dnn`"]
fn reaches_beyond_offsets_of_31_bits() {
    // NVIDIA's library refuses such a tensor.
    with_handle_in(Scenario::ours(), |h| unsafe {
        let (case, lengths) = (Case::new(h, HALF, ChannelsFirst), [2, 3, 2, 2]);
        let ((values, x), y, [one, zero]) =
            (case.random(&lengths), case.result(&lengths), case.scalars());
        let (wide, data) =
            (made(|out| cudnnCreateTensorDescriptor(out)), allocate((1 << 32) + 64) as *mut c_void);
        done(cudnnSetTensor4dDescriptorEx(wide, HALF, 2, 3, 2, 2, i32::MAX, 7, 3, 1));
        done(cudnnTransformTensor(h, one, x.descriptor, x.data, zero, wide, data));
        let (algorithm, mode) = (CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_CHANNEL);
        done(cudnnSoftmaxForward(h, algorithm, mode, one, wide, data, zero, y.descriptor, y.data));
        y.expect(&super::softmax::reference(&values, algorithm, mode));
        let last = 2 * (i32::MAX as u64 + 18);
        assert_eq!(read::<u16>(data as u64 + last, 1), read::<u16>(x.data as u64 + 46, 1));
    });
}
