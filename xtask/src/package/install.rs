//! `cargo xtask install`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use zluda_devkit::build::Build;
use zluda_devkit::status;

use super::{files, llvm};
use crate::layout::{self, Installed, Layout};

pub const DEFAULT_PREFIX: &str = "/opt/zluda";

pub fn run(arguments: &[&str]) -> Result<()> {
    let folder = destination(arguments)?;
    let product = Layout::read()?.files;
    check_is_ours(&product, &folder)?;
    let build = layout::release()?;
    copy_product(&product, &build, &folder)?;
    if !llvm::is_on_system(&build)? {
        status("Bundling", "LLVM, which the system's loader does not find");
        llvm::bundle(&build, &folder)?;
    }
    status("Installed", folder.display());
    Ok(())
}

fn destination(arguments: &[&str]) -> Result<PathBuf> {
    let (mut prefix, mut destdir) = (DEFAULT_PREFIX, None);
    let mut words = arguments.iter().copied();
    while let Some(word) = words.next() {
        let (option, attached) = word.split_once('=').map_or((word, None), |(a, b)| (a, Some(b)));
        let mut value = || {
            let value = attached.or_else(|| words.next()).filter(|value| !value.is_empty());
            value.with_context(|| format!("{option} needs a folder"))
        };
        match option {
            "--prefix" => prefix = value()?,
            "--destdir" => destdir = Some(value()?),
            _ => bail!("install takes --prefix DIR and --destdir DIR, but not {word}"),
        }
    }
    ensure!(
        !prefix.contains([':', ';']),
        "the loader cannot use a folder whose name has a ':' or ';': choose another --prefix"
    );
    let Some(destdir) = destdir else { return Ok(std::path::absolute(prefix)?) };
    let inside = Path::new(prefix).strip_prefix("/");
    Ok(std::path::absolute(destdir)?.join(inside.context("with --destdir, --prefix starts at /")?))
}

/// The prefix is the folder itself. In a shared one such as `/usr/lib`, our libraries would
/// overwrite NVIDIA's, and `zluda_ld` would take every library there for one of ours.
fn check_is_ours(product: &[Installed], folder: &Path) -> Result<()> {
    let mut entries = folder.read_dir().into_iter().flatten().flatten();
    let is_empty = entries.all(|entry| entry.file_name().as_encoded_bytes().starts_with(b"."));
    let is_telling =
        |file: &&Installed| file.built.contains("zluda") && file.built.ends_with(".so");
    let has_install =
        product.iter().filter(is_telling).any(|file| folder.join(&file.path).exists());
    ensure!(
        is_empty || has_install,
        "{} holds other files, and zluda needs a folder of its own: try --prefix {}",
        folder.display(),
        folder.join("zluda").display()
    );
    Ok(())
}

/// Copies each file of the product once, and makes its other names as relative links.
pub fn copy_product(product: &[Installed], build: &Build, folder: &Path) -> Result<()> {
    let source = |file: &Installed| build.file(&file.path.to_string_lossy());
    // A build with a file missing must not leave half an install.
    let sources = product.iter().map(source).collect::<Result<Vec<_>>>()?;
    for (file, source) in product.iter().zip(sources) {
        files::copy(&source, &folder.join(&file.path), files::PROGRAM)?;
        file.add_links(folder)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn product() -> Vec<Installed> {
        let file = |built: &str, path: &str, links: &[&str]| Installed {
            package: String::new(),
            built: built.into(),
            path: path.into(),
            links: links.iter().map(|&link| link.into()).collect(),
        };
        vec![
            file("libzluda_x.so", "sub/libx.so.1", &[]),
            file("liby.so", "liby.so", &["liby.so.1"]),
        ]
    }

    #[test]
    fn the_prefix_goes_under_the_destdir() {
        let folder = |arguments: &[&str]| destination(arguments).ok();
        assert_eq!(folder(&[]), Some("/opt/zluda".into()));
        assert_eq!(folder(&["--destdir", "/d"]), Some("/d/opt/zluda".into()));
        assert_eq!(folder(&["--prefix=/a=b", "--destdir=/d"]), Some("/d/a=b".into()));
        for wrong in ["--prefix", "--destdir=", "--prefix=/a:b", "--prefix=a --destdir=/d", "/a"] {
            assert_eq!(folder(&wrong.split(' ').collect::<Vec<_>>()), None, "{wrong}");
        }
    }

    #[test]
    fn a_second_install_replaces_files_without_touching_open_ones() -> Result<()> {
        let root = tempfile::tempdir()?;
        let (build, folder) =
            (Build { folder: root.path().join("build") }, root.path().join("a/b"));
        let install = |text: &str| {
            for file in product() {
                files::write(&build.folder.join(file.path), files::DATA, text.as_bytes())?;
            }
            check_is_ours(&product(), &folder)?;
            copy_product(&product(), &build, &folder)
        };
        install("old")?;
        let open = fs::File::open(folder.join("liby.so.1"))?;
        install("new")?;
        assert_eq!(std::io::read_to_string(open)?, "old");
        assert_eq!(fs::read_to_string(folder.join("liby.so.1"))?, "new");
        assert_eq!(fs::read_link(folder.join("liby.so.1"))?, Path::new("liby.so"));
        assert_eq!(folder.read_dir()?.count(), 3);
        Ok(())
    }

    #[test]
    fn a_shared_folder_and_an_incomplete_build_are_refused() -> Result<()> {
        let root = tempfile::tempdir()?;
        fs::write(root.path().join("liby.so"), "another vendor's")?;
        assert!(check_is_ours(&product(), root.path()).is_err());
        let folder = root.path().join("install");
        assert!(copy_product(&product(), &Build { folder: root.path().into() }, &folder).is_err());
        assert!(!folder.exists());
        Ok(())
    }
}
