//! Calls of our math libraries, against the same calls made straight to ROCm.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use zluda_devkit::build::Gpu;
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::cuda_math::cudnn_headers;
use zluda_devkit::hip;
use zluda_devkit::process::Run;
use zluda_devkit::rocm::Rocm;
use zluda_devkit::rocm_algebra::Algebra;
use zluda_devkit::sandbox::Sandbox;

use super::{RDNA_3, counts, source};
use crate::suite::Context;

pub const ABOUT: &str = "Calls of the math libraries against the same calls made straight to ROCm";

/// A program, NVIDIA's library, ROCm's, and the download that has that unless every test needs it.
const PROGRAMS: [(&str, &str, &str, Option<Algebra>); 6] = [
    ("blas", "cublas", "rocblas", Some(Algebra::Blas)),
    ("blaslt", "cublasLt", "hipblaslt", Some(Algebra::Blas)),
    ("dnn", "cudnn", "MIOpen", Some(Algebra::Convolution)),
    ("fft", "cufft", "rocfft", None),
    ("rand", "curand", "rocrand", None),
    ("sparse", "cusparse", "rocsparse", Some(Algebra::Sparse)),
];

struct Measure {
    name: String,
    checksum: f64,
    tolerance: f64,
    /// Instructions on the software GPU, and otherwise milliseconds.
    cost: f64,
}

pub fn run(context: &mut Context) -> Result<()> {
    let is_real = context.gpu == Gpu::Real;
    for (name, nvidia, amd, download) in PROGRAMS {
        context.case(name, |sandbox| {
            let (source, rocm) = (source(&format!("libraries/{name}.cu")), Rocm::get()?);
            let native = native_program(&source, &rocm, amd, download)?;
            let mut ours = Toolkit::Cuda13.nvcc(name).source(&source).link_math(&[nvidia])?;
            if nvidia == "cudnn" {
                // It has no link stub, so ours stands in.
                let (include, folder) = (cudnn_headers()?, sandbox.build.folder.clone());
                ours = ours.options(["-I".into(), include, "-L".into(), folder]);
            }
            let ours = ours.build()?;
            let ours = measure(sandbox, sandbox.command(ours), is_real)?;
            compare(&ours, &measure(sandbox, sandbox.hip_command(native, &rocm), is_real)?)
        });
    }
    Ok(())
}

fn native_program(
    source: &Path,
    rocm: &Rocm,
    library: &str,
    download: Option<Algebra>,
) -> Result<PathBuf> {
    download.map_or(Ok(()), Algebra::require)?;
    let (include, folder) = match download.filter(|_| rocm.is_private) {
        Some(download) => (Algebra::headers(rocm)?, download.folder(rocm.release)?),
        None => (rocm.math()?.join("include"), rocm.math()?.join("lib")),
    };
    // Only the development packages have the name without a version.
    let is_wanted = |name: &OsString| {
        name.as_encoded_bytes().starts_with(format!("lib{library}.so").as_bytes())
    };
    let file = folder.read_dir()?.flatten().map(|entry| entry.file_name()).find(is_wanted);
    let file = folder.join(file.with_context(|| format!("{} lacks {library}", folder.display()))?);
    hip::program(source, &RDNA_3, &[format!("-idirafter{}", include.display()).into(), file.into()])
}

fn measure(sandbox: &Sandbox, mut command: Command, is_real: bool) -> Result<Vec<Measure>> {
    let counters = tempfile::NamedTempFile::new_in(sandbox.folder())?;
    let output = command.env("ZLUDA_SIM_COUNTERS", counters.path()).read()?;
    let launches = counts::launches(counters.path())?;
    let mut calls = launches.split(|launch| launch.kernel == "call_begins").skip(1);
    let parse = |line: &str| {
        let (name, numbers) = line.split_once(' ')?;
        let numbers = Vec::from_iter(numbers.split(' ').flat_map(str::parse));
        let [checksum, tolerance, time] = numbers.try_into().ok()?;
        let call = calls.next().into_iter().flatten().take_while(|it| it.kernel != "call_ends");
        let cost = if is_real { time } else { call.map(|launch| launch.instructions).sum() };
        (cost > 0.0).then(|| Measure { name: name.into(), checksum, tolerance, cost })
    };
    output.lines().map(parse).collect::<Option<_>>().context(output.clone())
}

fn compare(ours: &[Measure], native: &[Measure]) -> Result<String> {
    ensure!(ours.len() == native.len(), "the two builds made different calls");
    let mut worst = 0.0_f64;
    for (Measure { name, checksum, tolerance, cost }, native) in ours.iter().zip(native) {
        let is_same = (checksum / native.checksum - 1.0).abs() < *tolerance;
        ensure!(is_same, "{name} gives {checksum}, and {} natively", native.checksum);
        println!("{name:24} {:.2} of {:.0}", cost / native.cost, native.cost);
        worst = worst.max(cost / native.cost);
    }
    Ok(format!("{} calls, {worst:.2} of ROCm's at worst", ours.len()))
}
