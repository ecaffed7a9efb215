//! Linking. The result is PTX, where NVIDIA's is a cubin: programs only hand it back to us.

use zluda_jit::{Image, LoadOptions};

use super::driver::Driver;

#[derive(Default)]
pub struct Linker {
    texts: Vec<Vec<u8>>,
    /// Each result, with a NUL after it. The program may use one until the linker is destroyed.
    outputs: Vec<Vec<u8>>,
}

impl Linker {
    pub fn add(&mut self, driver: &Driver, bytes: &[u8]) -> zluda_jit::Result<()> {
        self.texts.push(Image::from_bytes(bytes)?.ptx(driver.capability.number())?);
        Ok(())
    }

    pub fn complete(&mut self, driver: &Driver) -> zluda_jit::Result<&mut [u8]> {
        let capability = driver.capability.number();
        let inputs =
            self.texts.iter().map(|text| Image::from_bytes(text)).collect::<Result<_, _>>()?;
        let mut text = Image::device_linked(inputs).ptx(capability)?;
        // Programs expect errors from the link. The load that follows finds this one in the cache.
        let options = LoadOptions { capability, check_bodies: true, name: None };
        driver.jit.load(&Image::from_bytes(&text)?, &options)?;
        text.push(0);
        Ok(self.outputs.push_mut(text))
    }
}
