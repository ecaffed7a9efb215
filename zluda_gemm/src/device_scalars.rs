//! Products whose alpha or beta is on the device. ROCm would wait for the stream to read it. So it
//! only makes the sums, a slab at a time, and a kernel of ours applies the scalars.

use zluda_math::Members::Listed;
use zluda_math::kernel::{Grid, Number, RUN, RunView, Runs, Value, each_run, when};
use zluda_math::{Matrix, Result, Scalar};

use crate::gemm::{Gemm, STAGING_BYTES};
use crate::session::Session;

/// A thread takes several, which outweighs finding its place.
const COLUMNS_OF_A_THREAD: i64 = 4;

impl Session {
    pub(crate) unsafe fn multiply_then_scale(&self, gemm: &Gemm) -> Result {
        let Gemm { operations: [_, right], m, n, c, count, .. } = *gemm;
        let element = c.element.accumulator();
        let columns = (STAGING_BYTES / element.bytes() as i64 / m).max(1);
        let width = if c.members == Listed { n } else { n.min(columns) };
        let members = (columns / width).clamp(1, count);
        let sums = self.temporary_matrix(element, [m, width], members)?;
        let [alpha, beta] = [1.0, 0.0].map(|value| Scalar::new(value, element));
        for first in (0..count).step_by(members as usize) {
            let [a, b, c] = [gemm.a, gemm.b, c].map(|matrix| matrix.skip(first));
            for column in (0..n).step_by(width as usize) {
                let [i, j] = right.stored([0, column]);
                let (n, count) = (width.min(n - column), members.min(count - first));
                let slab = Gemm { n, alpha, beta, a, b: b.at(i, j), c: sums, count, ..*gemm };
                // SAFETY: the caller vouches for the matrices, and the sums have room for a slab.
                unsafe {
                    self.multiply(&slab)?;
                    self.apply([sums, c.at(0, column)], [gemm.alpha, gemm.beta], [m, n], count)?;
                }
            }
        }
        Ok(())
    }

    /// As [`zluda_math::Queue::combine`], but with wide accesses where the matrices allow them.
    unsafe fn apply(
        &self,
        matrices: [Matrix; 2],
        scalars: [Scalar; 2],
        shape @ [m, n]: [i64; 2],
        count: i64,
    ) -> Result {
        // SAFETY: the caller vouches for the matrices, and the kernel stays within the shape.
        unsafe {
            if !matrices.iter().all(|matrix| matrix.has_runs(shape, count)) {
                return self.combine(matrices, scalars, shape, count);
            }
            let grid = Grid::covering([m / RUN, (n - 1) / COLUMNS_OF_A_THREAD + 1], count);
            let runs = matrices.map(|matrix| Runs { matrix, length: RUN });
            self.launch("combine_runs", grid, (runs, scalars, shape), combine_runs)
        }
    }
}

fn combine_runs(([sums, c], scalars, shape): ([RunView; 2], [Number; 2], [Value; 2])) {
    each_run(RUN, shape, |at| {
        let results = [(); RUN as usize].map(|()| scalars[0].map(|it| Value::new(0, it.ty)));
        for (matrix, scalar) in [sums, c].into_iter().zip(scalars) {
            when(!scalar.is_zero(), || {
                for (result, term) in results.iter().zip(matrix.get(at)) {
                    result.set(*result + scalar * term.like(scalar));
                }
            });
        }
        c.set(at, &results);
    });
}
