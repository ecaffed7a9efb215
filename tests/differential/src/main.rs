//! Runs generated CUDA C++ on the CPU and, through real compilers, on zluda, and compares the
//! results. Nothing here knows what a PTX instruction means. See `docs/differential.md`.

mod blame;
mod campaign;
mod csmith;
mod family;
mod generate;
mod interface;
mod kernel;
mod producer;
mod reduce;
mod report;
mod rounds;
mod simplify;
mod standalone;
mod subject;
mod tally;
mod tree;
mod trial;
mod types;
mod values;
mod worker;

use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use zluda_devkit::build::{Build, OVERRIDE_VARIABLE};
use zluda_devkit::host::{self, Tool};
use zluda_devkit::nvidia;

use crate::campaign::Plan;
use crate::family::{Family, Name};
use crate::producer::Producer;
use crate::trial::{Machine, Plant};

/// Runs generated CUDA C++ on the CPU and on zluda's software GPU, and compares the results
#[derive(Parser)]
struct Options {
    /// How many expressions to compare
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    expressions: usize,
    /// How many programs to compare
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    programs: usize,
    /// How many of Csmith's programs to compare
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    csmith: usize,
    /// Runs only these batches or kernels of the campaign with this seed
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<Name>,
    /// Decides all cases and their inputs
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// A build or an install of zluda; several take turns [default: $ZLUDA_DEV_BUILD]
    #[arg(long = "build", value_name = "FOLDER")]
    builds: Vec<PathBuf>,
    /// The software GPUs, which take turns
    #[arg(long, value_delimiter = ',', default_value = "gfx1100,gfx1201,gfx1030,gfx1150")]
    targets: Vec<String>,
    /// The compilers that make PTX, which take turns [default: all]
    #[arg(long, value_delimiter = ',')]
    producers: Vec<Producer>,
    /// Runs every case on each build and each target
    #[arg(long)]
    everywhere: bool,
    /// Steps for zluda's compiler to leave out [default: $ZLUDA_SKIP_STEPS]
    #[arg(long, value_name = "STEP,...")]
    skip_steps: Option<String>,
    /// How many batches run at once [default: one for each core]
    #[arg(long)]
    jobs: Option<NonZero<usize>>,
    /// Starts no batch after this time
    #[arg(long, value_name = "SECONDS")]
    time_limit: Option<u64>,
    /// Starts no batch after a failure, and reduces only that one
    #[arg(long)]
    stop_at_failure: bool,
    /// How many failures to reduce; the others get a line each
    #[arg(long, value_name = "COUNT", default_value_t = 5)]
    reduce: usize,
    /// How long to reduce one failure
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    reduce_limit: u64,
    /// When to call the compilation or the run of a kernel a hang
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    hang_limit: u64,
    /// Where reduced failures go [default: target/differential]
    #[arg(long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// Prints the cases' source, and runs nothing
    #[arg(long)]
    print: bool,
    /// Plants a fault, to test this program
    #[arg(long, value_name = "WHERE")]
    plant: Option<Plant>,
    #[arg(long, hide = true)]
    worker: Option<PathBuf>,
}

impl Options {
    fn machines(&self) -> Result<Vec<Machine>> {
        let named =
            self.builds.iter().map(|folder| Ok(Build { folder: std::path::absolute(folder)? }));
        let mut builds = named.collect::<Result<Vec<_>>>()?;
        if builds.is_empty() {
            let advice = format!("name a build with --build or {OVERRIDE_VARIABLE}");
            builds.push(Build::from_override()?.context(advice)?);
        }
        let machine = |build: &Build, target: &String| Machine {
            build: build.clone(),
            target: target.clone(),
            skipped_steps: self.skip_steps.clone().or(std::env::var("ZLUDA_SKIP_STEPS").ok()),
            patience: Duration::from_secs(self.hang_limit),
            plant: self.plant,
        };
        Ok(builds
            .iter()
            .flat_map(|build| self.targets.iter().map(|it| machine(build, it)))
            .collect())
    }

    fn plan(self) -> Result<Plan> {
        let counts = [self.expressions, self.programs, self.csmith];
        let has_work = counts != [0; 3] || !self.only.is_empty();
        ensure!(has_work, "give a count with --expressions, --programs or --csmith");
        let producers = match &self.producers[..] {
            [] => Producer::value_variants().to_vec(),
            chosen => chosen.to_vec(),
        };
        for (family, count) in Family::ALL.into_iter().zip(counts) {
            let has_producer = producers.iter().any(|producer| family.suits(*producer));
            let is_needed = count > 0 || self.only.iter().any(|name| name.family == family);
            ensure!(has_producer || !is_needed, "none of these producers is used for {family}");
        }
        Ok(Plan {
            seed: self.seed,
            counts,
            producers,
            machines: self.machines()?,
            only: self.only,
            prints: self.print,
            everywhere: self.everywhere,
            jobs: self.jobs.map_or_else(std::thread::available_parallelism, Ok)?.get(),
            time_limit: self.time_limit.map(Duration::from_secs),
            stops_at_failure: self.stop_at_failure,
            most_reduced: self.reduce,
            reduction_limit: Duration::from_secs(self.reduce_limit),
            output: self.output.unwrap_or(zluda_devkit::workspace().join("target/differential")),
        })
    }
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    if let Some(job) = &options.worker {
        return worker::run(job).map(|()| ExitCode::SUCCESS);
    }
    let plan = options.plan()?;
    if !nvidia::is_under_test() {
        host::require(&[Tool::Gxx, Tool::Llvm, Tool::Clang, Tool::Lld])?;
    }
    let tally = campaign::run(&plan)?;
    print!("{tally}");
    let has_failed = Family::ALL.into_iter().any(|family| tally.total(family).failed > 0);
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
