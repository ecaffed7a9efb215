fn main() {
    zluda_build::serve_sonames(&["libcufft.so.10", "libcufft.so.11", "libcufft.so.12"]);
}
