//! Whether a ROCm library can run on a device, as the math libraries and `doctor` both judge it.

use zluda_devkit::rocm_algebra::Algebra;

use super::*;

/// Debian's rocBLAS and rocSPARSE have no code for the integrated one.
pub const WITH_INTEGRATED: &str = "gfx1150,gfx1100";
pub const ALL_WORKS: &str = "0 0 0, y = 5";

pub fn unused_gpu(rocm: &Rocm) -> Result<PathBuf> {
    [Algebra::Blas, Algebra::Sparse].into_iter().try_for_each(|part| part.require_for(rocm))?;
    program("unused_gpu", &["cublas", "cusparse"])
}

#[test]
fn a_gpu_that_is_not_selected_does_not_count() -> Result<()> {
    [Algebra::Convolution, Algebra::Solver].into_iter().try_for_each(Algebra::require)?;
    let (sandbox, program) = (sandbox()?, unused_gpu(&Rocm::get()?)?);
    let machine = [("ZLUDA_SIM", WITH_INTEGRATED), ("CUDA_VISIBLE_DEVICES", "0")];
    run(sandbox.command(program).envs(machine))?.expect_stdout(ALL_WORKS)?;
    let found = findings(sandbox.command(sandbox.build.file("zluda")?).envs(machine), "Libraries")?;
    // RCCL is there only once something has fetched it.
    let found = Vec::from_iter(found.iter().filter(|line| !line.contains("RCCL")));
    assert!(found.len() == 6 && found.iter().all(|line| line.starts_with("ok")), "{found:#?}");
    Ok(())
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
        .expect_stdout("status 0, c = 3")?
        .expect_stderr(&cause)?;
    let found = findings(sandbox.command(sandbox.build.file("zluda")?).envs(missing), "Libraries")?;
    expect_finding(&found, &["note rocBLAS", &cause, "ROCBLAS_TENSILE_LIBPATH"]);
    expect_finding(&found, &["note hipBLASLt", &cause, "epilogues are not fused"]);

    let names_a_part = b"\xa5value\xd9\x1eTensileLibrary_Type_SS_gfx1100\x82";
    std::fs::write(empty.join("TensileLibrary_lazy_gfx1100.dat"), names_a_part)?;
    let finished = run(sandbox.command(program).envs(missing))?;
    finished
        .expect_stdout("status 0, c = 3")?
        .expect_stderr("lacks TensileLibrary_Type_SS_gfx1100 in")?;
    Ok(())
}
