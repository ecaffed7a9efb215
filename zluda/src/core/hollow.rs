//! Kernels that the program picks by the compute capability, and whose work is not in its PTX.
//!
//! A program with `#if __CUDA_ARCH__` has an empty kernel for the other targets. Where its only PTX
//! is for one of those, running that kernel would leave the results unwritten.

use std::collections::HashMap;
use std::sync::Once;

use parking_lot::Mutex;
use zluda_common::identity::ComputeCapability;
use zluda_jit::{FATBIN_MAGIC, Image, Module, NativeCode};

use super::driver::Driver;
use crate::error::{Error, Result};

/// Those of one module.
pub struct HollowKernels {
    /// Present if the module has any.
    native: Option<NativeCode>,
    /// For each that has been launched, whether it has work on NVIDIA's GPU.
    lack_work: Mutex<HashMap<usize, bool>>,
}

impl HollowKernels {
    pub fn of(image: &Image, code: &Module, capability: ComputeCapability) -> Self {
        let is_chosen = capability != ComputeCapability::default();
        let has_targets = image.bytes().starts_with(&FATBIN_MAGIC);
        if is_chosen && has_targets && code.ptx_target() > capability.number() {
            static ONCE: Once = Once::new();
            ONCE.call_once(|| log::warn!("{}", mismatch(code, capability)));
        }
        let has_any = code.kernels().iter().any(|kernel| kernel.is_hollow);
        let native = has_any.then(|| NativeCode::of(image, capability.number()));
        Self { native, lack_work: Mutex::default() }
    }

    /// For each launch of such a kernel. Optimisation can empty one too, and that one must run.
    #[cold]
    pub fn check(&self, code: &Module, index: usize) -> Result {
        let (name, capability) = (&code.kernels()[index].name, Driver::get()?.capability);
        let judge = || {
            let lacks_work = self.native.as_ref().is_some_and(|native| native.has_work_in(name));
            let mismatch = mismatch(code, capability);
            if lacks_work {
                log::error!(
                    "the work of kernel {name} is only in NVIDIA's machine code: {mismatch}"
                );
            } else if code.ptx_target() > capability.number() {
                log::warn!("the kernel {name} is empty, perhaps because {mismatch}");
            }
            lacks_work
        };
        let lacks_work = *self.lack_work.lock().entry(index).or_insert_with(judge);
        if lacks_work { Err(Error::NoBinaryForGpu) } else { Ok(()) }
    }
}

fn mismatch(code: &Module, capability: ComputeCapability) -> String {
    let target = code.ptx_target();
    format!(
        "the program picks its kernels for compute capability {capability}, but its PTX is for \
         sm_{target}; with ZLUDA_CC={}.{} they match",
        target / 10,
        target % 10
    )
}
