//! The table of quirks, on a stand-in for ggml. The suites llama, ollama and cupy run the real programs.

use std::path::PathBuf;

use anyhow::Result;
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::process::{Finished, Run};
use zluda_devkit::way_in::WayIn;

use crate::harness::{TIME_LIMIT, sandbox, source};

const SWITCH: &str = "GGML_CUDA_DISABLE_FUSION";

fn build(files: &[&str], options: &[&str]) -> Result<PathBuf> {
    let sources = files.iter().map(|file| source(&format!("quirks/{file}.cu")));
    let nvcc = sources.fold(Toolkit::Cuda13.nvcc(files[0]), |nvcc, file| nvcc.source(file));
    nvcc.options(options).options(["-ldl"]).build()
}

/// With the back end linked in, and no symbols but those that it exports.
fn whole_program(options: &[&str]) -> Result<Vec<PathBuf>> {
    let options = [options, &["-Xlinker=-s,--export-dynamic"]].concat();
    Ok(vec![build(&["host", "back_end"], &options)?])
}

fn run(way: WayIn, words: &[PathBuf], variables: &[(&str, &str)]) -> Result<Finished> {
    let sandbox = sandbox()?;
    let mut command = way.command(&sandbox, &words[0])?;
    command.args(&words[1..]).env_remove(SWITCH).env("ZLUDA_LOG", "info");
    command.envs(variables.iter().copied()).finish_within(TIME_LIMIT)?.success()
}

#[test]
fn a_quirk_is_applied_and_logged_in_each_way_in() -> Result<()> {
    for way in WayIn::ALL {
        let finished = run(way, &whole_program(&[])?, &[])?;
        assert_eq!(finished.stdout, "1", "{way:?}");
        finished.expect_stderr(&format!("setting {SWITCH}=1"))?.expect_stderr("wrong text")?;
    }
    Ok(())
}

#[test]
fn it_is_applied_to_a_plug_in_that_comes_after_the_driver() -> Result<()> {
    let host = build(&["host"], &["-cudart=shared"])?;
    let plug_in = build(&["back_end"], &["-cudart=shared", "-shared", "-Xcompiler=-fPIC"])?;
    assert_eq!(run(WayIn::LibraryPath, &[host, plug_in], &[])?.stdout, "1");
    Ok(())
}

#[test]
fn ggml_sizes_its_tiles_by_the_chip_s_shared_memory() -> Result<()> {
    for way in WayIn::ALL {
        assert_eq!(run(way, &whole_program(&["-DTILES"])?, &[])?.stdout, "ggml_cuda_init: 65536");
    }
    Ok(())
}

#[test]
fn a_cured_release_is_left_alone() -> Result<()> {
    let finished = run(WayIn::Run, &whole_program(&["-DCURED"])?, &[])?;
    assert!(finished.stdout == "unset" && !finished.stderr.contains("quirk"), "{finished}");
    Ok(())
}

#[test]
fn the_user_s_choice_stands() -> Result<()> {
    let program = whole_program(&[])?;
    assert_eq!(run(WayIn::Run, &program, &[(SWITCH, "0")])?.stdout, "0");
    assert_eq!(run(WayIn::Run, &program, &[("ZLUDA_QUIRKS", "Off")])?.stdout, "unset");
    Ok(())
}
