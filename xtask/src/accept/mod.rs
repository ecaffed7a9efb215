//! `cargo xtask accept`: real programs, and checks too long for `cargo xtask test`.

mod cudart;

crate::suite::suites! {
    cudart,
}
