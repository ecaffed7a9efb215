//! Our linker against `ld.lld`.

use std::fs;
use std::path::Path;

use goblin::elf::{Elf, SectionHeader};
use zluda_compiler::Program;
use zluda_devkit::host::llvm_command;
use zluda_protocol::{Emit, Options, Source, Target};

fn section<'a>(elf: &'a Elf, name: &str) -> &'a SectionHeader {
    let is_named = |section: &&SectionHeader| elf.shdr_strtab.get_at(section.sh_name) == Some(name);
    elf.section_headers.iter().find(is_named).unwrap()
}

fn exports<'a>(elf: &Elf<'a>) -> Vec<(&'a str, u64, u64, u8, u8)> {
    let describe = |s: goblin::elf::Sym| {
        (elf.dynstrtab.get_at(s.st_name).unwrap(), s.st_value, s.st_size, s.st_info, s.st_other)
    };
    let mut exports: Vec<_> = elf.dynsyms.iter().map(describe).collect();
    exports.sort_unstable();
    exports
}

fn run(folder: &Path, program: &str, arguments: &str) {
    let mut command = llvm_command(program).unwrap();
    let output = command.current_dir(folder).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{program}: {output:?}");
}

#[test]
fn lld_gives_the_same_bytes_at_the_same_addresses() {
    let source =
        Source { name: "features.ptx".into(), text: include_bytes!("features.ptx").into() };
    let program = Program::open(source).unwrap();
    for target in ["gfx1030", "gfx1100", "gfx1201"] {
        let options = Options::from(target.parse::<Target>().unwrap());
        let our_file = program.translate(options, Emit::CodeObject).unwrap();
        let ours = Elf::parse(&our_file).unwrap();
        let start = |name| format!("{name} {:#x} : {{ *({name}) }}", section(&ours, name).sh_addr);

        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        let script = format!("SECTIONS {{ {} {} .note : {{}} }}", start(".rodata"), start(".text"));
        fs::write(folder.join("layout.ld"), script).unwrap();
        fs::write(folder.join("k.s"), program.translate(options, Emit::Assembly).unwrap()).unwrap();
        fs::write(folder.join("ours.so"), &our_file).unwrap();
        let assemble = format!("-triple=amdgcn-amd-amdhsa -mcpu={target} -filetype=obj k.s -o k.o");
        run(folder, "llvm-mc", &assemble);
        run(folder, "ld.lld", "-shared -T layout.ld k.o -o theirs.so");
        // It warns about anything malformed.
        run(folder, "llvm-readelf", "--all --hash-symbols ours.so");

        let their_file = fs::read(folder.join("theirs.so")).unwrap();
        let theirs = Elf::parse(&their_file).unwrap();
        for name in [".rodata", ".text", ".note"] {
            let range = |elf| section(elf, name).file_range().unwrap();
            assert!(our_file[range(&ours)] == their_file[range(&theirs)], "{name} on {target}");
        }
        assert_eq!(exports(&ours), exports(&theirs));
        let identity = |elf: &Elf| (elf.header.e_ident, elf.header.e_type, elf.header.e_flags);
        assert_eq!(identity(&ours), identity(&theirs));
    }
}
