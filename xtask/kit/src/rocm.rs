//! AMD's HIP runtime: the system's if it is new enough, and otherwise a private copy.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;
use std::{env, fmt};

use anyhow::{Context, Result, ensure};

use crate::host::{self, Tool};
use crate::llvm::Llvm;
use crate::process::{Run, search_path};
use crate::registry::debian::{Archive, Suite};
use crate::{cache, glibc, status};

/// Names the release whose private copy is used, whatever the system has.
pub const CHOICE_VARIABLE: &str = "ZLUDA_DEV_ROCM";

const HIP_PACKAGE: &str = "libamdhip64-dev";
const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";

/// The host's versions of these serve, and sid's would replace them in every program.
const FROM_HOST: [&str; 11] = [
    "libbsd0",
    "libc-gconv-modules-extra",
    "libc6",
    "libedit2",
    "libffi8",
    "libgcc-s1",
    "libmd0",
    "libtinfo6",
    "libz3-4",
    "libzstd1",
    "zlib1g",
];

/// What our math libraries run on.
const MATH_PACKAGES: &[&str] = &["librocfft0", "librocfft-dev", "librocrand1", "librocrand-dev"];

/// Debian's packages, each with the shell patterns of the paths to unpack.
pub type Parts<'a> = &'a [(&'a str, &'a [&'a str])];

/// A major release. Debian's sid has 6.4, and its experimental suite 7.2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Release {
    V6 = 6,
    V7 = 7,
}

/// What ROCm 7's packages need, and their own suite lacks.
const ONLY_IN_SID: [&str; 3] = ["libfmt11", "libboost-atomic1.90.0", "libboost-filesystem1.90.0"];

/// The major version.
impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (*self as u32).fmt(f)
    }
}

impl FromStr for Release {
    type Err = anyhow::Error;

    fn from_str(major: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|release| release.to_string() == major);
        found.with_context(|| format!("ROCm's version must be 6 or 7, not {major}"))
    }
}

impl Release {
    /// The default comes first.
    pub const ALL: [Self; 2] = [Self::V7, Self::V6];

    pub fn hip_soname(self) -> String {
        format!("libamdhip64.so.{self}")
    }

    /// Parts of more packages from this release's suite. Returns the folder that stands for `/`.
    pub fn parts(self, packages: Parts) -> Result<PathBuf> {
        cache::folder(&self.parts_name(packages)?, |root| {
            for (package, patterns) in packages {
                let release = if ONLY_IN_SID.contains(package) { Self::V6 } else { self };
                release.archive()?.unpack_matching(package, patterns, root)?;
            }
            finish(root)
        })
    }

    /// What [`Self::parts`] would return.
    pub(crate) fn parts_folder(self, packages: Parts) -> Result<PathBuf> {
        Ok(cache::root()?.join(self.parts_name(packages)?))
    }

    fn parts_name(self, packages: Parts) -> Result<String> {
        let name = packages.first().context("no package was named")?.0;
        let suite = if self == Self::V7 { "experimental-" } else { "" };
        Ok(format!("{name}-{suite}{}", cache::key(packages)))
    }

    fn archive(self) -> Result<Archive> {
        Archive::open(match self {
            Self::V6 => Suite::Sid,
            Self::V7 => Suite::Experimental,
        })
    }

    fn of_hip_in(folder: &Path) -> Option<Self> {
        Self::ALL.into_iter().find(|release| folder.join(release.hip_soname()).exists())
    }
}

#[derive(Clone, Debug)]
pub struct Rocm {
    pub release: Release,
    /// The folder that holds `include`.
    pub prefix: PathBuf,
    /// The folder that holds `libamdhip64.so.N`.
    pub libraries: PathBuf,
    /// Whether this is our copy, which programs find only through the environment.
    pub is_private: bool,
}

impl Rocm {
    /// What [`CHOICE_VARIABLE`] asks for, or else the system's, or else a copy of ROCm 7.
    pub fn get() -> Result<Self> {
        match env::var(CHOICE_VARIABLE) {
            Ok(choice) if !choice.is_empty() => {
                Self::private(choice.parse().context(CHOICE_VARIABLE)?)
            }
            _ => {
                let named = env::var_os("ROCM_PATH").filter(|path| !path.is_empty());
                let found = named.and_then(|prefix| Self::at(prefix.into())).or_else(Self::system);
                found.map_or_else(Self::version_7, Ok)
            }
        }
    }

    /// A copy of Debian's HIP. Its files are under `prefix` as they would be under `/`.
    pub fn private(release: Release) -> Result<Self> {
        ensure!(
            host::is_debian(),
            "a private copy of ROCm needs Debian. Install HIP 6 or later with its headers (Fedora: \
             rocm-hip-devel; Arch: hip-runtime-amd; Gentoo: dev-util/hip; Ubuntu: hip-runtime-amd \
             and hip-dev from AMD's repository), and set ROCM_PATH if it is in an unusual place."
        );
        // LLVM brings the libraries in `FROM_HOST`.
        host::require(&[Tool::Llvm])?;
        let (name, unpack): (_, fn(&Path) -> Result<()>) = match release {
            Release::V6 => ("rocm", unpack_hip_6),
            Release::V7 => ("rocm-7", unpack_hip_7),
        };
        let copy_at = |prefix: PathBuf| Self {
            release,
            libraries: prefix.join("lib"),
            prefix,
            is_private: true,
        };
        let fill = |root: &Path| {
            status("Fetching", format_args!("a private copy of ROCm {release}"));
            unpack(root)?;
            finish(root)?;
            copy_at(root.into()).check_that_it_loads()
        };
        cache::folder(name, fill).map(copy_at)
    }

    pub fn version_6() -> Result<Self> {
        Self::private(Release::V6)
    }

    pub fn version_7() -> Result<Self> {
        Self::private(Release::V7)
    }

    /// The one that a program would find with no variable set.
    pub fn system() -> Option<Self> {
        ["/opt/rocm", "/usr"].into_iter().find_map(|prefix| Self::at(prefix.into()))
    }

    fn at(prefix: PathBuf) -> Option<Self> {
        let folders = ["lib", "lib64", "lib/x86_64-linux-gnu"].map(|name| prefix.join(name));
        let (release, libraries) =
            folders.into_iter().find_map(|folder| Some((Release::of_hip_in(&folder)?, folder)))?;
        // `cargo xtask env` puts our own copy in ROCM_PATH.
        let is_private = cache::root().is_ok_and(|cache| prefix.starts_with(cache));
        Some(Self { release, prefix, libraries, is_private })
    }

    /// The folder with the `include` and `lib` of this release's rocFFT and rocRAND. A private
    /// copy has them apart from HIP, so that a longer list leaves HIP alone.
    pub fn math(&self) -> Result<PathBuf> {
        if !self.is_private {
            return Ok(self.prefix.clone());
        }
        let dependencies: &[&str] = match self.release {
            Release::V6 => &[],
            Release::V7 => &["libhiprtc7", "libhiprtc-builtins7", "libroctx64-4"],
        };
        let packages = [MATH_PACKAGES, dependencies].concat();
        cache::folder(&format!("rocm-math-{}", cache::key(&packages)), |root| {
            self.release.archive()?.unpack(&packages, root)?;
            Archive::open(Suite::Sid)?.unpack(&["libsqlite3-0"], root)?;
            finish(root)
        })
    }

    /// Parts of packages from Debian sid, whose ROCm is version 6.
    pub fn parts(packages: Parts) -> Result<PathBuf> {
        Release::V6.parts(packages)
    }

    /// The HIP runtime library.
    pub fn hip(&self) -> Result<PathBuf> {
        let path = self.libraries.join(self.release.hip_soname());
        ensure!(path.exists(), "{} is missing", path.display());
        Ok(path)
    }

    /// The major and minor version, such as `7.2`, from the name of HIP's file.
    pub fn version(&self) -> Result<String> {
        let file = self.hip()?.canonicalize()?.to_string_lossy().into_owned();
        let numbers = file.rsplit(".so.").next().unwrap_or_default().split('.');
        Ok(Vec::from_iter(numbers.take(2)).join("."))
    }

    /// Where a private HIP's libraries are. Version 7's compiler is built on LLVM 22.
    pub(crate) fn runtime_folders(&self) -> Result<Vec<PathBuf>> {
        let llvm = match self.release {
            Release::V6 => None,
            Release::V7 => Llvm::V22.private_libraries()?,
        };
        Ok([self.libraries.clone()].into_iter().chain(llvm).collect())
    }

    /// Debian moves on, and may one day need something of glibc that the host does not have.
    fn check_that_it_loads(&self) -> Result<()> {
        let folders = host::library_folders().chain(self.runtime_folders()?);
        let mut ldd = Command::new("ldd");
        ldd.env("LD_LIBRARY_PATH", search_path("LD_LIBRARY_PATH", folders)).env("LC_ALL", "C");
        ldd.arg("-r").arg(self.hip()?).arg(self.libraries.join("libamd_comgr.so.3"));
        let report = ldd.read()?;
        ensure!(
            !report.contains("not found") && !report.contains("undefined symbol"),
            "Debian's ROCm does not load on this system; install ROCm 6 or later instead:\n{report}"
        );
        Ok(())
    }
}

fn unpack_hip_6(root: &Path) -> Result<()> {
    let sid = Archive::open(Suite::Sid)?;
    let mut packages = sid.with_dependencies(&[HIP_PACKAGE])?;
    packages.retain(|package| !FROM_HOST.contains(&package.as_str()));
    sid.unpack(&packages, root)
}

fn unpack_hip_7(root: &Path) -> Result<()> {
    const PACKAGES: [&str; 5] =
        ["libamdhip64-7", HIP_PACKAGE, "libamd-comgr3", "libhsa-runtime64-1", "libhsa-runtime-dev"];
    const FROM_SID: [&str; 5] =
        ["libstdc++6", "libdrm2", "libdrm-amdgpu1", "libelf1t64", "libnuma1"];
    Archive::open(Suite::Experimental)?.unpack(&PACKAGES, root)?;
    Archive::open(Suite::Sid)?.unpack(&FROM_SID, root)
}

/// Makes packages that were unpacked in `root` usable from there.
pub(crate) fn finish(root: &Path) -> Result<()> {
    glibc::adapt_to_host(&root.join("usr"))?;
    symlink(LIBRARIES, root.join("lib"))?;
    Ok(symlink("usr/include", root.join("include"))?)
}
