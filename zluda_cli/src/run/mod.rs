//! `zluda run`

mod child;
mod report;

use std::ffi::{OsStr, OsString};
use std::io::IsTerminal;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Result, ensure};
use zluda_common::quirks::{QUIRKS, Quirk, Reader};
use zluda_common::settings;

use crate::Outcome;
use crate::elf::{self, HostElf};
use crate::install::{AUDIT_LIBRARY, DRIVER, Install};
use crate::output::print_error;

/// The subfolder of our stand-ins for NVIDIA's programs.
const TOOLS: &str = "bin";
/// It shows RCCL the software GPUs, where that looks for the kernel driver's.
const SOFTWARE_SYSFS: &str = "sim/libzluda_sysfs.so";
/// Where the C library looks for programs if there is no `PATH`.
const DEFAULT_PATH: &str = "/bin:/usr/bin";
const VISIBLE_DEVICES: &str = "CUDA_VISIBLE_DEVICES";
const STATIC_TLS: &str = "glibc.rtld.optional_static_tls=";
/// Room for the programs that ours starts. It comes out of every thread's stack, so it is modest.
const SPARE_STATIC_TLS: u64 = 32 << 10;

#[derive(clap::Args, Debug)]
pub struct Arguments {
    /// When the program ends, write what it and its children lacked to this file, for a bug report
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The program and its arguments [default: your shell]
    #[arg(trailing_var_arg = true, value_name = "PROGRAM")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

/// Without a report it becomes the program, so that signals, the terminal and the exit status need
/// no passing on.
pub fn run(install: Install, arguments: Arguments) -> Result<Outcome> {
    let mut words = arguments.command.into_iter();
    let program = words.next().map_or_else(shell, PathBuf::from);
    let mut command = command(install, &program)?;
    command.args(words);
    let error = match arguments.report {
        None => command.exec(),
        Some(file) => match report::run(install, &mut command, &file)? {
            Ok(status) => child::end_like(status),
            Err(error) => error,
        },
    };
    print_error(format_args!("cannot run {}: {error}", program.display()));
    Ok(if error.kind() == io::ErrorKind::NotFound { Outcome::NotFound } else { Outcome::CannotRun })
}

fn shell() -> PathBuf {
    if io::stdin().is_terminal() {
        print_error("programs and builds that you start from this shell use zluda; `exit` ends it");
    }
    env::var_os("SHELL").filter(|shell| !shell.is_empty()).unwrap_or("/bin/sh".into()).into()
}

/// The program, with the variables that bring zluda in.
fn command(install: Install, program: &Path) -> Result<Command> {
    let folder = install.folder();
    for file in [DRIVER, AUDIT_LIBRARY].map(|name| folder.join(name)) {
        ensure!(file.exists(), "{} is missing; install zluda again", file.display());
    }
    ensure!(
        !folder.as_os_str().as_bytes().iter().any(|byte| b":;".contains(byte)),
        "the loader cannot use {}, as its name has a ':' or ';'; move zluda elsewhere",
        folder.display()
    );
    let mut command = Command::new(program);
    let mut prepend = |variable, first: &OsStr, default: &str| {
        let old = env::var_os(variable).unwrap_or(default.into());
        command.env(variable, prepended(first, &old));
    };
    prepend("LD_AUDIT", folder.join(AUDIT_LIBRARY).as_ref(), "");
    // Some programs search this path for the driver's file before they load it.
    prepend("LD_LIBRARY_PATH", folder.as_ref(), "");
    prepend("PATH", folder.join(TOOLS).as_ref(), DEFAULT_PATH);
    // The loader would split a path at a space.
    let sysfs = folder.join(SOFTWARE_SYSFS);
    if settings::software_gpus().is_some()
        && !sysfs.as_os_str().as_bytes().contains(&b' ')
        && sysfs.exists()
    {
        prepend("LD_PRELOAD", sysfs.as_ref(), "");
    }
    let tunables = env::var_os("GLIBC_TUNABLES").unwrap_or_default();
    if !tunables.to_string_lossy().contains(STATIC_TLS) {
        prepend("GLIBC_TUNABLES", format!("{STATIC_TLS}{}", static_tls(program)).as_ref(), "");
    }
    // PyTorch and ollama read this variable themselves, and know only NVIDIA's spelling.
    match settings::visible_devices() {
        Some(list) => command.env(VISIBLE_DEVICES, list),
        None => command.env_remove(VISIBLE_DEVICES),
    };
    // The driver reaches an imported module only through Python's main thread, which may be waiting.
    for Quirk { variable, value, reader, .. } in QUIRKS {
        let is_early = matches!(reader, Reader::Python { .. });
        if is_early && env::var_os(variable).is_none() && settings::applies_quirks() {
            command.env(variable, value);
        }
    }
    Ok(command)
}

/// The colon-separated list `old`, with `first` at its head and nowhere else.
fn prepended(first: &OsStr, old: &OsStr) -> OsString {
    let rest = old.as_bytes().split(|byte| *byte == b':').map(OsStr::from_bytes);
    let rest = rest.filter(|item| !old.is_empty() && *item != first);
    [first].into_iter().chain(rest).collect::<Vec<_>>().join(OsStr::new(":"))
}

/// With an audit library, glibc sizes static thread-local storage before it loads the program's
/// libraries, and stops with "cannot allocate memory in static TLS block" if theirs does not fit.
fn static_tls(program: &Path) -> u64 {
    let program = elf::find_program(program).filter(|path| path.is_file());
    let libraries = elf::with_dependencies(program.as_slice(), |_| true).into_iter().skip(1);
    let size = |path: &Path| Some(HostElf::parse(&elf::map(path).ok()?)?.tls_size());
    libraries.filter_map(|path| size(&path)).fold(SPARE_STATIC_TLS, u64::saturating_add)
}
