//! The releases of LLVM that the compiler builds with, and where each is.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::str::FromStr;
use std::{env, fmt, fs};

use anyhow::{Context, Result, ensure};

use crate::host::{self, Tool};
use crate::registry::debian::{Archive, Suite};
use crate::{cache, glibc, status};

/// Names the release that the compiler is built with.
const CHOICE_VARIABLE: &str = "ZLUDA_DEV_LLVM";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Llvm {
    V22 = 22,
    V23 = 23,
}

/// The major version.
impl fmt::Display for Llvm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (*self as u32).fmt(f)
    }
}

impl FromStr for Llvm {
    type Err = anyhow::Error;

    fn from_str(major: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|llvm| llvm.to_string() == major);
        found.with_context(|| format!("LLVM's version must be 22 or 23, not {major}"))
    }
}

impl Llvm {
    pub const ALL: [Self; 2] = [Self::V22, Self::V23];

    /// That of the compiler's default feature.
    pub const DEFAULT: Self = Self::V22;

    /// The release of [`Tool::Llvm`] and clang: the first that the machine has, or else the default.
    pub fn of_host() -> Self {
        Self::ALL.into_iter().find(|llvm| llvm.on_system().is_some()).unwrap_or(Self::DEFAULT)
    }

    /// What `ZLUDA_DEV_LLVM` asks for, or else the host's.
    pub fn chosen() -> Result<Self> {
        match env::var(CHOICE_VARIABLE) {
            Ok(choice) if !choice.is_empty() => choice.parse().context(CHOICE_VARIABLE),
            _ => Ok(Self::of_host()),
        }
    }

    /// The release that is not the chosen one.
    pub fn other() -> Result<Self> {
        Ok(match Self::chosen()? {
            Self::V22 => Self::V23,
            Self::V23 => Self::V22,
        })
    }

    /// The variable that tells the crate `llvm-sys` where this release is.
    pub fn prefix_variable(self) -> &'static str {
        match self {
            Self::V22 => "LLVM_SYS_221_PREFIX",
            Self::V23 => "LLVM_SYS_231_PREFIX",
        }
    }

    /// Whether the machine has it, or [`Self::prefix`] can fetch it.
    pub fn is_available(self) -> bool {
        self.on_system().is_some() || host::is_debian()
    }

    /// The folder that holds its `bin`, `include` and `lib`.
    pub fn prefix(self) -> Result<PathBuf> {
        if self == Self::of_host() {
            host::require(&[Tool::Llvm])?;
            return host::llvm();
        }
        self.on_system().map_or_else(|| self.private(), Ok)
    }

    /// The folder of its shared library, if this is a copy from sid, which the loader does not find.
    pub fn private_libraries(self) -> Result<Option<PathBuf>> {
        let is_private = self != Self::of_host() && self.on_system().is_none();
        is_private.then(|| Ok(self.private()?.join("lib"))).transpose()
    }

    /// A command for one of its own programs, such as `llc` or `opt`.
    pub fn command(self, program: &str) -> Result<Command> {
        let mut command = host::command(self.prefix()?.join("bin").join(program));
        if let Some(private) = self.private_libraries()? {
            command
                .env("LD_LIBRARY_PATH", env::join_paths(host::library_folders().chain([private]))?);
        }
        Ok(command)
    }

    pub(crate) fn on_system(self) -> Option<PathBuf> {
        let usual =
            ["/usr/lib/llvm-#", "/usr/lib/llvm/#", "/usr/lib64/llvm#", "/usr/local", "/usr"]
                .map(|prefix| PathBuf::from(prefix.replace('#', &self.to_string())));
        let named = env::var_os(self.prefix_variable()).map(PathBuf::from);
        let definition = format!("#define LLVM_VERSION_MAJOR {self}");
        named.into_iter().chain(usual).find(|prefix| {
            let config = ["llvm-config.h", "llvm-config-64.h"]
                .map(|name| fs::read_to_string(prefix.join("include/llvm/Config").join(name)));
            config.iter().flatten().any(|text| text.contains(&definition))
        })
    }

    /// A copy from Debian sid.
    fn private(self) -> Result<PathBuf> {
        const XML: &str = "libxml2.so.16";
        ensure!(
            host::is_debian(),
            "LLVM {self} is missing. Install it with its headers; {} names one in an unusual place",
            self.prefix_variable()
        );
        // The host's LLVM brings the other libraries that this one needs.
        host::require(&[Tool::Llvm])?;
        let prefix = format!("usr/lib/llvm-{self}");
        let root = cache::folder(&format!("llvm-{self}"), |root| {
            status("Fetching", format_args!("a private copy of LLVM {self}"));
            let packages = [format!("libllvm{self}"), format!("llvm-{self}"), "libxml2-16".into()];
            Archive::open(Suite::Sid)?.unpack(&packages, root)?;
            // The static libraries would take another 400 MB.
            let (development, wanted) = (format!("llvm-{self}-dev"), ["*/include/*", "*.so*"]);
            Archive::open(Suite::Sid)?.unpack_matching(&development, &wanted, root)?;
            let libraries = root.join(&prefix).join("lib");
            symlink(format!("../../x86_64-linux-gnu/{XML}"), libraries.join(XML))?;
            glibc::adapt_to_host(root)
        })?;
        Ok(root.join(prefix))
    }
}
