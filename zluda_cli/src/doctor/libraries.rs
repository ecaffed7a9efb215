//! ROCm's math libraries, and the verdict that ours would get on them for each device.

use std::ffi::c_void;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use zluda_common::install::mapped_file;
use zluda_common::rocm::{
    Component, HIPBLASLT, MIOPEN, RCCL, ROCBLAS, ROCFFT, ROCRAND, ROCSOLVER, ROCSPARSE,
};
use zluda_math::Context;
use zluda_math::rocm::{self, Obstacle, verdict};

use super::probe::Probe;
use super::report::{Report, Status, Topic};
use crate::driver::Driver;
use crate::install::Install;

/// Each with the library of ours that needs it.
const LIBRARIES: [(Component, &str); 7] = [
    (ROCBLAS, "libcublas.so"),
    (MIOPEN, "libcudnn.so"),
    (ROCFFT, "libcufft.so"),
    (ROCSPARSE, "libcusparse.so"),
    (ROCRAND, "libcurand.so"),
    (ROCSOLVER, "libcusolver.so"),
    (RCCL, "libnccl.so"),
];

#[derive(Debug, Serialize, Deserialize)]
pub struct Judged {
    /// Each of [`LIBRARIES`], or why it is missing.
    libraries: Vec<Result<Found, String>>,
    /// It fuses cuBLASLt's epilogues, and multiplies matrices where rocBLAS cannot. All works without it.
    hipblaslt: Result<Found, String>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Found {
    file: PathBuf,
    /// For each kind of device: its processor, and the cause and remedy of any obstacle.
    verdicts: Vec<(String, Option<(String, String)>)>,
}

/// Runs in the child process. None if a program would get no device.
pub fn probe(install: Install) -> Result<Option<Judged>> {
    // With ours loaded, the driver opens their counterparts at less cost.
    for (_, name) in LIBRARIES {
        // SAFETY: our libraries have no initialisers.
        std::mem::forget(
            install.replacement(name).map(|path| unsafe { libloading::Library::new(path) }),
        );
    }
    let Ok((driver, count)) = Driver::start(install) else { return Ok(None) };
    let mut contexts = Vec::<Context>::new();
    for ordinal in 0..count {
        driver.select(ordinal)?;
        let context = Context::current().map_err(refusal)?;
        if contexts.iter().all(|known| known.processor != context.processor) {
            contexts.push(context);
        }
    }
    let libraries = LIBRARIES.iter().map(|(component, _)| judge(component, &contexts));
    let libraries = libraries.collect::<Result<_>>()?;
    Ok(Some(Judged { libraries, hipblaslt: judge(&HIPBLASLT, &contexts)? }))
}

pub fn refusal(error: zluda_math::Error) -> anyhow::Error {
    anyhow!("the driver refused ({error:?})")
}

fn judge(component: &Component, contexts: &[Context]) -> Result<Result<Found, String>> {
    let library = match rocm::find(component).map_err(refusal)? {
        Ok(library) => library,
        Err(missing) => return Ok(Err(missing.to_string())),
    };
    // SAFETY: the address is only looked up in the memory map, never used.
    let address = unsafe { library.get::<*const c_void>(component.symbol) };
    let Some(file) = address.ok().and_then(|address| mapped_file(*address)) else {
        return Ok(Err(format!("{} lacks {}", component.name, component.symbol)));
    };
    let on = |context: &Context| {
        let obstacle = verdict(component, context).map_err(refusal)?.err();
        Ok((context.processor.into(), obstacle.map(|Obstacle { cause, remedy }| (cause, remedy))))
    };
    Ok(Ok(Found { file, verdicts: contexts.iter().map(on).collect::<Result<_>>()? }))
}

pub fn examine(install: Install, report: &mut Report) {
    let mut topic = report.on("Libraries");
    let Judged { libraries, hipblaslt } = match Probe::Libraries.run() {
        Ok(Some(judged)) => judged,
        Ok(None) => return topic.note("not examined, as libcuda lists no device"),
        Err(error) => return topic.problem(error, "install ROCm's math libraries again"),
    };
    for ((component, serves), found) in LIBRARIES.iter().zip(libraries) {
        let (name, is_needed) = (component.name, install.replacement(serves).is_some());
        // These are large, and most programs do without.
        let is_optional = [ROCSOLVER.name, RCCL.name].contains(&name);
        let status = if is_needed && !is_optional { Status::Problem } else { Status::Note };
        let Found { file, verdicts } = match found {
            Ok(found) => found,
            Err(missing) if is_needed && name == MIOPEN.name => {
                let detail = "MIOpen is missing, so cuDNN's convolutions run as matrix products";
                topic.add(Status::Note, detail.into(), Some(missing));
                continue;
            }
            Err(missing) if is_needed => {
                topic.add(status, format!("{serves} cannot work without {name}"), Some(missing));
                continue;
            }
            Err(_) => continue,
        };
        let found = format!("{name} at {}", file.display());
        let stand_in = hipblaslt.as_ref().ok().filter(|_| name == ROCBLAS.name);
        for (index, (processor, obstacle)) in verdicts.into_iter().enumerate() {
            match obstacle {
                None if component.has_built_in_kernels => {
                    topic.ok(format_args!("{found} has code for {processor}"));
                }
                None => topic.ok(format_args!("{found} compiles for {processor} as it runs")),
                Some((cause, remedy))
                    if stand_in.is_some_and(|it| it.verdicts[index].1.is_none()) =>
                {
                    let detail = format!(
                        "{found} {cause}, so cuBLAS multiplies matrices with hipBLASLt, and \
                         runs the rest on zluda's own kernels"
                    );
                    topic.add(Status::Note, detail, Some(remedy));
                }
                Some((cause, remedy)) if name == ROCBLAS.name => {
                    let detail =
                        format!("{found} {cause}, so cuBLAS runs on zluda's slower kernels");
                    topic.add(Status::Note, detail, Some(remedy));
                }
                Some((cause, remedy)) if name == ROCSPARSE.name => {
                    let detail = format!(
                        "{found} {cause}, so cuSPARSE runs SpMV and SpMM on zluda's kernels, and \
                         refuses most other routines"
                    );
                    topic.add(Status::Note, detail, Some(remedy));
                }
                Some((cause, remedy)) => {
                    topic.add(status, format!("{found} {cause}"), Some(remedy));
                }
            }
        }
    }
    if install.replacement("libcublasLt.so").is_some() {
        note_unfused_epilogues(&mut topic, hipblaslt);
    }
}

fn note_unfused_epilogues(topic: &mut Topic, hipblaslt: Result<Found, String>) {
    let mut note = |cause, remedy| {
        topic.add(Status::Note, format!("{cause}, so cuBLASLt's epilogues are not fused"), remedy);
    };
    match hipblaslt {
        Err(missing) => note("hipBLASLt is missing".to_owned(), Some(missing)),
        Ok(Found { file, verdicts }) => {
            for (processor, obstacle) in verdicts {
                let Some((cause, remedy)) = obstacle else { continue };
                // No release has kernels for the GPUs before RDNA 3.
                let remedy = (!processor.starts_with("gfx10")).then_some(remedy);
                note(format!("hipBLASLt at {} {cause}", file.display()), remedy);
            }
        }
    }
}
