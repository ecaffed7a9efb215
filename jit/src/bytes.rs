//! Little-endian fields of untrusted bytes. Each function gives `None` past the end.

pub(crate) fn range(bytes: &[u8], offset: usize, length: usize) -> Option<&[u8]> {
    bytes.get(offset..)?.get(..length)
}

fn array<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

pub(crate) fn u16_at(bytes: &[u8], offset: usize) -> Option<u16> {
    array(bytes, offset).map(u16::from_le_bytes)
}

pub(crate) fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    array(bytes, offset).map(u32::from_le_bytes)
}

pub(crate) fn size32_at(bytes: &[u8], offset: usize) -> Option<usize> {
    u32_at(bytes, offset)?.try_into().ok()
}

pub(crate) fn size64_at(bytes: &[u8], offset: usize) -> Option<usize> {
    array(bytes, offset).map(u64::from_le_bytes)?.try_into().ok()
}

/// The bytes before the first NUL.
pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}
