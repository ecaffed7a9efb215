use std::fs;

use super::*;

/// Runs the program, and checks that it unpacked, parsed and compiled nothing.
fn assert_warm(command: &mut Command) -> Result<()> {
    let finished = exits_with(0, command.env("ZLUDA_LOG", "debug"))?;
    let expected = Compilations { found_in_cache: 2, ..Compilations::default() };
    assert_eq!(Compilations::from_log(&finished.stderr), expected, "{finished}");
    assert!(
        finished.stderr.contains("found module") && !finished.stderr.contains("parsing module")
    );
    finished.expect_stdout(SQUARES_OUTPUT).map(drop)
}

#[test]
fn afterwards_the_program_starts_no_compiler() -> Result<()> {
    let sandbox = sandbox()?;
    let program = squares(&[])?;
    let first = report(0, zluda(&sandbox, &["precompile"])?.arg(&program))?;
    assert_eq!((&first["arch"][0], &first["compiled"]), (&"gfx1100".into(), &2.into()), "{first}");
    assert_warm(&mut sandbox.command(&program))
}

#[test]
fn a_set_made_without_a_gpu_works_read_only_elsewhere() -> Result<()> {
    let (maker, user) = (sandbox()?, sandbox()?);
    let program = squares(&[])?;
    let mut precompile = zluda(&maker, &["precompile", "--arch=gfx1201,gfx1100", "--output=set"])?;
    assert_eq!(report(0, precompile.arg(&program).env_remove("ZLUDA_SIM"))?["compiled"], 4);
    assert!(!maker.folder().join("kernel-cache").exists());

    let set = user.folder().join("copy");
    user.command("cp").arg("-r").arg(maker.folder().join("set")).arg(&set).read()?;
    drop(maker);
    let chmod = |mode| user.command("chmod").args(["-R", mode]).arg(&set).read();
    chmod("a-w")?;
    assert_warm(user.command(&program).env("ZLUDA_PRECOMPILED", &set))?;
    assert!(!user.folder().join("kernel-cache").exists());

    chmod("a+w")?;
    assert_eq!(run_squares(user.command(&program).env("ZLUDA_PRECOMPILED", &set))?.compiled, 2);
    Ok(())
}

#[test]
fn a_set_beside_a_copied_install_is_found() -> Result<()> {
    let sandbox = sandbox()?;
    let program = squares(&[])?;
    let install = sandbox.folder().join("install");
    fs::create_dir_all(install.join("sim"))?;
    for file in ["libcuda.so.1", "zluda-jit", "sim/libhsa-runtime64.so.1"] {
        fs::copy(sandbox.build.file(file)?, install.join(file))?;
    }
    exits_with(0, zluda(&sandbox, &["precompile", "-o", "install/precompiled"])?.arg(&program))?;
    assert_warm(&mut sandbox.with_libraries(&program, |folders| folders[0] = install))
}

#[test]
fn finds_code_in_folders_libraries_and_strings_and_resumes() -> Result<()> {
    let sandbox = sandbox()?;
    let named = |name: &str| module(&[&GOOD_KERNEL.replace("good", name)]);
    fs::create_dir_all(sandbox.folder().join("app/deep"))?;
    sandbox.write("app/deep/a.ptx", module(&[GOOD_KERNEL, REFUSED_KERNEL]))?;
    sandbox.write("app/same.ptx", module(&[GOOD_KERNEL, REFUSED_KERNEL]))?;
    sandbox.write("app/notes.txt", named("in_notes"))?;
    sandbox.write("app/b.ptx.zst", zstd::bulk::compress(named("zipped").as_bytes(), 1)?)?;
    let library = format!("const char ptx[] = {:?};", named("one") + &named("two"));
    cc(&sandbox, "libkernels.so", &library, &["-shared", "-fPIC"])?;
    let main = "extern char ptx[]; int main(void) { return ptx[0]; }";
    cc(&sandbox, "app/main", main, &["-L.", "-lkernels", "-Wl,-rpath,$ORIGIN/.."])?;

    let precompile =
        || report(0, &mut zluda(&sandbox, &["precompile", "app", "--arch=gfx1030", "-j2"])?);
    let counts = |report: Value| {
        ["modules", "compiled", "already_compiled", "unsupported"]
            .map(|key| report[key].as_u64().unwrap())
    };
    assert_eq!(counts(precompile()?), [4, 4, 0, 1]);
    sandbox.write("app/new.ptx", named("added"))?;
    assert_eq!(counts(precompile()?), [5, 1, 4, 1]);
    Ok(())
}

#[test]
fn whatever_leaves_the_job_undone_fails() -> Result<()> {
    let sandbox = sandbox()?;
    sandbox.write("good.ptx", module(&[GOOD_KERNEL]))?;
    sandbox.write("bad.ptx", module(&[".entry k() { frob; }"]))?;
    let precompile = |path| zluda(&sandbox, &["precompile", "--arch=gfx1100", path]);

    exits_with(1, &mut precompile("absent")?)?.expect_stderr("cannot read absent")?;
    exits_with(1, &mut precompile("/bin/true")?)?.expect_stderr("found no GPU code")?;
    exits_with(1, precompile("good.ptx")?.args(["-o", "bad.ptx"]))?
        .expect_stderr("cannot store")?;
    exits_with(1, precompile("good.ptx")?.env("CUDA_CACHE_DISABLE", "1"))?
        .expect_stderr("--output")?;
    exits_with(1, precompile("good.ptx")?.env("CUDA_CACHE_MAXSIZE", "100"))?
        .expect_stdout("MAXSIZE")?;
    let mut limited = sandbox.command("sh");
    limited.args(["-c", "ulimit -f 1; exec \"$0\" precompile --arch=gfx1100 good.ptx -o limited"]);
    exits_with(1, limited.arg(sandbox.build.file("zluda")?))?.expect_stderr("too large")?;
    let partly = report(1, &mut precompile(".")?)?;
    assert_eq!(partly["compiled"], 1);
    assert!(partly["failures"][0].as_str().unwrap().starts_with("bad.ptx:4:"), "{partly}");
    Ok(())
}
