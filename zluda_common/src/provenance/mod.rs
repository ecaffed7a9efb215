//! Who made a file of GPU code, and so what its user can do if that code has no PTX.

mod cache;
mod static_library;
mod wheel;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

pub use cache::program_caches;
pub use static_library::StaticLibrary;
pub use wheel::{Wheel, packages_folder};

use crate::{install, nvidia};

const EM_CUDA: u16 = 190;

#[derive(Clone, Debug, PartialEq)]
pub enum Provenance {
    /// A program, library, object or fatbin that someone built with nvcc.
    Build,
    /// The same, but a lone cubin, for which nvcc takes other options.
    Cubin,
    /// What a program compiled in an earlier run. It has the cache's folder, if that is known.
    Cache(Option<PathBuf>),
    /// A file into which one of NVIDIA's libraries is linked.
    Static(StaticLibrary),
    /// One of NVIDIA's shared libraries.
    Nvidia {
        is_replaced: bool,
    },
    Wheel(Wheel),
}

impl Provenance {
    pub fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if nvidia::needs_replacing(&name) {
            return Self::Nvidia { is_replaced: install::replacement(&name).is_some() };
        }
        let machine = elf_machine(path);
        if let Some(library) = machine.and_then(|_| StaticLibrary::in_file(path)) {
            Self::Static(library)
        } else if let Some(folder) = cache::holding(path) {
            Self::Cache(Some(folder))
        } else if let Some(wheel) = Wheel::holding(path) {
            Self::Wheel(wheel)
        } else if machine.is_none_or(|machine| machine == EM_CUDA) && cache::seems_to_hold(path) {
            Self::Cache(None)
        } else if machine == Some(EM_CUDA) {
            Self::Cubin
        } else {
            Self::Build
        }
    }

    /// Whether the code is NVIDIA's own.
    pub fn is_nvidias(&self) -> bool {
        matches!(self, Self::Static(_) | Self::Nvidia { .. })
    }

    /// Goes on from a message that has named the file.
    pub fn remedy(&self) -> String {
        const AGAIN: &str = "and start the program with `zluda run`, which keeps the PTX";
        match self {
            Self::Build => "rebuild it under `zluda run`, or with nvcc -gencode \
                arch=compute_80,code=compute_80 (in CMake, CMAKE_CUDA_ARCHITECTURES=80)"
                .into(),
            Self::Cubin => "rebuild it under `zluda run`, or with -lineinfo, which makes nvcc and \
                ptxas keep the PTX in a cubin"
                .into(),
            Self::Cache(Some(folder)) => {
                format!("it is in a program's cache: empty {}, {AGAIN}", folder.display())
            }
            Self::Cache(None) => format!("it seems to be in a program's cache: delete it, {AGAIN}"),
            Self::Static(StaticLibrary { name, option, .. }) => format!(
                "it has NVIDIA's {name} linked statically, where zluda cannot replace it: link the \
                 shared library instead ({option}, not {option}_static)"
            ),
            Self::Nvidia { is_replaced: true } => "it is one of NVIDIA's libraries: start the \
                program with `zluda run`, which loads zluda's in its place"
                .into(),
            Self::Nvidia { .. } => format!(
                "it is one of NVIDIA's libraries, and zluda does not replace it: {}",
                nvidia::WAY_AROUND
            ),
            Self::Wheel(wheel) => wheel.remedy(),
        }
    }
}

/// A message about code without PTX, completed with the file's name and its remedy.
pub fn explain(path: &Path, message: &str) -> String {
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    format!("{}: {message}; {}", real.display(), Provenance::of(&real).remedy())
}

fn elf_machine(path: &Path) -> Option<u16> {
    let mut header = [0; goblin::elf::header::header64::SIZEOF_EHDR];
    // Opening a pipe again could wait for ever.
    File::open(Some(path).filter(|path| path.is_file())?).ok()?.read_exact(&mut header).ok()?;
    goblin::elf::Elf::parse_header(&header).ok().map(|header| header.e_machine)
}
