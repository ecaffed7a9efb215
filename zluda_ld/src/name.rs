//! File names of shared libraries.

/// NVIDIA numbers the files of its driver after the release (`libcuda.so.580.65.06`), and not
/// after their soname, which ends in `.1`. No soname of a CUDA library comes near this number.
const FIRST_DRIVER_RELEASE: u32 = 100;

#[derive(Debug, PartialEq)]
pub struct LibraryName<'a> {
    /// Up to and including `.so`.
    pub stem: &'a str,
    /// The number that ends the library's soname.
    pub major: Option<u32>,
}

impl<'a> LibraryName<'a> {
    /// Accepts `STEM.so` followed by any number of `.N`.
    pub fn parse(file_name: &'a str) -> Option<Self> {
        let (stem, version) = file_name.split_at(file_name.rfind(".so")? + ".so".len());
        if version.is_empty() {
            return Some(Self { stem, major: None });
        }
        let (major, rest) = match version.strip_prefix('.')?.split_once('.') {
            Some((major, rest)) => (major, Some(rest)),
            None => (&version[1..], None),
        };
        if !is_number(major) || rest.is_some_and(|rest| !rest.split('.').all(is_number)) {
            return None;
        }
        let major = major.parse().ok()?;
        let is_driver_file = rest.is_some() && major >= FIRST_DRIVER_RELEASE;
        Some(Self { stem, major: Some(if is_driver_file { 1 } else { major }) })
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
