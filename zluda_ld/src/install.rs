//! The libraries that an install has, and which of them answers a request.

use crate::name::LibraryName;
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

/// The subfolder of libraries that wrap NVIDIA's originals, and so must be able to open them.
const FORWARDERS: &str = "rtc";

pub struct Install {
    libraries: Vec<Library>,
    forwarders: PathBuf,
}

struct Library {
    stem: String,
    major: Option<u32>,
    path: CString,
    is_forwarder: bool,
}

impl Install {
    pub fn scan(folder: &Path) -> Self {
        let forwarders = folder.join(FORWARDERS);
        let mut libraries = libraries_in(folder, false);
        libraries.extend(libraries_in(&forwarders, true));
        Self { libraries, forwarders }
    }

    /// Our file for `request`, a name or a path that the object at `requester` wants loaded.
    pub fn replacement(&self, request: &Path, requester: &Path) -> Option<&CStr> {
        let name = LibraryName::parse(request.file_name()?.to_str()?)?;
        let matches = |library: &&Library| library.stem == name.stem && library.major == name.major;
        let library = self.libraries.iter().find(matches)?;
        let wants_original = library.is_forwarder && self.is_forwarder(requester);
        (!wants_original).then_some(&library.path)
    }

    fn is_forwarder(&self, object: &Path) -> bool {
        object.canonicalize().is_ok_and(|path| path.starts_with(&self.forwarders))
    }
}

fn libraries_in(folder: &Path, is_forwarder: bool) -> Vec<Library> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut libraries: Vec<_> = entries
        .filter_map(|entry| {
            let (file_name, path) = (entry.file_name(), entry.path());
            let LibraryName { stem, major } = LibraryName::parse(file_name.to_str()?)?;
            // The loader has no fallback from a redirection, so a dangling link must not count.
            let path = CString::new(path.is_file().then_some(path)?.into_os_string().into_vec());
            Some(Library { stem: stem.into(), major, path: path.ok()?, is_forwarder })
        })
        .collect();
    // NVIDIA's names are those with a soname. The rest, such as `libnvml.so`, are our own file
    // names, which an unrelated library may share.
    let with_soname = libraries.iter().filter(|library| library.major.is_some());
    let stems: Vec<_> = with_soname.map(|library| library.stem.clone()).collect();
    libraries.retain(|library| stems.contains(&library.stem));
    libraries
}
