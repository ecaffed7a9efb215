fn main() {
    // The loader matches this name, so that a preloaded copy stands in for NVIDIA's.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1");
    // HIP's threads and our exit handler outlive a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // `cuGetProcAddress` must hand out our functions even if the program defines the same names.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic");
    println!("cargo::rerun-if-changed=build.rs");
}
