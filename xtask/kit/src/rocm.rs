//! AMD's HIP runtime: the system's if it is new enough, and otherwise a private copy.

use std::env;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::host::{self, Tool};
use crate::process::{Run, search_path};
use crate::registry::debian::{Archive, Suite};
use crate::{cache, glibc, status};

const HIP_SONAMES: [&str; 2] = ["libamdhip64.so.7", "libamdhip64.so.6"];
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

const VERSION_7: &str = "rocm-7";
/// What our math libraries run on.
const MATH_PACKAGES: &[&str] = &["librocfft0", "librocfft-dev", "librocrand1", "librocrand-dev"];

/// Debian's packages, each with the shell patterns of the paths to unpack.
pub type Parts<'a> = &'a [(&'a str, &'a [&'a str])];

#[derive(Clone, Debug)]
pub struct Rocm {
    /// The folder that holds `include`.
    pub prefix: PathBuf,
    /// The folder that holds `libamdhip64.so.N`.
    pub libraries: PathBuf,
    /// Whether this is our copy, which programs find only through the environment.
    pub is_private: bool,
}

impl Rocm {
    pub fn get() -> Result<Self> {
        Self::system().map_or_else(|| Self::private(&[]), Ok)
    }

    /// A copy of Debian sid's HIP with the `extra` packages, such as `librocrand1-tests`, and
    /// what they depend on. Their files are under `prefix` as they would be under `/`.
    pub fn private(extra: &[&str]) -> Result<Self> {
        ensure!(
            host::is_debian(),
            "ROCm 6 or later is missing. Install HIP with its headers (Fedora: rocm-hip-devel; \
             Arch: hip-runtime-amd; Gentoo: dev-util/hip; Ubuntu: hip-runtime-amd and hip-dev from \
             AMD's repository), and set ROCM_PATH if it is in an unusual place."
        );
        // LLVM brings the libraries in `FROM_HOST`.
        host::require(&[Tool::Llvm])?;
        let name = match extra {
            [] => "rocm".to_owned(),
            _ => format!("rocm-{}", cache::key(extra)),
        };
        let prefix = cache::folder(&name, |root| {
            status("Fetching", "a private copy of ROCm");
            let sid = Archive::open(Suite::Sid)?;
            let mut packages = sid.with_dependencies(&[&[HIP_PACKAGE], extra].concat())?;
            packages.retain(|package| !FROM_HOST.contains(&package.as_str()));
            sid.unpack(&packages, root)?;
            finish(root)?;
            check_that_it_loads(&root.join("lib"))
        })?;
        Ok(Self { libraries: prefix.join("lib"), prefix, is_private: true })
    }

    /// A copy of HIP 7, from Debian's experimental suite. Its compiler uses the host's LLVM 22.
    pub fn version_7() -> Result<Self> {
        const PACKAGES: [&str; 5] = [
            "libamdhip64-7",
            HIP_PACKAGE,
            "libamd-comgr3",
            "libhsa-runtime64-1",
            "libhsa-runtime-dev",
        ];
        const FROM_SID: [&str; 5] =
            ["libstdc++6", "libdrm2", "libdrm-amdgpu1", "libelf1t64", "libnuma1"];
        host::require(&[Tool::Llvm])?;
        let prefix = cache::folder(VERSION_7, |root| {
            Archive::open(Suite::Experimental)?.unpack(&PACKAGES, root)?;
            Archive::open(Suite::Sid)?.unpack(&FROM_SID, root)?;
            finish(root)
        })?;
        Ok(Self { libraries: prefix.join("lib"), prefix, is_private: true })
    }

    /// The folder with the `include` and `lib` of this release's math libraries. A private copy
    /// has them apart from HIP, so that a longer list leaves HIP alone.
    pub fn math(&self) -> Result<PathBuf> {
        if !self.is_private {
            return Ok(self.prefix.clone());
        }
        let (name, suite, more) = match self.prefix.ends_with(VERSION_7) {
            true => (VERSION_7, Suite::Experimental, &["libhiprtc7"][..]),
            false => ("rocm", Suite::Sid, &[][..]),
        };
        cache::folder(&format!("{name}-math-{}", cache::key(MATH_PACKAGES)), |root| {
            Archive::open(suite)?.unpack(&[MATH_PACKAGES, more].concat(), root)?;
            Archive::open(Suite::Sid)?.unpack(&["libsqlite3-0"], root)?;
            finish(root)
        })
    }

    /// Parts of more of sid's packages, for use beside [`Rocm::private`]. Returns the folder that
    /// stands for `/`.
    pub fn parts(packages: Parts) -> Result<PathBuf> {
        cache::folder(&parts_name(packages)?, |root| {
            for (package, patterns) in packages {
                Archive::open(Suite::Sid)?.unpack_matching(package, patterns, root)?;
            }
            finish(root)
        })
    }

    /// What [`Self::parts`] would return.
    pub(crate) fn parts_folder(packages: Parts) -> Result<PathBuf> {
        Ok(cache::root()?.join(parts_name(packages)?))
    }

    fn system() -> Option<Self> {
        let chosen = env::var_os("ROCM_PATH").filter(|path| !path.is_empty()).map(PathBuf::from);
        chosen.into_iter().chain(["/opt/rocm".into(), "/usr".into()]).find_map(|prefix| {
            let folders = ["lib", "lib64", "lib/x86_64-linux-gnu"].map(|name| prefix.join(name));
            let libraries = folders.into_iter().find(|folder| hip_in(folder).is_some())?;
            // `cargo xtask env` puts our own copy in ROCM_PATH.
            let is_private = cache::root().is_ok_and(|cache| prefix.starts_with(cache));
            Some(Self { prefix, libraries, is_private })
        })
    }

    /// The HIP runtime library.
    pub fn hip(&self) -> Result<PathBuf> {
        hip_in(&self.libraries).with_context(|| format!("no HIP in {}", self.libraries.display()))
    }
}

/// A value for `ROCFFT_RTC_CACHE_PATH` that outlasts a sandbox. A new plan takes seconds to compile.
pub fn fft_kernels() -> Result<PathBuf> {
    Ok(cache::root()?.join("rocfft.db"))
}

fn parts_name(packages: Parts) -> Result<String> {
    let name = packages.first().context("no package was named")?.0;
    Ok(format!("{name}-{}", cache::key(packages)))
}

fn hip_in(folder: &Path) -> Option<PathBuf> {
    HIP_SONAMES.iter().map(|soname| folder.join(soname)).find(|path| path.exists())
}

/// Makes packages that were unpacked in `root` usable from there.
pub(crate) fn finish(root: &Path) -> Result<()> {
    glibc::adapt_to_host(&root.join("usr"))?;
    symlink(LIBRARIES, root.join("lib"))?;
    Ok(symlink("usr/include", root.join("include"))?)
}

/// sid moves on, and may one day need something of glibc that the host does not have.
fn check_that_it_loads(libraries: &Path) -> Result<()> {
    let hip = hip_in(libraries).context("Debian sid's HIP is neither version 6 nor 7")?;
    let path = search_path("LD_LIBRARY_PATH", host::library_folders().chain([libraries.into()]));
    let mut ldd = Command::new("ldd");
    ldd.env("LD_LIBRARY_PATH", path).env("LC_ALL", "C").arg("-r");
    let report = ldd.arg(hip).arg(libraries.join("libamd_comgr.so")).read()?;
    ensure!(
        !report.contains("not found") && !report.contains("undefined symbol"),
        "Debian sid's ROCm does not load on this system; install ROCm 6 or later instead:\n{report}"
    );
    Ok(())
}
