//! For the build script of a library that uses `zluda_common::versioned_exports!`.

use std::path::Path;
use std::{env, fs};

/// Links one file that serves all of these sonames, oldest first. NVIDIA's libraries each define a
/// symbol version that is named like their soname, and programs require it.
pub fn serve_sonames(sonames: &[&str]) {
    let script = Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("versions.map");
    let nodes: String = sonames.iter().map(|soname| format!("{soname} {{ }};\n")).collect();
    fs::write(&script, nodes).expect("the output folder is writable");
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=VERSION_NODES={}", sonames.join(","));
    // GNU ld, the default of some distributions' Rust, takes no version script beside rustc's.
    println!("cargo::rustc-cdylib-link-arg=-fuse-ld=lld");
    for argument in [
        &format!("-soname={}", sonames.last().expect("a library has a soname")),
        &format!("--version-script={}", script.display()),
        // ROCm's threads and exit handlers outlive a `dlclose`.
        "-znodelete",
        // A versioned symbol must lead to our function, even if NVIDIA's library is loaded too.
        "-Bsymbolic",
    ] {
        println!("cargo::rustc-cdylib-link-arg=-Xlinker");
        println!("cargo::rustc-cdylib-link-arg={argument}");
    }
}
