//! Where the elements of a batch of arrays lie in memory, and copies from one layout to another.

use std::ffi::CStr;

use hip_sys::hipStream_t;
use zluda_bridge::{Context, Kernel};

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub length: usize,
    /// In elements.
    pub stride: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The bytes of one element.
    pub element: usize,
    /// Up to three, the innermost first, and then the batch.
    pub axes: Vec<Axis>,
    /// The bytes from the start of the first element to the end of the last.
    pub span: usize,
}

/// Leaves room for the sums and multiples of sizes that a plan takes.
const LARGEST_SPAN: usize = 1 << 56;

impl Layout {
    /// Each length must be at least 1.
    pub fn new(element: usize, axes: Vec<Axis>) -> Result<Self> {
        let last = axes.iter().try_fold(0_usize, |last, axis| {
            last.checked_add((axis.length - 1).checked_mul(axis.stride)?)
        });
        let span = last.and_then(|last| last.checked_add(1)?.checked_mul(element));
        let span = span.filter(|span| *span <= LARGEST_SPAN).ok_or(Error::InvalidSize)?;
        Ok(Self { element, axes, span })
    }

    /// Rows of `row` elements, with nothing between them.
    pub fn packed(element: usize, lengths: &[usize], row: usize) -> Result<Self> {
        let mut axes = vec![Axis { length: lengths[0], stride: 1 }];
        let mut stride = row;
        for &length in &lengths[1..] {
            axes.push(Axis { length, stride });
            stride = stride.checked_mul(length).ok_or(Error::InvalidSize)?;
        }
        Self::new(element, axes)
    }

    /// The axes whose strides matter.
    fn long_axes(&self) -> impl Iterator<Item = Axis> {
        self.axes.iter().copied().filter(|axis| axis.length > 1)
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.long_axes().eq(other.long_axes())
    }

    /// Whether each place within its span holds exactly one of its elements.
    pub fn is_gapless(&self) -> bool {
        let mut axes: Vec<_> = self.long_axes().collect();
        axes.sort_by_key(|axis| axis.stride);
        let next = |covered, axis: &Axis| (axis.stride == covered).then(|| covered * axis.length);
        axes.iter().try_fold(1, next).is_some()
    }

    /// Whether a row consists of pairs of neighbours, but can start in the middle of another's pair.
    pub fn splits_pairs(&self) -> bool {
        let Axis { length, stride } = self.axes[0];
        length.is_multiple_of(2)
            && stride == 1
            && self.long_axes().skip(1).any(|axis| axis.stride % 2 == 1)
    }

    /// Whether every transform of the batch has the same elements, which rocFFT cannot be told.
    pub fn repeats(&self) -> bool {
        self.long_axes().any(|axis| axis.stride == 0)
    }
}

/// Queues a copy between two layouts of the same lengths.
///
/// # Safety
/// `stream` must be that of submitted work, and each address must start such an array.
pub unsafe fn copy(
    context: &Context,
    stream: hipStream_t,
    (source, from): (u64, &Layout),
    (destination, to): (u64, &Layout),
) -> Result {
    const BLOCK: usize = 256;
    const MOST_BLOCKS: usize = 1 << 16;
    static PTX: &str = concat!(include_str!("layout.ptx"), "\0");
    let ptx = CStr::from_bytes_until_nul(PTX.as_bytes()).map_err(|_| Error::Internal)?;

    let count: usize = from.axes.iter().map(|axis| axis.length).product();
    let mut parameters = vec![source, destination, from.element as u64, count as u64];
    for (read, written) in from.axes.iter().zip(&to.axes) {
        let steps = [read.stride, written.stride].map(|stride| stride.wrapping_mul(from.element));
        parameters.extend([read.length, steps[0], steps[1]].map(|value| value as u64));
    }
    parameters.extend([1, 0, 0].repeat(4 - from.axes.len()));
    let shape = ([count.div_ceil(BLOCK).min(MOST_BLOCKS) as u32, 1, 1], [BLOCK as u32, 1, 1]);
    let kernel = Kernel { ptx, name: c"zluda_fft_rearrange" };
    // SAFETY: the parameters are in the kernel's order, and the caller vouches for the rest.
    Ok(unsafe { context.launch(stream, kernel, shape, &parameters) }?)
}

#[test]
fn tells_gaps_and_overlaps_from_a_permutation() {
    let gapless = |axes: &[(usize, usize)]| {
        let axes = axes.iter().map(|&(length, stride)| Axis { length, stride }).collect();
        Layout::new(8, axes).unwrap().is_gapless()
    };
    assert!(gapless(&[(4, 1), (3, 4), (1, 77)]) && gapless(&[(4, 3), (3, 1)]));
    assert!(!gapless(&[(4, 1), (3, 5)]) && !gapless(&[(4, 2)]));
    assert!(!gapless(&[(4, 1), (3, 2)]) && !gapless(&[(4, 1), (3, 0)]));
}
