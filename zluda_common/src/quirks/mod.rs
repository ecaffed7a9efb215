//! Programs' known quirks. No other code changes what it does for a particular program.

mod constants;

use std::path::Path;

/// A switch without which a program fails on an AMD GPU, or is slow.
pub struct Quirk {
    pub program: &'static str,
    /// What happens without the switch.
    pub symptom: &'static str,
    pub variable: &'static str,
    pub value: &'static str,
    pub reader: Reader,
}

/// The code that reads a quirk's variable.
pub enum Reader {
    /// A program or library with kernels, which reads the variable when it first computes. Its
    /// constants hold each text of `with`, and none of `without`.
    Native { with: &'static [&'static str], without: &'static [&'static str] },
    /// A module of a Python package, which turns the variable into a true `attribute` when it is
    /// imported, and so before the driver starts.
    Python { package: &'static str, module: &'static str, attribute: &'static str },
}

pub const QUIRKS: [Quirk; 3] = [
    Quirk {
        program: "CuPy",
        symptom: "it compiles its kernels to NVIDIA's machine code",
        variable: "CUPY_COMPILE_WITH_PTX",
        value: "1",
        reader: Reader::Python { package: "cupy", module: "cuda.compiler", attribute: "_use_ptx" },
    },
    Quirk {
        program: "ggml from October 2025 to April 2026",
        symptom: "a fused product can write over its own input, and 16-bit models give wrong text",
        variable: "GGML_CUDA_DISABLE_FUSION",
        value: "1",
        // Version numbers do not tell: ollama's is always 0.0.0. The first text came with the fused
        // products. The cure of 7 April added none, so those of 9 and 15 April stand for it.
        reader: Reader::Native {
            with: &["ggml_cuda_mm_fusion_args", "GGML_CUDA_DISABLE_FUSION"],
            without: &["allreduce_tensor", "GGML_CUDA_P2P"],
        },
    },
    Quirk {
        program: "ggml",
        symptom: "it picks some tiles that do not fit in the chip's shared memory, and are slow",
        variable: "ZLUDA_LARGE_SHARED_MEMORY",
        value: "0",
        reader: Reader::Native { with: &["ggml_cuda_init"], without: &[] },
    },
];

impl Quirk {
    /// Whether a process that has loaded this program or library has the quirk.
    pub fn comes_with(&self, file: &Path) -> bool {
        match self.reader {
            Reader::Native { with, without } => constants::hold(file, with, without),
            Reader::Python { package, .. } => file.iter().any(|folder| folder == package),
        }
    }
}
