//! Runs bindgen with the settings that all bindings share, and takes its output apart.

use anyhow::{Context, Result, ensure};
use bindgen::callbacks::ParseCallbacks;
use bindgen::{Builder, EnumVariation, Formatter, RustEdition, RustTarget};
use quote::ToTokens;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// Headers within one include folder.
pub struct Headers<'a> {
    pub include: &'a Path,
    pub files: &'a [&'a str],
    /// The product's name, and the macros whose values make up its version.
    pub version: (&'a str, &'a [&'a str]),
}

pub struct Bindings {
    /// Types and constants, as unformatted Rust that names C's types as `core::ffi` does.
    pub types: String,
    pub functions: Vec<syn::Signature>,
    /// The version of the headers and a digest of their text.
    pub source: String,
}

/// C enums may hold any value, so each becomes a newtype. `is_global` puts its constants beside
/// the type, not inside it.
pub fn newtypes(is_global: bool) -> EnumVariation {
    EnumVariation::NewType { is_bitfield: false, is_global }
}

impl Headers<'_> {
    /// Binds what `select` allows.
    pub fn bind(&self, select: impl FnOnce(Builder) -> Builder) -> Result<Bindings> {
        let mut wrapper = String::new();
        for file in self.files {
            let path = self.include.join(file);
            ensure!(path.is_file(), "{} is missing", path.display());
            wrapper += &format!("#include \"{}\"\n", path.display());
        }
        let included = Included::default();
        let builder = bindgen::builder()
            .header_contents("wrapper.h", &wrapper)
            .clang_args(["--target=x86_64-unknown-linux-gnu", "-w"])
            .clang_arg(format!("-I{}", self.include.display()))
            .rust_target(RustTarget::stable(85, 0).map_err(|error| anyhow::anyhow!("{error}"))?)
            .rust_edition(RustEdition::Edition2024)
            .use_core()
            .default_enum_style(newtypes(false))
            .prepend_enum_name(false)
            .derive_default(true)
            .generate_comments(false)
            .layout_tests(false)
            .disable_header_comment()
            .formatter(Formatter::None)
            .parse_callbacks(Box::new(included.clone()));
        let code = select(builder).generate().context("bindgen failed")?.to_string();

        let mut types = String::from("use core::ffi::*;\n\n");
        let mut functions = Vec::new();
        for item in syn::parse_file(&code.replace(":: core :: ffi :: ", ""))?.items {
            match item {
                syn::Item::ForeignMod(block) => {
                    functions.extend(block.items.into_iter().filter_map(|item| match item {
                        syn::ForeignItem::Fn(function) => Some(function.sig),
                        _ => None,
                    }));
                }
                item => types += &compact(&item),
            }
        }
        Ok(Bindings { types, functions, source: self.identify(&included.0.borrow())? })
    }

    fn identify(&self, included: &BTreeSet<PathBuf>) -> Result<String> {
        // Only the product's own folder counts: the include folder may also hold the C library's.
        let own = self.include.join(self.files[0]);
        let own = own.parent().unwrap_or(self.include);
        let mut text = String::new();
        for path in included.iter().filter(|path| path.starts_with(own)) {
            text += &String::from_utf8_lossy(&std::fs::read(path)?);
        }
        let (product, macros) = self.version;
        let parts = macros.iter().map(|name| {
            macro_value(&text, name).with_context(|| format!("the headers do not define {name}"))
        });
        let version = parts.collect::<Result<Vec<_>>>()?.join(".");
        Ok(format!("{product} {version} ({:016x})", fnv1a(text.as_bytes())))
    }
}

/// One item's source, without bindgen's longer spellings.
fn compact(item: &syn::Item) -> String {
    let code = item.to_token_stream().to_string().replace(":: core :: option :: ", "");
    match item {
        // bindgen zeroes what it cannot derive, in seven lines.
        syn::Item::Impl(block) if code.starts_with("impl Default for") => format!(
            "impl Default for {} {{ fn default() -> Self {{ unsafe {{ core::mem::zeroed() }} }} }}\n",
            block.self_ty.to_token_stream()
        ),
        // Inside its own `impl`, an enum's long name need not be repeated.
        syn::Item::Impl(block) if block.trait_.is_none() => {
            let name = block.self_ty.to_token_stream();
            code.replace(&format!(": {name} = {name} ("), ": Self = Self(") + "\n"
        }
        _ => code + "\n",
    }
}

/// A function as one line of a macro's input: `fn name(a: A, b: B) -> R;`.
pub fn declaration(function: &syn::Signature) -> String {
    let tidy = |tokens: &dyn ToTokens| {
        let text = tokens.to_token_stream().to_string();
        text.replace(" :", ":").replace("* ", "*").replace(" ,", ",")
    };
    let output = format!(" {}", tidy(&function.output));
    format!("fn {}({}){};", function.ident, tidy(&function.inputs), output.trim_end())
}

fn macro_value<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next()? == "#define" && words.next()? == name).then(|| words.next())?
    })
}

/// The standard library's hasher may change between releases, and this digest is committed.
fn fnv1a(bytes: &[u8]) -> u64 {
    let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, step)
}

#[derive(Clone, Debug, Default)]
struct Included(Rc<RefCell<BTreeSet<PathBuf>>>);

impl ParseCallbacks for Included {
    fn include_file(&self, filename: &str) {
        self.0.borrow_mut().insert(filename.into());
    }
}
