//! A library's function table, in the form that `zluda_common::exports!` takes.

use crate::bindings::{Bindings, declaration};
use crate::output::Generated;
use anyhow::Result;
use quote::ToTokens;
use std::collections::{BTreeMap, BTreeSet};

/// For each symbol that can be looked up at run time, the name and version that find it.
pub type Lookups = BTreeMap<String, (String, u32)>;

const PER_THREAD_SUFFIXES: [&str; 2] = ["_ptds", "_ptsz"];

/// Splits off the suffix that marks a variant for the per-thread default stream, if there is one.
pub fn split_per_thread(symbol: &str) -> (&str, &str) {
    let base = PER_THREAD_SUFFIXES.iter().find_map(|suffix| symbol.strip_suffix(suffix));
    symbol.split_at(base.unwrap_or(symbol).len())
}

/// A file with the macro `functions!(consumer)`, which hands `consumer!` one row for each function
/// that returns `status`. A per-thread variant shares the row of its ordinary form.
pub fn table(
    path: &str,
    bindings: &Bindings,
    status: &str,
    lookups: &Lookups,
) -> Result<Generated> {
    let rows = rows(&bindings.functions, status, lookups);
    Generated::rust(path, &bindings.source, &table_macro("functions", &rows))
}

pub fn returns(function: &syn::Signature, status: &str) -> bool {
    function.output.to_token_stream().to_string() == format!("-> {status}")
}

pub fn rows(functions: &[syn::Signature], status: &str, lookups: &Lookups) -> String {
    let functions = functions.iter().filter(|function| returns(function, status));
    let functions: BTreeMap<_, _> = functions.map(|f| (f.ident.to_string(), f)).collect();
    let with_lookup = |symbol: &str| match lookups.get(symbol) {
        Some((name, version)) => format!("{symbol} [{name}, {version}] "),
        None => format!("{symbol} "),
    };
    let mut rows = String::new();
    let mut shared = BTreeSet::new();
    for (symbol, function) in &functions {
        if shared.contains(symbol) {
            continue;
        }
        rows += &format!("    {}", with_lookup(symbol));
        let mut variants = PER_THREAD_SUFFIXES.iter().map(|suffix| format!("{symbol}{suffix}"));
        if let Some(variant) = variants.find(|variant| functions.contains_key(variant)) {
            rows += &format!("/ {}", with_lookup(&variant));
            shared.insert(variant);
        }
        let line = declaration(&syn::Signature {
            output: syn::ReturnType::Default,
            ..(*function).clone()
        });
        rows += &format!("{}\n", &line[format!("fn {symbol}").len()..]);
    }
    rows
}

pub fn table_macro(name: &str, rows: &str) -> String {
    format!(
        "/// Calls the macro of the given path with a row for each function.\n\
         #[macro_export]\n#[rustfmt::skip]\n\
         macro_rules! {name} {{ ($($consumer:tt)*) => {{ $($consumer)*! {{\n{rows}}} }} }}\n"
    )
}
