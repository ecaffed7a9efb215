//! Checks that every instruction in the given files and folders is simulated, and is decoded as
//! LLVM's disassembler decodes it. Finds code objects inside libraries, programs and bundles.
//!
//! Only distinct encodings go to LLVM. If the two agree on the size of each, they also agree on
//! where each instruction starts.

#[path = "../tests/decoder/agreement.rs"]
mod agreement;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/llvm/mod.rs"]
mod llvm;

use goblin::elf::Elf;
use std::collections::{BTreeMap, HashSet};
use std::error::Error;
use std::io::Read;
use std::path::Path;
use std::process::ExitCode;
use zluda_sim_isa::{Processor, describe, instruction_size};

const CODE_OBJECT: &[u8] = b"\x7fELF\x02\x01\x01\x40";
const COMPRESSED_BUNDLE: &[u8] = b"CCOB";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";
/// The machine numbers in `e_flags`, in the order of `llvm::PROCESSORS`.
const MACHINES: [u32; 4] = [0x36, 0x41, 0x43, 0x4e];
/// Fills the space between kernels.
const PADDING: &str = "s_code_end";

#[derive(Default)]
struct Found {
    instructions: u64,
    /// A size, and bytes padded with zeros.
    distinct: HashSet<(u8, [u8; 12])>,
}

fn scan_path(path: &Path, found: &mut [Found; 4]) -> Result<(), Box<dyn Error>> {
    if path.is_dir() {
        for entry in path.read_dir()? {
            let path = entry?.path();
            if !path.is_symlink() {
                scan_path(&path, found)?;
            }
        }
        return Ok(());
    }
    scan(&std::fs::read(path)?, found)
        .map_err(|error| format!("{}: {error}", path.display()).into())
}

fn scan(bytes: &[u8], found: &mut [Found; 4]) -> Result<(), Box<dyn Error>> {
    for start in memchr::memmem::find_iter(bytes, COMPRESSED_BUNDLE) {
        // The header's size depends on its version.
        let header = &bytes[start..bytes.len().min(start + 36)];
        if let Some(offset) = memchr::memmem::find(header, ZSTD) {
            let mut bundle = Vec::new();
            ruzstd::decoding::StreamingDecoder::new(&bytes[start + offset..])?
                .read_to_end(&mut bundle)?;
            scan(&bundle, found)?;
        }
    }
    for start in memchr::memmem::find_iter(bytes, CODE_OBJECT) {
        let object = &bytes[start..];
        let Ok(header) = Elf::parse_header(object) else { continue };
        let Some(index) = MACHINES.iter().position(|&machine| machine == header.e_flags & 0xff)
        else {
            continue;
        };
        // A compressed bundle may hold a header as it is, with nothing sensible after it.
        let Ok(elf) = Elf::parse(object) else { continue };
        for section in elf.section_headers.iter().filter(|section| section.is_executable()) {
            let code = section
                .file_range()
                .and_then(|range| object.get(range))
                .ok_or("code is cut short")?;
            split(processor(index), code, &mut found[index]);
        }
    }
    Ok(())
}

fn processor(index: usize) -> Processor {
    Processor::from_name(llvm::PROCESSORS[index]).expect("it is simulated")
}

fn split(processor: Processor, mut code: &[u8], found: &mut Found) {
    while code.len() >= 4 {
        // The linker fills gaps with zeros, which are no instruction.
        if code[..4] == [0; 4] {
            code = &code[4..];
            continue;
        }
        let size = instruction_size(processor, code).unwrap_or(code.len().min(8));
        let mut bytes = [0; 12];
        bytes[..size].copy_from_slice(&code[..size]);
        found.distinct.insert((size as u8, bytes));
        found.instructions += 1;
        code = &code[size..];
    }
}

/// For each mnemonic that has a problem, how many encodings have one, and an example.
fn problems(processor: Processor, found: &Found) -> BTreeMap<String, (u64, String)> {
    let encodings: Vec<_> =
        found.distinct.iter().map(|(size, bytes)| &bytes[..usize::from(*size)]).collect();
    let mut problems = BTreeMap::<_, (u64, String)>::new();
    for batch in encodings.chunks(100_000) {
        for (bytes, theirs) in batch.iter().zip(agreement::disassemble(processor, batch)) {
            let (text, size) = theirs.unwrap_or(("(unknown to LLVM)".into(), 0));
            let verdict = match describe(processor, bytes) {
                None => Err("not decoded".into()),
                Some(ours) if ours.registers.is_none() && text != PADDING => {
                    Err("not simulated".into())
                }
                Some(ours) => agreement::compare(&ours, &text, size),
            };
            if let Err(problem) = verdict {
                let entry = problems.entry(agreement::mnemonic(&text)).or_default();
                *entry = (entry.0 + 1, format!("{text} {bytes:02x?}: {problem}"));
            }
        }
    }
    problems
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut found = <[Found; 4]>::default();
    for path in std::env::args_os().skip(1) {
        scan_path(path.as_ref(), &mut found)?;
    }
    if found.iter().all(|found| found.instructions == 0) {
        return Err("no RDNA code was found: give files or folders that hold some".into());
    }
    let mut agreed = true;
    for (index, found) in found.iter().enumerate().filter(|(_, found)| found.instructions > 0) {
        let problems = problems(processor(index), found);
        let wrong: u64 = problems.values().map(|(count, _)| count).sum();
        let (name, all, distinct) =
            (processor(index).name(), found.instructions, found.distinct.len());
        println!("{name}: {all} instructions, {distinct} distinct, {wrong} with problems");
        problems.values().for_each(|(count, example)| println!("  {count} like {example}"));
        agreed &= wrong == 0;
    }
    Ok(if agreed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
