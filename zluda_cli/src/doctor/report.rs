//! What `zluda doctor` found.

use std::fmt;

use serde::Serialize;

use crate::output::{count, hanging};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    /// Worth knowing, but programs will run.
    Note,
    Problem,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub topic: &'static str,
    pub status: Status,
    pub detail: String,
    pub remedy: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub problems: usize,
    pub findings: Vec<Finding>,
}

/// Adds findings on one topic.
pub struct Topic<'a> {
    report: &'a mut Report,
    name: &'static str,
}

impl Report {
    pub fn on(&mut self, name: &'static str) -> Topic<'_> {
        Topic { report: self, name }
    }
}

impl Topic<'_> {
    pub fn ok(&mut self, detail: impl fmt::Display) {
        self.add(Status::Ok, detail.to_string(), None);
    }

    pub fn note(&mut self, detail: impl fmt::Display) {
        self.add(Status::Note, detail.to_string(), None);
    }

    pub fn problem(&mut self, detail: impl fmt::Display, remedy: impl fmt::Display) {
        self.add(Status::Problem, detail.to_string(), Some(remedy.to_string()));
    }

    pub fn add(&mut self, status: Status, detail: String, remedy: Option<String>) {
        self.report.problems += usize::from(status == Status::Problem);
        self.report.findings.push(Finding { topic: self.name, status, detail, remedy });
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MARGIN: usize = 22;
        for Finding { topic, status, detail, remedy } in &self.findings {
            let status = match status {
                Status::Ok => "ok",
                Status::Note => "note",
                Status::Problem => "PROBLEM",
            };
            writeln!(f, "{status:9}{topic:13}{}", hanging(detail, MARGIN))?;
            if let Some(remedy) = remedy {
                writeln!(f, "{:MARGIN$}Remedy: {}", "", hanging(remedy, MARGIN))?;
            }
        }
        match self.problems {
            0 => writeln!(f, "\nNo problems found."),
            problems => {
                writeln!(f, "\n{} found. Start with the first.", count(problems, "problem"))
            }
        }
    }
}
