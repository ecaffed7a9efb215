use super::case::*;

const MAXIMUM: cudnnPoolingMode_t = CUDNN_POOLING_MAX;
const WITH_PADDING: cudnnPoolingMode_t = CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING;
const WITHOUT_PADDING: cudnnPoolingMode_t = CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING;

/// The input's lengths, and the windows' sizes, paddings and steps.
type Geometry = (&'static [usize], [&'static [usize]; 3]);
const FLAT: Geometry = (&[2, 3, 5, 7], [&[3, 2], &[1, 0], &[2, 3]]);
const SOLID: Geometry = (&[1, 2, 3, 4, 4], [&[2, 3, 2], &[0, 1, 1], &[1, 1, 2]]);

fn reference(
    x: &Values,
    lengths: &[usize],
    mode: cudnnPoolingMode_t,
    [sizes, paddings, steps]: [&[usize]; 3],
) -> Values {
    let window = indices(sizes);
    Values::new(lengths, |at| {
        let member = |offsets: &Vec<usize>| {
            let mut from = at.to_vec();
            for axis in 0..sizes.len() {
                let place =
                    (at[axis + 2] * steps[axis] + offsets[axis]).checked_sub(paddings[axis]);
                from[axis + 2] = place.filter(|place| *place < x.lengths[axis + 2])?;
            }
            Some(x[&from])
        };
        let members = Vec::from_iter(window.iter().filter_map(member));
        match mode {
            WITH_PADDING => members.iter().sum::<f64>() / window.len() as f64,
            WITHOUT_PADDING => members.iter().sum::<f64>() / members.len() as f64,
            _ => members.into_iter().fold(f64::MIN, f64::max),
        }
    })
}

unsafe fn both_ways(
    case: Case,
    it: cudnnPoolingDescriptor_t,
    [x, y, dy, dx]: [&Stored; 4],
    exact_y: &Stored,
) {
    let [alpha, beta] = case.scalars();
    unsafe {
        done(cudnnPoolingForward(
            case.h,
            it,
            alpha,
            x.descriptor,
            x.data,
            beta,
            y.descriptor,
            y.data,
        ));
        done(cudnnPoolingBackward(
            case.h,
            it,
            alpha,
            exact_y.descriptor,
            exact_y.data,
            dy.descriptor,
            dy.data,
            x.descriptor,
            x.data,
            beta,
            dx.descriptor,
            dx.data,
        ));
    }
}

unsafe fn check(case: Case, mode: cudnnPoolingMode_t, (lengths, windows): Geometry) {
    println!("{case:?} {mode:?} {lengths:?}");
    // All differ, and are exact in every type.
    let mut values =
        Vec::from_iter((0..lengths.iter().product()).map(|it: usize| (it as f64 - 100.0) / 64.0));
    fastrand::shuffle(&mut values);
    let (values, [sizes, paddings, steps], rank) =
        (shaped(lengths, &values), windows.map(ints), lengths.len() as i32);
    unsafe {
        let (it, x, mut results) = (
            made(|out| cudnnCreatePoolingDescriptor(out)),
            case.store(&values),
            vec![0; lengths.len()],
        );
        done(cudnnSetPoolingNdDescriptor(
            it,
            mode,
            DROPS_NAN,
            rank - 2,
            sizes.as_ptr(),
            paddings.as_ptr(),
            steps.as_ptr(),
        ));
        done(cudnnGetPoolingNdForwardOutputDim(it, x.descriptor, rank, results.as_mut_ptr()));
        let results = Vec::from_iter(results.into_iter().map(|it| it as usize));
        assert_eq!(results, if rank == 4 { &[2, 3, 3, 2][..] } else { &[1, 2, 2, 4, 3] });
        let (y, (weights, dy), dx) =
            (case.result(&results), case.random(&results), case.result(lengths));
        let pooled = |x: &Values| reference(x, &results, mode, windows);
        both_ways(case, it, [&x, &y, &dy, &dx], &case.store(&pooled(&values)));
        y.expect(&pooled(&values));
        dx.expect_gradient(&gradient(&values, |x| dot(&pooled(x), &weights)));
        done(cudnnDestroyPoolingDescriptor(it));
    }
}

#[test]
fn pools_planes_and_volumes() {
    with_layers(|h| unsafe {
        check(Case::new(h, HALF, ChannelsLast).blending(), MAXIMUM, FLAT);
        check(Case::new(h, FLOAT, Padded), WITH_PADDING, FLAT);
        check(Case::new(h, DOUBLE, ChannelsFirst), WITHOUT_PADDING, SOLID);
    });
}

#[test]
fn the_first_of_equal_maxima_gets_the_gradient() {
    with_layers(|h| unsafe {
        let (case, it) =
            (Case::new(h, FLOAT, ChannelsFirst), made(|out| cudnnCreatePoolingDescriptor(out)));
        let [inputs, results] = [[1, 1, 2, 6], [1, 1, 1, 3]];
        let x = case.store(&shaped(
            &inputs,
            &[1.0, 1.0, 0.0, 2.0, 4.0, f64::NAN, 1.0, 1.0, 2.0, 2.0, 3.0, 0.0],
        ));
        let (y, dy, dx) = (
            case.result(&results),
            case.store(&shaped(&results, &[5.0, 6.0, 0.0])),
            case.result(&inputs),
        );
        for (nan, last) in [(KEEPS_NAN, f64::NAN), (DROPS_NAN, 4.0)] {
            done(cudnnSetPooling2dDescriptor(
                it,
                CUDNN_POOLING_MAX_DETERMINISTIC,
                nan,
                2,
                2,
                0,
                0,
                2,
                2,
            ));
            both_ways(case, it, [&x, &y, &dy, &dx], &y);
            y.expect(&shaped(&results, &[1.0, 2.0, last]));
            dx.expect(&shaped(&inputs, &[&[5.0, 0.0, 0.0, 6.0][..], &[0.0; 8]].concat()));
        }

        done(cudnnSetPooling2dDescriptor(it, WITH_PADDING, KEEPS_NAN, 2, 3, 1, 0, 4, 5));
        let (mut mode, mut nan, mut flat, mut lists) = (MAXIMUM, DROPS_NAN, [0; 6], [[0; 2]; 3]);
        let [a, b, c, d, e, f] = flat.each_mut();
        done(cudnnGetPooling2dDescriptor(it, &mut mode, &mut nan, a, b, c, d, e, f));
        assert_eq!((mode, nan, flat), (WITH_PADDING, KEEPS_NAN, [2, 3, 1, 0, 4, 5]));
        let [a, b, c] = lists.each_mut().map(|it| it.as_mut_ptr());
        assert_eq!(
            made(|out| cudnnGetPoolingNdDescriptor(it, 2, &mut mode, &mut nan, out, a, b, c)),
            2
        );
        assert_eq!(lists.concat(), flat);
        let [n, c, h, w, ..] = flat.each_mut();
        done(cudnnGetPooling2dForwardOutputDim(it, x.descriptor, n, c, h, w));
        assert_eq!(flat[..4], [1; 4]);
        fails(cudnnSetPooling2dDescriptor(it, MAXIMUM, nan, 2, 2, 0, 0, 0, 2), BAD);
    });
}

#[test]
#[ignore = "run by `cargo xtask accept dnn`"]
fn in_every_type_and_layout() {
    with_layers(|h| unsafe {
        for case in Case::all(h) {
            for mode in [MAXIMUM, CUDNN_POOLING_MAX_DETERMINISTIC, WITH_PADDING, WITHOUT_PADDING] {
                [FLAT, SOLID].into_iter().for_each(|geometry| check(case, mode, geometry));
            }
        }
    });
}
