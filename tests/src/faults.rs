//! Small programs that each check one thing which is easy to get wrong, and exit with 0 if it is right.

use std::path::Path;

use anyhow::Result;
use zluda_devkit::build::Gpu;
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::nvidia;
use zluda_devkit::process::Run;
use zluda_devkit::sandbox::Sandbox;

use crate::harness::{TIME_LIMIT, build, sandbox, source};

fn passes(name: &str) -> Result<()> {
    let nvcc = Toolkit::Cuda13.nvcc(name).source(source(&format!("faults/{name}.cu")));
    runs(&nvcc.options(["-arch=compute_80"]).link_driver(&build()?.folder).build()?)
}

fn runs(program: &Path) -> Result<()> {
    for gpu in ["gfx1030", "gfx1100", "gfx1201"] {
        let sandbox = Sandbox::checking(&build()?, &Gpu::Software(gpu.into()))?;
        sandbox.counted_command(program).finish_within(TIME_LIMIT)?.success()?;
        if nvidia::is_under_test() {
            // There is one card, and it counts nothing.
            break;
        }
        assert!(!sandbox.launches()?.is_empty(), "no kernel ran on {gpu}");
    }
    Ok(())
}

macro_rules! programs {
    ($($name:ident,)*) => {$(
        #[test]
        fn $name() -> Result<()> {
            passes(stringify!($name))
        }
    )*};
}

programs! {
    carry_after_subtract,
    clock_rate_disagrees,
    deep_recursion,
    dynamic_shared_in_a_function,
    float_int_float,
    flush_corners,
    int128_division,
    masked_product,
    nan_select,
    shift_or,
    short_divisor,
    sized_extern_shared,
    smid_is_overfull,
    sparse_mma_infinity,
    untaken_uniform_load,
    wide_bit_fields,
    wrap_huge_coordinate,
}

#[test]
fn device_side_launch() -> Result<()> {
    let nvcc = Toolkit::Cuda13.nvcc("device_side_launch");
    let nvcc = nvcc.source(source("faults/device_side_launch.cu"));
    runs(&nvcc.options(["-rdc=true", "-lcudadevrt"]).build()?)
}

#[test]
fn object_between_files() -> Result<()> {
    let nvcc = |output| {
        let nvcc = Toolkit::Cuda13.nvcc(output).source(source("faults/object_between_files.cu"));
        nvcc.options(["-arch=compute_80"])
    };
    let maker = nvcc("maker.o").options(["-c", "-DMAKER"]).build()?;
    runs(&nvcc("object_between_files").options([maker]).build()?)
}

/// For a program whose outcome does not depend on the GPU's generation.
fn passes_on_one_gpu(name: &str) -> Result<()> {
    let nvcc = Toolkit::Cuda13.nvcc(name).source(source(&format!("faults/{name}.cu")));
    sandbox()?.command(nvcc.build()?).finish_within(TIME_LIMIT)?.success().map(drop)
}

#[test]
fn pool_keeps_every_size() -> Result<()> {
    passes_on_one_gpu("pool_keeps_every_size")
}

#[test]
fn unregistered_host_pointer() -> Result<()> {
    passes_on_one_gpu("unregistered_host_pointer")
}
