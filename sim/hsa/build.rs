//! Gives the library the name and the symbol version of AMD's runtime.

fn main() {
    let folder = std::env::var("CARGO_MANIFEST_DIR").expect("cargo names the package's folder");
    println!("cargo::rerun-if-changed=versions.map");
    // GNU ld, the default of some distributions' Rust, takes no version script beside rustc's.
    println!("cargo::rustc-cdylib-link-arg=-fuse-ld=lld");
    for argument in [
        "-soname=libhsa-runtime64.so.1",
        &format!("--version-script={folder}/versions.map"),
        // Its threads outlive `hsa_shut_down`, so its code must outlive `dlclose`.
        "-znodelete",
    ] {
        println!("cargo::rustc-cdylib-link-arg=-Xlinker");
        println!("cargo::rustc-cdylib-link-arg={argument}");
    }
}
