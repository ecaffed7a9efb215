//! `docs/coverage.md`, from each library's function table and the `#[entry]` attributes in its
//! source.

use crate::cuda_math::LEGACY_TABLE;
use crate::output::{Generated, workspace};
use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::path::Path;

/// Each library's name, function table and source folder.
const LIBRARIES: &[(&str, &str, &str)] = &[
    ("libcuda", "ext/cuda/src/functions.rs", "zluda/src"),
    ("libnvidia-ml", "ext/nvml/src/functions.rs", "zluda_ml/src"),
    ("libcublas", "ext/cuda_math/src/cublas_table.rs", "zluda_blas/src"),
    ("libcublasLt", "ext/cuda_math/src/cublaslt_table.rs", "zluda_blaslt/src"),
    ("libcudnn", "ext/cuda_math/src/cudnn_table.rs", "zluda_dnn/src"),
    ("libcufft", "ext/cuda_math/src/cufft_table.rs", "zluda_fft/src"),
    ("libcufftw", "ext/cuda_math/src/cufftw_table.rs", "zluda_fftw/src"),
    ("libcurand", "ext/cuda_math/src/curand_table.rs", "zluda_rand/src"),
    ("libcusolver", "ext/cuda_math/src/cusolver_table.rs", "zluda_solver/src"),
    ("libcusparse", "ext/cuda_math/src/cusparse_table.rs", "zluda_sparse/src"),
    ("libnccl", "ext/nccl/src/table.rs", "zluda_nccl/src"),
];

const INTRODUCTION: &str = "# API coverage

Each library exports every function that NVIDIA's has. One that is not implemented
returns the library's \"not supported\" status and names itself once on standard error. So does an
implemented function when it meets an option that it lacks. `zluda check PROGRAM` lists the missing
functions that a program imports.

A *hint* checks its arguments and succeeds, but changes nothing on the device. The manual allows
that, or the hint concerns hardware that AMD GPUs do not have.

A name here stands for its `_ptds` or `_ptsz` variant too.
";

pub fn generate(tables: &[Generated]) -> Result<Generated> {
    let mut page = INTRODUCTION.to_owned();
    for (library, table, folder) in LIBRARIES {
        let table = &tables.iter().find(|file| file.path == *table).context(*table)?.text;
        let rows = table.lines().filter(|line| line.ends_with(");"));
        let all: BTreeSet<_> = rows.filter_map(|row| row.split_whitespace().next()).collect();
        let source = read_sources(&workspace().join(folder))?;
        let (mut implemented, hints) = entry_points(&source);
        if source.contains("cublas_legacy_functions!") {
            let legacy =
                tables.iter().find(|file| file.path == LEGACY_TABLE).context(LEGACY_TABLE)?;
            let rows = legacy.text.lines().filter(|line| line.ends_with(';'));
            implemented.extend(rows.filter_map(|row| row.split_whitespace().next()));
        }
        let missing = &(&all - &implemented) - &hints;
        page += &format!("\n## {library}\n");
        for (title, names) in
            [("Implemented", implemented), ("Hints", hints), ("Not implemented", missing)]
        {
            if !names.is_empty() {
                page += &format!("\n### {title} ({})\n\n{}\n", names.len(), paragraph(&names));
            }
        }
    }
    Ok(Generated::markdown("docs/coverage.md", &page))
}

pub fn read_sources(folder: &Path) -> Result<String> {
    let mut text = String::new();
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        text += &if path.is_dir() { read_sources(&path)? } else { std::fs::read_to_string(path)? };
    }
    Ok(text)
}

/// The names that are implemented, and those that are hints.
fn entry_points(source: &str) -> (BTreeSet<&str>, BTreeSet<&str>) {
    let (mut implemented, mut hints) = (BTreeSet::new(), BTreeSet::new());
    for list in source.split("\n#[entry(").skip(1).filter_map(|rest| rest.split(')').next()) {
        let mut names: BTreeSet<_> = list.split(',').map(str::trim).collect();
        names.retain(|name| !matches!(*name, "" | "before_init"));
        if names.remove("hint") { &mut hints } else { &mut implemented }.extend(names);
    }
    implemented.extend(forwarded_routines(source).chain(table(source, "\nbuffer_sizes! {")));
    // libcufftw defines each function in two precisions at once.
    for (start, names) in [("\n    fn fftw_", &mut implemented), ("\n    hint fftw_", &mut hints)] {
        let lines = source.match_indices(start).map(|(at, _)| &source[at..]);
        let signatures = lines.filter_map(|line| line.split('(').next());
        names.extend(signatures.flat_map(|signature| signature.split_whitespace().skip(1)));
    }
    // A function that returns no status is exported by hand.
    let by_hand = source.split("\n#[unsafe(no_mangle)]").skip(1);
    implemented.extend(by_hand.filter_map(|rest| rest.split_once("fn ")?.1.split('(').next()));
    (implemented, hints)
}

/// The exports in cuBLAS's table, which lists them between braces.
pub fn forwarded_routines(source: &str) -> impl Iterator<Item = &str> {
    table(source, "\nroutines! {")
}

fn table<'a>(source: &'a str, start: &'a str) -> impl Iterator<Item = &'a str> {
    let tables = source.split(start).skip(1).filter_map(|rest| rest.split("\n}").next());
    let code = tables.flat_map(str::lines).filter_map(|line| line.split("//").next());
    code.flat_map(str::split_whitespace).filter(|word| word.starts_with("cu"))
}

/// The names in code style, with a new line at each change of family to keep diffs small.
fn paragraph(names: &BTreeSet<&str>) -> String {
    let family = |name: &str| name.split(char::is_uppercase).nth(1).map(str::to_owned);
    let names: Vec<_> = names.iter().collect();
    let lines = names.chunk_by(|a, b| family(a) == family(b)).flat_map(|family| family.chunks(4));
    let line = |names: &[&&str]| names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>();
    lines.map(|names| line(names).join(", ")).collect::<Vec<_>>().join(",\n")
}
