//! Linking. The result is PTX, where NVIDIA's is a cubin: programs only hand it back to us.

use zluda_jit::{Image, Input, LoadOptions};

use super::driver::Driver;

pub struct Linker {
    inputs: zluda_jit::Linker,
    /// Each result, with a NUL after it. The program may use one until the linker is destroyed.
    outputs: Vec<Vec<u8>>,
}

impl Linker {
    pub fn new(driver: &Driver) -> Self {
        Self { inputs: zluda_jit::Linker::new(driver.capability.number()), outputs: Vec::new() }
    }

    pub fn add(&mut self, kind: Input, name: Option<&str>, bytes: &[u8]) -> zluda_jit::Result<()> {
        self.inputs.add(kind, name, bytes)
    }

    pub fn complete(&mut self, driver: &Driver) -> zluda_jit::Result<&mut [u8]> {
        let (capability, mut text) = (driver.capability.number(), self.inputs.complete()?);
        // Programs expect errors from the link. The load that follows finds this one in the cache.
        let options = LoadOptions { capability, check_bodies: true, name: None };
        driver.jit.load(&Image::from_bytes(&text)?, &options)?;
        text.push(0);
        Ok(self.outputs.push_mut(text))
    }
}
