//! Packages from conda-forge, on its own host or on `$CONDA_CHANNEL_ALIAS`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::download::{Client, Download};
use crate::host::{self, Tool};
use crate::process::Run;
use crate::status;

/// One file of the channel, as `micromamba create --dry-run --json` reports it.
#[derive(Hash)]
pub struct Package {
    /// Such as `linux-64/zlib-1.3.1-hb9d3cd8_2.conda`.
    pub path: &'static str,
    pub sha256: &'static str,
}

/// Unpacks exactly these packages. Paths that conda would rewrite inside files are left alone.
pub fn unpack(packages: &[Package], into: &Path) -> Result<()> {
    unpack_files(packages, &[], into)
}

/// Unpacks only these `files` of each package, or all of them if none is named.
pub fn unpack_files(packages: &[Package], files: &[&str], into: &Path) -> Result<()> {
    host::require(&[Tool::Zstd])?;
    let server = super::address("CONDA_CHANNEL_ALIAS", "https://conda.anaconda.org");
    for Package { path, sha256 } in packages {
        let (_, file_name) = path.split_once('/').context("a package's path has a platform")?;
        let stem = file_name.strip_suffix(".conda").context("only .conda files are supported")?;
        let url = format!("{server}/conda-forge/{path}");
        let file = Download { client: Client::Curl, url: &url, file_name, sha256 }.fetch()?;
        status("Unpacking", file_name);
        let parts = into.join(".conda-parts");
        super::unzip(&file, &[], &parts)?;
        let mut tar = host::command("tar");
        tar.args(["--zstd", "--no-same-owner", "-xf"])
            .arg(parts.join(format!("pkg-{stem}.tar.zst")));
        tar.arg("-C").arg(into).args(files).read()?;
        fs::remove_dir_all(parts)?;
    }
    Ok(())
}
