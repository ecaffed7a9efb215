//! Affine grids, and bilinear sampling at a grid's points. A grid holds an x and a y for each pixel
//! of the result, in which -1 and 1 are the centres of the image's outermost pixels.

use super::prelude::*;
use crate::compute::shape;

#[derive(Clone, Copy)]
struct Transformer {
    element: Element,
    /// Of the result. They are 0 until it is set.
    lengths: [i64; 4],
}
object!(Transformer, DnnSpatialTransformer);

impl Transformer {
    /// The grid, the first of each three coefficients, and the rows and columns of the grid.
    fn affine(&self, handle: &Handle, grid: Address, theta: Address) -> Result<[Strided; 4]> {
        let [count, _, height, width] = self.lengths;
        let grid = handle.packed(self.element, grid, &[count, height, width, 2])?;
        let theta = handle
            .packed(self.element, theta, &[count, 2, 3])?
            .restrided(&[count, 1, 1, 2], &[6, 0, 0, 3]);
        Ok([grid, theta, grid.coordinate(1), grid.coordinate(2)])
    }

    /// The distances between the grid's rows, and between its columns.
    fn spacing(&self, grid: Strided) -> [Scalar; 2] {
        [2, 3].map(|axis| Scalar::new(2.0 / (self.lengths[axis] - 1).max(1) as f64, grid.compute()))
    }

    /// The x of each point, to go with a result whose pixels are sampled from `image`.
    fn points(
        &self,
        handle: &Handle,
        grid: Address,
        [image, result]: [Strided; 2],
    ) -> Result<Strided> {
        let [count, channels, height, width] = [0, 1, 2, 3].map(|axis| result.lengths()[axis]);
        valid(result.lengths() == shape(&self.lengths) && image.element() == result.element())?;
        valid(image.first_along(2..4).lengths() == shape(&[count, channels]))?;
        let grid = handle.packed(result.element(), grid, &[count, height, width, 2])?;
        Ok(grid.restrided(&[count, 1, height, width], &[2 * height * width, 0, 2 * width, 2]))
    }
}

/// What the three coefficients multiply.
fn homogeneous([row, column]: [Cell; 2], [down, across]: [Number; 2]) -> [Value; 3] {
    let place = |at: Cell, spacing: Value| at.offset.to(spacing.ty).mul_add(spacing, -1);
    [place(column, across.real), place(row, down.real), constant(1.0, down.real)]
}

/// The length and the stride of an image's width, and of its height.
fn plane(image: Strided) -> [[i64; 2]; 2] {
    [3, 2].map(|axis| [image.lengths()[axis], image.strides()[axis]])
}

/// Runs `body` for each of the four pixels around a point that is inside the image. It gets the
/// pixel, its weight, and the weight's derivatives by the point's x and y.
fn each_corner(
    point: Cell,
    image: Cell,
    plane: [[Value; 2]; 2],
    ty: Type,
    body: impl Fn(Cell, Value, [Value; 2]),
) {
    let [columns, rows] = [0, 1].map(|axis| {
        let [length, stride] = plane[axis];
        let (last, coordinate) = ((length - 1).to(ty), point.after(axis as i64).read(ty));
        let (rate, place) = (last * 0.5, (coordinate + 1) * (last * 0.5));
        let below = rounded(place, 'm');
        [(below, below + 1 - place, -rate), (below + 1, place - below, rate)].map(
            |(at, weight, slope)| {
                (at.is_above(-1) & !at.is_above(last), at.to(Type::I64) * stride, weight, slope)
            },
        )
    });
    for (is_in_rows, down, y_weight, y_slope) in rows {
        for (is_in_columns, across, x_weight, x_slope) in columns {
            when(is_in_rows & is_in_columns, || {
                body(
                    image.after(down + across),
                    x_weight * y_weight,
                    [x_slope * y_weight, y_slope * x_weight],
                )
            });
        }
    }
}

#[entry(cudnnCreateSpatialTransformerDescriptor)]
fn create(out: OutPointer) -> Result {
    Transformer { element: Element::F32, lengths: [0; 4] }.register(out)
}

#[entry(cudnnDestroySpatialTransformerDescriptor)]
fn destroy(descriptor: Address) -> Result {
    Transformer::destroy(descriptor)
}

#[entry(cudnnSetSpatialTransformerNdDescriptor)]
unsafe fn set(
    Live(it): Live<Transformer>,
    sampler: cudnnSamplerType_t,
    data_type: cudnnDataType_t,
    rank: i32,
    lengths: *const i32,
) -> Result {
    valid(sampler.is_declared() && rank > 0)?;
    supported(rank == 4, "a spatial transformer of other than two dimensions")?;
    // SAFETY: the caller gives the array with its length.
    let (element, lengths) = (element(data_type)?, unsafe { integers(lengths, 4) }?);
    valid(is_float(element) && lengths.iter().all(|length| *length > 0))?;
    *it.lock() = Transformer { element, lengths: std::array::from_fn(|axis| lengths[axis]) };
    Ok(())
}

#[entry(cudnnSpatialTfGridGeneratorForward)]
fn generate(handle: Handle, it: Transformer, theta: Address, grid: Address) -> Result {
    let tensors = it.affine(&handle, grid, theta)?;
    handle.submit(move |queue| {
        map(
            queue,
            "affine_grid",
            (tensors, []),
            it.spacing(tensors[0]),
            |([grid, theta, at @ ..], []), spacing| {
                let terms = homogeneous(at, spacing).into_iter().zip(0..);
                let zero = constant(0.0, spacing[0].real);
                grid.write(terms.fold(zero, |sum, (term, at)| {
                    theta.after(at).read(term.ty).mul_add(term, sum)
                }));
            },
        )
    })
}

#[entry(cudnnSpatialTfGridGeneratorBackward)]
fn generate_backward(handle: Handle, it: Transformer, dgrid: Address, dtheta: Address) -> Result {
    let tensors = it.affine(&handle, dgrid, dtheta)?;
    handle.submit(move |queue| {
        let fold = Fold::<4, 0, 3, [Number; 2]> {
            empty: |spacing| [constant(0.0, spacing[0].real); 3],
            term: |([dgrid, _, at @ ..], []), spacing| {
                let dgrid = dgrid.read(spacing[0].real.ty);
                homogeneous(at, spacing).map(|it| it * dgrid)
            },
            combine: sums,
            finish: |sums, ([_, dtheta, ..], []), _| {
                sums.into_iter().zip(0..).for_each(|(sum, at)| dtheta.after(at).write(sum))
            },
        };
        fold.run(
            queue,
            "affine_grid_backward",
            tensors[1].lengths(),
            (tensors, []),
            it.spacing(tensors[0]),
        )
    })
}

#[entry(cudnnSpatialTfSamplerForward)]
fn sample(
    handle: Handle,
    it: Transformer,
    alpha: HostValue,
    x: Tensor,
    x_data: Address,
    grid: Address,
    beta: HostValue,
    y: Tensor,
    y_data: Address,
) -> Result {
    let (x, y) = (handle.strided(x, x_data)?, handle.strided(y, y_data)?);
    let (points, blend) = (it.points(&handle, grid, [x, y])?, blend([alpha, beta], y)?);
    handle.submit(move |queue| {
        map(
            queue,
            "sample",
            ([y, points, x.first_along(2..4)], []),
            (plane(x), blend),
            |([y, point, x], []), (plane, blend)| {
                let sum = Value::new(0, blend.ty);
                each_corner(point, x, plane, blend.ty, |x, weight, _| {
                    sum.set(x.read(blend.ty).mul_add(weight, sum))
                });
                blend.store(y, sum);
            },
        )
    })
}

#[entry(cudnnSpatialTfSamplerBackward)]
fn sample_backward(
    handle: Handle,
    it: Transformer,
    alpha: HostValue,
    x: Tensor,
    x_data: Address,
    beta: HostValue,
    dx: Tensor,
    dx_data: Address,
    grid_alpha: HostValue,
    dy: Tensor,
    dy_data: Address,
    grid: Address,
    grid_beta: HostValue,
    dgrid: Address,
) -> Result {
    let ([x, dx], dy) = (handle.alike([(x, x_data), (dx, dx_data)])?, handle.strided(dy, dy_data)?);
    let (points, dpoints) =
        (it.points(&handle, grid, [x, dy])?, it.points(&handle, dgrid, [x, dy])?);
    let (grid_blend, blend) = (blend([grid_alpha, grid_beta], x)?, blend([alpha, beta], x)?);
    handle.submit(move |queue| {
        let fold = Fold::<4, 0, 2, ([[Value; 2]; 2], Blender)> {
            empty: |(_, blend)| [Value::new(0, blend.ty); 2],
            term: |([dy, point, x, _], []), (plane, blend)| {
                let (dy, rates) = (dy.read(blend.ty), [(); 2].map(|()| Value::new(0, blend.ty)));
                each_corner(point, x, plane, blend.ty, |x, _, slopes| {
                    let x = x.read(blend.ty);
                    rates
                        .into_iter()
                        .zip(slopes)
                        .for_each(|(rate, slope)| rate.set(x.mul_add(slope, rate)));
                });
                rates.map(|rate| rate * dy)
            },
            combine: sums,
            finish: |sums, ([.., dpoint], []), (_, blend)| {
                sums.into_iter().zip(0..).for_each(|(sum, at)| blend.store(dpoint.after(at), sum))
            },
        };
        let tensors = ([dy, points, x.first_along(2..4), dpoints], []);
        fold.run(
            queue,
            "sample_backward_grid",
            dpoints.lengths(),
            tensors,
            (plane(x), grid_blend),
        )?;

        // Any number of points may fall on one pixel.
        let totals = dx.temporary_like(queue, blend.compute, dx.lengths())?;
        fill(queue, totals, 0.0)?;
        let tensors = ([dy, points, totals.first_along(2..4)], []);
        map(
            queue,
            "sample_backward",
            tensors,
            (plane(totals), blend),
            |([dy, point, totals], []), (plane, blend)| {
                let dy = dy.read(blend.ty);
                each_corner(point, totals, plane, blend.ty, |total, weight, _| {
                    total.add_atomically(dy * weight)
                });
            },
        )?;
        copy(queue, totals, dx, blend)
    })
}
