//! Local response normalisation across channels, and divisive normalisation across space.
//!
//! Both are `y = x / (k + alpha mean((neighbour - centre)²))^beta`. The centre is 0 unless the
//! program gives means.

use std::ops::Range;

use super::prelude::*;
use super::window::{Slide, Windows};

#[derive(Clone, Copy)]
struct LocalResponse {
    size: u32,
    alpha: f64,
    beta: f64,
    k: f64,
}
object!(LocalResponse, DnnLrn);

struct Layer {
    windows: Windows,
    /// The weight of each square, k and beta.
    constants: [Scalar; 3],
    x: Strided,
    means: Option<Strided>,
    blend: Blend,
}

impl Layer {
    fn new(
        it: LocalResponse,
        axes: Range<usize>,
        x: Strided,
        means: Option<Strided>,
        factors: [HostValue; 2],
    ) -> Result<Self> {
        let (size, blend) = (i64::from(it.size), blend(factors, x)?);
        let weight = it.alpha / f64::from(it.size).powi(axes.len() as i32);
        let slides = vec![Slide { size, padding: (size - 1) / 2, step: 1 }; axes.len()];
        let constants = [weight, it.k, it.beta].map(|it| blend.scalar(it));
        Ok(Self { windows: Windows::new(axes.start, slides, [x; 2])?, constants, x, means, blend })
    }

    /// Stores y. Given dy, it stores the part of dx that does not pass through the divisor, and the
    /// gradient of each sum of squares, doubled. The means' gradient follows from that.
    fn divide(
        &self,
        queue: &Queue,
        result: Strided,
        [dy, dsum, dmeans]: [Option<Strided>; 3],
    ) -> Result {
        let (Self { windows, x, means, .. }, [first, second, third]) =
            (self, self.windows.coordinates(self.x));
        let tensors =
            ([result, *x, windows.origin(*x)], [*means, dy, dsum, dmeans, first, second, third]);
        let parameters = (windows.inputs([*x]), self.constants, self.blend);
        map(queue, "local_response", tensors, parameters, |cells, (inputs, constants, blend)| {
            let (([result, x, origin], [mean, dy, dsum, dmean, at @ ..]), ty) = (cells, blend.ty);
            let ([weight, k, beta], [gaps, squares]) =
                (constants.map(|it| it.real), [(); 2].map(|()| Value::new(0, ty)));
            let (x, centre) =
                (x.read(ty), mean.map_or_else(|| Value::new(0, ty), |it| it.read(ty)));
            inputs.each(at, [origin], |[neighbour]| {
                let gap = neighbour.read(ty) - centre;
                gaps.set(gaps + gap);
                squares.set(gap.mul_add(gap, squares));
            });
            let base = squares.mul_add(weight, k);
            let factor = (ln(base) * -beta).exp();
            let Some((dy, dsum)) = dy.zip(dsum) else { return blend.store(result, x * factor) };
            let direct = dy.read(ty) * factor;
            let doubled = direct * x * beta * weight * -2 / base;
            result.write(direct);
            dsum.write(doubled);
            dmean.inspect(|it| blend.store(*it, -(doubled * gaps)));
        })
    }

    fn backward(&self, queue: &Queue, dy: Strided, dx: Strided, dmeans: Option<Strided>) -> Result {
        let Self { windows, x, .. } = self;
        let room = || x.temporary_like(queue, self.blend.compute, x.lengths());
        let (direct, dsum, [first, second, third]) = (room()?, room()?, windows.coordinates(dx));
        self.divide(queue, direct, [Some(dy), Some(dsum), dmeans])?;
        let others = [dsum, self.means.unwrap_or(dsum)];
        let tensors = (
            [dx, *x, direct, windows.origin(others[0]), windows.origin(others[1])],
            [first, second, third],
        );
        let parameters = (windows.results(others), Fixed(self.means.is_some()), self.blend);
        map(
            queue,
            "local_response_backward",
            tensors,
            parameters,
            |cells, (results, has_means, blend)| {
                let (([dx, x, direct, origins @ ..], at), ty) = (cells, blend.ty);
                let (x, sum) = (x.read(ty), direct.read(ty));
                results.each(at, origins, |[dsum, mean]| {
                    sum.set(
                        dsum.read(ty).mul_add(if has_means { x - mean.read(ty) } else { x }, sum),
                    )
                });
                blend.store(dx, sum);
            },
        )
    }
}

const CHANNELS: Range<usize> = 1..2;

fn space(x: Tensor) -> Result<Range<usize>> {
    valid([4, 5].contains(&x.rank())).map(|()| 2..x.rank())
}

#[entry(cudnnCreateLRNDescriptor)]
fn create(out: OutPointer) -> Result {
    LocalResponse { size: 5, alpha: 1e-4, beta: 0.75, k: 2.0 }.register(out)
}

#[entry(cudnnDestroyLRNDescriptor)]
fn destroy(descriptor: Address) -> Result {
    LocalResponse::destroy(descriptor)
}

#[entry(cudnnSetLRNDescriptor)]
fn set(Live(it): Live<LocalResponse>, size: u32, alpha: f64, beta: f64, k: f64) -> Result {
    valid((CUDNN_LRN_MIN_N..=CUDNN_LRN_MAX_N).contains(&size))?;
    valid(beta >= CUDNN_LRN_MIN_BETA && k >= CUDNN_LRN_MIN_K)?;
    *it.lock() = LocalResponse { size, alpha, beta, k };
    Ok(())
}

#[entry(cudnnGetLRNDescriptor)]
fn get(
    it: LocalResponse,
    size: Option<Out<u32>>,
    alpha: Option<Out<f64>>,
    beta: Option<Out<f64>>,
    k: Option<Out<f64>>,
) -> Result {
    give(size, it.size);
    give(alpha, it.alpha);
    give(beta, it.beta);
    give(k, it.k);
    Ok(())
}

#[entry(cudnnLRNCrossChannelForward)]
fn forward(
    handle: Handle,
    it: LocalResponse,
    mode: cudnnLRNMode_t,
    alpha: HostValue,
    x: Tensor,
    x_data: Address,
    beta: HostValue,
    y: Tensor,
    y_data: Address,
) -> Result {
    valid(mode.is_declared())?;
    let [x, y] = handle.alike([(x, x_data), (y, y_data)])?;
    let layer = Layer::new(it, CHANNELS, x, None, [alpha, beta])?;
    handle.submit(move |queue| layer.divide(queue, y, [None; 3]))
}

#[entry(cudnnLRNCrossChannelBackward)]
fn backward(
    handle: Handle,
    it: LocalResponse,
    mode: cudnnLRNMode_t,
    alpha: HostValue,
    y: Tensor,
    y_data: Address,
    dy: Tensor,
    dy_data: Address,
    x: Tensor,
    x_data: Address,
    beta: HostValue,
    dx: Tensor,
    dx_data: Address,
) -> Result {
    valid(mode.is_declared())?;
    let [x, _, dy, dx] = handle.alike([(x, x_data), (y, y_data), (dy, dy_data), (dx, dx_data)])?;
    let layer = Layer::new(it, CHANNELS, x, None, [alpha, beta])?;
    handle.submit(move |queue| layer.backward(queue, dy, dx, None))
}

#[entry(cudnnDivisiveNormalizationForward)]
fn divisive_forward(
    handle: Handle,
    it: LocalResponse,
    mode: cudnnDivNormMode_t,
    alpha: HostValue,
    x: Tensor,
    x_data: Address,
    means: Address,
    _temporary: Address,
    _second_temporary: Address,
    beta: HostValue,
    y: Tensor,
    y_data: Address,
) -> Result {
    valid(mode.is_declared())?;
    let (axes, means, [x, y]) =
        (space(x)?, handle.optional(x, means)?, handle.alike([(x, x_data), (y, y_data)])?);
    let layer = Layer::new(it, axes, x, means, [alpha, beta])?;
    handle.submit(move |queue| layer.divide(queue, y, [None; 3]))
}

#[entry(cudnnDivisiveNormalizationBackward)]
fn divisive_backward(
    handle: Handle,
    it: LocalResponse,
    mode: cudnnDivNormMode_t,
    alpha: HostValue,
    x: Tensor,
    x_data: Address,
    means: Address,
    dy_data: Address,
    _temporary: Address,
    _second_temporary: Address,
    beta: HostValue,
    dx: Tensor,
    dx_data: Address,
    dmeans: Address,
) -> Result {
    valid(mode.is_declared())?;
    let (axes, means, dmeans) =
        (space(x)?, handle.optional(x, means)?, handle.optional(dx, dmeans)?);
    let [x, dy, dx] = handle.alike([(x, x_data), (x, dy_data), (dx, dx_data)])?;
    let layer = Layer::new(it, axes, x, means, [alpha, beta])?;
    handle.submit(move |queue| layer.backward(queue, dy, dx, dmeans))
}
