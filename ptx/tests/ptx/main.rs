//! Tests of the public interface, as one binary.

mod body;
mod diagnostics;
mod index;
mod link;
mod robustness;
mod statements;

use ptx::ir::Body;
use ptx::{Diagnostic, Module};

const HEADER: &str = ".version 8.8\n.target sm_100\n.address_size 64\n";

fn module(declarations: &str) -> Module {
    Module::index("test.ptx", format!("{HEADER}{declarations}"))
        .unwrap_or_else(|fault| panic!("{fault}"))
}

/// Checks every body of a whole text.
fn bodies(text: &[u8]) -> Result<Vec<Body>, Box<Diagnostic>> {
    let module = Module::index("test.ptx", text)?;
    let defined = module.functions().filter(|(_, function)| function.body.is_some());
    defined.map(|(id, _)| module.check(id)).collect()
}
