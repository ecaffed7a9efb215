//! What a campaign has done so far.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use crate::family::Family;
use crate::subject::Verdict;

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub agreed: usize,
    pub failed: usize,
    /// Not compiled by the producer, or without a result to compare.
    pub skipped: usize,
    pub values: usize,
}

impl Counts {
    pub fn of<'a>(verdicts: impl IntoIterator<Item = &'a Verdict>) -> Self {
        let mut counts = Self::default();
        for verdict in verdicts {
            match verdict {
                Verdict::Agreed { values } => {
                    counts.agreed += 1;
                    counts.values += values;
                }
                Verdict::Failed(_) | Verdict::Undefined => counts.failed += 1,
                Verdict::NothingToCompare | Verdict::NotCompiled(_) => counts.skipped += 1,
            }
        }
        counts
    }

    fn add(&mut self, other: Self) {
        self.agreed += other.agreed;
        self.failed += other.failed;
        self.skipped += other.skipped;
        self.values += other.values;
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} agreed, {} failed, {} skipped", self.agreed, self.failed, self.skipped)
    }
}

/// The stages of a batch, in the order of their times.
const STAGES: [&str; 4] = ["generating", "producer", "CPU's compiler", "zluda"];

#[derive(Default)]
struct Record {
    total: Counts,
    /// By producer, by target and by build.
    parts: [BTreeMap<String, Counts>; 3],
    times: [Duration; STAGES.len()],
}

#[derive(Default)]
pub struct Tally(BTreeMap<Family, Record>);

impl Tally {
    /// `labels` name the producer, the target and the build.
    pub fn add(&mut self, family: Family, labels: [String; 3], counts: Counts) {
        let record = self.0.entry(family).or_default();
        record.total.add(counts);
        for (part, label) in record.parts.iter_mut().zip(labels) {
            part.entry(label).or_default().add(counts);
        }
    }

    pub fn add_times(&mut self, family: Family, times: [Duration; STAGES.len()]) {
        let sums = &mut self.0.entry(family).or_default().times;
        sums.iter_mut().zip(times).for_each(|(sum, time)| *sum += time);
    }

    pub fn total(&self, family: Family) -> Counts {
        self.0.get(&family).map(|record| record.total).unwrap_or_default()
    }

    pub fn progress(&self) -> String {
        let families = self.0.iter().map(|(family, record)| format!("{family}: {}", record.total));
        families.collect::<Vec<_>>().join("; ")
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (family, Record { total, parts, times }) in &self.0 {
            for (label, counts) in parts.iter().flatten() {
                writeln!(f, "  {label:12} {counts}")?;
            }
            let runs = (total.agreed + total.failed).max(1) as u32;
            let each = |(stage, time): (&&str, &Duration)| format!("{stage} {:.2?}", *time / runs);
            let times: Vec<_> = STAGES.iter().zip(times).map(each).collect();
            writeln!(f, "  time for each: {}", times.join(", "))?;
            writeln!(f, "{family}: {total}; {} values compared", total.values)?;
        }
        Ok(())
    }
}
