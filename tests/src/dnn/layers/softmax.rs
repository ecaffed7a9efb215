use super::case::*;

const INSTANCE: cudnnSoftmaxMode_t = CUDNN_SOFTMAX_MODE_INSTANCE;
const CHANNEL: cudnnSoftmaxMode_t = CUDNN_SOFTMAX_MODE_CHANNEL;

pub fn reference(
    x: &Values,
    algorithm: cudnnSoftmaxAlgorithm_t,
    mode: cudnnSoftmaxMode_t,
) -> Values {
    let mut lengths = x.lengths.clone();
    lengths[1..if mode == CHANNEL { 2 } else { x.lengths.len() }].fill(1);
    let totals = reduced(&map(x, f64::exp), &lengths, |it| it.iter().sum());
    let y = Values::new(&x.lengths, |at| x[at].exp() / totals[at]);
    if algorithm == CUDNN_SOFTMAX_LOG { map(&y, f64::ln) } else { y }
}

unsafe fn forward(
    case: Case,
    algorithm: cudnnSoftmaxAlgorithm_t,
    mode: cudnnSoftmaxMode_t,
    values: &Values,
) {
    println!("{case:?} {algorithm:?} {mode:?}");
    let (x, y, [alpha, beta]) = (case.store(values), case.result(&values.lengths), case.scalars());
    done(unsafe {
        cudnnSoftmaxForward(
            case.h,
            algorithm,
            mode,
            alpha,
            x.descriptor,
            x.data,
            beta,
            y.descriptor,
            y.data,
        )
    });
    y.expect(&reference(values, algorithm, mode));
}

unsafe fn check(case: Case, algorithm: cudnnSoftmaxAlgorithm_t, mode: cudnnSoftmaxMode_t) {
    let (lengths, [alpha, beta]) = ([2, 5, 2, 3], case.scalars());
    let (values, (weights, dy), dx) =
        (Values::random(&lengths), case.random(&lengths), case.result(&lengths));
    let y = case.store(&reference(&values, algorithm, mode));
    unsafe {
        forward(case, algorithm, mode, &values);
        done(cudnnSoftmaxBackward(
            case.h,
            algorithm,
            mode,
            alpha,
            y.descriptor,
            y.data,
            dy.descriptor,
            dy.data,
            beta,
            dx.descriptor,
            dx.data,
        ));
    }
    dx.expect_gradient(&gradient(&values, |x| dot(&reference(x, algorithm, mode), &weights)));
}

#[test]
fn normalises_channels_and_instances() {
    with_layers(|h| unsafe {
        let case = Case::new(h, FLOAT, ChannelsFirst);
        check(case, CUDNN_SOFTMAX_ACCURATE, CHANNEL);
        check(Case::new(h, DOUBLE, ChannelsLast).blending(), CUDNN_SOFTMAX_LOG, INSTANCE);
        // Masked entries, and exponentials that would overflow.
        let extremes = Values::new(&[2, 40, 1, 2], |at| {
            if at[1] % 3 == 2 { 100.0 + at[1] as f64 } else { f64::NEG_INFINITY }
        });
        forward(case, CUDNN_SOFTMAX_ACCURATE, CHANNEL, &extremes);
    });
}

#[test]
#[ignore = "run by `cargo xtask accept dnn`"]
fn in_every_type_and_layout() {
    with_layers(|h| unsafe {
        for case in Case::all(h) {
            for algorithm in [CUDNN_SOFTMAX_FAST, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_LOG] {
                [INSTANCE, CHANNEL].into_iter().for_each(|mode| check(case, algorithm, mode));
            }
        }
        forward(
            Case::new(h, FLOAT, ChannelsFirst),
            CUDNN_SOFTMAX_LOG,
            CHANNEL,
            &Values::random(&[3, 50_257, 1, 1]),
        );
    });
}
