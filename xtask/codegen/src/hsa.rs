//! `ext/hsa`: the types and constants of the HSA runtime, for the software GPU to implement.

use crate::bindings::{Headers, newtypes};
use crate::output::Generated;
use anyhow::Result;
use std::path::Path;

const TYPES: &str = "hsa_.*|amd_(queue|signal)(_kind|_properties)?_t";

/// The code object interface that readers replaced, AMD's NPUs, and its profiler's sampling.
const UNUSED: &str = "hsa_(code_symbol.*|code_object_(info_t|type_t|[st])|callback_data_[st])\
    |hsa_amd_aie_.*|hsa_ven_amd_pc.*";

pub fn generate(include: &Path) -> Result<Vec<Generated>> {
    let headers = Headers {
        include,
        files: &[
            "hsa/hsa.h",
            "hsa/hsa_ext_amd.h",
            "hsa/hsa_ext_image.h",
            "hsa/hsa_ven_amd_loader.h",
            "hsa/amd_hsa_queue.h",
            "hsa/amd_hsa_signal.h",
        ],
        version: ("HSA", &["HSA_AMD_INTERFACE_VERSION_MAJOR", "HSA_AMD_INTERFACE_VERSION_MINOR"]),
    };
    let hsa = headers.bind(|builder| {
        builder
            .clang_args(["-xc++", "-std=c++17"])
            .default_enum_style(newtypes(true))
            .allowlist_type(TYPES)
            .allowlist_var("HSA_.*")
            .blocklist_type(UNUSED)
    })?;
    Ok(vec![Generated::rust("ext/hsa/src/types.rs", &hsa.source, &hsa.types)?])
}
