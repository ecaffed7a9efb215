fn main() {
    zluda_build::serve_sonames(&["libnccl.so.2"]);
}
