//! Small programs that each check one thing which is easy to get wrong, and exit with 0 if it is right.

use anyhow::Result;
use zluda_devkit::build::Gpu;
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::process::Run;
use zluda_devkit::sandbox::Sandbox;

use crate::harness::{TIME_LIMIT, build, source};

fn passes(name: &str) -> Result<()> {
    let nvcc = Toolkit::Cuda13.nvcc(name).source(source(&format!("faults/{name}.cu")));
    let program = nvcc.options(["-arch=compute_80"]).link_driver(&build()?.folder).build()?;
    for gpu in ["gfx1030", "gfx1100", "gfx1201"] {
        let sandbox = Sandbox::checking(&build()?, &Gpu::Software(gpu.into()))?;
        sandbox.counted_command(&program).finish_within(TIME_LIMIT)?.success()?;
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
