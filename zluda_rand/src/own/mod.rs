//! The generators that are not rocRAND's. Each runs on the host, and as PTX on the GPU.

mod shape;
pub mod sobol;
pub mod xorwow;

use std::ffi::CStr;

use hip_sys::hipStream_t;
use zluda_bridge::{Context, DeviceMemory, Kernel};

use crate::distribution::Distribution;
use crate::engine::upload;
use crate::error::Result;
use shape::Shape;

const BLOCK: u32 = 256;

const fn kernel(name: &'static CStr) -> Kernel {
    const TEXT: &str = concat!(
        include_str!("shape.ptx"),
        include_str!("sobol.ptx"),
        include_str!("xorwow.ptx"),
        "\0"
    );
    // SAFETY: the text has one NUL, at its end.
    Kernel { ptx: unsafe { CStr::from_bytes_with_nul_unchecked(TEXT.as_bytes()) }, name }
}

/// Writes a value of `width` bytes from the low end of `bits`.
///
/// # Safety
/// The array must have that index.
unsafe fn store(array: u64, index: usize, width: usize, bits: u64) {
    // SAFETY: the caller's promise.
    unsafe { (array as *mut u8).add(index * width).copy_from(bits.to_le_bytes().as_ptr(), width) }
}

/// Values on the host, and their copy on the GPU.
#[derive(Default)]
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

/// The table of the last distribution that needed one.
#[derive(Default)]
struct Table {
    /// A Poisson distribution's lambda, or None for a normal distribution.
    key: Option<Option<f64>>,
    numbers: Mirrored<f64>,
}

impl Table {
    fn prepare(&mut self, distribution: Distribution, shape: &Shape) {
        let key =
            if let Distribution::Poisson(lambda) = distribution { Some(lambda) } else { None };
        if shape.has_table() && self.key != Some(key) {
            *self = Self { key: Some(key), numbers: Mirrored::new(shape::table(key)) };
        }
    }

    /// The parameter `shape` of each kernel.
    ///
    /// # Safety
    /// The stream must be alive.
    unsafe fn describe(
        &mut self,
        shape: &Shape,
        context: &Context,
        stream: hipStream_t,
    ) -> Result<[u64; 7]> {
        // SAFETY: the caller's promise.
        let (address, length) =
            (unsafe { self.numbers.address(context, stream) }?, self.numbers.values.len());
        let Shape { rule, width, dropped_bits, scale, shift } = *shape;
        let (scale, shift) = (scale.to_bits(), shift.to_bits());
        Ok([rule as u64, width as u64, dropped_bits.into(), scale, shift, address, length as u64])
    }
}
