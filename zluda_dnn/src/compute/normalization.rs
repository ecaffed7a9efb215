//! Batch, instance, layer, group and RMS normalisation. They differ only in the shapes of their
//! statistics and their scales, which repeat along the axes on which they have a length of 1.

use zluda_math::kernel::{Number, Type, Value};
use zluda_math::{Queue, Result, Scalar};

use super::functions::inverse_sqrt;
use super::{Activation, Blend, Blender, Cell, Fold, Shape, Strided, map, sums};

#[derive(Clone, Copy)]
pub struct Statistics {
    /// RMS normalisation has none.
    pub mean: Option<Strided>,
    /// `1 / sqrt(variance + epsilon)`.
    pub inverse_deviation: Strided,
}

/// Moving averages of the mean and of the unbiased variance.
#[derive(Clone, Copy)]
pub struct Running {
    /// The weight of the new values.
    pub factor: Scalar,
    pub previous: [Strided; 2],
    pub next: [Strided; 2],
}

impl Statistics {
    pub fn temporary(queue: &Queue, x: Strided, lengths: Shape) -> Result<Self> {
        let room = || x.temporary_like(queue, x.compute(), lengths);
        Ok(Self { mean: Some(room()?), inverse_deviation: room()? })
    }

    /// Sets them from `x`. The state is a count, a mean and a sum of squared deviations, which
    /// loses nothing where the mean is large.
    pub fn measure(
        &self,
        queue: &Queue,
        x: Strided,
        epsilon: Scalar,
        running: Option<Running>,
    ) -> Result {
        let [old_mean, old_variance] = [0, 1].map(|at| running.map(|it| it.previous[at]));
        let [new_mean, new_variance] = [0, 1].map(|at| running.map(|it| it.next[at]));
        let tensors = (
            [x, self.inverse_deviation],
            [self.mean, old_mean, old_variance, new_mean, new_variance],
        );
        let fold = Fold::<2, 5, 3, (Blender, Number, Option<Number>)> {
            empty: |(blend, ..)| [Value::new(0, blend.ty); 3],
            term: |([x, _], _), (blend, ..)| {
                [Value::new(1, blend.ty), x.read(blend.ty), Value::new(0, blend.ty)]
            },
            combine: |[count, mean, squares], [more, other_mean, other_squares], _| {
                let (total, gap) = (count + more, other_mean - mean);
                let shift = gap * (more / total.max(1));
                [total, mean + shift, (shift * count).mul_add(gap, squares + other_squares)]
            },
            finish: |[count, mean, squares],
                     ([_, inverse_deviation], [saved_mean, running @ ..]),
                     (blend, epsilon, factor)| {
                let spread = if saved_mean.is_some() {
                    squares / count
                } else {
                    mean.mul_add(mean, squares / count)
                };
                inverse_deviation.write(inverse_sqrt(spread + epsilon.real.to(blend.ty)));
                saved_mean.inspect(|it| it.write(mean));
                for (at, new) in [mean, squares / (count - 1).max(1)].into_iter().enumerate() {
                    if let (Some(factor), Some(previous), Some(next)) =
                        (factor, running[at], running[2 + at])
                    {
                        let factor = factor.real.to(blend.ty);
                        // A first call has a factor of 1, and perhaps rubbish in the averages.
                        let kept =
                            (!factor.equals(1)).select(previous.read(blend.ty) * (-factor + 1), 0);
                        next.write(new.mul_add(factor, kept));
                    }
                }
            },
        };
        let parameters = (Blend::replacing(x.compute()), epsilon, running.map(|it| it.factor));
        fold.run(queue, "statistics", self.inverse_deviation.lengths(), tensors, parameters)
    }
}

fn standardized([x, inverse_deviation]: [Value; 2], mean: Option<Cell>) -> Value {
    mean.map_or(x, |mean| x - mean.read(x.ty)) * inverse_deviation
}

fn times(value: Value, factor: Option<Cell>) -> Value {
    factor.map_or(value, |factor| value * factor.read(value.ty))
}

/// `y = activation(scale (x - mean) / deviation + bias + addend)`.
#[derive(Clone, Copy)]
pub struct Forward {
    pub x: Strided,
    pub statistics: Statistics,
    /// If given, the statistics hold variances in place of inverse deviations.
    pub epsilon: Option<Scalar>,
    pub scale: Option<Strided>,
    pub bias: Option<Strided>,
    pub addend: Option<Strided>,
    pub activation: Option<Activation>,
    /// Gets the activation's slopes, for [`Backward`].
    pub slopes: Option<Strided>,
    pub blend: Blend,
    pub y: Strided,
}

impl Forward {
    /// Without any of the options.
    pub fn new(x: Strided, statistics: Statistics, y: Strided) -> Self {
        let ([scale, bias, addend, slopes], blend) = ([None; 4], Blend::replacing(x.compute()));
        Self {
            x,
            statistics,
            epsilon: None,
            scale,
            bias,
            addend,
            activation: None,
            slopes,
            blend,
            y,
        }
    }

    pub fn run(&self, queue: &Queue) -> Result {
        let Statistics { mean, inverse_deviation } = self.statistics;
        let tensors = (
            [self.y, self.x, inverse_deviation],
            [mean, self.scale, self.bias, self.addend, self.slopes],
        );
        let parameters = (self.epsilon, self.activation, self.blend);
        map(queue, "normalize", tensors, parameters, |cells, (epsilon, activator, blend)| {
            let (([y, x, spread], [mean, scale, bias, addend, slope]), ty) = (cells, blend.ty);
            let spread = spread.read(ty);
            let inverse_deviation =
                epsilon.map_or(spread, |it| inverse_sqrt(spread + it.real.to(ty)));
            let scaled = times(standardized([x.read(ty), inverse_deviation], mean), scale);
            let sum =
                [bias, addend].into_iter().flatten().fold(scaled, |sum, it| sum + it.read(ty));
            let result = activator.map_or(sum, |it| it.value(sum));
            if let Some((activator, slope)) = activator.zip(slope) {
                slope.write(activator.slope(sum, result));
            }
            blend.store(y, result);
        })
    }
}

#[derive(Clone, Copy)]
pub struct Backward {
    pub x: Strided,
    pub dy: Strided,
    pub statistics: Statistics,
    pub scale: Option<Strided>,
    /// From [`Forward`], if that had an activation.
    pub slopes: Option<Strided>,
    pub dx: Strided,
    pub daddend: Option<Strided>,
    pub data_blend: Blend,
    pub dscale: Option<Strided>,
    pub dbias: Option<Strided>,
    pub parameter_blend: Blend,
}

/// The gradient before the activation.
fn incoming(dy: Cell, slope: Option<Cell>, ty: Type) -> Value {
    let dy = dy.read(ty);
    slope.map(|it| it.read(ty)).map_or(dy, |slope| slope.equals(0).select(slope, dy * slope))
}

impl Backward {
    /// Without any of the options.
    pub fn new(x: Strided, dy: Strided, statistics: Statistics, dx: Strided) -> Self {
        let [scale, slopes, daddend, dscale, dbias] = [None; 5];
        let [data_blend, parameter_blend] = [Blend::replacing(x.compute()); 2];
        Self {
            x,
            dy,
            statistics,
            scale,
            slopes,
            dx,
            daddend,
            data_blend,
            dscale,
            dbias,
            parameter_blend,
        }
    }

    pub fn run(&self, queue: &Queue) -> Result {
        let (Self { x, dy, scale, slopes, .. }, Statistics { mean, inverse_deviation }) =
            (*self, self.statistics);
        let groups = inverse_deviation.lengths();
        let room = || x.temporary_like(queue, self.data_blend.compute, groups);
        let totals = [room()?, room()?];
        // In batch normalisation a group has one scale, and one pass gives all the sums.
        let gradients = [self.dbias, self.dscale];
        let is_batch =
            [scale, self.dbias, self.dscale].iter().flatten().all(|it| it.lengths() == groups);
        if is_batch {
            self.sum(queue, groups, None, totals.map(Some), gradients)?;
        } else {
            self.sum(queue, groups, scale, totals.map(Some), [None; 2])?;
            if let Some(gradient) = self.dscale.or(self.dbias) {
                self.sum(queue, gradient.lengths(), None, [None; 2], gradients)?;
            }
        }

        let [outer_scale, inner_scale] = if is_batch { [scale, None] } else { [None, scale] };
        let tensors = (
            [self.dx, x, dy, inverse_deviation, totals[0], totals[1]],
            [mean, outer_scale, inner_scale, slopes, self.daddend],
        );
        let share = self.data_blend.scalar(inverse_deviation.count() as f64 / x.count() as f64);
        map(
            queue,
            "normalize_backward",
            tensors,
            (share, self.data_blend),
            |cells, (share, blend)| {
                let (
                    [dx, x, dy, spread, total, weighted],
                    [mean, outer_scale, inner_scale, slope, daddend],
                ) = cells;
                let [x, spread, total, weighted] =
                    [x, spread, total, weighted].map(|it| it.read(blend.ty));
                let (dy, along_x) =
                    (incoming(dy, slope, blend.ty), standardized([x, spread], mean) * weighted);
                let explained = if mean.is_some() { along_x + total } else { along_x };
                blend.store(
                    dx,
                    times((times(dy, inner_scale) - explained * share.real) * spread, outer_scale),
                );
                daddend.inspect(|it| blend.store(*it, dy));
            },
        )
    }

    /// Sums `dy scale`, and that times the standardised `x`, into `totals`. Blends both into `gradients`.
    fn sum(
        &self,
        queue: &Queue,
        kept: Shape,
        scale: Option<Strided>,
        totals: [Option<Strided>; 2],
        gradients: [Option<Strided>; 2],
    ) -> Result {
        let Statistics { mean, inverse_deviation } = self.statistics;
        let optional = [mean, scale, self.slopes, totals[0], totals[1], gradients[0], gradients[1]];
        let fold = Fold::<3, 7, 2, Blender> {
            empty: |blend| [Value::new(0, blend.ty); 2],
            term: |([x, dy, spread], [mean, scale, slope, ..]), blend| {
                let dy = times(incoming(dy, slope, blend.ty), scale);
                [dy, dy * standardized([x, spread].map(|it| it.read(blend.ty)), mean)]
            },
            combine: sums,
            finish: |sums, (_, [_, _, _, results @ ..]), blend| {
                for (at, sum) in sums.into_iter().enumerate() {
                    results[at].inspect(|total| total.write(sum));
                    results[2 + at].inspect(|gradient| blend.store(*gradient, sum));
                }
            },
        };
        let tensors = ([self.x, self.dy, inverse_deviation], optional);
        fold.run(queue, "normalize_sums", kept, tensors, self.parameter_blend)
    }
}
