//! A private copy of LLVM and of what it needs, for machines that do not have them.
//!
//! It lives in a subfolder that only the compiler's RUNPATH names, so that programs which have the
//! install on their library path never see it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use zluda_devkit::build::Build;
use zluda_devkit::host::{self, Tool};
use zluda_devkit::llvm::Llvm;
use zluda_devkit::process::Run;

use super::files;

pub const FOLDER: &str = "llvm";
pub const COMPILER: &str = "zluda-jit";

/// Every system has these, and they must match its loader or be no older than its other libraries.
const BASE: [&str; 8] = [
    "libc.so.6",
    "libm.so.6",
    "libdl.so.2",
    "librt.so.1",
    "libpthread.so.0",
    "libgcc_s.so.1",
    "libstdc++.so.6",
    "ld-linux-x86-64.so.2",
];

pub struct Library {
    pub soname: String,
    /// `None` if the loader does not find it.
    pub path: Option<PathBuf>,
}

/// All that `program` loads beyond the base, as found with nothing in the environment.
pub fn needed_by(program: &Path) -> Result<Vec<Library>> {
    list(Command::new("ldd").env_remove("LD_LIBRARY_PATH").arg(program))
}

fn list(ldd: &mut Command) -> Result<Vec<Library>> {
    let report = ldd.env_remove("LD_PRELOAD").env("LC_ALL", "C").read()?;
    let libraries = report.lines().filter_map(|line| {
        let (soname, place) = line.trim().split_once(" => ")?;
        let path = place.rsplit_once(" (0x").map(|(path, _)| path.into());
        (!BASE.contains(&soname)).then(|| Library { soname: soname.into(), path })
    });
    Ok(libraries.collect())
}

/// Whether the compiler finds its libraries without a private copy.
pub fn is_on_system(build: &Build) -> Result<bool> {
    let private = build.folder.join(FOLDER);
    let is_public = |path: &PathBuf| !path.starts_with(&private);
    Ok(needed_by(&build.file(COMPILER)?)?.iter().all(|it| it.path.as_ref().is_some_and(is_public)))
}

/// Copies the compiler's libraries into the install at `folder`, and returns their originals.
pub fn bundle(build: &Build, folder: &Path) -> Result<Vec<PathBuf>> {
    host::require(&[Tool::Llvm, Tool::Patchelf])?;
    let mut ldd = host::command("ldd");
    // LLVM's own folder may be known to the build, but not to the loader.
    let llvm = Llvm::chosen()?.prefix()?;
    let search = [llvm.join("lib64"), llvm.join("lib")].into_iter().chain(host::library_folders());
    ldd.env("LD_LIBRARY_PATH", std::env::join_paths(search)?).arg(build.file(COMPILER)?);

    let mut originals = Vec::new();
    for Library { soname, path } in list(&mut ldd)? {
        let original =
            path.with_context(|| format!("{COMPILER} needs {soname}, which is missing"))?;
        let draft = folder.join(FOLDER).join(format!(".{soname}"));
        files::copy(&original, &draft, files::DATA)?;
        // A RUNPATH serves only its own file, so each library must name the folder again. As
        // RPATH, it also wins over the program's LD_LIBRARY_PATH, which the compiler inherits.
        let mut patchelf = host::command("patchelf");
        patchelf.args(["--force-rpath", "--set-rpath", "$ORIGIN"]).arg(&draft).read()?;
        fs::rename(&draft, draft.with_file_name(soname))?;
        originals.push(original.canonicalize()?);
    }
    Ok(originals)
}

/// Adds the copyright files of the Debian packages that own `originals`, and the texts they cite.
pub fn add_licences(originals: &[PathBuf], folder: &Path) -> Result<()> {
    const COMMON: &str = "/usr/share/common-licenses/";
    let licences = folder.join(FOLDER).join("licenses");
    let mut cited = BTreeSet::new();
    for original in originals {
        let package = owner(original)?;
        let copyright = Path::new("/usr/share/doc").join(&package).join("copyright");
        files::copy(&copyright, &licences.join(package), files::DATA)?;
        let text = fs::read_to_string(copyright)?;
        let names = text.split(COMMON).skip(1).filter_map(|rest| {
            rest.split(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c)).next()
        });
        cited.extend(names.map(|name| name.trim_end_matches('.').to_owned()));
    }
    for name in cited.iter().filter(|name| Path::new(COMMON).join(name).is_file()) {
        let copy = licences.join("common-licenses").join(name);
        files::copy(&Path::new(COMMON).join(name), &copy, files::DATA)?;
    }
    Ok(())
}

fn owner(file: &Path) -> Result<String> {
    // dpkg may know a file under /usr/lib by its older name under /lib.
    let older = Path::new("/").join(file.strip_prefix("/usr").unwrap_or(file));
    let search = |path: &Path| Command::new("dpkg-query").arg("--search").arg(path).read();
    let answer = search(file).or_else(|_| search(&older)).unwrap_or_default();
    let package = answer.split([':', ',']).next().unwrap_or_default();
    ensure!(
        !package.is_empty(),
        "no installed package owns {}, so its licence is unknown: make the archive on Debian or \
         Ubuntu, with the system's LLVM",
        file.display()
    );
    Ok(package.to_owned())
}
