//! nvcc's container for the PTX and machine code of one module.

use super::payload::{Compression, Payload};
use super::{MAX_IMAGE_SIZE, MAX_PTX_SIZE, too_large};
use crate::bytes::{range, size32_at, size64_at, u16_at, u32_at, until_nul};
use crate::{Error, Result};

pub(super) const HEADER_SIZE: usize = 16;
const MIN_ENTRY_HEADER_SIZE: usize = 64;

/// Offsets in an entry's header.
mod field {
    pub const KIND: usize = 0x00;
    /// For a member of a group, its offset in the unpacked payload instead.
    pub const HEADER_SIZE: usize = 0x04;
    pub const PADDED_SIZE: usize = 0x08;
    pub const COMPRESSED_SIZE: usize = 0x10;
    pub const GROUP_TABLE: usize = 0x14;
    pub const SM: usize = 0x1c;
    pub const NAME_OFFSET: usize = 0x20;
    pub const NAME_LENGTH: usize = 0x24;
    pub const FLAGS: usize = 0x28;
    pub const UNCOMPRESSED_SIZE: usize = 0x38;
}

mod flag {
    pub const LZ4: u32 = 0x2000;
    pub const ZSTD: u32 = 0x8000;
    /// `sm_90a`
    pub const ONE_ARCHITECTURE: u32 = 0x10_0000;
    /// `sm_100f`
    pub const ONE_FAMILY: u32 = 0x20_0000;
}

const GROUP: u16 = 0x100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum EntryKind {
    Ptx,
    Cubin,
    /// LTO IR, or something newer.
    Opaque,
}

/// How many GPUs an entry was written for. Code for fewer uses rarer instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    AllLater,
    Family,
    Architecture,
}

#[derive(Debug)]
pub(super) struct Entry<'a> {
    kind: EntryKind,
    pub sm: u32,
    reach: Reach,
    name: &'a [u8],
    pub payload: Payload<'a>,
}

impl<'a> Entry<'a> {
    fn new(header: &'a [u8], payload: Payload<'a>) -> Option<Self> {
        let kind = match u16_at(header, field::KIND)? {
            1 => EntryKind::Ptx,
            2 => EntryKind::Cubin,
            _ => EntryKind::Opaque,
        };
        let reach = match u32_at(header, field::FLAGS)? {
            flags if flags & flag::ONE_ARCHITECTURE != 0 => Reach::Architecture,
            flags if flags & flag::ONE_FAMILY != 0 => Reach::Family,
            _ => Reach::AllLater,
        };
        let name_offset = size32_at(header, field::NAME_OFFSET)?;
        let name = range(header, name_offset, size32_at(header, field::NAME_LENGTH)?);
        let name = until_nul(name.unwrap_or_default());
        Some(Self { kind, sm: u32_at(header, field::SM)?, reach, name, payload })
    }

    pub fn source_name(&self) -> Option<String> {
        let name = String::from_utf8_lossy(self.name);
        let name = name.trim().rsplit('/').next().filter(|name| !name.is_empty())?;
        // Line numbers in diagnostics count lines of PTX, not of that source file.
        Some(format!("{}.ptx", name.strip_suffix(".ptx").unwrap_or(name).escape_debug()))
    }
}

/// The size of the fatbin that begins with `header`.
pub(super) fn size(header: &[u8]) -> Result<usize> {
    let (Some(1), Some(16), Some(body)) =
        (u16_at(header, 4), u16_at(header, 6), size64_at(header, 8))
    else {
        return Err(Error::damaged("the fatbin's header is not of version 1"));
    };
    if body > MAX_IMAGE_SIZE {
        return Err(too_large("fatbin", MAX_IMAGE_SIZE));
    }
    Ok(HEADER_SIZE + body)
}

pub(super) fn entries(fatbin: &[u8]) -> Result<Vec<Entry<'_>>> {
    let mut entries = Vec::new();
    let mut offset = HEADER_SIZE;
    while offset < fatbin.len() {
        offset += read_entry(&fatbin[offset..], &mut entries).ok_or_else(|| {
            Error::damaged(format_args!("the sizes in the fatbin entry at byte {offset} are wrong"))
        })?;
    }
    let oversized = |entry: &Entry| matches!(entry.payload.compression, Compression::Lz4 { size } if size > MAX_PTX_SIZE);
    if entries.iter().any(oversized) {
        return Err(too_large("unpacked fatbin entry", MAX_PTX_SIZE));
    }
    Ok(entries)
}

/// Adds what the entry at the start of `bytes` holds, and returns its size.
fn read_entry<'a>(bytes: &'a [u8], entries: &mut Vec<Entry<'a>>) -> Option<usize> {
    let header = bytes.get(..size32_at(bytes, field::HEADER_SIZE)?)?;
    let padded = range(bytes, header.len(), size64_at(header, field::PADDED_SIZE)?)?;
    let size = size64_at(header, field::UNCOMPRESSED_SIZE)?;
    let compression = match u32_at(header, field::FLAGS)? {
        flags if flags & flag::ZSTD != 0 => Compression::Zstd,
        flags if flags & flag::LZ4 != 0 => Compression::Lz4 { size },
        _ => Compression::None,
    };
    let stored = match compression {
        Compression::None => padded,
        _ => padded.get(..size32_at(header, field::COMPRESSED_SIZE)?)?,
    };
    let payload = Payload { stored: stored.into(), compression, member: None };
    if u16_at(header, field::KIND)? == GROUP {
        read_group(header, &payload, entries)?;
    } else {
        entries.push(Entry::new(header, payload)?);
    }
    Some(header.len() + padded.len())
}

fn read_group<'a>(
    header: &'a [u8],
    payload: &Payload<'a>,
    entries: &mut Vec<Entry<'a>>,
) -> Option<()> {
    let table = header.get(size32_at(header, field::GROUP_TABLE)?..)?;
    let mut members = table.get(8..)?;
    let kind_and_version = members.get(..4)?;
    for _ in 0..u32_at(table, 0)? {
        // Members' headers do not give their own lengths, but all begin alike.
        while !members.starts_with(kind_and_version) {
            members = members.get(8..)?;
        }
        let start = size32_at(members, field::HEADER_SIZE)?;
        let member = Some(start..start.checked_add(size64_at(members, field::PADDED_SIZE)?)?);
        entries.push(Entry::new(members, Payload { member, ..payload.clone() })?);
        members = members.get(MIN_ENTRY_HEADER_SIZE..)?;
    }
    Some(())
}

/// The newest entry that is not above `capability`, or else the oldest. Newer PTX usually compiles
/// all the same, and some libraries carry nothing else.
pub(super) fn best<'e, 'a>(
    entries: &'e [Entry<'a>],
    kind: EntryKind,
    capability: u32,
) -> Option<&'e Entry<'a>> {
    entries
        .iter()
        .filter(|entry| entry.kind == kind)
        .min_by_key(|entry| (entry.reach, entry.sm > capability, entry.sm.abs_diff(capability)))
}

/// What a fatbin without PTX holds instead.
pub(super) fn describe(entries: &[Entry]) -> String {
    let cubins = entries.iter().filter(|entry| entry.kind == EntryKind::Cubin);
    let targets: Vec<_> = cubins.map(|entry| format!("sm_{}", entry.sm)).collect();
    match (targets.is_empty(), entries.is_empty()) {
        (false, _) => format!("only NVIDIA machine code, for {}", targets.join(", ")),
        (true, false) => "only NVIDIA's link-time IR".to_owned(),
        (true, true) => "it is empty".to_owned(),
    }
}
