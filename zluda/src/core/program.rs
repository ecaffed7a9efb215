//! Loaded PTX, which belongs to no context.

use std::collections::HashMap;
use std::ffi::{CString, c_char};
use std::sync::Arc;

use parking_lot::Mutex;
use zluda_jit::{Image, LoadOptions};

use super::driver::Driver;
use super::function_pointers::Pointers;
use super::hollow::HollowKernels;
use super::no_ptx::LeftOut;
use super::variables::Storage;
use crate::error::{Error, Result};

pub struct Program {
    pub code: zluda_jit::Module,
    pub(super) pointers: Pointers,
    /// Managed variables exist once, however many contexts use the program.
    managed: Mutex<Option<Arc<Storage>>>,
    c_names: Mutex<HashMap<usize, CString>>,
    left_out: LeftOut,
    pub(super) hollow: HollowKernels,
}

impl Program {
    /// `thorough` also checks the bodies of a large module's kernels.
    pub fn load(
        driver: &Driver,
        image: &Image,
        name: Option<&str>,
        thorough: bool,
    ) -> zluda_jit::Result<Self> {
        let options =
            LoadOptions { capability: driver.capability.number(), check_bodies: thorough, name };
        let code = driver.jit.load(image, &options)?;
        Ok(Self {
            pointers: Pointers::new(code.pointer_range()),
            hollow: HollowKernels::of(image, &code, driver.capability),
            code,
            managed: Mutex::default(),
            c_names: Mutex::default(),
            left_out: LeftOut::of(image, options.capability),
        })
    }

    pub fn kernel_index(&self, name: &str) -> Result<usize> {
        self.code
            .kernel_index(name)
            .ok_or(Error::NotFound)
            .inspect_err(|_| self.left_out.report(name))
    }

    /// A kernel's name, valid for as long as the program.
    pub fn c_name(&self, index: usize) -> *const c_char {
        let make = || CString::new(&*self.code.kernels()[index].name).unwrap_or_default();
        self.c_names.lock().entry(index).or_insert_with(make).as_ptr()
    }

    pub fn variable_index(&self, name: &str) -> Result<usize> {
        self.code
            .variables()
            .iter()
            .position(|variable| variable.name == name)
            .ok_or(Error::NotFound)
    }

    pub fn managed_storage(&self) -> Result<Arc<Storage>> {
        let mut slot = self.managed.lock();
        match &*slot {
            Some(storage) => Ok(storage.clone()),
            None => Ok(slot.insert(Arc::new(Storage::managed(self)?)).clone()),
        }
    }
}
