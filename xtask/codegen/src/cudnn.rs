//! The types of cuDNN 9, and one table of what it and cuDNN 8 export.

use crate::bindings::{Headers, newtypes};
use crate::cuda_math::{BY_HAND, COMMON, Library, expand_braces, types};
use crate::output::Generated;
use anyhow::Result;
use std::path::Path;

const CUDNN: Library = Library {
    name: "cudnn",
    headers: &["cudnn.h"],
    version: &["CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_PATCHLEVEL"],
    status: "cudnnStatus_t",
    items: "cudnn.*|CUDNN_(MAJOR|MINOR|PATCHLEVEL|VERSION|MAX_DEVICE_VERSION|DIM_MAX)\
        |CUDNN_(LRN|BN|RNN|ATTN|SEQDATA)_.*",
    // The rest of version 8.9.
    more_symbols: "cudnnGetBackdoor cudnnSetBackdoor{,Ex} cudnnGetRNNDropoutLocationsInternal
        cudnn{Ops,Cnn,Adv}{Infer,Train}VersionCheck cudnnCopyAlgorithmDescriptor
        cudnn{Create,Set,Get,Destroy}Algorithm{Descriptor,Performance} cudnn{Save,Restore}Algorithm
        cudnnGetAlgorithmSpaceSize cudnnSetRNNAlgorithmDescriptor
        cudnnGetRNN{ForwardInference,ForwardTraining,BackwardData,BackwardWeights}AlgorithmMaxCount
        cudnnFindRNN{ForwardInference,ForwardTraining,BackwardData,BackwardWeights}AlgorithmEx",
};

/// `include` has cuDNN 9's headers, and `toolkit` those of the CUDA runtime.
pub fn generate(include: &Path, toolkit: &Path) -> Result<[Generated; 2]> {
    let headers = Headers { include, files: CUDNN.headers, version: (CUDNN.name, CUDNN.version) };
    let bindings = headers.bind(|builder| {
        builder
            .header_contents("older.h", include_str!("cudnn_8.h"))
            .clang_arg(format!("-I{}", toolkit.display()))
            .default_enum_style(newtypes(true))
            .allowlist_item(CUDNN.items)
            .blocklist_type(COMMON)
            .blocklist_type(BY_HAND)
    })?;
    // There is no link stub to list them.
    let declared = bindings.functions.iter().map(|function| function.ident.to_string());
    let symbols = declared.chain(CUDNN.more_symbols.split_whitespace().flat_map(expand_braces));
    let symbols = symbols.collect();
    Ok([types("cudnn", &bindings, "pub use crate::*;\n")?, CUDNN.table(bindings, symbols)?])
}
