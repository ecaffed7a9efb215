use super::case::*;

const LENGTHS: [usize; 3] = [5, 5, 3];
/// The last sequence is too short for its labels.
const LABELS: [&[usize]; 5] = [&[1, 2, 1], &[2, 2], &[], &[1], &[1, 1, 2]];
const STEPS: [usize; 5] = [5, 4, 3, 1, 3];
const SOFTMAX: cudnnLossNormalizationMode_t = CUDNN_LOSS_NORMALIZATION_SOFTMAX;

fn softmax(inputs: &Values) -> Values {
    let totals =
        reduced(&map(inputs, f64::exp), &[LENGTHS[0], LENGTHS[1], 1], |it| it.iter().sum());
    Values::new(&LENGTHS, |at| inputs[at].exp() / totals[at])
}

/// From every path there is. An impossible sequence costs nothing.
fn costs(inputs: &Values) -> Values {
    let probabilities = softmax(inputs);
    Values::new(&[1, 1, LENGTHS[1]], |at| {
        let spells_labels = |path: &Vec<usize>| {
            path.chunk_by(|a, b| a == b).map(|run| &run[0]).filter(|it| **it != 0).eq(LABELS[at[2]])
        };
        let weight = |path: Vec<usize>| {
            path.iter()
                .enumerate()
                .map(|(step, it)| probabilities[&[step, at[2], *it]])
                .product::<f64>()
        };
        let total: f64 = indices(&vec![LENGTHS[2]; STEPS[at[2]]])
            .into_iter()
            .filter(spells_labels)
            .map(weight)
            .sum();
        if total == 0.0 { 0.0 } else { -total.ln() }
    })
}

#[test]
fn sums_all_paths_with_labels_on_the_host_or_the_gpu() {
    with_layers(|h| unsafe {
        let (case, it) =
            (Case::new(h, FLOAT, ChannelsFirst), made(|out| cudnnCreateCTCLossDescriptor(out)));
        let lists = [ints(&LABELS.concat()), ints(&LABELS.map(<[_]>::len)), ints(&STEPS)];
        let algorithm = CUDNN_CTC_LOSS_ALGO_DETERMINISTIC;
        for (normalization, is_on_gpu) in
            [(SOFTMAX, false), (SOFTMAX, true), (CUDNN_LOSS_NORMALIZATION_NONE, false)]
        {
            let values = Values::random(&LENGTHS);
            let given = if normalization == SOFTMAX { values.clone() } else { softmax(&values) };
            let (x, dx, loss) =
                (case.store(&given), case.result(&LENGTHS), case.result(&[1, 1, LENGTHS[1]]));
            done(cudnnSetCTCLossDescriptor_v9(
                it,
                FLOAT,
                normalization,
                CUDNN_CTC_ZERO_OOB_GRADIENTS,
                3,
            ));
            if is_on_gpu {
                let [labels, counts, steps] = lists.each_ref().map(|it| upload(it) as *const i32);
                let (workspace, size) = space(|out| {
                    cudnnGetCTCLossWorkspaceSize_v8(
                        h,
                        algorithm,
                        it,
                        x.descriptor,
                        dx.descriptor,
                        out,
                    )
                });
                done(cudnnCTCLoss_v8(
                    h,
                    algorithm,
                    it,
                    x.descriptor,
                    x.data,
                    labels,
                    counts,
                    steps,
                    loss.data,
                    dx.descriptor,
                    dx.data,
                    size,
                    workspace,
                ));
            } else {
                let [labels, counts, steps] = lists.each_ref().map(|it| it.as_ptr());
                let (workspace, size) = space(|out| {
                    cudnnGetCTCLossWorkspaceSize(
                        h,
                        x.descriptor,
                        dx.descriptor,
                        labels,
                        counts,
                        steps,
                        algorithm,
                        it,
                        out,
                    )
                });
                done(cudnnCTCLoss(
                    h,
                    x.descriptor,
                    x.data,
                    labels,
                    counts,
                    steps,
                    loss.data,
                    dx.descriptor,
                    dx.data,
                    algorithm,
                    it,
                    workspace,
                    size,
                ));
            }
            loss.expect(&costs(&values));
            dx.expect_gradient(&gradient(&values, |x| costs(x).values.iter().sum()));
        }

        let (mut kind, mut normalization, mut nan, mut longest) =
            (HALF, CUDNN_LOSS_NORMALIZATION_NONE, DROPS_NAN, 0);
        done(cudnnSetCTCLossDescriptor_v8(it, FLOAT, SOFTMAX, KEEPS_NAN, 9));
        done(cudnnGetCTCLossDescriptor_v8(
            it,
            &mut kind,
            &mut normalization,
            &mut nan,
            &mut longest,
        ));
        assert_eq!((kind, normalization, nan, longest), (FLOAT, SOFTMAX, KEEPS_NAN, 9));
        let impossible = made(|out| {
            cudnnGetCTCLossDescriptor_v9(it, &mut kind, &mut normalization, out, &mut longest)
        });
        assert_eq!(impossible, CUDNN_CTC_SKIP_OOB_GRADIENTS);
        done(cudnnSetCTCLossDescriptorEx(it, FLOAT, SOFTMAX, DROPS_NAN));
        assert_eq!(
            made(|out| cudnnGetCTCLossDescriptorEx(it, &mut kind, &mut normalization, out)),
            DROPS_NAN
        );
        done(cudnnSetCTCLossDescriptor(it, FLOAT));
        assert_eq!(made(|out| cudnnGetCTCLossDescriptor(it, out)), FLOAT);
        done(cudnnDestroyCTCLossDescriptor(it));
    });
}
