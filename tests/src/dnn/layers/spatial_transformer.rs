use super::case::*;

const IMAGE: [usize; 4] = [2, 3, 4, 5];
const RESULT: [usize; 4] = [2, 3, 3, 6];
const GRID: [usize; 4] = [2, 3, 6, 2];

fn affine(theta: &Values) -> Values {
    Values::new(&GRID, |at| {
        let [y, x] = [1, 2].map(|axis| 2.0 * at[axis] as f64 / (GRID[axis] - 1) as f64 - 1.0);
        [x, y, 1.0]
            .iter()
            .enumerate()
            .map(|(term, value)| theta[&[at[0], at[3], term]] * value)
            .sum()
    })
}

/// Each pixel has a tent around it.
fn sampled(image: &Values, grid: &Values) -> Values {
    let pixels = indices(&IMAGE[2..]);
    Values::new(&RESULT, |at| {
        let [x, y] = [0, 1].map(|axis| {
            (grid[&[at[0], at[2], at[3], axis]] + 1.0) * (IMAGE[3 - axis] - 1) as f64 / 2.0
        });
        let tent = |place: f64, pixel: usize| (1.0 - (place - pixel as f64).abs()).max(0.0);
        pixels
            .iter()
            .map(|it| image[&[at[0], at[1], it[0], it[1]]] * tent(y, it[0]) * tent(x, it[1]))
            .sum()
    })
}

unsafe fn check(case: Case) {
    println!("{case:?}");
    let (h, packed, [alpha, beta]) =
        (case.h, Case { order: ChannelsFirst, ..case }, case.scalars());
    let plain = Case { factors: [1.0, 0.0], ..packed };
    let ((coefficients, theta), (weights, dgrid)) = (plain.random(&[2, 2, 3]), plain.random(&GRID));
    let (grid, dtheta) = (plain.result(&GRID), plain.result(&[2, 2, 3]));
    unsafe {
        let it = made(|out| cudnnCreateSpatialTransformerDescriptor(out));
        if !ran(cudnnSetSpatialTransformerNdDescriptor(
            it,
            CUDNN_SAMPLER_BILINEAR,
            case.kind,
            4,
            ints(&RESULT).as_ptr(),
        )) || !ran(cudnnSpatialTfGridGeneratorForward(h, it, theta.data, grid.data))
        {
            return;
        }
        done(cudnnSpatialTfGridGeneratorBackward(h, it, dgrid.data, dtheta.data));
        grid.expect(&affine(&coefficients));
        dtheta.expect_gradient(&gradient(&coefficients, |theta| dot(&affine(theta), &weights)));

        // Some are outside, and none is on a pixel.
        let points = map(&Values::random(&GRID), |it| it * 0.75 + 0.03125);
        let (grid, (image, x), (weights, dy)) =
            (packed.store(&points), case.random(&IMAGE), case.random(&RESULT));
        let (y, dx, dgrid) = (case.result(&RESULT), case.result(&IMAGE), packed.result(&GRID));
        if !ran(cudnnSpatialTfSamplerForward(
            h,
            it,
            alpha,
            x.descriptor,
            x.data,
            grid.data,
            beta,
            y.descriptor,
            y.data,
        )) {
            return;
        }
        done(cudnnSpatialTfSamplerBackward(
            h,
            it,
            alpha,
            x.descriptor,
            x.data,
            beta,
            dx.descriptor,
            dx.data,
            alpha,
            dy.descriptor,
            dy.data,
            grid.data,
            beta,
            dgrid.data,
        ));
        y.expect(&sampled(&image, &points));
        dx.expect_gradient(&gradient(&image, |image| dot(&sampled(image, &points), &weights)));
        dgrid.expect_gradient(&gradient(&points, |points| dot(&sampled(&image, points), &weights)));
        done(cudnnDestroySpatialTransformerDescriptor(it));
    }
}

#[test]
fn makes_grids_and_samples_at_them() {
    with_layers(|h| unsafe { check(Case::new(h, FLOAT, ChannelsFirst).blending()) });
}

#[test]
#[ignore = "run by `cargo xtask accept dnn`"]
fn in_every_type_and_layout() {
    with_layers(|h| Case::all(h).for_each(|case| unsafe { check(case) }));
}
