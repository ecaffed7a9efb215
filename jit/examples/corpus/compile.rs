//! Compiles the kernels into a precompiled set, so a second run of one build does only what is left.

use std::num::NonZeroUsize;
use std::path::{self, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use zluda_jit::protocol::{Options, Target};
use zluda_jit::{Config, Image, Jit, LoadOptions, Origin, Storage};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that holds zluda-jit
    #[arg(long)]
    install: PathBuf,
    /// Where the compiled kernels are kept
    #[arg(long)]
    set: PathBuf,
    #[arg(long)]
    arch: Target,
    /// Takes a random one of every N kernels
    #[arg(long, value_name = "N", default_value = "1")]
    one_in: NonZeroUsize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Takes only the kernels whose names contain one of these
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    files: Vec<PathBuf>,
}

/// Prints a line for each kernel that it compiles, and then the totals.
pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { install, set, arch, one_in, seed, only, files } = arguments;
    let jit = Jit::new(Config {
        storage: Storage::Set { folder: path::absolute(set)? },
        precompiled: Vec::new(),
        announce_after: None,
        ..Config::from_env(install)
    });
    let mut rng = fastrand::Rng::with_seed(seed << 16 | u64::from(arch.number()));
    let mut sample = (0..).flat_map(|_| {
        let chosen = rng.usize(..one_in.get());
        (0..one_in.get()).map(move |index| index == chosen)
    });
    let (mut compiled, mut kept, mut failed) = (0, 0, 0);
    crate::for_each_module(files, |name, text| {
        let load =
            LoadOptions { capability: crate::CAPABILITY, check_bodies: false, name: Some(name) };
        let module = jit.load(&Image::from_bytes(&text)?, &load)?;
        for (index, kernel) in module.kernels().iter().enumerate() {
            let is_named = only.is_empty() || only.iter().any(|text| kernel.name.contains(text));
            if sample.next() != Some(true) || !is_named {
                continue;
            }
            let start = Instant::now();
            match module.precompile(index, Options::from(*arch)) {
                Ok(stored) if stored.origin == Origin::Disk => kept += 1,
                Ok(stored) => {
                    compiled += 1;
                    let (seconds, size) = (start.elapsed().as_secs_f64(), stored.size);
                    println!("{seconds:8.2} s {size:8} bytes {name} {}", kernel.name);
                }
                Err(error) => {
                    failed += 1;
                    eprintln!("{} failed for {arch}: {error}", kernel.name);
                }
            }
        }
        Ok(())
    })?;
    ensure!(failed == 0, "{failed} of {} kernels failed for {arch}", failed + compiled + kept);
    println!("{} kernels for {arch}, of which {kept} were compiled before", compiled + kept);
    Ok(())
}
