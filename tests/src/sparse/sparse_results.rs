//! The functions whose operands and results are all sparse.

use super::prelude::*;

seeded! {
    Scenario::default;
    spgemm_reuse: 2, 30;
}

/// The cuSPARSE of CUDA 13.0, which has judged the other tests, lacks SpGEAM.
mod sums {
    use super::*;

    seeded! {
        Scenario::ours;
        spgeam: 3, 48;
    }
}

fn describe(layout: Layout, kind: cudaDataType, matrix: &Matrix) -> cusparseSpMatDescr_t {
    let pattern = layout.pattern(matrix);
    pattern.describe(pattern.upload(kind, matrix))
}

/// A descriptor of this shape, which has only offsets so far.
fn unfilled(pattern: &Pattern, offsets: Buffer, kind: cudaDataType) -> cusparseSpMatDescr_t {
    let empty = Buffer::new(kind, &[]);
    Pattern { blocks: Vec::new(), ..pattern.clone() }.describe([offsets, empty, empty])
}

/// Checks the count that it has been given, and gives it arrays.
unsafe fn fill(matrix: cusparseSpMatDescr_t, pattern: &Pattern, arrays: [Buffer; 3]) {
    let [offsets, indices, values] = arrays.map(Buffer::pointer);
    unsafe {
        let count = made(|out| cusparseSpMatGetSize(matrix, ignored(), ignored(), out));
        assert_eq!(count, pattern.blocks.len() as i64);
        done(cusparseCsrSetPointers(matrix, offsets, indices, values));
    }
}

unsafe fn spgeam(case: &Case) {
    let (kind, layout) = (case.cycle(1, &FLOATS), case.layout(CUSPARSE_FORMAT_CSR, 1));
    let (shape, scalars) = ([any_size(), any_size()], any_factors(kind));
    let (a, b) = (thin(kind, shape), thin(kind, shape));
    // A term whose scalar is zero has no part in the pattern.
    let weights = scalars.map(|it| ONE * it.norm());
    let pattern = layout.pattern(&magnitudes(&a).combined(weights, &magnitudes(&b)));
    let ([left, right], result) =
        ([&a, &b].map(|it| describe(layout, kind, it)), pattern.blank(kind));
    let [alpha, beta] = scalars.map(|it| case.scalar::<u8>(kind, it));
    let (h, algorithm) = (case.handle, CUSPARSE_SPGEAM_ALG_DEFAULT);
    unsafe {
        let it = made(|out| cusparseSpGEAM_createDescr(out));
        let call = |name: &str, to, last: *mut c_void| {
            by_name!(name, h, NONE, NONE, alpha, left, beta, right, to, kind, algorithm, it, last)
        };
        let mut to = unfilled(&pattern, result[0], kind);
        let buffer = workspace(|out| call("SpGEAM_bufferSize", to, out.cast()));
        if case.seed % 3 == 2 {
            // A program that knows the pattern need not have it counted.
            write(result[0].address, &encode(layout.index, &pattern.arrays(&a)[0]));
            to = pattern.describe(result);
        } else {
            done(call("SpGEAM_nnz", to, buffer));
            fill(to, &pattern, result);
        }
        case.no_more_waits();
        done(call("SpGEAM", to, buffer));
        done(cusparseSpGEAM_destroyDescr(it));
    }
    pattern.expect(result, &a.combined(scalars, &b), 0.0);
}

unsafe fn spgemm_reuse(case: &Case) {
    let kind = case.cycle(1, &[CUDA_R_32F, CUDA_C_64F, CUDA_R_16F, CUDA_R_64F, CUDA_C_32F]);
    let (layout, [m, k, n]) = (case.layout(CUSPARSE_FORMAT_CSR, 1), [(); 3].map(|()| any_size()));
    let mut factors = [thin(kind, [m, k]), thin(kind, [k, n])];
    let pattern = layout.pattern(&magnitudes(&factors[0]).times(&magnitudes(&factors[1])));
    let patterns = factors.each_ref().map(|it| layout.pattern(it).shuffled());
    let [left, right] =
        [0, 1].map(|at| patterns[at].describe(patterns[at].upload(kind, &factors[at])));
    let (h, algorithm, mut result) = (case.handle, CUSPARSE_SPGEMM_DEFAULT, pattern.blank(kind));
    unsafe {
        let (it, to) =
            (made(|out| cusparseSpGEMM_createDescr(out)), unfilled(&pattern, result[0], kind));
        let stage = |name: &str| {
            with_buffer(|size, buffer| {
                by_name!(name, h, NONE, NONE, left, right, to, algorithm, it, size, buffer)
            });
        };
        stage("SpGEMMreuse_workEstimation");
        let mut sizes = [0_usize; 3];
        let count = |[x, y, z]: [*mut usize; 3], [p, q, r]: [*mut c_void; 3]| {
            done(cusparseSpGEMMreuse_nnz(
                h, NONE, NONE, left, right, to, algorithm, it, x, p, y, q, z, r,
            ));
        };
        count(sizes.each_mut().map(std::ptr::from_mut), [null_mut(); 3]);
        let buffers = sizes.map(|size| allocate(size.max(1)) as _);
        count(sizes.each_mut().map(std::ptr::from_mut), buffers);
        fill(to, &pattern, result);
        case.no_more_waits();
        stage("SpGEMMreuse_copy");

        for _ in 0..2 {
            for ((factor, pattern), matrix) in factors.iter_mut().zip(&patterns).zip([left, right])
            {
                *factor = factor.map(|_, it| if it == ZERO { it } else { small(kind) });
                done(cusparseSpMatSetValues(matrix, pattern.upload(kind, factor)[2].pointer()));
            }
            let scalars = any_factors(kind);
            let (c, [alpha, beta]) =
                (earlier(kind, [m, n], scalars[1]), scalars.map(|it| case.scalar(kind, it)));
            result[2] = pattern.upload(kind, &c)[2];
            done(cusparseSpMatSetValues(to, result[2].pointer()));
            done(cusparseSpGEMMreuse_compute(
                h, NONE, NONE, alpha, left, right, beta, to, kind, algorithm, it,
            ));
            pattern.expect(result, &factors[0].times(&factors[1]).combined(scalars, &c), 0.0);
        }
        done(cusparseSpGEMM_destroyDescr(it));
    }
}
