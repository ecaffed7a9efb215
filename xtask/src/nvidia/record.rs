//! The latest result of each case on NVIDIA's card.

use std::fs;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use zluda_devkit::workspace;

use crate::report::{Outcome, Report};

const FILE: &str = "tests/nvidia-record.csv";

#[derive(Serialize, Deserialize)]
struct Row {
    case: String,
    verdict: String,
    remark: String,
    machine: String,
    commit: String,
}

/// Replaces the rows of the cases that start with `filter`.
pub fn update(report: &Report, machine: &str, commit: &str, filter: &str) -> Result<()> {
    let path = workspace().join(FILE);
    let text = fs::read(&path).context(FILE)?;
    let mut rows: Vec<Row> =
        csv::Reader::from_reader(&text[..]).deserialize().collect::<Result<_, _>>()?;
    rows.retain(|row| !row.case.starts_with(filter));
    rows.extend(report.steps.iter().map(|step| {
        let (verdict, remark) = match &step.outcome {
            Some(Outcome::Passed(remark)) => ("passed", remark.as_str()),
            Some(Outcome::Skipped(reason)) => ("skipped", reason.as_str()),
            None => ("failed", ""),
        };
        let [case, verdict, remark, machine, commit] =
            [&step.name, verdict, remark, machine, commit].map(String::from);
        Row { case, verdict, remark, machine, commit }
    }));
    rows.sort_by(|a, b| a.case.cmp(&b.case));
    let mut writer = csv::Writer::from_path(path)?;
    rows.iter().try_for_each(|row| writer.serialize(row))?;
    Ok(writer.flush()?)
}
