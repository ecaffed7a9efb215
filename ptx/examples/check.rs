//! Indexes and checks PTX, and reports the speed of each step. Each argument is a `.ptx` or
//! `.ptx.zst` file, or a library with fatbins.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ptx::Module;
use ptx::ir::Op;
use zluda_jit::{FATBIN_MAGIC, Image, decompress_zstd};

/// After the magic number: version 1, and a header of 16 bytes.
const FATBIN_VERSION: [u8; 4] = [1, 0, 16, 0];

#[derive(Default)]
struct Totals {
    bytes: usize,
    kernels: usize,
    faults: usize,
    indexing: Duration,
    checking: Duration,
    undecoded: BTreeMap<String, usize>,
}

impl Totals {
    fn add_file(&mut self, path: &str) -> Result<()> {
        let bytes = std::fs::read(path)?;
        if path.ends_with(".ptx") {
            self.add_module(path, bytes)
        } else if path.ends_with(".zst") {
            self.add_module(path, decompress_zstd(&bytes)?)
        } else {
            let signature = [FATBIN_MAGIC, FATBIN_VERSION].concat();
            memchr::memmem::find_iter(&bytes, &signature)
                .try_for_each(|at| self.add_module(path, Image::from_bytes(&bytes[at..])?.ptx(80)?))
        }
    }

    fn add_module(&mut self, name: &str, text: Vec<u8>) -> Result<()> {
        self.bytes += text.len();
        let start = Instant::now();
        let module = Module::index(name, text)?;
        self.indexing += start.elapsed();
        self.kernels += module.kernels().count();
        for (id, _) in module.functions().filter(|(_, function)| function.body.is_some()) {
            let start = Instant::now();
            let checked = module.check(id).inspect_err(|fault| eprintln!("{fault}"));
            self.checking += start.elapsed();
            self.faults += usize::from(checked.is_err());
            for instruction in checked.iter().flat_map(|body| body.instructions()) {
                if let Op::Unsupported { what } = &instruction.op {
                    *self.undecoded.entry(what.clone()).or_default() += 1;
                }
            }
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let mut totals = Totals::default();
    for path in std::env::args().skip(1) {
        totals.add_file(&path).context(path)?;
    }
    for (what, count) in &totals.undecoded {
        println!("not decoded: {count:>7} {what}");
    }
    let megabytes = totals.bytes as f64 / 1e6;
    println!(
        "{} kernels in {megabytes:.1} MB, indexed at {:.0} MB/s and checked at {:.0} MB/s",
        totals.kernels,
        megabytes / totals.indexing.as_secs_f64(),
        megabytes / totals.checking.as_secs_f64(),
    );
    ensure!(totals.faults == 0, "{} functions were refused", totals.faults);
    Ok(())
}
