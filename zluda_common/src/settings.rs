//! The environment variables of `docs/settings.md`. Each function reads its variable afresh. A
//! value that cannot be understood gets a warning and the default.

use std::env;
use std::path::PathBuf;

use log::LevelFilter;
use zluda_spelling::{self as spelling, SWITCH, switch};

use crate::identity::ComputeCapability;
use crate::notes;

fn word(name: &str) -> Option<String> {
    env::var_os(name).map(|value| spelling::word(&value))
}

fn parsed<T>(name: &str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let parsed = parse(&word(name).filter(|word| !word.is_empty())?);
    if parsed.is_none() {
        log::warn!("ignoring {name}={}: expected {expected}", env::var_os(name)?.display());
    }
    parsed
}

fn path(name: &str) -> Option<PathBuf> {
    let path = spelling::path(&env::var_os(name)?, env::var_os("HOME").as_deref());
    Some(path).filter(|path| !path.as_os_str().is_empty())
}

/// `ZLUDA_LOG`
pub fn log_level() -> LevelFilter {
    let parse = |word: &str| match word {
        "quiet" | "silent" => Some(LevelFilter::Off),
        "errors" => Some(LevelFilter::Error),
        "warning" | "warnings" => Some(LevelFilter::Warn),
        "verbose" => Some(LevelFilter::Debug),
        "all" => Some(LevelFilter::Trace),
        _ => switch(word)
            .map(|is_on| if is_on { LevelFilter::Info } else { LevelFilter::Off })
            .or_else(|| word.parse().ok()),
    };
    parsed("ZLUDA_LOG", "off, error, warn, info, debug or trace", parse)
        .unwrap_or(LevelFilter::Warn)
}

/// Where `zluda run --report` gathers its notes.
pub fn report_folder() -> Option<PathBuf> {
    env::var_os(notes::FOLDER_VARIABLE).map(PathBuf::from)
}

/// `ZLUDA_QUIRKS`
pub fn applies_quirks() -> bool {
    parsed("ZLUDA_QUIRKS", SWITCH, switch).unwrap_or(true)
}

/// `ZLUDA_SIM`: the processors of the software GPUs, if the user asked for any.
pub fn software_gpus() -> Option<String> {
    word("ZLUDA_SIM").filter(|word| !word.is_empty() && switch(word) != Some(false))
}

/// `ZLUDA_CC`
pub fn compute_capability() -> ComputeCapability {
    let expected = "a compute capability such as 8.6, 86 or sm_86";
    parsed("ZLUDA_CC", expected, |word| word.parse().ok()).unwrap_or_default()
}

/// `ZLUDA_LARGE_SHARED_MEMORY`
pub fn offers_large_shared_memory() -> bool {
    parsed("ZLUDA_LARGE_SHARED_MEMORY", SWITCH, switch).unwrap_or(true)
}

/// `ZLUDA_VIRTUAL_MEMORY`
pub fn offers_virtual_memory() -> bool {
    parsed("ZLUDA_VIRTUAL_MEMORY", SWITCH, switch).unwrap_or(false)
}

/// `ROCM_PATH`
pub fn rocm_path() -> Option<PathBuf> {
    path("ROCM_PATH")
}

/// Where Python's packages may be: `VIRTUAL_ENV`, `CONDA_PREFIX` and `~/.local`.
pub fn python_prefixes() -> Vec<PathBuf> {
    let folder = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let own = folder("HOME").map(|home| home.join(".local"));
    [folder("VIRTUAL_ENV"), folder("CONDA_PREFIX"), own].into_iter().flatten().collect()
}

/// `TMPDIR`, or another of the variables that ROCm's compiler reads in its place.
pub fn temporary_folder() -> PathBuf {
    let chosen = ["TMPDIR", "TMP", "TEMP", "TEMPDIR"].into_iter().find_map(env::var_os);
    chosen.map_or_else(|| "/tmp".into(), PathBuf::from)
}

/// `CUDA_VISIBLE_DEVICES`, as NVIDIA's driver would need it written. None shows every device, and
/// an empty list hides them all.
pub fn visible_devices() -> Option<String> {
    word("CUDA_VISIBLE_DEVICES").filter(|word| word != "all").map(|word| device_list(&word))
}

fn device_list(word: &str) -> String {
    let entry = |entry: &str| entry.trim_start_matches("cuda:").replacen("gpu-", "GPU-", 1);
    Vec::from_iter(spelling::list(word).map(entry)).join(",")
}

/// Whether `HIP_VISIBLE_DEVICES` holds a list.
pub fn hip_filters_devices() -> bool {
    env::var_os("HIP_VISIBLE_DEVICES").is_some_and(|list| !list.is_empty())
}

/// `CUDA_DEVICE_ORDER=PCI_BUS_ID`
pub fn order_by_pci_address() -> bool {
    let parse = |word: &str| match word.replace(['_', '-', ' '], "").as_str() {
        "pcibusid" => Some(true),
        "fastestfirst" => Some(false),
        _ => None,
    };
    parsed("CUDA_DEVICE_ORDER", "PCI_BUS_ID or FASTEST_FIRST", parse).unwrap_or(false)
}

/// `CUDA_DEVICE_MAX_CONNECTIONS`
pub fn max_connections() -> usize {
    parsed("CUDA_DEVICE_MAX_CONNECTIONS", "a number from 1 to 32", |word| {
        word.parse::<usize>().ok()
    })
    .map_or(8, |it| it.min(32))
}

/// `CUDA_LAUNCH_BLOCKING`
pub fn launch_blocking() -> bool {
    parsed("CUDA_LAUNCH_BLOCKING", SWITCH, switch).unwrap_or(false)
}

#[test]
fn lists_of_devices_are_written_as_cuda_reads_them() {
    for (typed, expected) in
        [("[1, 0]", "1,0"), ("1 0", "1,0"), ("cuda:1", "1"), ("gpu-ab;0", "GPU-ab,0"), ("", "")]
    {
        assert_eq!(device_list(typed), expected);
    }
}
