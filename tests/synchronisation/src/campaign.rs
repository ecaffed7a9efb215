//! Shares out a campaign's programs between producers, targets and threads.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, ensure};
use zluda_campaign::source::Complaint;
use zluda_devkit::build::Build;
use zluda_devkit::status;

use crate::batch::{self, Machine, Plant, Producer};
use crate::case::Case;

/// The most programs in one run of nvcc, which spends seconds on headers.
const BATCH_SIZE: usize = 100;

pub struct Plan {
    pub seed: u64,
    /// A program's number also decides its producer and its target.
    pub numbers: Vec<usize>,
    pub producers: Vec<Producer>,
    pub targets: Vec<String>,
    pub plant: Option<Plant>,
}

pub struct Campaign {
    pub plan: Plan,
    pub build: Build,
    pub patience: Duration,
    pub most_written: usize,
    pub output: PathBuf,
    pub tally: Tally,
}

#[derive(Default)]
pub struct Tally {
    pub right: AtomicUsize,
    pub failed: AtomicUsize,
    pub skipped: AtomicUsize,
}

impl Plan {
    /// How many programs with the same producer come before this one.
    fn lap(&self, number: usize) -> usize {
        number / self.producers.len()
    }

    fn producer(&self, number: usize) -> Producer {
        self.producers[number % self.producers.len()]
    }

    fn target(&self, number: usize) -> &str {
        &self.targets[self.lap(number) % self.targets.len()]
    }

    pub fn case(&self, number: usize) -> Case {
        let mut case = Case::new(self.seed, number, self.lap(number) % BATCH_SIZE);
        self.plant.inspect(|plant| plant.apply(&mut case));
        case
    }

    fn batches(&self) -> Vec<Vec<usize>> {
        let mut batches = BTreeMap::<_, Vec<_>>::new();
        for &number in &self.numbers {
            let key = (self.lap(number) / BATCH_SIZE, number % self.producers.len());
            batches.entry(key).or_default().push(number);
        }
        batches.into_values().collect()
    }
}

impl Campaign {
    pub fn run(&self, jobs: usize) -> Result<()> {
        let (batches, next) = (self.plan.batches(), AtomicUsize::new(0));
        let work = || {
            let mut taken = std::iter::from_fn(|| batches.get(next.fetch_add(1, Relaxed)));
            taken
                .try_for_each(|batch| self.run_batch(batch))
                .inspect_err(|_| next.store(batches.len(), Relaxed))
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("a thread panicked"))
        })
    }

    fn run_batch(&self, numbers: &[usize]) -> Result<()> {
        self.run_cases(&numbers.iter().map(|&number| self.plan.case(number)).collect::<Vec<_>>())?;
        status("Checked", format_args!("{} of {}", self.tally, self.plan.numbers.len()));
        Ok(())
    }

    /// Compiles cases as one file, or each half of them if their producer fails.
    fn run_cases(&self, cases: &[Case]) -> Result<()> {
        let Self { plan, build, patience, .. } = self;
        let folder = tempfile::Builder::new().prefix("synchronisation-").tempdir()?;
        let ptx = folder.path().join("batch.ptx");
        let producer = plan.producer(cases[0].number);
        if let Err(Complaint(why)) = producer.compile(cases, &ptx)? {
            let [case] = cases else {
                return cases.chunks(cases.len().div_ceil(2)).try_for_each(|it| self.run_cases(it));
            };
            println!("SKIPPED {}, which {} does not compile: {why}", case.number, producer.name());
            let skipped = self.tally.skipped.fetch_add(1, Relaxed) + 1;
            ensure!(skipped <= plan.numbers.len().div_ceil(100), "too many programs are skipped");
            return Ok(());
        }
        let mut by_target = BTreeMap::<_, Vec<_>>::new();
        cases
            .iter()
            .for_each(|case| by_target.entry(plan.target(case.number)).or_default().push(case));
        for (target, cases) in by_target {
            let machine = Machine { build, target, patience: *patience };
            machine.run(&ptx, &cases, |case, failure| self.record(case, failure))?;
        }
        Ok(())
    }

    fn record(&self, case: &Case, failure: Option<String>) -> Result<()> {
        let Some(failure) = failure else {
            self.tally.right.fetch_add(1, Relaxed);
            return Ok(());
        };
        let (plan, number) = (&self.plan, case.number);
        let (producer, target) = (plan.producer(number), plan.target(number));
        let summary = format!("{} on {target}: {failure}", producer.name());
        println!("FAILED {number}, {summary}");
        if self.tally.failed.fetch_add(1, Relaxed) < self.most_written {
            std::fs::create_dir_all(&self.output)?;
            let stem = self.output.join(format!("seed{}-{number}", plan.seed));
            batch::write_failure(case, producer, target, &summary, &stem)?;
            println!("  in {}.cu", stem.display());
        }
        Ok(())
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [right, failed, skipped] =
            [&self.right, &self.failed, &self.skipped].map(|it| it.load(Relaxed));
        write!(f, "{right} right and {failed} failed")?;
        if skipped > 0 { write!(f, ", with {skipped} skipped") } else { Ok(()) }
    }
}
