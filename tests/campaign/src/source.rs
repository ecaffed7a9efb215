//! Laying out generated source, and compiling it.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::host;
use zluda_devkit::process::Run;

/// Only there to end a hang.
const TIME_LIMIT: Duration = Duration::from_secs(300);

/// What a compiler said as it failed.
pub struct Complaint(pub String);

/// Indents source by its braces.
pub fn indent(source: &str) -> String {
    let (mut text, mut depth) = (String::new(), 0_usize);
    for line in source.lines().map(str::trim) {
        let level = depth.saturating_sub(line.starts_with('}').into());
        text.extend(["  ".repeat(level).as_str(), line, "\n"]);
        depth = (depth + line.matches('{').count()).saturating_sub(line.matches('}').count());
    }
    text
}

/// An nvcc that writes PTX.
pub fn nvcc(toolkit: Toolkit) -> Result<Command> {
    let mut nvcc = host::command(toolkit.prefix()?.join("bin/nvcc"));
    nvcc.args(["-ptx", "-allow-unsupported-compiler", "-w"]);
    Ok(nvcc)
}

/// Writes `source` beside `output`, and gives both to the compiler.
pub fn compile(
    command: &mut Command,
    source: &str,
    extension: &str,
    output: &Path,
) -> Result<Result<(), Complaint>> {
    let file = output.with_added_extension(extension);
    fs::write(&file, source)?;
    command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
    let finished = command.arg(file).arg("-o").arg(output).finish_within(TIME_LIMIT)?;
    let telling = |line: &&str| line.contains("error") || line.contains("undefined");
    let message = finished.stderr.lines().find(telling).unwrap_or(finished.stderr.trim());
    Ok(if finished.status.success() { Ok(()) } else { Err(Complaint(message.to_owned())) })
}
