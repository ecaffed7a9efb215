use std::ops::Range;

use zluda_devkit::rocm::Release;

use super::prelude::*;

/// The types of the inputs, the result and the factors, and how to compute.
pub type Types = ([cudaDataType; 3], cublasComputeType_t);

/// Those that take every epilogue come first.
pub const TYPES: [Types; 13] = [
    ([CUDA_R_32F; 3], CUBLAS_COMPUTE_32F),
    ([CUDA_R_16F, CUDA_R_16F, CUDA_R_32F], CUBLAS_COMPUTE_32F),
    ([CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F], CUBLAS_COMPUTE_32F),
    ([CUDA_R_64F; 3], CUBLAS_COMPUTE_64F),
    ([CUDA_R_16F; 3], CUBLAS_COMPUTE_16F),
    ([CUDA_R_16F, CUDA_R_32F, CUDA_R_32F], CUBLAS_COMPUTE_32F),
    ([CUDA_R_32F; 3], CUBLAS_COMPUTE_32F_FAST_TF32),
    ([CUDA_R_8I, CUDA_R_8I, CUDA_R_32F], CUBLAS_COMPUTE_32I),
    ([CUDA_R_8I, CUDA_R_32I, CUDA_R_32I], CUBLAS_COMPUTE_32I),
    ([CUDA_R_8I, CUDA_R_8I, CUDA_R_32I], CUBLAS_COMPUTE_32I),
    ([CUDA_R_8I, CUDA_R_32F, CUDA_R_32F], CUBLAS_COMPUTE_32F),
    ([CUDA_C_32F; 3], CUBLAS_COMPUTE_32F),
    ([CUDA_C_64F; 3], CUBLAS_COMPUTE_64F),
];

/// By a difference of fourth order.
fn gelu_slope(x: f64) -> f64 {
    let (step, across) = (1e-3, |step: f64| gelu(x + step) - gelu(x - step));
    (8.0 * across(step) - across(2.0 * step)) / (12.0 * step)
}

/// One bit for each positive value, in columns of 16 bytes.
fn mask(values: &Matrix) -> Matrix {
    let bit = |row, column| i8::from(row < values.rows && values[[row, column]].re > 0.0);
    let byte = |[byte, column]: [usize; 2]| {
        (0..8).fold(0, |bits, at| bits | bit(8 * byte + at, column) << at)
    };
    Matrix::new([16, values.columns], |at| ONE * f64::from(byte(at)))
}

fn row_sums(matrix: &Matrix) -> Matrix {
    matrix.times(&Matrix::new([matrix.columns, 1], |_| ONE))
}

/// Queues a random matmul, and gives the check of its results.
pub fn start(
    handle: cublasLtHandle_t,
    ([input, output, scale], compute): Types,
    epilogue: cublasLtEpilogue_t,
    style: Style,
    stream: CUstream,
) -> Option<Check> {
    let has = |bits: u32| epilogue.0 & bits != 0;
    let [relu, adds, relu_gradient, sums, is_gelu, gelu_gradient, keeps, sums_a, sums_b] =
        [2, 4, 8, 16, 32, 64, 128, 256, 512].map(has);
    let ([m, n], k) = (style.shape(), style.size(&[0, 1, 5, 13, 13, 13, 37]));
    let (count, factors) = (pick(&[1, 1, 3]), Factors::new(scale, m, style));
    let is_aligned = style == Style::Aligned;
    let operations = if is_aligned { [1, 0] } else { [(); 2].map(|()| fastrand::u32(0..3)) };
    println!(
        "{count} of {:?} by {}: epilogue {}, operations {operations:?}, pointer mode {}",
        [input, output, scale].map(|it| it.0),
        compute.0,
        epilogue.0,
        factors.mode.0
    );
    // GELU bends only near zero.
    let unit = if is_gelu { 0.0625 } else { 1.0 };
    let many = |make: &dyn Fn() -> Matrix| Vec::from_iter((0..count).map(|_| make()));
    let a = many(&|| Matrix::random(input, [m, k]).map(|_, it| it * unit));
    let (b, c) = (
        many(&|| Matrix::random(input, [k, n])),
        many(&|| earlier(output, [m, n], factors.beta())),
    );
    let bias_kind = if output == CUDA_R_8I { CUDA_R_32F } else { output };
    let bias_kind = if adds && input != CUDA_R_8I && !is_aligned {
        pick(&[bias_kind, bias_kind, CUDA_R_32F])
    } else {
        bias_kind
    };
    let (bias, inputs) = (
        many(&|| Matrix::random(bias_kind, [if sums_b { n } else { m }, 1])),
        many(&|| Matrix::random(output, [m, n])),
    );

    let shares_bias = adds && style != Style::Any;
    let bias = if shares_bias { vec![bias[0].clone(); count] } else { bias };

    let (has_mask, is_gradient) = (relu || relu_gradient, relu_gradient || gelu_gradient);
    let auxiliary_form = |it: &Matrix| if has_mask { mask(it) } else { it.clone() };
    let (auxiliary_kind, leading, padding) =
        if has_mask { (CUDA_R_8I, 128, 0) } else { (output, AUXILIARY_ROWS, AUXILIARY_ROWS - m) };
    let start = Vec::from_iter(
        inputs
            .iter()
            .map(|it| auxiliary_form(&if is_gradient { it.clone() } else { it.map(|_, _| ZERO) })),
    );
    let auxiliary = Buffer::new(auxiliary_kind, &Matrix::batch(&start, false, padding));
    let gap = if is_aligned { 16 } else { 1 };
    let vector = Buffer::new(bias_kind, &Matrix::batch(&bias, false, gap));
    let stored = |matrices: &[Matrix], operation| {
        Batch::new(input, &Vec::from_iter(matrices.iter().map(|it| it.operated(operation))), style)
    };
    let (left, right, from) =
        (stored(&a, operations[0]), stored(&b, operations[1]), Batch::new(output, &c, style));
    let apart = fastrand::bool()
        .then(|| Batch::new(output, &many(&|| earlier(output, [m, n], ZERO)), style));
    let to = apart.as_ref().unwrap_or(&from);
    let call = Call::new(handle, (compute, scale), &factors, [&left, &right, &from, to]);
    call.set(CUBLASLT_MATMUL_DESC_TRANSA, operations[0]);
    call.set(CUBLASLT_MATMUL_DESC_TRANSB, operations[1]);
    call.set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
    call.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, vector.address);
    call.set(
        CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE,
        if shares_bias { 0 } else { bias[0].rows + gap },
    );
    if bias_kind != output && input != CUDA_R_8I {
        call.set(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, bias_kind);
    }
    call.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, auxiliary.address);
    call.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, leading);
    call.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, leading * n);
    call.run_somehow(stream)?;
    done(unsafe { cublasLtMatmulDescDestroy(call.matmul) });

    let each = |make: &dyn Fn(usize) -> Matrix| Vec::from_iter((0..count).map(make));
    let before = each(&|at| {
        factors
            .apply(&a[at].times(&b[at]), &c[at])
            .map(|[row, _], it| if adds { it + bias[at][[row, 0]] } else { it })
    });
    let after = each(&|member| {
        before[member].map(|at, it| match () {
            () if relu => ONE * it.re.max(0.0),
            () if is_gelu => ONE * gelu(it.re),
            () if relu_gradient => it * f64::from(inputs[member][at].re > 0.0),
            () if gelu_gradient => it * gelu_slope(inputs[member][at].re),
            () => it,
        })
    });
    // A large value times a slope that is nearly zero keeps few digits.
    let tolerance = match output {
        _ if !is_gelu && !gelu_gradient => 0.0,
        CUDA_R_16BF => 1.0 / 128.0,
        CUDA_R_16F => 2.0 / 1024.0,
        CUDA_R_32F => [2e-6, 1e-3][usize::from(gelu_gradient)],
        _ => [1e-14, 1e-8][usize::from(gelu_gradient)],
    };
    let kept = if keeps && !is_gradient {
        Vec::from_iter(before.iter().map(auxiliary_form))
    } else {
        start
    };
    let summed = each(&|at| match () {
        () if sums => row_sums(&after[at]),
        () if sums_a => row_sums(&a[at]),
        () if sums_b => row_sums(&b[at].operated(1)),
        () => bias[at].clone(),
    });
    Some(Box::new(move || {
        apart.unwrap_or(from).expect(&after, tolerance);
        auxiliary.expect(&Matrix::batch(&kept, false, padding), 0.0);
        vector.expect(&Matrix::batch(&summed, false, gap), tolerance);
    }))
}

/// Each seed picks an epilogue, and types that take it.
fn with_seeds(scenario: Scenario, types: &[Types], style: Style, seeds: Range<usize>) {
    let epilogues = cublasLtEpilogue_t::VALUES;
    with_handle(scenario, |handle| {
        check_seeds(seeds, |seed| {
            let types = types[seed % types.len()];
            let epilogue = match types.0[0] {
                CUDA_C_32F | CUDA_C_64F => CUBLASLT_EPILOGUE_DEFAULT,
                CUDA_R_8I => cublasLtEpilogue_t(pick(&[1, 1, 2, 4, 6])),
                _ => epilogues[seed % epilogues.len()].0,
            };
            start(handle, types, epilogue, style, LEGACY)
        });
    });
}

#[test]
fn each_epilogue_agrees_with_the_cpu() {
    with_seeds(Scenario::default(), &TYPES[3..4], Style::Any, 0..16);
}

/// Most of these are fused.
fn with_usual_arguments(scenario: Scenario, types: &[Types], seeds: Range<usize>) {
    with_handle(scenario, |handle| {
        check_seeds(seeds, |seed| {
            let epilogue = cublasLtEpilogue_t([1, 2, 4, 6, 32, 36, 160, 164][seed % 8]);
            start(handle, types[seed / 8 % types.len()], epilogue, Style::Usual, LEGACY)
        });
    });
}

#[test]
fn each_fused_epilogue_agrees_with_the_cpu() {
    with_usual_arguments(Scenario::default(), &TYPES[1..2], 0..8);
}

#[test]
#[ignore = "takes long"]
fn fused_epilogues_agree_with_the_cpu_on_rdna_3() {
    with_usual_arguments(Scenario::default(), &TYPES[..6], 0..144);
}

#[test]
#[ignore = "takes long"]
fn fused_epilogues_agree_with_the_cpu_on_rdna_4() {
    with_usual_arguments(Scenario::on("gfx1201"), &TYPES[..6], 0..96);
}

#[test]
#[ignore = "takes long"]
fn every_type_agrees_with_the_cpu() {
    with_seeds(Scenario::default(), &TYPES, Style::Any, 0..416);
}

#[test]
#[ignore = "takes long"]
fn every_type_and_epilogue_agrees_with_the_cpu_on_aligned_matrices() {
    with_seeds(Scenario::default(), &TYPES, Style::Aligned, 0..208);
}

#[test]
#[ignore = "takes long"]
fn rdna_2_agrees_with_the_cpu() {
    with_seeds(Scenario::on("gfx1030"), &TYPES[..3], Style::Any, 0..24);
}

#[test]
#[ignore = "takes long"]
fn rdna_3_5_agrees_with_the_cpu() {
    let log = match crate::harness::rocm_release() {
        Release::V6 => "matrices on gfx1150",
        Release::V7 => "matrix products run on a slow kernel",
    };
    with_seeds(Scenario::on("gfx1150").logging(&[log]), &TYPES[..3], Style::Any, 0..24);
}

#[test]
#[ignore = "takes long"]
fn rdna_4_agrees_with_the_cpu() {
    with_seeds(Scenario::on("gfx1201"), &TYPES[..3], Style::Any, 0..24);
}
