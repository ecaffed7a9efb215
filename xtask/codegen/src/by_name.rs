//! Checks the ROCm functions that are found by name, and so have no binding to compare.

use crate::bindings::Headers;
use crate::coverage::{forwarded_routines, read_sources};
use crate::drift::types;
use crate::output::workspace;
use anyhow::{Context, Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::read_to_string;
use std::path::Path;

#[path = "../../../zluda_blas/src/rocblas_name.rs"]
mod rocblas_name;
#[path = "../../../zluda_gemm/src/rocsolver_name.rs"]
mod rocsolver_name;
#[path = "../../../zluda_sparse/src/rocsparse_name.rs"]
mod rocsparse_name;

const HEADERS: [&str; 5] = [
    "rocblas/rocblas.h",
    "rocsolver/rocsolver.h",
    "rocsparse/rocsparse.h",
    "hsa/hsa_ext_amd.h",
    "amd_comgr/amd_comgr.h",
];

/// cuBLAS's types, each with rocBLAS's that its values are passed as or translated to.
const COUNTERPARTS: [(&str, &str); 12] = [
    ("cublasHandle_t", "rocblas_handle"),
    ("c_int", "rocblas_int"),
    ("c_longlong", "rocblas_stride"),
    ("cublasOperation_t", "rocblas_operation"),
    ("cublasFillMode_t", "rocblas_fill"),
    ("cublasDiagType_t", "rocblas_diagonal"),
    ("cublasSideMode_t", "rocblas_side"),
    ("cudaDataType", "rocblas_datatype"),
    ("cuComplex", "rocblas_float_complex"),
    ("cuDoubleComplex", "rocblas_double_complex"),
    ("__nv_bfloat16", "rocblas_bfloat16"),
    ("__half", "rocblas_half"),
];

/// Each function's [`types`].
type Declarations = BTreeMap<String, Vec<String>>;

/// A line for each function that does not fit our call in both releases, and then their number.
/// Each release is a list of include folders.
pub fn differences(releases: [&[&Path]; 2]) -> Result<(Vec<String>, usize)> {
    let [older, newer] = [declarations(releases[0])?, declarations(releases[1])?];
    let (mut names, mut lines) = (BTreeSet::new(), Vec::new());
    let mut expect = |name: &str, passed: &[String], fits: fn(&str, &str) -> bool| {
        for declared in [older.get(name), newer.get(name)] {
            let all_fit = |declared: &Vec<String>| {
                declared.len() == passed.len()
                    && passed.iter().zip(declared).all(|(a, b)| fits(a, b))
            };
            if !declared.is_some_and(all_fit) {
                let declared = declared.map_or("removed".into(), |types| types.join(", "));
                lines.push(format!("{name}: {} => {declared}", passed.join(", ")));
            }
        }
        names.insert(name.to_owned());
    };

    let source = product_source()?;
    for literal in source.split('"') {
        if let Some(types) = older.get(literal).or(newer.get(literal)) {
            expect(literal, types, |a, b| a == b);
        }
    }
    let cublas = read_to_string(workspace().join("ext/cuda_math/src/cublas_table.rs"))?;
    for export in forwarded_routines(&source).filter(|name| !name.starts_with("cublasXt")) {
        expect(&rocblas_name::rocblas_name(export), &row(&cublas, export)?, fits_rocblas);
    }
    type Rename = fn(&str, char) -> String;
    let renamed: [(&str, Rename); 2] = [
        ("rocsolver", rocsolver_name::rocsolver_name),
        ("rocsparse", rocsparse_name::rocsparse_name),
    ];
    for (library, rename) in renamed {
        let bound = read_to_string(workspace().join(format!("ext/rocm_math/src/{library}.rs")))?;
        for line in bound.lines().filter(|line| line.starts_with(&format!("    fn {library}_z"))) {
            let signature = syn::parse_str::<syn::ForeignItemFn>(line)?.sig;
            for letter in ['s', 'd', 'c'] {
                let name = rename(&signature.ident.to_string(), letter);
                // One that takes an element by value has a binding of its own.
                if !bound.contains(&format!("fn {name}(")) {
                    expect(&name, &types(&signature), differs_only_in_element);
                }
            }
        }
    }
    lines.dedup();
    Ok((lines, names.len()))
}

fn declarations(includes: &[&Path]) -> Result<Declarations> {
    let mut all = Declarations::new();
    for header in HEADERS {
        let include = includes.iter().find(|include| include.join(header).exists());
        let include = include.with_context(|| format!("{header} is missing"))?;
        let bindings =
            Headers { include, files: &[header], version: ("", &[]) }.bind(|builder| {
                builder
                    .clang_args(crate::rocm_math::language(header))
                    .clang_arg("-D__HIP_PLATFORM_AMD__")
                    .clang_args(
                        includes.iter().map(|include| format!("-idirafter{}", include.display())),
                    )
                    .allowlist_function("(rocblas|rocsolver|rocsparse|hsa|amd_comgr)_.*")
            })?;
        all.extend(bindings.functions.iter().map(|it| (it.ident.to_string(), types(it))));
    }
    Ok(all)
}

fn product_source() -> Result<String> {
    let mut text = String::new();
    for entry in workspace().read_dir()? {
        let (name, source) = entry.map(|it| (it.file_name(), it.path().join("src")))?;
        if name.as_encoded_bytes().starts_with(b"zluda") {
            text += &read_sources(&source)?;
        }
    }
    Ok(text)
}

/// The [`types`] of a function in cuBLAS's table, with rocBLAS's result.
fn row(table: &str, export: &str) -> Result<Vec<String>> {
    let row = table.lines().find(|line| line.split_whitespace().next() == Some(export));
    let row = row.with_context(|| format!("cuBLAS has no {export}"))?.trim_end_matches(';');
    let function = syn::parse_str::<syn::ForeignItemFn>(&format!("fn {row} -> rocblas_status;"))?;
    ensure!(!function.sig.inputs.is_empty(), "{export} has no signature");
    Ok(types(&function.sig))
}

fn fits_rocblas(cublas: &str, rocblas: &str) -> bool {
    if let (Some(cublas), Some(rocblas)) = (cublas.strip_prefix("* "), rocblas.strip_prefix("* ")) {
        return fits_rocblas(cublas, rocblas);
    }
    cublas == rocblas || COUNTERPARTS.contains(&(cublas, rocblas))
}

fn differs_only_in_element(z: &str, other: &str) -> bool {
    let is_element = |it: &str| {
        it.starts_with("* ") && ["f32", "f64", "_complex"].iter().any(|end| it.ends_with(end))
    };
    z == other || is_element(z) && is_element(other) && z.matches('*').eq(other.matches('*'))
}

#[test]
fn an_argument_of_another_width_or_meaning_does_not_fit() {
    assert!(fits_rocblas("* * cuComplex", "* * rocblas_float_complex"));
    for (cublas, rocblas) in [
        ("i64", "rocblas_int"),
        ("* f32", "* f64"),
        ("* f32", "f32"),
        ("cublasSideMode_t", "rocblas_fill"),
    ] {
        assert!(!fits_rocblas(cublas, rocblas), "{cublas} as {rocblas}");
    }
    assert!(differs_only_in_element("* rocsparse_double_complex", "* f32"));
    assert!(!differs_only_in_element("rocsparse_double_complex", "f32"));
}
