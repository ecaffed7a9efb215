//! The older interface's convolutions.

use zluda_devkit::rocm::{Release, Rocm};
use zluda_devkit::rocm_algebra::Algebra;

use super::convolution_cases::*;
use super::prelude::*;

const WORKSPACE: usize = 64 << 20;

/// A case with its tensors and descriptors.
pub struct Described {
    pub handle: cudnnHandle_t,
    pub case: Case,
    pub values: [Values; 3],
    pub stored: [Stored; 3],
    pub filter: cudnnFilterDescriptor_t,
    pub convolution: cudnnConvolutionDescriptor_t,
}

pub fn workspace() -> (*mut c_void, usize) {
    static ADDRESS: std::sync::OnceLock<u64> = std::sync::OnceLock::new();
    (*ADDRESS.get_or_init(|| allocate(WORKSPACE)) as _, WORKSPACE)
}

/// The algorithms that `rank` finds to work, from the best.
macro_rules! ranked {
    ($performance:ty, $rank:ident($($argument:expr),*) $(, $more:expr)*) => {{
        let (mut count, mut results) = (0, [<$performance>::default(); 16]);
        done($rank($($argument,)* 16, &mut count, results.as_mut_ptr() $(, $more)*));
        let works = |it: &&$performance| it.status == CUDNN_STATUS_SUCCESS && it.memory <= WORKSPACE;
        Vec::from_iter(results[..count as usize].iter().filter(works).map(|it| (it.algo.0, it.time)))
    }};
}

impl Described {
    pub unsafe fn new(handle: cudnnHandle_t, case: &Case) -> Self {
        let (values, stored) = case.tensors();
        let format =
            if case.order == Order::ChannelsLast { CUDNN_TENSOR_NHWC } else { CUDNN_TENSOR_NCHW };
        let lists = [&case.w, &case.padding[0], &case.strides, &case.dilations].map(|it| ints(it));
        let ([lengths, padding, strides, dilations], rank) =
            (lists.each_ref().map(|it| it.as_ptr()), case.w.len() as i32);
        unsafe {
            let filter = made(|out| cudnnCreateFilterDescriptor(out));
            done(cudnnSetFilterNdDescriptor(filter, case.kind, format, rank, lengths));
            let convolution = made(|out| cudnnCreateConvolutionDescriptor(out));
            let compute = case.compute_type();
            done(cudnnSetConvolutionNdDescriptor(
                convolution,
                rank - 2,
                padding,
                strides,
                dilations,
                case.mode,
                compute,
            ));
            done(cudnnSetConvolutionGroupCount(convolution, case.groups() as i32));
            Self { handle, case: case.clone(), values, stored, filter, convolution }
        }
    }

    fn descriptors(
        &self,
    ) -> (
        cudnnHandle_t,
        cudnnTensorDescriptor_t,
        cudnnFilterDescriptor_t,
        cudnnConvolutionDescriptor_t,
        cudnnTensorDescriptor_t,
    ) {
        (
            self.handle,
            self.stored[0].descriptor,
            self.filter,
            self.convolution,
            self.stored[2].descriptor,
        )
    }

    pub unsafe fn guess(&self, direction: Direction) -> Vec<(u32, f32)> {
        let (handle, x, w, c, y) = self.descriptors();
        unsafe {
            match direction {
                Direction::Forward => ranked!(
                    cudnnConvolutionFwdAlgoPerf_t,
                    cudnnGetConvolutionForwardAlgorithm_v7(handle, x, w, c, y)
                ),
                Direction::BackwardData => ranked!(
                    cudnnConvolutionBwdDataAlgoPerf_t,
                    cudnnGetConvolutionBackwardDataAlgorithm_v7(handle, w, y, c, x)
                ),
                Direction::BackwardFilter => ranked!(
                    cudnnConvolutionBwdFilterAlgoPerf_t,
                    cudnnGetConvolutionBackwardFilterAlgorithm_v7(handle, x, y, c, w)
                ),
            }
        }
    }

    /// With the library's memory, and then with ours.
    unsafe fn find(&self, direction: Direction) -> [Vec<(u32, f32)>; 2] {
        let ((handle, x, w, c, y), (room, bytes)) = (self.descriptors(), workspace());
        let [at_x, at_w, at_y] = self.stored.each_ref().map(|it| it.data);
        unsafe {
            match direction {
                Direction::Forward => [
                    ranked!(
                        cudnnConvolutionFwdAlgoPerf_t,
                        cudnnFindConvolutionForwardAlgorithm(handle, x, w, c, y)
                    ),
                    ranked!(
                        cudnnConvolutionFwdAlgoPerf_t,
                        cudnnFindConvolutionForwardAlgorithmEx(
                            handle, x, at_x, w, at_w, c, y, at_y
                        ),
                        room,
                        bytes
                    ),
                ],
                Direction::BackwardData => [
                    ranked!(
                        cudnnConvolutionBwdDataAlgoPerf_t,
                        cudnnFindConvolutionBackwardDataAlgorithm(handle, w, y, c, x)
                    ),
                    ranked!(
                        cudnnConvolutionBwdDataAlgoPerf_t,
                        cudnnFindConvolutionBackwardDataAlgorithmEx(
                            handle, w, at_w, y, at_y, c, x, at_x
                        ),
                        room,
                        bytes
                    ),
                ],
                Direction::BackwardFilter => [
                    ranked!(
                        cudnnConvolutionBwdFilterAlgoPerf_t,
                        cudnnFindConvolutionBackwardFilterAlgorithm(handle, x, y, c, w)
                    ),
                    ranked!(
                        cudnnConvolutionBwdFilterAlgoPerf_t,
                        cudnnFindConvolutionBackwardFilterAlgorithmEx(
                            handle, x, at_x, y, at_y, c, w, at_w
                        ),
                        room,
                        bytes
                    ),
                ],
            }
        }
    }

    /// With as much workspace as the algorithm asks for.
    pub unsafe fn submit(&self, direction: Direction, algorithm: u32) -> cudnnStatus_t {
        let ((handle, x, w, c, y), (room, _)) = (self.descriptors(), workspace());
        let [at_x, at_w, at_y] = self.stored.each_ref().map(|it| it.data);
        let ([alpha, beta], mut bytes) =
            (self.case.factors.map(|it| factor(self.case.kind, it)), 0);
        unsafe {
            match direction {
                Direction::Forward => {
                    let algorithm = cudnnConvolutionFwdAlgo_t(algorithm);
                    _ = cudnnGetConvolutionForwardWorkspaceSize(
                        handle, x, w, c, y, algorithm, &mut bytes,
                    );
                    cudnnConvolutionForward(
                        handle, alpha, x, at_x, w, at_w, c, algorithm, room, bytes, beta, y, at_y,
                    )
                }
                Direction::BackwardData => {
                    let algorithm = cudnnConvolutionBwdDataAlgo_t(algorithm);
                    _ = cudnnGetConvolutionBackwardDataWorkspaceSize(
                        handle, w, y, c, x, algorithm, &mut bytes,
                    );
                    cudnnConvolutionBackwardData(
                        handle, alpha, w, at_w, y, at_y, c, algorithm, room, bytes, beta, x, at_x,
                    )
                }
                Direction::BackwardFilter => {
                    let algorithm = cudnnConvolutionBwdFilterAlgo_t(algorithm);
                    _ = cudnnGetConvolutionBackwardFilterWorkspaceSize(
                        handle, x, y, c, w, algorithm, &mut bytes,
                    );
                    cudnnConvolutionBackwardFilter(
                        handle, alpha, x, at_x, y, at_y, c, algorithm, room, bytes, beta, w, at_w,
                    )
                }
            }
        }
    }
}

fn check(handle: cudnnHandle_t, case: &Case) {
    for direction in DIRECTIONS {
        let it = unsafe { Described::new(handle, case) };
        done(unsafe { it.submit(direction, it.guess(direction)[0].0) });
        case.check(direction, &it.values, &it.stored);
    }
}

fn convolves_in_every_direction(handle: cudnnHandle_t) {
    let plain = Case::new(&[2, 3, 7, 6], &[5, 3, 3, 2]).padded(&[1, 2]).strided(&[2, 1]);
    let grouped = Case::new(&[2, 10, 5, 6], &[8, 5, 2, 3]).dilated(&[2, 1]).mirrored();
    let depthwise = Case::new(&[2, 4, 6, 7], &[8, 1, 3, 3]).padded(&[1, 1]).strided(&[1, 2]);
    for case in [
        plain.clone(),
        plain.stored(CUDNN_DATA_FLOAT, Order::ChannelsLast).blended(),
        grouped.stored(CUDNN_DATA_FLOAT, Order::Padded),
        depthwise.mirrored().blended(),
        Case::new(&[1, 6, 4, 4], &[5, 6, 1, 1]),
        Case::new(&[2, 3, 17, 17], &[2, 3, 2, 2]).blended(),
    ] {
        check(handle, &case);
    }
}

fn check_random(scenario: Scenario, axes: usize, seeds: std::ops::Range<u64>) {
    with_products(scenario, |handle| {
        for seed in seeds {
            fastrand::seed(seed);
            check(handle, &Case::random(axes));
        }
    });
}

/// NVIDIA's older interface needs a second.
#[test]
#[ignore = "run by `cargo xtask accept dnn`"]
fn convolves_along_one_axis() {
    check_random(Scenario::ours(), 1, 0..12);
}

#[test]
#[ignore = "run by `cargo xtask accept dnn`"]
fn convolves_along_two_axes() {
    check_random(Scenario::default(), 2, 0..30);
}

#[test]
#[ignore = "run by `cargo xtask accept dnn`"]
fn convolves_along_three_axes() {
    check_random(Scenario::default(), 3, 0..10);
}

fn convolves_integers_of_8_bits(handle: cudnnHandle_t) {
    unsafe {
        let case =
            Case::new(&[1, 4, 5, 5], &[4, 4, 3, 3]).stored(CUDNN_DATA_INT8, Order::ChannelsLast);
        let mut it = Described::new(handle, &case);
        for at in 0..2 {
            it.values[at].values.iter_mut().for_each(|value| *value *= 4.0);
            it.stored[at] = Stored::new(case.kind, case.order, &it.values[at]);
        }
        done(it.submit(Direction::Forward, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM.0));
        // The largest sums saturate.
        it.stored[2].expect_within(&case.expected(Direction::Forward, &it.values), 0.0);
    }
}

fn every_algorithm_that_a_search_finds_is_right(handle: cudnnHandle_t) {
    unsafe {
        let counts = [
            made(|out| cudnnGetConvolutionForwardAlgorithmMaxCount(handle, out)),
            made(|out| cudnnGetConvolutionBackwardDataAlgorithmMaxCount(handle, out)),
            made(|out| cudnnGetConvolutionBackwardFilterAlgorithmMaxCount(handle, out)),
        ];
        let case = Case::new(&[1, 2, 4, 4], &[3, 2, 2, 2]);
        for (direction, count) in DIRECTIONS.into_iter().zip(counts) {
            let [found, tried] = Described::new(handle, &case).find(direction);
            for list in [&found, &tried] {
                assert!((1..=count as usize).contains(&list.len()) && list[0].1 >= 0.0);
                assert!(list.is_sorted_by_key(|it| it.1), "{list:?}");
            }
            for (algorithm, _) in found {
                let it = Described::new(handle, &case);
                done(it.submit(direction, algorithm));
                case.check(direction, &it.values, &it.stored);
            }
        }
    }
}

unsafe fn check_captured(handle: cudnnHandle_t, case: &Case) {
    unsafe {
        let (it, stream) = (Described::new(handle, case), stream());
        let algorithm = it.guess(Direction::Forward)[0].0;
        workspace();
        done(cudnnSetStream(handle, stream));
        cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL).ok();
        done(it.submit(Direction::Forward, algorithm));
        let graph = get(|out| cuStreamEndCapture(stream, out));
        done(cudnnDestroyConvolutionDescriptor(it.convolution));
        it.stored[2].expect(&it.values[2]);
        cuGraphLaunch(get(|out| cuGraphInstantiateWithFlags(out, graph, 0)), stream).ok();
        cuStreamSynchronize(stream).ok();
        case.check(Direction::Forward, &it.values, &it.stored);
        done(cudnnSetStream(handle, null_mut()));
    }
}

fn a_convolution_can_be_captured(handle: cudnnHandle_t) {
    unsafe {
        check_captured(handle, &Case::new(&[2, 3, 5, 5], &[4, 3, 3, 3]));
    }
}

#[test]
fn a_convolutions_descriptor_keeps_its_settings_and_refuses_misfits() {
    with_handle(|handle| unsafe {
        let mut it = Described::new(handle, &Case::new(&[2, 4, 9, 8], &[6, 2, 3, 2]));
        let (_, x, w, convolution, _) = it.descriptors();
        let (mut mode, mut compute) = (CUDNN_CONVOLUTION, CUDNN_DATA_FLOAT);
        done(cudnnSetConvolution2dDescriptor(convolution, 1, 2, 3, 1, 2, 4, mode, compute));
        let mut values = [0; 6];
        let [a, b, c, d, e, f] = values.each_mut();
        done(cudnnGetConvolution2dDescriptor(
            convolution,
            a,
            b,
            c,
            d,
            e,
            f,
            &mut mode,
            &mut compute,
        ));
        assert_eq!(
            (values, mode, compute),
            ([1, 2, 3, 1, 2, 4], CUDNN_CONVOLUTION, CUDNN_DATA_FLOAT)
        );
        let (mut count, mut lists) = (0, [[0; 3]; 3]);
        let [a, b, c] = lists.each_mut().map(|list| list.as_mut_ptr());
        done(cudnnGetConvolutionNdDescriptor(
            convolution,
            3,
            &mut count,
            a,
            b,
            c,
            &mut mode,
            &mut compute,
        ));
        assert_eq!((count, lists), (2, [[1, 2, 0], [3, 1, 0], [2, 4, 0]]));
        assert_eq!(made(|out| cudnnGetConvolutionGroupCount(convolution, out)), 2);
        done(cudnnSetConvolutionMathType(convolution, CUDNN_FMA_MATH));
        assert_eq!(made(|out| cudnnGetConvolutionMathType(convolution, out)), CUDNN_FMA_MATH);
        done(cudnnSetConvolutionReorderType(convolution, CUDNN_NO_REORDER));
        assert_eq!(made(|out| cudnnGetConvolutionReorderType(convolution, out)), CUDNN_NO_REORDER);

        let mut lengths = [[0; 4]; 2];
        let [n, c, height, width] = lengths[0].each_mut();
        done(cudnnGetConvolution2dForwardOutputDim(convolution, x, w, n, c, height, width));
        done(cudnnGetConvolutionNdForwardOutputDim(convolution, x, w, 4, lengths[1].as_mut_ptr()));
        assert_eq!(lengths, [[2, 6, 3, 8]; 2]);

        // y has the lengths of the earlier settings.
        fails(it.submit(Direction::Forward, 0), CUDNN_STATUS_BAD_PARAM);
        let still = cudnnSetConvolution2dDescriptor(convolution, 0, 0, 0, 1, 1, 1, mode, compute);
        fails(still, CUDNN_STATUS_BAD_PARAM);
        it = Described::new(handle, &it.case);
        fails(it.submit(Direction::Forward, 99), CUDNN_STATUS_NOT_SUPPORTED);
        it.stored[0].data = null_mut();
        fails(it.submit(Direction::Forward, 0), CUDNN_STATUS_BAD_PARAM);
    });
}

fn a_bias_is_added_with_an_activation_and_gets_its_gradient(handle: cudnnHandle_t) {
    unsafe {
        let case = Case::new(&[2, 3, 5, 5], &[4, 3, 3, 3]).blended();
        let (it, bias) = (Described::new(handle, &case), Values::random(&[1, 4, 1, 1]));
        let ([x, w, z], b) = (&it.stored, Stored::new(case.kind, case.order, &bias));
        let (y, (room, bytes)) = (Stored::room(case.kind, case.order, &case.y()), workspace());
        let [alpha, beta] = case.factors.map(|it| factor(case.kind, it));
        let relu = made(|out| cudnnCreateActivationDescriptor(out));
        done(cudnnSetActivationDescriptor(relu, CUDNN_ACTIVATION_RELU, CUDNN_PROPAGATE_NAN, 0.0));
        let algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
        #[rustfmt::skip]
        done(cudnnConvolutionBiasActivationForward(
            handle, alpha, x.descriptor, x.data, it.filter, w.data, it.convolution, algorithm, room,
            bytes, beta, z.descriptor, z.data, b.descriptor, b.data, relu, y.descriptor, y.data,
        ));
        let sums = case.expected(Direction::Forward, &it.values);
        y.expect(&Values::new(&sums.lengths, |at| (sums[at] + bias[at]).max(0.0)));

        done(cudnnConvolutionBackwardBias(
            handle,
            alpha,
            z.descriptor,
            z.data,
            beta,
            b.descriptor,
            b.data,
        ));
        let mut expected = Values::new(&bias.lengths, |at| case.factors[1] * bias[at]);
        for at in indices(&sums.lengths) {
            expected[&at[..]] += case.factors[0] * it.values[2][&at[..]];
        }
        b.expect(&expected);
    }
}

/// A database in which MIOpen's direct kernel has beaten its products, for these types and the
/// problem below. It is the only kind of kernel that Debian's MIOpen has for the software GPU.
fn measurements(types: &[&str]) -> String {
    let directions = [
        ("F", "Fwd", "Fwd", "FwdRest"),
        ("B", "Bwd", "BwdData", "BwdRest"),
        ("W", "Wrw", "BwdWeights", "WrwUniversal"),
    ];
    let record = |kind, (letter, naive, name, products)| {
        format!(
            "4-6-7-3x3-4-6-7-2-1x1-1x1-1x1-0-NCHW-{kind}-{letter}=\
             ConvDirectNaiveConv{naive}:1,0,miopenConvolution{name}AlgoDirect;\
             Gemm{products}:2,0,miopenConvolution{name}AlgoGEMM\n"
        )
    };
    types.iter().flat_map(|kind| directions.map(|direction| record(kind, direction))).collect()
}

#[test]
#[ignore = "run by `cargo xtask accept dnn`"]
fn runs_what_miopen_has_measured_to_be_best() {
    Algebra::Convolution.require().unwrap();
    let scenario =
        Scenario::on("gfx1100").with("ZLUDA_LOG", "error").with("ZLUDA_SIM_COUNTERS", "launches");
    with_handle_in(scenario.with("MIOPEN_SYSTEM_DB_PATH", "."), |handle| {
        std::fs::write("gfx1100_48.HIP.fdb.txt", measurements(&["FP32", "FP16"])).unwrap();
        let case = Case::new(&[2, 4, 6, 7], &[4, 4, 3, 3]).padded(&[1, 1]);
        check(handle, &case);
        check(handle, &case.clone().stored(CUDNN_DATA_HALF, Order::Padded));
        check(handle, &case.clone().stored(CUDNN_DATA_FLOAT, Order::ChannelsLast).blended());
        unsafe { check_captured(handle, &case) };
        let launches = std::fs::read_to_string("launches").unwrap();
        // Debian's MIOpen 6.4 compiles nothing, so there this tests the way back to the products.
        if !launches.contains("zluda_unfold") || Rocm::get().unwrap().release == Release::V7 {
            assert_eq!(launches.lines().filter(|line| line.contains("naive_conv")).count(), 10);
        }
    });
}

/// One process has them all, as starting rocBLAS takes seconds.
#[test]
fn the_older_interface_convolves() {
    with_products(Scenario::default(), |handle| {
        convolves_in_every_direction(handle);
        convolves_integers_of_8_bits(handle);
        every_algorithm_that_a_search_finds_is_right(handle);
        a_convolution_can_be_captured(handle);
        a_bias_is_added_with_an_activation_and_gets_its_gradient(handle);
    });
}
