//! Sobol sequences.
//!
//! rocRAND's own are not used: their normal distribution is off in the fourth digit, they ignore
//! the scramble constants, and they keep only 32 bits of an offset.

mod shape;

use hip_sys::hipStream_t;
use zluda_bridge::{Context, DeviceMemory, Kernel};

use crate::distribution::Distribution;
use crate::engine::{Request, Settings, upload};
use crate::error::Result;
use crate::kind::Variant;
use crate::tables;
use shape::Shape;

const PTX: &str = concat!(include_str!("kernel.ptx"), "\0");
const KERNEL: Kernel = Kernel {
    // SAFETY: the text has one NUL, at its end.
    ptx: unsafe { std::ffi::CStr::from_bytes_with_nul_unchecked(PTX.as_bytes()) },
    name: c"sobol",
};
const BLOCK: u32 = 256;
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
    /// The distribution that `table` is for: a Poisson distribution's lambda, or the normal one.
    table_key: Option<Option<f64>>,
    table: Mirrored<f64>,
}

/// Values on the host, and their copy on the GPU.
struct Mirrored<T> {
    values: Vec<T>,
    copy: Option<DeviceMemory>,
}

impl<T> Mirrored<T> {
    fn new(values: Vec<T>) -> Self {
        Self { values, copy: None }
    }

    /// # Safety
    /// The stream must be alive.
    unsafe fn address(&mut self, context: &Context, stream: hipStream_t) -> Result<u64> {
        if self.copy.is_none() && !self.values.is_empty() {
            let copy = DeviceMemory::new(context, size_of_val(&*self.values))?;
            // SAFETY: it has room, and the caller vouches for the stream.
            unsafe { upload(copy.address(), &*self.values, stream) }?;
            self.copy = Some(copy);
        }
        Ok(self.copy.as_ref().map_or(0, DeviceMemory::address))
    }
}

impl Sobol {
    pub fn new(variant: Variant, context: Option<Context>) -> Self {
        let (rows, table) = (Mirrored::new(Vec::new()), Mirrored::new(Vec::new()));
        Self { variant, context, rows, table_key: None, table }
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
        let key =
            if let Distribution::Poisson(lambda) = distribution { Some(lambda) } else { None };
        if shape.has_table() && self.table_key != Some(key) {
            (self.table, self.table_key) = (Mirrored::new(shape::table(key)), Some(key));
        }
        let (points, width) = (request.count / dimensions, distribution.width());
        let index_mask = if self.variant.wide { u64::MAX } else { u32::MAX.into() };

        let Some(context) = &self.context else {
            let mut to = request.address as *mut u8;
            for row in &self.rows.values[..dimensions] {
                for index in
                    (0..points as u64).map(|n| settings.offset.wrapping_add(n) & index_mask)
                {
                    let value = shape.apply(row.point(index), &self.table.values).to_le_bytes();
                    // SAFETY: the caller vouches for `count` values.
                    unsafe {
                        to.copy_from_nonoverlapping(value.as_ptr(), width);
                        to = to.add(width);
                    }
                }
            }
            return Ok(());
        };
        let grid =
            [points.div_ceil(BLOCK as usize).min(MOST_BLOCKS) as u32, settings.dimensions, 1];
        let Shape { rule, width: _, dropped_bits, scale, shift } = shape;
        // SAFETY: the caller vouches for the stream and the memory, and these are the parameters.
        unsafe {
            let parameters = [
                request.address,
                width as u64,
                points as u64,
                settings.offset,
                index_mask,
                self.rows.address(context, stream)?,
                rule as u64,
                dropped_bits.into(),
                scale.to_bits(),
                shift.to_bits(),
                self.table.address(context, stream)?,
                self.table.values.len() as u64,
            ];
            Ok(context.launch(stream, KERNEL, (grid, [BLOCK, 1, 1]), &parameters)?)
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
