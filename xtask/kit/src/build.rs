//! A build of the project, and the environment in which programs use it.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::process::search_path;
use crate::rocm::Rocm;
use crate::rocm_algebra::Algebra;
use crate::{host, rccl};

/// Names a finished build or an install to use, in place of building the checkout.
pub const OVERRIDE_VARIABLE: &str = "ZLUDA_DEV_BUILD";

/// A folder laid out like an install.
#[derive(Clone, Debug)]
pub struct Build {
    pub folder: PathBuf,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Gpu {
    /// Holds the value of `ZLUDA_SIM`.
    Software(String),
    /// Whatever the machine has, which may be nothing.
    Real,
}

impl Gpu {
    pub fn software() -> Self {
        Self::Software("gfx1100".into())
    }

    /// What `ZLUDA_SIM` asks for, or else the machine's AMD GPU, or else the software GPU.
    pub fn best() -> Self {
        match env::var("ZLUDA_SIM") {
            Ok(targets) if !targets.is_empty() => Self::Software(targets),
            _ if Self::machine_has_one() => Self::Real,
            _ => Self::software(),
        }
    }

    pub fn machine_has_one() -> bool {
        File::options().read(true).write(true).open("/dev/kfd").is_ok()
    }
}

impl Build {
    /// The build that the [`OVERRIDE_VARIABLE`] names.
    pub fn from_override() -> Result<Option<Self>> {
        let Some(folder) = env::var_os(OVERRIDE_VARIABLE).filter(|folder| !folder.is_empty())
        else {
            return Ok(None);
        };
        let folder = std::path::absolute(folder)?;
        ensure!(folder.is_dir(), "{OVERRIDE_VARIABLE}: {} is not a folder", folder.display());
        Ok(Some(Self { folder }))
    }

    /// The path of one of its files, such as `zluda` or `sim/libhsa-runtime64.so.1`.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        ensure!(path.exists(), "{} is missing: run `cargo xtask --release`", path.display());
        Ok(path)
    }

    /// The variables under which any program uses this build.
    pub fn variables(&self, gpu: &Gpu, rocm: &Rocm) -> Result<Vec<(&'static str, OsString)>> {
        let mut libraries = vec![self.folder.clone()];
        let mut variables = Vec::new();
        if rocm.is_private {
            libraries.extend(rocm.runtime_folders()?);
            libraries.push(rocm.math()?.join("lib"));
            for part in Algebra::ALL {
                libraries.push(part.folder(rocm.release)?);
            }
            libraries.extend(rccl::folder(rocm)?);
            variables.push(("ROCM_PATH", rocm.prefix.clone().into()));
        }
        // The compiler needs LLVM's library, which may be a private one.
        host::require(&[host::Tool::Llvm])?;
        libraries.extend(host::library_folders());
        variables.push(("LD_LIBRARY_PATH", search_path("LD_LIBRARY_PATH", libraries)));
        if let Gpu::Software(targets) = gpu {
            variables.push(("ZLUDA_SIM", targets.into()));
        }
        Ok(variables)
    }
}
