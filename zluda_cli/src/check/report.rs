//! What `zluda check` found.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Formatter};

use serde::{Serialize, Serializer};
use zluda_jit::protocol::Target;

use super::imports::Imports;
use crate::output::{count, hanging};

/// How many items of a list the text shows without `--all`.
const SHOWN: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Ready,
    Problems,
    NoCuda,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub verdict: Verdict,
    arch: String,
    files: Vec<FileReport>,
    #[serde(skip)]
    shown: usize,
}

#[derive(Debug, Default, Serialize)]
pub struct FileReport {
    pub path: String,
    #[serde(flatten)]
    pub imports: Imports,
    pub loads_driver_at_run_time: bool,
    pub modules: usize,
    /// Those with PTX.
    #[serde(serialize_with = "length")]
    pub kernels: BTreeSet<String>,
    pub kernels_without_ptx: BTreeSet<String>,
    pub unsupported_kernels: Vec<UnsupportedKernel>,
    pub unusable_modules: Vec<String>,
}

fn length<S: Serializer>(set: &BTreeSet<String>, serializer: S) -> Result<S::Ok, S::Error> {
    set.len().serialize(serializer)
}

#[derive(Debug, Serialize)]
pub struct UnsupportedKernel {
    kernel: String,
    /// The message without its place, so that kernels with one cause can be listed together.
    cause: String,
    message: String,
}

impl UnsupportedKernel {
    pub fn new(kernel: &str, message: &str) -> Self {
        let first_line = message.lines().next().unwrap_or_default();
        let cause = first_line.split_once("\": ").map_or(first_line, |(_, cause)| cause);
        Self { kernel: kernel.to_owned(), cause: cause.to_owned(), message: message.to_owned() }
    }
}

impl FileReport {
    fn has_problems(&self) -> bool {
        let Imports { libraries_not_replaced, unimplemented_imports, unknown_imports, .. } =
            &self.imports;
        !(libraries_not_replaced.is_empty()
            && unimplemented_imports.is_empty()
            && unknown_imports.is_empty()
            && self.kernels_without_ptx.is_empty()
            && self.unsupported_kernels.is_empty()
            && self.unusable_modules.is_empty())
    }

    pub fn uses_cuda(&self) -> bool {
        let links_cuda = !self.imports.libraries.is_empty() || self.loads_driver_at_run_time;
        links_cuda || self.modules > 0 || self.has_problems()
    }
}

impl Report {
    pub fn new(target: Target, files: Vec<FileReport>, show_all: bool) -> Self {
        let verdict = match files.iter().any(FileReport::has_problems) {
            true => Verdict::Problems,
            false if files.is_empty() => Verdict::NoCuda,
            false => Verdict::Ready,
        };
        Self {
            verdict,
            arch: target.to_string(),
            files,
            shown: if show_all { usize::MAX } else { SHOWN },
        }
    }

    fn list(&self, f: &mut Formatter, indent: usize, items: &[impl AsRef<str>]) -> fmt::Result {
        for item in items.iter().take(self.shown) {
            writeln!(f, "{:indent$}{}", "", hanging(item.as_ref(), indent))?;
        }
        match items.len().saturating_sub(self.shown) {
            0 => Ok(()),
            more => writeln!(f, "{:indent$}... and {more} more (--all lists them)", ""),
        }
    }

    fn section<'a>(
        &self,
        f: &mut Formatter,
        noun: &str,
        problem: &str,
        items: impl IntoIterator<Item = &'a String>,
    ) -> fmt::Result {
        let items: Vec<_> = items.into_iter().collect();
        if !items.is_empty() {
            writeln!(f, "  {} {problem}:", count(items.len(), noun))?;
        }
        self.list(f, 4, &items)
    }

    fn file(&self, f: &mut Formatter, file: &FileReport) -> fmt::Result {
        let imports = &file.imports;
        writeln!(f, "{}", file.path)?;
        if !imports.libraries.is_empty() {
            writeln!(f, "  links {}", imports.libraries.join(", "))?;
        }
        if file.loads_driver_at_run_time {
            writeln!(f, "  opens libcuda at run time")?;
        }
        if file.modules > 0 {
            let (kernels, modules) =
                (count(file.kernels.len(), "kernel"), count(file.modules, "module"));
            writeln!(f, "  has PTX for {kernels} in {modules}")?;
        }
        let not_replaced = "that zluda does not replace, so calls will fail";
        self.section(f, "NVIDIA library file", not_replaced, &imports.libraries_not_replaced)?;
        let unknown = "unknown to zluda, so the program may not start";
        self.section(f, "imported function", unknown, &imports.unknown_imports)?;
        let unimplemented = "not implemented, so calls will fail";
        self.section(f, "imported function", unimplemented, &imports.unimplemented_imports)?;
        self.section(f, "module", "that cannot be used", &file.unusable_modules)?;
        let no_ptx = "without PTX (rebuild with nvcc -gencode arch=compute_80,code=compute_80)";
        self.section(f, "kernel", no_ptx, &file.kernels_without_ptx)?;

        let mut by_cause = BTreeMap::<_, Vec<_>>::new();
        for refused in &file.unsupported_kernels {
            by_cause.entry(&refused.cause).or_default().push(refused);
        }
        for (cause, refused) in by_cause {
            writeln!(f, "  {} unsupported: {cause}", count(refused.len(), "kernel"))?;
            let place = |each: &&UnsupportedKernel| match each.message.split_once(": ") {
                Some((place, _)) => format!("{} ({place})", each.kernel),
                None => each.kernel.clone(),
            };
            self.list(f, 4, &refused.iter().map(place).collect::<Vec<_>>())?;
        }
        writeln!(f)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.files.iter().try_for_each(|file| self.file(f, file))?;
        let arch = &self.arch;
        match self.verdict {
            Verdict::NoCuda => {
                return writeln!(
                    f,
                    "Found no use of CUDA. If the program loads plug-ins or Python packages, \
                     check the folder that holds them."
                );
            }
            Verdict::Ready => writeln!(f, "Found nothing that would fail on {arch}.")?,
            Verdict::Problems => writeln!(
                f,
                "Found problems on {arch}. The program fails if it uses what is listed above."
            )?,
        }
        writeln!(
            f,
            "Not checked: functions found at run time (as a static CUDA runtime does), and \
             kernels generated at run time."
        )
    }
}
