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
        let case = Case::new(h, FLOAT, Padded);
        transform(case, Case::new(h, HALF, ChannelsLast).blending());

        let (x, y, [one, zero]) = (case.row(&[0.0; 2]), case.row(&[0.0; 4]), case.scalars());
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
