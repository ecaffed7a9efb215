//! Lets libraries built against a newer glibc load with the host's.
//!
//! Only the dynamic-linking tables change. An import of a version that the host lacks becomes an
//! unversioned one, and `__isoc23_strtol` and its kin become the functions they were made from,
//! which differ only in not reading a `0b` prefix.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::host;
use crate::process::Run;

const SHT_DYNSYM: u32 = 11;
const SHT_GNU_VERNEED: u32 = 0x6fff_fffe;
const SHT_GNU_VERSYM: u32 = 0x6fff_ffff;
const SYMBOL_SIZE: usize = 24;
const UNVERSIONED: u16 = 1;
const VER_FLG_WEAK: u16 = 2;
const C23_PREFIX: &str = "__isoc23_";

/// Rewrites every ELF file under `root` for the host's glibc.
pub fn adapt_to_host(root: &Path) -> Result<()> {
    let glibc_minor = host_glibc_minor()?;
    host::walk(root, &mut |path, kind| {
        let mut magic = [0; 4];
        if kind.is_file()
            && std::io::Read::read_exact(&mut fs::File::open(path)?, &mut magic).is_ok()
            && magic == *b"\x7fELF"
        {
            let mut file = fs::read(path)?;
            let changed = lower_requirement(&mut file, glibc_minor);
            if changed.with_context(|| format!("cannot adapt {}", path.display()))? {
                fs::write(path, file)?;
            }
        }
        Ok(())
    })
}

fn host_glibc_minor() -> Result<u32> {
    let version = Command::new("getconf").arg("GNU_LIBC_VERSION").read()?;
    let minor = version.trim().split('.').nth(1).and_then(|minor| minor.parse().ok());
    minor.with_context(|| format!("cannot read glibc's version from {version:?}"))
}

/// Rewrites a 64-bit little-endian ELF file for glibc 2.`host_minor`. Returns whether it changed.
fn lower_requirement(file: &mut [u8], host_minor: u32) -> Result<bool> {
    if !file.starts_with(b"\x7fELF\x02\x01") {
        return Ok(false);
    }
    Elf(file).lower(host_minor).context("the ELF file is damaged")
}

struct Elf<'a>(&'a mut [u8]);

struct Section {
    kind: u32,
    offset: usize,
    size: usize,
    link: usize,
    info: usize,
}

impl Elf<'_> {
    fn lower(&mut self, host_minor: u32) -> Option<bool> {
        let sections = self.sections()?;
        let find = |kind| sections.iter().find(|section| section.kind == kind);
        let (Some(needs), Some(versions), Some(symbols)) =
            (find(SHT_GNU_VERNEED), find(SHT_GNU_VERSYM), find(SHT_DYNSYM))
        else {
            return Some(false);
        };
        let strings = sections.get(needs.link)?.offset;

        let mut dropped = Vec::new();
        let mut library = needs.offset;
        for _ in 0..needs.info {
            let (mut too_new, mut known) = (Vec::new(), None);
            let mut entry = library + self.number::<4>(library + 8)?;
            for _ in 0..self.number::<2>(library + 2)? {
                let name = self.string(strings + self.number::<4>(entry + 8)?)?;
                if minor_version(name).is_some_and(|minor| minor > host_minor) {
                    too_new.push(entry);
                } else {
                    known = Some(entry);
                }
                entry += self.number::<4>(entry + 12)?;
            }
            for entry in too_new {
                dropped.push(self.number::<2>(entry + 6)?);
                match known {
                    // The entry must stay in its chain, so it repeats a sibling's hash and name.
                    Some(sibling) => {
                        self.0.copy_within(sibling..sibling + 4, entry);
                        self.0.copy_within(sibling + 8..sibling + 12, entry + 8);
                    }
                    None => self.write(entry + 4, &VER_FLG_WEAK.to_le_bytes())?,
                }
            }
            library += self.number::<4>(library + 12)?;
        }

        for index in 0..symbols.size / SYMBOL_SIZE {
            let version = versions.offset + 2 * index;
            if dropped.contains(&self.number::<2>(version)?) {
                self.write(version, &UNVERSIONED.to_le_bytes())?;
                let symbol = symbols.offset + SYMBOL_SIZE * index;
                let name = self.number::<4>(symbol)?;
                if self.string(strings + name)?.starts_with(C23_PREFIX) {
                    self.write(
                        symbol,
                        &u32::try_from(name + C23_PREFIX.len()).ok()?.to_le_bytes(),
                    )?;
                }
            }
        }
        Some(!dropped.is_empty())
    }

    fn sections(&self) -> Option<Vec<Section>> {
        let (table, entry_size) = (self.number::<8>(0x28)?, self.number::<2>(0x3a)?);
        let section = |index| {
            let header = table + index * entry_size;
            Some(Section {
                kind: self.number::<4>(header + 4)?.try_into().ok()?,
                offset: self.number::<8>(header + 24)?,
                size: self.number::<8>(header + 32)?,
                link: self.number::<4>(header + 40)?,
                info: self.number::<4>(header + 44)?,
            })
        };
        (0..self.number::<2>(0x3c)?).map(section).collect()
    }

    fn number<const BYTES: usize>(&self, offset: usize) -> Option<usize> {
        let bytes = self.0.get(offset..)?.first_chunk::<BYTES>()?;
        Some(bytes.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    fn string(&self, offset: usize) -> Option<&str> {
        std::ffi::CStr::from_bytes_until_nul(self.0.get(offset..)?).ok()?.to_str().ok()
    }

    fn write(&mut self, offset: usize, bytes: &[u8]) -> Option<()> {
        self.0.get_mut(offset..offset + bytes.len())?.copy_from_slice(bytes);
        Some(())
    }
}

/// 38 for `GLIBC_2.38`.
fn minor_version(name: &str) -> Option<u32> {
    name.strip_prefix("GLIBC_2.")?.split('.').next()?.parse().ok()
}
