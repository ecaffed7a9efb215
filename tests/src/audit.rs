//! Programs that insist on another libcuda get ours under `LD_AUDIT`.

use std::process::Command;

use anyhow::Result;
use zluda_devkit::process::Run;
use zluda_devkit::sandbox::Sandbox;

use crate::harness::{TIME_LIMIT, sandbox};

const OTHER_DRIVER: &str = "int cuInit(unsigned flags) { return 999; }";

const LINKS_IT: &str = r#"
#include <stdio.h>
int cuInit(unsigned);
int main(void) { printf("%d", cuInit(0)); }"#;

const OPENS_IT: &str = r#"
#include <dlfcn.h>
#include <stdio.h>
int main(int argc, char **argv) {
    printf("%d", ((int (*)(unsigned))dlsym(dlopen(argv[1], RTLD_NOW), "cuInit"))(0));
}"#;

fn compile(sandbox: &Sandbox, source: &str, options: &str) -> Result<()> {
    let source = sandbox.write("source.c", source)?;
    Command::new("cc").current_dir(sandbox.folder()).arg(source).args(options.split(' ')).run()
}

fn check(source: &str, options: &str) -> Result<()> {
    let sandbox = sandbox()?;
    compile(&sandbox, OTHER_DRIVER, "-shared -fPIC -Wl,-soname,libcuda.so.1 -o libcuda.so.1")?;
    compile(&sandbox, source, &format!("-o program {options}"))?;
    let status_of_init = |command: &mut Command| {
        let command = command.arg(sandbox.folder().join("libcuda.so.1"));
        anyhow::Ok(command.finish_within(TIME_LIMIT)?.success()?.stdout)
    };
    let program = sandbox.folder().join("program");
    assert_eq!(status_of_init(&mut sandbox.command(&program))?, "999", "the library path loses");
    let mut audited = sandbox.command_without_build(&program);
    assert_eq!(status_of_init(audited.env("LD_AUDIT", sandbox.build.file("zluda_ld")?))?, "0");
    Ok(())
}

#[test]
fn through_rpath() -> Result<()> {
    check(LINKS_IT, "libcuda.so.1 -Wl,--disable-new-dtags,-rpath,$ORIGIN")
}

#[test]
fn by_absolute_path() -> Result<()> {
    check(OPENS_IT, "-ldl")
}
