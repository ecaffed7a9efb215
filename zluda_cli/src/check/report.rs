//! What `zluda check` prints.

use std::fmt::{self, Formatter};
use std::path::PathBuf;

use serde::Serialize;
use zluda_common::provenance::Provenance;

use super::findings::{Finding, Problem};
use super::imports::Imports;
use super::kernels::Kernels;
use super::verdict::Verdict;
use crate::output::{count, hanging};

/// How many items of a list the text shows without `--all`, and how much of each.
const SHOWN_ITEMS: usize = 5;
const SHOWN_CHARACTERS: usize = 160;

#[derive(Debug, Serialize)]
pub struct Report {
    pub verdict: Verdict,
    pub arch: String,
    pub findings: Vec<Finding>,
    pub files: Vec<FileReport>,
    #[serde(skip)]
    pub shows_all: bool,
}

#[derive(Debug, Serialize)]
pub struct FileReport {
    pub path: String,
    #[serde(skip)]
    pub real_path: PathBuf,
    #[serde(skip)]
    pub is_executable: bool,
    /// Of a file with GPU code.
    #[serde(skip)]
    pub provenance: Option<Provenance>,
    #[serde(flatten)]
    pub imports: Imports,
    pub loads_driver_at_run_time: bool,
    pub linked_statically: Option<&'static str>,
    #[serde(flatten)]
    pub code: Kernels,
}

impl FileReport {
    pub fn uses_cuda(&self) -> bool {
        let Self { imports, code, .. } = self;
        !imports.libraries.is_empty()
            || imports.functions > 0
            || self.loads_driver_at_run_time
            || self.linked_statically.is_some()
            || code.modules + code.kernels_without_ptx.len() + code.unusable_modules.len() > 0
    }
}

impl fmt::Display for FileReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.path)?;
        if !self.imports.libraries.is_empty() {
            writeln!(f, "  links {}", self.imports.libraries.join(", "))?;
        }
        if self.loads_driver_at_run_time {
            writeln!(f, "  opens libcuda at run time")?;
        }
        if self.code.modules > 0 {
            let kernels = count(self.code.kernels.len(), "kernel");
            writeln!(f, "  has PTX for {kernels} in {}", count(self.code.modules, "module"))?;
        }
        Ok(())
    }
}

impl Report {
    fn findings(&self, f: &mut Formatter, heading: &str, findings: &[Finding]) -> fmt::Result {
        if !findings.is_empty() {
            writeln!(f, "{heading}\n")?;
        }
        for Finding { path, detail, remedy, items, .. } in findings {
            writeln!(f, "{path}\n  {detail}{}", if items.is_empty() { "." } else { ":" })?;
            let shown = if self.shows_all { items.len() } else { SHOWN_ITEMS };
            for item in items.iter().take(shown) {
                // The mangled name of a template can fill a screen.
                let is_cut =
                    !self.shows_all && !item.contains(' ') && item.len() > SHOWN_CHARACTERS;
                match is_cut {
                    true => writeln!(f, "    {item:.SHOWN_CHARACTERS$}...")?,
                    false => writeln!(f, "    {}", hanging(item, 4))?,
                }
            }
            if items.len() > shown {
                writeln!(f, "    ... and {} more (--all lists them)", items.len() - shown)?;
            }
            if let Some(remedy) = remedy {
                writeln!(f, "  Remedy: {remedy}")?;
            }
            writeln!(f)?;
        }
        Ok(())
    }

    fn scope(&self, f: &mut Formatter) -> fmt::Result {
        let sum = |part: fn(&Kernels) -> usize| self.files.iter().map(|it| part(&it.code)).sum();
        let (kernels, tried): (usize, usize) =
            (sum(|it| it.kernels.len()), sum(|it| it.kernels_tried));
        let files = count(self.files.len(), "file");
        write!(f, "CUDA is used in {files}, with PTX for {}", count(kernels, "kernel"))?;
        if tried < kernels {
            write!(f, ", of which {tried} were tried (--all tries the rest)")?;
        }
        writeln!(
            f,
            ".\nNot checked: functions found at run time (as a static CUDA runtime does), and \
             kernels generated at run time."
        )
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let arch = &self.arch;
        let (stopping, lesser) =
            self.findings.split_at(self.findings.partition_point(|it| it.stops));
        let (lesser, if_reached) =
            lesser.split_at(lesser.partition_point(|it| it.problem != Problem::MissingHardware));
        match self.verdict {
            Verdict::NoCuda => {
                return writeln!(
                    f,
                    "Found no use of CUDA. If the program loads plug-ins, check the folder that \
                     holds them."
                );
            }
            Verdict::Ready => {
                writeln!(f, "Found nothing that is likely to stop the program on {arch}.")?
            }
            Verdict::Problems => {
                self.findings(f, &format!("Likely to stop the program on {arch}:"), stopping)?;
            }
        }
        self.findings(
            f,
            "These kernels fail only if a thread reaches the instruction:",
            if_reached,
        )?;
        if self.shows_all {
            self.findings(f, "These matter only if the program uses that part:", lesser)?;
            self.files.iter().try_for_each(|file| file.fmt(f))?;
        } else if !lesser.is_empty() {
            let lesser = count(lesser.len(), "lesser finding");
            writeln!(f, "--all lists {lesser}, in parts that the program may not use.")?;
        }
        self.scope(f)
    }
}
