//! What is wrong with one file, and how much of that file it spoils.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use zluda_common::nvidia;

use super::kernels::{SAMPLE_SIZE, UnsupportedKernel};
use super::report::FileReport;
use crate::output::count;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Problem {
    LinkedStatically,
    NoPtx,
    UnknownImports,
    LibrariesNotReplaced,
    UnusableModules,
    UnsupportedKernels,
    UnimplementedImports,
    MissingHardware,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub path: String,
    pub problem: Problem,
    /// Whether it is likely to stop the program.
    pub stops: bool,
    pub detail: String,
    pub remedy: Option<String>,
    /// The kernels, functions, libraries or modules. JSON has them with their file.
    #[serde(skip)]
    pub items: Vec<String>,
}

/// A small program uses all that it has. A library or a large program uses little of it, and so is
/// likely to fail only if much is missing.
fn is_likely_used(file: &FileReport, failing: usize, total: usize) -> bool {
    failing * 10 >= total || file.is_executable && total <= SAMPLE_SIZE
}

/// Here `stops` is as it would be if the program were sure to use this file.
pub fn of_file(file: &FileReport) -> Vec<Finding> {
    let (imports, code) = (&file.imports, &file.code);
    let mut findings = Vec::new();
    let mut add = |problem, stops, detail, remedy, items: Vec<String>| {
        if !items.is_empty() || problem == Problem::LinkedStatically {
            findings.push(Finding {
                path: file.path.clone(),
                problem,
                stops,
                detail,
                remedy,
                items,
            });
        }
    };
    let list = |names: &BTreeSet<String>| Vec::from_iter(names.iter().cloned());
    let remedy = file.provenance.as_ref().map(|provenance| provenance.remedy());

    let lost = code.kernels_without_ptx.len();
    let total = lost + code.kernels.len();
    if let Some(library) = file.linked_statically {
        let detail = format!("Calls to {library} will fail");
        add(Problem::LinkedStatically, true, detail, remedy.clone(), Vec::new());
    }
    let detail = format!("There is no PTX for {lost} of its {}", count(total, "kernel"));
    let stops = is_likely_used(file, lost, total);
    add(Problem::NoPtx, stops, detail, remedy, list(&code.kernels_without_ptx));

    let unknown = list(&imports.unknown_imports);
    let detail = format!(
        "It imports {} unknown to zluda, so it cannot load",
        count(unknown.len(), "function")
    );
    add(Problem::UnknownImports, true, detail, None, unknown);

    let libraries = imports.libraries_not_replaced.clone();
    let remedy = libraries.first().map(|_| nvidia::WAY_AROUND.to_owned());
    let detail = "It links libraries of NVIDIA's that zluda does not replace".to_owned();
    // A library with kernels of its own, such as PyTorch's, can do much without them.
    let needs_them = file.is_executable || code.kernels.is_empty();
    // CUPTI loads anywhere, and only a profiler calls it.
    let stops = needs_them && libraries.iter().any(|name| !name.starts_with("libcupti"));
    add(Problem::LibrariesNotReplaced, stops, detail, remedy, libraries);

    let unusable = code.unusable_modules.len();
    let stops = is_likely_used(file, unusable, unusable + code.modules);
    let detail = format!("{} cannot be used", count(unusable, "module"));
    add(Problem::UnusableModules, stops, detail, None, code.unusable_modules.clone());

    let refused = code.unsupported_kernels.len();
    let stops = refused * 10 >= code.kernels_tried || is_likely_used(file, refused, total);
    let tried = count(code.kernels_tried, "kernel");
    for (cause, kernels) in by_cause(&code.unsupported_kernels) {
        let detail = format!("In {} of {tried} tried, {cause}", kernels.len());
        let remedy = "a lower compute capability may avoid it: try ZLUDA_CC=7.5 or ZLUDA_CC=6.1";
        add(Problem::UnsupportedKernels, stops, detail, Some(remedy.into()), kernels);
    }

    for (cause, kernels) in by_cause(&code.kernels_with_missing_hardware) {
        let detail = format!("In {} of {tried} tried, {cause}", kernels.len());
        add(Problem::MissingHardware, false, detail, None, kernels);
    }

    let missing = list(&imports.unimplemented_imports);
    let stops = is_likely_used(file, missing.len(), imports.functions);
    let detail =
        format!("It imports {} that zluda does not implement", count(missing.len(), "function"));
    add(Problem::UnimplementedImports, stops, detail, None, missing);
    findings
}

fn by_cause(kernels: &[UnsupportedKernel]) -> BTreeMap<&str, Vec<String>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for kernel in kernels {
        groups.entry(&*kernel.cause).or_default().push(with_place(kernel));
    }
    groups
}

fn with_place(UnsupportedKernel { kernel, message, .. }: &UnsupportedKernel) -> String {
    message
        .split_once(": ")
        .map_or_else(|| kernel.clone(), |(place, _)| format!("{kernel} ({place})"))
}
