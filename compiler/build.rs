fn main() {
    // The cache tells compilers apart by their build id, without running them.
    println!("cargo::rustc-link-arg-bins=-Wl,--build-id=sha1");
    // Where a self-contained archive keeps its LLVM. Other installs have no such folder.
    println!("cargo::rustc-link-arg-bins=-Wl,--enable-new-dtags,-rpath,$ORIGIN/llvm");
    println!("cargo::rerun-if-changed=build.rs");
}
