//! Whether our libraries have the functions that a file imports.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use zluda_common::nvidia;

use crate::elf::{self, HostElf};
use crate::install::{DRIVER, Install};
use crate::scan::{cannot_read, file_name};

/// Each of our libraries lists there, separated by NULs, the exports that only refuse.
const MISSING_SECTION: &str = ".zluda.missing";

/// Where a function of the CUDA runtime is not named like the driver function that does its work.
const RUNTIME_NAMES: [(&str, &str); 13] = [
    ("cudaCreateSurfaceObject", "cuSurfObjectCreate"),
    ("cudaCreateTextureObject", "cuTexObjectCreate"),
    ("cudaDeviceEnablePeerAccess", "cuCtxEnablePeerAccess"),
    ("cudaFreeAsync", "cuMemFreeAsync"),
    ("cudaHostAlloc", "cuMemHostAlloc"),
    ("cudaHostRegister", "cuMemHostRegister"),
    ("cudaLaunchKernelExC", "cuLaunchKernelEx"),
    ("cudaMalloc3DArray", "cuArray3DCreate"),
    ("cudaMallocArray", "cuArray3DCreate"),
    ("cudaMallocAsync", "cuMemAllocAsync"),
    ("cudaMallocManaged", "cuMemAllocManaged"),
    ("cudaMallocMipmappedArray", "cuMipmappedArrayCreate"),
    ("cudaMallocPitch", "cuMemAllocPitch"),
];

#[derive(Debug, Default, Serialize)]
pub struct Imports {
    /// The CUDA libraries that the file links.
    pub libraries: Vec<String>,
    /// How many functions it imports from those that we replace, and from the CUDA runtime.
    #[serde(skip)]
    pub functions: usize,
    pub libraries_not_replaced: Vec<String>,
    /// Functions that return "not supported".
    pub unimplemented_imports: BTreeSet<String>,
    /// Functions that we do not even export, so that the loader stops the program.
    pub unknown_imports: BTreeSet<String>,
}

/// One of our libraries.
struct Library {
    /// `libcublas`
    stem: String,
    exports: HashSet<String>,
    missing: HashSet<String>,
}

/// What the libraries of an install implement.
pub struct Coverage {
    install: Install,
    libraries: Vec<Library>,
}

impl Library {
    fn read(path: &Path, stem: &str) -> Result<Self> {
        let bytes = elf::map(path)?;
        let elf = HostElf::parse(&bytes).context("it is not a library")?;
        let missing = elf.section(MISSING_SECTION).and_then(|range| bytes.get(range));
        let missing = String::from_utf8_lossy(missing.unwrap_or_default());
        Ok(Self {
            stem: stem.to_owned(),
            exports: elf.exports().map(str::to_owned).collect(),
            missing: missing.split_terminator('\0').map(str::to_owned).collect(),
        })
    }

    /// Whether `symbol` is named like this library's functions.
    fn would_export(&self, symbol: &str) -> bool {
        let prefix = match self.stem.as_str() {
            "libcuda" => "cu",
            "libnvidia-ml" => "nvml",
            stem => stem.trim_start_matches("lib"),
        };
        symbol.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_uppercase))
    }

    /// Whether this function exists, but none of its versions is implemented.
    fn lacks_every_version(&self, function: &str) -> bool {
        let mut versions =
            self.exports.iter().filter(|name| unsuffixed(name) == function).peekable();
        versions.peek().is_some() && versions.all(|name| self.missing.contains(name))
    }
}

/// Without `_v2` and `_ptsz`.
fn unsuffixed(symbol: &str) -> &str {
    symbol.split('_').next().unwrap_or(symbol)
}

fn is_of_runtime(symbol: &str) -> bool {
    symbol.strip_prefix("cuda").is_some_and(|rest| rest.starts_with(char::is_uppercase))
}

fn driver_function(runtime_function: &str) -> Option<String> {
    let function = unsuffixed(runtime_function);
    match RUNTIME_NAMES.iter().find(|(name, _)| *name == function) {
        Some((_, driver)) => Some((*driver).to_owned()),
        None => Some(format!("cu{}", function.strip_prefix("cuda")?)),
    }
}

impl Coverage {
    pub fn read(install: Install) -> Result<Self> {
        let driver = install.folder().join(DRIVER);
        driver.metadata().with_context(|| cannot_read(&driver))?;
        let mut libraries: Vec<Library> = Vec::new();
        for entry in install.folder().read_dir()? {
            let path = entry?.path();
            let name = file_name(&path);
            let Some((stem, _)) = name.split_once(".so") else { continue };
            if nvidia::needs_replacing(&name) && libraries.iter().all(|known| known.stem != stem) {
                // Where releases have files of their own, this one lists what all of them lack.
                let newest = path.with_file_name(format!("{stem}.so"));
                let path = if newest.exists() { newest } else { path.clone() };
                libraries.push(Library::read(&path, stem).with_context(|| cannot_read(&path))?);
            }
        }
        Ok(Self { install, libraries })
    }

    pub fn examine(&self, elf: &HostElf) -> Imports {
        let needed = elf.needed().iter().map(|name| file_name(Path::new(name)));
        let libraries: Vec<_> = needed.filter(|name| nvidia::is_nvidia_library(name)).collect();
        let is_lacking = |name: &&String| {
            nvidia::needs_replacing(name) && self.install.replacement(name).is_none()
        };
        let mut imports = Imports {
            libraries_not_replaced: libraries.iter().filter(is_lacking).cloned().collect(),
            ..Imports::default()
        };
        let links = |ours: &Library| {
            libraries.iter().any(|name| name.starts_with(&format!("{}.", ours.stem)))
        };
        for symbol in elf.imports() {
            // FFTW itself has the same names as libcufftw.
            let is_meant = |ours: &Library| links(ours) || !symbol.starts_with("fftw");
            let exporter =
                self.libraries.iter().find(|ours| ours.exports.contains(symbol) && is_meant(ours));
            imports.functions += usize::from(exporter.is_some() || is_of_runtime(symbol));
            match exporter {
                Some(ours) if ours.missing.contains(symbol) => {
                    imports.unimplemented_imports.insert(symbol.to_owned());
                }
                Some(_) => {}
                None if self
                    .libraries
                    .iter()
                    .any(|ours| links(ours) && ours.would_export(symbol)) =>
                {
                    imports.unknown_imports.insert(symbol.to_owned());
                }
                None if self.runtime_would_fail(symbol) => {
                    imports.unimplemented_imports.insert(symbol.to_owned());
                }
                None => {}
            }
        }
        Imports { libraries, ..imports }
    }

    fn runtime_would_fail(&self, symbol: &str) -> bool {
        driver_function(symbol).is_some_and(|function| {
            self.libraries.iter().any(|ours| ours.lacks_every_version(&function))
        })
    }
}
