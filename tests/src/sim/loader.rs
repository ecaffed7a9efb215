//! The loader takes what AMD's takes, and says why it refuses the rest.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use zluda_devkit::host;
use zluda_devkit::process::{Finished, Run};

use super::Machine;
use crate::harness::TIME_LIMIT;

/// A code object that is built from assembly, for a machine with a gfx1100.
struct Object {
    machine: Machine,
    path: PathBuf,
}

impl Object {
    /// `words` is the content of the variable of that name. It may refer to `target` and `local`.
    fn new(words: &str, options: &[&str]) -> Result<Self> {
        let machine = Machine::with("gfx1100")?;
        let text = format!(
            ".data\n.globl target, words\n.type target,@object\n.type words,@object\n\
             target: .quad 0\nlocal: .quad 0\nwords: {words}\n.size words, .-words\n"
        );
        let assembly = machine.sandbox.write("object.s", text)?;
        let path = assembly.with_extension("co");
        let mut clang = host::llvm_command("clang")?;
        clang.args(["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-nogpulib", "-Wl,-z,undefs"]);
        clang.args(options).arg(assembly).arg("-o").arg(&path).read()?;
        Ok(Self { machine, path })
    }

    fn load(&self, options: &[&str]) -> Result<Finished> {
        let mut command = self.machine.hsa_program("load")?;
        command.arg(&self.path).args(options).finish_within(TIME_LIMIT)?.success()
    }

    fn is_refused(&self, status: &str, reason: &str) -> Result<()> {
        let finished = self.load(&[])?;
        finished.expect_stdout(&format!("HSA_STATUS_ERROR_{status}:"))?.expect_stderr(reason)?;
        Ok(())
    }

    /// Changes the type of the relocations that `.quad target+ADDEND` gave, by their addends.
    fn retype(&self, changes: &[(u64, u32)]) -> Result<()> {
        const R_AMDGPU_ABS64: u32 = 3;
        let mut bytes = fs::read(&self.path)?;
        for (addend, kind) in changes {
            let entry = bytes.windows(16).position(|entry| {
                entry[..4] == R_AMDGPU_ABS64.to_le_bytes() && entry[8..] == addend.to_le_bytes()
            });
            bytes[entry.context("no such relocation")?..][..4].copy_from_slice(&kind.to_le_bytes());
        }
        Ok(fs::write(&self.path, bytes)?)
    }
}

#[test]
fn absolute_and_relative_addresses_are_filled_in() -> Result<()> {
    let object = Object::new(".quad 42, target+3, local+1, supplied+7", &[])?;
    object.load(&[])?.expect_stdout("0x2a target+3 target+9 0x1234507")?;
    Ok(())
}

#[test]
fn halves_of_addresses_are_filled_in() -> Result<()> {
    let addends = [0x5_0000_0001, 0x6_0000_0002, 0x7_0000_0003];
    let words = addends.map(|addend| format!("supplied+{addend}")).join(", ");
    let object = Object::new(&format!(".quad {words}"), &[])?;
    let (low, high, whole) = (1, 2, 6);
    object.retype(&[(addends[0], low), (addends[1], high), (addends[2], whole)])?;
    object.load(&[])?.expect_stdout("0x1234501 0x6 0x1234503")?;
    Ok(())
}

#[test]
fn other_relocations_are_refused() -> Result<()> {
    let object = Object::new(".quad target+77", &[])?;
    object.retype(&[(77, 5)])?;
    object.is_refused("INVALID_CODE_OBJECT", "relocation type 5 is not supported")
}

#[test]
fn undefined_symbols_are_refused() -> Result<()> {
    for words in [".quad missing", ".quad missing+8", ".quad missing\n.type missing,@object"] {
        Object::new(words, &[])?.is_refused("VARIABLE_UNDEFINED", "\"missing\" is undefined")?;
    }
    Ok(())
}

#[test]
fn a_second_definition_is_refused() -> Result<()> {
    let object = Object::new(".globl supplied\n.type supplied,@object\nsupplied: .quad 0", &[])?;
    object.is_refused("VARIABLE_ALREADY_DEFINED", "\"supplied\" is defined twice")
}

#[test]
fn only_this_gpu_and_its_generic_target_load() -> Result<()> {
    for options in [
        ["-mcpu=gfx1100", "-mcode-object-version=4"],
        ["-mcpu=gfx1100", "-mcode-object-version=5"],
        ["-mcpu=gfx11-generic", "-mcode-object-version=6"],
    ] {
        Object::new(".quad 1", &options)?.load(&[])?.expect_stdout("HSA_STATUS_SUCCESS")?;
    }
    for other in ["-mcpu=gfx1101", "-mcpu=gfx12-generic"] {
        Object::new(".quad 1", &[other])?.is_refused("INCOMPATIBLE_ARGUMENTS", "another GPU")?;
    }
    Ok(())
}

#[test]
fn stripped_and_unlinked_objects_are_refused() -> Result<()> {
    Object::new(".quad 1", &["-Wl,-s"])?.is_refused("INVALID_CODE_OBJECT", "no .symtab")?;
    Object::new(".quad 1", &["-c"])?.is_refused("INVALID_CODE_OBJECT", "not been linked")
}

#[test]
fn damage_never_crashes() -> Result<()> {
    let object = Object::new(".quad target+3, local", &[])?;
    let finished = object.load(&["--damage"])?;
    finished.expect_stdout("refused")?.expect_stdout("target+3 target+8")?;
    finished.expect_stderr("not valid ELF")?.expect_stderr("outside its segments")?;
    Ok(())
}
