use std::fs;

use super::*;

const COMPILE: [&str; 6] = ["compile", "in.ptx", "--arch", "gfx1150", "-o", "out"];

#[test]
fn writes_each_kind_of_output() -> Result<()> {
    let sandbox = sandbox()?;
    sandbox.write("in.ptx", module(&[GOOD_KERNEL]))?;
    let output = |options: &[&str]| {
        exits_with(0, zluda(&sandbox, &COMPILE)?.args(options))?;
        anyhow::Ok(fs::read(sandbox.folder().join("out"))?)
    };
    let object = output(&[])?;
    // A shared object for AMDGPU, whose flags name gfx1150.
    assert_eq!((&object[..4], object[16], object[18], object[48]), (&b"\x7fELF"[..], 3, 224, 0x43));
    assert!(String::from_utf8(output(&["--emit", "asm"])?)?.contains("s_endpgm"));
    assert!(String::from_utf8(output(&["--emit", "llvm"])?)?.contains("amdgpu_kernel"));
    Ok(())
}

#[test]
fn a_failure_names_its_place_and_keeps_the_old_output() -> Result<()> {
    let sandbox = sandbox()?;
    let output = sandbox.write("out", "old")?;
    for (kernel, cause) in [(REFUSED_KERNEL, "wgmma"), (".entry k() { frob; }", "frob")] {
        sandbox.write("in.ptx", module(&[kernel]))?;
        exits_with(1, &mut zluda(&sandbox, &COMPILE)?)?
            .expect_stderr("in.ptx:4:")?
            .expect_stderr(cause)?;
        assert_eq!(fs::read(&output)?, b"old");
    }
    Ok(())
}

#[test]
fn the_way_a_file_was_saved_never_silently_loses_kernels() -> Result<()> {
    let sandbox = sandbox()?;
    let text = module(&["// a comment", GOOD_KERNEL]);
    sandbox.write("in.ptx", text.replace('\n', "\r\n"))?;
    assert_eq!(exits_with(0, &mut zluda(&sandbox, &COMPILE)?)?.stderr, "");
    sandbox.write("in.ptx", text.replace('\n', "\r"))?;
    exits_with(1, &mut zluda(&sandbox, &COMPILE)?)?.expect_stderr("lines end in CR alone")?;
    sandbox.write("in.ptx", b"\xff\xfe.\0v\0")?;
    exits_with(1, &mut zluda(&sandbox, &COMPILE)?)?.expect_stderr("UTF-16")?;
    sandbox.write("in.ptx", module(&[]))?;
    exits_with(0, &mut zluda(&sandbox, &COMPILE)?)?.expect_stderr("has no kernel").map(drop)
}

#[test]
fn mistakes_in_the_arguments_are_explained() -> Result<()> {
    let sandbox = sandbox()?;
    sandbox.write("in.ptx", module(&[GOOD_KERNEL]))?;
    for (input, arch, output, code, message) in [
        ("in.ptx", "gfx906", "out", 2, "gfx1201"),
        ("absent.ptx", "gfx1100", "out", 1, "cannot read absent.ptx"),
        ("in.ptx", "gfx1100", "./in.ptx", 1, "would overwrite"),
        ("in.ptx", "gfx1100", "absent/out", 1, "cannot write absent/out"),
        ("/bin/sh", "gfx1100", "out", 1, "zluda precompile"),
    ] {
        let mut command = zluda(&sandbox, &["compile", input, "--arch", arch, "-o", output])?;
        exits_with(code, &mut command)?.expect_stderr(message)?;
    }
    Ok(())
}
