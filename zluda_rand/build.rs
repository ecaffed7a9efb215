fn main() {
    zluda_build::serve_sonames(&["libcurand.so.10"]);
}
