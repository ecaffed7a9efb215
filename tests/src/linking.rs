//! Programs that nvcc compiles in parts.

use std::fs;

use anyhow::Result;
use zluda_devkit::cuda::{Nvcc, Toolkit};
use zluda_devkit::process::Run;
use zluda_jit::{Input, Linker};

use crate::harness::{TIME_LIMIT, sandbox, source};

fn nvcc(output: &str, sources: &[&str]) -> Nvcc {
    let nvcc = Toolkit::Cuda13.nvcc(output).options(["-rdc=true"]);
    sources.iter().fold(nvcc, |nvcc, name| nvcc.source(source(name)))
}

#[test]
fn kernels_reach_the_other_modules_functions_and_variables() -> Result<()> {
    let program = nvcc("two_halves", &["linked_main.cu", "linked_library.cu"]).build()?;
    let finished = sandbox()?.command(program).finish_within(TIME_LIMIT)?.success()?;
    assert_eq!((&*finished.stdout, &*finished.stderr), ("cudaSuccess 121 2 49 1 122\n", ""));
    Ok(())
}

#[test]
fn an_archive_gives_only_the_members_that_are_needed() -> Result<()> {
    let object = nvcc("main.o", &["linked_main.cu"]).options(["-c"]).build()?;
    let archive = nvcc("parts.a", &["second_module.cu", "linked_library.cu"]).options(["-lib"]);
    let mut linker = Linker::new(80);
    linker.add(Input::Library, None, &fs::read(archive.build()?)?)?;
    linker.add(Input::Object, None, &fs::read(object)?)?;
    let text = String::from_utf8(linker.complete()?)?;
    assert_eq!(text.matches(".linked_module").count(), 2);
    assert!(text.contains("_ZNK6Square4areaEv") && !text.contains("nothing"), "{text}");
    assert!(linker.add(Input::Library, None, b"not an archive").is_err());
    Ok(())
}

#[test]
fn function_pointers_lead_into_other_files() -> Result<()> {
    let nvcc = Toolkit::Cuda13.nvcc("pointers").source(source("pointers_main.cu"));
    let program = nvcc.source(source("pointers_library.cu")).build()?;
    let sandbox = sandbox()?;
    for is_warm in [false, true] {
        let mut command = sandbox.command(&program);
        let finished = command.env("ZLUDA_LOG", "info").finish_within(TIME_LIMIT)?.success()?;
        assert_eq!(
            finished.stdout,
            "own: 6\nfrom a symbol: 21\nrecursive: 720\nthe other way: 8\nboth in one warp: 32\n\
             equal: 10\ntheir counter: 23\nour counter: 101\nvirtual: 25\n"
        );
        assert_eq!(finished.stderr.contains("compiled kernel"), !is_warm, "{finished}");
    }
    Ok(())
}
