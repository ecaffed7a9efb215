//! `zluda cache`

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use zluda_jit::cache::{LibraryKernels, Rejection, Store, size_on_disk};
use zluda_jit::{Config, Jit, Storage};

use crate::Outcome;
use crate::install::Install;
use crate::output::{Format, count, size};
use crate::scan::cannot_read;

#[derive(clap::Args, Debug)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand, Debug)]
enum Action {
    /// Show where the cache and the precompiled sets are, and how large (the default)
    Info,
    /// List the kernels in the cache, most recently used first
    List {
        /// List this precompiled set instead
        set: Option<PathBuf>,
    },
    /// Empty the cache. Precompiled sets stay
    Clear,
}

pub fn run(install: Install, Arguments { action, format }: Arguments) -> Result<Outcome> {
    let config = install.config();
    let jit = Jit::new(config.clone());
    let build = jit.compiler_build().ok();
    match action.unwrap_or(Action::Info) {
        Action::Info => format.print(&Info::gather(&config, build)?)?,
        Action::List { set } => {
            if let Some(set) = &set {
                set.read_dir().with_context(|| cannot_read(set))?;
            }
            let folder = set.as_deref().map_or_else(|| cache_folder(&config), Ok)?;
            let mut entries = entries(folder, build)?;
            entries.retain(|entry| entry.kind != "module");
            entries.sort_by_key(|entry| std::cmp::Reverse(entry.last_used));
            format.print(&Listing { entries })?;
        }
        Action::Clear => {
            let folder = cache_folder(&config)?;
            let removed = Store::new(folder).clear();
            let removed = removed.with_context(|| format!("cannot clear {}", folder.display()))?;
            let bytes = removed.iter().map(|file| size_on_disk(file.size)).sum();
            format.print(&Cleared {
                path: folder.display().to_string(),
                files: removed.len(),
                bytes,
            })?;
        }
    }
    Ok(Outcome::Fine)
}

fn cache_folder(config: &Config) -> Result<&Path> {
    match &config.storage {
        Storage::Cache { folder, .. } | Storage::Set { folder } => Ok(folder),
        Storage::Nowhere { reason } => bail!("there is no cache: {reason}"),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Usable,
    OtherVersion,
    Untrusted,
    Unreadable,
    Damaged,
}

#[derive(Debug, Serialize)]
struct Entry {
    state: State,
    kind: String,
    module: String,
    kernel: String,
    arch: String,
    bytes: u64,
    /// In seconds since 1970.
    last_used: u64,
}

fn entries(folder: &Path, build: Option<&str>) -> Result<Vec<Entry>> {
    let files = Store::new(folder).files().with_context(|| cannot_read(folder))?;
    let entries = files.iter().map(|file| {
        let label = file.label();
        let state = match &label {
            Ok(label) if Some(label.compiler.as_str()) == build => State::Usable,
            Ok(label) if label.kind == LibraryKernels::KIND => State::Usable,
            Ok(_) => State::OtherVersion,
            Err(Rejection::Untrusted) => State::Untrusted,
            Err(Rejection::Unreadable(_)) => State::Unreadable,
            Err(Rejection::Damaged) => State::Damaged,
        };
        let label = label.unwrap_or_default();
        let last_used = file.last_used.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Entry {
            state,
            kind: label.kind,
            module: label.module,
            kernel: label.kernel,
            arch: label.target,
            bytes: size_on_disk(file.size),
            last_used: last_used.as_secs(),
        }
    });
    Ok(entries.collect())
}

/// What a cache or a precompiled set holds.
#[derive(Debug, Serialize)]
pub struct Summary {
    pub path: String,
    pub bytes: u64,
    pub modules: usize,
    /// The usable kernels for each GPU.
    pub kernels: BTreeMap<String, usize>,
    /// Those of ROCm's libraries that have stored kernels of their own.
    pub libraries: BTreeSet<String>,
    pub other_version: usize,
    pub untrusted: usize,
    pub unreadable: usize,
    pub damaged: usize,
}

impl Summary {
    pub fn of(folder: &Path, build: Option<&str>) -> Result<Self> {
        let entries = entries(folder, build)?;
        let in_state = |state| entries.iter().filter(move |entry| entry.state == state);
        let mut kernels = BTreeMap::new();
        for entry in in_state(State::Usable).filter(|entry| entry.kind == "kernel") {
            *kernels.entry(entry.arch.clone()).or_default() += 1;
        }
        let libraries = in_state(State::Usable).filter(|entry| entry.kind == LibraryKernels::KIND);
        Ok(Self {
            path: folder.display().to_string(),
            bytes: entries.iter().map(|entry| entry.bytes).sum(),
            modules: in_state(State::Usable).filter(|entry| entry.kind == "module").count(),
            kernels,
            libraries: libraries.map(|entry| entry.module.clone()).collect(),
            other_version: in_state(State::OtherVersion).count(),
            untrusted: in_state(State::Untrusted).count(),
            unreadable: in_state(State::Unreadable).count(),
            damaged: in_state(State::Damaged).count(),
        })
    }

    /// One phrase for each kind of contents.
    pub fn contents(&self) -> Vec<String> {
        let kernels =
            self.kernels.iter().map(|(arch, n)| format!("{} for {arch}", count(*n, "kernel")));
        let mut phrases: Vec<_> = kernels.collect();
        phrases.extend(self.libraries.iter().map(|name| format!("the kernels of {name}")));
        if phrases.is_empty() {
            phrases.push("no kernels".to_owned());
        }
        let unused = [
            (self.other_version, "from other versions of zluda"),
            (self.untrusted, "that another user could have written"),
            (self.unreadable, "that cannot be read"),
            (self.damaged, "damaged or unfinished"),
        ];
        let unused = unused.into_iter().filter(|(number, _)| *number > 0);
        phrases
            .extend(unused.map(|(number, why)| format!("{} {why}", count(number, "unused file"))));
        phrases
    }
}

#[derive(Debug, Serialize)]
struct Info {
    cache: Option<Summary>,
    limit_bytes: Option<u64>,
    off_because: Option<&'static str>,
    precompiled: Vec<Summary>,
}

impl Info {
    fn gather(config: &Config, build: Option<&str>) -> Result<Self> {
        let (limit_bytes, off_because) = match config.storage {
            Storage::Cache { limit, .. } => (Some(limit), None),
            Storage::Nowhere { reason } => (None, Some(reason)),
            Storage::Set { .. } => (None, None),
        };
        let cache =
            cache_folder(config).ok().map(|folder| Summary::of(folder, build)).transpose()?;
        let sets = config.precompiled.iter().filter(|set| set.exists());
        let precompiled = sets.map(|set| Summary::of(set, build)).collect::<Result<_>>()?;
        Ok(Self { cache, limit_bytes, off_because, precompiled })
    }
}

impl fmt::Display for Info {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(reason) = self.off_because {
            writeln!(f, "The cache is off: {reason}.")?;
        }
        let cache = self.cache.iter().map(|cache| ("Cache", cache, self.limit_bytes));
        let sets = self.precompiled.iter().map(|set| ("Precompiled set", set, None));
        for (title, summary, limit) in cache.chain(sets) {
            let limit =
                limit.map(|limit| format!(" of at most {}", size(limit))).unwrap_or_default();
            writeln!(f, "{title}: {}\n  {}{limit}", summary.path, size(summary.bytes))?;
            summary.contents().iter().try_for_each(|phrase| writeln!(f, "  {phrase}"))?;
        }
        Ok(())
    }
}

#[derive(Debug, Serialize)]
struct Listing {
    entries: Vec<Entry>,
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.entries.is_empty() {
            return writeln!(f, "There are no kernels.");
        }
        let width = self.entries.iter().map(|entry| entry.module.len()).fold(6, usize::max);
        writeln!(f, "{:13}  {:7}  {:>10}  {:width$}  KERNEL", "STATE", "GPU", "SIZE", "MODULE")?;
        for Entry { state, kind, module, kernel, arch, bytes, .. } in &self.entries {
            let state = match state {
                State::Usable if kind == "refusal" => "refused",
                State::Usable => "compiled",
                State::OtherVersion => "other version",
                State::Untrusted => "untrusted",
                State::Unreadable => "unreadable",
                State::Damaged => "damaged",
            };
            writeln!(f, "{state:13}  {arch:7}  {:>10}  {module:width$}  {kernel}", size(*bytes))?;
        }
        Ok(())
    }
}

#[derive(Debug, Serialize)]
struct Cleared {
    path: String,
    files: usize,
    bytes: u64,
}

impl fmt::Display for Cleared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "Removed {} ({}) from {}.",
            count(self.files, "file"),
            size(self.bytes),
            self.path
        )
    }
}
