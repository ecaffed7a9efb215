//! NVIDIA's ELF files. We read their names, sizes and debug text, never their machine code.

use goblin::elf::header::header64::SIZEOF_EHDR;
use goblin::elf::section_header::SHT_NOBITS;
use goblin::elf::{Elf, SectionHeader};

use super::{MAX_IMAGE_SIZE, too_large};
use crate::bytes::range;
use crate::{Error, ErrorKind, Result};

const EM_CUDA: u16 = 190;
/// Marks a kernel in a symbol's `st_other`.
const STO_CUDA_ENTRY: u8 = 0x10;

fn damaged(error: goblin::error::Error) -> Error {
    Error::damaged(format_args!("cubin: {error}"))
}

/// The size of a cubin, where `prefix` gives its first so many bytes.
pub(super) fn size<'a>(prefix: impl Fn(usize) -> &'a [u8]) -> Result<usize> {
    let within_limit = |end: u64| match usize::try_from(end) {
        Ok(end) if end <= MAX_IMAGE_SIZE => Ok(end.max(SIZEOF_EHDR)),
        _ => Err(too_large("cubin", MAX_IMAGE_SIZE)),
    };
    let header = Elf::parse_header(prefix(SIZEOF_EHDR)).map_err(damaged)?;
    let table_end =
        |at: u64, count: u16, size: u16| at.saturating_add(u64::from(count) * u64::from(size));
    let tables_end = table_end(header.e_shoff, header.e_shnum, header.e_shentsize).max(table_end(
        header.e_phoff,
        header.e_phnum,
        header.e_phentsize,
    ));
    let context = goblin::container::Ctx::new(
        header.container().map_err(damaged)?,
        header.endianness().map_err(damaged)?,
    );
    let tables = prefix(within_limit(tables_end)?);
    let sections =
        SectionHeader::parse(tables, header.e_shoff as usize, header.e_shnum.into(), context);
    // NVIDIA's own section types, for shared and local memory, also have sizes but no bytes.
    let stored =
        sections.map_err(damaged)?.into_iter().filter(|section| section.sh_type < SHT_NOBITS);
    let ends = stored.map(|section| section.sh_offset.saturating_add(section.sh_size));
    within_limit(ends.fold(tables_end, u64::max))
}

fn parse(cubin: &[u8]) -> Result<Elf<'_>> {
    let elf = Elf::parse(cubin).map_err(damaged)?;
    if elf.header.e_machine != EM_CUDA {
        let message = "the image is an ELF file, but not one with CUDA code";
        return Err(Error::new(ErrorKind::InvalidImage, message));
    }
    Ok(elf)
}

/// The PTX that `-lineinfo` and `-G` leave in a cubin: one text for each module that it was linked from.
pub(super) fn debug_ptx(cubin: &[u8]) -> Result<Vec<Vec<u8>>> {
    let elf = parse(cubin)?;
    let holds_ptx = |section: &&SectionHeader| {
        let name = elf.shdr_strtab.get_at(section.sh_name);
        name.is_some_and(|name| name.starts_with(".nv_debug_ptx_txt"))
    };
    let (mut texts, mut room) = (Vec::new(), cubin.len());
    for section in elf.section_headers.iter().filter(holds_ptx) {
        let lines = range(cubin, section.sh_offset as usize, section.sh_size as usize)
            .ok_or_else(|| Error::damaged("the cubin is cut short"))?;
        room =
            room.checked_sub(lines.len()).ok_or_else(|| Error::damaged("its sections overlap"))?;
        texts.extend(modules_in(lines));
    }
    Ok(texts)
}

/// Each line ends in a NUL. A module that was linked in twice stands twice in one section.
fn modules_in(lines: &[u8]) -> Vec<Vec<u8>> {
    let later = memchr::memmem::find_iter(lines, b".version ")
        .filter(|&at| at == 0 || lines[at - 1] == 0)
        .skip(1);
    let bounds: Vec<_> = [0].into_iter().chain(later).chain([lines.len()]).collect();
    let text =
        |lines: &[u8]| lines.iter().map(|&byte| if byte == 0 { b'\n' } else { byte }).collect();
    bounds.windows(2).map(|pair| text(&lines[pair[0]..pair[1]])).collect()
}

pub(super) fn kernels(cubin: &[u8]) -> Result<Vec<String>> {
    let elf = parse(cubin)?;
    let kernels = elf
        .syms
        .iter()
        .filter(|symbol| symbol.is_function() && symbol.st_other & STO_CUDA_ENTRY != 0);
    let names: Vec<_> = kernels.filter_map(|symbol| elf.strtab.get_at(symbol.st_name)).collect();
    if names.iter().map(|name| name.len()).sum::<usize>() > cubin.len() {
        return Err(Error::damaged("its kernels' names overlap"));
    }
    Ok(names.into_iter().map(str::to_owned).collect())
}

/// The bytes of a kernel's machine code, if the cubin has it.
pub(super) fn code_size(cubin: &[u8], kernel: &str) -> Result<Option<u64>> {
    let elf = parse(cubin)?;
    let is_its_code = |section: &&SectionHeader| {
        elf.shdr_strtab.get_at(section.sh_name).and_then(|it| it.strip_prefix(".text."))
            == Some(kernel)
    };
    Ok(elf.section_headers.iter().find(is_its_code).map(|section| section.sh_size))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_section_can_hold_several_modules() {
        let texts = super::modules_in(b"\0.version 8.8\0a // .version 1\0\0.version 8.0\0b\0");
        assert_eq!(texts, [&b"\n.version 8.8\na // .version 1\n\n"[..], b".version 8.0\nb\n"]);
    }
}
