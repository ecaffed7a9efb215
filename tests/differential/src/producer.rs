//! The compilers that make PTX of a source, and the one that makes a library of it for the CPU.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;
use zluda_campaign::source::nvcc;
pub use zluda_campaign::source::{Complaint, compile};
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::{host, nvidia};

use crate::csmith;

const TYPES: &str = include_str!("../include/common.h");

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Producer {
    #[value(name = "nvcc13-O3")]
    Nvcc13,
    #[value(name = "clang-O3")]
    Clang,
    #[value(name = "nvcc12-G")]
    Nvcc12Debug,
    #[value(name = "nvcc12-O3")]
    Nvcc12,
    #[value(name = "nvcc13-G")]
    Nvcc13Debug,
    #[value(name = "clang-O1")]
    ClangLight,
    #[value(name = "clang-O0")]
    ClangPlain,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Cuda,
    Csmith,
}

pub fn headers() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("include")
}

/// What generated code needs before it, for nvcc.
pub fn nvcc_preamble(source: &str) -> String {
    let mut text = String::new();
    for (mark, header) in [("half", "cuda_fp16.h"), ("bfloat16", "cuda_bf16.h")] {
        text.extend(source.contains(mark).then(|| format!("#include <{header}>\n")));
    }
    text + &preamble(source)
}

/// The macros that `source` uses, as they are on the GPU, and the names of the types.
fn preamble(source: &str) -> String {
    let macros = [
        ("READ", "(table, index) table[index]"),
        ("CHOOSE", "(c, a, b) (c ? a : b)"),
        ("KEEP_WIDE", "(x) ({ volatile auto kept = x; kept; })"),
    ];
    let used = macros.into_iter().filter(|(name, _)| source.contains(name));
    used.map(|(name, rest)| format!("#define {name}{rest}\n")).collect::<String>() + TYPES
}

impl Producer {
    pub fn name(self) -> String {
        self.to_possible_value().expect("none is skipped").get_name().to_owned()
    }

    fn toolkit(self) -> Option<Toolkit> {
        match self {
            Self::Nvcc12 | Self::Nvcc12Debug => Some(Toolkit::Cuda12_9),
            Self::Nvcc13 | Self::Nvcc13Debug => Some(Toolkit::Cuda13),
            Self::Clang | Self::ClangLight | Self::ClangPlain => None,
        }
    }

    pub fn is_clang(self) -> bool {
        self.toolkit().is_none()
    }

    /// Its options that bear on the code. Neither compiler may fuse a product with a sum.
    pub fn options(self) -> [&'static str; 3] {
        match self {
            Self::Nvcc12 | Self::Nvcc13 => ["-O3", "-fmad=false", "-arch=compute_80"],
            Self::Nvcc12Debug | Self::Nvcc13Debug => ["-G", "-fmad=false", "-arch=compute_80"],
            Self::Clang => ["-O3", "-ffp-contract=off", "--cuda-feature=+ptx80"],
            Self::ClangLight => ["-O1", "-ffp-contract=off", "--cuda-feature=+ptx80"],
            Self::ClangPlain => ["-O0", "-ffp-contract=off", "--cuda-feature=+ptx80"],
        }
    }

    /// Writes `source` beside `output`, and compiles it.
    pub fn compile(
        self,
        language: Language,
        source: &str,
        output: &Path,
    ) -> Result<Result<(), Complaint>> {
        let (mut command, preamble) = match (self.toolkit(), language) {
            (Some(toolkit), _) => (nvcc(toolkit)?, nvcc_preamble(source)),
            (None, Language::Cuda) => {
                let mut clang = clang()?;
                clang.args(["-S", "--cuda-device-only", "--cuda-gpu-arch=sm_80"]);
                clang.args(["-nocudainc", "-nocudalib"]);
                (clang, preamble(source) + "#include \"clang.h\"\n")
            }
            (None, Language::Csmith) => {
                let mut clang = clang()?;
                clang.args([
                    "-S",
                    "--target=nvptx64-nvidia-cuda",
                    "-march=sm_80",
                    "-ffreestanding",
                ]);
                clang.args(csmith::header_options()?);
                (clang, String::new())
            }
        };
        let extension = if language == Language::Cuda { "cu" } else { "c" };
        compile(command.args(self.options()), &(preamble + source), extension, output)
    }
}

/// Makes a shared library, which traps on undefined behaviour if it is `checked`.
pub fn compile_for_cpu(
    language: Language,
    source: &str,
    checked: bool,
    output: &Path,
) -> Result<Result<(), Complaint>> {
    let mut clang = shared_library_compiler()?;
    clang.args(["-ffp-contract=off", "-frounding-math", "-fno-strict-aliasing"]);
    if checked {
        clang.args(["-fsanitize=undefined", "-fsanitize-trap=undefined"]);
    }
    if language == Language::Cuda {
        return compile(&mut clang, &format!("{TYPES}#include \"cpu.h\"\n{source}"), "cpp", output);
    }
    clang.args(csmith::header_options()?).arg("-ftrivial-auto-var-init=pattern");
    clang.args(["-fsanitize-coverage=bb,no-prune,trace-pc", "-fno-sanitize-link-runtime"]);
    compile(&mut clang, source, "c", output)
}

pub fn shared_library_compiler() -> Result<Command> {
    // A machine with nvcc has g++, and seldom clang.
    let mut compiler = if nvidia::is_under_test() { host::command("g++") } else { clang()? };
    compiler.args(["-O0", "-shared", "-fPIC", "-lm", "-Wl,-z,defs,-Bsymbolic", "-w", "-I"]);
    compiler.arg(headers());
    Ok(compiler)
}

fn clang() -> Result<Command> {
    let mut clang = host::llvm_command("clang")?;
    clang.args(["-w", "-fno-crash-diagnostics", "-I"]).arg(headers());
    Ok(clang)
}
