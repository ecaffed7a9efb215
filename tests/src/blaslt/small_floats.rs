//! Matmuls of 8-bit floats, with their scales and maxima.

use std::ops::Range;

use super::prelude::*;

const E4M3: cudaDataType = CUDA_R_8F_E4M3;
const E5M2: cudaDataType = CUDA_R_8F_E5M2;
const F16: cudaDataType = CUDA_R_16F;
const BF16: cudaDataType = CUDA_R_16BF;
const F32: cudaDataType = CUDA_R_32F;
const ARITHMETIC: (cublasComputeType_t, cudaDataType) = (CUBLAS_COMPUTE_32F, F32);

/// Of A, B, C and D.
pub const TYPES: [[cudaDataType; 4]; 9] = [
    [E4M3, E4M3, BF16, BF16],
    [E4M3, E4M3, F16, E4M3],
    [E5M2, E4M3, BF16, E5M2],
    [E4M3, E5M2, F32, F32],
    [E5M2, E4M3, F16, F16],
    [E4M3, E4M3, F32, F32],
    [E4M3, E5M2, BF16, E4M3],
    [E4M3, E4M3, F16, F16],
    [E4M3, E5M2, BF16, BF16],
];

fn largest(matrices: &[Matrix]) -> Number {
    ONE * matrices.iter().flat_map(|it| &it.values).fold(0.0, |most, it| it.re.abs().max(most))
}

/// Sets an attribute to an array of random scales, or leaves it unset.
fn scales(
    call: &Call,
    name: cublasLtMatmulDescAttributes_t,
    length: usize,
    is_set: bool,
) -> Vec<Number> {
    let values = Vec::from_iter(
        (0..length).map(|_| ONE * if is_set { pick(&[0.25, 0.5, 1.5, 2.0]) } else { 1.0 }),
    );
    call.set(name, if is_set { Buffer::new(F32, &values).address } else { 0 });
    values
}

/// Queues a random matmul, and gives the check of its results.
pub fn start(
    handle: cublasLtHandle_t,
    types: [cudaDataType; 4],
    style: Style,
    stream: CUstream,
) -> Option<Check> {
    let (is_any, is_narrow) = (style == Style::Any, [E4M3, E5M2].contains(&types[3]));
    let ([m, n], k, count) = (style.shape(), style.size(&[5, 16, 32]), pick(&[1, 1, 1, 2]));
    let (factors, epilogue) = (Factors::new(F32, m, style), pick(&[1, 1, 4, 4, 6, 36, 164]));
    let operations = if is_any { [(); 2].map(|()| fastrand::u32(0..2)) } else { [1, 0] };
    let (codes, mode) = (types.map(|it| it.0), factors.mode.0);
    println!(
        "{count} of {codes:?}: epilogue {epilogue}, operations {operations:?}, pointer mode {mode}"
    );
    let many = |make: &dyn Fn(usize) -> Matrix| Vec::from_iter((0..count).map(make));
    let [a, b] = [[m, k], [k, n]].map(|shape| many(&|_| Matrix::random(F32, shape)));
    let [c, old] = [factors.beta(), ZERO].map(|beta| many(&|_| earlier(F32, [m, n], beta)));
    let batch = |at: usize, matrices: &[Matrix], operation| {
        Batch::new(types[at], &many(&|member| matrices[member].operated(operation)), style)
    };
    let batches = [
        batch(0, &a, operations[0]),
        batch(1, &b, operations[1]),
        batch(2, &c, 0),
        batch(3, &old, 0),
    ];
    let call = Call::new(handle, ARITHMETIC, &factors, batches.each_ref());
    call.set(CUBLASLT_MATMUL_DESC_TRANSA, operations[0]);
    call.set(CUBLASLT_MATMUL_DESC_TRANSB, operations[1]);
    call.set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
    let bias = Matrix::random(F32, [m, 1]).values;
    let bias_kind = if types[2] == F32 { BF16 } else { types[2] };
    call.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, Buffer::new(bias_kind, &bias).address);

    let usually = || style == Style::Usual || fastrand::u8(0..4) > 0;
    let are_vectors = count == 1 && fastrand::bool();
    if are_vectors {
        call.set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
        call.set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
    }
    let [rows, columns] = if are_vectors { [m, n] } else { [1, 1] };
    let of_a = scales(&call, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, rows, usually());
    let of_b = scales(&call, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, columns, usually());
    let of_c =
        scales(&call, CUBLASLT_MATMUL_DESC_C_SCALE_POINTER, 1, style != Style::Usual && usually())
            [0];
    let of_d = scales(&call, CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, 1, usually())[0];
    let (keeps, has_maxima) = (epilogue == 164, is_narrow || is_any && fastrand::bool());
    let of_auxiliary = scales(
        &call,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER,
        1,
        keeps && (is_narrow || style != Style::Aligned),
    )[0];
    let auxiliary = Buffer::new(types[3], &Matrix::batch(&old, false, AUXILIARY_ROWS - m));
    call.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, auxiliary.address);
    call.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, AUXILIARY_ROWS);
    call.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, AUXILIARY_ROWS * n);
    let maxima = [(); 2].map(|()| Buffer::new(F32, &[ONE * 1e9]));
    if has_maxima {
        call.set(CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, maxima[0].address);
        call.set(
            CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER,
            if keeps { maxima[1].address } else { 0 },
        );
    }
    println!("  vectors {are_vectors} c {of_c} d {of_d} aux {of_auxiliary} maxima {has_maxima}");
    call.run_somehow(stream)?;

    let before = many(&|at| {
        let product = a[at].times(&b[at]).map(|[i, j], it| it * of_a[i % rows] * of_b[j % columns]);
        let sum = factors.apply(&product, &c[at].map(|_, it| it * of_c));
        sum.map(|[row, _], it| if epilogue & 4 != 0 { it + bias[row] } else { it })
    });
    let activate = |x: f64| match epilogue {
        6 => x.max(0.0),
        36 | 164 => gelu(x),
        _ => x,
    };
    let after = many(&|at| before[at].map(|_, it| ONE * activate(it.re)));
    // Only what is stored in 8 bits is scaled.
    let stored = |matrices: &[Matrix], scale| {
        many(&|at| matrices[at].map(|_, it| if is_narrow { it * scale } else { it }))
    };
    let (result, kept) = (stored(&after, of_d), stored(&before, of_auxiliary));
    // GELU of a large value is nearly that value, which may lie halfway between two of a type's.
    let tolerance = match types[3] {
        _ if epilogue & 32 == 0 => 0.0,
        F32 => 2e-6,
        F16 | BF16 => 1.0 / 128.0,
        _ => 0.25,
    };
    Some(Box::new(move || {
        batches[3].expect(&result, tolerance);
        auxiliary.expect(
            &Matrix::batch(if keeps { &kept } else { &old }, false, AUXILIARY_ROWS - m),
            0.0,
        );
        maxima[0].expect(&[if has_maxima { largest(&after) } else { ONE * 1e9 }], 2e-6);
        maxima[1].expect(&[if has_maxima && keeps { largest(&before) } else { ONE * 1e9 }], 0.0);
    }))
}

/// The first of each two is given as PyTorch gives it.
fn with_seeds(handle: cublasLtHandle_t, seeds: Range<usize>) {
    check_seeds(seeds, |seed| {
        start(handle, TYPES[seed % TYPES.len()], [Style::Usual, Style::Any][seed % 2], LEGACY)
    });
}

/// Multiplies each of a type's values by one, and scales the result.
fn check_each_value(handle: cublasLtHandle_t, kind: cudaDataType) {
    let values = Matrix { rows: 256, columns: 1, values: decode(kind, &Vec::from_iter(0..=255)) };
    let finite = values.map(|_, it| if it.is_finite() { it } else { NAN });
    let batch =
        |kind, matrix: &Matrix| Batch::new(kind, std::slice::from_ref(matrix), Style::Usual);
    // Each is the first term of a sum of 16.
    let a = batch(
        kind,
        &Matrix::new([16, 256], |[term, row]| if term == 0 { finite[[row, 0]] } else { ZERO }),
    );
    let b = batch(E4M3, &Matrix::new([16, 1], |_| ONE));
    for ([addend, result], scale) in [([F32, F32], 1.0), ([F16, kind], 1.125), ([F16, kind], 0.375)]
    {
        let [c, d] = [addend, result].map(|kind| batch(kind, &earlier(F32, [256, 1], ONE)));
        let call = Call::new(handle, ARITHMETIC, &Factors::plain(F32, 256), [&a, &b, &c, &d]);
        call.set(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, Buffer::new(F32, &[ONE * scale]).address);
        call.set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
        done(call.run(None, LEGACY));
        d.expect(&[finite.map(|_, it| it * scale)], 0.0);
    }
}

fn on(scenario: Scenario, seeds: Range<usize>) {
    with_handle(scenario, |handle| {
        check_each_value(handle, E4M3);
        check_each_value(handle, E5M2);
        with_seeds(handle, seeds);
    });
}

/// Our kernels convert with instructions that NVIDIA added later than this.
#[test]
fn agree_with_the_cpu_under_an_old_compute_capability() {
    on(Scenario::ours().with("ZLUDA_CC", "6.1"), 0..2);
}

#[test]
#[ignore = "takes long"]
fn agree_with_the_cpu_on_rdna_2() {
    on(Scenario::on("gfx1030"), 0..18);
}

#[test]
#[ignore = "takes long"]
fn agree_with_the_cpu_on_rdna_3() {
    on(Scenario::default(), 2..40);
}

#[test]
#[ignore = "takes long"]
fn agree_with_the_cpu_on_rdna_4() {
    on(Scenario::on("gfx1201"), 0..54);
}

#[test]
#[ignore = "takes long"]
fn agree_with_the_cpu_on_aligned_matrices() {
    with_handle(Scenario::default(), |handle| {
        check_seeds(0..108, |seed| {
            start(handle, TYPES[seed % TYPES.len()], Style::Aligned, LEGACY)
        });
    });
}

#[test]
fn bad_arguments_get_their_status() {
    let log = [
        "[E5m2, E5m2, F16, F16]",
        "[E4m3, E4m3, F16, E5m2]",
        "[E4m3, F16, F16, F16]",
        "block scaling",
    ];
    with_handle(Scenario::ours().logging(&log), |handle| {
        let status = |types: [cudaDataType; 4], change: &dyn Fn(&Call)| {
            let batches =
                types.map(|kind| Batch::new(kind, &[Matrix::random(kind, [16, 16])], Style::Usual));
            let call = Call::new(handle, ARITHMETIC, &Factors::plain(F32, 16), batches.each_ref());
            call.set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
            change(&call);
            call.run(None, LEGACY)
        };
        let refused = [
            status([E5M2, E5M2, F16, F16], &|_| ()),
            status([E4M3, E4M3, F16, E5M2], &|_| ()),
            status([E4M3, F16, F16, F16], &|_| ()),
            status(TYPES[0], &|it| {
                it.set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0)
            }),
        ];
        assert_eq!(refused, [CUBLAS_STATUS_NOT_SUPPORTED; 4]);
        let word = allocate(4);
        let invalid = [
            status([F16; 4], &|it| it.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, word)),
            status([F16; 4], &|it| it.set(CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, word)),
            status(TYPES[0], &|it| it.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, 256_u64)),
            status(TYPES[0], &|it| it.set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, 99)),
            status(TYPES[0], &|it| {
                it.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, word);
                it.set(
                    CUBLASLT_MATMUL_DESC_A_SCALE_MODE,
                    CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F,
                );
            }),
        ];
        assert_eq!(invalid, [CUBLAS_STATUS_INVALID_VALUE; 5]);
    });
}
