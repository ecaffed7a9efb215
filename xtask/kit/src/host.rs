//! Programs and libraries that come from the system's package manager.
//!
//! On Debian, root gets the missing ones installed, and other users get them unpacked in the
//! cache. Elsewhere, the error names the packages.

use std::ffi::{OsStr, OsString};
use std::fs::{self, FileType};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};

use crate::llvm::Llvm;
use crate::process::{Run, search_path};
use crate::registry::debian::{Archive, Suite};
use crate::{cache, status};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tool {
    /// The libraries, headers and programs of [`Llvm::of_host`].
    Llvm,
    Lld,
    /// clang of the same release, as a program and as a library.
    Clang,
    Gxx,
    Curl,
    Unzip,
    Zstd,
    Python,
    Patchelf,
    Bubblewrap,
    /// With make.
    Cmake,
    /// The `ip` command.
    Ip,
}

const DISTRIBUTIONS: [&str; 4] = ["Debian and Ubuntu", "Fedora", "Arch", "Gentoo"];

impl Tool {
    /// Those that only packaging and some acceptance suites need.
    const OCCASIONAL: [Self; 4] = [Self::Patchelf, Self::Bubblewrap, Self::Cmake, Self::Ip];

    /// All that building and testing need.
    pub const ALL: [Self; 8] = [
        Self::Llvm,
        Self::Lld,
        Self::Clang,
        Self::Gxx,
        Self::Curl,
        Self::Unzip,
        Self::Zstd,
        Self::Python,
    ];

    /// Its packages in each of the `DISTRIBUTIONS`.
    fn packages(self) -> [String; 4] {
        let names = match self {
            Self::Llvm => ["llvm-#-dev", "llvm-devel", "llvm", "llvm-core/llvm:#"],
            Self::Lld => ["lld-#", "lld", "lld", "llvm-core/lld:#"],
            Self::Clang => {
                ["clang-# libclang-#-dev", "clang clang-devel", "clang", "llvm-core/clang:#"]
            }
            Self::Gxx => ["g++", "gcc-c++", "gcc", "sys-devel/gcc"],
            Self::Curl => ["curl", "curl", "curl", "net-misc/curl"],
            Self::Unzip => ["unzip", "unzip", "unzip", "app-arch/unzip"],
            Self::Zstd => ["zstd", "zstd", "zstd", "app-arch/zstd"],
            Self::Python => ["python3", "python3", "python", "dev-lang/python"],
            Self::Patchelf => ["patchelf", "patchelf", "patchelf", "dev-util/patchelf"],
            Self::Bubblewrap => ["bubblewrap", "bubblewrap", "bubblewrap", "sys-apps/bubblewrap"],
            Self::Cmake => ["cmake make", "cmake make", "cmake make", "dev-build/cmake"],
            Self::Ip => ["iproute2", "iproute", "iproute2", "sys-apps/iproute2"],
        };
        names.map(with_llvm_version)
    }

    fn is_installed(self) -> bool {
        let in_llvm = |files: &[&str]| {
            system_llvm().is_some_and(|llvm| files.iter().all(|file| llvm.join(file).exists()))
        };
        match self {
            Self::Llvm => system_llvm().is_some(),
            Self::Lld => in_llvm(&["bin/ld.lld"]),
            Self::Clang => in_llvm(&["bin/clang", "include/clang-c/Index.h"]),
            Self::Gxx => is_on_path("g++"),
            Self::Curl => is_on_path("curl"),
            Self::Unzip => is_on_path("unzip"),
            Self::Zstd => is_on_path("zstd"),
            Self::Python => is_on_path("python3"),
            Self::Patchelf => is_on_path("patchelf"),
            Self::Bubblewrap => is_on_path("bwrap"),
            Self::Cmake => is_on_path("cmake") && is_on_path("make"),
            Self::Ip => is_on_path("ip"),
        }
    }
}

/// The folder into which the missing tools were unpacked, once something has required one.
static PRIVATE: OnceLock<PathBuf> = OnceLock::new();

/// Makes `tools` available to [`command`].
pub fn require(tools: &[Tool]) -> Result<()> {
    static BUSY: Mutex<()> = Mutex::new(());
    let _busy = BUSY.lock().unwrap_or_else(PoisonError::into_inner);
    if PRIVATE.get().is_some() {
        return Ok(());
    }
    let missing = not_installed(tools);
    let failure = || advice(&missing) + "\nFetching them failed";
    if missing.is_empty() {
        Ok(())
    } else if !is_debian() {
        bail!("{}", advice(&missing))
    } else if fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0) {
        install(&missing).with_context(failure)
    } else {
        // They share most of their dependencies, so one folder holds them all.
        let every = [&Tool::ALL[..], &Tool::OCCASIONAL].concat();
        let folder = unpack(&not_installed(&every)).with_context(failure)?;
        PRIVATE.get_or_init(|| folder);
        Ok(())
    }
}

/// A command that can find the tools required so far.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.envs(variables());
    command
}

/// A command for one of the programs of the host's LLVM, such as `clang`, `ld.lld` or `llvm-mc`.
pub fn llvm_command(program: &str) -> Result<Command> {
    require(&[Tool::Llvm, Tool::Lld, Tool::Clang])?;
    let mut command = command(llvm()?.join("bin").join(program));
    // clang takes the C++ library from g++, and would not find one that we, or the `cargo xtask`
    // that started us, unpacked.
    let path = search_path("PATH", PRIVATE.get().map(|root| root.join("usr/bin")));
    let (cache, gxx) =
        (cache::root()?, env::split_paths(&path).find(|bin| bin.join("g++").exists()));
    if let Some(usr) = gxx.as_deref().and_then(Path::parent).filter(|usr| usr.starts_with(&cache))
        && program.starts_with("clang")
    {
        command.arg(format!("--gcc-toolchain={}", usr.display()));
    }
    Ok(command)
}

/// What programs need in their environment to use the tools required so far.
pub fn variables() -> Vec<(&'static str, OsString)> {
    let Some(root) = PRIVATE.get() else { return Vec::new() };
    // The system's `cc` links Rust programs, and LLVM needs it to find g++'s `libstdc++.so`.
    let gcc = fs::read_dir(root.join("usr/lib/gcc/x86_64-linux-gnu")).into_iter().flatten();
    let linkable = library_folders().chain(gcc.flatten().map(|version| version.path()));
    let mut variables = vec![
        ("PATH", search_path("PATH", [root.join("usr/bin")])),
        ("LD_LIBRARY_PATH", search_path("LD_LIBRARY_PATH", library_folders())),
        ("LIBRARY_PATH", search_path("LIBRARY_PATH", linkable)),
    ];
    if let Some(llvm) = private_llvm() {
        variables.push(("LIBCLANG_PATH", llvm.join("lib").into()));
        variables.push((Llvm::of_host().prefix_variable(), llvm.into()));
    }
    variables
}

/// The folders of the privately unpacked libraries.
pub fn library_folders() -> impl Iterator<Item = PathBuf> {
    let names = ["usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu"];
    PRIVATE.get().into_iter().flat_map(move |root| names.map(|name| root.join(name)))
}

/// The prefix of [`Tool::Llvm`].
pub fn llvm() -> Result<PathBuf> {
    private_llvm().or_else(system_llvm).context("LLVM is missing")
}

fn private_llvm() -> Option<PathBuf> {
    Some(PRIVATE.get()?.join(with_llvm_version("usr/lib/llvm-#"))).filter(|llvm| llvm.exists())
}

fn system_llvm() -> Option<PathBuf> {
    Llvm::of_host().on_system()
}

fn with_llvm_version(name: &str) -> String {
    name.replace('#', &Llvm::of_host().to_string())
}

fn is_on_path(program: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

fn not_installed(tools: &[Tool]) -> Vec<Tool> {
    tools.iter().copied().filter(|tool| !tool.is_installed()).collect()
}

fn debian_packages(tools: &[Tool]) -> Vec<String> {
    let lists = Vec::from_iter(tools.iter().map(|tool| tool.packages()[0].clone()));
    lists.iter().flat_map(|list| list.split(' ')).map(str::to_owned).collect()
}

fn advice(missing: &[Tool]) -> String {
    let mut text = "some tools are missing. Install these packages:".to_owned();
    for (index, distribution) in DISTRIBUTIONS.iter().enumerate() {
        let packages: Vec<_> = missing.iter().map(|tool| tool.packages()[index].clone()).collect();
        text += &format!("\n  {distribution}: {}", packages.join(" "));
    }
    if missing.contains(&Tool::Llvm) {
        text += "\nLLVM must be version 22 or 23. Debian 12 has 22 in its suite bookworm-security.";
        text += "\nLLVM_SYS_221_PREFIX or LLVM_SYS_231_PREFIX names one in an unusual place.";
    }
    text
}

fn install(tools: &[Tool]) -> Result<()> {
    let _lock = cache::lock(&cache::root()?.join("apt/system"))?;
    let packages = debian_packages(tools);
    status("Installing", packages.join(" "));
    let noninteractive = |program| {
        let mut command = Command::new(program);
        command.env("DEBIAN_FRONTEND", "noninteractive").stdout(io::stderr());
        command
    };
    // Both of these can fail without harm, and otherwise the installation says why. The first
    // finishes one that was interrupted.
    let _ = noninteractive("dpkg").args(["--configure", "--pending"]).run();
    let _ = noninteractive("apt-get").args(["--quiet", "update"]).run();
    noninteractive("apt-get")
        .args(["--quiet", "--yes", "--no-install-recommends", "--no-remove"])
        .args(["-oDPkg::Lock::Timeout=600", "-oAcquire::Retries=3", "install"])
        .args(packages)
        .run()?;
    ensure!(not_installed(tools).is_empty(), "apt-get did not install them");
    Ok(())
}

fn unpack(tools: &[Tool]) -> Result<PathBuf> {
    cache::folder(&format!("tools-{}", cache::key(tools)), |root| {
        status("Fetching", debian_packages(tools).join(" "));
        let archive = Archive::open(Suite::Host)?;
        let mut packages = archive.with_dependencies(&debian_packages(tools))?;
        // These programs find their parts relative to themselves, so each needs all of them here.
        let llvm = [Tool::Llvm, Tool::Lld, Tool::Clang];
        if llvm.iter().any(|tool| tools.contains(tool)) {
            let parts = ["libllvm#", "llvm-#", "libclang1-#", "libclang-common-#-dev"];
            packages.extend(debian_packages(&llvm).into_iter().chain(parts.map(with_llvm_version)));
        }
        if tools.contains(&Tool::Gxx) {
            let version = Command::new("gcc").arg("-dumpversion").read()?;
            let parts = ["gcc-#", "cpp-#", "libgcc-#-dev", "libstdc++-#-dev", "gcc"];
            packages.extend(parts.map(|name| name.replace('#', version.trim())));
        }
        // The C library must match the system's loader.
        packages.retain(|package| package != "libc6" && !package.starts_with("libc6-"));
        packages.sort();
        packages.dedup();
        archive.unpack(&packages, root)?;
        link_to_system(root)
    })
}

/// Makes each symbolic link under `root` lead to what it would if `root` were merged into `/`.
fn link_to_system(root: &Path) -> Result<()> {
    walk(root, &mut |path, kind| {
        if !kind.is_symlink() {
            return Ok(());
        }
        let folder = path.parent().unwrap_or(root).strip_prefix(root)?;
        let mut target = PathBuf::new();
        for part in folder.join(fs::read_link(path)?).iter() {
            match part.to_str() {
                Some("..") => drop(target.pop()),
                Some("/" | ".") => {}
                _ => target.push(part),
            }
        }
        let base = match root.join(&target).symlink_metadata() {
            Ok(_) => folder.iter().map(|_| "..").collect(),
            Err(_) => PathBuf::from("/"),
        };
        fs::remove_file(path)?;
        Ok(symlink(base.join(target), path)?)
    })
}

/// Visits everything under `folder` but folders, without following links.
pub fn walk(folder: &Path, visit: &mut dyn FnMut(&Path, FileType) -> Result<()>) -> Result<()> {
    let listing = fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()));
    let mut entries = listing?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        match entry.file_type()? {
            kind if kind.is_dir() => walk(&entry.path(), visit)?,
            kind => visit(&entry.path(), kind)?,
        }
    }
    Ok(())
}

pub fn is_debian() -> bool {
    os_release("ID").is_some_and(|id| id == "debian")
}

pub(crate) fn os_release(key: &str) -> Option<String> {
    let text = fs::read_to_string("/etc/os-release").ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))?;
    Some(value.trim_matches('"').to_owned())
}
