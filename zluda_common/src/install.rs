//! Finding the folder that our files were installed in.

use std::ffi::{CStr, OsStr, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The folder of the library or program that this code is part of, with links resolved.
pub fn folder() -> Option<&'static Path> {
    static FOLDER: OnceLock<Option<PathBuf>> = OnceLock::new();
    let find = || Some(mapped_file(folder as *const c_void)?.parent()?.to_owned());
    FOLDER.get_or_init(find).as_deref()
}

/// The real path of the library or program that holds `address`.
pub fn mapped_file(address: *const c_void) -> Option<PathBuf> {
    // The kernel's record comes first: the loader's may be relative to a directory since left.
    file_in_kernel_map(address.addr()).or_else(|| file_known_to_loader(address))
}

fn file_in_kernel_map(address: usize) -> Option<PathBuf> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    maps.split(|byte| *byte == b'\n').find_map(|line| {
        let range = str::from_utf8(line.split(|byte| *byte == b' ').next()?).ok()?;
        let (start, end) = range.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        let path = &line[line.iter().position(|byte| *byte == b'/')?..];
        let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
        range.contains(&address).then(|| OsStr::from_bytes(path).into())
    })
}

fn file_known_to_loader(address: *const c_void) -> Option<PathBuf> {
    std::fs::canonicalize(name_known_to_loader(address.addr())?).ok()
}

/// The path, links and all, by which the library that holds `address` was loaded.
pub fn name_known_to_loader(address: usize) -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `dladdr` accepts any address, and leaves the name null or pointing to a C string.
    let name = unsafe {
        libc::dladdr(address as *const c_void, info.as_mut_ptr());
        CStr::from_ptr(info.assume_init().dli_fname.as_ref()?)
    };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

#[test]
fn finds_the_running_program() {
    let program = std::env::current_exe().unwrap();
    assert_eq!(folder(), program.parent());
}
