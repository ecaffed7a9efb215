//! RCCL, which takes 370 MB, so whatever needs it asks. Debian has it only for ROCm 7.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::host::{self, Tool};
use crate::process::Run;
use crate::registry::debian::{Archive, Suite};
use crate::rocm::{self, Parts, Release, Rocm};
use crate::{cache, nvidia};

const PACKAGES: [&str; 2] = ["librccl1", "librocm-smi64-7"];
const IMPORTS: &str = include_str!("rccl_imports.c");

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
    if rocm.is_private { cache::folder(&name(), unpack).map(drop) } else { Ok(()) }
}

fn name() -> String {
    format!("rccl-{}", cache::key((PACKAGES, IMPORTS)))
}

/// Sid's libgcc would replace the host's in every program. So RCCL gets a library in its place that
/// adds what the host's lacks.
fn unpack(root: &Path) -> Result<()> {
    const ADAPTER: &str = "librccl_imports.so";
    const VERSIONS: &str = "GCC_3.0 {}; GCC_12.0.0 {}; GCC_13.0.0 { __truncsfbf2; };";
    host::require(&[Tool::Gxx, Tool::Patchelf])?;
    Archive::open(Suite::Experimental)?.unpack(&PACKAGES, root)?;
    rocm::finish(root)?;
    let folder = root.join("lib");
    fs::write(folder.join("imports.c"), IMPORTS)?;
    fs::write(folder.join("imports.map"), VERSIONS)?;
    let mut cc = host::command("cc");
    cc.args(["-shared", "-fPIC", "imports.c", "-Wl,--version-script=imports.map", "-o", ADAPTER]);
    cc.args(["-Wl,--no-as-needed", "-lgcc_s"]).current_dir(&folder).read()?;
    let mut patchelf = host::command("patchelf");
    patchelf.args(["--replace-needed", "libgcc_s.so.1", ADAPTER, "librccl.so.1"]);
    patchelf.current_dir(folder).read().map(drop)
}

/// Where the private library is, or will be once it is [required](require).
pub fn folder(rocm: &Rocm) -> Result<Option<PathBuf>> {
    let folder = cache::root()?.join(name()).join("lib");
    Ok(exists_for(rocm).then_some(folder))
}

/// The include folder with its header.
pub fn headers(rocm: &Rocm) -> Result<PathBuf> {
    const HEADERS: Parts = &[("librccl-dev", &["./usr/include/*"])];
    let prefix = if rocm.is_private { Release::V7.parts(HEADERS)? } else { rocm.prefix.clone() };
    Ok(prefix.join("include"))
}
