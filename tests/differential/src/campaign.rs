//! Hands out batches of cases to threads, until enough have been compared.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;
use zluda_devkit::status;

use crate::family::{Family, Name};
use crate::producer::Producer;
use crate::reduce::Finding;
use crate::subject::{Subject, Symptom, Verdict};
use crate::tally::{Counts, Tally};
use crate::trial::{Compiled, Machine};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(30);

pub struct Plan {
    pub seed: u64,
    /// How many of each family to compare.
    pub counts: [usize; 3],
    /// What to run in place of those.
    pub only: Vec<Name>,
    pub producers: Vec<Producer>,
    pub machines: Vec<Machine>,
    /// Whether each batch runs on every machine, and not on the next in turn.
    pub everywhere: bool,
    /// Whether to print the cases in place of running them.
    pub prints: bool,
    pub jobs: usize,
    pub time_limit: Option<Duration>,
    pub stops_at_failure: bool,
    pub most_reduced: usize,
    pub reduction_limit: Duration,
    pub output: PathBuf,
}

struct Batch {
    name: Name,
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

impl State {
    fn issue(&mut self, batch: Batch) -> Batch {
        self.issued[batch.name.family as usize] += batch.count;
        self.batches[batch.name.family as usize] += 1;
        batch
    }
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
        if !plan.only.is_empty() {
            let name = *plan.only.get(state.batches.iter().sum::<usize>())?;
            // Of the others, one kernel is one case.
            let count = match name.kernel {
                Some(kernel) if name.family != Family::Expressions => kernel + 1,
                _ => name.family.batch_size(),
            };
            return Some(state.issue(Batch { name, count }));
        }
        let unfinished = (0..3).filter(|&index| state.issued[index] < plan.counts[index]);
        let index =
            unfinished.min_by_key(|&index| state.issued[index] * 1000 / plan.counts[index])?;
        let family = Family::ALL[index];
        // Even a short campaign reaches every producer.
        let share = plan.counts[index].div_ceil(self.producers(family).len());
        let count = family.batch_size().min(share).min(plan.counts[index] - state.issued[index]);
        let name = Name { family, batch: state.batches[index], kernel: None };
        Some(state.issue(Batch { name, count }))
    }

    fn run(&self, &Batch { name, count }: &Batch) -> Result<()> {
        let (plan, family, start) = (self.plan, name.family, Instant::now());
        let producers = self.producers(family);
        let (lap, turn) = (name.batch / producers.len(), name.batch % producers.len());
        let (producer, next) = (producers[turn], (lap + turn) % plan.machines.len());
        let machines =
            if plan.everywhere { &plan.machines[..] } else { &plan.machines[next..=next] };
        let seed = Rng::with_seed(plan.seed).u64(..) ^ (name.batch as u64) << 2 ^ family as u64;
        let drawn = family.generate(Rng::with_seed(seed).u64(..), count)?.into_iter().enumerate();
        let (names, subjects): (Vec<_>, Vec<_>) = drawn
            .filter(|(kernel, _)| name.kernel.is_none_or(|only| only == *kernel))
            .map(|(kernel, subject)| (Name { kernel: Some(kernel), ..name }, subject))
            .unzip();
        if plan.prints {
            names
                .iter()
                .zip(&subjects)
                .for_each(|(name, it)| println!("// {name}\n{}", it.source()));
            return Ok(());
        }
        let generating = start.elapsed();
        let compiled = Compiled::new(&subjects, producer, false)?;

        let (mut findings, mut skipped, start) = (Vec::new(), 0, Instant::now());
        for machine in machines {
            let mut verdicts = Vec::new();
            let results = names.iter().zip(&subjects).zip(machine.run(&subjects, &compiled)?);
            for ((&name, subject), together) in results {
                for (subject, verdict) in separate(machine, producer, subject, together)? {
                    match verdict.clone() {
                        Verdict::Failed(failure) => {
                            let machine = machine.clone();
                            findings.push((name, Finding { subject, failure, producer, machine }));
                        }
                        Verdict::NotCompiled(why) => {
                            status("Skipped", format_args!("{name}, {}: {why}", producer.name()));
                        }
                        Verdict::Undefined => println!("FAILED {name}: it stopped the CPU"),
                        Verdict::Agreed { .. } | Verdict::NothingToCompare => {}
                    }
                    verdicts.push(verdict);
                }
            }
            let build = machine.build.folder.display().to_string();
            let (labels, counts) =
                ([producer.name(), machine.target.clone(), build], Counts::of(&verdicts));
            skipped = counts.skipped;
            self.state().tally.add(family, labels, counts);
        }

        let times =
            [generating, compiled.producer_time, compiled.cpu_compiler_time, start.elapsed()];
        self.record(family, skipped, times)?;
        // Each gets its line before the first takes minutes to reduce.
        for (name, finding) in &findings {
            let seconds = self.start.elapsed().as_secs();
            println!("FAILED {name} after {seconds} s, {}", finding.summary());
            self.state().is_stopped |= plan.stops_at_failure;
        }
        findings.into_iter().try_for_each(|(name, finding)| self.reduce(name, finding))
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

    fn reduce(&self, name: Name, mut finding: Finding) -> Result<()> {
        let plan = self.plan;
        let number = {
            let mut state = self.state();
            state.findings += 1;
            state.findings
        };
        if number <= plan.most_reduced && (number == 1 || !plan.stops_at_failure) {
            finding.reduce(plan.reduction_limit)?;
            std::fs::create_dir_all(&plan.output)?;
            let stem = plan.output.join(format!("seed{}-{number}", plan.seed));
            let report = finding.report(&stem, &plan.producers, &plan.machines)?;
            println!("REDUCED {name}, in {}.*:\n{report}", stem.display());
        }
        Ok(())
    }
}

/// Each case's verdict, with the subject that had it. If a kernel of several cases did not reach
/// its end, they are tried one by one.
fn separate(
    machine: &Machine,
    producer: Producer,
    subject: &Subject,
    mut verdicts: Vec<Verdict>,
) -> Result<Vec<(Subject, Verdict)>> {
    let is_shared = match &verdicts[0] {
        Verdict::Failed(failure) => !matches!(failure.symptom, Symptom::Wrong(_)),
        Verdict::NotCompiled(_) | Verdict::Undefined => true,
        Verdict::Agreed { .. } | Verdict::NothingToCompare => false,
    };
    if verdicts.len() > 1 && is_shared {
        let alone: Vec<_> = (0..subject.cases()).map(|case| subject.only(case)).collect();
        let own = machine.run(&alone, &Compiled::new(&alone, producer, false)?)?.concat();
        if verdicts[0].failure().is_none() || Counts::of(&own).failed > 0 {
            return Ok(alone.into_iter().zip(own).collect());
        }
        // It takes several of them to fail, which counts once.
        verdicts[1..].clone_from_slice(&own[1..]);
    }
    Ok(verdicts.into_iter().map(|verdict| (subject.clone(), verdict)).collect())
}
