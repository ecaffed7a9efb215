//! `ext/rocm_math`: the parts of ROCm's math libraries that NVIDIA's map onto.

use crate::bindings::{Headers, newtypes};
use crate::hip::function_list;
use crate::output::Generated;
use anyhow::Result;
use std::path::Path;

struct Library {
    /// As in `libNAME.so`, and in its header `NAME/NAME.h`.
    name: &'static str,
    /// The type that holds its functions.
    holder: &'static str,
    /// A further header, and the macros in it whose values make up the version.
    version: (&'static str, &'static [&'static str]),
    status: &'static str,
    /// A pattern. Only functions whose binary interface is the same in ROCm 6 and 7 belong here.
    functions: &'static str,
}

const LIBRARIES: &[Library] = &[
    Library {
        name: "rocfft",
        holder: "Rocfft",
        version: (
            "rocfft/rocfft-version.h",
            &["rocfft_version_major", "rocfft_version_minor", "rocfft_version_patch"],
        ),
        status: "rocfft_status",
        functions: "rocfft_(setup|cleanup|execute|get_version_string|cache_.*\
            |plan_(create|destroy|get_work_buffer_size|get_print)\
            |plan_description_(create|destroy|set_data_layout|set_scale_factor)\
            |execution_info_(create|destroy|set_work_buffer|set_stream|set_.*_callback))",
    },
    Library {
        name: "rocrand",
        holder: "Rocrand",
        version: ("rocrand/rocrand_version.h", &["ROCRAND_VERSION"]),
        status: "rocrand_status",
        functions: "rocrand_(.*_generator(_host_blocking)?|get_.*\
            |generate(_long_long|_poisson|_(uniform|normal|log_normal)(_double)?)?\
            |set_(stream|seed|offset|ordering|quasi_.*))",
    },
];

/// `hip` is the folder of HIP's headers, which may be another than `include`.
pub fn generate(include: &Path, hip: &Path) -> Result<Vec<Generated>> {
    let generate = |&Library { name, holder, version, status, functions }| {
        let files = &[&format!("{name}/{name}.h"), version.0];
        let bindings = Headers { include, files, version: (name, version.1) }.bind(|builder| {
            builder
                // The headers are C, but are only ever compiled as C++.
                .clang_args(["-include", "stddef.h", "-D__half=_Float16"])
                .clang_args(["-D__HIP_PLATFORM_AMD__", &format!("-I{}", hip.display())])
                .default_enum_style(newtypes(true))
                .allowlist_function(functions)
                .blocklist_type("i?hip.*")
        })?;
        let list = function_list(holder, status, &bindings.functions);
        let code = format!("use hip_sys::*;\n{}\n{list}", bindings.types);
        Generated::rust(&format!("ext/rocm_math/src/{name}.rs"), &bindings.source, &code)
    };
    LIBRARIES.iter().map(generate).collect()
}
