mod older_calls;
mod reference;

use zluda_devkit::rocm_algebra::Algebra;

use super::case::*;
use reference::Network;

const PACKED: cudnnRNNDataLayout_t = CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED;
const BY_STEPS: cudnnRNNDataLayout_t = CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED;
const BY_SEQUENCES: cudnnRNNDataLayout_t = CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED;
const TRAINING: cudnnForwardMode_t = CUDNN_FWD_MODE_TRAINING;
const PADDING: f64 = -3.0;

const LSTM: Network = Network {
    cell: CUDNN_LSTM,
    bias: CUDNN_RNN_DOUBLE_BIAS,
    skips_input: false,
    directions: 1,
    layers: 1,
    inputs: 2,
    hidden: 3,
    outputs: 3,
    clip: None,
};

pub fn with_products(body: impl FnOnce(cudnnHandle_t)) {
    Algebra::Blas.require().unwrap();
    with_layers(body);
}

impl Network {
    unsafe fn describe(
        &self,
        case: Case,
        dropout: cudnnDropoutDescriptor_t,
    ) -> cudnnRNNDescriptor_t {
        let [inputs, hidden, outputs, layers] =
            [self.inputs, self.hidden, self.outputs, self.layers].map(|it| it as i32);
        let (direction, input_mode) = (
            cudnnDirectionMode_t(self.directions as u32 - 1),
            cudnnRNNInputMode_t(self.skips_input.into()),
        );
        let (precision, math) = (
            case.in_full_precision().kind,
            if case.kind == FLOAT { CUDNN_FMA_MATH } else { CUDNN_DEFAULT_MATH },
        );
        unsafe {
            let it = made(|out| cudnnCreateRNNDescriptor(out));
            done(cudnnSetRNNDescriptor_v8(
                it,
                CUDNN_RNN_ALGO_STANDARD,
                self.cell,
                self.bias,
                direction,
                input_mode,
                case.kind,
                precision,
                math,
                inputs,
                hidden,
                outputs,
                layers,
                dropout,
                CUDNN_RNN_PADDED_IO_ENABLED,
            ));
            self.clip.inspect(|limit| {
                done(cudnnRNNSetClip_v9(it, CUDNN_RNN_CLIP_MINMAX, -limit, *limit))
            });
            it
        }
    }
}

/// Sequences of given lengths, in one of the layouts.
#[derive(Clone, Copy, Debug)]
struct Batch(cudnnRNNDataLayout_t, &'static [usize]);

impl Batch {
    fn steps(self) -> usize {
        self.1.iter().copied().max().unwrap()
    }

    /// From an array whose first axis is the steps.
    fn arranged(self, values: &Values, padding: f64) -> Values {
        let mut rows = indices(&values.lengths[..2]);
        rows.retain(|at| self.0 != PACKED || at[0] < self.1[at[1]]);
        rows.sort_by_key(|at| if self.0 == BY_SEQUENCES { at[1] } else { 0 });
        Values::new(&[1, rows.len(), values.lengths[2]], |at| {
            let [step, sequence] = [0, 1].map(|axis| rows[at[1]][axis]);
            if step < self.1[sequence] { values[&[step, sequence, at[2]]] } else { padding }
        })
    }

    unsafe fn describe(self, case: Case, width: usize) -> cudnnRNNDataDescriptor_t {
        let (sizes, mut padding) = (
            ints(&[self.steps(), self.1.len(), width]),
            read::<u64>(case.row(&[PADDING; 4]).data as _, 1),
        );
        let it = made(|out| unsafe { cudnnCreateRNNDataDescriptor(out) });
        done(unsafe {
            cudnnSetRNNDataDescriptor(
                it,
                case.kind,
                self.0,
                sizes[0],
                sizes[1],
                sizes[2],
                ints(self.1).as_ptr(),
                padding.as_mut_ptr().cast(),
            )
        });
        it
    }
}

/// The arrays of a forward and a backward pass.
struct Trial {
    case: Case,
    network: Network,
    batch: Batch,
    /// x, hx, cx and the weights, and then the gradients of y, hy and cy.
    values: ([Values; 4], [Values; 3]),
    inputs: [Stored; 4],
    doutputs: [Stored; 3],
    outputs: [Blended; 3],
    dinputs: [Blended; 4],
}

impl Trial {
    fn new(case: Case, network: Network, batch: Batch) -> Self {
        println!("{case:?} {network:?} {batch:?}");
        let (steps, count, units) = (batch.steps(), batch.1.len(), network.units());
        let [x, y] = [network.inputs, network.directions * network.outputs]
            .map(|width| [steps, count, width]);
        let [h, c] = [network.outputs, network.hidden].map(|width| [units, count, width]);
        // Odd multiples make it unlikely that a sum meets ReLU's corner.
        let random = |lengths: [usize; 3]| {
            Values::new(&lengths, |_| f64::from(2 * fastrand::i8(-24..24) + 1) / 64.0)
        };
        let values = ([x, h, c, [1, 1, network.layout().1]].map(random), [y, h, c].map(random));
        let store = |at, values: &Values| {
            case.store(&if at == 0 { batch.arranged(values, 9.0) } else { values.clone() })
        };
        let (inputs, doutputs) = (
            [0, 1, 2, 3].map(|at| store(at, &values.0[at])),
            [0, 1, 2].map(|at| store(at, &values.1[at])),
        );
        let outputs = doutputs.each_ref().map(|it| case.result(&it.lengths));
        // The weights' gradients are added to.
        let dinputs = [0, 1, 2, 3].map(|at| {
            Case { factors: [1.0, f64::from(at == 3)], ..case }.result(&inputs[at].lengths)
        });
        Self { case, network, batch, values, inputs, doutputs, outputs, dinputs }
    }

    fn given(&self) -> ([*mut c_void; 4], [*mut c_void; 3]) {
        (self.inputs.each_ref().map(|it| it.data), self.doutputs.each_ref().map(|it| it.data))
    }

    fn results(&self) -> ([*mut c_void; 3], [*mut c_void; 4]) {
        (self.outputs.each_ref().map(|it| it.data), self.dinputs.each_ref().map(|it| it.data))
    }

    /// Errors grow from step to step.
    fn tolerance(&self) -> f64 {
        (5.0 * tolerance(self.case.kind)).max(1e-6)
    }

    fn expect(&self, results: &[Blended], expected: impl Fn(usize) -> Values) {
        for (at, result) in
            results.iter().enumerate().filter(|(at, _)| *at != 2 || self.network.cell == CUDNN_LSTM)
        {
            println!("array {at}");
            result.expect_within(
                &if at == 0 { self.batch.arranged(&expected(at), PADDING) } else { expected(at) },
                self.tolerance(),
            );
        }
    }

    fn expect_outputs(&self) {
        self.expect(&self.outputs, |at| self.network.run(self.batch.1, &self.values.0)[at].clone());
    }

    fn expect_gradients(&self) {
        self.expect(&self.dinputs, |at| {
            gradient(&self.values.0[at], |moved| {
                let mut inputs = self.values.0.clone();
                inputs[at] = moved.clone();
                let outputs = self.network.run(self.batch.1, &inputs);
                let count = if self.network.cell == CUDNN_LSTM { 3 } else { 2 };
                outputs.iter().zip(&self.values.1).take(count).map(|(a, b)| dot(a, b)).sum()
            })
        });
    }

    /// Training takes all three passes.
    unsafe fn run(&self, it: cudnnRNNDescriptor_t, mode: cudnnForwardMode_t) {
        let (([x, hx, cx, w], [dy, dhy, dcy]), ([y, hy, cy], [dx, dhx, dcx, dw])) =
            (self.given(), self.results());
        let (h, [states, memories], mut kept) =
            (self.case.h, [1, 2].map(|at| self.inputs[at].descriptor), 0);
        unsafe {
            let [from, to] = [&self.inputs[0], &self.doutputs[0]]
                .map(|it| self.batch.describe(self.case, it.lengths[2]));
            let (lengths, weights) = (
                upload(&ints(self.batch.1)) as _,
                made(|out| cudnnGetRNNWeightSpaceSize(h, it, out)),
            );
            let (work, size) =
                space(|out| cudnnGetRNNTempSpaceSizes(h, it, mode, from, out, &mut kept));
            let reserve = if kept == 0 { null_mut() } else { allocate(kept) as _ };
            done(cudnnRNNForward(
                h, it, mode, lengths, from, x, to, y, states, hx, hy, memories, cx, cy, weights, w,
                size, work, kept, reserve,
            ));
            if mode == TRAINING {
                done(cudnnRNNBackwardData_v8(
                    h, it, lengths, to, y, dy, from, dx, states, hx, dhy, dhx, memories, cx, dcy,
                    dcx, weights, w, size, work, kept, reserve,
                ));
                done(cudnnRNNBackwardWeights_v8(
                    h,
                    it,
                    CUDNN_WGRAD_MODE_ADD,
                    lengths,
                    from,
                    x,
                    states,
                    hx,
                    to,
                    y,
                    weights,
                    dw,
                    size,
                    work,
                    kept,
                    reserve,
                ));
            }
            [from, to].into_iter().for_each(|it| done(cudnnDestroyRNNDataDescriptor(it)));
        }
    }
}

unsafe fn check(case: Case, network: Network, batch: Batch, mode: cudnnForwardMode_t) {
    let trial = Trial::new(case, network, batch);
    unsafe {
        let it = network.describe(case, null_mut());
        trial.run(it, mode);
        done(cudnnDestroyRNNDescriptor(it));
    }
    trial.expect_outputs();
    if mode == TRAINING {
        trial.expect_gradients();
    }
}

#[test]
fn each_cell_runs_forward_and_back() {
    with_products(|h| unsafe {
        let (case, deep) =
            (Case::new(h, FLOAT, ChannelsFirst), Network { directions: 2, layers: 2, ..LSTM });
        check(case, Network { outputs: 2, ..deep }, Batch(BY_SEQUENCES, &[2, 3, 3]), TRAINING);
        check(case, Network { cell: CUDNN_GRU, ..deep }, Batch(PACKED, &[3, 3, 2]), TRAINING);
        check(
            case,
            Network { cell: CUDNN_RNN_TANH, skips_input: true, inputs: 3, ..LSTM },
            Batch(BY_STEPS, &[2, 2]),
            TRAINING,
        );
        check(
            case,
            Network { layers: 3, clip: Some(0.3), ..LSTM },
            Batch(BY_STEPS, &[2, 2]),
            CUDNN_FWD_MODE_INFERENCE,
        );
    });
}

#[test]
fn training_waits_for_no_stream_and_can_be_captured() {
    Algebra::Blas.require().unwrap();
    // NVIDIA's library waits while it loads its kernels.
    with_handle_in(Scenario::ours(), |h| unsafe {
        let (case, network, stream) =
            (Case::new(h, FLOAT, ChannelsFirst), Network { cell: CUDNN_GRU, ..LSTM }, stream());
        fastrand::seed(1);
        let trials = [(); 2].map(|()| Trial::new(case, network, Batch(BY_SEQUENCES, &[2, 3, 3])));
        let it = network.describe(case, null_mut());
        done(cudnnSetStream(h, stream));
        let gate = Gate::close(stream);
        trials[0].run(it, TRAINING);
        drop(gate);
        cuStreamSynchronize(stream).ok();
        let launch = captured(h, || trials[1].run(it, TRAINING));
        done(cudnnDestroyRNNDescriptor(it));
        launch();
        for trial in &trials {
            trial.expect_outputs();
            trial.expect_gradients();
        }
    });
}

fn all_networks() -> impl Iterator<Item = Network> {
    indices(&[5, 4, 2, 2]).into_iter().map(|at| Network {
        cell: cudnnRNNMode_t([0, 1, 2, 3, 2][at[0]]),
        outputs: if at[0] == 4 { 2 } else { 3 },
        bias: cudnnRNNBiasMode_t(at[1] as u32),
        directions: 1 + at[2],
        skips_input: at[3] == 1,
        inputs: 2 + at[3],
        layers: 2,
        ..LSTM
    })
}

#[test]
fn all_matrices_come_before_all_biases() {
    with_layers(|h| unsafe {
        let (case, start) = (Case::new(h, FLOAT, ChannelsFirst), allocate(1 << 16));
        let [matrix, bias] = [(); 2].map(|()| made(|out| cudnnCreateTensorDescriptor(out)));
        for network in all_networks() {
            let (it, (units, count)) = (network.describe(case, null_mut()), network.layout());
            assert_eq!(
                made(|out| cudnnGetRNNWeightSpaceSize(h, it, out)),
                4 * count,
                "{network:?}"
            );
            for (unit, linears) in (0..).zip(units) {
                for (number, linear) in (0..).zip(linears) {
                    let mut found = [null_mut(); 2];
                    done(cudnnGetRNNWeightParams(
                        h,
                        it,
                        unit,
                        4 * count,
                        start as _,
                        number,
                        matrix,
                        &mut found[0],
                        bias,
                        &mut found[1],
                    ));
                    let found =
                        found.map(|it| (!it.is_null()).then(|| (it as u64 - start) as usize / 4));
                    assert_eq!(found, linear, "{network:?} {unit} {number}");
                }
            }
        }
        let (it, mut address) =
            (Network { clip: Some(2.0), ..LSTM }.describe(case, null_mut()), null_mut());
        let mut find = |unit, number| {
            cudnnGetRNNWeightParams(
                h,
                it,
                unit,
                4 * LSTM.layout().1,
                start as _,
                number,
                matrix,
                &mut address,
                bias,
                &mut null_mut(),
            )
        };
        done(find(0, 1));
        for (descriptor, expected) in [(matrix, [1, 3, 2]), (bias, [1, 3, 1])] {
            let (mut kind, mut lengths) = (HALF, [0; 3]);
            assert_eq!(
                made(|out| cudnnGetTensorNdDescriptor(
                    descriptor,
                    3,
                    &mut kind,
                    out,
                    lengths.as_mut_ptr(),
                    [0; 3].as_mut_ptr()
                )),
                3
            );
            assert_eq!((kind, lengths), (FLOAT, expected));
        }
        [find(1, 0), find(0, 9)].into_iter().for_each(|status| fails(status, BAD));

        let (mut cell, mut sizes, mut limits) = (CUDNN_GRU, [0; 4], [0.0; 2]);
        let [a, b, c, d] = sizes.each_mut();
        done(cudnnGetRNNDescriptor_v8(
            it,
            null_mut(),
            &mut cell,
            null_mut(),
            null_mut(),
            null_mut(),
            null_mut(),
            null_mut(),
            null_mut(),
            a,
            b,
            c,
            d,
            null_mut(),
            null_mut(),
        ));
        assert_eq!((cell, sizes), (CUDNN_LSTM, [2, 3, 3, 1]));
        assert_eq!(
            made(|out| cudnnRNNGetClip_v9(it, out, &mut limits[0], &mut limits[1])),
            CUDNN_RNN_CLIP_MINMAX
        );
        assert_eq!(limits, [-2.0, 2.0]);
        done(cudnnRNNSetClip_v8(it, CUDNN_RNN_CLIP_MINMAX, KEEPS_NAN, 1.0, 3.0));
        assert_eq!(
            made(|out| cudnnRNNGetClip_v8(it, null_mut(), out, &mut limits[0], &mut limits[1])),
            KEEPS_NAN
        );
        assert_eq!(limits, [1.0, 3.0]);

        let data = Batch(BY_SEQUENCES, &[1, 4]).describe(case, 5);
        let (mut kind, mut lengths, mut padding, [a, b, c, _]) =
            (HALF, [0; 2], 0_f32, sizes.each_mut());
        let layout = made(|out| {
            cudnnGetRNNDataDescriptor(
                data,
                &mut kind,
                out,
                a,
                b,
                c,
                2,
                lengths.as_mut_ptr(),
                (&raw mut padding).cast(),
            )
        });
        assert_eq!(
            (kind, layout, &sizes[..3], lengths, padding.into()),
            (FLOAT, BY_SEQUENCES, &[4, 2, 5][..], [1, 4], PADDING)
        );
        for (layout, lengths) in [(PACKED, [1, 4]), (BY_STEPS, [5, 1])] {
            fails(
                cudnnSetRNNDataDescriptor(
                    data,
                    FLOAT,
                    layout,
                    4,
                    2,
                    5,
                    lengths.as_ptr(),
                    null_mut(),
                ),
                BAD,
            );
        }
    });
}

/// Each layer passes its input on, so that y shows the mask between them.
#[test]
fn drops_out_between_layers_only_in_training() {
    with_products(|h| unsafe {
        let case = Case::new(h, FLOAT, ChannelsFirst);
        let network = Network {
            cell: CUDNN_RNN_RELU,
            bias: CUDNN_RNN_NO_BIAS,
            layers: 2,
            inputs: 2,
            hidden: 2,
            outputs: 2,
            ..LSTM
        };
        let mut trial = Trial::new(case, network, Batch(BY_STEPS, &[2; 64]));
        let (ones, unit) = (
            Values::new(&trial.inputs[0].lengths, |_| 1.0),
            [1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0],
        );
        (trial.inputs[0], trial.doutputs[0]) = (case.store(&ones), case.store(&ones));
        (trial.inputs[3], trial.doutputs[1].data) = (case.row(&[unit; 2].concat()), null_mut());
        let it = network.describe(case, super::dropout::descriptor(h, 0.5, 3));
        trial.run(it, CUDNN_FWD_MODE_INFERENCE);
        trial.outputs[0].expect(&ones);
        let [first, second] = [(); 2].map(|()| {
            trial.run(it, TRAINING);
            let y = trial.outputs[0].read();
            assert!(y.values.iter().all(|it| [0.0, 2.0].contains(it)));
            super::dropout::assert_share(y.values.iter().map(|it| *it == 0.0), 0.5);
            trial.dinputs[0].expect(&y);
            y.values
        });
        assert_ne!(first, second);
    });
}

#[test]
#[ignore = "run by `cargo xtask accept dnn`"]
fn every_network_in_every_layout() {
    let batches =
        [Batch(PACKED, &[3, 2, 1]), Batch(BY_STEPS, &[1, 3, 2]), Batch(BY_SEQUENCES, &[2, 1, 3])];
    with_products(|h| {
        for (network, batch) in all_networks().zip(batches.into_iter().cycle()) {
            unsafe { check(Case::new(h, FLOAT, ChannelsFirst), network, batch, TRAINING) };
        }
    });
}

#[test]
#[ignore = "run by `cargo xtask accept dnn`"]
fn in_every_type() {
    with_products(|h| unsafe {
        let deep = Network { directions: 2, layers: 2, ..LSTM };
        for case in FLOATS.map(|kind| Case::new(h, kind, ChannelsFirst)) {
            for network in
                [deep, Network { outputs: 2, ..deep }, Network { cell: CUDNN_GRU, ..deep }]
            {
                check(case, network, Batch(BY_STEPS, &[2, 3]), TRAINING);
            }
        }
        let case = Case::new(h, FLOAT, ChannelsFirst);
        check(case, Network { clip: Some(0.3), ..deep }, Batch(BY_STEPS, &[2, 0, 3]), TRAINING);
        check(
            case,
            Network { inputs: 70, hidden: 66, outputs: 66, ..LSTM },
            Batch(BY_SEQUENCES, &[2; 9]),
            CUDNN_FWD_MODE_INFERENCE,
        );
    });
}
