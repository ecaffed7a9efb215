//! Whether a ROCm library can run on a device, as the math libraries and `doctor` both judge it.

use zluda_devkit::rocm_algebra::Algebra;

use super::*;

/// Debian's rocBLAS and rocSPARSE have no code for the integrated one.
const WITH_INTEGRATED: &str = "gfx1150,gfx1100";
const ALL_WORKS: &str = "0 0 0, y = 5";

fn unused_gpu() -> Result<PathBuf> {
    Algebra::Blas.require()?;
    Algebra::Sparse.require()?;
    program("unused_gpu", &["cublas", "cusparse"])
}

fn two_hips() -> Result<PathBuf> {
    Algebra::Sparse.require()?;
    program("two_hips", &["cusparse"])
}

#[test]
fn a_gpu_that_is_not_selected_does_not_count() -> Result<()> {
    let (sandbox, program) = (sandbox()?, unused_gpu()?);
    let machine = [("ZLUDA_SIM", WITH_INTEGRATED), ("CUDA_VISIBLE_DEVICES", "0")];
    run(sandbox.command(program).envs(machine))?.expect_stdout(ALL_WORKS)?;
    let found = findings(sandbox.command(sandbox.build.file("zluda")?).envs(machine), "Libraries")?;
    assert!(found.len() == 4 && found.iter().all(|line| line.starts_with("ok")), "{found:#?}");
    Ok(())
}

#[test]
fn on_rocm_6_both_name_the_gpu_that_is_in_the_way() -> Result<()> {
    if lacks_private_rocm_6("on_rocm_6_both_name_the_gpu_that_is_in_the_way")? {
        return Ok(());
    }
    let (sandbox, machine) = (sandbox()?, [("ZLUDA_SIM", WITH_INTEGRATED)]);
    let finished = sandbox.command(unused_gpu()?).envs(machine).finish_within(TIME_LIMIT)?;
    finished.expect_stdout("0 8 4, y = 1")?;
    let found = findings(sandbox.command(sandbox.build.file("zluda")?).envs(machine), "Libraries")?;
    let (cause, remedy) = ("cannot run on gfx1100 beside a gfx1150", "CUDA_VISIBLE_DEVICES");
    for library in ["rocBLAS", "rocSPARSE"] {
        finished.expect_stderr(&format!("{library} {cause}"))?.expect_stderr(remedy)?;
        expect_finding(&found, &[library, cause, remedy]);
    }
    Ok(())
}

#[test]
#[ignore = "run by `cargo xtask accept machine`"]
fn on_rocm_7_an_integrated_gpu_is_not_in_the_way() -> Result<()> {
    let (sandbox, rocm) = (sandbox()?, Rocm::version_7()?);
    let math = [Rocm::algebra_7()?, rocm.math()?.join("lib")];
    let command = |program: &Path| {
        let mut command = on_rocm(&sandbox, program, &rocm, &math);
        command.env("ZLUDA_SIM", WITH_INTEGRATED);
        command
    };
    let program = unused_gpu()?;
    run(&mut command(&program))?.expect_stdout(ALL_WORKS)?;
    run(command(&program).env("CUDA_VISIBLE_DEVICES", "0"))?.expect_stdout(ALL_WORKS)?;
    let refused = command(&program).env("CUDA_VISIBLE_DEVICES", "1").finish_within(TIME_LIMIT)?;
    refused.expect_stdout("0 8 4, y = 1")?.expect_stderr("rocBLAS has no code for gfx1150")?;
    let refused = command(&program).env("HIP_VISIBLE_DEVICES", "0,1").finish_within(TIME_LIMIT)?;
    refused.expect_stdout("0 8 4, y = 1")?.expect_stderr("on gfx1100 beside a gfx1150")?;
    let found = findings(&mut command(&sandbox.build.file("zluda")?), "Libraries")?;
    expect_finding(&found, &["ok rocBLAS", "has code for gfx1100"]);
    expect_finding(&found, &["problem rocBLAS", "has no code for gfx1150"]);
    Ok(())
}

#[test]
fn a_library_of_another_release_is_never_loaded() -> Result<()> {
    if lacks_private_rocm_6("a_library_of_another_release_is_never_loaded")? {
        return Ok(());
    }
    let (sandbox, program) = (sandbox()?, two_hips()?);
    let other = sandbox.folder().join("other");
    let hip = other.join("libamdhip64.so.7");
    mock_library(&hip, "int hipInit(void) { return 0; }", &[])?;
    let code = "int rocsparse_create_handle(void) { return 0; }";
    mock_library(&other.join("librocsparse.so.1"), code, &[&hip])?;

    let mut before_ours = on_rocm(&sandbox, &program, &Rocm::get()?, std::slice::from_ref(&other));
    run(&mut before_ours)?.expect_stdout("status 0, HIP 6 loaded: 1, HIP 7 loaded: 0")?;

    let alone = |program: &Path| {
        sandbox.with_libraries(program, |folders| {
            folders.retain(|folder| !folder.join("librocsparse.so.1").exists());
            folders.push(other.clone());
        })
    };
    let cause = "librocsparse.so.1 is built for libamdhip64.so.7";
    let finished = run(&mut alone(&program))?;
    finished.expect_stdout("status 1, HIP 6 loaded: 1, HIP 7 loaded: 0")?.expect_stderr(cause)?;
    let found = findings(&mut alone(&sandbox.build.file("zluda")?), "Libraries")?;
    expect_finding(&found, &["problem libcusparse.so", cause]);
    Ok(())
}

#[test]
#[ignore = "run by `cargo xtask accept machine`"]
fn hip_7_refuses_the_rocsparse_of_rocm_6() -> Result<()> {
    if lacks_private_rocm_6("hip_7_refuses_the_rocsparse_of_rocm_6")? {
        return Ok(());
    }
    let finished = run(&mut on_rocm(&sandbox()?, &two_hips()?, &Rocm::version_7()?, &[]))?;
    finished.expect_stdout("status 1, HIP 6 loaded: 0, HIP 7 loaded: 1")?;
    finished.expect_stderr("librocsparse.so.1 is built for libamdhip64.so.6").map(drop)
}

#[test]
fn missing_files_of_kernels_end_no_process() -> Result<()> {
    Algebra::Blas.require()?;
    let (sandbox, program) = (sandbox()?, program("no_kernel_files", &["cublas"])?);
    let empty = sandbox.folder().join("empty");
    std::fs::create_dir(&empty)?;
    let missing = ["ROCBLAS_TENSILE_LIBPATH", "HIPBLASLT_TENSILE_LIBPATH"].map(|it| (it, &empty));
    let cause = format!("has no files of kernels in {}", empty.display());
    run(sandbox.command(&program).envs(missing))?
        .expect_stdout("status 8")?
        .expect_stderr(&cause)?;
    let found = findings(sandbox.command(sandbox.build.file("zluda")?).envs(missing), "Libraries")?;
    expect_finding(&found, &["problem rocBLAS", &cause, "ROCBLAS_TENSILE_LIBPATH"]);

    let names_a_part = b"\xa5value\xd9\x1eTensileLibrary_Type_SS_gfx1100\x82";
    std::fs::write(empty.join("TensileLibrary_lazy_gfx1100.dat"), names_a_part)?;
    let finished = run(sandbox.command(program).envs(missing))?;
    finished.expect_stdout("status 8")?.expect_stderr("lacks TensileLibrary_Type_SS_gfx1100 in")?;
    Ok(())
}
