//! The manual and the licences that go with the binaries.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use zluda_devkit::llvm::Llvm;
use zluda_devkit::process::Run;
use zluda_devkit::{host, workspace};

use super::files;
use crate::cargo::{cargo, cargo_with};
use crate::layout::Layout;

const PLATFORM: &str = "x86_64-unknown-linux-gnu";

/// The files keep their places relative to each other, so that the links between them work.
pub fn add_documents(layout: &Layout, folder: &Path) -> Result<()> {
    let mut copy = |path: &Path, _| {
        files::copy(path, &folder.join(path.strip_prefix(workspace())?), files::DATA)
    };
    host::walk(&workspace().join("docs"), &mut copy)?;
    for name in ["README.md", "CHANGELOG.md", "LICENSE-APACHE", "LICENSE-MIT"] {
        files::copy(&workspace().join(name), &folder.join(name), files::DATA)?;
    }
    files::write(&folder.join("THIRD-PARTY-LICENSES"), files::DATA, third_party(layout)?.as_bytes())
}

/// Each distinct licence text of the crates in the product, under the names of those that carry it.
fn third_party(layout: &Layout) -> Result<String> {
    let mut tree = cargo_with(Llvm::chosen()?, "tree")?;
    tree.args(["--edges=normal,no-proc-macro", "--prefix=none", "--target", PLATFORM]);
    let tree =
        tree.args(layout.files.iter().flat_map(|file| ["--package", &file.package])).read()?;
    let linked: BTreeSet<_> = tree.lines().filter_map(|line| line.split(" (").next()).collect();

    let metadata = cargo("metadata")
        .args(["--format-version=1", "--all-features", "--filter-platform", PLATFORM])
        .read()?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let mut holders = BTreeMap::<String, BTreeSet<String>>::new();
    for package in metadata["packages"].as_array().context("cargo lists no packages")? {
        let field = |name| package[name].as_str().unwrap_or_default();
        let name = format!("{} v{}", field("name"), field("version"));
        if package["source"].is_null() || !linked.contains(name.as_str()) {
            continue;
        }
        let mut texts = licence_texts(&Path::new(field("manifest_path")).with_file_name(""))?;
        if texts.is_empty() {
            texts.push(format!("Licensed under {}. See {}", field("license"), field("repository")));
        }
        for text in texts {
            holders.entry(text).or_default().insert(name.clone());
        }
    }

    let mut sections: Vec<_> = holders
        .into_iter()
        .map(|(text, names)| format!("==== {}\n\n{text}\n", Vec::from_iter(names).join(", ")))
        .collect();
    sections.sort();
    let introduction =
        "zluda contains Rust's standard library (MIT OR Apache-2.0) and these crates.";
    Ok(format!("{introduction}\n\n{}", sections.join("\n")))
}

/// Those nearest the top: a crate that only carries a C library keeps its licence beside that.
fn licence_texts(folder: &Path) -> Result<Vec<String>> {
    let mut by_depth = BTreeMap::<usize, Vec<String>>::new();
    host::walk(folder, &mut |path, kind| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        let is_notice =
            ["LICEN", "COPYING", "COPYRIGHT", "NOTICE"].iter().any(|s| name.starts_with(s));
        if is_notice && kind.is_file() {
            let text = String::from_utf8_lossy(&fs::read(path)?).trim().to_owned();
            by_depth.entry(path.components().count()).or_default().push(text);
        }
        Ok(())
    })?;
    Ok(by_depth.into_values().next().unwrap_or_default())
}
