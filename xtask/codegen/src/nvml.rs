//! `ext/nvml`: the table of NVML's functions, and the types of those that we implement.

use crate::bindings::{Headers, newtypes};
use crate::exports::{self, Lookups};
use crate::output::Generated;
use anyhow::Result;
use quote::ToTokens;
use std::collections::BTreeSet;
use std::path::Path;

/// What implementations read or write through a pointer. Most of the header is structures for
/// hardware that AMD GPUs lack, and a pointer to one of those becomes a pointer to `c_void`.
const TYPES: &str = "nvml(Return|BrandType|BusType|ComputeMode|DeviceArchitecture|FieldValue\
    |(BAR1)?Memory|Memory_v2|PciInfo|ProcessInfo(_v[12])?|Utilization|UUIDType\
    |(FanSpeedInfo|PciInfoExt|Temperature|UUID)(_v1)?)_t";

const CONSTANTS: &str = "NVML_(INIT_FLAG_.*|BUS_TYPE_.*|DEVICE_ARCH_.*|FI_DEV_((GPU|MEMORY)_TEMP\
    |POWER_(AVERAGE|INSTANT|.*_LIMIT)|TOTAL_ENERGY_CONSUMPTION|PCIE_REPLAY_COUNTER\
    |NVLINK_LINK_COUNT))";

pub fn generate(include: &Path) -> Result<Vec<Generated>> {
    let headers = Headers { include, files: &["nvml.h"], version: ("NVML", &["NVML_API_VERSION"]) };
    let mut table = headers.bind(|builder| {
        // This makes the header declare the old, unsuffixed functions too.
        builder.clang_arg("-DNVML_NO_UNVERSIONED_FUNC_DEFS").allowlist_function("nvml.*")
    })?;
    let by_value: BTreeSet<_> = parameter_types(&mut table.functions)
        .filter(|parameter| matches!(parameter, syn::Type::Path(_)))
        .map(|parameter| parameter.to_token_stream().to_string())
        .collect();
    let nvml = headers.bind(|builder| {
        let builder = builder.default_enum_style(newtypes(true)).allowlist_var(CONSTANTS);
        by_value.iter().fold(builder.allowlist_type(TYPES), bindgen::Builder::allowlist_type)
    })?;

    let defined: BTreeSet<_> = nvml.types.split([' ', '\n']).collect();
    for mut parameter in parameter_types(&mut table.functions) {
        while let syn::Type::Ptr(pointer) = parameter {
            parameter = &mut pointer.elem;
        }
        let name = parameter.to_token_stream().to_string();
        if name.starts_with("nvml") && !defined.contains(name.as_str()) {
            *parameter = syn::parse_str("c_void")?;
        }
    }
    Ok(vec![
        Generated::rust("ext/nvml/src/types.rs", &nvml.source, &nvml.types)?,
        exports::table("ext/nvml/src/functions.rs", &table, "nvmlReturn_t", &Lookups::new())?,
    ])
}

fn parameter_types(functions: &mut [syn::Signature]) -> impl Iterator<Item = &mut syn::Type> {
    functions.iter_mut().flat_map(|function| &mut function.inputs).filter_map(|input| match input {
        syn::FnArg::Typed(parameter) => Some(&mut *parameter.ty),
        syn::FnArg::Receiver(_) => None,
    })
}
