//! The calls that only cuDNN 8 has.

use super::*;

const NETWORK: Network =
    Network { outputs: 2, directions: 2, bias: CUDNN_RNN_SINGLE_REC_BIAS, ..LSTM };
const BATCH: Batch = Batch(PACKED, &[3, 3, 2]);

unsafe fn describe(h: cudnnHandle_t) -> cudnnRNNDescriptor_t {
    unsafe {
        let (it, algorithm) =
            (made(|out| cudnnCreateRNNDescriptor(out)), CUDNN_RNN_ALGO_PERSIST_DYNAMIC);
        done(cudnnSetRNNDescriptor_v6(
            h,
            it,
            3,
            1,
            null_mut(),
            CUDNN_LINEAR_INPUT,
            CUDNN_BIDIRECTIONAL,
            CUDNN_LSTM,
            algorithm,
            FLOAT,
        ));
        done(cudnnSetRNNProjectionLayers(h, it, 2, 0));
        done(cudnnSetRNNBiasMode(it, NETWORK.bias));
        done(cudnnSetRNNMatrixMathType(it, CUDNN_FMA_MATH));
        done(cudnnSetRNNPaddingMode(it, CUDNN_RNN_PADDED_IO_ENABLED));
        done(cudnnRNNSetClip(h, it, CUDNN_RNN_CLIP_NONE, KEEPS_NAN, -1.0, 1.0));
        let plan = made(|out| cudnnCreatePersistentRNNPlan(it, 3, FLOAT, out));
        done(cudnnSetPersistentRNNPlan(it, plan));
        done(cudnnDestroyPersistentRNNPlan(plan));
        done(cudnnBuildRNNDynamic(h, it, 3));

        let hidden = made(|out| {
            cudnnGetRNNDescriptor_v6(
                h,
                it,
                out,
                null_mut(),
                null_mut(),
                null_mut(),
                null_mut(),
                null_mut(),
                null_mut(),
                null_mut(),
            )
        });
        assert_eq!([hidden, made(|out| cudnnGetRNNProjectionLayers(h, it, out, &mut 0))], [3, 2]);
        assert_eq!(made(|out| cudnnGetRNNBiasMode(it, out)), NETWORK.bias);
        assert_eq!(made(|out| cudnnGetRNNMatrixMathType(it, out)), CUDNN_FMA_MATH);
        assert_eq!(made(|out| cudnnGetRNNPaddingMode(it, out)), CUDNN_RNN_PADDED_IO_ENABLED);
        assert_eq!(
            made(|out| cudnnRNNGetClip(h, it, null_mut(), null_mut(), out, null_mut())),
            -1.0
        );
        it
    }
}

#[test]
fn give_the_same_results() {
    Algebra::Blas.require().unwrap();
    // NVIDIA's cuDNN 9 does not have them.
    with_handle_in(Scenario::ours(), |h| unsafe {
        fastrand::seed(1);
        let (case, it, (units, count)) =
            (Case::new(h, FLOAT, ChannelsFirst), describe(h), NETWORK.layout());
        let steps =
            [2, 4].map(|width| [3, 3, 2].map(|batch| case.random(&[batch, width, 1]).1.descriptor));
        let ([from, to], [all_from, all_to]) = (
            steps.each_ref().map(|it| it.as_ptr()),
            [2, 4].map(|width| BATCH.describe(case, width)),
        );
        let [filter, part] = [(); 2].map(|()| made(|out| cudnnCreateFilterDescriptor(out)));
        done(cudnnSetFilterNdDescriptor(
            filter,
            FLOAT,
            CUDNN_TENSOR_NCHW,
            3,
            [count as i32, 1, 1].as_ptr(),
        ));
        assert_eq!(made(|out| cudnnGetRNNParamsSize(h, it, *from, out, FLOAT)), 4 * count);
        let start = allocate(4 * count);
        let matrix = made(|out| {
            cudnnGetRNNLinLayerMatrixParams(h, it, 1, *from, filter, start as _, 5, part, out)
        });
        let bias = made(|out| {
            cudnnGetRNNLinLayerBiasParams(h, it, 1, *from, filter, start as _, 5, part, out)
        });
        assert_eq!([matrix, bias].map(|it| Some((it as u64 - start) as usize / 4)), units[1][5]);

        let (work, size) = space(|out| cudnnGetRNNWorkspaceSize(h, it, 3, from, out));
        let (reserve, kept) = space(|out| cudnnGetRNNTrainingReserveSize(h, it, 3, from, out));
        for (is_ex, trains) in [(false, false), (false, true), (true, false), (true, true)] {
            let trial = Trial::new(case, NETWORK, BATCH);
            let (([x, hx, cx, w], [dy, dhy, dcy]), ([y, hy, cy], [dx, dhx, dcx, dw])) =
                (trial.given(), trial.results());
            let ([s, m], no, none) =
                ([1, 2].map(|at| trial.inputs[at].descriptor), null_mut(), null_mut());
            let statuses = match (is_ex, trains) {
                (false, false) => vec![cudnnRNNForwardInference(
                    h, it, 3, from, x, s, hx, m, cx, filter, w, to, y, s, hy, m, cy, work, size,
                )],
                (true, false) => vec![cudnnRNNForwardInferenceEx(
                    h, it, all_from, x, s, hx, m, cx, filter, w, all_to, y, s, hy, m, cy, no, none,
                    no, none, no, none, no, none, work, size,
                )],
                (false, true) => vec![
                    cudnnRNNForwardTraining(
                        h, it, 3, from, x, s, hx, m, cx, filter, w, to, y, s, hy, m, cy, work,
                        size, reserve, kept,
                    ),
                    cudnnRNNBackwardData(
                        h, it, 3, to, y, to, dy, s, dhy, m, dcy, filter, w, s, hx, m, cx, from, dx,
                        s, dhx, m, dcx, work, size, reserve, kept,
                    ),
                    cudnnRNNBackwardWeights(
                        h, it, 3, from, x, s, hx, to, y, work, size, filter, dw, reserve, kept,
                    ),
                ],
                (true, true) => vec![
                    cudnnRNNForwardTrainingEx(
                        h, it, all_from, x, s, hx, m, cx, filter, w, all_to, y, s, hy, m, cy, no,
                        none, no, none, no, none, no, none, work, size, reserve, kept,
                    ),
                    cudnnRNNBackwardDataEx(
                        h, it, all_to, y, all_to, dy, no, none, s, dhy, m, dcy, filter, w, s, hx,
                        m, cx, all_from, dx, s, dhx, m, dcx, no, none, work, size, reserve, kept,
                    ),
                    cudnnRNNBackwardWeightsEx(
                        h, it, all_from, x, s, hx, all_to, y, work, size, filter, dw, reserve, kept,
                    ),
                ],
            };
            statuses.into_iter().for_each(done);
            trial.expect_outputs();
            if trains {
                trial.expect_gradients();
            }
        }
    });
}
