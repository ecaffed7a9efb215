fn main() {
    zluda_build::serve_sonames(&[
        "libcudnn_adv.so.9",
        "libcudnn_cnn.so.9",
        "libcudnn_graph.so.9",
        "libcudnn_ops.so.9",
        "libcudnn.so.9",
    ]);
}
