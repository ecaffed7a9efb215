fn main() {
    zluda_build::forward(&std::env::var("CARGO_MANIFEST_LINKS").expect("`links` holds the soname"));
}
