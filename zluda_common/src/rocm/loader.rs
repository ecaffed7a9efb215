//! What the dynamic loader would do, learned without letting it load anything.

use std::ffi::{CStr, OsStr, c_char, c_uint};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::os::unix::Library;

/// The files that a request for `soname` could lead to.
pub fn candidates(soname: &str) -> Vec<PathBuf> {
    let mut files = Vec::from_iter(search_path().iter().map(|folder| folder.join(soname)));
    // In each of the cache's formats, a path is a C string.
    let cache = fs::read("/etc/ld.so.cache").unwrap_or_default();
    let cached = cache.split(|byte| *byte == 0).map(|text| Path::new(OsStr::from_bytes(text)));
    files.extend(cached.filter(|it| it.is_absolute() && it.ends_with(soname)).map(Path::to_owned));
    files.retain(|file| file.exists());
    files
}

/// glibc's `Dl_serinfo`, which its entries follow.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
struct SearchInfo {
    size: usize,
    count: c_uint,
}

/// glibc's `Dl_serpath`.
#[repr(C)]
struct SearchEntry {
    name: *const c_char,
    flags: c_uint,
}

/// The program's own folders, those of `LD_LIBRARY_PATH` as it was at the start, and the system's.
fn search_path() -> Vec<PathBuf> {
    let (program, mut head) = (Library::this().into_raw(), SearchInfo::default());
    // SAFETY: the first call gives the size of the block that the second fills in, with entries
    // whose names are C strings inside it.
    unsafe {
        if libc::dlinfo(program, libc::RTLD_DI_SERINFOSIZE, (&raw mut head).cast()) != 0 {
            return Vec::new();
        }
        let mut block = vec![head; head.size.div_ceil(size_of::<SearchInfo>())];
        if libc::dlinfo(program, libc::RTLD_DI_SERINFO, block.as_mut_ptr().cast()) != 0 {
            return Vec::new();
        }
        let entries = block.as_ptr().add(1).cast::<SearchEntry>();
        let name = |index| CStr::from_ptr((*entries.add(index)).name).to_bytes();
        (0..head.count as usize).map(|index| OsStr::from_bytes(name(index)).into()).collect()
    }
}

/// The sonames that a library asks for, or none if it cannot be read.
pub fn needed(library: &Path) -> Vec<String> {
    let read = || {
        // SAFETY: like the loader, we rely on the file not being rewritten while it is read.
        let bytes = unsafe { memmap2::Mmap::map(&File::open(library).ok()?) }.ok()?;
        let elf = goblin::elf::Elf::parse(&bytes).ok()?;
        Some(elf.libraries.iter().map(|name| (*name).to_owned()).collect())
    };
    read().unwrap_or_default()
}

#[test]
fn finds_the_c_library_and_what_it_needs() {
    let needs_loader = |file: &PathBuf| needed(file).iter().any(|it| it.starts_with("ld-linux"));
    assert!(candidates("libc.so.6").iter().any(needs_loader));
    assert!(candidates("libnothing.so.6").is_empty());
}
