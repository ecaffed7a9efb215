//! The statements of `statements.txt`, each in a kernel of its own.

use std::process::Command;

use ptx::DiagnosticKind;
use ptx::ir::Op;
use zluda_devkit::cuda::Toolkit;

use crate::{HEADER, bodies};

const PROLOGUE: &str = "\
.global .align 8 .u32 g[4]; .shared .align 8 .u32 tile[4];
.func (.param .b32 b) twice(.param .b32 a) { ret; }
.entry k(.param .u32 x) {
.reg .pred p; .reg .b16 h; .reg .b32 r; .reg .u32 u; .reg .s32 s; .reg .f32 f; .reg .f16x2 pair;
.reg .b64 d; .reg .v2 .f32 v;
";

/// Each statement's module, and what follows the statement on its line.
pub fn cases() -> impl Iterator<Item = (String, &'static str)> {
    let lines = include_str!("statements.txt").lines();
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
        let (statement, verdict) = line.split_at(line.find(" =").unwrap_or(line.len()));
        (format!("{HEADER}{PROLOGUE}{statement}\n}}\n"), verdict)
    })
}

#[test]
fn each_statement_gets_its_verdict() {
    for (text, expected) in cases() {
        let verdict = match bodies(text.as_bytes()) {
            Ok(bodies) => {
                match bodies[1].instructions().next().map(|instruction| &instruction.op) {
                    Some(Op::Unsupported { what } | Op::MissingHardware { what }) => {
                        format!(" =? {what}")
                    }
                    _ => String::new(),
                }
            }
            Err(fault) if fault.kind == DiagnosticKind::Invalid => format!(" => {}", fault.cause),
            Err(fault) => fault.to_string(),
        };
        assert_eq!(verdict, expected, "{text}");
    }
}

#[test]
fn nvidias_assembler_agrees_on_what_is_legal() -> anyhow::Result<()> {
    let (ptxas, folder) = (Toolkit::Cuda13.prefix()?.join("bin/ptxas"), tempfile::tempdir()?);
    let mut disputes = String::new();
    for (text, verdict) in cases() {
        std::fs::write(folder.path().join("in.ptx"), &text)?;
        let mut assemble = Command::new(&ptxas);
        let output = assemble.args(["-arch=sm_100", "in.ptx"]).current_dir(&folder).output()?;
        if output.status.success() == verdict.starts_with(" =>") {
            let statement = text.lines().nth_back(1).unwrap_or_default();
            disputes += &format!("{statement}\n{}", String::from_utf8_lossy(&output.stderr));
        }
    }
    assert!(disputes.is_empty(), "{disputes}");
    Ok(())
}
