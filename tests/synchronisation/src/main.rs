//! Generates CUDA C++ whose threads wait for each other, runs it on zluda, and compares its output
//! with one worked out on the host. See `docs/synchronisation.md`.

mod batch;
mod campaign;
mod case;
mod cuda;
mod expression;
mod facts;
mod generate;
mod grid;
mod model;
mod program;
mod worker;

use std::collections::BTreeSet;
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use zluda_devkit::build::{Build, OVERRIDE_VARIABLE};
use zluda_devkit::host::{self, Tool};

use crate::batch::{Plant, Producer};
use crate::campaign::{Campaign, Plan, Tally};

/// Runs generated CUDA C++ whose threads wait for each other on zluda's software GPU
#[derive(Parser)]
struct Options {
    /// How many programs to run
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    programs: usize,
    /// Runs only the programs with these numbers
    #[arg(long, value_name = "NUMBER", value_delimiter = ',')]
    only: Vec<usize>,
    /// Decides all programs and their inputs
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// A build or an install of zluda [default: $ZLUDA_DEV_BUILD]
    #[arg(long, value_name = "FOLDER")]
    build: Option<PathBuf>,
    /// The software GPUs, which take turns
    #[arg(long, value_delimiter = ',', default_value = "gfx1100,gfx1201,gfx1030,gfx1150")]
    targets: Vec<String>,
    /// The compilers that make PTX, which take turns
    #[arg(long, value_delimiter = ',', default_value = "nvcc13-O3,nvcc12-G,nvcc12-O3,nvcc13-G")]
    producers: Vec<Producer>,
    /// How many batches run at once [default: one for each core]
    #[arg(long)]
    jobs: Option<NonZero<usize>>,
    /// When to call the compilation or the run of a kernel a hang
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    hang_limit: u64,
    /// How many failures to write as programs; the others get only a line each
    #[arg(long, value_name = "COUNT", default_value_t = 10)]
    write: usize,
    /// Where those programs go [default: target/synchronisation]
    #[arg(long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// Prints each program as a whole source file, and runs nothing
    #[arg(long)]
    print: bool,
    /// Plants a fault, to test this program
    #[arg(long, value_name = "FAULT")]
    plant: Option<Plant>,
    #[arg(long, hide = true)]
    worker: Option<PathBuf>,
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    if let Some(job) = &options.worker {
        return worker::run(job).map(|()| ExitCode::SUCCESS);
    }
    let Options { seed, only, producers, targets, plant, .. } = options;
    let numbers: BTreeSet<_> =
        if only.is_empty() { (0..options.programs).collect() } else { only.into_iter().collect() };
    ensure!(!numbers.is_empty(), "give a count with --programs, or numbers with --only");
    let plan = Plan { seed, numbers: numbers.into_iter().collect(), producers, targets, plant };
    if options.print {
        plan.numbers.iter().for_each(|&number| print!("{}", plan.case(number).standalone()));
        return Ok(ExitCode::SUCCESS);
    }
    let build = match options.build {
        Some(folder) => Build { folder: std::path::absolute(folder)? },
        None => Build::from_override()?
            .context(format!("name a build with --build or {OVERRIDE_VARIABLE}"))?,
    };
    host::require(&[Tool::Gxx])?;
    let campaign = Campaign {
        plan,
        build,
        patience: Duration::from_secs(options.hang_limit),
        most_written: options.write,
        output: options.output.unwrap_or(zluda_devkit::workspace().join("target/synchronisation")),
        tally: Tally::default(),
    };
    campaign.run(options.jobs.map_or_else(std::thread::available_parallelism, Ok)?.get())?;
    println!("programs: {}", campaign.tally);
    Ok(if campaign.tally.failed.into_inner() > 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
