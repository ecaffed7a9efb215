//! `cargo xtask accept`: real programs, and checks too long for `cargo xtask test`.

mod cudart;
mod mumax3;
mod samples;

crate::suite::suites! {
    cudart,
    mumax3,
    samples,
}
