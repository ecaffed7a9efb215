//! Turns LLVM's object file into a loadable code object.
//!
//! There is only ever one object, with no undefined symbols and only relative relocations. Doing
//! that here saves starting `ld.lld`, which takes as long as compiling a small kernel.

mod image;

use goblin::elf::section_header::{SHF_ALLOC, SHF_EXECINSTR, SHF_WRITE, SHN_ABS, SHT_NOTE};
use goblin::elf::sym::{STB_GLOBAL, STT_FUNC, STT_OBJECT, STV_HIDDEN};
use goblin::elf::{Elf, Reloc, SectionHeader};

use self::image::{Contents, Layout, Part, Symbol};

const R_AMDGPU_REL32: u32 = 4;
const R_AMDGPU_REL64: u32 = 5;
const R_AMDGPU_REL32_LO: u32 = 10;
const R_AMDGPU_REL32_HI: u32 = 11;

pub struct Linked {
    pub image: Vec<u8>,
    /// The name and file offset of each variable with hidden visibility.
    pub hidden_variables: Vec<(String, usize)>,
    /// The symbols that stand for a number, and not for a place.
    pub numbers: Vec<(String, u64)>,
}

/// Where one of the object's sections went.
#[derive(Clone, Copy)]
struct Placement {
    part: Part,
    offset: u64,
}

pub fn link(object: &[u8]) -> Result<Linked, String> {
    let elf = Elf::parse(object).map_err(|error| error.to_string())?;
    let mut contents = Contents::default();
    let place = |section: &SectionHeader| {
        place(section, elf.shdr_strtab.get_at(section.sh_name), object, &mut contents)
    };
    let placements = elf.section_headers.iter().map(place).collect::<Result<Vec<_>, _>>()?;
    let locate = |symbol: &goblin::elf::Sym| {
        let Placement { part, offset } = (*placements.get(symbol.st_shndx)?)?;
        Some(Placement { part, offset: offset + symbol.st_value })
    };

    let mut symbols = Vec::new();
    let mut hidden = Vec::new();
    for symbol in elf.syms.iter().filter(|s| matches!(s.st_type(), STT_FUNC | STT_OBJECT)) {
        let Some(Placement { part, offset }) = locate(&symbol) else { continue };
        let name = elf.strtab.get_at(symbol.st_name).ok_or("a symbol has no name")?;
        let is_hidden = symbol.st_visibility() == STV_HIDDEN;
        let is_exported = symbol.st_bind() == STB_GLOBAL && !is_hidden;
        if is_hidden && symbol.st_type() == STT_OBJECT {
            hidden.push((name, part, offset));
        }
        // The loader would list any other variable as one of the module's own.
        if is_exported || symbol.st_type() == STT_FUNC {
            let (kind, size) = (symbol.st_type(), symbol.st_size);
            symbols.push(Symbol { name, kind, is_exported, part, offset, size });
        }
    }

    let layout = Layout::new(&mut contents, symbols);
    for (index, relocations) in &elf.shdr_relocs {
        let target = elf.section_headers[*index].sh_info as usize;
        let Some(Placement { part, offset }) = placements[target] else { continue };
        for relocation in relocations {
            let symbol = elf.syms.get(relocation.r_sym).ok_or("a relocation has no symbol")?;
            let name = elf.strtab.get_at(symbol.st_name).unwrap_or_default();
            let to = locate(&symbol).ok_or_else(|| format!("\"{name}\" is undefined"))?;
            let at = offset + relocation.r_offset;
            let distance =
                layout.address(to.part, to.offset).wrapping_sub(layout.address(part, at));
            relocate(&relocation, distance, &mut contents[part].bytes[at as usize..])?;
        }
    }

    let in_file = |(name, part, offset): (&str, _, _)| {
        (name.to_owned(), layout.file_offset(part, offset) as usize)
    };
    let number = |symbol: goblin::elf::Sym| {
        let name = elf.strtab.get_at(symbol.st_name)?;
        (symbol.st_shndx == SHN_ABS as usize).then(|| (name.to_owned(), symbol.st_value))
    };
    Ok(Linked {
        numbers: elf.syms.iter().filter_map(number).collect(),
        hidden_variables: hidden.into_iter().map(in_file).collect(),
        image: layout.write(&elf.header, &contents),
    })
}

/// Appends a section to the part that it belongs in, if it is loaded at all.
fn place(
    section: &SectionHeader,
    name: Option<&str>,
    object: &[u8],
    contents: &mut Contents,
) -> Result<Option<Placement>, String> {
    let has = |flag| section.sh_flags & u64::from(flag) != 0;
    let part = match section.sh_type {
        _ if !has(SHF_ALLOC) => return Ok(None),
        // Where functions look up the start of dynamic shared memory. Only a loader would write there.
        _ if name == Some(".data.rel.ro") => Part::Constants,
        _ if has(SHF_WRITE) => return Err("the object has a writable section".to_owned()),
        _ if has(SHF_EXECINSTR) => Part::Code,
        SHT_NOTE => Part::Notes,
        _ => Part::Constants,
    };
    let bytes = object.get(section.file_range().unwrap_or(0..0)).ok_or("a section is cut short")?;
    Ok(Some(Placement { part, offset: contents[part].append(bytes, section.sh_addralign) }))
}

/// Patches the start of `bytes`, which is `distance` short of the relocation's symbol.
fn relocate(relocation: &Reloc, distance: u64, bytes: &mut [u8]) -> Result<(), String> {
    let value = distance.wrapping_add_signed(relocation.r_addend.unwrap_or(0)).to_le_bytes();
    let field = match relocation.r_type {
        R_AMDGPU_REL32 | R_AMDGPU_REL32_LO => &value[..4],
        R_AMDGPU_REL32_HI => &value[4..],
        R_AMDGPU_REL64 => &value[..],
        other => return Err(format!("the object has a relocation of type {other}")),
    };
    bytes[..field.len()].copy_from_slice(field);
    Ok(())
}
