//! The Debian package. It depends on the distribution's LLVM, and brings no copy.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use zluda_devkit::process::Run;
use zluda_devkit::{host, workspace};

use super::install::{DEFAULT_PREFIX, copy_product};
use super::{Release, VERSION, files, notices};

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "usr/share/bash-completion/completions/zluda"),
    ("fish", "usr/share/fish/vendor_completions.d/zluda.fish"),
    ("zsh", "usr/share/zsh/vendor-completions/_zluda"),
];

pub(super) fn make(release: &Release, work: &Path, output: &Path) -> Result<()> {
    // The place where dpkg-shlibdeps expects a package's files.
    let root = work.join("debian/zluda");
    let prefix = DEFAULT_PREFIX.trim_start_matches('/');
    let folder = root.join(prefix);
    copy_product(&release.layout.files, &release.build, &folder)?;
    files::make_folder(&root.join("usr/bin"))?;
    symlink(format!("../../{prefix}/zluda"), root.join("usr/bin/zluda"))?;
    for (shell, path) in COMPLETIONS {
        let script = Command::new(folder.join("zluda")).args(["completions", shell]).read()?;
        files::write(&root.join(path), files::DATA, script.as_bytes())?;
    }
    let documents = root.join("usr/share/doc/zluda");
    notices::add_documents(&release.layout, &documents)?;
    let packaging = workspace().join("packaging/deb");
    files::copy(&packaging.join("copyright"), &documents.join("copyright"), files::DATA)?;

    let mut kibibytes = 0;
    host::walk(&root, &mut |path, _| {
        kibibytes += path.symlink_metadata()?.len().div_ceil(1024);
        Ok(())
    })?;
    files::make_folder(&root.join("DEBIAN"))?;
    let control = std::fs::read_to_string(packaging.join("control"))?
        .replace("@VERSION@", VERSION)
        .replace("@SIZE@", &kibibytes.to_string())
        .replace("@DEPENDS@", &dependencies(release, work, &folder)?);
    files::write(&root.join("DEBIAN/control"), files::DATA, control.as_bytes())?;

    let mut dpkg = Command::new("dpkg-deb");
    dpkg.env("SOURCE_DATE_EPOCH", release.date.to_string());
    dpkg.args(["--root-owner-group", "-Zxz", "--build"]).arg(root).arg(output).read().map(drop)
}

/// The packages, with their lowest versions, that have the symbols which the files import.
fn dependencies(release: &Release, work: &Path, folder: &Path) -> Result<String> {
    let source_control = "Source: zluda\n\nPackage: zluda\nArchitecture: amd64\n";
    files::write(&work.join("debian/control"), files::DATA, source_control.as_bytes())?;
    let mut scan = Command::new("dpkg-shlibdeps");
    scan.current_dir(work).env_remove("LD_LIBRARY_PATH").arg("-O");
    // The forwarders need libraries that only the audit library can find.
    let files = release.layout.files.iter().filter(|file| !file.path.starts_with("rtc"));
    scan.args(files.map(|file| folder.join(&file.path)));
    let report = scan.read().context("the Debian package needs dpkg-dev")?;
    let list = report.lines().find_map(|line| line.strip_prefix("shlibs:Depends="));
    Ok(list.context("dpkg-shlibdeps found no dependencies")?.to_owned())
}
