//! `cargo xtask install` and `cargo xtask dist`. See `docs/packaging.md`.

mod deb;
pub mod files;
pub mod install;
pub mod llvm;
mod notices;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Context, Result};
use zluda_devkit::build::Build;
use zluda_devkit::process::Run;
use zluda_devkit::{status, workspace};

use crate::layout::{self, Layout};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What each kind of package is made from.
struct Release {
    build: Build,
    layout: Layout,
    /// The date of every packaged file, in seconds, so that equal builds give equal packages.
    date: u64,
}

/// The archive's one top folder.
pub fn archive_folder() -> String {
    format!("zluda-{VERSION}")
}

pub fn archive_path(target: &Path) -> PathBuf {
    target.join(format!("dist/zluda-{VERSION}-x86_64-linux.tar.gz"))
}

pub fn deb_path(target: &Path) -> PathBuf {
    target.join(format!("dist/zluda_{VERSION}_amd64.deb"))
}

pub fn dist() -> Result<()> {
    let release = Release { build: layout::release()?, layout: Layout::read()?, date: date()? };
    let target = &release.layout.target;
    release.make(&archive_path(target), archive)?;
    release.make(&deb_path(target), deb::make)
}

impl Release {
    /// Runs `pack` with an empty work folder and a file name, which becomes `output` on success.
    fn make(&self, output: &Path, pack: fn(&Self, &Path, &Path) -> Result<()>) -> Result<()> {
        status("Packing", output.display());
        let folder = output.parent().context("a package needs a folder")?;
        files::make_folder(folder)?;
        let work = tempfile::tempdir_in(folder)?;
        let draft = work.path().join("draft");
        pack(self, work.path(), &draft)?;
        Ok(std::fs::rename(draft, output)?)
    }
}

fn archive(release: &Release, work: &Path, output: &Path) -> Result<()> {
    let folder = work.join(archive_folder());
    install::copy_product(&release.layout.files, &release.build, &folder)?;
    let libraries = llvm::bundle(&release.build, &folder)?;
    llvm::add_licences(&libraries, &folder)?;
    notices::add_documents(&release.layout, &folder.join("doc"))?;
    let mut tar = Command::new("tar");
    tar.args(["--create", "--use-compress-program=gzip -n", "--sort=name", "--format=gnu"]);
    tar.args(["--owner=0", "--group=0", "--numeric-owner"]);
    tar.arg(format!("--mtime=@{}", release.date)).arg("--file").arg(output);
    tar.arg("--directory").arg(work).arg(archive_folder()).run()
}

/// `SOURCE_DATE_EPOCH`, or the date of the last commit, or the present.
fn date() -> Result<u64> {
    if let Ok(seconds) = env::var("SOURCE_DATE_EPOCH") {
        return seconds.parse().context("SOURCE_DATE_EPOCH is not a number of seconds");
    }
    match Command::new("git").current_dir(workspace()).args(["log", "-1", "--format=%ct"]).read() {
        Ok(seconds) => Ok(seconds.trim().parse()?),
        Err(_) => Ok(SystemTime::UNIX_EPOCH.elapsed()?.as_secs()),
    }
}
