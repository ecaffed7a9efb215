//! Compiles and runs a kernel through our libcuda, as any program would.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use cuda_sys::{
    CUDA_SUCCESS, CUcontext, CUdevice, CUdeviceptr, CUfunction, CUmodule, CUresult, CUstream,
};
use libloading::Library;
use serde::{Deserialize, Serialize};

use super::hip::c_text;
use super::probe::Probe;
use super::report::Report;
use crate::install::{DRIVER, Install};

const PTX: &str = include_str!("self_test.ptx");
const BLOCK_SIZE: usize = 64;
const BLOCKS: usize = 16;
const VALUES: usize = BLOCKS * BLOCK_SIZE;

#[derive(Debug, Serialize, Deserialize)]
pub struct Passed {
    device: String,
    seconds: f64,
}

pub fn examine(report: &mut Report) {
    let mut topic = report.on("Self-test");
    match Probe::SelfTest.run::<Vec<Passed>>() {
        Ok(devices) => devices.iter().for_each(|Passed { device, seconds }| {
            topic
                .ok(format_args!("{device} compiled and ran a kernel correctly in {seconds:.2} s"));
        }),
        Err(error) => topic.problem(
            error,
            "fix any problem above; if there is none, report this with the output of \
             `ZLUDA_LOG=trace zluda doctor`",
        ),
    }
}

pub struct Driver(Library);

/// Calls a driver function, whose parameter types are given beside the arguments.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr => $type:ty),*)) => {{
        let name = stringify!($name);
        let function = $driver.0.get::<unsafe extern "C" fn($($type),*) -> CUresult>(name.as_bytes())?;
        $driver.check(name, function($($argument),*))?
    }};
}

/// Runs in the child process.
pub fn probe(install: Install) -> Result<Vec<Passed>> {
    let (driver, count) = Driver::start(install)?;
    let test = |ordinal| {
        let started = Instant::now();
        let name = driver.select(ordinal)?;
        let device = format!("device {ordinal} ({name})");
        driver.run_kernel().with_context(|| device.clone())?;
        Ok(Passed { device, seconds: started.elapsed().as_secs_f64() })
    };
    (0..count).map(test).collect()
}

impl Driver {
    /// Also gives the number of devices.
    pub fn start(install: Install) -> Result<(Self, c_int)> {
        let mut count = 0;
        // SAFETY: the library is ours, and the signatures are those of `cuda.h`.
        let driver = unsafe {
            let driver = Self(Library::new(install.folder().join(DRIVER).as_os_str())?);
            call!(driver, cuInit(0 => c_uint));
            call!(driver, cuDeviceGetCount(&mut count => *mut c_int));
            driver
        };
        ensure!(count > 0, "libcuda lists no device");
        Ok((driver, count))
    }

    fn check(&self, function: &str, status: CUresult) -> Result<()> {
        if status == CUDA_SUCCESS {
            return Ok(());
        }
        type GetErrorName = unsafe extern "C" fn(CUresult, *mut *const c_char) -> CUresult;
        let mut name = null();
        // SAFETY: the signature is that of `cuda.h`, and the name is null or a static C string.
        let name = unsafe {
            self.0.get::<GetErrorName>(b"cuGetErrorName".as_slice())?(status, &mut name);
            name.as_ref().map_or(c"an unknown error", |name| CStr::from_ptr(name))
        };
        bail!("{function} returned {}", name.to_string_lossy())
    }

    /// Makes the device current, and returns its name.
    pub fn select(&self, ordinal: c_int) -> Result<String> {
        let (mut device, mut context, mut name) = (0, null_mut(), [0; 256]);
        // SAFETY: the signatures are those of `cuda.h`, and the pointers are to locals.
        unsafe {
            call!(self, cuDeviceGet(&mut device => *mut CUdevice, ordinal => c_int));
            call!(self, cuDeviceGetName(name.as_mut_ptr() => *mut c_char, 256 => c_int, device => CUdevice));
            call!(self, cuDevicePrimaryCtxRetain(&mut context => *mut CUcontext, device => CUdevice));
            call!(self, cuCtxSetCurrent(context => CUcontext));
        }
        Ok(c_text(&name))
    }

    fn upload(&self, words: &[u32]) -> Result<CUdeviceptr> {
        let (mut buffer, size) = (0, size_of_val(words));
        // SAFETY: the signatures are those of `cuda.h`, and both buffers have `size` bytes.
        unsafe {
            call!(self, cuMemAlloc_v2(&mut buffer => *mut CUdeviceptr, size => usize));
            call!(self, cuMemcpyHtoD_v2(buffer => CUdeviceptr, words.as_ptr() => *const u32, size => usize));
        }
        Ok(buffer)
    }

    fn download(&self, buffer: CUdeviceptr, length: usize) -> Result<Vec<u32>> {
        let mut words = vec![0; length];
        // SAFETY: the signature is that of `cuda.h`, and `words` has the size given.
        unsafe {
            call!(self, cuMemcpyDtoH_v2(words.as_mut_ptr() => *mut u32, buffer => CUdeviceptr, 4 * length => usize));
        }
        Ok(words)
    }

    fn run_kernel(&self) -> Result<()> {
        let input: Vec<u32> = (0..VALUES as u32).map(|index| index * index + 7).collect();
        let mut buffers = [self.upload(&input)?, self.upload(&[0; VALUES])?, self.upload(&[0])?];
        let mut parameters = buffers.each_mut().map(|buffer| (&raw mut *buffer).cast());
        let (ptx, mut module, mut kernel) = (CString::new(PTX)?, null_mut(), null_mut());
        // SAFETY: the signatures are those of `cuda.h`, and the parameters are the kernel's.
        unsafe {
            call!(self, cuModuleLoadData(&mut module => *mut CUmodule, ptx.as_ptr() => *const c_char));
            call!(self, cuModuleGetFunction(
                &mut kernel => *mut CUfunction, module => CUmodule, c"self_test".as_ptr() => *const c_char
            ));
            call!(self, cuLaunchKernel(
                kernel => CUfunction,
                BLOCKS as c_uint => c_uint, 1 => c_uint, 1 => c_uint,
                BLOCK_SIZE as c_uint => c_uint, 1 => c_uint, 1 => c_uint,
                0 => c_uint, null_mut() => CUstream,
                parameters.as_mut_ptr() => *mut *mut c_void, null_mut() => *mut *mut c_void
            ));
            call!(self, cuCtxSynchronize());
        }
        for (index, bits) in self.download(buffers[1], VALUES)?.into_iter().enumerate() {
            let found = f32::from_bits(bits);
            let expected = input[index ^ 1 ^ (BLOCK_SIZE - 1)] as f32 * 0.5 + 1.0;
            ensure!(found == expected, "result {index} is {found} instead of {expected}");
        }
        let (found, expected) = (self.download(buffers[2], 1)?[0], input.iter().sum::<u32>());
        ensure!(found == expected, "the atomic total is {found} instead of {expected}");
        Ok(())
    }
}
