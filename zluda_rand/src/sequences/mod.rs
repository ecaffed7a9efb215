//! The generators that are not rocRAND's. Each runs on the host, and as a kernel on the GPU.

pub mod lanes;
pub mod mrg32k3a;
pub mod philox;
mod sampler;
mod sampler_on_gpu;
pub mod sobol;
pub mod xorwow;

use zluda_math::kernel::{Grid, Type, each_row};
use zluda_math::{Address, Array, DeviceMemory, Element, Queue, Result};

use crate::distribution::Distribution;
use crate::engine::Request;
use sampler::Sampler;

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

    fn on_gpu(&mut self, queue: &Queue) -> Result<u64> {
        if self.copy.is_none() && !self.values.is_empty() {
            self.copy = Some(DeviceMemory::with(&queue.context, &self.values)?);
        }
        Ok(self.copy.as_ref().map_or(0, DeviceMemory::address))
    }
}

/// That of the last Poisson distribution.
#[derive(Default)]
pub struct Table {
    lambda: f64,
    numbers: Mirrored<f64>,
}

impl Table {
    fn prepare(&mut self, distribution: Distribution) {
        if let Distribution::Poisson(lambda) = distribution
            && self.lambda != lambda
        {
            *self = Self { lambda, numbers: Mirrored::new(sampler::poisson_table(lambda)) };
        }
    }

    /// Turns the 32 random bits in each place of the request into a value of its distribution.
    ///
    /// # Safety
    /// The request's memory must be writable: on the GPU if there is a queue.
    pub unsafe fn sample_in_place(&mut self, request: Request, queue: Option<&Queue>) -> Result {
        let (sampler, count) = (Sampler::new(request.distribution, false), request.count as i64);
        self.prepare(request.distribution);
        let Some(queue) = queue else {
            // SAFETY: the caller's promise.
            for word in unsafe {
                std::slice::from_raw_parts_mut(request.address as *mut u32, request.count)
            } {
                *word = sampler.apply(u64::from(*word) << 32, &self.numbers.values) as u32;
            }
            return Ok(());
        };
        let words = Array { element: Element::I32, address: Address(request.address) };
        let parameters = (words, count, sampler, self.on_gpu(queue)?);
        // SAFETY: the caller's promise.
        unsafe {
            queue.launch(
                "sample",
                Grid::covering([count, 1], 1),
                parameters,
                |(words, count, sampler, table)| {
                    each_row((0, count), |at| {
                        let point = words.get(at, 0).real.to(Type::U64) << 32;
                        words.set(at, 0, sampler.apply(point, table));
                    });
                },
            )
        }
    }

    /// With its length.
    fn on_gpu(&mut self, queue: &Queue) -> Result<(Array, i64)> {
        let address = Address(self.numbers.on_gpu(queue)?);
        Ok((Array { element: Element::F64, address }, self.numbers.values.len() as i64))
    }
}
