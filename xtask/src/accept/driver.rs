use anyhow::Result;
use zluda_devkit::process::Run;
use zluda_devkit::rocm::Rocm;
use zluda_devkit::sandbox::Sandbox;

use crate::suite::{Context, tests_in};
use crate::tested_exports::Successes;

pub const ABOUT: &str = "The driver API tests on HIP 6.3, 6.4 and 7, and ten minutes on 32 threads";

const LONG_TEST: &str = "ten_minutes";

pub fn run(context: &mut Context) -> Result<()> {
    context.case("usual-hip", |sandbox| {
        let successes = Successes::new()?;
        successes.record(tests_in("driver", sandbox).args(["--skip", LONG_TEST])).run()?;
        successes.check()
    });
    let on = |rocm: Rocm, sandbox: &Sandbox| {
        let mut tests = tests_in("driver", sandbox);
        tests.args(["an_access_out_of_bounds", "--skip", LONG_TEST]);
        tests.env("ROCM_PATH", rocm.prefix);
        tests
    };
    context.case("hip-6.3", |sandbox| {
        on(Rocm::version_6_3()?, sandbox).args(["--skip", "occupancy_follows"]).run()?;
        Ok("but for the test of occupancy, which this HIP halves".to_owned())
    });
    context.case("hip-7", |sandbox| on(Rocm::version_7()?, sandbox).run());
    // HIP 6.4's own memory grows when threads share a stream, which would hide any growth of ours.
    context.case("threads", |sandbox| {
        let mut tests = tests_in("driver::threads", sandbox);
        tests.env("ROCM_PATH", Rocm::version_7()?.prefix).run()
    });
    Ok(())
}
