//! Finds the stage at which a kernel goes wrong, by running its LLVM IR on the CPU.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use regex_lite::{Captures, Regex};
use zluda_devkit::llvm::Llvm;
use zluda_devkit::process::Run;

use crate::producer::{self, Complaint};
use crate::subject::{Symptom, Verdict};
use crate::trial::Machine;
use crate::worker::{StandIn, Task};

pub enum Blame {
    /// The IR that the back end gets is right.
    BackEnd,
    /// The IR is wrong after this step, and was right after the last one that could be run.
    Step(String),
    /// The first IR that could be run is wrong, which is that after this step.
    FromTheStart(String),
    /// The compiler fails before the back end.
    NoIr,
    Unknown(String),
}

impl fmt::Display for Blame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BackEnd => f.write_str(
                "LLVM's back end (or the software GPU): the IR that it gets is right on the CPU",
            ),
            Self::Step(step) => write!(f, "our IR, which goes wrong in the step {step}"),
            Self::FromTheStart(step) => {
                write!(f, "our IR or the producer's PTX: the IR is already wrong after {step}")
            }
            Self::NoIr => f.write_str("our compiler, which fails before LLVM's back end"),
            Self::Unknown(reason) => {
                write!(f, "unknown, as the IR cannot run on the CPU: {reason}")
            }
        }
    }
}

/// `task` is the only kernel of its module, and the files made here go in `folder`.
pub fn blame(machine: &Machine, task: &Task, symptom: &Symptom, folder: &Path) -> Result<Blame> {
    let steps = dump_steps(machine, task, folder)?;
    let Some((last, earlier)) = steps.split_last() else { return Ok(Blame::NoIr) };
    if matches!(symptom, Symptom::Refused(_)) {
        return Ok(Blame::BackEnd);
    }
    match is_right(machine, task, last)? {
        Ok(true) => return Ok(Blame::BackEnd),
        Ok(false) => {}
        Err(Complaint(reason)) => return Ok(Blame::Unknown(reason)),
    }
    let (mut was_right, mut culprit) = (false, last);
    for step in earlier {
        match is_right(machine, task, step)? {
            Ok(true) => was_right = true,
            Ok(false) => {
                culprit = step;
                break;
            }
            Err(_) => {}
        }
    }
    let name = culprit.file_stem().unwrap_or_default().to_string_lossy();
    let name = name.rsplit('.').next().unwrap_or_default().to_owned();
    Ok(if was_right { Blame::Step(name) } else { Blame::FromTheStart(name) })
}

/// The files of IR after each step, or none if the compiler does not reach the last.
fn dump_steps(machine: &Machine, task: &Task, folder: &Path) -> Result<Vec<PathBuf>> {
    let (sandbox, dumps, last) =
        (machine.sandbox()?, folder.join("steps"), folder.join("all-steps.ll"));
    fs::create_dir(&dumps)?;
    let mut compile = machine.command(&sandbox, &machine.build.file("zluda")?);
    compile.env("ZLUDA_DUMP_IR", &dumps).args([
        "compile",
        "--emit=llvm",
        "--arch",
        &machine.target,
    ]);
    compile.arg(machine.planted(&task.ptx, false)?).arg("--output").arg(&last);
    if !compile
        .finish_within(machine.patience + Duration::from_secs(5))
        .is_ok_and(|run| run.status.success())
    {
        return Ok(Vec::new());
    }
    let mut steps =
        fs::read_dir(dumps)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    steps.sort();
    steps.push(last);
    Ok(steps)
}

fn is_right(machine: &Machine, task: &Task, ir: &Path) -> Result<Result<bool, Complaint>> {
    let (retargeted, variables) = retarget(&fs::read_to_string(ir)?)?;
    let (object, library) = (ir.with_extension("o"), ir.with_extension("so"));
    // Only the LLVM that wrote the text is sure to read it.
    let mut llc = llvm_of(machine)?.command("llc")?;
    llc.args(["-O0", "-mtriple=x86_64-linux-gnu", "-relocation-model=pic", "-filetype=obj"]);
    let mut clang = producer::shared_library_compiler()?;
    clang.arg(&object);
    let shims = "#include \"shims.c\"";
    for (compiler, source, extension, output) in
        [(&mut llc, &*retargeted, "ll", &object), (&mut clang, shims, "c", &library)]
    {
        if let Err(complaint) = producer::compile(compiler, source, extension, output)? {
            return Ok(Err(complaint));
        }
    }
    let task = Task { stand_in: Some(StandIn { library, variables }), ..task.clone() };
    let verdicts = machine.run_tasks(&[task], true)?;
    Ok(Ok(verdicts.iter().flatten().find_map(Verdict::failure).is_none()))
}

fn llvm_of(machine: &Machine) -> Result<Llvm> {
    let mut compiler = machine.sandbox()?.command(machine.build.file("zluda-jit")?);
    let version = compiler.current_dir("/").arg("--version").read()?;
    let major = version.split_once("(LLVM ").and_then(|(_, rest)| rest.split_once('.'));
    major.context("the compiler does not name its LLVM")?.0.parse()
}

/// The same IR for x86-64, and the names of the module's variables that it uses.
fn retarget(ir: &str) -> Result<(String, Vec<String>)> {
    const CHANGES: [(&str, &str); 11] = [
        (r"(?m)^target .*$", ""),
        (r"(?m)^(attributes #\d+ = ).*$", "$1{ nounwind null_pointer_is_valid }"),
        (r"protected amdgpu_kernel|amdgpu_kernel", ""),
        (r"byref\([^)]*\)| immarg", ""),
        // There is one address space.
        (r",? addrspace\(\d+\)", ""),
        (r"\baddrspacecast\b", "bitcast"),
        // Empty assembly only hides a value from the back end.
        (r#"asm( sideeffect)? "", "=[vs],0""#, r#"asm "", "=r,0""#),
        (r"@llvm\.amdgcn\.", "@amdgcn."),
        (
            r"(?m)^(@.zluda\.\S+|@zluda\.\S+) = hidden externally_initialized constant",
            "$1 = global",
        ),
        // The back end takes these as hints about the hardware's own instructions.
        (r", !fpmath !\d+", ""),
        (r" syncscope\([^)]*\)", ""),
    ];
    let mut text = ir.to_owned();
    for (pattern, replacement) in CHANGES {
        text = Regex::new(pattern)?.replace_all(&text, replacement).into_owned();
    }
    let mut variables: Vec<String> = Vec::new();
    let renamed = Regex::new(r#"@"?zluda\.variable\.([\w$]+)"?|@amdgcn[\w.]+"#)?.replace_all(
        &text,
        |name: &Captures| {
            let Some(variable) = name.get(1).map(|it| it.as_str()) else {
                return name[0].replace('.', "_");
            };
            let known = variables.iter().position(|known| known == variable);
            variables.extend(known.is_none().then(|| variable.to_owned()));
            format!("@slot{}", known.unwrap_or(variables.len() - 1))
        },
    );
    Ok((renamed.into_owned(), variables))
}
