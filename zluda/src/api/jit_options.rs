//! The options of a load or a link, which also carry its logs back.

use std::ffi::c_void;
use std::ptr::{null_mut, without_provenance_mut};
use std::time::Instant;

use cuda_sys::*;
use zluda_common::copy_text;

use super::arguments::array;
use crate::core::Raw;
use crate::error::{Error, Result, valid};

/// The options that ask for results. The others tune NVIDIA's compiler without changing what a
/// kernel computes, and we ignore them.
#[derive(Default)]
pub struct JitOptions {
    info: Log,
    errors: Log,
    wall_time: Option<Raw<*mut c_void>>,
}

struct Log {
    buffer: Raw<c_void>,
    capacity: usize,
    /// Where the capacity came from, and the length of the text goes.
    length: Option<Raw<*mut c_void>>,
}

impl Default for Log {
    fn default() -> Self {
        Self { buffer: Raw(null_mut()), capacity: 0, length: None }
    }
}

impl Log {
    fn set_size(&mut self, value: *mut c_void, slot: *mut *mut c_void) {
        // The option is an `unsigned` in a pointer's place, and the rest may be anything.
        (self.capacity, self.length) = (value.addr() as u32 as usize, Some(Raw(slot)));
    }

    fn is_wanted(&self) -> bool {
        !self.buffer.0.is_null() && self.capacity > 0
    }

    fn write(&self, text: &str) {
        if let Some(slot) = self.length.as_ref().filter(|_| self.is_wanted()) {
            // SAFETY: whoever made the options vouched for the buffer and the slot.
            unsafe {
                let length = copy_text(text, self.buffer.0.cast(), self.capacity);
                slot.0.write(without_provenance_mut(length));
            }
        }
    }
}

impl JitOptions {
    /// # Safety
    /// Both arrays must have `count` entries. `values`, and the buffers in it, must stay writable
    /// for as long as the result lives.
    pub unsafe fn new(
        count: u32,
        options: *const CUjit_option,
        values: *mut *mut c_void,
    ) -> Result<Self> {
        let mut parsed = Self::default();
        // SAFETY: the caller vouches for the arrays.
        let (options, given) =
            unsafe { (array(options, count as usize)?, array(values, count as usize)?) };
        for (index, (&option, &value)) in options.iter().zip(given).enumerate() {
            let slot = values.wrapping_add(index);
            match option {
                CU_JIT_INFO_LOG_BUFFER => parsed.info.buffer = Raw(value),
                CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES => parsed.info.set_size(value, slot),
                CU_JIT_ERROR_LOG_BUFFER => parsed.errors.buffer = Raw(value),
                CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES => parsed.errors.set_size(value, slot),
                CU_JIT_WALL_TIME => parsed.wall_time = Some(Raw(slot)),
                CU_JIT_GLOBAL_SYMBOL_COUNT if value.addr() as u32 != 0 => {
                    return Err(Error::unsupported("binding a module's symbols to host addresses"));
                }
                _ => valid(option.0 < CU_JIT_NUM_OPTIONS.0)?,
            }
        }
        Ok(parsed)
    }

    /// A caller that wants the errors expects them now, not at a launch.
    pub fn wants_errors(&self) -> bool {
        self.errors.is_wanted()
    }

    /// Runs a step of the compiler, and tells the caller how it went.
    pub fn report<T>(&self, step: impl FnOnce() -> zluda_jit::Result<T>) -> Result<T> {
        let start = Instant::now();
        let result = step();
        self.info.write("");
        self.errors.write(result.as_ref().err().map_or("", |error| &error.message));
        if let Some(slot) = &self.wall_time {
            // SAFETY: whoever made the options vouched for the slot.
            unsafe { slot.0.cast::<f32>().write(start.elapsed().as_secs_f32() * 1000.0) };
        }
        Ok(result?)
    }
}
