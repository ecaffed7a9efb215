//! Identifies a build of the compiler without running it, in a way that survives copying.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use goblin::elf::note::NT_GNU_BUILD_ID;
use goblin::elf::{Elf, ProgramHeader};

/// Linkers put notes straight after the program headers.
const HEAD_SIZE: u64 = 16 << 10;

/// The file's ELF build id in hexadecimal, or a hash of the whole file if it has none.
pub(super) fn read(program: &Path) -> io::Result<String> {
    let mut head = Vec::new();
    File::open(program)?.take(HEAD_SIZE).read_to_end(&mut head)?;
    match note(&head) {
        Some(id) => Ok(id),
        None => Ok(blake3::hash(&fs::read(program)?).to_string()),
    }
}

fn note(head: &[u8]) -> Option<String> {
    let header = Elf::parse_header(head).ok()?;
    let context = goblin::container::Ctx::new(header.container().ok()?, header.endianness().ok()?);
    let mut elf = Elf::lazy_parse(header).ok()?;
    elf.program_headers =
        ProgramHeader::parse(head, header.e_phoff as usize, header.e_phnum.into(), context).ok()?;
    let mut notes = elf.iter_note_headers(head)?.map_while(Result::ok);
    let id = notes.find(|note| note.n_type == NT_GNU_BUILD_ID && note.name == "GNU")?.desc;
    Some(id.iter().map(|byte| format!("{byte:02x}")).collect())
}
