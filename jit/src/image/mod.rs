//! The containers in which programs hand over GPU code, and the choice of PTX from them.

mod cubin;
mod fatbin;
mod link;
mod native;
mod payload;

use std::ffi::c_void;
use std::slice;

pub use link::{Input, Linker};
pub use native::NativeCode;
pub(crate) use payload::Payload;
pub use payload::decompress_zstd;

use crate::bytes::{u32_at, until_nul};
use crate::{Error, ErrorKind, Result};
use fatbin::{Entry, EntryKind};

/// The most PTX text that one module may hold, after decompression.
pub const MAX_PTX_SIZE: usize = 1 << 30;
/// The largest fatbin or cubin.
pub const MAX_IMAGE_SIZE: usize = 8 << 30;

/// The first bytes of a fatbin.
pub const FATBIN_MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const WRAPPER_MAGIC: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();
const ELF_MAGIC: [u8; 4] = *b"\x7fELF";

/// What nvcc puts around a fatbin in a host program.
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    fatbin: *const u8,
    /// In a device-linked program, the fatbins of its objects, ending with a null pointer.
    objects: *const *const u8,
}

const DEVICE_LINKED: u32 = 2;

/// GPU code as a program hands it over. Making one reads only headers.
#[derive(Debug)]
pub struct Image<'a>(Container<'a>);

#[derive(Debug)]
enum Container<'a> {
    Text(&'a [u8]),
    Cubin(&'a [u8]),
    Fatbin { entries: Vec<Entry<'a>>, bytes: &'a [u8] },
    DeviceLinked(Vec<Image<'a>>),
}

/// One PTX module of an image, still as it was stored.
#[derive(Debug)]
pub(crate) struct StoredPtx<'a> {
    pub payload: Payload<'a>,
    pub source_name: Option<String>,
}

impl<'a> Image<'a> {
    /// Reads a fatbin, a cubin or PTX text from the start of `bytes`.
    pub fn from_bytes(bytes: &'a [u8]) -> Result<Self> {
        let container = match bytes.first_chunk().copied() {
            Some(FATBIN_MAGIC) => {
                let size = fatbin::size(bytes)?;
                let fatbin = bytes.get(..size).ok_or_else(|| Error::damaged("it is cut short"))?;
                Container::Fatbin { entries: fatbin::entries(fatbin)?, bytes: fatbin }
            }
            Some(ELF_MAGIC) => Container::Cubin(bytes),
            Some(WRAPPER_MAGIC) => return Err(Error::damaged("a fatbin wrapper is out of place")),
            _ => Container::Text(payload::within_limit(until_nul(bytes))?),
        };
        Ok(Self(container))
    }

    /// Reads a fatbin wrapper, a fatbin, a cubin or NUL-terminated PTX text.
    ///
    /// # Safety
    ///
    /// `image` is null or points to one of those, as long as its headers say, which stays
    /// unchanged for `'a`.
    pub unsafe fn from_ptr(image: *const c_void) -> Result<Self> {
        let start = image.cast::<u8>();
        // SAFETY: the caller's guarantee covers the wrapper and all that it points to.
        unsafe {
            if magic(start)? != WRAPPER_MAGIC {
                return Self::from_bare_ptr(start);
            }
            let wrapper = start.cast::<Wrapper>().read_unaligned();
            if wrapper.version != DEVICE_LINKED || wrapper.objects.is_null() {
                return Self::from_bare_ptr(wrapper.fatbin);
            }
            let objects = (0..).map(|index| wrapper.objects.add(index).read_unaligned());
            let objects = objects.take_while(|object| !object.is_null());
            let images = objects.map(|object| Self::from_bare_ptr(object));
            let images = images.collect::<Result<Vec<_>>>()?;
            // With link-time optimisation, it is the linker that makes the PTX.
            let has_ptx = |linked: &Self| linked.select(u32::MAX).is_ok();
            let linked = images
                .iter()
                .any(Self::is_link_time_ir)
                .then(|| Self::from_bare_ptr(wrapper.fatbin));
            Ok(linked
                .and_then(Result::ok)
                .filter(has_ptx)
                .unwrap_or_else(|| Self::device_linked(images)))
        }
    }

    /// # Safety
    ///
    /// As for [`Self::from_ptr`].
    unsafe fn from_bare_ptr(start: *const u8) -> Result<Self> {
        // SAFETY: each length comes from the image's own headers or terminator.
        unsafe {
            let prefix = |length| slice::from_raw_parts(start, length);
            let size = match magic(start)? {
                FATBIN_MAGIC => fatbin::size(prefix(fatbin::HEADER_SIZE))?,
                ELF_MAGIC => cubin::size(prefix)?,
                _ => libc::strnlen(start.cast(), MAX_PTX_SIZE + 1),
            };
            Self::from_bytes(prefix(size))
        }
    }

    /// The code of a program that was linked from these objects (`nvcc -rdc`).
    pub fn device_linked(objects: Vec<Self>) -> Self {
        Self(Container::DeviceLinked(objects))
    }

    /// How many bytes the image takes up.
    pub fn size(&self) -> usize {
        match &self.0 {
            Container::DeviceLinked(objects) => objects.iter().map(Self::size).sum(),
            _ => self.bytes().len(),
        }
    }

    /// The bytes that it was read from. Of a device-linked image, those of its first object.
    pub fn bytes(&self) -> &'a [u8] {
        match &self.0 {
            Container::Text(bytes) | Container::Cubin(bytes) | Container::Fatbin { bytes, .. } => {
                bytes
            }
            Container::DeviceLinked(objects) => objects.first().map_or(&[], Self::bytes),
        }
    }

    /// The PTX text that a device of this compute capability (80 for 8.0) would get.
    pub fn ptx(&self, capability: u32) -> Result<Vec<u8>> {
        Ok(self.select(capability)?.payload.text()?.into_owned())
    }

    /// The names of the kernels in the image's NVIDIA machine code.
    pub fn machine_code_kernels(&self, capability: u32) -> Result<Vec<String>> {
        if let Container::DeviceLinked(objects) = &self.0 {
            let each = objects.iter().map(|object| object.machine_code_kernels(capability));
            return Ok(each.collect::<Result<Vec<_>>>()?.concat());
        }
        match self.best_cubin(capability) {
            Some(cubin) => cubin::kernels(&cubin.unpack()?),
            None => Ok(Vec::new()),
        }
    }

    /// The kernels that a device-linked image loses, as their objects have no PTX.
    pub fn kernels_left_out(&self, capability: u32) -> Vec<String> {
        let Container::DeviceLinked(objects) = &self.0 else { return Vec::new() };
        let lacks_ptx = |object: &&Self| {
            object.select(capability).is_err_and(|error| error.kind == ErrorKind::NoPtx)
        };
        let kernels = |object: &Self| object.machine_code_kernels(capability).unwrap_or_default();
        objects.iter().filter(lacks_ptx).flat_map(kernels).collect()
    }

    pub(crate) fn select(&self, capability: u32) -> Result<StoredPtx<'a>> {
        let unnamed = |payload| StoredPtx { payload, source_name: None };
        match &self.0 {
            Container::Text(text) => return Ok(unnamed(Payload::plain(text))),
            Container::DeviceLinked(objects) => return select_linked(objects, capability),
            Container::Fatbin { entries, .. } => {
                if let Some(entry) = fatbin::best(entries, EntryKind::Ptx, capability) {
                    let source_name = entry.source_name();
                    return Ok(StoredPtx { payload: entry.payload.clone(), source_name });
                }
            }
            Container::Cubin(_) => {}
        }
        let cubin = self.best_cubin(capability).ok_or_else(|| self.no_ptx())?;
        let texts = cubin::debug_ptx(&cubin.unpack()?)?.into_iter();
        link::join(texts.map(Payload::owned).map(unnamed).collect())?.ok_or_else(|| self.no_ptx())
    }

    fn is_link_time_ir(&self) -> bool {
        let Container::Fatbin { entries, .. } = &self.0 else { return false };
        let has = |kind| fatbin::best(entries, kind, 0).is_some();
        has(EntryKind::Opaque) && !has(EntryKind::Ptx)
    }

    fn best_cubin(&self, capability: u32) -> Option<Payload<'a>> {
        match &self.0 {
            Container::Cubin(bytes) => Some(Payload::plain(bytes)),
            Container::Fatbin { entries, .. } => {
                fatbin::best(entries, EntryKind::Cubin, capability)
                    .map(|entry| entry.payload.clone())
            }
            Container::Text(_) | Container::DeviceLinked(_) => None,
        }
    }

    fn no_ptx(&self) -> Error {
        let contents = match &self.0 {
            Container::Fatbin { entries, .. } => fatbin::describe(entries),
            _ => "only NVIDIA machine code".to_owned(),
        };
        no_ptx(&contents)
    }
}

/// The remedy depends on the file that the code came from, which only the caller can know.
fn no_ptx(contents: &str) -> Error {
    let message = format!("the GPU code has no PTX ({contents}), so it cannot run on an AMD GPU");
    Error::new(ErrorKind::NoPtx, message)
}

fn select_linked<'a>(objects: &[Image<'a>], capability: u32) -> Result<StoredPtx<'a>> {
    let mut modules = Vec::new();
    for object in objects {
        match object.select(capability) {
            Ok(module) => modules.push(module),
            Err(error) if error.kind == ErrorKind::NoPtx => {}
            Err(error) => return Err(error),
        }
    }
    link::join(modules)?.ok_or_else(|| no_ptx("only NVIDIA machine code"))
}

/// The first four bytes, without reading past a NUL: PTX text may be shorter.
///
/// # Safety
///
/// `start` is null, or points to four bytes or to a C string.
unsafe fn magic(start: *const u8) -> Result<[u8; 4]> {
    if start.is_null() {
        return Err(Error::damaged("its address is null"));
    }
    // SAFETY: `strnlen` counts only readable bytes.
    let bytes = unsafe { slice::from_raw_parts(start, libc::strnlen(start.cast(), 4)) };
    Ok(u32_at(bytes, 0).unwrap_or(0).to_le_bytes())
}

fn too_large(what: &str, limit: usize) -> Error {
    let message = format!("the {what} is larger than the limit of {} GiB", limit >> 30);
    Error::new(ErrorKind::InvalidImage, message)
}
