//! NVIDIA's CUDA samples, built from unmodified source and judged by their own checks.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use zluda_devkit::build::Gpu;
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::process::Run;
use zluda_devkit::registry::debian::{Archive, Suite};
use zluda_devkit::sandbox::{Compilations, Sandbox};
use zluda_devkit::{cache, rocm};

use crate::suite::Context;

pub const ABOUT: &str = "NVIDIA's CUDA samples pass their own checks";

/// The samples are from CUDA 12, and use fields that CUDA 13 removed.
pub const TOOLKIT: Toolkit = Toolkit::Cuda12_9;
const EXAMPLES: &str = "usr/share/doc/nvidia-cuda-toolkit/examples";
const TIME_LIMIT: Duration = Duration::from_secs(2 * 3600);

struct Sample {
    /// Under `Samples`.
    folder: &'static str,
    arguments: &'static [&'static str],
    /// What it prints when its checks pass.
    passed: &'static [&'static str],
    /// How many different kernels it launches.
    kernels: usize,
    /// For a user of the driver API: its kernels' source, and the fatbin that it opens.
    module: Option<(&'static str, &'static str)>,
    /// The math libraries that it links, such as `cufft`.
    libraries: &'static [&'static str],
    /// Whether it links OpenGL, and checks itself without a window against its folder `data`.
    draws: bool,
}

const fn sample(folder: &'static str, kernels: usize, passed: &'static [&'static str]) -> Sample {
    Sample { folder, arguments: &[], passed, kernels, module: None, libraries: &[], draws: false }
}

/// The quick ones come first.
const SAMPLES: &[Sample] = &[
    sample("1_Utilities/deviceQuery", 0, &["NumDevs = ", "Result = PASS"]),
    sample("0_Introduction/vectorAdd", 1, &["Test PASSED"]),
    Sample {
        module: Some(("vectorAdd_kernel.cu", "vectorAdd_kernel64.fatbin")),
        ..sample("0_Introduction/vectorAddDrv", 1, &["Result = PASS"])
    },
    sample("0_Introduction/simpleAtomicIntrinsics", 1, &["completed, returned OK"]),
    Sample {
        arguments: &["-wA=64", "-hA=96", "-wB=128", "-hB=64"],
        ..sample("0_Introduction/matrixMul", 1, &["Result = PASS"])
    },
    Sample {
        arguments: &["-dimX=128", "-dimY=128"],
        ..sample("6_Performance/transpose", 8, &["Test passed"])
    },
    sample(
        "2_Concepts_and_Techniques/shfl_scan",
        4,
        &["(GPUvsCPU) = 0\n", "Diff = 0\n", "CheckSum: 2073600,"],
    ),
    Sample {
        libraries: &["cufft"],
        ..sample("4_CUDA_Libraries/simpleCUFFT", 1, &["Transforming signal back"])
    },
    Sample {
        arguments: &["-qatest"],
        libraries: &["cufft"],
        draws: true,
        ..sample("4_CUDA_Libraries/oceanFFT", 3, &["ref_spatialDomain.bin", "ref_slopeShading.bin"])
    },
    Sample {
        libraries: &["cufft"],
        ..sample("5_Domain_Specific/convolutionFFT2D", 6, &["Test Summary: 0 errors"])
    },
    // Its check prints only what is wrong, and sets the exit status.
    sample("0_Introduction/simpleStreams", 1, &["4 streams:"]),
    sample("2_Concepts_and_Techniques/histogram", 4, &["Test passed"]),
    sample("5_Domain_Specific/BlackScholes", 1, &["Test passed"]),
    sample("2_Concepts_and_Techniques/scan", 3, &["Results Match", "Shutting down"]),
];

/// The folder that holds `Common` and `Samples`.
pub fn sources() -> Result<PathBuf> {
    let root = cache::folder("cuda-samples", |root| {
        let sources = ["*/examples/Common/*.h", "*.cu", "*.cuh", "*.cpp", "*/Samples/*.h"];
        Archive::open(Suite::Sid)?.unpack_matching("nvidia-cuda-samples", &sources, root)
    })?;
    Ok(root.join(EXAMPLES))
}

/// OpenGL's headers, and as much of its libraries as a program needs that opens no window.
fn opengl() -> Result<PathBuf> {
    const PACKAGES: [&str; 13] = [
        "libgl-dev",
        "libglx-dev",
        "libglut-dev",
        "libglu1-mesa-dev",
        "libx11-dev",
        "x11proto-dev",
        "libgl1",
        "libglx0",
        "libglvnd0",
        "libx11-6",
        "libxcb1",
        "libxau6",
        "libxdmcp6",
    ];
    let name = format!("opengl-{}", cache::key(PACKAGES));
    Ok(cache::folder(&name, |root| Archive::open(Suite::Host)?.unpack(&PACKAGES, root))?
        .join("usr"))
}

pub fn run(context: &mut Context) -> Result<()> {
    let root = sources()?;
    let gpu = context.gpu.clone();
    for sample in SAMPLES {
        context.case(sample.name(), |sandbox| sample.check(&root, sandbox, &gpu));
    }
    Ok(())
}

impl Sample {
    fn name(&self) -> &'static str {
        self.folder.rsplit_once('/').map_or(self.folder, |(_, name)| name)
    }

    fn check(&self, root: &Path, sandbox: &Sandbox, gpu: &Gpu) -> Result<String> {
        let mut command = sandbox.counted_command(self.build(root, sandbox)?);
        command.args(self.arguments).env("ZLUDA_LOG", "info");
        command.env("ROCFFT_RTC_CACHE_PATH", rocm::fft_kernels()?);
        if self.draws {
            symlink(self.data()?, sandbox.folder().join("data"))?;
        }
        let finished = command.finish_within(TIME_LIMIT)?.success()?;
        for line in self.passed {
            finished.expect_stdout(line)?;
        }
        // Their comparisons let NaN pass, which is what unwritten memory holds on the software GPU.
        let mut words = finished.stdout.split([' ', '\n', '-']);
        ensure!(!words.any(|word| word.eq_ignore_ascii_case("nan")), "it printed NaN: {finished}");
        let kernels = match gpu {
            Gpu::Software(_) if self.libraries.is_empty() => sandbox.launches()?.len(),
            // This leaves out the kernels of ROCm's libraries.
            _ => Compilations::from_log(&finished.stderr).compiled,
        };
        ensure!(kernels == self.kernels, "{kernels} of {} kernels ran: {finished}", self.kernels);
        Ok(format!("ran for {:.1?}; kernels: {kernels}", finished.elapsed))
    }

    fn data(&self) -> Result<PathBuf> {
        let inside = format!("{EXAMPLES}/Samples/{}/data", self.folder);
        let root = cache::folder(&format!("cuda-samples-{}", self.name()), |root| {
            let pattern = format!("./{inside}/*");
            Archive::open(Suite::Sid)?.unpack_matching("nvidia-cuda-samples", &[&pattern], root)
        })?;
        Ok(root.join(inside))
    }

    fn build(&self, root: &Path, sandbox: &Sandbox) -> Result<PathBuf> {
        let folder = root.join("Samples").join(self.folder);
        let mut sources: Vec<_> =
            fs::read_dir(&folder)?.flatten().map(|file| file.path()).collect();
        sources.retain(|path| path.extension().is_some_and(|end| end == "cu" || end == "cpp"));
        sources.sort();

        let common = root.join("Common");
        let mut nvcc = TOOLKIT.nvcc(self.name()).options(["-I".as_ref(), common.as_os_str()]);
        if let Some((source, fatbin)) = self.module {
            sources.retain(|path| !path.ends_with(source));
            let module = TOOLKIT.nvcc(fatbin).source(folder.join(source)).options(["-fatbin"]);
            fs::copy(module.build()?, sandbox.folder().join(fatbin))?;
            nvcc = nvcc.link_driver(&sandbox.build.folder);
        }
        if !self.libraries.is_empty() {
            nvcc = nvcc.link_math(self.libraries)?;
        }
        if self.draws {
            let opengl = opengl()?;
            let libraries = opengl.join("lib/x86_64-linux-gnu").display().to_string();
            // Only a run with a window calls GLUT.
            let link = format!(
                "--disable-new-dtags,-rpath,{libraries},--unresolved-symbols=ignore-all,-z,lazy"
            );
            let include = format!("-I{}/include", opengl.display());
            nvcc = nvcc.options([&include, "-L", &libraries, "-lGL", "-Xlinker", &link]);
        }
        sources.into_iter().fold(nvcc, |nvcc, source| nvcc.source(source)).build()
    }
}
