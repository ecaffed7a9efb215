use super::prelude::*;

seeded! {
    Scenario::default;
    banded_systems: 5, 140;
}

/// Makes the right-hand sides from known solutions.
unsafe fn banded_systems(case: &Case) {
    case.no_more_waits();
    let name = case.cycle(
        1,
        &[
            "gtsv2",
            "gtsv2_nopivot",
            "gtsv2StridedBatch",
            "gtsvInterleavedBatch",
            "gpsvInterleavedBatch",
        ],
    );
    let (kind, rows, count) =
        (case.cycle(5, &FLOATS), pick(&[4, 5, 37, 64, 131, 777]), pick(&[1, 3, 4]));
    let (reach, is_interleaved) =
        (if name.starts_with("gpsv") { 2 } else { 1 }, name.contains("Interleaved"));
    let (shares_matrix, padding) =
        (!name.contains("Batch"), if is_interleaved { 0 } else { pick(&[0, 3]) });
    let diagonal = |offset: usize| {
        let inside = |row: usize| (reach..rows + reach).contains(&(row + offset));
        let value = |[row, _]: [usize; 2]| {
            if inside(row) { small(kind) + if offset == reach { 25.0 } else { 0.0 } } else { ZERO }
        };
        Matrix::new([rows, if shares_matrix { 1 } else { count }], value)
    };
    let (diagonals, x) =
        (Vec::from_iter((0..=2 * reach).map(diagonal)), Matrix::random(kind, [rows, count]));
    let b = x.map(|[row, system], _| {
        let term = |(offset, it): (usize, &Matrix)| {
            it[[row, system % it.columns]]
                * x[[(row + offset).clamp(reach, rows + reach - 1) - reach, system]]
        };
        diagonals.iter().enumerate().map(term).sum()
    });
    let upload = |it: &Matrix| Buffer::new(kind, &it.laid_out(is_interleaved, padding).0);
    let (d, result) = (Vec::from_iter(diagonals.iter().map(|it| upload(it).address)), upload(&b));
    let ([m, n, stride], h, b) =
        ([rows, count, rows + padding].map(|it| it as i32), case.handle, result.address);
    let algorithm = case.cycle(5, &[0, 1, 2]);
    let call = |name: &str, last: *mut c_void| unsafe {
        match (reach, is_interleaved, shares_matrix) {
            (2, ..) => typed!(kind, name, h, 0, m, d[0], d[1], d[2], d[3], d[4], b, n, last),
            (_, true, _) => typed!(kind, name, h, algorithm, m, d[0], d[1], d[2], b, n, last),
            (_, _, true) => typed!(kind, name, h, m, n, d[0], d[1], d[2], b, stride, last),
            _ => typed!(kind, name, h, m, d[0], d[1], d[2], b, n, stride, last),
        }
    };
    done(call(name, workspace(|out| call(&format!("{name}_bufferSizeExt"), out.cast()))));
    result.expect(&x.laid_out(is_interleaved, padding).0, tolerance(kind));
}
