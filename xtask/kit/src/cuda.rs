//! NVIDIA's compilers and runtimes, and CUDA programs built with them.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::host::{self, Tool};
use crate::process::Run;
use crate::registry::conda::{self, Package};
use crate::registry::debian::{Archive, Suite};
use crate::registry::pypi;
use crate::{cache, nvidia, status};

const WHEELS_13: [&str; 7] = [
    "nvidia-cuda-nvcc==13.5.37",
    "nvidia-cuda-crt==13.5.79",
    "nvidia-nvvm==13.5.79",
    "nvidia-cuda-runtime==13.5.76",
    "nvidia-cuda-cccl==13.3.5.0.6",
    "nvidia-cuda-profiler-api==13.5.76",
    "nvidia-nvml-dev==13.5.79",
];

const PACKAGES_12: [Package; 11] = [
    Package {
        path: "noarch/cuda-nvcc-dev_linux-64-12.9.86-he91c749_2.conda",
        sha256: "a1672a34439a72869de9e011e935d41b62fc8dfb1a2700e85ed8a7a129b79981",
    },
    Package {
        path: "noarch/cuda-crt-dev_linux-64-12.9.86-ha770c72_2.conda",
        sha256: "e6257534c4b4b6b8a1192f84191c34906ab9968c92680fa09f639e7846a87304",
    },
    Package {
        path: "noarch/cuda-cccl_linux-64-12.9.27-ha770c72_0.conda",
        sha256: "2ee3b9564ca326226e5cda41d11b251482df8e7c757e333d28ec75213c75d126",
    },
    Package {
        path: "noarch/cuda-cudart-static_linux-64-12.9.79-h3f2d84a_0.conda",
        sha256: "d435f8a19b59b52ce460ee3a6bfd877288a0d1d645119a6ba60f1c3627dc5032",
    },
    Package {
        path: "noarch/cuda-cudart_linux-64-12.9.79-h3f2d84a_0.conda",
        sha256: "6cde0ace2b995b49d0db2eefb7bc30bf00ffc06bb98ef7113632dec8f8907475",
    },
    Package {
        path: "noarch/cuda-cudart-dev_linux-64-12.9.79-h3f2d84a_0.conda",
        sha256: "ffe86ed0144315b276f18020d836c8ef05bf971054cf7c3eb167af92494080d5",
    },
    Package {
        path: "linux-64/cuda-crt-tools-12.9.86-ha770c72_2.conda",
        sha256: "2da9964591af14ba11b2379bed01d56e7185260ee0998d1a939add7fb752db45",
    },
    Package {
        path: "linux-64/cuda-nvvm-tools-12.9.86-h4bc722e_2.conda",
        sha256: "45f5e881ed0d973132a5475a0b5c066db6e748ef3a831a14dba8374b252e0067",
    },
    Package {
        path: "linux-64/cuda-nvvm-impl-12.9.86-h4bc722e_2.conda",
        sha256: "f4d34556174e4faa9d374ba2244707082870e1bbc1bb441ad3d9d2cea37da6af",
    },
    Package {
        path: "linux-64/cuda-nvcc-tools-12.9.86-he02047a_2.conda",
        sha256: "0e849be7b5e4832ca218ec2c48a9ba3a15a984f629e2e54f38a53f4f57220341",
    },
    Package {
        path: "linux-64/cuda-profiler-api-12.9.79-h7938cbb_1.conda",
        sha256: "4f679dfbf2bf2d17abb507f31b0176c0e3572337b5005b9e36179948a53988ac",
    },
];

pub const RUN_TIME_COMPILERS_12: &[&str] =
    &["nvidia-cuda-nvrtc-cu12==12.9.86", "nvidia-nvjitlink-cu12==12.9.86"];

const WHEELS_11: [&str; 2] =
    ["nvidia-cuda-runtime-cu11==11.8.89", "nvidia-cuda-nvcc-cu11==11.8.89"];

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Toolkit {
    /// Its static runtime is a further download, of about 800 MB.
    Cuda11_8,
    Cuda12_9,
    Cuda13,
}

impl Toolkit {
    /// The folder with `bin/nvcc`, `include` and `lib`.
    pub fn prefix(self) -> Result<PathBuf> {
        if let Some(prefix) = nvidia::toolkit() {
            return Ok(prefix);
        }
        let (name, inside, fill): (_, _, fn(&Path) -> Result<()>) = match self {
            Self::Cuda11_8 => (format!("cuda-11-{}", cache::key(WHEELS_11)), "cuda", fetch_11),
            Self::Cuda12_9 => (format!("cuda-12-{}", cache::key(PACKAGES_12)), "cuda", fetch_12),
            Self::Cuda13 => (format!("cuda-13-{}", cache::key(WHEELS_13)), "nvidia/cu13", fetch_13),
        };
        Ok(cache::folder(&name, fill)?.join(inside))
    }

    /// Starts describing the nvcc run that makes the file `output`.
    pub fn nvcc(self, output: &str) -> Nvcc {
        Nvcc { toolkit: self, output: output.into(), sources: Vec::new(), options: Vec::new() }
    }
}

fn fetch_13(root: &Path) -> Result<()> {
    pypi::unpack(&WHEELS_13, root)?;
    Ok(symlink("libcudart.so.13", root.join("nvidia/cu13/lib/libcudart.so"))?)
}

fn fetch_12(root: &Path) -> Result<()> {
    let prefix = root.join("cuda");
    fs::create_dir(&prefix)?;
    conda::unpack(&PACKAGES_12, &prefix)?;
    for folder in ["include", "lib"] {
        if prefix.join(folder).exists() {
            fs::remove_dir_all(prefix.join(folder))?;
        }
        symlink(format!("targets/x86_64-linux/{folder}"), prefix.join(folder))?;
    }
    Ok(symlink("../../nvvm", prefix.join("targets/x86_64-linux/nvvm"))?)
}

/// Debian has the only nvcc 11.8 in a registry; the wheels spare us its huge `-dev` package.
fn fetch_11(root: &Path) -> Result<()> {
    pypi::unpack(&WHEELS_11, root)?;
    Archive::open(Suite::BookwormNonFree)?.unpack(&["nvidia-cuda-toolkit"], root)?;
    let prefix = root.join("cuda");
    fs::rename(root.join("nvidia/cuda_runtime"), &prefix)?;
    fs::rename(root.join("nvidia/cuda_nvcc/include/crt"), prefix.join("include/crt"))?;
    fs::rename(root.join("nvidia/cuda_nvcc/nvvm"), prefix.join("nvvm"))?;
    // The wheels lack this header, which only declares the fatbin wrapper.
    let wrapper = "include/fatbinary_section.h";
    fs::copy(Toolkit::Cuda13.prefix()?.join(wrapper), prefix.join(wrapper))?;
    symlink("libcudart.so.11.0", prefix.join("lib/libcudart.so"))?;
    let bin = prefix.join("bin");
    fs::rename(root.join("usr/bin"), &bin)?;
    for part in ["nvcc", "cicc", "crt"] {
        fs::rename(root.join("usr/lib/nvidia-cuda-toolkit/bin").join(part), bin.join(part))?;
    }
    let profile = "NVVMIR_LIBRARY_DIR = $(_HERE_)/../nvvm/libdevice\n\
                   PATH += $(_HERE_):\n\
                   INCLUDES += \"-I$(_HERE_)/../include\"\n";
    Ok(fs::write(bin.join("nvcc.profile"), profile)?)
}

/// The folder that holds the static runtime of CUDA 11.8.
fn static_runtime_11() -> Result<PathBuf> {
    let root = cache::folder("cuda-11-static", |root| {
        let archive = Archive::open(Suite::BookwormNonFree)?;
        archive.unpack_matching("nvidia-cuda-dev", &["*/libcudart_static.a"], root)
    })?;
    Ok(root.join("usr/lib/x86_64-linux-gnu"))
}

/// One run of nvcc, whose output is kept in the cache.
#[must_use]
pub struct Nvcc {
    toolkit: Toolkit,
    output: String,
    sources: Vec<PathBuf>,
    options: Vec<OsString>,
}

impl Nvcc {
    /// Adds a source file. Changes to it and to the headers beside it cause a new build.
    pub fn source(mut self, path: impl Into<PathBuf>) -> Self {
        self.sources.push(path.into());
        self
    }

    pub fn options(mut self, options: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.options.extend(options.into_iter().map(Into::into));
        self
    }

    /// Links the driver API, from the build in `folder`. The program takes none of its code, so
    /// another build there causes no new link.
    pub fn link_driver(self, folder: &Path) -> Self {
        self.options(["-L".as_ref(), folder.as_os_str(), "-lcuda".as_ref()])
    }

    /// Links math libraries such as `cufft` as a program from NVIDIA's toolkit does: against
    /// NVIDIA's stubs, with their sonames and symbol versions.
    pub fn link_math(self, libraries: &[&str]) -> Result<Self> {
        let math = self.toolkit.math()?;
        let folders: [OsString; 4] =
            ["-I".into(), math.join("include").into(), "-L".into(), math.join("lib/stubs").into()];
        Ok(self.options(folders).options(libraries.iter().map(|name| format!("-l{name}"))))
    }

    /// Returns the output file. Unless an option names a target, it is `sm_80` with PTX.
    pub fn build(self) -> Result<PathBuf> {
        let prefix = self.toolkit.prefix()?;
        let key = cache::key((&prefix, &self.options, cache::source_texts(&self.sources)?));
        let folder = cache::folder(&format!("programs/{}-{key}", self.output), |folder| {
            host::require(&[Tool::Gxx])?;
            let mut nvcc = host::command(prefix.join("bin/nvcc"));
            nvcc.args(&self.sources).args(&self.options).arg("-o").arg(folder.join(&self.output));
            // Each toolkit knows only the g++ versions of its day.
            nvcc.arg("-allow-unsupported-compiler").arg("-L").arg(prefix.join("lib"));
            if !self.has_option(&["-arch", "-gencode"]) {
                nvcc.arg("-arch=sm_80");
            }
            if self.has_option(&["-cudart=shared"]) {
                nvcc.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(prefix.join("lib"));
            } else if self.toolkit == Toolkit::Cuda11_8 {
                nvcc.arg("-L").arg(static_runtime_11()?);
            }
            if self.toolkit == Toolkit::Cuda11_8 {
                nvcc.arg("-cudadevrt=none");
            }
            status("Compiling", format_args!("{} with nvcc ({:?})", self.output, self.toolkit));
            nvcc.read().map(drop)
        })?;
        Ok(folder.join(&self.output))
    }

    fn has_option(&self, starts: &[&str]) -> bool {
        let options = self.options.iter().filter_map(|option| option.to_str());
        options.into_iter().any(|option| starts.iter().any(|start| option.starts_with(start)))
    }
}
