//! Indexes and checks the PTX files named on the command line, and reports the speed of each step.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use ptx::Module;
use ptx::ir::{Body, Op};

#[derive(Default)]
struct Totals {
    bytes: usize,
    functions: usize,
    faults: usize,
    indexing: Duration,
    checking: Duration,
    unsupported: BTreeMap<String, usize>,
}

impl Totals {
    fn add(&mut self, path: &str) -> Result<(), Box<dyn std::error::Error>> {
        let text = std::fs::read(path).map_err(|error| format!("{path}: {error}"))?;
        self.bytes += text.len();
        let start = Instant::now();
        let module = Module::index(path, text)?;
        self.indexing += start.elapsed();
        for (id, _) in module.functions().filter(|(_, function)| function.body.is_some()) {
            let start = Instant::now();
            let body = module.check(id).unwrap_or_else(|fault| {
                eprintln!("{fault}");
                self.faults += 1;
                Body::default()
            });
            self.checking += start.elapsed();
            self.functions += 1;
            for instruction in body.instructions() {
                if let Op::Unsupported { what } = &instruction.op {
                    *self.unsupported.entry(what.clone()).or_default() += 1;
                }
            }
        }
        Ok(())
    }
}

fn main() -> ExitCode {
    let mut totals = Totals::default();
    for path in std::env::args().skip(1) {
        if let Err(error) = totals.add(&path) {
            eprintln!("{error}");
            totals.faults += 1;
        }
    }
    for (what, count) in &totals.unsupported {
        println!("not decoded: {count:>7} {what}");
    }
    let megabytes = totals.bytes as f64 / 1e6;
    println!(
        "{} functions in {megabytes:.1} MB, {} faults; indexed at {:.0} MB/s, checked at {:.0} MB/s",
        totals.functions,
        totals.faults,
        megabytes / totals.indexing.as_secs_f64(),
        megabytes / totals.checking.as_secs_f64(),
    );
    if totals.faults == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
