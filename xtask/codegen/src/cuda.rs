//! `ext/cuda`: the types of the CUDA driver API and the table of its functions.

use crate::bindings::{Bindings, Headers, newtypes};
use crate::exports::{self, Lookups, split_per_thread};
use crate::output::Generated;
use anyhow::{Context, Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Each has a companion whose name ends in `Typedefs.h`.
const HEADERS: &[&str] = &["cuda.h", "cudaProfiler.h", "cudaGL.h", "cudaEGL.h", "cudaVDPAU.h"];

/// The graphics headers include these, but need only the few types below from them.
const FOREIGN_HEADERS: &[&str] = &["GL/gl.h", "EGL/egl.h", "EGL/eglext.h"];
const FOREIGN_TYPES: &[(&str, &str)] = &[
    ("unsigned", "GLuint GLenum VdpDevice VdpVideoSurface VdpOutputSurface"),
    ("int", "EGLint"),
    ("void*", "EGLImageKHR EGLStreamKHR EGLSyncKHR"),
    ("void", "VdpGetProcAddress"),
];

pub fn generate(include: &Path) -> Result<Vec<Generated>> {
    let stand_ins = tempfile::tempdir()?;
    for header in FOREIGN_HEADERS {
        let path = stand_ins.path().join(header);
        std::fs::create_dir_all(path.parent().context("a header without a folder")?)?;
        std::fs::write(path, "")?;
    }
    let definitions = FOREIGN_TYPES.iter().flat_map(|(definition, names)| {
        names.split(' ').map(move |name| format!("-D{name}={definition}"))
    });
    let headers = Headers { include, files: HEADERS, version: ("CUDA", &["CUDA_VERSION"]) };
    let cuda = headers.bind(|builder| {
        builder
            // This makes the headers declare every variant of every function.
            .clang_args(["-D__CUDA_API_VERSION_INTERNAL", "-D__CUDA_API_VERSION_INTERNAL_ODR"])
            .clang_args(definitions)
            .clang_arg(format!("-I{}", stand_ins.path().display()))
            .default_enum_style(newtypes(true))
            .allowlist_item("(cu|CU).*")
    })?;
    let lookups = lookups(include, &cuda)?;
    let types = compact_enums(&cuda.types);
    Ok(vec![
        Generated::rust("ext/cuda/src/types.rs", &cuda.source, &types)?,
        exports::table("ext/cuda/src/functions.rs", &cuda, "CUresult", &lookups)?,
    ])
}

/// Pairs symbols with the versions that `cuGetProcAddress` knows them by. The typedef headers name
/// each variant `PFN_name_vVERSION[_ptsz]`, and versions rise with the `_vN` of the symbols.
fn lookups(include: &Path, cuda: &Bindings) -> Result<Lookups> {
    let mut text = String::new();
    for header in HEADERS {
        text += &std::fs::read_to_string(include.join(header.replace(".h", "Typedefs.h")))?;
    }
    let mut versions = BTreeMap::<_, BTreeSet<u32>>::new();
    for typedef in text.split("*PFN_").skip(1).filter_map(|rest| rest.split(')').next()) {
        let (typedef, suffix) = split_per_thread(typedef);
        let (name, version) = typedef.rsplit_once("_v").context("a typedef without a version")?;
        versions.entry((name, suffix)).or_default().insert(version.parse()?);
    }

    let names: Vec<_> = cuda.functions.iter().map(|function| function.ident.to_string()).collect();
    let mut symbols = BTreeMap::<_, BTreeMap<_, _>>::new();
    for symbol in &names {
        let (base, suffix) = split_per_thread(symbol);
        let (name, revision) = base.rsplit_once("_v").unwrap_or((base, ""));
        symbols.entry((name, suffix)).or_default().insert(revision, symbol);
    }

    let mut lookups = Lookups::new();
    for (key @ (name, _), symbols) in symbols {
        let versions = versions.remove(&key).unwrap_or_default();
        ensure!(versions.len() == symbols.len(), "cannot pair {symbols:?} with {versions:?}");
        let finders = versions.into_iter().map(|version| (name.to_owned(), version));
        lookups.extend(symbols.into_values().cloned().zip(finders));
    }
    Ok(lookups)
}

/// Rewrites each enum's constants as one call of the crate's `values!` macro.
pub fn compact_enums(types: &str) -> String {
    fn constant(line: &str) -> Option<(&str, String)> {
        let (name, rest) = line.strip_prefix("pub const ")?.split_once(" : ")?;
        let (enumeration, value) = rest.split_once(" = ")?;
        let value = value.strip_prefix(enumeration)?.trim_matches([' ', '(', ')', ';']);
        Some((enumeration, format!("    {name} = {value},\n")))
    }
    let lines: Vec<_> = types.lines().map(|line| (line, constant(line))).collect();
    let groups = lines
        .chunk_by(|(_, a), (_, b)| a.as_ref().zip(b.as_ref()).is_some_and(|(a, b)| a.0 == b.0));
    groups
        .map(|group| match &group[0] {
            (line, None) => format!("{line}\n"),
            (_, Some((enumeration, _))) => {
                let rows: String =
                    group.iter().flat_map(|(_, row)| row).map(|row| &*row.1).collect();
                format!("values! {{ {enumeration}:\n{rows}}}\n")
            }
        })
        .collect()
}
