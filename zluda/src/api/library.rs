//! Libraries and their kernels.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use cuda_sys::*;
use zluda_common::{Out, entry};

use super::arguments::{array, symbol, write_array, write_range};
use super::function;
use super::jit_options::JitOptions;
use super::module::{program_in_file, program_in_memory};
use crate::core::current;
use crate::core::device::Device;
use crate::core::library::{Kernel, Library};
use crate::error::{Error, Result, valid};

/// We copy what we need of every image, so a promise that it stays changes nothing.
unsafe fn check_options(options: *const CUlibraryOption, count: u32) -> Result {
    // SAFETY: the program vouches for its array.
    unsafe { array(options, count as usize) }?.iter().try_for_each(|option| match *option {
        CU_LIBRARY_BINARY_IS_PRESERVED => Ok(()),
        CU_LIBRARY_HOST_UNIVERSAL_FUNCTION_AND_DATA_TABLE => {
            Err(Error::unsupported("a library with unified function pointers"))
        }
        _ => Err(Error::InvalidValue),
    })
}

#[entry(cuLibraryLoadData)]
unsafe fn load_image(
    out: Out<CUlibrary>,
    image: *const c_void,
    jit_options: *mut CUjit_option,
    jit_values: *mut *mut c_void,
    jit_count: u32,
    options: *mut CUlibraryOption,
    _values: *mut *mut c_void,
    count: u32,
) -> Result {
    // SAFETY: the program vouches for its image and options.
    let program = unsafe {
        check_options(options, count)?;
        program_in_memory(image, &JitOptions::new(jit_count, jit_options, jit_values)?)
    };
    out.write(Library::create(program?)?.pointer())
}

#[entry(cuLibraryLoadFromFile)]
unsafe fn load_file(
    out: Out<CUlibrary>,
    path: &CStr,
    jit_options: *mut CUjit_option,
    jit_values: *mut *mut c_void,
    jit_count: u32,
    options: *mut CUlibraryOption,
    _values: *mut *mut c_void,
    count: u32,
) -> Result {
    // SAFETY: the program vouches for its options.
    let jit = unsafe {
        check_options(options, count).and(JitOptions::new(jit_count, jit_options, jit_values))
    }?;
    out.write(Library::create(program_in_file(path, &jit)?)?.pointer())
}

#[entry(cuLibraryUnload)]
fn unload(library: Arc<Library>) -> Result {
    library.unload()
}

#[entry(cuLibraryGetModule)]
fn module(out: Out<CUmodule>, library: Arc<Library>) -> Result {
    out.write(library.module(&current::entered()?)?.handle.pointer())
}

#[entry(cuLibraryGetKernel)]
fn kernel(out: Out<CUkernel>, library: Arc<Library>, name: &CStr) -> Result {
    out.write(library.kernel(library.program.kernel_index(symbol(name)?)?)?.pointer())
}

#[entry(cuLibraryGetKernelCount)]
fn kernel_count(out: Out<u32>, library: Arc<Library>) -> Result {
    out.write(library.program.code.kernels().len() as u32)
}

#[entry(cuLibraryEnumerateKernels)]
unsafe fn kernels(out: *mut CUkernel, capacity: u32, library: Arc<Library>) -> Result {
    let handles =
        (0..library.program.code.kernels().len()).map(|i| Ok(library.kernel(i)?.pointer()));
    // SAFETY: the program vouches for its array.
    unsafe { write_array(out, capacity as usize, handles) }
}

#[entry(cuLibraryGetGlobal)]
fn variable(
    address: Option<Out<CUdeviceptr>>,
    size: Option<Out<usize>>,
    library: Arc<Library>,
    name: &CStr,
) -> Result {
    write_range(address, size, library.module(&current::entered()?)?.variable(symbol(name)?)?)
}

#[entry(cuLibraryGetManaged)]
fn managed_variable(
    address: Option<Out<CUdeviceptr>>,
    size: Option<Out<usize>>,
    library: Arc<Library>,
    name: &CStr,
) -> Result {
    write_range(address, size, library.managed_variable(symbol(name)?)?)
}

#[entry(cuKernelGetFunction)]
fn kernel_function(out: Out<CUfunction>, kernel: Arc<Kernel>) -> Result {
    out.write(kernel.function(&current::entered()?)?.handle.pointer())
}

#[entry(cuKernelGetLibrary)]
fn kernel_library(out: Out<CUlibrary>, kernel: Arc<Kernel>) -> Result {
    out.write(kernel.library.handle.pointer())
}

#[entry(cuKernelGetName)]
fn kernel_name(out: Out<*const c_char>, kernel: Arc<Kernel>) -> Result {
    out.write(kernel.library.program.c_name(kernel.index))
}

#[entry(cuKernelGetParamCount)]
fn kernel_parameter_count(kernel: Arc<Kernel>, out: Out<usize>) -> Result {
    out.write(kernel.declaration().params.len())
}

#[entry(cuKernelGetParamInfo)]
fn kernel_parameter(
    kernel: Arc<Kernel>,
    index: usize,
    offset: Out<usize>,
    size: Option<Out<usize>>,
) -> Result {
    function::write_parameter(kernel.declaration(), index, offset, size)
}

#[entry(cuKernelGetAttribute)]
fn kernel_attribute(
    out: Out<i32>,
    attribute: CUfunction_attribute,
    kernel: Arc<Kernel>,
    device: &'static Device,
) -> Result {
    function::attribute(out, attribute, kernel.function_on(device)?)
}

#[entry(cuKernelSetAttribute)]
fn set_kernel_attribute(
    attribute: CUfunction_attribute,
    value: i32,
    kernel: Arc<Kernel>,
    device: &'static Device,
) -> Result {
    let preferences = kernel.library.preferences(kernel.index, device);
    function::set_preference(&*kernel.function_on(device)?, &preferences, attribute, value)
}

#[entry(cuKernelSetCacheConfig, hint)]
fn set_kernel_cache_preference(_: Arc<Kernel>, preference: CUfunc_cache, _: &Device) -> Result {
    valid(preference.is_declared())
}
