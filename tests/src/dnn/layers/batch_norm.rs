use super::case::*;

const EPSILON: f64 = 0.125;
const FACTOR: f64 = 0.25;
const SPATIAL: cudnnBatchNormMode_t = CUDNN_BATCHNORM_SPATIAL;
const PERSISTENT: cudnnBatchNormMode_t = CUDNN_BATCHNORM_SPATIAL_PERSISTENT;
const PER_ACTIVATION: cudnnBatchNormMode_t = CUDNN_BATCHNORM_PER_ACTIVATION;
const ALONE: cudnnBatchNormOps_t = CUDNN_BATCHNORM_OPS_BN;
const RECTIFIED: cudnnBatchNormOps_t = CUDNN_BATCHNORM_OPS_BN_ACTIVATION;
const ADDED: cudnnBatchNormOps_t = CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Family {
    Plain,
    Ex(cudnnBatchNormOps_t),
    Normalization(cudnnBatchNormOps_t),
}

/// The means and the variances.
fn moments(x: &Values, lengths: &[usize]) -> [Values; 2] {
    let average = |it: &[f64]| it.iter().sum::<f64>() / it.len() as f64;
    let means = reduced(x, lengths, average);
    let variances =
        reduced(&Values::new(&x.lengths, |at| (x[at] - means[at]).powi(2)), lengths, average);
    [means, variances]
}

fn normalized(
    [x, scale, bias, z]: &[Values; 4],
    [means, variances]: &[Values; 2],
    steps: cudnnBatchNormOps_t,
) -> Values {
    Values::new(&x.lengths, |at| {
        let y = scale[at] * (x[at] - means[at]) / (variances[at] + EPSILON).sqrt() + bias[at];
        if steps == ALONE { y } else { (y + if steps == ADDED { z[at] } else { 0.0 }).max(0.0) }
    })
}

unsafe fn check(case: Case, family: Family, mode: cudnnBatchNormMode_t, lengths: &[usize]) {
    println!("{case:?} {family:?} {mode:?} {lengths:?}");
    let (h, full, [alpha, beta]) = (case.h, case.in_full_precision(), case.scalars());
    let steps =
        if let Family::Ex(steps) | Family::Normalization(steps) = family { steps } else { ALONE };
    let (new_mode, new_steps, algorithm) =
        (cudnnNormMode_t(mode.0.min(1)), cudnnNormOps_t(steps.0), cudnnNormAlgo_t(mode.0 / 2));
    let mut kept = lengths.to_vec();
    kept.iter_mut()
        .enumerate()
        .filter(|(axis, _)| *axis == 0 || *axis > 1 && mode != PER_ACTIVATION)
        .for_each(|it| *it.1 = 1);
    // The bias keeps results away from ReLU's corner.
    let inputs = [
        Values::random(lengths),
        Values::random(&kept),
        map(&Values::random(&kept), |it| it + 0.125),
        Values::random(lengths),
    ];
    let [x, scale, bias, z] =
        [(case, 0), (full, 1), (full, 2), (case, 3)].map(|(case, at)| case.store(&inputs[at]));
    let ([y, inferred, dx, dz], [dscale, dbias]) =
        ([(); 4].map(|()| case.result(lengths)), [(); 2].map(|()| full.result(&kept)));
    let running = [(); 2].map(|()| map(&Values::random(&kept), f64::abs));
    let ([run_mean, run_variance], [mean, spread]) = (
        running.each_ref().map(|it| full.store(it)),
        [(); 2].map(|()| Stored::room(full.kind, full.order, &kept)),
    );
    let ((weights, dy), t) = (case.random(lengths), x.descriptor);
    unsafe {
        let relu = if steps == ALONE {
            null_mut()
        } else {
            super::activation::descriptor(CUDNN_ACTIVATION_RELU, KEEPS_NAN)
        };
        let [p, s] = [(); 2].map(|()| made(|out| cudnnCreateTensorDescriptor(out)));
        let (trained, backward): (_, Box<dyn Fn() -> cudnnStatus_t>);
        if let Family::Normalization(_) = family {
            done(cudnnDeriveNormTensorDescriptor(p, s, t, new_mode, 1));
            if ran(cudnnNormalizationForwardInference(
                h,
                new_mode,
                new_steps,
                algorithm,
                alpha,
                beta,
                t,
                x.data,
                p,
                scale.data,
                bias.data,
                s,
                run_mean.data,
                run_variance.data,
                t,
                z.data,
                relu,
                t,
                inferred.data,
                EPSILON,
                1,
            )) {
                inferred.expect(&normalized(&inputs, &running, steps));
            }
            let (reserve, kept) = space(|out| {
                cudnnGetNormalizationTrainingReserveSpaceSize(
                    h, new_mode, new_steps, algorithm, relu, t, out, 1,
                )
            });
            let (work, size) = space(|out| {
                cudnnGetNormalizationForwardTrainingWorkspaceSize(
                    h, new_mode, new_steps, algorithm, t, t, t, p, relu, s, out, 1,
                )
            });
            trained = cudnnNormalizationForwardTraining(
                h,
                new_mode,
                new_steps,
                algorithm,
                alpha,
                beta,
                t,
                x.data,
                p,
                scale.data,
                bias.data,
                FACTOR,
                s,
                run_mean.data,
                run_variance.data,
                EPSILON,
                mean.data,
                spread.data,
                relu,
                t,
                z.data,
                t,
                y.data,
                work,
                size,
                reserve,
                kept,
                1,
            );
            let (work, size) = space(|out| {
                cudnnGetNormalizationBackwardWorkspaceSize(
                    h, new_mode, new_steps, algorithm, t, t, t, t, t, p, relu, s, out, 1,
                )
            });
            let [y, dx, dz, dscale, dbias] = [&y, &dx, &dz, &dscale, &dbias].map(|it| it.data);
            backward = Box::new(move || {
                cudnnNormalizationBackward(
                    h,
                    new_mode,
                    new_steps,
                    algorithm,
                    alpha,
                    beta,
                    alpha,
                    beta,
                    t,
                    x.data,
                    t,
                    y,
                    t,
                    dy.data,
                    t,
                    dz,
                    t,
                    dx,
                    p,
                    scale.data,
                    bias.data,
                    dscale,
                    dbias,
                    EPSILON,
                    s,
                    mean.data,
                    spread.data,
                    relu,
                    work,
                    size,
                    reserve,
                    kept,
                    1,
                )
            });
        } else if let Family::Ex(_) = family {
            done(cudnnDeriveBNTensorDescriptor(p, t, mode));
            let (reserve, kept) = space(|out| {
                cudnnGetBatchNormalizationTrainingExReserveSpaceSize(h, mode, steps, relu, t, out)
            });
            let (work, size) = space(|out| {
                cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
                    h, mode, steps, t, t, t, p, relu, out,
                )
            });
            trained = cudnnBatchNormalizationForwardTrainingEx(
                h,
                mode,
                steps,
                alpha,
                beta,
                t,
                x.data,
                t,
                z.data,
                t,
                y.data,
                p,
                scale.data,
                bias.data,
                FACTOR,
                run_mean.data,
                run_variance.data,
                EPSILON,
                mean.data,
                spread.data,
                relu,
                work,
                size,
                reserve,
                kept,
            );
            let (work, size) = space(|out| {
                cudnnGetBatchNormalizationBackwardExWorkspaceSize(
                    h, mode, steps, t, t, t, t, t, p, relu, out,
                )
            });
            let [y, dx, dz, dscale, dbias] = [&y, &dx, &dz, &dscale, &dbias].map(|it| it.data);
            backward = Box::new(move || {
                cudnnBatchNormalizationBackwardEx(
                    h,
                    mode,
                    steps,
                    alpha,
                    beta,
                    alpha,
                    beta,
                    t,
                    x.data,
                    t,
                    y,
                    t,
                    dy.data,
                    t,
                    dz,
                    t,
                    dx,
                    p,
                    scale.data,
                    bias.data,
                    dscale,
                    dbias,
                    EPSILON,
                    mean.data,
                    spread.data,
                    relu,
                    work,
                    size,
                    reserve,
                    kept,
                )
            });
        } else {
            done(cudnnDeriveBNTensorDescriptor(p, t, mode));
            if ran(cudnnBatchNormalizationForwardInference(
                h,
                mode,
                alpha,
                beta,
                t,
                x.data,
                t,
                inferred.data,
                p,
                scale.data,
                bias.data,
                run_mean.data,
                run_variance.data,
                EPSILON,
            )) {
                inferred.expect(&normalized(&inputs, &running, steps));
            }
            trained = cudnnBatchNormalizationForwardTraining(
                h,
                mode,
                alpha,
                beta,
                t,
                x.data,
                t,
                y.data,
                p,
                scale.data,
                bias.data,
                FACTOR,
                run_mean.data,
                run_variance.data,
                EPSILON,
                mean.data,
                spread.data,
            );
            let [dx, dscale, dbias] = [&dx, &dscale, &dbias].map(|it| it.data);
            // Without the saved statistics.
            backward = Box::new(move || {
                cudnnBatchNormalizationBackward(
                    h,
                    mode,
                    alpha,
                    beta,
                    alpha,
                    beta,
                    t,
                    x.data,
                    t,
                    dy.data,
                    t,
                    dx,
                    p,
                    scale.data,
                    dscale,
                    dbias,
                    EPSILON,
                    null(),
                    null(),
                )
            });
        }
        if !ran(trained) {
            return;
        }
        done(backward());
    }

    let [means, variances] = &moments(&inputs[0], &kept);
    let count = (inputs[0].values.len() / means.values.len()) as f64;
    mean.expect(means);
    spread.expect(&map(variances, |it| (it + EPSILON).sqrt().recip()));
    run_mean.expect(&Values::new(&kept, |at| running[0][at] * (1.0 - FACTOR) + means[at] * FACTOR));
    run_variance.expect(&Values::new(&kept, |at| {
        running[1][at] * (1.0 - FACTOR) + variances[at] * count / (count - 1.0) * FACTOR
    }));
    let trained = |inputs: &[Values; 4]| normalized(inputs, &moments(&inputs[0], &kept), steps);
    y.expect(&trained(&inputs));
    // Differences take too long for a large tensor.
    let results =
        [dx, dscale, dbias, dz].into_iter().enumerate().take(if steps == ADDED { 4 } else { 3 });
    for (at, result) in results.filter(|(at, _)| inputs[*at].values.len() < 500) {
        result.expect_gradient(&gradient(&inputs[at], |moved| {
            let mut inputs = inputs.clone();
            inputs[at] = moved.clone();
            dot(&trained(&inputs), &weights)
        }));
    }
}

#[test]
fn trains_and_infers_through_each_family_of_calls() {
    with_layers(|h| unsafe {
        let [first, last] = [Case::new(h, FLOAT, ChannelsFirst), Case::new(h, HALF, ChannelsLast)];
        check(first.blending(), Family::Plain, SPATIAL, &[3, 4, 2, 3]);
        check(first, Family::Ex(ALONE), SPATIAL, &[5, 2, 41, 43]);
        check(last, Family::Ex(ADDED), PERSISTENT, &[3, 8, 2, 2]);
        check(
            Case { kind: DOUBLE, ..first },
            Family::Normalization(ALONE),
            PER_ACTIVATION,
            &[4, 2, 2, 1, 3],
        );
    });
}

#[test]
fn a_large_mean_does_not_spoil_the_variance() {
    with_layers(|h| unsafe {
        let case = Case::new(h, FLOAT, ChannelsFirst);
        let (values, [one, zero]) =
            (map(&Values::random(&[16, 1, 4, 4]), |it| it + 4096.0), case.scalars());
        let (x, y, [scale, mean, spread]) =
            (case.store(&values), case.result(&values.lengths), [(); 3].map(|()| case.row(&[1.0])));
        let train = |weights: &Stored, epsilon, mean| {
            cudnnBatchNormalizationForwardTraining(
                h,
                SPATIAL,
                one,
                zero,
                x.descriptor,
                x.data,
                y.descriptor,
                y.data,
                weights.descriptor,
                scale.data,
                scale.data,
                1.0,
                null_mut(),
                null_mut(),
                epsilon,
                mean,
                spread.data,
            )
        };
        done(train(&scale, 0.0, mean.data));
        spread.expect_within(&map(&moments(&values, &[1; 4])[1], |it| it.sqrt().recip()), 1e-3);
        fails(train(&scale, -1.0, mean.data), BAD);
        fails(train(&scale, 0.0, null_mut()), BAD);
        fails(train(&x, 0.0, mean.data), BAD);
    });
}

#[test]
#[ignore = "run by `cargo xtask accept dnn`"]
fn in_every_type_and_layout() {
    with_layers(|h| unsafe {
        for (number, case) in Case::all(h).enumerate() {
            let family =
                [Family::Plain, Family::Ex(ALONE), Family::Normalization(ALONE)][number / 2 % 3];
            check(case, family, [SPATIAL, PERSISTENT][number % 2], &[3, 4, 2, 3]);
            check(case, Family::Plain, PER_ACTIVATION, &[4, 2, 2, 1, 3]);
        }
        for family in [RECTIFIED, ADDED]
            .into_iter()
            .flat_map(|it| [Family::Ex(it), Family::Normalization(it)])
        {
            check(Case::new(h, HALF, ChannelsLast), family, PERSISTENT, &[3, 8, 2, 2]);
        }
        check(Case::new(h, HALF, ChannelsLast), Family::Ex(ALONE), PERSISTENT, &[4, 12, 20, 21]);
    });
}
