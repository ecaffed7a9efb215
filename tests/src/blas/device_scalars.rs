//! Products with scalars on the device, whose sums go through temporary memory.

use super::prelude::*;
use super::table::{PRODUCTS, all_pass, routines};
use super::trial::{Interface, Trial};

/// Rows that are multiples of 8, in columns that are aligned, allow wide accesses.
fn check_aligned(wanted: impl Fn(&str) -> bool) {
    let handle = handle();
    let routines = routines(PRODUCTS, |name, types| wanted(name) && !types.input.is_complex());
    all_pass(routines.into_iter().flat_map(|(name, types, reference)| {
        [1, 3, 5].map(|round| {
            let mut trial = Trial::new(&name, Interface::Handles, types, round);
            (trial.sizes, trial.gaps) = (&[8, 24, 40], &[0, 8]);
            reference(&mut trial);
            unsafe { trial.run(handle, null_mut(), false) }
        })
    }));
}

#[test]
fn an_aligned_product_agrees_with_the_cpu() {
    in_scenario(Scenario::default(), || check_aligned(|name| name == "Sgemm_v2"));
}

#[test]
#[ignore = "part of `cargo xtask accept blas`"]
fn aligned_products_of_each_type_agree_with_the_cpu() {
    in_scenario(long(Scenario::default()), || check_aligned(|name| name == "GemmStridedBatchedEx"));
}

/// Each member of C becomes twice the outer product of two vectors, less itself.
fn check_outer_products([m, n]: [usize; 2], count: usize) {
    in_scenario(long(Scenario::default()), || unsafe {
        let [a, b, c] = [(m, 251), (n, 241), (m * n, 239)]
            .map(|(each, period)| Vec::from_iter((0..each * count).map(|at| (at % period) as f32)));
        let [alpha, beta, left, right, result] =
            [&[2.0][..], &[-1.0], &a, &b, &c].map(|values| upload(values) as *mut f32);
        let (handle, [rows, columns]) = (handle(), [m, n].map(|size| size as i64));
        cublasSetPointerMode_v2(handle, CUBLAS_POINTER_MODE_DEVICE).ok();
        #[rustfmt::skip]
        cublasSgemmStridedBatched_64(
            handle, CUBLAS_OP_N, CUBLAS_OP_T, rows, columns, 1, alpha, left, rows, rows,
            right, columns, columns, beta, result, rows, rows * columns, count as i64,
        )
        .ok();
        let expected = |at: usize| 2.0 * a[at / (m * n) * m + at % m] * b[at / m] - c[at];
        let found = read::<f32>(result as u64, c.len());
        assert_eq!((0..c.len()).find(|at| found[*at] != expected(*at)), None);
    });
}

#[test]
#[ignore = "part of `cargo xtask accept blas`"]
fn sums_of_over_128_mib_are_made_in_slabs_of_columns() {
    check_outer_products([8192, 4096 + 70], 1);
}

#[test]
#[ignore = "part of `cargo xtask accept blas`"]
fn a_batch_of_over_128_mib_is_made_in_parts() {
    check_outer_products([1024, 1024], 32 + 3);
}
