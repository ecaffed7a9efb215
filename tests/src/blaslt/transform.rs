use std::ops::Range;

use super::prelude::*;

/// Of A, B, C and the factors.
pub const TYPES: [[cudaDataType; 4]; 6] = [
    [CUDA_R_16F, CUDA_R_32F, CUDA_R_16BF, CUDA_R_32F],
    [CUDA_C_32F; 4],
    [CUDA_R_32I, CUDA_R_8I, CUDA_R_8I, CUDA_R_32I],
    [CUDA_R_64F; 4],
    [CUDA_R_8I, CUDA_R_16BF, CUDA_R_32I, CUDA_R_16F],
    [CUDA_C_64F, CUDA_C_32F, CUDA_C_64F, CUDA_C_64F],
];

/// Queues a random transform, and gives the check of its result.
pub fn start(
    handle: cublasLtHandle_t,
    types: [cudaDataType; 4],
    style: Style,
    stream: CUstream,
) -> Option<Check> {
    unsafe {
        let (shape, count) = (style.shape(), pick(&[1, 2]));
        let (factors, operations) = (
            Factors::new(types[3], shape[0], style),
            [fastrand::u32(0..3), fastrand::u32(0..3), 0],
        );
        let matrices = [0, 1, 2]
            .map(|at| Vec::from_iter((0..count).map(|_| Matrix::random(types[at], shape))));
        let [a, b, c] = [0, 1, 2].map(|at| {
            Batch::new(
                types[at],
                &Vec::from_iter(matrices[at].iter().map(|it| it.operated(operations[at]))),
                style,
            )
        });
        let (it, setter) = (
            made(|out| cublasLtMatrixTransformDescCreate(out, types[3])),
            cublasLtMatrixTransformDescSetAttribute,
        );
        set(setter, it, CUBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE, factors.mode);
        set(setter, it, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA, operations[0]);
        set(setter, it, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSB, operations[1]);
        let [alpha, beta] = factors.pointers;
        let (second, layout) =
            if factors.beta() == ZERO { (null_mut(), null_mut()) } else { (b.pointer, b.layout) };
        println!(
            "{count} of {:?}: operations {operations:?}, pointer mode {}",
            types.map(|it| it.0),
            factors.mode.0
        );
        let is_lacking = is_lacking(cublasLtMatrixTransform(
            handle, it, alpha, a.pointer, a.layout, beta, second, layout, c.pointer, c.layout,
            stream,
        ));
        done(cublasLtMatrixTransformDescDestroy(it));
        let sums = matrices[0].iter().zip(&matrices[1]).map(|(a, b)| factors.apply(a, b));
        let sums = Vec::from_iter(sums);
        (!is_lacking).then(|| Box::new(move || c.expect(&sums, 0.0)) as Check)
    }
}

fn with_seeds(seeds: Range<usize>) {
    with_handle(Scenario::default(), |handle| {
        check_seeds(seeds, |seed| start(handle, TYPES[seed % TYPES.len()], Style::Any, LEGACY));
    });
}

#[test]
fn agrees_with_the_cpu() {
    with_seeds(0..2);
}

#[test]
#[ignore = "takes long"]
fn agrees_with_the_cpu_for_many_seeds() {
    with_seeds(2..72);
}
