//! The few driver calls that a worker makes.

use std::ffi::{CString, c_char, c_uint, c_void};
use std::path::Path;
use std::ptr::null_mut;

use anyhow::{Result, ensure};
use libloading::Library;

type Handle = *mut c_void;

/// Calls a driver function whose parameters have the types of these arguments.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),*)) => {{
        let function: unsafe extern "C" fn($(call!(@type $argument)),*) -> i32 =
            *$driver.0.get(stringify!($name))?;
        let status = function($($argument),*);
        ensure!(status == 0, "{} returned {status}", stringify!($name));
    }};
    (@type $argument:expr) => { _ };
}

/// A driver whose first device's primary context is current.
pub struct Driver(&'static Library);

#[derive(Clone, Copy)]
pub struct Module(Handle);

#[derive(Clone, Copy)]
pub struct Function(Handle);

impl Driver {
    pub fn open(path: &Path) -> Result<Self> {
        let mut context: Handle = null_mut();
        // SAFETY: the user vouches that this is a CUDA driver. The types are those of cuda.h.
        unsafe {
            let driver = Self(Box::leak(Box::new(Library::new(path)?)));
            call!(driver, cuInit(0_u32));
            call!(driver, cuDevicePrimaryCtxRetain(&raw mut context, 0_i32));
            call!(driver, cuCtxSetCurrent(context));
            Ok(driver)
        }
    }

    pub fn set_stack_size(&self, bytes: usize) -> Result<()> {
        const LIMIT_STACK_SIZE: c_uint = 0;
        // SAFETY: the types are those of cuda.h.
        unsafe { call!(self, cuCtxSetLimit(LIMIT_STACK_SIZE, bytes)) };
        Ok(())
    }

    pub fn load(&self, ptx: &Path) -> Result<Module> {
        let (text, mut module) = (CString::new(std::fs::read(ptx)?)?, null_mut());
        // SAFETY: the types are those of cuda.h, and the text is terminated.
        unsafe { call!(self, cuModuleLoadData(&raw mut module, text.as_ptr())) };
        Ok(Module(module))
    }

    /// Compiles a kernel.
    pub fn function(&self, module: Module, name: &str) -> Result<Function> {
        let (name, mut function) = (CString::new(name)?, null_mut());
        // SAFETY: the types are those of cuda.h, and the name is terminated.
        unsafe {
            call!(self, cuModuleGetFunction(&raw mut function, module.0, name.as_ptr()));
            call!(self, cuFuncLoad(function));
        }
        Ok(Function(function))
    }

    pub fn variable(&self, module: Module, name: &str) -> Result<u64> {
        let (name, mut address, mut size) = (CString::new(name)?, 0_u64, 0_usize);
        let name: *const c_char = name.as_ptr();
        // SAFETY: the types are those of cuda.h, and the name is terminated.
        unsafe {
            call!(self, cuModuleGetGlobal_v2(&raw mut address, &raw mut size, module.0, name))
        };
        Ok(address)
    }

    /// Returns the address of a copy of `bytes` on the device.
    pub fn upload(&self, bytes: &[u8]) -> Result<u64> {
        let mut address = 0_u64;
        // SAFETY: the types are those of cuda.h, and the bytes come with their length.
        unsafe {
            call!(self, cuMemAlloc_v2(&raw mut address, bytes.len()));
            call!(self, cuMemcpyHtoD_v2(address, bytes.as_ptr(), bytes.len()));
        }
        Ok(address)
    }

    pub fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the types are those of cuda.h, and the bytes come with their length.
        unsafe { call!(self, cuMemcpyDtoH_v2(bytes.as_mut_ptr(), address, bytes.len())) };
        Ok(())
    }

    pub fn free(&self, address: u64) -> Result<()> {
        // SAFETY: the type is that of cuda.h, and the driver checks the address.
        unsafe { call!(self, cuMemFree_v2(address)) };
        Ok(())
    }

    /// Starts a row of blocks.
    ///
    /// # Safety
    /// There is a value for each of the kernel's parameters.
    pub unsafe fn launch(
        &self,
        function: Function,
        blocks: c_uint,
        [x, y, z]: [c_uint; 3],
        values: &[u128],
    ) -> Result<()> {
        let pointers: Vec<_> = values.iter().map(std::ptr::from_ref).collect();
        let (one, none) = (1_u32, null_mut::<c_void>());
        // SAFETY: the types are those of cuda.h, and no parameter is larger than its value.
        unsafe {
            call!(
                self,
                cuLaunchKernel(
                    function.0,
                    blocks,
                    one,
                    one,
                    x,
                    y,
                    z,
                    0_u32,
                    none,
                    pointers.as_ptr(),
                    none
                )
            );
        }
        Ok(())
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the function takes no arguments.
        unsafe { call!(self, cuCtxSynchronize()) };
        Ok(())
    }
}
