//! Sobol sequences.
//!
//! rocRAND's own are not used: their normal distribution is off in the fourth digit, they ignore
//! the scramble constants, and they keep only 32 bits of an offset.

use hip_sys::hipStream_t;
use zluda_bridge::Context;

use super::shape::Shape;
use super::{BLOCK, Mirrored, Table, kernel, store};
use crate::engine::{Request, Settings};
use crate::error::Result;
use crate::kind::Variant;
use crate::tables;

/// Along the points. Each thread makes as many as it takes.
const MOST_BLOCKS: usize = 4096;

/// One dimension. A 32-bit variant uses the upper half of each word.
#[derive(Clone, Copy)]
#[repr(C)]
struct Row {
    vectors: [u64; 64],
    scramble: u64,
}

impl Row {
    fn point(&self, index: u64) -> u64 {
        let (mut gray, mut point) = (index ^ (index >> 1), self.scramble);
        while gray != 0 {
            point ^= self.vectors[gray.trailing_zeros() as usize];
            gray &= gray - 1;
        }
        point
    }
}

pub struct Sobol {
    variant: Variant,
    context: Option<Context>,
    /// As many as were ever needed.
    rows: Mirrored<Row>,
    table: Table,
}

impl Sobol {
    pub fn new(variant: Variant, context: Option<Context>) -> Self {
        Self { variant, context, rows: Mirrored::new(Vec::new()), table: Table::default() }
    }

    /// Writes the points from the offset on: all of their first dimension, then their second...
    ///
    /// # Safety
    /// As for [`crate::engine::Engine::run`].
    pub unsafe fn run(
        &mut self,
        settings: &Settings,
        stream: hipStream_t,
        request: Request,
    ) -> Result {
        let (dimensions, distribution) = (settings.dimensions as usize, request.distribution);
        if self.rows.values.len() < dimensions {
            self.rows = Mirrored::new(self.make_rows(dimensions)?);
        }
        let shape = Shape::new(distribution, self.variant.wide);
        self.table.prepare(distribution, &shape);
        let points = request.count / dimensions;
        let index_mask = if self.variant.wide { u64::MAX } else { u32::MAX.into() };
        let Some(context) = &self.context else {
            for at in 0..request.count {
                let index = settings.offset.wrapping_add((at % points) as u64) & index_mask;
                let point = self.rows.values[at / points].point(index);
                let bits = shape.apply(point, &self.table.numbers.values);
                // SAFETY: the caller vouches for `count` values.
                unsafe { store(request.address, at, shape.width, bits) };
            }
            return Ok(());
        };
        let grid =
            [points.div_ceil(BLOCK as usize).min(MOST_BLOCKS) as u32, settings.dimensions, 1];
        // SAFETY: the caller vouches for the stream and the memory, and these are the parameters.
        unsafe {
            let rows = self.rows.address(context, stream)?;
            let own = [request.address, points as u64, settings.offset, index_mask, rows];
            let parameters = [&own[..], &self.table.describe(&shape, context, stream)?].concat();
            Ok(context.launch(stream, kernel(c"sobol"), (grid, [BLOCK, 1, 1]), &parameters)?)
        }
    }

    fn make_rows(&self, dimensions: usize) -> Result<Vec<Row>> {
        let Variant { wide, scrambled } = self.variant;
        let widen = |word: &u32| u64::from(*word) << 32;
        let row = |dimension: usize| {
            let (vectors, scramble) = if wide {
                (tables::vectors_64(scrambled)?[dimension], tables::constants_64()?[dimension])
            } else {
                let narrow = &tables::vectors_32(scrambled)?[dimension];
                let vectors = std::array::from_fn(|bit| narrow.get(bit).map_or(0, widen));
                (vectors, widen(&tables::constants_32()?[dimension]))
            };
            Ok(Row { vectors, scramble: if scrambled { scramble } else { 0 } })
        };
        (0..dimensions).map(row).collect()
    }
}
