//! The machine with NVIDIA's card.

use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use tempfile::TempDir;
use zluda_devkit::build::OVERRIDE_VARIABLE;
use zluda_devkit::nvidia;
use zluda_devkit::process::Run;

/// Each library, and the versions by which the tests ask for it. The newest at hand stands for all.
const LIBRARIES: [(&str, &[&str]); 11] = [
    ("cuda", &["1"]),
    ("nvidia-ml", &["1"]),
    ("cublas", &["11", "12", "13"]),
    ("cublasLt", &["11", "12", "13"]),
    ("cudnn", &["9"]),
    ("cufft", &["10", "11", "12"]),
    ("cufftw", &["10", "11", "12"]),
    ("curand", &["10"]),
    ("cusolver", &["11", "12"]),
    ("cusparse", &["11", "12"]),
    ("nccl", &["2"]),
];

pub struct Machine {
    toolkit: PathBuf,
    /// Links to NVIDIA's libraries, laid out like a build of ours.
    build: TempDir,
}

impl Machine {
    pub fn find() -> Result<Self> {
        let toolkit = nvidia::toolkit().unwrap_or("/usr/local/cuda".into());
        let named = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let mut folders = Vec::from_iter(env::split_paths(&named));
        folders.push(toolkit.join("lib64"));
        folders.extend(["/usr/lib/x86_64-linux-gnu", "/usr/lib64"].map(PathBuf::from));
        let build = tempfile::tempdir()?;
        for (name, versions) in LIBRARIES {
            let sonames = Vec::from_iter(versions.iter().map(|it| format!("lib{name}.so.{it}")));
            let places = |soname| folders.iter().map(move |folder| folder.join(soname));
            let file = sonames.iter().rev().flat_map(places).find(|file| file.exists());
            let file = file.with_context(|| format!("NVIDIA's lib{name} is not in {folders:?}"))?;
            for link in sonames.into_iter().chain([format!("lib{name}.so")]) {
                symlink(fs::canonicalize(&file)?, build.path().join(link))?;
            }
        }
        Ok(Self { toolkit, build })
    }

    pub fn driver(&self) -> PathBuf {
        self.build.path().join("libcuda.so.1")
    }

    /// A command for one of our runners.
    pub fn command(&self, program: &Path, arguments: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(program);
        command.env(nvidia::TOOLKIT_VARIABLE, &self.toolkit);
        command.env(OVERRIDE_VARIABLE, self.build.path()).args(arguments);
        command
    }

    /// The card, the driver and the toolkit.
    pub fn describe(&self) -> Result<String> {
        let query = ["--id=0", "--query-gpu=name,driver_version", "--format=csv,noheader"];
        let card = Command::new("nvidia-smi").args(query).read()?;
        let nvcc = Command::new(self.toolkit.join("bin/nvcc")).arg("--version").read()?;
        let release = nvcc.split("release ").nth(1).and_then(|rest| rest.split(',').next());
        let release = release.context("nvcc names no release")?;
        Ok(format!("{}, CUDA {release}", card.trim().replace(", ", ", driver ")))
    }
}
