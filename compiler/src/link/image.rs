//! Lays out and writes a shared ELF file with one read-only and one executable segment.
//!
//! AMD's loader finds kernels through `.symtab` and the section headers, and its other tools
//! through `.dynsym`, so the file has both.

use std::ops::{Index, IndexMut};

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::dynamic::{DT_HASH, DT_NULL, DT_STRSZ, DT_STRTAB, DT_SYMENT, DT_SYMTAB};
use goblin::elf::header::ET_DYN;
use goblin::elf::program_header::{PF_R, PF_X, PT_DYNAMIC, PT_LOAD, PT_NOTE};
use goblin::elf::section_header::*;
use goblin::elf::sym::{STB_GLOBAL, STV_PROTECTED};
use goblin::elf::{Header, ProgramHeader, Sym};
use goblin::elf64::dynamic::SIZEOF_DYN;
use goblin::elf64::header::SIZEOF_EHDR;
use goblin::elf64::program_header::SIZEOF_PHDR;
use goblin::elf64::section_header::SIZEOF_SHDR;
use goblin::elf64::sym::SIZEOF_SYM;
use scroll::Pwrite;
use scroll::ctx::TryIntoCtx;

const PAGE: u64 = 0x1000;
const SEGMENTS: usize = 4;
const DYNAMIC_ENTRIES: usize = 6;

/// The sections, numbered as in the file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Notes = 1,
    DynamicSymbols,
    Hash,
    DynamicNames,
    Dynamic,
    Constants,
    Code,
    Symbols,
    Names,
    SectionNames,
}

const PARTS: [(Part, &str, u32); 10] = [
    (Part::Notes, ".note", SHT_NOTE),
    (Part::DynamicSymbols, ".dynsym", SHT_DYNSYM),
    (Part::Hash, ".hash", SHT_HASH),
    (Part::DynamicNames, ".dynstr", SHT_STRTAB),
    (Part::Dynamic, ".dynamic", SHT_DYNAMIC),
    (Part::Constants, ".rodata", SHT_PROGBITS),
    (Part::Code, ".text", SHT_PROGBITS),
    (Part::Symbols, ".symtab", SHT_SYMTAB),
    (Part::Names, ".strtab", SHT_STRTAB),
    (Part::SectionNames, ".shstrtab", SHT_STRTAB),
];

#[derive(Default)]
pub struct Section {
    pub bytes: Vec<u8>,
    align: u64,
}

impl Section {
    /// Gives the offset at which the bytes went.
    pub fn append(&mut self, bytes: &[u8], align: u64) -> u64 {
        self.align = self.align.max(align);
        let offset = (self.bytes.len() as u64).next_multiple_of(align.max(1));
        self.bytes.resize(offset as usize, 0);
        self.bytes.extend(bytes);
        offset
    }

    /// Adds to a string table, which starts with the empty string.
    fn append_name(&mut self, name: &str) -> usize {
        self.bytes.resize(self.bytes.len().max(1), 0);
        self.append(&[name.as_bytes(), &[0]].concat(), 1) as usize
    }
}

#[derive(Default)]
pub struct Contents([Section; PARTS.len()]);

impl Index<Part> for Contents {
    type Output = Section;

    fn index(&self, part: Part) -> &Section {
        &self.0[part as usize - 1]
    }
}

impl IndexMut<Part> for Contents {
    fn index_mut(&mut self, part: Part) -> &mut Section {
        &mut self.0[part as usize - 1]
    }
}

pub struct Symbol<'a> {
    pub name: &'a str,
    pub kind: u8,
    pub is_exported: bool,
    pub part: Part,
    pub offset: u64,
    pub size: u64,
}

pub struct Layout {
    /// Each table's symbols, with the offsets of their names.
    symbols: [(Part, Vec<(Sym, Part)>); 2],
    /// Indexed by section number, so the first is the null section.
    headers: Vec<SectionHeader>,
}

impl Layout {
    /// Adds the tables to `contents`, and gives every section its place.
    pub fn new(contents: &mut Contents, mut symbols: Vec<Symbol>) -> Self {
        symbols.sort_by_key(|symbol| symbol.is_exported);
        let locals = symbols.iter().filter(|symbol| !symbol.is_exported).count();
        let exported = &symbols[locals..];
        let tables = [
            reserve_symbols(contents, Part::DynamicSymbols, Part::DynamicNames, exported),
            reserve_symbols(contents, Part::Symbols, Part::Names, &symbols),
        ];
        contents[Part::Hash].append(&one_bucket_hash(exported.len() as u32), 4);
        contents[Part::Dynamic].append(&[0; DYNAMIC_ENTRIES * SIZEOF_DYN], 8);
        let names = PARTS.map(|(_, name, _)| contents[Part::SectionNames].append_name(name));

        let mut headers = vec![SectionHeader::default()];
        let mut end = (SIZEOF_EHDR + SEGMENTS * SIZEOF_PHDR) as u64;
        for ((part, _, sh_type), sh_name) in PARTS.into_iter().zip(names) {
            let sh_addralign = contents[part].align.max(1);
            let sh_offset = end.next_multiple_of(sh_addralign);
            let sh_size = contents[part].bytes.len() as u64;
            end = sh_offset + sh_size;
            // Code goes a page further on in memory, so that it shares no page with data.
            let (flags, sh_addr) = match part {
                Part::Code => (SHF_ALLOC | SHF_EXECINSTR, sh_offset + PAGE),
                _ if part < Part::Code => (SHF_ALLOC, sh_offset),
                _ => (0, 0),
            };
            let (link, info, entry_size) = match part {
                Part::DynamicSymbols => (Part::DynamicNames as u32, 1, SIZEOF_SYM),
                Part::Symbols => (Part::Names as u32, locals as u32 + 1, SIZEOF_SYM),
                Part::Hash => (Part::DynamicSymbols as u32, 0, 4),
                Part::Dynamic => (Part::DynamicNames as u32, 0, SIZEOF_DYN),
                _ => (0, 0, 0),
            };
            headers.push(SectionHeader {
                sh_name,
                sh_type,
                sh_flags: flags.into(),
                sh_addr,
                sh_offset,
                sh_size,
                sh_link: link,
                sh_info: info,
                sh_addralign,
                sh_entsize: entry_size as u64,
            });
        }
        Self { symbols: tables, headers }
    }

    fn header(&self, part: Part) -> &SectionHeader {
        &self.headers[part as usize]
    }

    pub fn address(&self, part: Part, offset: u64) -> u64 {
        self.header(part).sh_addr + offset
    }

    pub fn file_offset(&self, part: Part, offset: u64) -> u64 {
        self.header(part).sh_offset + offset
    }

    fn end_of(&self, part: Part) -> u64 {
        self.file_offset(part, self.header(part).sh_size)
    }

    /// `object` supplies the machine, the ABI version and the processor flags.
    pub fn write(&self, object: &Header, contents: &Contents) -> Vec<u8> {
        let section_headers = self.end_of(Part::SectionNames).next_multiple_of(8);
        let mut file = vec![0; section_headers as usize + self.headers.len() * SIZEOF_SHDR];
        for (part, ..) in PARTS {
            let bytes = &contents[part].bytes;
            file[self.file_offset(part, 0) as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        let header = Header {
            e_type: ET_DYN,
            e_phoff: SIZEOF_EHDR as u64,
            e_phentsize: SIZEOF_PHDR as u16,
            e_phnum: SEGMENTS as u16,
            e_shoff: section_headers,
            e_shnum: self.headers.len() as u16,
            e_shstrndx: Part::SectionNames as u16,
            ..*object
        };
        file.pwrite_with(header, 0, Endian::Little).expect("the file has room for its header");
        write_all(&mut file, header.e_phoff, self.segments());
        write_all(&mut file, section_headers, self.headers.iter().cloned());
        write_all(&mut file, self.file_offset(Part::Dynamic, 0), self.dynamic_entries());
        for (table, symbols) in &self.symbols {
            let placed = symbols.iter().map(|&(symbol, part)| Sym {
                st_value: self.address(part, symbol.st_value),
                ..symbol
            });
            write_all(&mut file, self.file_offset(*table, SIZEOF_SYM as u64), placed);
        }
        file
    }

    fn segments(&self) -> [ProgramHeader; SEGMENTS] {
        let segment = |p_type, p_flags, p_offset, p_vaddr, size, p_align| ProgramHeader {
            p_type,
            p_flags,
            p_offset,
            p_vaddr,
            p_paddr: p_vaddr,
            p_filesz: size,
            p_memsz: size,
            p_align,
        };
        let over = |kind, flags, part, align| {
            let section = self.header(part);
            segment(kind, flags, section.sh_offset, section.sh_addr, section.sh_size, align)
        };
        [
            segment(PT_LOAD, PF_R, 0, 0, self.end_of(Part::Constants), PAGE),
            over(PT_LOAD, PF_R | PF_X, Part::Code, PAGE),
            over(PT_DYNAMIC, PF_R, Part::Dynamic, 8),
            over(PT_NOTE, PF_R, Part::Notes, 4),
        ]
    }

    fn dynamic_entries(&self) -> [goblin::elf::Dyn; DYNAMIC_ENTRIES] {
        [
            (DT_SYMTAB, self.address(Part::DynamicSymbols, 0)),
            (DT_SYMENT, SIZEOF_SYM as u64),
            (DT_STRTAB, self.address(Part::DynamicNames, 0)),
            (DT_STRSZ, self.header(Part::DynamicNames).sh_size),
            (DT_HASH, self.address(Part::Hash, 0)),
            (DT_NULL, 0),
        ]
        .map(|(d_tag, d_val)| goblin::elf::Dyn { d_tag, d_val })
    }
}

/// Makes room for a symbol table and adds its names. Each value is still an offset within a part.
fn reserve_symbols(
    contents: &mut Contents,
    table: Part,
    names: Part,
    symbols: &[Symbol],
) -> (Part, Vec<(Sym, Part)>) {
    contents[table].append(&vec![0; (symbols.len() + 1) * SIZEOF_SYM], 8);
    contents[names].append(&[0], 1);
    let entry = |symbol: &Symbol| {
        let (bind, st_other) =
            if symbol.is_exported { (STB_GLOBAL, STV_PROTECTED) } else { (0, 0) };
        let entry = Sym {
            st_name: contents[names].append_name(symbol.name),
            st_info: bind << 4 | symbol.kind,
            st_other,
            st_shndx: symbol.part as usize,
            st_value: symbol.offset,
            st_size: symbol.size,
        };
        (entry, symbol.part)
    };
    (table, symbols.iter().map(entry).collect())
}

/// A System V hash table whose only chain runs from the last symbol to the first.
fn one_bucket_hash(symbols: u32) -> Vec<u8> {
    let (header, bucket) = ([1, symbols + 1], [symbols]);
    let chain = (0..=symbols).map(|index| index.saturating_sub(1));
    header.into_iter().chain(bucket).chain(chain).flat_map(u32::to_le_bytes).collect()
}

fn write_all<T>(file: &mut [u8], offset: u64, records: impl IntoIterator<Item = T>)
where
    T: TryIntoCtx<Ctx, Error = goblin::error::Error>,
{
    let (mut offset, format) = (offset as usize, Ctx::new(Container::Big, Endian::Little));
    for record in records {
        file.gwrite_with(record, &mut offset, format).expect("the layout left room");
    }
}
