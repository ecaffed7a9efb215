use std::ops::Range;

use super::case::*;

const ALPHA: f64 = 0.5;
const BETA: f64 = 0.75;
const K: f64 = 2.0;

fn reference(x: &Values, means: &Values, size: usize, axes: Range<usize>) -> Values {
    let window = indices(&vec![size; axes.len()]);
    Values::new(&x.lengths, |at| {
        let square = |offsets: &Vec<usize>| {
            let mut from = at.to_vec();
            for (axis, offset) in axes.clone().zip(offsets) {
                from[axis] = (at[axis] + offset)
                    .checked_sub((size - 1) / 2)
                    .filter(|it| *it < x.lengths[axis])?;
            }
            Some((x[&from] - means[at]).powi(2))
        };
        x[at]
            / (K + ALPHA * window.iter().filter_map(square).sum::<f64>() / window.len() as f64)
                .powf(BETA)
    })
}

unsafe fn descriptor(size: usize) -> cudnnLRNDescriptor_t {
    let it = made(|out| unsafe { cudnnCreateLRNDescriptor(out) });
    done(unsafe { cudnnSetLRNDescriptor(it, size as u32, ALPHA, BETA, K) });
    it
}

unsafe fn across_channels(case: Case, size: usize) {
    println!("{case:?} {size}");
    let (lengths, [alpha, beta], mode) =
        ([2, 6, 2, 3], case.scalars(), CUDNN_LRN_CROSS_CHANNEL_DIM1);
    let ((values, x), (weights, dy), y, dx) = (
        case.random(&lengths),
        case.random(&lengths),
        case.result(&lengths),
        case.result(&lengths),
    );
    let normalized = |x: &Values| reference(x, &shaped(&[1], &[0.0]), size, 1..2);
    unsafe {
        let it = descriptor(size);
        if !ran(cudnnLRNCrossChannelForward(
            case.h,
            it,
            mode,
            alpha,
            x.descriptor,
            x.data,
            beta,
            y.descriptor,
            y.data,
        )) {
            return;
        }
        y.expect(&normalized(&values));
        let y = case.store(&normalized(&values));
        done(cudnnLRNCrossChannelBackward(
            case.h,
            it,
            mode,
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
        dx.expect_gradient(&gradient(&values, |x| dot(&normalized(x), &weights)));
        done(cudnnDestroyLRNDescriptor(it));
    }
}

unsafe fn across_space(case: Case, size: usize, lengths: &[usize]) {
    println!("{case:?} {size} {lengths:?}");
    let ([alpha, beta], mode) = (case.scalars(), CUDNN_DIVNORM_PRECOMPUTED_MEANS);
    let [(values, x), (centres, means), (weights, dy), (_, spare), (_, other)] =
        [(); 5].map(|()| case.random(lengths));
    let [y, dx, dmeans] = [(); 3].map(|()| case.result(lengths));
    let normalized = |x: &Values, means: &Values| reference(x, means, size, 2..lengths.len());
    unsafe {
        let it = descriptor(size);
        if !ran(cudnnDivisiveNormalizationForward(
            case.h,
            it,
            mode,
            alpha,
            x.descriptor,
            x.data,
            means.data,
            spare.data,
            other.data,
            beta,
            y.descriptor,
            y.data,
        )) {
            return;
        }
        done(cudnnDivisiveNormalizationBackward(
            case.h,
            it,
            mode,
            alpha,
            x.descriptor,
            x.data,
            means.data,
            dy.data,
            spare.data,
            other.data,
            beta,
            dx.descriptor,
            dx.data,
            dmeans.data,
        ));
    }
    y.expect(&normalized(&values, &centres));
    dx.expect_gradient(&gradient(&values, |x| dot(&normalized(x, &centres), &weights)));
    dmeans.expect_gradient(&gradient(&centres, |means| dot(&normalized(&values, means), &weights)));
}

#[test]
fn normalises_across_channels_and_space() {
    with_layers(|h| unsafe {
        across_channels(Case::new(h, FLOAT, ChannelsFirst).blending(), 5);
        across_space(Case::new(h, DOUBLE, ChannelsFirst), 3, &[2, 2, 4, 3]);
        let (it, mut numbers) = (descriptor(3), [0.0; 3]);
        let [alpha, beta, k] = numbers.each_mut();
        assert_eq!(made(|out| cudnnGetLRNDescriptor(it, out, alpha, beta, k)), 3);
        assert_eq!(numbers, [ALPHA, BETA, K]);
        fails(cudnnSetLRNDescriptor(it, 17, ALPHA, BETA, K), BAD);
        fails(cudnnSetLRNDescriptor(it, 3, ALPHA, BETA, 0.0), BAD);
    });
}

#[test]
#[ignore = "run by `cargo xtask accept dnn`"]
fn in_every_type_and_layout() {
    with_layers(|h| unsafe {
        for (case, size) in Case::all(h).flat_map(|case| [(case, 3), (case, 4)]) {
            across_channels(case, size);
            across_space(
                case,
                size,
                if case.factors[1] == 0.0 { &[2, 2, 4, 3] } else { &[1, 2, 3, 2, 3] },
            );
        }
    });
}
