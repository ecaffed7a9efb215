//! Debian's mumax3, which uses the driver API and cuFFT. `cargo xtask accept mumax3` goes further.

use anyhow::Result;

use crate::harness::sandbox;

#[test]
fn finds_the_demagnetising_factor_of_a_cube() -> Result<()> {
    zluda_devkit::mumax3::check(&sandbox()?, "cube").map(drop)
}
