//! Finding and opening ROCm's libraries.
//!
//! HIP decides the major version, and every other library is then taken from the same release.
//! Nothing opened here is ever unloaded: ROCm's threads and exit handlers outlive its users.

mod component;
mod exit;
mod layout;
mod loader;

use std::ffi::{OsStr, c_void};
use std::fmt;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use crate::{install, settings};
pub use component::*;
use layout::folders;
pub use layout::{Layout, is_wsl};

/// Under WSL 2, ROCm 7.2 looks for the GPU only if this is 1.
pub const WSL_VARIABLE: &str = "HSA_ENABLE_DXG_DETECTION";
pub const WSL_REMEDY: &str =
    "under WSL 2, install AMD's driver in Windows, and ROCm 7.2 or later with librocdxg here";

const HSA_SONAME: &str = "libhsa-runtime64.so.1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Major {
    Six,
    Seven,
}

/// The preferred one first.
const MAJORS: [Major; 2] = [Major::Seven, Major::Six];

/// The ROCm release that this process uses.
#[derive(Clone, Debug)]
pub struct Installation {
    pub major: Major,
    /// The real path of HIP's library.
    pub hip_path: PathBuf,
}

/// What is missing, and the remedy, in one line.
#[derive(Clone, Debug)]
pub struct Missing(String);

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Missing {}

/// Opens HIP, without starting it, on the software GPU if `ZLUDA_SIM` asks for that. A copy that
/// the process has loaded comes first; then `ROCM_PATH`, the loader's path, `/opt`, and Python's
/// packages.
pub fn open_hip() -> Result<(Installation, libloading::Library), Missing> {
    if settings::software_gpus().is_some() {
        open_software_gpu()?;
    }
    if let Some(remark) = useless_path() {
        log::warn!("{remark}");
    }
    let mut search = Search::default();
    let found = MAJORS.into_iter().find_map(loaded_hip).or_else(|| {
        folders().iter().find_map(|folder| {
            let mut open =
                |major| Some(describe(major, search.open(&folder.join(HIP.soname(major)))?));
            MAJORS.into_iter().find_map(&mut open)
        })
    });
    let Packages { classic, core, debian } = HIP.packages;
    let package =
        format!("{core} or {classic} from AMD, or {debian} from Debian (ROCm 6 or later)");
    found.ok_or_else(|| search.missing(&HIP.sonames.join(" or "), &package))
}

/// What to tell the user, if `ROCM_PATH` is set and leads to no HIP.
pub fn useless_path() -> Option<String> {
    let chosen = settings::rocm_path()?;
    let has_hip = |folder: &PathBuf| HIP.sonames.iter().any(|name| folder.join(name).exists());
    let cause = match chosen.is_dir() {
        true => format!("it holds no {}", HIP.sonames.join(" or ")),
        false => "there is no such folder".to_owned(),
    };
    (!layout::under_chosen(chosen.clone()).iter().any(has_hip))
        .then(|| format!("ignoring ROCM_PATH={}: {cause}", chosen.display()))
}

/// That release's HIP, if the process has loaded it.
pub fn loaded_hip(major: Major) -> Option<(Installation, libloading::Library)> {
    Some(describe(major, loaded(HIP.soname(major))?))
}

fn describe(major: Major, hip: Library) -> (Installation, libloading::Library) {
    let hip_path = file_defining(&hip, HIP.symbol).unwrap_or_else(|| HIP.soname(major).into());
    (Installation { major, hip_path }, hip.into())
}

impl Installation {
    pub fn layout(&self) -> Layout {
        Layout::of(&self.hip_path)
    }

    /// Opens another library of this release, preferring the one beside HIP. Some keep their soname
    /// from one release to the next, and another release's would work through a second HIP, which
    /// knows none of our memory.
    pub fn open(&self, component: &Component) -> Result<libloading::Library, Missing> {
        let soname = component.soname(self.major);
        let mut search = Search::default();
        let already = loaded(soname).filter(|library| {
            let file = file_defining(library, component.symbol).unwrap_or_else(|| soname.into());
            self.is_under(library, &file, &mut search)
        });
        let layout = self.layout();
        let beside =
            self.hip_path.parent().map(Path::to_owned).into_iter().chain(layout.more_folders());
        let mut files =
            beside.chain(folders()).flat_map(|folder| match folder.as_os_str().is_empty() {
                true => loader::candidates(soname),
                false => vec![folder.join(soname)],
            });
        let found = already.or_else(|| files.find_map(|file| self.try_file(&file, &mut search)));
        found.map(Into::into).ok_or_else(|| search.missing(soname, &layout.package(component)))
    }

    /// The file is read first, because a second HIP could not be unloaded.
    fn try_file(&self, file: &Path, search: &mut Search) -> Option<Library> {
        let is_other_hip =
            |name: &String| name.starts_with("libamdhip64.so.") && name != HIP.soname(self.major);
        if let Some(other) = loader::needed(file).into_iter().find(is_other_hip) {
            search.refuse(self.mismatch(file, other.as_ref()));
            return None;
        }
        let library = exit::without_waits(|| search.open(file));
        library.filter(|library| self.is_under(library, file, search))
    }

    /// Whether the HIP that a loaded library calls, if it calls any, is this one.
    fn is_under(&self, library: &Library, file: &Path, search: &mut Search) -> bool {
        let other = file_defining(library, HIP.symbol).filter(|hip| *hip != self.hip_path);
        other.map(|other| search.refuse(self.mismatch(file, &other))).is_none()
    }

    fn mismatch(&self, file: &Path, its_hip: &Path) -> String {
        format!(
            "{} is built for {}, but the HIP in use is {}: install both from one release of ROCm, \
             or point ROCM_PATH at a whole one",
            file.display(),
            its_hip.display(),
            self.hip_path.display()
        )
    }
}

/// HIP compiles its own kernels through temporary files, and crashes at the first copy if it cannot.
pub fn check_temporary_folder() -> Result<(), Missing> {
    let folder = settings::temporary_folder();
    let write = || std::fs::write(tempfile::tempdir_in(&folder)?.path().join("probe"), "probe");
    write().map_err(|error| {
        Missing(format!(
            "ROCm needs a temporary folder, and {} cannot be written to ({}): set TMPDIR to one \
             that can, such as /dev/shm",
            folder.display(),
            error.kind()
        ))
    })
}

/// Whether [`WSL_VARIABLE`] must be set for the user.
pub fn needs_wsl_variable() -> bool {
    is_wsl(Path::new("/")) && std::env::var_os(WSL_VARIABLE).is_none()
}

/// The HSA runtime under HIP: AMD's, or the software GPU.
pub fn loaded_hsa() -> Option<libloading::Library> {
    loaded(HSA_SONAME).map(Into::into)
}

/// Version 3 of ROCm's compiler library, which HIP loads as it starts.
pub fn loaded_comgr() -> Option<libloading::Library> {
    loaded("libamd_comgr.so.3").map(Into::into)
}

/// Loads our HSA runtime by path. HIP then finds a library of that soname loaded, and uses it.
fn open_software_gpu() -> Result<(), Missing> {
    let cannot = |cause| Missing(format!("ZLUDA_SIM is set, but the software GPU {cause}"));
    let folder = install::folder().ok_or_else(|| cannot("cannot be located".to_owned()))?;
    let path = folder.join("sim").join(HSA_SONAME);
    let ours = open(&path, 0).map_err(|error| cannot(format!("cannot be loaded: {error}")))?;
    let file = |library| file_defining(library, "hsa_init");
    match loaded(HSA_SONAME).as_ref().and_then(file) {
        Some(first) if Some(&first) != file(&ours).as_ref() => Err(cannot(format!(
            "comes too late: the program has loaded {}; start it with `zluda run`",
            first.display()
        ))),
        _ => Ok(()),
    }
}

/// Remembers why the first library that exists could not be used.
#[derive(Default)]
struct Search {
    broken: Option<String>,
}

impl Search {
    fn open(&mut self, path: &Path) -> Option<Library> {
        let error = match open(path, 0) {
            Ok(library) => return Some(library),
            Err(error) => error,
        };
        log::trace!("{error}");
        let absent = error.starts_with(&format!("{}: ", path.display())) && !path.exists();
        if !absent {
            self.refuse(format!("{} cannot be loaded: {error}", path.display()));
        }
        None
    }

    fn refuse(&mut self, cause: String) {
        self.broken.get_or_insert(cause);
    }

    fn missing(self, sonames: &str, package: &str) -> Missing {
        Missing(self.broken.unwrap_or_else(|| {
            format!("ROCm's {sonames} was not found: install {package}, or set ROCM_PATH")
        }))
    }
}

fn open(path: impl AsRef<OsStr>, flags: i32) -> Result<Library, String> {
    // SAFETY: ROCm's initialisers have no preconditions, and its finalisers run only at exit.
    unsafe {
        Library::open(Some(path.as_ref()), RTLD_NOW | RTLD_LOCAL | libc::RTLD_NODELETE | flags)
    }
    // The loader's own words are the error's source.
    .map_err(|error| std::error::Error::source(&error).unwrap_or(&error).to_string())
}

fn loaded(soname: &str) -> Option<Library> {
    open(soname, libc::RTLD_NOLOAD).ok()
}

fn file_defining(library: &Library, symbol: &str) -> Option<PathBuf> {
    // SAFETY: the address is only compared, never used.
    let address = unsafe { library.get::<*const c_void>(symbol.as_bytes()) }.ok()?;
    install::mapped_file(*address)
}
