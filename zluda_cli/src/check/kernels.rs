//! Which kernels of each file have PTX, and which of those the compiler refuses.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;

use serde::{Serialize, Serializer};
use zluda_common::settings;
use zluda_jit::protocol::{Refusal, Target};
use zluda_jit::{ErrorKind, Jit, Module, Result};

use crate::scan::{self, Code, Contents};
use crate::work::{self, Progress};

/// How many kernels of a file are tried. If a tenth of its kernels fail, some of these will.
pub const SAMPLE_SIZE: usize = 100;
/// The kernels of one module can share most of its text, as a renderer's do. So the sample also
/// ends when the sizes of its kernels' modules add up to this.
const SAMPLE_BYTES: usize = 400 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Depth {
    Sample,
    Every,
}

/// Those of one file.
#[derive(Debug, Default, Serialize)]
pub struct Kernels {
    pub modules: usize,
    /// Those with PTX.
    #[serde(serialize_with = "length")]
    pub kernels: BTreeSet<String>,
    pub kernels_tried: usize,
    pub kernels_without_ptx: BTreeSet<String>,
    pub unsupported_kernels: Vec<UnsupportedKernel>,
    /// Those that fail only if a thread reaches the instruction.
    pub kernels_with_missing_hardware: Vec<UnsupportedKernel>,
    pub unusable_modules: Vec<String>,
}

fn length<S: Serializer>(set: &BTreeSet<String>, out: S) -> std::result::Result<S::Ok, S::Error> {
    set.len().serialize(out)
}

#[derive(Debug, Serialize)]
pub struct UnsupportedKernel {
    pub kernel: String,
    /// The message without its place, so that kernels with one cause can be listed together.
    pub cause: String,
    pub message: String,
}

impl From<Refusal> for UnsupportedKernel {
    fn from(Refusal { kernel, failure, .. }: Refusal) -> Self {
        let first_line = failure.message.lines().next().unwrap_or_default();
        let cause = first_line.split_once("\": ").map_or(first_line, |(_, cause)| cause);
        Self { kernel, cause: cause.to_owned(), message: failure.message }
    }
}

struct Loaded<'a> {
    code: Code<'a>,
    contents: Contents,
    module: Option<Module>,
}

/// Kernels of one module that the compiler is to try.
struct Trial<'a> {
    file: usize,
    code: Code<'a>,
    module: &'a Module,
    kernels: Vec<String>,
}

/// `files` has the code of each file.
pub fn examine(
    jit: &Jit,
    workers: NonZeroUsize,
    files: Vec<Vec<Code>>,
    target: Target,
    depth: Depth,
) -> Result<Vec<Kernels>> {
    let progress = Progress::new("reading modules", files.iter().map(Vec::len).sum());
    let loaded = work::map(workers, progress, files.iter().flatten(), |&code| {
        let module = code.module(jit);
        Loaded { code, contents: code.contents(&module), module: module.ok() }
    });
    let without_ptx = scan::kernels_without_ptx(loaded.iter().map(|each| &each.contents));

    let (mut remaining, mut results, mut trials) = (loaded.as_slice(), Vec::new(), Vec::new());
    for (file, code) in files.iter().enumerate() {
        let loaded = remaining.split_off(..code.len()).unwrap_or_default();
        let mut kernels = count(loaded);
        kernels.kernels_without_ptx.retain(|kernel| without_ptx.contains(kernel.as_str()));
        let chosen = choose(loaded, depth);
        kernels.kernels_tried = chosen.len();
        trials.extend(loaded.iter().enumerate().filter_map(|(index, each)| {
            let kernels = chosen.iter().filter(|(_, module)| *module == index);
            let kernels: Vec<_> = kernels.map(|(kernel, _)| (*kernel).to_owned()).collect();
            let module = each.module.as_ref().filter(|_| !kernels.is_empty())?;
            Some(Trial { file, code: each.code, module, kernels })
        }));
        results.push(kernels);
    }

    let progress = Progress::new("checking modules", trials.len());
    let refusals = work::map(workers, progress, trials.iter(), |trial| {
        trial.module.refusals(trial.kernels.clone(), target.into())
    });
    for (Trial { file, code, .. }, refusals) in trials.iter().zip(refusals) {
        let result = &mut results[*file];
        match refusals {
            Ok(refusals) => {
                for refusal in refusals {
                    let list = match refusal.only_if_reached {
                        true => &mut result.kernels_with_missing_hardware,
                        false => &mut result.unsupported_kernels,
                    };
                    list.push(refusal.into());
                }
            }
            Err(error) if error.kind == ErrorKind::CompilerMissing => return Err(error),
            Err(error) => result.unusable_modules.push(code.describe(&error)),
        }
    }
    Ok(results)
}

fn count(loaded: &[Loaded]) -> Kernels {
    let mut found = Kernels::default();
    for Loaded { code, contents, .. } in loaded {
        found.kernels_without_ptx.extend(contents.machine_code().iter().cloned());
        match contents {
            Contents::Module(module) => {
                found.modules += 1;
                found.kernels.extend(module.kernels.iter().cloned());
            }
            Contents::Unusable { error, .. } => found.unusable_modules.push(code.describe(error)),
            Contents::MachineCode(_) | Contents::Nothing => {}
        }
    }
    found
}

/// The kernels to try, each with the index of its module.
fn choose<'a>(loaded: &'a [Loaded], depth: Depth) -> Vec<(&'a str, usize)> {
    let modules = loaded.iter().enumerate();
    let mut modules: Vec<_> =
        modules.filter_map(|(at, it)| Some((at, it.module.as_ref()?))).collect();
    // A program with a module for each target picks among them as the driver does in a fatbin.
    let capability = settings::compute_capability().number();
    modules.sort_by_key(|(_, it)| {
        (it.ptx_target() > capability, it.ptx_target().abs_diff(capability))
    });
    let mut homes = BTreeMap::new();
    for (index, module) in modules {
        for kernel in module.kernels() {
            homes.entry(kernel.name.as_str()).or_insert((index, module.text_size()));
        }
    }
    let total = homes.len();
    let mean_size = homes.values().map(|(_, size)| size).sum::<usize>() / total.max(1);
    let wanted = match depth {
        Depth::Sample => (SAMPLE_BYTES / mean_size.max(1)).clamp(SAMPLE_SIZE / 10, SAMPLE_SIZE),
        Depth::Every => total,
    };
    let wanted = wanted.min(total);
    // Sorted names keep the instances of a template together, so an even spread meets each kind.
    let all: Vec<_> = homes.into_iter().map(|(kernel, (index, _))| (kernel, index)).collect();
    (0..wanted).map(|step| all[step * total / wanted]).collect()
}
