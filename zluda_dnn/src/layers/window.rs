//! Windows that slide along up to three axes, for pooling and local normalisation.

use std::array::from_fn;
use std::ops::Range;

use zluda_math::kernel::{Packed, Parameter};

use super::prelude::*;

pub const MOST_WINDOW_AXES: usize = 3;

/// Along one axis, result `n` has the `size` inputs from `n step - padding` on.
#[derive(Clone, Copy)]
pub struct Slide {
    pub size: i64,
    pub padding: i64,
    pub step: i64,
}

#[derive(Clone)]
pub struct Windows {
    pub axes: Range<usize>,
    pub slides: Vec<Slide>,
}

impl Windows {
    /// Refuses what coordinates of 32 bits cannot reach.
    pub fn new(first_axis: usize, slides: Vec<Slide>, [x, y]: [Strided; 2]) -> Result<Self> {
        let axes = first_axis..first_axis + slides.len();
        let fits = |(axis, it): (usize, &Slide)| {
            x.lengths()[axis] + y.lengths()[axis] * it.step + it.size + it.padding
                <= i32::MAX.into()
        };
        supported(
            slides.len() <= MOST_WINDOW_AXES && axes.clone().zip(&slides).all(fits),
            "a window of this size",
        )?;
        Ok(Self { axes, slides })
    }

    /// Of the tensor that a kernel maps over.
    pub fn coordinates(&self, tensor: Strided) -> [Option<Strided>; MOST_WINDOW_AXES] {
        from_fn(|at| self.axes.clone().nth(at).map(|axis| tensor.coordinate(axis)))
    }

    /// What a [`Neighbours`] of this tensor counts from.
    pub fn origin(&self, tensor: Strided) -> Strided {
        tensor.first_along(self.axes.clone())
    }

    /// The inputs of each result, in tensors of the same lengths.
    pub fn inputs<const N: usize>(&self, tensors: [Strided; N]) -> Neighbourhood<N> {
        let axis = |(axis, it): (usize, &Slide)| {
            (
                [it.size, it.padding, it.step, tensors[0].lengths()[axis]],
                tensors.map(|it| it.strides()[axis]),
            )
        };
        Neighbourhood {
            axes: self.axes.clone().zip(&self.slides).map(axis).collect(),
            is_reversed: false,
        }
    }

    /// The results that each input is part of.
    pub fn results<const N: usize>(&self, tensors: [Strided; N]) -> Neighbourhood<N> {
        Neighbourhood { is_reversed: true, ..self.inputs(tensors) }
    }
}

pub struct Neighbourhood<const N: usize> {
    /// The slide and the neighbours' length, and their strides.
    axes: Vec<([i64; 4], [i64; N])>,
    is_reversed: bool,
}

pub struct Neighbours<const N: usize> {
    axes: Vec<([Value; 4], [Value; N])>,
    is_reversed: bool,
}

impl<const N: usize> Parameter for Neighbourhood<N> {
    type InKernel = Neighbours<N>;

    fn pack(&self, packed: &mut Packed) {
        Fixed(self.is_reversed).pack(packed);
        self.axes.pack(packed);
    }

    fn declare(&self) -> Neighbours<N> {
        Neighbours { axes: self.axes.declare(), is_reversed: self.is_reversed }
    }
}

impl<const N: usize> Neighbours<N> {
    /// Runs `body` in order for each neighbour of the element at these coordinates.
    pub fn each(
        &self,
        coordinates: [Option<Cell>; MOST_WINDOW_AXES],
        origins: [Cell; N],
        body: impl Fn([Cell; N]),
    ) {
        let range = |((sizes, _), at): (&([Value; 4], _), Cell)| {
            let ([size, padding, step, length], at) =
                (sizes.map(|it| it.to(Type::I32)), at.offset.to(Type::I32));
            let [start, end] = match self.is_reversed {
                false => [at * step - padding, at * step - padding + size],
                true => [(at + padding - size + step) / step, (at + padding) / step + 1],
            };
            [start.max(0), end.min(length)]
        };
        let ranges =
            Vec::from_iter(self.axes.iter().zip(coordinates.into_iter().flatten()).map(range));
        self.each_from(0, &ranges, origins, &body);
    }

    fn each_from(
        &self,
        axis: usize,
        ranges: &[[Value; 2]],
        cells: [Cell; N],
        body: &dyn Fn([Cell; N]),
    ) {
        let Some(&[start, end]) = ranges.get(axis) else { return body(cells) };
        each(start, end, 1, |at| {
            let moved =
                from_fn(|tensor| cells[tensor].after(at.to(Type::I64) * self.axes[axis].1[tensor]));
            self.each_from(axis + 1, ranges, moved, body);
        });
    }
}
