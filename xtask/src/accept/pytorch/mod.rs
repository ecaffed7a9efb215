//! Stock PyTorch, with its default settings, against its own results on the CPU.

mod text;

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use zluda_devkit::build::Gpu;
use zluda_devkit::process::{Finished, Run};
use zluda_devkit::rocm_algebra::Algebra;
use zluda_devkit::sandbox::Sandbox;
use zluda_devkit::{cache, pytorch, status, workspace};

use crate::suite::Context;

pub const ABOUT: &str = "conda-forge's PyTorch 2.10 gives the CPU's results";

/// The functions of `features.py`.
const FEATURES: [&str; 7] = [
    "arithmetic",
    "attention-backward",
    "attention-wide-heads",
    "batch-norm-channels-last",
    "capability-9",
    "cholesky",
    "compile",
];
/// How many parts the operators outside linear algebra and the layers come in.
const SHARDS: u32 = 8;
/// Only there to end a hang.
const TIME_LIMIT: Duration = Duration::from_secs(2 * 3600);

pub fn run(context: &mut Context) -> Result<()> {
    Algebra::ALL.into_iter().try_for_each(Algebra::require)?;
    let gpu = context.gpu.clone();
    for feature in FEATURES {
        context.case(feature, |sandbox| {
            let mut command = pytorch::script(sandbox, "features.py", &[])?;
            command.envs((feature == "capability-9").then_some(("ZLUDA_CC", "9.0")));
            agrees(command.arg(feature), sandbox, &gpu)
        });
    }
    for model in ["lstm", "transformer", "resnet18"] {
        for precision in ["f32", "autocast"] {
            context.case(&format!("train-{model}-{precision}"), |sandbox| {
                let mut command = pytorch::script(sandbox, "training.py", &[])?;
                agrees(command.args([model, precision]), sandbox, &gpu)
            });
        }
    }
    context.case("distilgpt2", |sandbox| agrees(&mut text::distilgpt2(sandbox)?, sandbox, &gpu));
    context
        .case("whisper-tiny", |sandbox| agrees(&mut text::whisper_tiny(sandbox)?, sandbox, &gpu));

    let shards = (1..=SHARDS).map(|shard| (shard.to_string(), format!("{shard}/{SHARDS}")));
    for (name, group) in
        ["linalg", "layers"].map(|it| (it.into(), it.into())).into_iter().chain(shards)
    {
        context.case(&format!("operators-{name}"), |sandbox| operators(sandbox, &name, &group));
    }
    Ok(())
}

/// Goes on where an interrupted run on this build has stopped.
fn operators(sandbox: &Sandbox, name: &str, group: &str) -> Result<String> {
    let log = operators_log(sandbox, name)?;
    status("Recording", format_args!("each operator's result in {}", log.display()));
    fs::File::options().create(true).append(true).open(&log)?;
    let mut command = pytorch::script(sandbox, "operators.py", &["expecttest==0.3.0"])?;
    let finished = super::numba::finish(command.arg(&log).arg(group), &log);
    fs::rename(&log, log.with_file_name(format!("{name}.jsonl")))?;
    remark(&finished?)
}

fn operators_log(sandbox: &Sandbox, name: &str) -> Result<PathBuf> {
    let files = fs::read_dir(&sandbox.build.folder)?.flatten().flat_map(|it| it.metadata());
    let built = files.filter(fs::Metadata::is_file).flat_map(|file| file.modified()).max();
    let folder = workspace().join("target/accept-pytorch");
    fs::create_dir_all(&folder)?;
    Ok(folder.join(format!("{name}-{}.jsonl", cache::key(built))))
}

/// Runs a script that ends with `checks.finish`, and returns its remark.
fn agrees(script: &mut Command, sandbox: &Sandbox, gpu: &Gpu) -> Result<String> {
    let finished = script.finish_within(TIME_LIMIT)?.success()?;
    let is_counted = matches!(gpu, Gpu::Software(_));
    ensure!(!is_counted || !sandbox.launches()?.is_empty(), "no kernel ran: {finished}");
    remark(&finished)
}

fn remark(finished: &Finished) -> Result<String> {
    finished.expect_stdout("results agree")?;
    Ok(finished.stdout.lines().last().unwrap_or_default().to_owned())
}
