//! Eigenvalues of general matrices.

use super::prelude::*;

/// The values, and the vectors as complex ones. A real matrix can have `split` values.
fn solve(
    case: Case,
    matrix: &Matrix,
    job: cusolverEigMode_t,
    split: bool,
) -> (Vec<Number>, Matrix) {
    let (kind, n, info) = (case.kind, matrix.rows, Info::new(1));
    let complex = if case.real() == CUDA_R_32F { CUDA_C_32F } else { CUDA_C_64F };
    let w = if split { case.reals(2 * n) } else { Buffer::new(complex, &vec![NAN; n]) };
    let (a, v) = (case.store(matrix), case.room([n, n], 1));
    unsafe {
        wide!(case, cusolverDnXgeev with (
            null_mut(), VALUES, job, n as i64, kind, a.p(), a.wide_ld(), w.kind, w.pointer(), kind,
            null_mut(), 1, kind, v.p(), v.wide_ld(), kind, work(), BYTES, host_work(), BYTES, info.0
        ));
    }
    info.expect(&[0]);
    let (w, v) = (w.read(), v.read());
    let w = Vec::from_iter((0..n).map(|j| if split { w[j] + Number::I * w[n + j] } else { w[j] }));
    let vectors = v.map(|[i, j], it| match w[j].im {
        _ if is_complex(kind) => it,
        0.0 => it,
        0.0.. => it + Number::I * v[[i, j + 1]],
        _ => v[[i, j - 1]] - Number::I * it,
    });
    (w, vectors)
}

/// Gives the values, once `A V = V diag(values)` holds and the vectors are normalised.
fn check(case: Case, matrix: &Matrix) -> Vec<Number> {
    let (values, v) = solve(case, matrix, VECTORS, false);
    let (n, size) = (values.len(), matrix.values.iter().map(|it| it.norm()).fold(1e-30, f64::max));
    let relative = |it: Matrix| it.map(|_, value| value / size);
    case.same(&relative(matrix.times(&v)), &relative(v.times(&diagonal([n, n], &values))));
    for vector in v.operated(1).values.chunks(n) {
        case.orthonormal(&column(vector));
        let largest = |all: bool| {
            let chosen = vector.iter().filter(|it| all || it.im.abs() < 1e-6);
            ONE * chosen.map(|it| it.norm()).fold(0.0, f64::max)
        };
        case.same_values(&[largest(false)], &[largest(true)]);
    }
    values
}

/// In any order.
#[track_caller]
fn same_set(case: Case, seen: &[Number], expected: &[Number]) {
    let mut rest = seen.to_vec();
    let nearest = expected.iter().map(|value| {
        rest.sort_by(|a, b| (b - value).norm().total_cmp(&(a - value).norm()));
        rest.pop().unwrap()
    });
    case.same_values(&Vec::from_iter(nearest), expected);
}

pub unsafe fn random(case: Case) {
    let matrix = case.random([case.n; 2]);
    let values = check(case, &matrix);
    case.same_values(&[values.iter().sum()], &[(0..case.n).map(|i| matrix[[i, i]]).sum()]);
    same_set(case, &solve(case, &matrix, VALUES, !is_complex(case.kind)).0, &values);
}

pub fn hard_matrices(case: Case) {
    let (n, square) = (case.n, |value: &dyn Fn([usize; 2]) -> f64| {
        Matrix::new([case.n; 2], |at| ONE * value(at))
    });
    // The usual shifts make no progress on a cycle.
    let cycle = square(&|[i, j]| f64::from(i == (j + 1) % n));
    let roots = (0..n).map(|k| Number::cis(std::f64::consts::TAU * k as f64 / n as f64));
    same_set(case, &check(case, &cycle), &Vec::from_iter(roots));

    // These have too few eigenvectors, or many for one value.
    let jordan = square(&|[i, j]| f64::from(i == j || i + 1 == j));
    same_set(case, &check(case, &jordan), &vec![ONE; n]);
    check(
        case,
        &square(&|[i, j]| f64::from(j == i + 2) + f64::from(i ^ 1 == j) * [1.0, -1.0][i % 2]),
    );
    check(case, &square(&|_| 1.0));
    same_set(case, &check(case, &square(&|_| 0.0)), &vec![ZERO; n]);

    // Only balancing keeps the values of a matrix whose rows differ so much in size.
    let matrix = case.hermitian();
    let values = check(case, &matrix);
    let graded = matrix.map(|[i, j], it| it * 256_f64.powi(i as i32 - j as i32));
    same_set(case, &check(case, &graded), &values);

    let exponent = if case.real() == CUDA_R_32F { 100 } else { 900 };
    for factor in [exponent, -exponent].map(|it| 2_f64.powi(it)) {
        let scaled = solve(case, &matrix.map(|_, it| it * factor), VALUES, false).0;
        same_set(case, &Vec::from_iter(scaled.iter().map(|it| it / factor)), &values);
    }
}
