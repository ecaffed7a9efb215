//! conda-forge's PyTorch 2.10 for CUDA 12.9, whose kernels have PTX.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::search_path;
use crate::registry::conda::{self, Package};
use crate::registry::pypi;
use crate::sandbox::{Sandbox, lasting_kernel_cache};
use crate::{cache, workspace};

/// The SHA-256 and path of what the command in `docs/pytorch.md` installs, but for [`REPLACED`].
const PACKAGES: &str = include_str!("pytorch-packages.txt");

/// These would double the download. An empty file stands for each, so that a program which took
/// the environment's copy in place of ours would not start.
const REPLACED: [&str; 8] = [
    "libcublas.so.12",
    "libcublasLt.so.12",
    "libcudnn.so.9",
    "libcufft.so.11",
    "libcurand.so.10",
    "libcusolver.so.11",
    "libcusparse.so.12",
    "libnccl.so.2",
];

/// The environment's folder, which takes 2 GB to download.
pub fn environment() -> Result<PathBuf> {
    cache::folder(&format!("pytorch-{}", cache::key((PACKAGES, REPLACED))), |root| {
        let package = |line: &'static str| {
            let (sha256, path) = line.split_once(' ').context("a package needs a checksum")?;
            Ok(Package { path, sha256 })
        };
        conda::unpack(&PACKAGES.lines().map(package).collect::<Result<Vec<_>>>()?, root)?;
        // Packages for any Python leave this move to the installer.
        for module in fs::read_dir(root.join("site-packages"))? {
            let module = module?;
            let place = root.join("lib/python3.13/site-packages").join(module.file_name());
            fs::rename(module.path(), place)?;
        }
        REPLACED.iter().try_for_each(|name| Ok(fs::write(root.join("lib").join(name), "")?))
    })
}

/// Runs a script of `tests/programs/pytorch` under `zluda run`, in the activated environment, with
/// these further wheels. Its launches are counted, and its kernels last.
pub fn script(sandbox: &Sandbox, name: &str, wheels: &[&str]) -> Result<Command> {
    let environment = environment()?;
    let mut command = sandbox.counted_command(sandbox.build.file("zluda")?);
    command.args(["run", "--"]).arg(environment.join("bin/python"));
    command.arg(workspace().join("tests/programs/pytorch").join(name));
    command.env("PATH", search_path("PATH", [environment.join("bin")]));
    command.env("CONDA_PREFIX", environment);
    if !wheels.is_empty() {
        let name = format!("pytorch-wheels-{}", cache::key(wheels));
        command.env("PYTHONPATH", cache::folder(&name, |root| pypi::unpack(wheels, root))?);
    }
    command.env("CUDA_CACHE_PATH", lasting_kernel_cache("pytorch")?);
    command.env("TORCHINDUCTOR_CACHE_DIR", sandbox.folder().join("inductor"));
    command.env("TRITON_CACHE_DIR", sandbox.folder().join("triton"));
    command.env("PYTORCH_KERNEL_CACHE_PATH", sandbox.folder());
    // Each start would compile thousands of modules again. The checkout must not get the results.
    command.env_remove("PYTHONDONTWRITEBYTECODE");
    command.env("PYTHONPYCACHEPREFIX", cache::root()?.join("pytorch-bytecode"));
    Ok(command)
}
