//! Indexes and checks PTX, and reports the speed of each step.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ptx::Module;
use ptx::ir::Op;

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
                if let Op::Unsupported { what } | Op::MissingHardware { what } = &instruction.op {
                    *self.undecoded.entry(what.clone()).or_default() += 1;
                }
            }
        }
        Ok(())
    }
}

pub fn run(files: &[PathBuf]) -> Result<()> {
    let mut totals = Totals::default();
    crate::for_each_module(files, |name, text| totals.add_module(name, text))?;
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
