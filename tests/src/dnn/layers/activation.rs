use super::case::*;

const COEFFICIENT: f64 = 1.5;
const SWISH_BETA: f64 = 0.75;
type Curve = (cudnnActivationMode_t, fn(f64) -> f64);
const CURVES: [Curve; 6] = [
    (CUDNN_ACTIVATION_SIGMOID, sigmoid),
    (CUDNN_ACTIVATION_RELU, |x| x.max(0.0)),
    (CUDNN_ACTIVATION_TANH, f64::tanh),
    (CUDNN_ACTIVATION_CLIPPED_RELU, |x| x.clamp(0.0, COEFFICIENT)),
    (CUDNN_ACTIVATION_ELU, |x| if x > 0.0 { x } else { COEFFICIENT * x.exp_m1() }),
    (CUDNN_ACTIVATION_SWISH, |x| x * sigmoid(SWISH_BETA * x)),
];

pub unsafe fn descriptor(
    mode: cudnnActivationMode_t,
    nan: cudnnNanPropagation_t,
) -> cudnnActivationDescriptor_t {
    unsafe {
        let it = made(|out| cudnnCreateActivationDescriptor(out));
        done(cudnnSetActivationDescriptor(it, mode, nan, COEFFICIENT));
        done(cudnnSetActivationDescriptorSwishBeta(it, SWISH_BETA));
        it
    }
}

unsafe fn forward(
    case: Case,
    it: cudnnActivationDescriptor_t,
    x: &Stored,
    y: &Stored,
) -> cudnnStatus_t {
    let [alpha, beta] = case.scalars();
    unsafe {
        cudnnActivationForward(case.h, it, alpha, x.descriptor, x.data, beta, y.descriptor, y.data)
    }
}

unsafe fn check(case: Case, (mode, curve): Curve) {
    println!("{case:?} {mode:?}");
    let (lengths, [alpha, beta]) = ([2, 3, 4, 5], case.scalars());
    // Away from the corners.
    let values = map(&Values::random(&lengths), |x| x + 0.125);
    let (x, y, dx, (weights, dy)) =
        (case.store(&values), case.result(&lengths), case.result(&lengths), case.random(&lengths));
    unsafe {
        let it = descriptor(mode, KEEPS_NAN);
        done(forward(case, it, &x, &y));
        y.expect(&map(&values, curve));
        let y = case.store(&map(&values, curve));
        done(cudnnActivationBackward(
            case.h,
            it,
            alpha,
            y.descriptor,
            y.data,
            dy.descriptor,
            dy.data,
            x.descriptor,
            x.data,
            beta,
            dx.descriptor,
            dx.data,
        ));
        dx.expect_gradient(&gradient(&values, |x| dot(&map(x, curve), &weights)));
        done(cudnnDestroyActivationDescriptor(it));
    }
}

#[test]
fn gives_each_curve_and_its_gradient() {
    with_layers(|h| unsafe {
        let cases = Vec::from_iter(Case::all(h).skip(3).step_by(4));
        cases.into_iter().zip(CURVES).for_each(|(case, curve)| check(case, curve));

        let case = Case::new(h, FLOAT, ChannelsFirst);
        let (x, y) = (case.row(&[f64::NAN, -1.0, 2.0]), case.row(&[9.0; 3]));
        for (nan, first) in [(KEEPS_NAN, f64::NAN), (DROPS_NAN, 0.0)] {
            done(forward(case, descriptor(CUDNN_ACTIVATION_RELU, nan), &x, &y));
            y.expect(&shaped(&y.lengths, &[first, 0.0, 2.0]));
        }
        let it = descriptor(CUDNN_ACTIVATION_ELU, KEEPS_NAN);
        let (mut mode, mut nan) = (CUDNN_ACTIVATION_RELU, DROPS_NAN);
        assert_eq!(
            made(|out| cudnnGetActivationDescriptor(it, &mut mode, &mut nan, out)),
            COEFFICIENT
        );
        assert_eq!((mode, nan), (CUDNN_ACTIVATION_ELU, KEEPS_NAN));
        assert_eq!(made(|out| cudnnGetActivationDescriptorSwishBeta(it, out)), SWISH_BETA);
        fails(forward(case, it, &x, &case.row(&[0.0; 2])), BAD);
        fails(forward(case, descriptor(CUDNN_ACTIVATION_IDENTITY, KEEPS_NAN), &x, &y), BAD);
    });
}

#[test]
#[ignore = "run by `cargo xtask accept dnn`"]
fn in_every_type_and_layout() {
    with_layers(|h| {
        Case::all(h)
            .for_each(|case| CURVES.into_iter().for_each(|curve| unsafe { check(case, curve) }))
    });
}
