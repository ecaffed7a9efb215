//! Hands out batches of cases to threads, until enough have been compared.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;
use zluda_devkit::status;

use crate::producer::Producer;
use crate::reduce::Finding;
use crate::subject::{Subject, Symptom, Verdict};
use crate::tally::{Counts, Tally};
use crate::trial::{Compiled, Machine};
use crate::{csmith, generate};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Expressions,
    Programs,
    Csmith,
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["expressions", "programs", "csmith"][*self as usize])
    }
}

impl Family {
    pub const ALL: [Self; 3] = [Self::Expressions, Self::Programs, Self::Csmith];

    /// Enough to hide the time that a compiler and a worker take to start.
    fn batch_size(self) -> usize {
        [800, 25, 6][self as usize]
    }

    pub fn suits(self, producer: Producer) -> bool {
        match self {
            Self::Expressions => !matches!(producer, Producer::ClangLight | Producer::ClangPlain),
            Self::Programs => true,
            Self::Csmith => producer.is_clang(),
        }
    }

    fn generate(self, seed: u64, count: usize) -> Result<Vec<Subject>> {
        let kernels = match self {
            Self::Expressions => generate::expressions(seed, count),
            Self::Programs => generate::programs(seed, count),
            Self::Csmith => {
                let mut rng = Rng::with_seed(seed);
                let program = |_| csmith::Program::generate(rng.u32(..)).map(Subject::Csmith);
                return (0..count).map(program).collect();
            }
        };
        Ok(kernels.into_iter().map(Subject::Generated).collect())
    }
}

pub struct Plan {
    pub seed: u64,
    /// How many of each family to compare.
    pub counts: [usize; 3],
    pub producers: Vec<Producer>,
    pub machines: Vec<Machine>,
    /// Whether each batch runs on every machine, and not on the next in turn.
    pub everywhere: bool,
    pub jobs: usize,
    pub time_limit: Option<Duration>,
    pub stops_at_failure: bool,
    pub most_reduced: usize,
    pub reduction_limit: Duration,
    pub output: PathBuf,
}

struct Batch {
    family: Family,
    number: usize,
    count: usize,
}

#[derive(Default)]
struct State {
    tally: Tally,
    batches: [usize; 3],
    /// Cases that have been handed out, less those that were skipped.
    issued: [usize; 3],
    findings: usize,
    is_stopped: bool,
    last_progress: Duration,
}

struct Campaign<'a> {
    plan: &'a Plan,
    start: Instant,
    state: Mutex<State>,
}

pub fn run(plan: &Plan) -> Result<Tally> {
    let campaign = Campaign { plan, start: Instant::now(), state: Mutex::default() };
    let work = || {
        let outcome =
            std::iter::from_fn(|| campaign.next_batch()).try_for_each(|it| campaign.run(&it));
        campaign.state().is_stopped |= outcome.is_err();
        outcome
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..plan.jobs).map(|_| scope.spawn(work)).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("a thread panicked"))
    })?;
    Ok(std::mem::take(&mut campaign.state().tally))
}

impl Campaign<'_> {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn producers(&self, family: Family) -> Vec<Producer> {
        self.plan.producers.iter().copied().filter(|producer| family.suits(*producer)).collect()
    }

    /// A batch of the family that is furthest behind.
    fn next_batch(&self) -> Option<Batch> {
        let (plan, mut state) = (self.plan, self.state());
        if state.is_stopped || plan.time_limit.is_some_and(|limit| self.start.elapsed() > limit) {
            return None;
        }
        let unfinished = (0..3).filter(|&index| state.issued[index] < plan.counts[index]);
        let index =
            unfinished.min_by_key(|&index| state.issued[index] * 1000 / plan.counts[index])?;
        let family = Family::ALL[index];
        // Even a short campaign reaches every producer.
        let share = plan.counts[index].div_ceil(self.producers(family).len());
        let count = family.batch_size().min(share).min(plan.counts[index] - state.issued[index]);
        state.issued[index] += count;
        state.batches[index] += 1;
        Some(Batch { family, number: state.batches[index] - 1, count })
    }

    fn run(&self, &Batch { family, number, count }: &Batch) -> Result<()> {
        let (plan, producers, start) = (self.plan, self.producers(family), Instant::now());
        let (lap, turn) = (number / producers.len(), number % producers.len());
        let (producer, next) = (producers[turn], (lap + turn) % plan.machines.len());
        let machines =
            if plan.everywhere { &plan.machines[..] } else { &plan.machines[next..=next] };
        let seed = Rng::with_seed(plan.seed).u64(..) ^ (number as u64) << 2 ^ family as u64;
        let subjects = family.generate(Rng::with_seed(seed).u64(..), count)?;
        let generating = start.elapsed();
        let compiled = Compiled::new(&subjects, producer, false)?;

        let (mut findings, mut skipped, start) = (Vec::new(), 0, Instant::now());
        for machine in machines {
            let mut verdicts = Vec::new();
            for (subject, together) in subjects.iter().zip(machine.run(&subjects, &compiled)?) {
                for (subject, own) in separate(machine, producer, subject, together)? {
                    findings.extend(own.iter().filter_map(Verdict::failure).map(|failure| {
                        let (subject, failure) = (subject.clone(), failure.clone());
                        Finding { subject, failure, producer, machine: machine.clone() }
                    }));
                    verdicts.extend(own);
                }
            }
            for verdict in &verdicts {
                match verdict {
                    Verdict::NotCompiled(why) => {
                        status("Skipped", format_args!("{}: {why}", producer.name()))
                    }
                    Verdict::Undefined => {
                        println!("FAILED {family} {number}: a case stopped the CPU")
                    }
                    _ => {}
                }
            }
            let build = machine.build.folder.display().to_string();
            let counts = Counts::of(&verdicts);
            skipped = counts.skipped;
            self.state().tally.add(
                family,
                [producer.name(), machine.target.clone(), build],
                counts,
            );
        }

        let times =
            [generating, compiled.producer_time, compiled.cpu_compiler_time, start.elapsed()];
        self.record(family, skipped, times)?;
        findings.into_iter().try_for_each(|finding| self.present(family, finding))
    }

    fn record(&self, family: Family, skipped: usize, times: [Duration; 4]) -> Result<()> {
        let (mut state, elapsed) = (self.state(), self.start.elapsed());
        state.issued[family as usize] -= skipped;
        state.tally.add_times(family, times);
        if elapsed > state.last_progress + PROGRESS_INTERVAL {
            state.last_progress = elapsed;
            status(&format!("{} s", elapsed.as_secs()), state.tally.progress());
        }
        let total = state.tally.total(family);
        ensure!(total.skipped <= total.agreed + total.failed + 20, "most {family} are skipped");
        Ok(())
    }

    fn present(&self, family: Family, mut finding: Finding) -> Result<()> {
        let plan = self.plan;
        let number = {
            let mut state = self.state();
            state.is_stopped |= plan.stops_at_failure;
            state.findings += 1;
            state.findings
        };
        let seconds = self.start.elapsed().as_secs();
        println!("FAILED {number} ({family}, after {seconds} s): {}", finding.summary());
        if number <= plan.most_reduced && (number == 1 || !plan.stops_at_failure) {
            finding.reduce(plan.reduction_limit)?;
            std::fs::create_dir_all(&plan.output)?;
            let stem = plan.output.join(format!("seed{}-{number}", plan.seed));
            let report = finding.report(&stem, &plan.producers, &plan.machines)?;
            println!("REDUCED {number}, in {}.*:\n{report}", stem.display());
        }
        Ok(())
    }
}

/// If a kernel of several cases did not reach its end, tries each case alone.
fn separate(
    machine: &Machine,
    producer: Producer,
    subject: &Subject,
    mut together: Vec<Verdict>,
) -> Result<Vec<(Subject, Vec<Verdict>)>> {
    let is_shared = match &together[0] {
        Verdict::Failed(failure) => !matches!(failure.symptom, Symptom::Wrong(_)),
        Verdict::NotCompiled(_) | Verdict::Undefined => true,
        Verdict::Agreed { .. } | Verdict::NothingToCompare => false,
    };
    if together.len() == 1 || !is_shared {
        return Ok(vec![(subject.clone(), together)]);
    }
    let alone: Vec<_> = (0..subject.cases()).map(|case| subject.only(case)).collect();
    let verdicts = machine.run(&alone, &Compiled::new(&alone, producer, false)?)?;
    if together[0].failure().is_some() && Counts::of(verdicts.iter().flatten()).failed == 0 {
        // It takes several of them to fail, which counts once.
        together[1..].fill(Verdict::NothingToCompare);
        return Ok(vec![(subject.clone(), together)]);
    }
    Ok(alone.into_iter().zip(verdicts).collect())
}
