use super::case::*;

pub unsafe fn descriptor(
    h: cudnnHandle_t,
    probability: f32,
    seed: u64,
) -> cudnnDropoutDescriptor_t {
    unsafe {
        let (it, (states, size)) = (
            made(|out| cudnnCreateDropoutDescriptor(out)),
            space(|out| cudnnDropoutGetStatesSize(h, out)),
        );
        done(cudnnSetDropoutDescriptor(it, h, probability, states, size, seed));
        it
    }
}

/// Checks both directions, and gives the mask.
unsafe fn mask(case: Case, it: cudnnDropoutDescriptor_t, probability: f64) -> Vec<bool> {
    let (lengths, h) = ([4, 10, 10, 10], case.h);
    let (values, (gradient, dy)) =
        (map(&Values::random(&lengths), |it| it + 0.125), case.random(&lengths));
    let (x, y, dx) = (case.store(&values), case.result(&lengths), case.result(&lengths));
    unsafe {
        let (reserve, size) = space(|out| cudnnDropoutGetReserveSpaceSize(x.descriptor, out));
        done(cudnnDropoutForward(h, it, x.descriptor, x.data, y.descriptor, y.data, reserve, size));
        done(cudnnDropoutBackward(
            h,
            it,
            dy.descriptor,
            dy.data,
            dx.descriptor,
            dx.data,
            reserve,
            size,
        ));
    }
    let seen = y.read();
    for (result, from) in [(y, values), (dx, gradient)] {
        result.expect(&Values::new(&lengths, |at| {
            if seen[at] == 0.0 { 0.0 } else { from[at] / (1.0 - probability) }
        }));
    }
    let mask = Vec::from_iter(seen.values.iter().map(|it| *it == 0.0));
    assert_share(mask.iter().copied(), probability);
    mask
}

/// Within five standard deviations.
#[track_caller]
pub fn assert_share(flags: impl ExactSizeIterator<Item = bool>, expected: f64) {
    let count = flags.len() as f64;
    let share = flags.filter(|it| *it).count() as f64 / count;
    assert!(
        (share - expected).abs() <= 5.0 * (expected * (1.0 - expected) / count).sqrt(),
        "{share}"
    );
}

#[test]
fn drops_at_random_and_repeats_from_a_seed_or_saved_states() {
    with_layers(|h| unsafe {
        let (case, it) = (Case::new(h, FLOAT, ChannelsFirst), descriptor(h, 0.25, 7));
        let first = mask(case, it, 0.25);
        let (mut probability, mut seed, size) =
            (0.0, 0, made(|out| cudnnDropoutGetStatesSize(h, out)));
        let states = made(|out| cudnnGetDropoutDescriptor(it, h, &mut probability, out, &mut seed));
        assert_eq!((probability, seed), (0.25, 7));
        let saved = upload(&read::<u8>(states as _, size));

        let (second, other) = (mask(case, it, 0.25), mask(case, descriptor(h, 0.25, 8), 0.25));
        for independent in [&second[..], &other, &first[1..]] {
            assert_share(first.iter().zip(independent).map(|(a, b)| *a && *b), 0.0625);
        }
        assert_eq!(mask(case, descriptor(h, 0.25, 7), 0.25), first);
        done(cudnnRestoreDropoutDescriptor(it, h, 0.25, saved as _, size, 7));
        assert_eq!(mask(case, it, 0.25), second);

        for (kind, probability) in [(HALF, 0.5), (DOUBLE, 0.0), (FLOAT, 1.0)] {
            mask(Case { kind, ..case }, descriptor(h, probability, 1), probability.into());
        }
        done(cudnnDestroyDropoutDescriptor(it));
    });
}

#[test]
fn each_launch_of_a_graph_has_a_new_mask() {
    with_layers(|h| unsafe {
        let (case, it, lengths) =
            (Case::new(h, FLOAT, ChannelsFirst), descriptor(h, 0.5, 1), [1, 200, 1, 1]);
        let (x, y) = (case.row(&[1.0; 200]), case.result(&lengths));
        let (reserve, size) = space(|out| cudnnDropoutGetReserveSpaceSize(x.descriptor, out));
        cuCtxSynchronize().ok();
        let launch = captured(h, || {
            done(cudnnDropoutForward(
                h,
                it,
                x.descriptor,
                x.data,
                y.descriptor,
                y.data,
                reserve,
                size,
            ))
        });
        done(cudnnDestroyDropoutDescriptor(it));
        y.expect(&Values::new(&lengths, |_| f64::NAN));
        let [first, second] = [(); 2].map(|()| {
            launch();
            y.read().values
        });
        assert_share(first.iter().zip(second).map(|(a, b)| a + b == 2.0), 0.5);
    });
}
