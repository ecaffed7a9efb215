fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libnvidia-ml.so.1");
    // Monitors load and unload NVML for each reading, and unloading would leak its statics.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
