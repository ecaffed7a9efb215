//! RCCL, which takes 370 MB, so whatever needs it asks. Debian has it only for ROCm 7.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::nvidia;
use crate::rocm::{Parts, Release, Rocm};

const LIBRARIES: Parts = &[("librccl1", &["*.so*"]), ("librocm-smi64-7", &["*.so*"])];

/// Whether the ROCm can have one.
pub fn exists_for(rocm: &Rocm) -> bool {
    !rocm.is_private || rocm.release == Release::V7
}

/// Makes it available to programs. A system's ROCm has to bring its own.
pub fn require() -> Result<()> {
    if nvidia::is_under_test() { Ok(()) } else { require_for(&Rocm::get()?) }
}

pub fn require_for(rocm: &Rocm) -> Result<()> {
    ensure!(exists_for(rocm), "Debian has no RCCL for ROCm {}", rocm.release);
    if rocm.is_private { Release::V7.parts(LIBRARIES).map(drop) } else { Ok(()) }
}

/// Where the private library is, or will be once it is [required](require).
pub fn folder(rocm: &Rocm) -> Result<Option<PathBuf>> {
    let folder = Release::V7.parts_folder(LIBRARIES)?.join("lib");
    Ok(exists_for(rocm).then_some(folder))
}

/// The include folder with its header.
pub fn headers(rocm: &Rocm) -> Result<PathBuf> {
    const HEADERS: Parts = &[("librccl-dev", &["./usr/include/*"])];
    let prefix = if rocm.is_private { Release::V7.parts(HEADERS)? } else { rocm.prefix.clone() };
    Ok(prefix.join("include"))
}
