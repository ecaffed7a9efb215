//! `zluda check`

mod imports;
mod report;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use zluda_jit::protocol::{Refusal, Target};
use zluda_jit::{Config, ErrorKind, Jit, Storage};

use crate::Outcome;
use crate::elf::HostElf;
use crate::install::Install;
use crate::output::Format;
use crate::scan::{self, Code, Contents, ScannedFile};
use crate::work::{self, Jobs, Progress};
use imports::Coverage;
use report::{FileReport, Report, UnsupportedKernel, Verdict};

#[derive(clap::Args, Debug)]
pub struct Arguments {
    /// Programs, libraries, PTX files and folders
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The GPU to check for
    #[arg(long, value_name = "GPU", default_value = "gfx1100")]
    arch: Target,
    /// List every kernel and function, however many there are
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    format: Format,
}

/// What one module turned out to be, and which of its kernels the compiler refuses.
struct Examined<'a> {
    code: Code<'a>,
    contents: Contents,
    refusals: zluda_jit::Result<Vec<Refusal>>,
}

pub fn run(install: Install, arguments: Arguments) -> Result<Outcome> {
    let files = scan::scan(&arguments.paths)?;
    let coverage = Coverage::read(install)?;
    let workers = arguments.jobs.count();
    let storage = Storage::Nowhere { reason: "a check changes nothing" };
    let jit = Jit::new(Config { storage, precompiled: Vec::new(), workers, ..install.config() });

    let code: Vec<_> = files.iter().flat_map(ScannedFile::code).collect();
    let progress = Progress::new("checking modules", code.len());
    let options = arguments.arch.into();
    let examined = work::map(workers, progress, code.into_iter(), |code| {
        let module = code.module(&jit);
        let refusals = module.as_ref().map_or(Ok(Vec::new()), |module| module.refusals(options));
        Examined { code, contents: code.contents(&module), refusals }
    });

    let mut errors = examined.iter().filter_map(|each| each.refusals.as_ref().err());
    if let Some(error) = errors.find(|error| error.kind == ErrorKind::CompilerMissing) {
        return Err(error.clone().into());
    }
    let without_ptx = scan::kernels_without_ptx(examined.iter().map(|each| &each.contents));
    let mut remaining = examined.as_slice();
    let mut reports = Vec::new();
    for file in &files {
        let examined = remaining.split_off(..file.code().count()).unwrap_or_default();
        let mut report = summarise(file, examined);
        report.kernels_without_ptx.retain(|kernel| without_ptx.contains(kernel.as_str()));
        report.imports =
            HostElf::parse(&file.bytes).map(|elf| coverage.examine(&elf)).unwrap_or_default();
        report.loads_driver_at_run_time =
            report.imports.libraries.is_empty() && file.names_driver();
        reports.extend(Some(report).filter(FileReport::uses_cuda));
    }
    let report = Report::new(arguments.arch, reports, arguments.all);
    arguments.format.print(&report)?;
    Ok(if report.verdict == Verdict::Problems { Outcome::Problems } else { Outcome::Fine })
}

fn summarise(file: &ScannedFile, examined: &[Examined]) -> FileReport {
    let mut report = FileReport { path: file.path.display().to_string(), ..FileReport::default() };
    let mut unsupported = BTreeMap::new();
    for Examined { code, contents, refusals } in examined {
        match contents {
            Contents::Module(module) => {
                report.modules += 1;
                report.kernels.extend(module.kernels.iter().cloned());
            }
            Contents::MachineCode(kernels) => {
                report.kernels_without_ptx.extend(kernels.iter().cloned())
            }
            Contents::Unusable { error, .. } => report.unusable_modules.push(code.describe(error)),
            Contents::Nothing => {}
        }
        match refusals {
            Ok(refusals) => {
                for Refusal { kernel, failure } in refusals {
                    unsupported.entry(kernel).or_insert(&failure.message);
                }
            }
            Err(error) => report.unusable_modules.push(code.describe(error)),
        }
    }
    let kernels =
        unsupported.into_iter().map(|(kernel, message)| UnsupportedKernel::new(kernel, message));
    report.unsupported_kernels = kernels.collect();
    report
}
