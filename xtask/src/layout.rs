//! Builds the product and lays it out like an install.
//!
//! A crate is part of the product if it has a `[package.metadata.zluda]` table. Its shared library
//! and its programs are installed, with these optional keys:
//!
//! - `install_as`: the installed path, where that is not cargo's name for the file;
//! - `linux_symlinks`: the names of links to it, in the same folder.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use zluda_devkit::build::Build;
use zluda_devkit::host::{self, Tool};
use zluda_devkit::llvm::Llvm;
use zluda_devkit::process::Run;

use crate::cargo::{Profile, cargo, cargo_with};
use crate::package::files;
use crate::package::llvm::{COMPILER, FOLDER as PRIVATE_LLVM};

/// One file of an install.
#[derive(Debug, PartialEq)]
pub struct Installed {
    pub package: String,
    /// Cargo's name for it.
    pub built: String,
    /// Relative to the install's folder.
    pub path: PathBuf,
    pub links: Vec<String>,
}

pub struct Layout {
    pub files: Vec<Installed>,
    /// Cargo's `target` folder.
    pub target: PathBuf,
    /// Where cargo keeps all but the final files, which is usually the same.
    intermediates: PathBuf,
}

/// The release build, brought up to date, unless the user has named another.
pub fn release() -> Result<Build> {
    Build::from_override()?.map_or_else(|| build(Profile::Release), Ok)
}

pub fn build(profile: Profile) -> Result<Build> {
    host::require(&[Tool::Llvm, Tool::Gxx])?;
    let layout = Layout::read()?;
    let packages = layout.files.iter().flat_map(|file| ["--package", &file.package]);
    let llvm = Llvm::chosen()?;
    cargo_with(llvm, "build")?.arg(profile.option()).args(packages).run()?;
    layout.link_with(llvm, profile)
}

/// A folder like `build`, with the checkout's compiler on another LLVM. Only the compiler is built.
pub fn with_llvm(build: &Build, llvm: Llvm) -> Result<Build> {
    let usual = Layout::read()?;
    let layout = Layout { target: usual.target.join(format!("llvm-{llvm}")), ..usual };
    let mut cargo = cargo_with(llvm, "build")?;
    // With the same packages and intermediate files as the tests, it reuses their dependencies.
    cargo.args([Profile::Release.option(), "--workspace", "--bin", COMPILER]);
    cargo.env("CARGO_BUILD_BUILD_DIR", &layout.intermediates);
    cargo.arg("--target-dir").arg(&layout.target).run()?;
    let folder = layout.target.join(Profile::Release.folder());
    // Copies, as a library looks for the compiler beside its real file.
    for file in layout.files.iter().filter(|file| file.built != COMPILER) {
        let original = build.file(&file.path.to_string_lossy())?;
        files::copy(&original, &folder.join(&file.built), files::PROGRAM)?;
    }
    layout.link_with(llvm, Profile::Release)
}

impl Layout {
    pub fn read() -> Result<Self> {
        let metadata = cargo("metadata").args(["--no-deps", "--format-version=1"]).read()?;
        let metadata: Value = serde_json::from_str(&metadata)?;
        let mut files = Vec::new();
        for package in items(&metadata["packages"]) {
            let context = || format!("[package.metadata.zluda] of {}", package["name"]);
            files.extend(files_of(package).with_context(context)?);
        }
        let folder = |name: &str| text(&metadata[name]).map(PathBuf::from);
        Ok(Self {
            files,
            target: folder("target_directory")?,
            intermediates: folder("build_directory")?,
        })
    }

    /// As [`Self::link`], and shows the compiler the way to `llvm` if the loader does not know it.
    pub fn link_with(&self, llvm: Llvm, profile: Profile) -> Result<Build> {
        let build = self.link(profile)?;
        if let Some(libraries) = llvm.private_libraries()? {
            replace_link(&libraries, &build.folder.join(PRIVATE_LLVM))?;
        }
        Ok(build)
    }

    /// Adds the installed names to cargo's output, as links, which a later `cargo build` keeps true.
    fn link(&self, profile: Profile) -> Result<Build> {
        let folder = self.target.join(profile.folder());
        for file in &self.files {
            if file.path != Path::new(&file.built) {
                let up: PathBuf = file.path.iter().skip(1).map(|_| "..").collect();
                replace_link(&up.join(&file.built), &folder.join(&file.path))?;
            }
            file.add_links(&folder)?;
        }
        Ok(Build { folder })
    }
}

impl Installed {
    /// Makes its links in the install at `folder`.
    pub fn add_links(&self, folder: &Path) -> Result<()> {
        let name = self.path.file_name().context("an installed file needs a name")?;
        let path = folder.join(&self.path);
        self.links
            .iter()
            .try_for_each(|link| replace_link(name.as_ref(), &path.with_file_name(link)))
    }
}

fn files_of(package: &Value) -> Result<Vec<Installed>> {
    let Some(table) = package["metadata"]["zluda"].as_object() else { return Ok(Vec::new()) };
    for key in table.keys() {
        ensure!(["install_as", "linux_symlinks"].contains(&key.as_str()), "unknown key {key}");
    }
    let mut files = Vec::new();
    for target in items(&package["targets"]) {
        let is = |kind: &str| items(&target["kind"]).any(|found| found == kind);
        let name = text(&target["name"])?;
        let built = match (is("cdylib"), is("bin")) {
            (true, _) => format!("lib{}.so", name.replace('-', "_")),
            (_, true) => name.to_owned(),
            _ => continue,
        };
        let path = PathBuf::from(table.get("install_as").map_or(Ok(&*built), text)?);
        let is_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(is_inside, "{} is outside the install", path.display());
        let mut links = Vec::new();
        for link in table.get("linux_symlinks").into_iter().flat_map(items) {
            let link = text(link)?;
            ensure!(!link.contains('/') && !path.ends_with(link), "{link} cannot name a link");
            links.push(link.to_owned());
        }
        files.push(Installed { package: text(&package["name"])?.into(), built, path, links });
    }
    ensure!(files.len() <= 1 || table.is_empty(), "its keys fit only a crate that makes one file");
    Ok(files)
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn text(value: &Value) -> Result<&str> {
    value.as_str().with_context(|| format!("{value} is not a string"))
}

/// The link never goes missing for a program that is starting meanwhile.
fn replace_link(target: &Path, link: &Path) -> Result<()> {
    if fs::read_link(link).is_ok_and(|old| old == target) {
        return Ok(());
    }
    let new = link.with_added_extension(std::process::id().to_string());
    link.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| symlink(target, &new))
        .and_then(|()| fs::rename(&new, link))
        .with_context(|| format!("cannot make the link {}", link.display()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn library(table: Value) -> Result<Vec<Installed>> {
        let targets = json!([{"name": "x", "kind": ["cdylib"]}, {"name": "t", "kind": ["test"]}]);
        files_of(&json!({"name": "p", "metadata": {"zluda": table}, "targets": targets}))
    }

    #[test]
    fn links_stay_beside_a_moved_file() -> Result<()> {
        let target = tempfile::tempdir()?;
        let files = library(json!({"install_as": "sub/liby.so.1", "linux_symlinks": ["liby.so"]}))?;
        let layout = Layout { files, target: target.path().into(), intermediates: PathBuf::new() };
        let build = layout.link(Profile::Release)?;
        fs::write(build.folder.join("libx.so"), "built")?;
        assert_eq!(fs::read_to_string(build.folder.join("sub/liby.so"))?, "built");
        assert!(!build.folder.join("liby.so").exists());
        Ok(())
    }

    #[test]
    fn mistakes_in_the_table_are_refused() {
        assert!(library(json!({"symlinks": []})).is_err());
        assert!(library(json!({"install_as": "../libx.so"})).is_err());
        assert!(library(json!({"linux_symlinks": ["libx.so"]})).is_err());
    }
}
